"""Pooling a ladder: which programs persist over its rungs, each as the mean of its versions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._stats.vectors import unit_columns
from .ladder import Ladder
from .tails import long_tails

#: A match counts for nothing at this correlation, at which it shares half of its variance, and fully at 1.
_HALF_SHARED = 0.7
#: To enter the pool, a program must be worth this many rungs: more than one close match besides itself.
ENTERS_POOL = 1.5
#: A program with less than this share of its own is a mixture of those that were taken before it.
_OWN_SHARE = 0.4
#: After this many rounds, the versions of a program have met, whichever of them one starts from.
_ROUNDS = 3
#: Two means that correlate this much have met.
_SAME = 0.995


@dataclass(frozen=True)
class Candidates:
    """Every component of every rung, as a column of unit length."""

    patterns: np.ndarray
    rung: np.ndarray
    #: Whether they are programs that only raise genes. If so they run over the genes, and match only with
    #: the same sign. If not, they are in the coordinates of the whitening, and have no sign.
    one_sided: bool

    @classmethod
    def of(cls, ladder: Ladder, one_sided: bool) -> Candidates:
        if not one_sided:
            return cls(unit_columns(ladder.rows.T.astype(np.float32)), ladder.rung, False)
        axes = ladder.whitening.axes[ladder.whitening.varies]
        patterns, parents = long_tails(axes.astype(np.float32) @ ladder.rows.T.astype(np.float32))
        return cls(patterns, ladder.rung[parents], True)

    def matches(self, patterns: np.ndarray) -> Matches:
        r = patterns.T.astype(np.float32) @ self.patterns
        closeness = r if self.one_sided else np.abs(r)
        on_rungs = [np.flatnonzero(self.rung == rung) for rung in np.unique(self.rung)]
        closest = np.column_stack([own[closeness[:, own].argmax(axis=1)] for own in on_rungs])
        r = np.take_along_axis(r, closest, axis=1)
        return Matches(closest, np.maximum(r, 0) if self.one_sided else r)


@dataclass(frozen=True)
class Matches:
    """Patterns × rungs: the closest candidate on each rung, and its correlation with the pattern."""

    closest: np.ndarray
    r: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return np.clip((np.abs(self.r) - _HALF_SHARED) / (1 - _HALF_SHARED), 0, 1)

    @property
    def persistence(self) -> np.ndarray:
        """On how many rungs each pattern is found, where a loose match counts as a part of one."""
        return self.weights.sum(axis=1, dtype=np.float64)

    @property
    def stability(self) -> np.ndarray:
        """The mean correlation between any two of its versions, if they differ from it independently."""
        return (self.weights * self.r**2).sum(axis=1) / np.maximum(self.persistence, 1e-30)

    def take(self, positions: np.ndarray) -> Matches:
        return Matches(self.closest[positions], self.r[positions])

    def means(self, candidates: Candidates) -> np.ndarray:
        """For each pattern, the weighted mean of its matches."""
        count, n_rungs = self.r.shape
        entries = (
            (self.weights * np.sign(self.r)).ravel(),
            self.closest.ravel(),
            np.arange(count + 1) * n_rungs,
        )
        mixing = sparse.csr_array(entries, shape=(count, len(candidates.rung)))
        return unit_columns((mixing @ candidates.patterns.T).T)


def _distinct(patterns: np.ndarray) -> np.ndarray:
    """The columns that do not just repeat an earlier one."""
    repeats = np.triu(np.abs(patterns.T @ patterns) > _SAME, 1).any(axis=0)
    return patterns[:, ~repeats]


def _centres(candidates: Candidates) -> np.ndarray:
    """Each persistent candidate is moved to the middle of its matches. The most persistent come first."""
    patterns = candidates.patterns
    for _ in range(_ROUNDS):
        matches = candidates.matches(patterns)
        order = np.argsort(-matches.persistence, kind="stable")
        n_persistent = max(int((matches.persistence >= ENTERS_POOL).sum()), 1)
        patterns = _distinct(matches.take(order[:n_persistent]).means(candidates))
    return patterns


def pool(candidates: Candidates) -> np.ndarray:
    """The programs that persist, the most persistent first, as columns like those of the candidates."""
    means = _centres(candidates).T
    # Each program that is taken is then subtracted from the others, which leaves what is their own.
    own_share = np.ones(len(means))
    directions = np.empty((0, means.shape[1]), means.dtype)
    taken = []
    for at, mean in enumerate(means):
        if own_share[at] < _OWN_SHARE:
            continue
        own = mean - (directions @ mean) @ directions
        own /= np.linalg.norm(own)
        own_share -= (means @ own) ** 2
        directions = np.vstack([directions, own])
        taken.append(at)
    return means[taken].T.astype(np.float64)


def untangled(patterns: np.ndarray, persistence: np.ndarray) -> np.ndarray:
    """The orthonormal columns that are nearest to these. Where two overlap, the less persistent gives way."""
    left, _, right = np.linalg.svd(patterns * np.sqrt(persistence), full_matrices=False)
    return left @ right


def left_over(programs: np.ndarray, variances: np.ndarray, is_signal: np.ndarray) -> np.ndarray:
    """The directions of the signal that no program covers, if they are larger than a typical program.

    A gradient that moves all genes a little does not persist, and must not be lost. Both the `programs` and
    the result are columns in the coordinates of the principal components, which have these `variances`.
    """
    covered = np.linalg.qr(programs)[0]
    outside = np.eye(len(variances)) - covered @ covered.T
    sizes, directions = np.linalg.eigh((outside * variances * is_signal) @ outside)
    if programs.size:
        bar = np.median(variances @ unit_columns(programs) ** 2)
    else:
        bar = variances[is_signal].min(initial=variances[0]) / 2
    return directions[:, sizes > bar][:, ::-1]
