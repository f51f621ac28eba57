"""Arrays in memory, whole or as the blocks of a larger matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._workers import Workers, slices
from .base import Block
from .dense import DenseMatrix
from .sparse import SparseMatrix, sparse_rows, take_columns

#: On fewer stored values, a kernel would not earn its compile time.
KERNEL_FROM = 2e5
_KERNEL_DTYPES = np.float32, np.float64, np.int32, np.int64
#: A piece of a dense array that stays in the cache.
_PIECE_ENTRIES = 2**19
#: Below this share of values that are not zero, the sparse form is faster, and no larger. A few rows tell.
_SPARSE_BELOW, _ROWS_FOR_ZEROS = 0.3, 64


def unmasked(array: Any) -> np.ndarray:
    """A plain array, with NaN where a masked array has its mask."""
    if np.ma.is_masked(array):
        return np.ma.filled(array.astype(np.promote_types(array.dtype, np.float32)), np.nan)
    return np.asarray(array)


def take_genes(array: Any, genes: np.ndarray | None, workers: Workers | None = None) -> Any:
    """The columns where the mask is true."""
    if not sparse.issparse(array):
        return unmasked(array) if genes is None or genes.all() else unmasked(array).compress(genes, axis=1)
    array = array if array.format in ("csr", "csc") else array.tocsr()
    if genes is None or genes.all():
        return array
    if array.format == "csr" and array.nnz > KERNEL_FROM and array.dtype in _KERNEL_DTYPES:
        return take_columns(array, genes, workers or Workers())
    return array[:, np.flatnonzero(genes)]


def as_sparse(array: Any, workers: Workers) -> Any:
    """CSR."""
    if sparse.issparse(array):
        return sparse.csr_array(array)
    pieces = slices(len(array), _PIECE_ENTRIES // max(array.shape[1], 1))
    csr = sparse.vstack(workers.map(lambda rows: sparse_rows(array[rows]), pieces), format="csr")
    csr.has_canonical_format = True
    return csr


def without_zeros(array: Any, workers: Workers) -> Any:
    """Counts of cells are often stored dense. All work on them is faster once they are sparse."""
    if sparse.issparse(array) or array.size < _PIECE_ENTRIES:
        return array
    few_rows = array[:: len(array) // _ROWS_FOR_ZEROS + 1]
    return as_sparse(array, workers) if np.mean(few_rows != 0) < _SPARSE_BELOW else array


def as_block(array: Any, workers: Workers) -> Block:
    return SparseMatrix(array, workers) if sparse.issparse(array) else DenseMatrix(array, workers)


def join(grid: list[list[Any]]) -> Any:
    """Rows of blocks as one array: CSR if any of them is sparse."""
    if len(grid) == len(grid[0]) == 1:
        return grid[0][0]
    if not any(sparse.issparse(block) for row in grid for block in row):
        return np.block(grid)
    stripes = [sparse.hstack([sparse.csr_array(block) for block in row], format="csr") for row in grid]
    return sparse.vstack(stripes, format="csr")


def dense_array(array: Any) -> np.ndarray:
    return array.toarray() if sparse.issparse(array) else np.asarray(array)


def is_in_memory(values: Any) -> bool:
    return isinstance(values, np.ndarray) or sparse.issparse(values)
