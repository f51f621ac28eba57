"""`io.write_results`: every output of an analysis, in one folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd

from .. import get
from .._files.frames import write_frame
from .._files.hdf5 import write_hdf5
from .._files.staging import staged
from .._files.text import existing
from .._log import warn
from .._report import write_report
from ._programs import write_programs
from ._signatures import write_signatures

#: All of these are always written, so that none is left over from another analysis. Only the result
#: is one of two.
OUTPUTS = (
    "result.h5ad",
    "result.h5mu",
    "report.html",
    "outliers.csv",
    "components.csv",
    "programs.h5ad",
    "sources.csv",
    "usage.csv",
    "signatures.csv",
    "top_genes.csv",
    "modules.csv",
    "covariates.csv",
    "differential.csv",
    "survival.csv",
    "spatial.csv",
    "recurrence.csv",
    "pathways.csv",
    "supplement.xlsx",
)
_RESULTS, _TABLES_AND_REPORT = OUTPUTS[:2], OUTPUTS[2:]
#: The file of each kind of test, and its name in `get.has`.
_TESTS: dict[str, Any] = {
    "covariates": "correlations",
    "differential": "differential",
    "survival": "survival",
}
_OTHER_TABLES: dict[str, Any] = {"spatial": "spatial", "recurrence": "recurrence", "pathways": "enrichment"}
#: The entry of `uns` that marks a result as a run's, and lists the files that came with it.
_RUN = "omica_run"


def _result_name(adata: ad.AnnData) -> str:
    return "result.h5ad" if isinstance(adata, ad.AnnData) else "result.h5mu"


def _earlier_outputs(folder: Path) -> set[str]:
    names: set[str] = set()
    for result in _RESULTS:
        with suppress(OSError, KeyError), h5py.File(folder / result, locking=False) as file:
            listed = file["uns"][_RUN]["files"].asstr()[:]
            names |= {result, *listed}
    return names


def _refuse_foreign_files(folder: Path) -> None:
    present = {name for name in OUTPUTS if (folder / name).exists()}
    if foreign := sorted(present - _earlier_outputs(folder)):
        raise ValueError(
            f"The results would replace {', '.join(foreign)} in {str(folder)!r}, which no earlier run of "
            "omica is known to have written. Name another folder, or move what is in the way."
        )


def check_results_folder(folder: str | PathLike, inputs: Iterable[str | PathLike] = ()) -> None:
    """Refuse, before any work is done, a folder that `write_results` could not use.

    Only the files of an earlier run may be replaced. They are known by its `result.h5ad` or `result.h5mu`.

    Parameters
    ----------
    inputs
        Files that the results must not replace.
    """
    folder = Path(folder).expanduser()
    if any(parent.is_file() for parent in (folder, *folder.parents)):
        raise ValueError(f"{str(folder)!r} is a file, or lies inside one. Name a folder for the results.")
    targets = {(folder / name).resolve() for name in OUTPUTS}
    for path in map(existing, inputs):
        if path.resolve() in targets:
            raise ValueError(f"The results would overwrite the input {str(path)!r}. Name another folder.")
    _refuse_foreign_files(folder)
    with staged(folder):
        pass


def _write_tables(adata: ad.AnnData, folder: Path, symbols: str | None, key: str) -> None:
    signatures = get.signatures(adata, estimated_only=True, key=key).reset_index()
    if symbols is not None:
        shown = get.signatures(adata, 1, estimated_only=True, gene_symbols=symbols, key=key)
        signatures.insert(shown.index.nlevels, "symbol", shown.index.get_level_values("gene"))
    components = get.components(adata, key=key)
    if get.settings(adata, key=key)["modalities"]:
        components = components.join(get.variance_by_modality(adata, key=key).add_prefix("variance_in_"))
    tables = {
        "components": components.reset_index(),
        "sources": get.sources(adata, key=key).rename_axis("observation").reset_index(),
        "signatures": signatures,
        "top_genes": get.top_genes(adata, n_genes=50, gene_symbols=symbols, key=key),
        "modules": get.modules(adata, gene_symbols=symbols, key=key),
    }
    tables["usage"] = pd.DataFrame(columns=["observation"])
    if "usage" in get.settings(adata, key=key)["activities"]:
        tables["usage"] = get.usage(adata, key=key).rename_axis("observation").reset_index()
    tables["outliers"] = pd.DataFrame(columns=["observation"])
    if get.has(adata, "outliers", key=key):
        tables["outliers"] = get.outliers(adata, key=key).rename_axis("observation").reset_index()
    for name, test in _TESTS.items():
        tables[name] = get.tests(adata, test, key=key)
    for name, test in _OTHER_TABLES.items():
        if get.has(adata, test, key=key):
            tables[name] = getattr(get, test)(adata, key=key)
        else:
            tables[name] = pd.DataFrame(columns=["component"])
    for name, table in tables.items():
        write_frame(table, folder / f"{name}.csv")


def _contents(adata: ad.AnnData, key: str) -> dict[str, str]:
    """What each file beside the report holds."""

    def tests(table: Any, text: str) -> str:
        return (
            text
            if get.settings(adata, key=key)["tests"][table]
            else "This is empty, because that test was not run."
        )

    return {
        "supplement.xlsx": "A workbook of the components and their genes, for a paper's supplement.",
        "outliers.csv": "The samples that stand apart from the rest, where bulk samples were fitted.",
        "components.csv": "Each component's name, statistics and verdict.",
        "modules.csv": "All genes of every module.",
        "top_genes.csv": "The 50 most specific genes of each component.",
        "signatures.csv": "Every gene's weight in every component.",
        "sources.csv": "Every component's activity in every cell or sample.",
        "usage.csv": "Every program's share of every cell's counts, where usage was computed.",
        "programs.h5ad": "The programs alone, to score other data with omica project.",
        "covariates.csv": tests("correlations", "Every test against a covariate."),
        "pathways.csv": tests("enrichment", "Every tested gene set that overlaps a module."),
        "differential.csv": tests("differential", "Every test of a difference."),
        "survival.csv": tests("survival", "Every component's hazard ratio."),
        "spatial.csv": tests("spatial", "Every component's Moran's I in every section."),
        "recurrence.csv": tests("recurrence", "Whether each component is present in each sample."),
        _result_name(adata): "The data with all results, for use in Python.",
    }


def write_results(
    adata: ad.AnnData,
    folder: str | PathLike,
    *,
    title: str = "Independent components",
    notes: Mapping[str, str] | None = None,
    gene_symbols: str | None = None,
    key: str = "ica",
) -> Path:
    """Write what `omica run` writes: the report, the tables, a workbook and `result.h5ad`. All or none.

    A MuData is written as `result.h5mu`. Only the files of an earlier run are replaced.

    Parameters
    ----------
    title, notes
        For the report: see `write_report`.

    Returns
    -------
    The folder.
    """
    folder = Path(folder).expanduser()
    _refuse_foreign_files(folder)
    with staged(folder) as scratch:
        _write_tables(adata, scratch, gene_symbols, key)
        write_signatures(adata, scratch / "supplement.xlsx", gene_symbols=gene_symbols, key=key)
        write_programs(adata, scratch / "programs.h5ad", gene_symbols=gene_symbols, key=key)
        write_report(
            adata,
            scratch / "report.html",
            title=title,
            notes=notes,
            files=_contents(adata, key),
            gene_symbols=gene_symbols,
            key=key,
        )
        run = {**adata.uns.get(_RUN, {}), "files": list(_TABLES_AND_REPORT)}
        write_hdf5(adata, scratch / _result_name(adata), {_RUN: run})
    for name in _RESULTS:
        other = folder / name
        if name != _result_name(adata) and other.exists():
            warn(f"{str(other)!r} is from another analysis, and does not belong to these results.")
    return folder
