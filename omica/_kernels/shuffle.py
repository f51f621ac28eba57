"""Shuffling each gene on its own."""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def draw_rows(indptr: np.ndarray, uniform: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Give each column's values distinct random `rows`: a Fisher-Yates shuffle, stopped early."""
    for column in range(len(indptr) - 1):
        for i in range(indptr[column + 1] - indptr[column]):
            at = indptr[column] + i
            pick = i + int(uniform[at] * (len(rows) - i))
            rows[i], rows[pick] = rows[pick], rows[i]
            out[at] = rows[i]


@kernel
def shuffle_columns(values: np.ndarray, state: np.uint64) -> None:
    """A Fisher-Yates shuffle of every column at once, from a linear congruential generator."""
    for i in range(1, values.shape[0]):
        for j in range(values.shape[1]):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
            values[i, j], values[pick, j] = values[pick, j], values[i, j]
