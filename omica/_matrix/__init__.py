"""The big matrix, once per kind of storage."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._workers import Workers
from .base import Matrix, Moments, float_dtype
from .dask import DaskMatrix, is_dask
from .disk import DiskMatrix, is_on_disk
from .elementwise import check_dense_fits, map_values, subtract_product
from .memory import as_block, dense_array, take_genes

__all__ = [
    "Matrix",
    "Moments",
    "as_matrix",
    "check_dense_fits",
    "float_dtype",
    "gene_columns",
    "map_values",
    "subtract_product",
]


def as_matrix(data: Any, workers: Workers, genes: np.ndarray | None = None) -> Matrix:
    """Wrap `data`, keeping only the columns where the mask `genes` is true."""
    if not hasattr(data, "dtype"):
        data = np.asarray(data)
    if data.dtype.kind not in "biuf":
        raise ValueError(f"The matrix has dtype {data.dtype}, but ICA needs real numbers. Convert it first.")
    if is_dask(data):
        return DaskMatrix(data, genes)
    if is_on_disk(data):
        return DiskMatrix(data, workers, genes)
    return as_block(take_genes(data, genes), workers)


def gene_columns(data: Any, genes: np.ndarray) -> np.ndarray:
    """A few columns, dense and in float64."""
    if is_dask(data) or is_on_disk(data):
        wanted, genes = np.unique(genes, return_inverse=True)
        data = as_matrix(data, Workers(), np.isin(np.arange(data.shape[1]), wanted)).rows(
            np.arange(data.shape[0])
        )
    return dense_array(data[:, genes]).astype(np.float64)
