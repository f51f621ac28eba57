"""Least squares for many responses on one design. The results equal those of statsmodels' OLS."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

#: A column of length 1 with less than this left is a combination of the others. R's `lm` uses the same.
_RANK_TOLERANCE = 1e-7


class Coefficients(NamedTuple):
    """Each is tested columns × responses."""

    effect: np.ndarray
    se: np.ndarray
    pval: np.ndarray


def averaging(codes: np.ndarray, weights: np.ndarray | None = None) -> scipy.sparse.csr_array:
    """The matrix that takes the mean of the rows of each code. Codes run from 0 without gaps."""
    weights = np.ones(len(codes)) if weights is None else weights
    shares = weights / np.bincount(codes, weights)[codes]
    return scipy.sparse.csr_array((shares, (codes, np.arange(len(codes)))))


def two_sided(t: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    return 2 * scipy.special.stdtr(df, -np.abs(t))


def _basis(columns: np.ndarray) -> np.ndarray:
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, lengths > _RANK_TOLERANCE]


class Design:
    """Columns to test, columns to adjust for, and an intercept for each block of rows."""

    def __init__(self, tested: np.ndarray, adjusted: np.ndarray, blocks: np.ndarray) -> None:
        self._blocks, self._block_means = blocks, averaging(blocks)
        self._adjusted = _basis(self._within_blocks(adjusted / self._lengths(adjusted)))
        self._tested = self._left_of(tested)
        rank = _basis(self._tested / self._lengths(tested)).shape[1]
        #: Whether the tested columns can be told from each other and from the rest.
        self.separable = rank == tested.shape[1]
        self.residual_df = len(blocks) - self._block_means.shape[0] - self._adjusted.shape[1] - rank

    @staticmethod
    def _lengths(columns: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(columns, axis=0)
        return np.where(lengths > 0, lengths, 1)

    def _within_blocks(self, values: np.ndarray) -> np.ndarray:
        return values - (self._block_means @ values)[self._blocks]

    def _left_of(self, values: np.ndarray) -> np.ndarray:
        """What the intercepts and the adjustment leave. A fit of these gives the full model's effects."""
        values = self._within_blocks(values)
        values -= self._adjusted @ (self._adjusted.T @ values)
        return values

    def fit(self, responses: np.ndarray) -> Coefficients:
        inverse, left = np.linalg.pinv(self._tested), self._left_of(responses)
        effect = inverse @ left
        left -= self._tested @ effect
        variance = np.einsum("ij,ij->j", left, left) / self.residual_df
        # A constant response leaves only rounding errors, whose ratio means nothing.
        variance[np.ptp(responses, axis=0) == 0] = np.nan
        se = np.sqrt(np.outer((inverse**2).sum(axis=1), variance))
        with np.errstate(divide="ignore", invalid="ignore"):
            return Coefficients(effect, se, two_sided(effect / se, self.residual_df))
