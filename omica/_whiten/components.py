"""From an unmixing rotation to sources and signatures, in their fixed order and sign."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._solve.contrasts import Contrast, gaussian_mean
from .._workers import Workers, slices
from .whitening import Whitening

_CLEAR_SKEW = 0.5


@dataclass(frozen=True)
class Shape:
    """The distribution of each column, standardised."""

    skewness: np.ndarray
    #: Excess kurtosis.
    kurtosis: np.ndarray
    #: mean G(y) − E G(ν), whose square approximates negentropy.
    excess: np.ndarray
    #: The share of the sum of squares that the most extreme row has.
    largest_share: np.ndarray


def shape_of(
    values: np.ndarray, contrast: Contrast, workers: Workers, mix: np.ndarray | None = None
) -> Shape:
    """Of the columns of `values`, or of `values @ mix`. They must have mean 0 and variance 1."""
    turn = None if mix is None else mix.T.astype(values.dtype)

    def of_block(rows: slice) -> np.ndarray:
        y = np.ascontiguousarray(values[rows].T) if turn is None else turn @ values[rows].T
        square = y * y
        sums = [(square * y).sum(axis=1), (square * square).sum(axis=1), contrast.primitive(y).sum(axis=1)]
        return np.array([*sums, square.max(axis=1)], np.float64)

    parts = np.array(workers.map(of_block, slices(len(values), 2**17 // values.shape[1]))) / len(values)
    third, fourth, level = parts[:, :3].sum(axis=0)
    return Shape(third, fourth - 3, level - gaussian_mean(contrast.primitive), parts[:, 3].max(axis=0))


def standard_scores(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)


@dataclass(frozen=True)
class Components:
    """The rows of `w` as components of a whitening. Nothing here is as long as the observations."""

    whitening: Whitening
    w: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        """The variance that each explains. These add up, on either side."""
        return self.w**2 @ self.whitening.variances

    @property
    def score_weights(self) -> np.ndarray:
        """`sources = scores @ score_weights`"""
        if self.whitening.side == "obs":
            return self.w.T
        return (self.w * np.sqrt(self.whitening.variances / self.variances[:, None])).T

    @property
    def signatures(self) -> np.ndarray:
        if self.whitening.side == "obs":
            return self.whitening.axes @ (self.w * np.sqrt(self.whitening.variances)).T
        return self.whitening.axes @ (self.w.T * np.sqrt(self.variances))

    @property
    def unmixing(self) -> np.ndarray:
        """`sources = standardised X @ unmixing`"""
        return self.whitening.matrix @ self.score_weights

    def sources(self, workers: Workers) -> np.ndarray:
        scores = self.whitening.scores
        weights, out = self.score_weights.astype(scores.dtype), np.empty(scores.shape, scores.dtype)
        workers.map(lambda rows: np.matmul(scores[rows], weights, out=out[rows]), slices(len(scores), 8192))
        return out

    def order(self) -> np.ndarray:
        return np.argsort(-self.variances, kind="stable")

    def arranged(self, signs: np.ndarray, order: np.ndarray) -> Components:
        return Components(self.whitening, (self.w * signs[:, None])[order])


def upward_signs(side: str, source_skew: np.ndarray, signature_skew: np.ndarray) -> np.ndarray:
    """Point each long tail up. A half-on, half-off source has none, so there the other side decides."""
    own, other = (source_skew, signature_skew) if side == "obs" else (signature_skew, source_skew)
    decisive = np.where((np.abs(own) >= _CLEAR_SKEW) | (np.abs(own) >= np.abs(other)), own, other)
    return np.where(decisive < 0, -1, 1)
