"""Products of CSR rows with a dense panel of `PANEL` columns, and their Gram matrix.

`spans` has the start and the end of each row's values, so a choice of rows needs no copy. Where all rows are
meant, `indptr` is the slice that belongs to them. Indices are made unsigned, which spares Numba's test for
negative ones.
"""

from __future__ import annotations

import numpy as np

from .jit import helper, kernel
from .simd import load_panel, prefetch, store


@helper
def _fetch_next(spans: np.ndarray, i: int, indices: np.ndarray, data: np.ndarray) -> None:
    """The processor sees the next row coming only if it follows directly, which those of a sample do not."""
    if i + 1 < len(spans) and spans[i + 1, 0] != spans[i, 1]:
        for at in range(spans[i + 1, 0], min(spans[i + 1, 1], spans[i + 1, 0] + 256), 16):
            prefetch(indices, (at,))
            prefetch(data, (at,))


@kernel
def product(
    spans: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    panel: np.ndarray,
    offset: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = X @ panel + offset"""
    for i in range(len(spans)):
        _fetch_next(spans, i, indices, data)
        # With two sums in turn, an addition need not wait for the one before.
        total = load_panel(offset, (0,))
        other = 0 * total
        for at in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            total, other = other + data[at] * load_panel(panel, (np.uint64(indices[at]), 0)), total
        store(out, (i, 0), total + other)


@kernel
def transposed_product(
    spans: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    """out[:-1] += X.T @ panel, and the sum of the panel's rows is added to out[-1]."""
    for i in range(len(spans)):
        _fetch_next(spans, i, indices, data)
        row = load_panel(panel, (i, 0))
        store(out, (len(out) - 1, 0), load_panel(out, (len(out) - 1, 0)) + row)
        for at in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            index = (np.uint64(indices[at]), 0)
            store(out, index, load_panel(out, index) + data[at] * row)


@kernel
def row_sums(spans: np.ndarray, data: np.ndarray, out: np.ndarray) -> None:
    """Each row's sum, without its NaN."""
    for i in range(len(spans)):
        total = 0.0
        for at in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            total += data[at] if data[at] == data[at] else 0.0
        out[i] = total


@kernel
def weighted_squares(
    spans: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    mean: np.ndarray,
    row_weights: np.ndarray,
    gene_weights: np.ndarray,
    by_row: np.ndarray,
    by_gene: np.ndarray,
) -> None:
    """Add up (x − mean)² less what a zero would give, both ways, with the weights of the other side."""
    for i in range(len(spans)):
        _fetch_next(spans, i, indices, data)
        total, weight = 0.0, row_weights[i]
        for at in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            j = np.uint64(indices[at])
            square = (data[at] - 2 * mean[j]) * data[at]
            total += square * gene_weights[j]
            by_gene[j] += square * weight
        by_row[i] = total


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
def count_above(indices: np.ndarray, data: np.ndarray, level: float, out: np.ndarray) -> None:
    """Add up how many of each column's stored values are above the level."""
    for at in range(len(data)):
        out[np.uint64(indices[at])] += data[at] > level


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
