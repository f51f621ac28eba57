"""A matrix as an embedding of its observations sees it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .base import Matrix, Moments, float_dtype
from .corrected import CorrectedMatrix
from .memory import dense_array


class EmbeddedMatrix(Matrix):
    """Its products are those of `scores @ loadings.T`. Its rows are real ones, so they keep their noise.

    `removed` is what a correction took out of the scores. It is taken out of the rows too.
    """

    in_memory = False
    rows_are_exact = False

    def __init__(
        self,
        base: Matrix,
        moments: Moments,
        scores: np.ndarray,
        loadings: np.ndarray,
        removed: np.ndarray | None,
    ) -> None:
        self.base, self.scores, self.loadings, self.removed = base, scores, loadings, removed
        self.shape, self.dtype, self._moments = base.shape, float_dtype(base.dtype), moments
        blocks = (scores[start : start + 8192].astype(np.float64) for start in range(0, len(scores), 8192))
        self._scatter = sum(block.T @ block for block in blocks)

    @property
    def has_gram(self) -> bool:
        return True

    @property
    def max_rank(self) -> int:
        return self.scores.shape[1]

    def moments(self) -> Moments:
        return self._moments

    def count_nonfinite(self) -> np.ndarray:
        return self.base.count_nonfinite()

    def row_sums(self) -> np.ndarray:
        return self.base.row_sums()

    def rows(self, index: np.ndarray) -> Any:
        rows = self.base.rows(index)
        if self.removed is None:
            return rows
        return dense_array(rows) - self.removed[index] @ self.loadings.T.astype(self.removed.dtype)

    def of_rows(self, index: np.ndarray) -> Matrix | None:
        rows = self.base.of_rows(index)
        if rows is None or self.removed is None:
            return rows
        return CorrectedMatrix(rows, self.removed[index], self.loadings)

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        return (self.scores @ (self.loadings.T @ v).astype(self.scores.dtype)).astype(
            dtype or v.dtype, copy=False
        )

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self.loadings @ (self.scores.T @ u)

    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.loadings @ (self._scatter @ (self.loadings.T @ v))
