"""Signatures for genes that were not in the fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._matrix import Matrix
from .._matrix.standardized import gene_spread
from .._workers import ROWS_PER_TASK, Workers, slices


@dataclass(frozen=True)
class Regression:
    mean: np.ndarray
    std: np.ndarray
    #: Genes × k, in the units of the matrix. Zero where a gene has no estimate.
    slopes: np.ndarray
    estimated: np.ndarray


def regress_genes(
    matrix: Matrix,
    sources: np.ndarray,
    workers: Workers,
    batches: np.ndarray | None = None,
    ridge: float = 0.0,
) -> Regression:
    """Regress every gene on all sources together, within any batches.

    Constant genes and those with NaN get no estimate.
    """
    if batches is not None:
        sources = sources - pd.DataFrame(sources).groupby(batches).transform("mean").to_numpy()
    center = sources.mean(axis=0, dtype=np.float64)

    def scatter_of(rows: slice) -> np.ndarray:
        centred = sources[rows] - center
        return centred.T @ centred

    scatter = workers.sum(scatter_of, slices(len(sources), ROWS_PER_TASK))
    scatter += ridge * len(sources) * np.eye(len(scatter))
    if np.linalg.matrix_rank(scatter, hermitian=True, rtol=1e-10) < len(scatter):
        raise ValueError(
            f"{len(sources)} observations cannot tell {len(scatter)} components apart in the genes outside "
            "the fit. Use all observations, or keep only the fitted genes."
        )
    moments, covariation = matrix.covariation(sources)
    std, estimated = gene_spread(moments, matrix.dtype)
    slopes = np.where(estimated[:, None], covariation, 0) @ np.linalg.inv(scatter)
    return Regression(moments.mean, std, slopes, estimated)
