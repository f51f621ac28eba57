"""Pooling the runs: which programs persist over them, each as the mean of its versions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import sparse

from .._stats.vectors import unit_columns
from .._workers import Workers, slices
from .patterns import Patterns
from .runs import Runs
from .whitening import Side

#: A match counts for nothing at this correlation, and fully at 1. From 0.7, fewer programs come back.
_UNRELATED = 0.6
#: To enter the pool, a program must be worth this many runs: more than one close match besides itself.
_ENTERS_POOL = 1.5
#: A program with less than this share of its own is a mixture of those that were taken before it.
_OWN_SHARE = 0.4
#: After this many rounds, the versions of a program have met, whichever of them one starts from.
_ROUNDS = 3
#: Two means that correlate this much have met.
_SAME = 0.995
#: Patterns that one thread makes at a time, and that it compares with all candidates.
_AT_ONCE, _COMPARED_AT_ONCE = 64, 256


@dataclass(frozen=True)
class Matches:
    """Patterns × runs: the closest candidate of each run, and its correlation with the pattern."""

    closest: np.ndarray
    r: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return np.clip((np.abs(self.r) - _UNRELATED) / (1 - _UNRELATED), 0, 1)

    @property
    def persistence(self) -> np.ndarray:
        """In how many runs each pattern is found, where a loose match counts as a part of one."""
        return self.weights.sum(axis=1, dtype=np.float64)

    def take(self, positions: np.ndarray) -> Matches:
        return Matches(self.closest[positions], self.r[positions])


class Candidates:
    """The patterns of all components of all runs."""

    def __init__(self, runs: Runs, kind: Patterns, workers: Workers) -> None:
        self.runs, self.kind, self.workers = runs, kind, workers
        rows = runs.rows
        self.exact = self._side_by_side(lambda part: kind.of_components(rows[part]), len(rows))
        self.patterns = self.exact.astype(np.float32, copy=False)
        per_row = self.exact.shape[1] // len(rows)
        self.converged = np.repeat(runs.row_converged, per_row)
        self._first_of_run = np.searchsorted(np.repeat(runs.run_of_row, per_row), np.arange(len(runs.each)))

    def _side_by_side(self, columns_of: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
        """Made a few at a time. Each column lies in one piece of memory."""
        return np.vstack(self.workers.map(lambda part: columns_of(part).T, slices(count, _AT_ONCE))).T

    def _matches(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r = patterns.T.astype(np.float32, copy=False) @ self.patterns
        closeness = r if self.kind.signed else np.abs(r)
        by_run = np.split(closeness, self._first_of_run[1:], axis=1)
        closest = self._first_of_run + np.column_stack([own.argmax(axis=1) for own in by_run])
        return closest, np.take_along_axis(r, closest, axis=1)

    def matches(self, patterns: np.ndarray) -> Matches:
        parts = slices(patterns.shape[1], _COMPARED_AT_ONCE)
        found = self.workers.map(lambda part: self._matches(patterns[:, part]), parts)
        closest, r = map(np.vstack, zip(*found, strict=True))
        return Matches(closest, np.maximum(r, 0) if self.kind.signed else r)

    def means(self, matches: Matches) -> np.ndarray:
        """For each pattern, the weighted mean of its matches."""
        count, n_runs = matches.r.shape
        entries = (
            (matches.weights * np.sign(matches.r)).ravel(),
            matches.closest.ravel(),
            np.arange(count + 1) * n_runs,
        )
        mixing = sparse.csr_array(entries, shape=(count, self.patterns.shape[1]))
        return self._side_by_side(lambda part: unit_columns((mixing[part] @ self.patterns.T).T), count)


@dataclass(frozen=True)
class Pool:
    """Programs, and the candidates that they were pooled from."""

    patterns: np.ndarray
    matches: Matches
    candidates: Candidates

    def __len__(self) -> int:
        return self.patterns.shape[1]

    @property
    def kind(self) -> Patterns:
        return self.candidates.kind

    @property
    def side(self) -> Side:
        return self.kind.whitening.side

    @functools.cached_property
    def axes(self) -> np.ndarray:
        """Where each lies among the principal axes, over the genes. Across genes, that is its signature."""
        return self.kind.whitening.axes @ self.rows.T

    @functools.cached_property
    def rows(self) -> np.ndarray:
        """The nearest rows of a rotation of the whitening."""
        return unit_columns(self.kind.coordinates(self.patterns)).T

    @property
    def persistence(self) -> np.ndarray:
        return self.matches.persistence

    @property
    def stability(self) -> np.ndarray:
        """The mean correlation between any two versions, in the runs that are large enough to have one."""
        sizes = self.candidates.runs.sizes
        first_size = sizes[(self.matches.weights > 0).argmax(axis=1)]
        large_enough = sizes >= first_size[:, None]
        return np.mean(self.matches.r.astype(np.float64) ** 2, axis=1, where=large_enough).clip(max=1)

    @property
    def converged(self) -> np.ndarray:
        """The smallest runs converge at once, so most of the runs that hold a program must have."""
        converged = self.candidates.converged[self.matches.closest]
        return (self.matches.weights * converged).sum(axis=1) >= self.persistence / 2

    @functools.cached_property
    def unmixing(self) -> np.ndarray:
        return self.kind.unmixing(self.patterns, np.maximum(self.persistence, 1))

    @property
    def directions(self) -> np.ndarray:
        """Weights to judge it by. Across observations, the `unmixing` would favour the faint axes."""
        return self.axes if self.side == "obs" else self.unmixing

    def take(self, chosen: np.ndarray) -> Pool:
        return replace(self, patterns=self.patterns[:, chosen], matches=self.matches.take(chosen))


def _repeats(patterns: np.ndarray, workers: Workers) -> np.ndarray:
    """A mask of those that an earlier one has met."""

    def among(part: slice) -> np.ndarray:
        is_same = np.abs(patterns[:, part].T @ patterns[:, : part.stop]) > _SAME
        return np.tril(is_same, part.start - 1).any(axis=1)

    # The last have most to be compared with.
    parts = slices(patterns.shape[1], _COMPARED_AT_ONCE)[::-1]
    return np.concatenate(workers.map(among, parts)[::-1])


def _centres(candidates: Candidates) -> np.ndarray:
    """Each persistent candidate is moved to the middle of its matches. The most persistent come first."""
    patterns = candidates.patterns
    for _ in range(_ROUNDS):
        matches = candidates.matches(patterns)
        order = np.argsort(-matches.persistence, kind="stable")
        n_persistent = max(int((matches.persistence >= _ENTERS_POOL).sum()), 1)
        patterns = candidates.means(matches.take(order[:n_persistent]))
        patterns = patterns[:, ~_repeats(patterns, candidates.workers)]
    return patterns


def _without_mixtures(patterns: np.ndarray) -> np.ndarray:
    """Each program that is taken is subtracted from the later ones, which leaves what is their own."""
    own_share = np.ones(patterns.shape[1])
    directions = np.empty((0, len(patterns)), patterns.dtype)
    taken = []
    for at, pattern in enumerate(patterns.T):
        if own_share[at] < _OWN_SHARE:
            continue
        own = pattern - (directions @ pattern) @ directions
        own /= np.linalg.norm(own)
        own_share -= (own @ patterns) ** 2
        directions = np.vstack([directions, own])
        taken.append(at)
    return patterns[:, taken]


def _exactly(count: int, programs: np.ndarray, candidates: Candidates) -> np.ndarray:
    """The programs that explain most of their own. Where they are too few, single candidates fill up."""
    kind = candidates.kind
    variance = kind.whitening.variances @ kind.coordinates(programs) ** 2
    merit = np.sqrt(variance / variance.max() * candidates.matches(programs).persistence)
    choice = programs * merit
    if programs.shape[1] < count:
        programs = np.c_[programs, candidates.patterns]
        choice = np.c_[choice, 1e-3 * merit.min() * candidates.patterns]
    pivots = scipy.linalg.qr(choice, mode="r", pivoting=True)[1]
    return programs[:, pivots[:count]]


def pool_runs(runs: Runs, kind: Patterns, count: int | None, workers: Workers) -> Pool:
    """The programs that persist, or exactly `count` of them. A single run is its own pool."""
    candidates = Candidates(runs, kind, workers)
    patterns = candidates.exact
    if len(runs.each) > 1:
        patterns = _without_mixtures(_centres(candidates)).astype(np.float64)
        if count is not None:
            patterns = _exactly(count, patterns, candidates)
    patterns = kind.pointing_up(patterns, workers)
    return Pool(patterns, candidates.matches(patterns), candidates)
