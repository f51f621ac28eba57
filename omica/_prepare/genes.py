"""Which genes to fit, where the user has marked none."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._matrix import Transform, as_matrix, transformed
from .._workers import Workers
from .record import Preparation
from .standardize import choosing_rows, sample_rows

#: scanpy's custom. Fitting all genes of single cells adds more noise than it adds programs.
_CELL_GENES = 2000
#: The log of a lower count is mostly noise, and a program needs this many observations.
_FEWEST_COUNTS, _FEWEST_OBSERVATIONS = 10, 3
_MEAN_BINS = 20


def _observations_above(rows: Any, level: float) -> np.ndarray:
    return np.asarray((rows > level).sum(axis=0)).ravel()


def _dispersion(unlogged: Any, workers: Workers, batches: np.ndarray | None = None) -> np.ndarray:
    """Variance over mean, as a z-score among genes of like mean (Satija et al. 2015, as in scanpy)."""
    moments = as_matrix(unlogged, workers).moments()
    if batches is not None:
        # What a gene differs between batches is no reason to fit it.
        parts = [as_matrix(unlogged[batches == batch], workers).moments() for batch in np.unique(batches)]
        moments = replace(moments, squares=np.sum([part.squares for part in parts], axis=0))
    usable = (_observations_above(unlogged, 0) >= _FEWEST_OBSERVATIONS) & (moments.variance > 0)
    score, mean = np.full(len(usable), -np.inf), moments.mean[usable]
    if usable.any():
        dispersion = pd.Series(np.log(moments.variance[usable] / mean))
        bins = dispersion.groupby(pd.cut(np.log1p(mean), _MEAN_BINS, labels=False))
        # A gene that is alone in its bin is among the most abundant, and gets a score of 1.
        score[usable] = ((dispersion - bins.transform("mean")) / bins.transform("std")).fillna(1)
    return score


def choose_genes(
    values: Any,
    preparation: Preparation,
    transform: Transform | None,
    n_top: int | None,
    workers: Workers,
    batches: np.ndarray | None,
) -> tuple[np.ndarray, str]:
    """A mask, and a sentence that says how it was made. `n_top=0` takes all genes."""
    n, p = values.shape
    everything = np.ones(p, bool), ""
    by_counts = n_top is None and preparation.kind == "counts" and not preparation.cells
    # Once values are centred, nothing tells a variable gene from a rare one.
    logged_cells = preparation.cells and preparation.kind != "scaled"
    count = _CELL_GENES * logged_cells if n_top is None else n_top
    if not (by_counts or 0 < count < p):
        return everything
    chosen = sample_rows(n, choosing_rows(p))
    rows = transformed(as_matrix(values, workers, in_tiles=True).rows(chosen), transform, chosen)
    if by_counts:
        mask = _observations_above(rows, np.log1p(_FEWEST_COUNTS)) >= min(_FEWEST_OBSERVATIONS, n // 2)
        if mask.all() or mask.sum() < min(100, p / 2):
            return everything
        return mask, f"The {mask.sum():,} genes with {_FEWEST_COUNTS} counts in several samples were fitted."
    if logged_cells:
        unlogged = Transform(from_base=preparation.base or np.e)(rows)
        score = _dispersion(unlogged, workers, None if batches is None else batches[chosen])
    else:
        variance = as_matrix(rows, workers).moments().variance
        if isinstance(rows, np.ndarray) and np.isnan(variance).any():
            variance = np.ma.masked_invalid(rows).var(axis=0).filled(np.nan)
        score = np.nan_to_num(variance, nan=-np.inf)
    mask = np.isin(np.arange(p), np.argsort(-score, kind="stable")[:count]) & np.isfinite(score)
    if not mask.any():
        return everything
    return mask, f"The {mask.sum():,} most variable genes were fitted."
