"""Reading any input of `omica run`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from .. import io
from ..io._files import existing


def load(path: Path, samples: Path | None, **table_options: Any) -> ad.AnnData:
    path = existing(path)
    if not path.is_dir() and path.suffix.lower() not in (".h5ad", ".h5", ".hdf5"):
        return io.read_table(path, samples=samples, **table_options)
    if given := [name for name, value in table_options.items() if value is not None]:
        raise ValueError(f"--{given[0]} applies to tables, and {path.name} is none. Leave it out.")
    try:
        with warnings.catch_warnings():
            # About old formats and repeated names, neither of which matters here.
            warnings.simplefilter("ignore")
            adata = _read_container(path)
    except (OSError, KeyError, TypeError, ValueError, EOFError) as error:
        raise ValueError(
            f"{path.name} cannot be read as h5ad, zarr or 10x data ({error}). Check that it is complete."
        ) from error
    if samples is not None:
        io.join_samples(adata, samples)
    return adata


def _read_container(path: Path) -> ad.AnnData:
    if any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        return ad.read_zarr(path)
    if path.is_file():
        with h5py.File(path) as file:
            if "obs" in file:
                return ad.read_h5ad(path)
        import scanpy as sc

        return sc.read_10x_h5(path)
    return _read_10x_folder(path)


def _read_10x_folder(folder: Path) -> ad.AnnData:
    """With or without gzip and a prefix, of which scanpy 1.11 reads only some combinations."""

    def part(*names: str) -> Path:
        files = [file for name in names for file in folder.glob(f"*{name}*")]
        if len(files) != 1:
            raise ValueError(f"a 10x folder has one {names[0]}, and this one has {len(files)}")
        return files[0]

    counts = sparse.csr_matrix(mmread(part("matrix.mtx")).T, dtype=np.float32)
    cells, genes = (
        pd.read_csv(file, sep="\t", header=None, dtype=str, keep_default_na=False)
        for file in (part("barcodes.tsv"), part("features.tsv", "genes.tsv"))
    )
    var = pd.DataFrame({"gene_ids": genes[0].to_numpy()}, genes.iloc[:, :2].iloc[:, -1].to_numpy())
    adata = ad.AnnData(counts, obs=pd.DataFrame(index=cells[0].to_numpy()), var=var)
    return adata[:, (genes[2] == "Gene Expression").to_numpy()].copy() if 2 in genes else adata
