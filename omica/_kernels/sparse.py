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


@kernel
def row_sums(indptr: np.ndarray, data: np.ndarray, out: np.ndarray) -> None:
    """Each row's sum, without its NaN."""
    for i in range(len(indptr) - 1):
        total = 0.0
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            total += data[at] if data[at] == data[at] else 0.0
        out[i] = total


@kernel
def centred_squares(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    mean: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for at in range(np.uint64(indptr[0]), np.uint64(indptr[-1])):
        j = np.uint64(indices[at])
        out[at] = (data[at] - 2 * mean[j]) * data[at] * weights[j]


@kernel
def log_scaled(indptr: np.ndarray, data: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """log(1 + factor · x), with a factor for each row. Most counts are small, so their logs are looked up."""
    table = np.empty(64, out.dtype)
    for i in range(len(indptr) - 1):
        known = min(len(table), (indptr[i + 1] - indptr[i]) // 32 + 3)
        for count in range(known):
            table[count] = np.log1p(count * factors[i])
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            value = data[at]
            if 0 <= value < known and value == int(value):
                out[at] = table[int(value)]
            else:
                out[at] = np.log1p(0.0 if -np.inf < value < 0 else value * factors[i])


@kernel
def count_kept(indptr: np.ndarray, indices: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """How many of each row's values are in the columns of `mask`."""
    for i in range(len(indptr) - 1):
        count = 0
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            count += mask[np.uint64(indices[at])]
        out[i] = count


@kernel
def copy_kept(
    indices: np.ndarray, data: np.ndarray, place: np.ndarray, out_indices: np.ndarray, out_data: np.ndarray
) -> None:
    """Copy the values whose column has a `place`. Writing each before it is judged spares a branch."""
    at, filled = np.uint64(0), np.uint64(0)
    while filled < len(out_data):
        column = place[np.uint64(indices[at])]
        out_indices[filled], out_data[filled] = column, data[at]
        filled += np.uint64(column >= 0)
        at += np.uint64(1)


@kernel
def locate_columns(indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, tails: np.ndarray) -> None:
    """Sort the stored values by column. `tails` gets each one's position, and the end of its row.

    Column j is then at `starts[j]:starts[j + 1]`. `starts` comes as zeros, two more than there are columns.
    """
    for at in range(np.uint64(indptr[0]), np.uint64(indptr[-1])):
        starts[np.uint64(indices[at] + 2)] += 1
    for j in range(2, len(starts)):
        starts[j] += starts[j - 1]
    for i in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            column = np.uint64(indices[at] + 1)
            entry = np.uint64(starts[column])
            tails[entry, 0], tails[entry, 1] = at, indptr[i + 1]
            starts[column] += 1


@kernel
def add_upper_gram(
    indices: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    tails: np.ndarray,
    first: int,
    step: int,
    out: np.ndarray,
) -> None:
    """Add every `step`-th row of the upper triangle of XᵀX. One row at a time stays in the first cache."""
    for j in range(first, len(out), step):
        row = out[j]
        for entry in range(starts[j], starts[j + 1]):
            own, end = np.uint64(tails[entry, 0]), np.uint64(tails[entry, 1])
            value = np.float64(data[own])
            for at in range(own, end):
                row[np.uint64(indices[at])] += value * data[at]
