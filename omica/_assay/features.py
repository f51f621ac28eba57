"""The ways in which an assay can choose the features to fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._matrix import Transform, as_matrix, transformed
from .._matrix.sampling import choosing_rows, sample_rows
from .._workers import Workers
from .preparation import Plan

#: The log of a lower count is mostly noise.
_FEWEST_COUNTS = 10
#: A program needs this many observations.
FEWEST_OBSERVATIONS = 3
#: If a filter leaves fewer features than this, and under half, the data is too shallow for it.
FEWEST_LEFT = 100
#: As in scanpy.
_MEAN_BINS = 20


class Choice(NamedTuple):
    mask: np.ndarray
    #: How it was made, as a sentence. It is empty where all features are fitted.
    description: str = ""


@dataclass(frozen=True)
class Candidates:
    """A matrix whose features are to be chosen."""

    values: Any
    plan: Plan
    cells: bool
    batches: np.ndarray | None
    #: A few rows as they are stored, which cost no pass.
    peeked: Any
    #: The choice is among these features, and its mask runs over them alone.
    own: np.ndarray
    #: What they are called.
    called: str
    workers: Workers

    @property
    def count(self) -> int:
        return int(self.own.sum())

    @property
    def sampled(self) -> np.ndarray:
        """The observations that the choice rests on."""
        return sample_rows(self.values.shape[0], choosing_rows(self.count))

    def _rows(self, transform: Transform | None) -> Any:
        rows = as_matrix(self.values, self.workers, self.own, in_tiles=True).rows(self.sampled)
        return transformed(rows, transform, self.sampled)

    def prepared_rows(self) -> Any:
        return self._rows(self.plan.transform)

    def unlogged_rows(self) -> Any:
        transform = self.plan.transform
        if transform is not None and transform.to_base is not None:
            return self._rows(replace(transform, to_base=None))
        return Transform(from_base=self.plan.units.base or np.e)(self.prepared_rows())


def _observations_above(rows: Any, level: float) -> np.ndarray:
    return np.asarray((rows > level).sum(axis=0)).ravel()


def all_features(candidates: Candidates) -> Choice:
    return Choice(np.ones(candidates.count, bool))


def well_counted(candidates: Candidates) -> Choice:
    """For bulk counts: the genes with enough counts in several samples."""
    rows = candidates.prepared_rows()
    needed = min(FEWEST_OBSERVATIONS, candidates.values.shape[0] // 2)
    mask = _observations_above(rows, np.log1p(_FEWEST_COUNTS)) >= needed
    if mask.all() or mask.sum() < min(FEWEST_LEFT, len(mask) / 2):
        return all_features(candidates)
    return Choice(
        mask, f"The {mask.sum():,} genes with {_FEWEST_COUNTS} counts in several samples were fitted."
    )


def seen_in_several(candidates: Candidates, share: float) -> Choice:
    """The features that are not zero in at least this share of the observations, and in several."""
    rows = candidates.prepared_rows()
    needed = max(min(FEWEST_OBSERVATIONS, rows.shape[0] // 2), share * rows.shape[0])
    mask = _observations_above(rows, 0) >= needed
    if mask.all() or mask.sum() < 2:
        return all_features(candidates)
    return Choice(
        mask, f"The {mask.sum():,} {candidates.called} that are seen in several observations were fitted."
    )


def _highest(candidates: Candidates, score: np.ndarray, count: int) -> Choice:
    mask = np.zeros(len(score), bool)
    mask[np.argsort(-score, kind="stable")[:count]] = True
    mask &= np.isfinite(score)
    if not mask.any():
        return all_features(candidates)
    return Choice(mask, f"The {mask.sum():,} most variable {candidates.called} were fitted.")


def most_variable(candidates: Candidates, count: int) -> Choice:
    """By the variance of the prepared values. A `count` of 0 takes all."""
    if not 0 < count < candidates.count:
        return all_features(candidates)
    rows = candidates.prepared_rows()
    variance = as_matrix(rows, candidates.workers).moments().variance
    if isinstance(rows, np.ndarray) and np.isnan(variance).any():
        variance = np.ma.masked_invalid(rows).var(axis=0).filled(np.nan)
    return _highest(candidates, np.nan_to_num(variance, nan=-np.inf), count)


def _variance_within(rows: Any, batches: np.ndarray, workers: Workers) -> np.ndarray:
    squares = [as_matrix(rows[batches == batch], workers).moments().squares for batch in np.unique(batches)]
    return np.sum(squares, axis=0) / len(batches)


def most_dispersed(candidates: Candidates, count: int) -> Choice:
    """For cells: by variance over mean, as a z-score among genes of like mean (Satija et al. 2015)."""
    if not 0 < count < candidates.count:
        return all_features(candidates)
    unlogged = candidates.unlogged_rows()
    if isinstance(unlogged, np.ndarray) and np.isnan(unlogged).any():
        unlogged = np.where(
            np.isnan(unlogged), np.ma.masked_invalid(unlogged).mean(axis=0).filled(0), unlogged
        )
    moments = as_matrix(unlogged, candidates.workers).moments()
    variance = moments.variance
    if candidates.batches is not None:
        # What a gene differs between batches is no reason to fit it.
        variance = _variance_within(unlogged, candidates.batches[candidates.sampled], candidates.workers)
    usable = (_observations_above(unlogged, 0) >= FEWEST_OBSERVATIONS) & (variance > 0) & (moments.mean > 0)
    score = np.full(len(usable), -np.inf)
    if usable.any():
        mean = moments.mean[usable]
        dispersion = pd.Series(np.log(variance[usable] / mean))
        bins = dispersion.groupby(pd.cut(np.log1p(mean), _MEAN_BINS, labels=False))
        z = (dispersion - bins.transform("mean")) / bins.transform("std")
        # A gene that is alone in its bin is among the most abundant, and gets a score of 1.
        score[usable] = z.fillna(1)
    return _highest(candidates, score, count)
