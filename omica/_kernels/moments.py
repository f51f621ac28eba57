"""Per-gene sums of a block of rows, in float64.

Values are taken relative to `origin`, a row of the block. So a mean that dwarfs its spread costs
no precision, and a constant gene sums to exactly zero.
"""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def dense_sums(block: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            deviation = block[i, j] - origin[j]
            sums[j] += deviation
            squares[j] += deviation * deviation


@kernel
def sparse_sums(spans: np.ndarray, indices: np.ndarray, data: np.ndarray, table: np.ndarray) -> None:
    """`table` has a row per gene: origin (given), then sum, sum of squares and count of stored values."""
    for i in range(len(spans)):
        for at in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            j = np.uint64(indices[at])
            deviation = data[at] - table[j, 0]
            table[j, 1] += deviation
            table[j, 2] += deviation * deviation
            table[j, 3] += 1.0
