"""How far columns are from Gaussian."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._stats.vectors import unit_columns
from .._workers import Workers, slices
from .contrasts import BuiltinContrast, Contrast, gaussian_mean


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


def skewness_and_kurtosis(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of columns with mean 0 and variance 1. NumPy's powers beyond the square are slow."""
    squares = standard * standard
    third = np.einsum("ij,ij->j", squares, standard)
    fourth = np.einsum("ij,ij->j", squares, squares)
    return third / len(standard), fourth / len(standard) - 3


def standard_scores(values: np.ndarray) -> np.ndarray:
    standard = unit_columns(values, centred=True)
    standard *= math.sqrt(len(values))
    return standard


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each column of `a` with each column of `b`."""
    return np.clip(standard_scores(a).T @ standard_scores(b) / len(a), -1, 1)


def _sampling_spread(contrast: BuiltinContrast) -> float:
    """The standard deviation of G(ν), less the part that fixing mean and variance removes."""
    level = gaussian_mean(contrast.primitive)
    linear = gaussian_mean(lambda u: contrast.primitive(u) * u)
    quadratic = gaussian_mean(lambda u: contrast.primitive(u) * (u * u - 1))
    return np.sqrt(
        gaussian_mean(lambda u: contrast.primitive(u) ** 2) - level**2 - linear**2 - quadratic**2 / 2
    )


def distance_from_gaussian(z: np.ndarray, w: np.ndarray, contrast: Contrast, workers: Workers) -> np.ndarray:
    """Of each column of `z @ w.T`, in standard errors."""
    # Only `skew` can separate sources by their asymmetry. For the others, log cosh is the steadiest measure.
    measure = BuiltinContrast("skew" if getattr(contrast, "name", "") == "skew" else "logcosh")
    return np.abs(shape_of(z, measure, workers, w.T).excess) * np.sqrt(len(z)) / _sampling_spread(measure)


def looks_gaussian(distance: np.ndarray, n: int, among: np.ndarray | bool = True) -> np.ndarray:
    """Whether a search among Gaussian sources would get as far. Those not `among` count as not Gaussian.

    The bar lies above the 99th percentile of simulated searches, for d = 1 to 40 and n = 60 to 10,000.
    Each component that clears it leaves one dimension less to search.
    """
    gaussian = np.ones(len(distance), bool) & among
    while True:
        d = max(gaussian.sum(), 1)
        cleared = gaussian & (distance > 2 + 1.3 * np.sqrt(d) + 2.2 * d / np.sqrt(n))
        if not cleared.any():
            return gaussian
        gaussian &= ~cleared
