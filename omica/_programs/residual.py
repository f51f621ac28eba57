"""How much of an observation the programs leave undescribed."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._matrix import Matrix
from .genes import GeneTable

#: A gene keeps at least this share of its variance as noise, however well the model explains it.
LEAST_NOISE = 0.05


def _squared_lengths(rows: Any, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the standardised rows, without making sparse ones dense."""
    rows = rows.astype(np.float64)
    return (rows * rows) @ weights - 2 * (rows @ (weights * mean)) + weights @ mean**2


def relative_residuals(
    prepared: Matrix, genes: GeneTable, overlap: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """The length of each residual, as a multiple of its root mean square in the fit, on the same genes."""
    genes = genes.take(np.flatnonzero(genes.fitted))
    slopes = genes.covariances @ np.linalg.pinv(overlap, 1e-6, hermitian=True)
    variances = (genes.std / genes.scale) ** 2
    usual = np.maximum(variances - (slopes * genes.covariances).sum(axis=1), LEAST_NOISE * variances).sum()

    lengths = prepared.map_rows(_squared_lengths, genes.mean, genes.scale**-2.0)
    along_slopes = prepared.product(genes.mean, slopes / genes.scale[:, None])
    explained = (sources * (2 * along_slopes - sources @ (slopes.T @ slopes))).sum(axis=1)
    return np.sqrt(np.maximum(lengths - explained, 0) / usual).astype(np.float32)
