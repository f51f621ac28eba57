"""A sparse matrix from which a correction was taken, without making it dense."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .base import Matrix, Moments
from .memory import dense_array


@dataclass
class CorrectedMatrix(Matrix):
    """`base − removed @ loadings.T`, where `base` is in memory."""

    base: Matrix
    removed: np.ndarray
    loadings: np.ndarray

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.base.shape, self.removed.dtype

    def moments(self) -> Moments:
        n = self.shape[0]
        mean = self.base.moments().mean - self.loadings @ self.removed.mean(axis=0, dtype=np.float64)
        return Moments(n, mean, np.maximum(self.squares_by_gene(mean, np.ones(n)), 0))

    def count_nonfinite(self) -> np.ndarray:
        return self.base.count_nonfinite()

    def row_sums(self) -> np.ndarray:
        return self.base.row_sums() - self.removed @ self.loadings.sum(axis=0)

    def rows(self, index: np.ndarray) -> np.ndarray:
        return dense_array(self.base.rows(index)) - self.removed[index] @ self.loadings.T.astype(self.dtype)

    def of_rows(self, index: np.ndarray) -> Matrix | None:
        part = self.base.of_rows(index)
        return None if part is None else replace(self, base=part, removed=self.removed[index])

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        out = self.base.product(mean, v, dtype)
        out -= self.removed @ (self.loadings.T @ v).astype(v.dtype)
        return out

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self.base.transposed_product(mean, u) - self.loadings @ (self.removed.T @ u)

    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.both_products(mean, v, v.dtype)[1]

    def both_products(
        self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = self.product(mean, v)
        return scores.astype(dtype, copy=False), self.transposed_product(mean, scores)

    def squares_by_gene(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Here and below, (a − b)² is a² − (2a − b) b, with `a` the centred base and `b` the correction."""
        weighted = self.removed * weights[:, None].astype(self.dtype)
        across = 2 * self.base.transposed_product(mean, weighted) - self.loadings @ (
            self.removed.T @ weighted
        )
        of_base = self.base.squares_by_gene(mean, weights)
        return of_base - np.einsum("ij,ij->i", across, self.loadings)

    def squares_by_row(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        largest = weights.max()
        weighted = (self.loadings * (weights / largest)[:, None]).astype(self.dtype)
        across = 2 * self.base.product(mean, weighted)
        across -= self.removed @ (self.loadings.T @ weighted).astype(self.dtype)
        return self.base.squares_by_row(mean, weights) - largest * np.einsum("ij,ij->i", across, self.removed)
