"""`io.write_results`: every output of an analysis, in one folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import anndata as ad
import pandas as pd

from .. import get
from .._log import warn
from .._stored import DEFAULT_KEY, is_mudata
from ._files import existing, staged
from ._h5mu import write_h5mu
from ._report import write_report
from ._signatures import write_frame, write_signatures

#: All of these are always written, so that none is left over from another analysis. Only the result
#: is one of two.
OUTPUTS = (
    "result.h5ad",
    "result.h5mu",
    "report.html",
    "components.csv",
    "sources.csv",
    "signatures.csv",
    "top_genes.csv",
    "modules.csv",
    "covariates.csv",
    "differential.csv",
    "survival.csv",
    "pathways.csv",
    "supplement.xlsx",
)


def check_results_folder(folder: str | PathLike, inputs: Iterable[str | PathLike] = ()) -> None:
    """Refuse, before any work is done, a folder that `write_results` could not use.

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
    with staged(folder):
        pass


def _write_tables(adata: ad.AnnData, folder: Path, symbols: str | None, key: str) -> None:
    empty = pd.DataFrame(columns=["component"])
    signatures = get.signatures(adata, estimated_only=True, key=key).reset_index()
    if symbols is not None:
        shown = get.signatures(adata, 1, estimated_only=True, gene_symbols=symbols, key=key)
        signatures.insert(shown.index.nlevels, "symbol", shown.index.get_level_values("gene"))
    components = get.components(adata, key=key)
    if is_mudata(adata):
        components = components.join(get.variance_by_modality(adata, key=key).add_prefix("variance_in_"))
    tables = {
        "components": components.reset_index(),
        "sources": get.sources(adata, key=key).rename_axis("observation").reset_index(),
        "signatures": signatures,
        "top_genes": get.top_genes(adata, n_genes=50, gene_symbols=symbols, key=key),
        "modules": get.modules(adata, gene_symbols=symbols, key=key),
        "covariates": get.correlations(adata, key=key) if get.has(adata, "correlations", key=key) else empty,
        "differential": get.differential(adata, key=key)
        if get.has(adata, "differential", key=key)
        else empty,
        "survival": get.survival(adata, key=key) if get.has(adata, "survival", key=key) else empty,
        "pathways": get.enrichment(adata, key=key) if get.has(adata, "enrichment", key=key) else empty,
    }
    for name, table in tables.items():
        write_frame(table, folder / f"{name}.csv")


def write_results(
    adata: ad.AnnData,
    folder: str | PathLike,
    *,
    title: str = "Independent components",
    notes: Mapping[str, str] | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> Path:
    """Write what `omica run` writes: the report, the tables, a workbook and `result.h5ad`. All or none.

    A MuData is written as `result.h5mu`.

    Parameters
    ----------
    title, notes
        For the report: see `write_report`.

    Returns
    -------
    The folder.
    """
    folder = Path(folder).expanduser()
    with staged(folder) as scratch:
        _write_tables(adata, scratch, gene_symbols, key)
        write_signatures(adata, scratch / "supplement.xlsx", gene_symbols=gene_symbols, key=key)
        write_report(
            adata, scratch / "report.html", title=title, notes=notes, gene_symbols=gene_symbols, key=key
        )
        with ad.settings.override(allow_write_nullable_strings=True):
            if is_mudata(adata):
                write_h5mu(adata, scratch / "result.h5mu")
            else:
                adata.write_h5ad(scratch / "result.h5ad")
    if (other := folder / ("result.h5ad" if is_mudata(adata) else "result.h5mu")).exists():
        warn(f"{str(other)!r} is from another analysis, and does not belong to these results.")
    return folder
