"""Programs as files: omica's own, and the tables of starCAT, cNMF and pymodulon."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

import anndata as ad
import h5py
import numpy as np
import pandas as pd

from .._checks import one_of
from .._files.frames import write_frame
from .._files.hdf5 import write_hdf5
from .._files.labelled import read_labelled
from .._files.staging import staged
from .._files.text import existing
from .._log import logger
from .._programs.genes import GeneTable
from .._programs.imported import from_table
from .._programs.model import Programs
from .._programs.modules import modules_of
from .._programs.select import display_names
from .._programs.subset import standing_alone
from .._stored import DEFAULT_KEY, programs_of
from .._stored.format import FORMAT_VERSION, check_version, model_entry, read_model
from .._stored.frames import storable, with_plain_numbers

_ENTRY = "omica_programs"
#: What is kept of a float32 for genes that no score rests on: three digits. The rest compresses away.
_THREE_DIGITS = np.uint32(0xFFFFE000)


def write_programs(
    programs: Programs | ad.AnnData,
    path: str | PathLike,
    *,
    format: Literal["omica", "starcat", "pymodulon"] = "omica",
    key: str = DEFAULT_KEY,
) -> Path:
    """Save a model, with nothing about any cell or patient.

    Parameters
    ----------
    programs
        From `get.programs`, or a fit.
    format
        `"omica"` writes an `.h5ad` that holds all of the model. The weights of genes outside the fit keep
        three digits. `"starcat"` writes the spectra of `tl.usage` as a `.tsv` of programs × fitted genes, in
        counts over each gene's standard deviation. `"pymodulon"` writes M as a `.csv` of genes × programs,
        and beside it `<name>_thresholds.csv`.

    Returns
    -------
    The path.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> path = omica.io.write_programs(omica.get.programs(first), "programs.h5ad")
    >>> omica.tl.project(second, omica.io.read_programs(path))
    """
    path = Path(path).expanduser()
    writers = {
        "omica": (".h5ad", _write_own),
        "starcat": (".tsv", _write_starcat),
        "pymodulon": (".csv", _write_pymodulon),
    }
    suffix, write = writers[one_of("format", format, writers)]
    if path.suffix.lower() != suffix:
        raise ValueError(
            f"format={format!r} writes a {suffix} file. Change the name {path.name!r}, or the format."
        )
    if suffix == ".h5ad" and path.exists() and not _holds_programs(path):
        raise ValueError(
            f"{path.name} holds something other than programs, and would be lost. Choose another name."
        )
    whole = programs_of(programs, key)
    with staged(path.parent) as scratch:
        write(standing_alone(whole, np.arange(len(whole.table))), scratch / path.name)
    return path


def _holds_programs(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return f"uns/{_ENTRY}" in file


def _compact(genes: GeneTable) -> GeneTable:
    def rounded(values: np.ndarray) -> np.ndarray:
        rough = (values.astype(np.float32).view(np.uint32) & _THREE_DIGITS).view(np.float32)
        return np.where(genes.fitted[:, None], values, rough)

    spectra = None if genes.spectra is None else rounded(genes.spectra)
    return replace(
        genes, signatures=rounded(genes.signatures), covariances=rounded(genes.covariances), spectra=spectra
    )


def _write_own(programs: Programs, path: Path) -> None:
    entry = {
        "format_version": FORMAT_VERSION,
        **model_entry(replace(programs, all_genes=_compact(programs.genes))),
    }
    names = ad.AnnData(obs=pd.DataFrame(index=programs.table.index), var=programs.var)
    write_hdf5(names, path, {_ENTRY: storable(entry)}, compress=True)


def _write_starcat(programs: Programs, path: Path) -> None:
    genes = programs.genes
    if genes.spectra is None or genes.count_std is None:
        raise ValueError(
            "starCAT's tables hold spectra, and these programs have none. Run omica.tl.usage first."
        )
    used = genes.fitted & (genes.count_std > 0)
    scaled = genes.spectra[used] / genes.count_std[used, None]
    table = pd.DataFrame((scaled / scaled.sum(axis=0)).T, display_names(programs), programs.var.index[used])
    write_frame(table.reset_index(names="program"), path)


def _write_pymodulon(programs: Programs, path: Path) -> None:
    weights = programs.signatures[programs.genes.estimated].astype(float)
    members = modules_of(programs, None, ("imodulon", None), None)
    sizes = members["component"].astype(str).value_counts()
    thresholds = {}
    for name, column in weights.items():
        # Halfway between the weakest member and the strongest of the others.
        falling = np.sort(np.r_[2 * column.abs().max(), column.abs(), 0])[::-1]
        thresholds[name] = falling[sizes.get(name, 0) :][:2].mean()
    write_frame(weights.reset_index(names="gene"), path)
    write_frame(
        pd.Series(thresholds, name="threshold").rename_axis("program").reset_index(),
        path.with_name(f"{path.stem}_thresholds.csv"),
    )


def read_programs(
    path: str | PathLike,
    *,
    kind: Literal["auto", "weights", "spectra", "spectra_per_sd"] = "auto",
    thresholds: str | PathLike | None = None,
) -> Programs:
    """Read programs: from `write_programs`, from a saved fit, or from another tool's table.

    A table has names in its first row and column, and more genes than programs, either way round.

    Parameters
    ----------
    kind
        What a table holds. `"weights"` are signed, as pymodulon's M and cNMF's `gene_spectra_score` are.
        `"spectra"` are amounts, such as cNMF's `gene_spectra_tpm` or the means of pure samples.
        `"spectra_per_sd"` are counts over each gene's standard deviation, as in starCAT's catalogues. By
        default a table with negative values has weights. Of the others, one with a row for each program is
        starCAT's, unless its name has `tpm`.
    thresholds
        pymodulon's table of a threshold for each program, at which modules are then cut. By default
        `<name>_thresholds.csv`, if that lies beside the table.

    Returns
    -------
    An `omica.Programs`, for `tl.project`, `tl.usage` and `tl.match_components`.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> path = omica.io.write_programs(first, "M.csv", format="pymodulon")
    >>> programs = omica.io.read_programs(path)
    """
    path = existing(path)
    one_of("kind", kind, ("auto", "weights", "spectra", "spectra_per_sd"))
    if path.suffix.lower() == ".h5ad":
        return _read_own(path)
    table = read_labelled(path)
    programs_are_rows = table.shape[0] < table.shape[1]
    if programs_are_rows:
        table = table.T
    if not table.columns.is_unique:
        raise ValueError(f"{path.name} repeats the names of programs. Give each its own.")
    is_signed = bool((table < 0).any(axis=None))
    if kind == "auto":
        is_starcat = programs_are_rows and "tpm" not in path.name.lower()
        kind = "weights" if is_signed else "spectra_per_sd" if is_starcat else "spectra"
        logger.info("%s was read as %d programs of kind=%r.", path.name, table.shape[1], kind)
    if is_signed and kind != "weights":
        raise ValueError(f"{path.name} has negative values, which spectra cannot have. Pass kind='weights'.")
    beside = path.with_name(f"{path.stem}_thresholds.csv")
    if thresholds is None and beside.exists():
        thresholds = beside
    return from_table(table, kind, None if thresholds is None else _thresholds(existing(thresholds), table))


def _thresholds(path: Path, weights: pd.DataFrame) -> np.ndarray:
    values = read_labelled(path).squeeze()
    if not isinstance(values, pd.Series) or not weights.columns.isin(values.index).all():
        raise ValueError(f"{path.name} must have one threshold for each program, under its name.")
    return values[weights.columns].to_numpy()


def _read_own(path: Path) -> Programs:
    if not h5py.is_hdf5(path):
        raise ValueError(f"{path.name} is not a complete h5ad file. Copy it again.")
    if not _holds_programs(path):
        fit = ad.read_h5ad(path, backed="r")
        whole = programs_of(fit, DEFAULT_KEY)
        fit.file.close()
        return standing_alone(whole, np.arange(len(whole.table)))
    stored = ad.read_h5ad(path)
    entry = with_plain_numbers(stored.uns[_ENTRY])
    check_version(entry, _ENTRY)
    model = read_model(entry)
    return model.named(stored.var, model.all_genes)
