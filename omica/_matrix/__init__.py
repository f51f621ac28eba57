"""The big matrix, once per kind of storage."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._workers import Workers
from .base import Matrix, Moments, float_dtype
from .dask import DaskMatrix, is_dask
from .disk import DiskMatrix, is_on_disk
from .elementwise import check_dense_fits, subtract_product, transform_whole
from .gpu import GpuMatrix, is_on_gpu
from .memory import as_block, as_sparse, dense_array, is_in_memory, take_genes, unmasked, without_zeros
from .sparse import take_rows
from .transform import Transform, transformed

__all__ = [
    "Matrix",
    "Moments",
    "Transform",
    "as_matrix",
    "as_sparse",
    "check_dense_fits",
    "dense_array",
    "float_dtype",
    "gene_columns",
    "is_in_memory",
    "subtract_product",
    "take_genes",
    "take_rows",
    "transform_whole",
    "transformed",
    "unmasked",
    "without_zeros",
]


def as_matrix(
    data: Any,
    workers: Workers,
    genes: np.ndarray | None = None,
    transform: Transform | None = None,
    *,
    in_tiles: bool = False,
) -> Matrix:
    """Wrap `transform(data)`, keeping only the columns where the mask `genes` is true.

    `in_tiles` is for a single pass: it spares data in memory the copy that many passes would repay.
    """
    if not hasattr(data, "dtype"):
        data = np.asarray(data)
    if data.dtype.kind not in "biuf":
        raise ValueError(f"The matrix has dtype {data.dtype}, but ICA needs real numbers. Convert it first.")
    if is_on_gpu(data):
        return GpuMatrix(data, genes, transform)
    if is_dask(data):
        if is_on_gpu(data._meta):
            raise ValueError(
                "A Dask array cannot be fitted on the GPU. Pass adata.X.compute() as the matrix."
            )
        return DaskMatrix(data, genes, transform)
    if in_tiles or is_on_disk(data):
        return DiskMatrix(data, workers, genes, transform)
    chosen = take_genes(data, genes, workers)
    if transform is not None:
        chosen = transform(without_zeros(chosen, workers))
    return as_block(chosen, workers)


def gene_columns(data: Any, genes: np.ndarray) -> np.ndarray:
    """A few columns, dense and in float64."""
    if is_dask(data) or is_on_disk(data) or is_on_gpu(data):
        wanted, genes = np.unique(genes, return_inverse=True)
        data = as_matrix(data, Workers(), np.isin(np.arange(data.shape[1]), wanted)).rows(
            np.arange(data.shape[0])
        )
    return dense_array(take_genes(data, None)[:, genes]).astype(np.float64)
