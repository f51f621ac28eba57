"""Weighted least squares for many responses on one sparse design. The results equal those of statsmodels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from .._checks import check_memory

#: A column of length 1 with a smaller square than this left is a combination of the others.
_RANK_TOLERANCE = 1e-10
#: The copies of its largest matrix that solving a model holds.
_COPIES = 8
#: For so few terms, asking for the free memory would take longer than the model.
_ALWAYS_FITS = 50


class Tests(NamedTuple):
    """Contrasts × responses."""

    effect: np.ndarray
    se: np.ndarray
    pval: np.ndarray
    #: One for each response: the F-test of all tested columns together.
    pval_joint: np.ndarray


def indicators(codes: np.ndarray) -> sparse.csr_array:
    """Rows × codes, which run from 0 without gaps."""
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def averaging(codes: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
    """The matrix that takes the mean of the rows of each code."""
    weights = np.ones(len(codes)) if weights is None else weights
    shares = weights / np.bincount(codes, weights)[codes]
    return sparse.csr_array((shares, (codes, np.arange(len(codes)))))


def two_sided(t: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    return 2 * scipy.special.stdtr(df, -np.abs(t))


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each column's ranks, as the quantiles of a Gaussian."""
    ranks = pd.DataFrame(values).rank().to_numpy().reshape(values.shape)
    return scipy.special.ndtri((ranks - 0.5) / len(values))


def check_room_for_columns(count: int, n_dense_rows: int = 0) -> None:
    """A model holds the products of all its columns, and some hold the columns themselves."""
    if count > _ALWAYS_FITS:
        check_memory(
            _COPIES * 8 * count * (count + n_dense_rows),
            f"A model with {count:,} terms",
            "Leave columns with many levels out of adjust_for, or test the means of samples with sample_key.",
        )


def _inverse(gram: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, int]:
    """A generalised inverse, and the rank."""
    scale = np.outer(lengths, lengths)
    sizes, axes = np.linalg.eigh(gram / scale)
    kept = sizes > _RANK_TOLERANCE
    return (axes[:, kept] / sizes[kept]) @ axes[:, kept].T / scale, int(kept.sum())


class LinearModel:
    """Columns to test, columns to adjust for, and an intercept for each block of rows.

    It works on the products of the columns, so a thousand levels cost no dense column each.
    """

    def __init__(
        self, tested: sparse.csr_array, adjusted: sparse.csr_array, blocks: np.ndarray, weights: np.ndarray
    ) -> None:
        self._columns = sparse.hstack([adjusted, tested], format="csr")
        self._blocks = blocks
        self._block_means = averaging(blocks, weights)
        self.weights = weights
        self._first_tested = first = adjusted.shape[1]

        check_room_for_columns(self._columns.shape[1])
        gram = (self._columns.T @ (self._columns * weights[:, None])).toarray()
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        means = self._block_means @ self._columns
        gram -= (means.T @ (means * np.bincount(blocks, weights)[:, None])).toarray()
        self._adjusted_inverse, adjusted_rank = _inverse(gram[:first, :first], lengths[:first])
        #: What the adjustment explains of each tested column.
        self._explained = self._adjusted_inverse @ gram[:first, first:]
        self._information = gram[first:, first:] - gram[first:, :first] @ self._explained
        self._covariance, rank = _inverse(self._information, lengths[first:])
        #: Whether the tested columns can be told from each other and from the rest.
        self.separable = rank == tested.shape[1]
        self.residual_df = len(blocks) - self._block_means.shape[0] - adjusted_rank - rank

    def _within_blocks(self, values: np.ndarray) -> np.ndarray:
        return values - (self._block_means @ values)[self._blocks]

    def solve(self, responses: np.ndarray, with_tested: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the tested columns, and the residuals."""
        left = self._within_blocks(responses)
        products = self._columns.T @ (left * self.weights[:, None])
        of_adjusted, of_tested = np.split(products, [self._first_tested])
        effects = self._covariance @ (of_tested - self._explained.T @ of_adjusted)
        if not with_tested:
            effects = np.zeros_like(effects)
        adjustments = self._adjusted_inverse @ of_adjusted - self._explained @ effects
        return effects, left - self._within_blocks(self._columns @ np.vstack([adjustments, effects]))

    def test(self, responses: np.ndarray, contrasts: np.ndarray | None, least_variance: float = 0) -> Tests:
        """`contrasts` has a row for each combination of the tested columns. `None` tests each column."""
        effects, residuals = self.solve(responses)
        variance = np.maximum(self.weights @ residuals**2 / self.residual_df, least_variance)
        # A constant response leaves only rounding errors, whose ratio means nothing.
        variance[np.ptp(responses, axis=0) == 0] = np.nan
        explained = (effects * (self._information @ effects)).sum(axis=0) / len(effects)
        count, factors = len(effects), self._covariance.diagonal()
        if contrasts is not None:
            effects = contrasts @ effects
            factors = ((contrasts @ self._covariance) * contrasts).sum(axis=1)
        se = np.sqrt(np.outer(factors, variance))
        with np.errstate(divide="ignore", invalid="ignore"):
            joint = scipy.special.fdtrc(count, self.residual_df, explained / variance)
            return Tests(effects, se, two_sided(effects / se, self.residual_df), joint)

    def test_ranks(self, responses: np.ndarray, contrasts: np.ndarray | None) -> Tests:
        """The same on the normal scores of what the adjustment leaves, which no far outlier can sway."""
        root = np.sqrt(self.weights)[:, None]
        left = self.solve(responses, with_tested=False)[1]
        return self.test(normal_scores(left * root) / root, contrasts)
