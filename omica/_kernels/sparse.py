"""Products of CSR rows with a dense panel of `PANEL` columns, and their Gram matrix.

`indptr` is the slice that belongs to the rows. Indices are made unsigned, which spares Numba's
test for negative ones.
"""

from __future__ import annotations

import numpy as np

from .jit import helper, kernel
from .simd import load_panel, store


@helper
def _gather(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, i: int, panel: np.ndarray, total: object
) -> object:
    for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
        total += data[at] * load_panel(panel, (indices[at], 0))
    return total


@helper
def _scatter(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, i: int, row: object, out: np.ndarray
) -> None:
    for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
        index = (indices[at], 0)
        store(out, index, load_panel(out, index) + data[at] * row)


@kernel
def product(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    panel: np.ndarray,
    offset: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = X @ panel + offset"""
    for i in range(len(indptr) - 1):
        store(out, (i, 0), _gather(indptr, indices, data, i, panel, load_panel(offset, (0,))))


@kernel
def transposed_product(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    """out += X.T @ panel"""
    for i in range(len(indptr) - 1):
        _scatter(indptr, indices, data, i, load_panel(panel, (i, 0)), out)


@kernel
def gram_product(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    panel: np.ndarray,
    offset: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += [X, 1].T @ (X @ panel + offset), reading X once."""
    last = (out.shape[0] - 1, 0)
    for i in range(len(indptr) - 1):
        row = _gather(indptr, indices, data, i, panel, load_panel(offset, (0,)))
        _scatter(indptr, indices, data, i, row, out)
        store(out, last, load_panel(out, last) + row)
