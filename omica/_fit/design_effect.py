"""Observations that share their noise, as smoothed spots and resampled cells do.

Their effective number is lower than their count, and what they have in common would pass for programs.
"""

from __future__ import annotations

import numpy as np

from .._matrix import dense_array
from .._matrix.standardized import Standardized
from .._stats.robust import median
from .._stats.vectors import orthonormal
from .whitening import Whitening

#: The observations whose near copies are counted: as many as the sparse kernels take at a time.
_PROBES = 32
#: Two residuals count as shared from this many times the correlation that chance gives them.
_BEYOND_CHANCE = 4
#: About half of what is shared lies in the components that were taken off, or under that bar.
_HIDDEN = 2
#: The median absolute value of a standard Gaussian.
_MEDIAN_SIZE = 0.6745


def _left_by(explained: np.ndarray, rows: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """The rows over these genes, less what the `explained` directions account for."""
    basis = orthonormal(explained * genes[:, None])
    rows = rows * genes
    return rows - rows @ basis @ basis.T


def _shares(sample: Standardized, residuals: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Observations × probes: how much of each probe's residual every other observation has."""
    squares = np.maximum((residuals**2).sum(axis=1), 1e-300)
    shares = sample.product(residuals.T / squares, sample.product_dtype)
    shares[probes, np.arange(len(probes))] = 0
    return shares


def design_effect(sample: Standardized, whitening: Whitening) -> float:
    """How many observations hold a typical one's noise, where a partial copy counts by its share."""
    # With more components than this, too little of the noise is left to look at.
    k = min(whitening.k, sample.n_obs // 10, sample.n_genes // 10)
    probes = np.unique(np.linspace(0, sample.n_obs - 1, _PROBES).astype(int))
    rows = (dense_array(sample.matrix.rows(probes)) - sample.moments.mean) * sample.weights
    # A rare gene can make two observations alike by chance. So near copies are picked by one half of the
    # genes, and measured by the other.
    first_half = np.arange(rows.shape[1]) % 2 == 0
    explained = np.c_[sample.varies, whitening.axes[:, :k]]
    picking, measuring = sample.workers.map(
        lambda genes: _shares(sample, _left_by(explained, rows, genes), probes), [first_half, ~first_half]
    )
    chance = median(np.abs(picking)) / _MEDIAN_SIZE
    shared = np.where(picking > _BEYOND_CHANCE * chance, measuring, 0).sum(axis=0)
    return 1 + _HIDDEN * max(float(np.median(shared)), 0)
