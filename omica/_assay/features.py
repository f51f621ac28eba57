"""The ways in which an assay can choose the features to fit."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._kernels.sparse import count_above
from .._matrix import Matrix, Moments, Transform, as_matrix, take_rows, transformed, without_zeros
from .._matrix.sampling import rows_for_choice
from .._workers import Workers, slices
from .complete import with_gaps
from .preparation import Plan

#: The log of a lower count is mostly noise.
_FEWEST_COUNTS = 10
#: A program needs this many observations.
FEWEST_OBSERVATIONS = 3
#: If a filter leaves fewer features than this, and under half, the data is too shallow for it.
FEWEST_LEFT = 100
#: As in scanpy.
_MEAN_BINS = 20
#: The values of so many cells fit into the cache.
_PIECE_ROWS = 512


class Choice(NamedTuple):
    mask: np.ndarray
    #: How it was made, as a sentence. It is empty where all features are fitted.
    description: str = ""


@dataclass(frozen=True)
class Candidates:
    """A matrix whose features are to be chosen."""

    #: The values of the `own` features, as they are stored.
    stored: Matrix
    plan: Plan
    cells: bool
    batches: np.ndarray | None
    #: A few rows as they are stored, which cost no pass.
    peeked: Any
    #: What they are called.
    called: str
    workers: Workers

    @property
    def count(self) -> int:
        return self.stored.shape[1]

    @property
    def sampled(self) -> np.ndarray:
        """The observations that the choice rests on."""
        return rows_for_choice(*self.stored.shape)

    def prepared_rows(self) -> Any:
        return transformed(self.stored.rows(self.sampled), self.plan.transform, self.sampled)

    def unlogged(self, rows: Any, index: np.ndarray) -> Any:
        """The stored `rows` of these observations, prepared but for the logarithm."""
        transform = self.plan.transform
        if transform is not None and transform.to_base is not None:
            return transformed(rows, replace(transform, to_base=None), index)
        return Transform(from_base=self.plan.units.base or np.e)(transformed(rows, transform, index))


def _observations_above(rows: Any, level: float) -> np.ndarray:
    """`level` is not negative."""
    if isinstance(rows, np.ndarray):
        return (rows > level).sum(axis=0)
    counts = np.zeros(rows.shape[1], int)
    count_above(rows.indices, rows.data, float(level), counts)
    return counts


def all_features(candidates: Candidates) -> Choice:
    return Choice(np.ones(candidates.count, bool))


def well_counted(candidates: Candidates) -> Choice:
    """For bulk counts: the genes with enough counts in several samples."""
    rows = candidates.prepared_rows()
    needed = min(FEWEST_OBSERVATIONS, candidates.stored.shape[0] // 2)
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


class _Piece(NamedTuple):
    """Of the unlogged values of some observations of one batch."""

    batch: int
    moments: Moments
    n_positive: np.ndarray


def _summed(moments: Iterable[Moments]) -> Moments:
    return functools.reduce(operator.add, moments)


def _unlogged_with_gaps_filled(candidates: Candidates, stored: Any) -> np.ndarray | None:
    """A gap gets its gene's mean. `None` if the `stored` rows of the sample have no gaps."""
    transform = candidates.plan.transform
    if with_gaps(stored, None, transform and transform.of_rows(candidates.sampled)) is None:
        return None
    unlogged = candidates.unlogged(stored, candidates.sampled)
    return np.where(np.isnan(unlogged), np.ma.masked_invalid(unlogged).mean(axis=0).filled(0), unlogged)


def _in_pieces(candidates: Candidates) -> list[_Piece]:
    """Piece by piece, the work stays in the cache."""
    sampled, workers = candidates.sampled, candidates.workers
    batches = np.zeros(len(sampled), int) if candidates.batches is None else candidates.batches[sampled]
    stored = candidates.stored.rows(sampled)
    filled = _unlogged_with_gaps_filled(candidates, stored)

    def of_piece(at: np.ndarray) -> _Piece:
        if filled is None:
            unlogged = candidates.unlogged(without_zeros(take_rows(stored, at), Workers()), sampled[at])
        else:
            unlogged = filled[at]
        moments = as_matrix(unlogged, Workers()).moments()
        return _Piece(batches[at[0]], moments, _observations_above(unlogged, 0))

    members = [np.flatnonzero(batches == batch) for batch in np.unique(batches)]
    return workers.map(of_piece, [own[part] for own in members for part in slices(len(own), _PIECE_ROWS)])


def most_dispersed(candidates: Candidates, count: int) -> Choice:
    """For cells: by variance over mean, as a z-score among genes of like mean (Satija et al. 2015)."""
    if not 0 < count < candidates.count:
        return all_features(candidates)
    pieces = _in_pieces(candidates)
    by_batch = [
        _summed(piece.moments for piece in own)
        for _, own in itertools.groupby(pieces, lambda piece: piece.batch)
    ]
    moments = _summed(by_batch)
    # What a gene differs between batches is no reason to fit it.
    variance = np.sum([batch.squares for batch in by_batch], axis=0) / moments.n
    n_positive = np.sum([piece.n_positive for piece in pieces], axis=0)
    usable = (n_positive >= FEWEST_OBSERVATIONS) & (variance > 0) & (moments.mean > 0)
    score = np.full(len(usable), -np.inf)
    if usable.any():
        mean = moments.mean[usable]
        dispersion = pd.Series(np.log(variance[usable] / mean))
        bins = dispersion.groupby(pd.cut(np.log1p(mean), _MEAN_BINS, labels=False))
        z = (dispersion - bins.transform("mean")) / bins.transform("std")
        # A gene that is alone in its bin is among the most abundant, and gets a score of 1.
        score[usable] = z.fillna(1)
    return _highest(candidates, score, count)
