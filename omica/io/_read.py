"""`io.read`: any input of `omica run`."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from .._containers import MuData
from .._files.gene_names import ORIGINAL_NAME
from .._files.text import existing
from .._limits import free_memory
from .._log import logger
from .._matrix.dask import is_dask
from .._matrix.disk import tile_cuts
from ._h5mu import read_h5mu
from ._sample_sheet import join_samples
from ._table import read_table
from ._zarr import READ_ERRORS, check_blosc_chunks, with_clear_errors

#: A matrix is streamed if it would take more than this share of the free memory.
_MEMORY_SHARE = 0.15


def read(
    path: str | PathLike,
    *,
    samples: str | PathLike | None = None,
    layer: str | None = None,
    stream: bool | None = None,
    **table_options: Any,
) -> ad.AnnData | MuData:
    """Read h5ad, h5mu, zarr, a 10x folder or `.h5`, or a table. Other options go to `read_table`.

    Parameters
    ----------
    samples
        A sample sheet to join by name: see `join_samples`.
    layer
        The layer that becomes `X`; in an h5mu, for each modality that has it.
    stream
        Keep the matrix of an h5ad or zarr on disk, as a Dask array. The default does so if it is large.

    Returns
    -------
    An AnnData of shape `(n_obs, n_vars)`, or for an h5mu file a MuData.

    Examples
    --------
    >>> omica.datasets.three_processes().write_h5ad("cells.h5ad")
    >>> adata = omica.io.read("cells.h5ad")
    """
    path = existing(path)
    if not path.is_dir() and path.suffix.lower() not in (".h5ad", ".h5mu", ".h5", ".hdf5"):
        return _with_layer(read_table(path, samples=samples, **table_options), layer)
    if given := [name for name, value in table_options.items() if value is not None]:
        raise ValueError(f"{given[0]}= applies to tables, and {path.name} is not a table. Leave it out.")
    if path.suffix.lower() == ".h5mu":
        mdata = read_h5mu(path, layer, stream)
        if samples is not None:
            join_samples(mdata, samples)
        return mdata
    try:
        with warnings.catch_warnings():
            # About old formats and repeated names, neither of which matters here.
            warnings.simplefilter("ignore")
            adata = _read_container(path, layer, stream)
    except _Refusal:
        raise
    except READ_ERRORS as error:
        raise ValueError(
            f"{path.name} cannot be read as h5ad, zarr or 10x data ({error}). Check that it is complete."
        ) from error
    if samples is not None:
        join_samples(adata, samples)
    return adata if is_dask(adata.X) else _with_layer(adata, layer)


class _Refusal(ValueError):
    """The file is fine, but cannot be used in the way asked."""


def _with_layer(adata: ad.AnnData, layer: str | None) -> ad.AnnData:
    layers = [name for name in adata.layers if name is not None]
    if adata.X is None if layer is None else layer not in layers:
        way_out = f"Pass layer= with one of {layers}." if layers else "It has no layers at all."
        raise ValueError(f"The input has no {'X' if layer is None else f'layer {layer!r}'}. {way_out}")
    if layer is not None:
        adata.X = adata.layers[layer]
    return adata


def _streamed(store: Any, path: Path, layer: str | None, stream: bool | None) -> ad.AnnData | None:
    """The matrix as a Dask array, with the annotations and embeddings, if it is to be streamed."""
    name = "X" if layer is None else f"layers/{layer}"
    if stream is False or name not in store:
        return None
    stored = store[name]
    is_sparse = not hasattr(stored, "dtype")
    size = sum(
        part.size * part.dtype.itemsize
        for part in ([stored["data"], stored["indices"]] if is_sparse else [stored])
    )
    if stream is None and size < _MEMORY_SHARE * free_memory():
        return None
    if find_spec("dask") is None:
        raise _Refusal(
            f"Streaming {size / 1e9:.1f} GB needs Dask. Install omica[dask], or pass stream=False."
        )
    cuts = tile_cuts(ad.io.sparse_dataset(stored) if is_sparse else stored)
    matrix = ad.experimental.read_elem_lazy(
        stored, chunks=tuple(int(np.diff(axis).mean().round()) for axis in cuts)
    )
    if path.is_dir():
        matrix = with_clear_errors(matrix, stored, path.name)
    parts = {
        part: ad.io.read_elem(store[part]) for part in ("obs", "var", "obsm", "varm", "uns") if part in store
    }
    logger.info(
        "The matrix is kept on disk, streaming in pieces, so the result will not hold the input's layers, "
        "raw or graphs. Pass stream=False to read everything into memory."
    )
    return ad.AnnData(matrix, **parts)


def _read_container(path: Path, layer: str | None, stream: bool | None) -> ad.AnnData:
    if any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        import zarr

        check_blosc_chunks(path)
        streamed = _streamed(zarr.open_group(path, mode="r"), path, layer, stream)
        return ad.read_zarr(path) if streamed is None else streamed
    if path.is_file():
        with h5py.File(path) as file:
            if "obs" in file:
                streamed = _streamed(file, path, layer, stream)
                return ad.read_h5ad(path) if streamed is None else streamed
        import scanpy as sc

        return _with_unique_genes(sc.read_10x_h5(path))
    return _with_unique_genes(_read_10x_folder(path))


def _with_unique_genes(adata: ad.AnnData) -> ad.AnnData:
    """10x names genes by their symbols, some of which repeat."""
    if not adata.var_names.is_unique:
        adata.var[ORIGINAL_NAME] = pd.Categorical(adata.var_names)
        adata.var_names_make_unique()
    return adata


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
