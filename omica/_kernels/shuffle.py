"""Shuffling each gene of a sparse matrix on its own."""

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
