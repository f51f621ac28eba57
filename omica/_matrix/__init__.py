"""The big matrix, once per kind of storage."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._workers import Workers
from .base import Matrix, Moments, float_dtype
from .dense import DenseMatrix
from .sparse import SparseMatrix
from .subtract import check_dense_fits, subtract_product

__all__ = [
    "Matrix",
    "Moments",
    "as_matrix",
    "check_dense_fits",
    "float_dtype",
    "gene_columns",
    "map_rows",
    "subtract_product",
]


def as_matrix(data: Any, workers: Workers, genes: np.ndarray | None = None) -> Matrix:
    """Wrap `data`, keeping only the columns where the mask `genes` is true."""
    if genes is not None and genes.all():
        genes = None
    if not issparse(data):
        data = np.asarray(data)
    if data.dtype.kind not in "biuf":
        raise ValueError(f"The matrix has dtype {data.dtype}, but ICA needs real numbers. Convert it first.")
    if isinstance(data, np.ndarray):
        return DenseMatrix(data if genes is None else data.compress(genes, axis=1), workers)
    if genes is not None:
        data = (data if data.format in ("csr", "csc") else data.tocsr())[:, np.flatnonzero(genes)]
    return SparseMatrix(data, workers)


def gene_columns(data: Any, genes: np.ndarray) -> np.ndarray:
    """A few columns, dense and in float64."""
    columns = data[:, genes]
    return np.asarray(columns.toarray() if issparse(columns) else columns, np.float64)


def map_rows(data: Any, function: Callable[..., Any], *args: Any) -> Any:
    """Apply a function of whole rows, dense or CSR, that keeps their shape."""
    return function(data.tocsr() if issparse(data) else np.asarray(data), *args)
