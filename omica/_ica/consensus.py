"""Several runs from one whitening, merged into one set of components."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._workers import Workers
from .orthogonal import symmetric_orthogonalize
from .passes import make_pass
from .settings import Settings
from .solver import Run, solve

#: Matches count by this power of their correlation, so that a run that missed a component adds little.
_MATCH_POWER = 2
_FLOAT32_TOL = 1e-6
#: Multiply-adds in a pass that takes no time in either precision.
_SMALL_PASS = 3e6


@dataclass(frozen=True)
class Consensus:
    w: np.ndarray
    #: The merged runs (runs × k × k), with rows matched to those of `w` and signed like them.
    members: np.ndarray
    #: Per row.
    converged: np.ndarray
    #: The run that agrees most with the others.
    central: Run
    n_converged: int
    #: The mean correlation between any two runs' versions of each component. NaN for one run.
    stability: np.ndarray

    def reordered(self, order: np.ndarray) -> Consensus:
        parts = {name: getattr(self, name)[order] for name in ("w", "converged", "stability")}
        return replace(self, members=self.members[:, order], **parts)


def _agreement(members: np.ndarray) -> np.ndarray:
    count = len(members)
    return np.clip(((members.sum(axis=0) ** 2).sum(axis=1) - count) / (count * (count - 1)), 0, 1)


def _align(target: np.ndarray, w: np.ndarray) -> np.ndarray:
    similarity = target @ w.T
    rows, partners = np.arange(len(w)), np.abs(similarity).argmax(axis=1)
    if len(set(partners)) < len(w):
        partners = scipy.optimize.linear_sum_assignment(np.abs(similarity), maximize=True)[1]
    return w[partners] * np.where(similarity[rows, partners] < 0, -1, 1)[:, None]


def _votes(runs: list[Run]) -> np.ndarray:
    """The run with the highest contrast counts about e times the lowest. Near-ties count alike.

    Where runs split between two optima, this sends every seed to the same one.
    """
    contrasts = np.array([run.contrast for run in runs])
    ahead = np.tanh((contrasts[:, None] - contrasts) / (5e-4 * contrasts.max() + 1e-300))
    return np.exp(ahead.mean(axis=1) / 2)


def merge(runs: list[Run], workers: Workers) -> Consensus:
    """Merge the runs that converged. If none did, take the best."""
    good = [run for run in runs if run.converged.all()]
    if len(good) < 2:
        best = good[0] if good else max(runs, key=lambda run: run.contrast)
        return Consensus(best.w, best.w[None], best.converged, best, len(good), np.full(len(best.w), np.nan))
    judges = np.array([run.w for run in good[:10]], np.float32)
    votes = _votes(good)

    def agreement(run: Run) -> float:
        return np.abs(judges @ run.w.T.astype(np.float32)).max(axis=1).sum(axis=1) @ votes[:10]

    central = good[int(np.argmax(workers.map(agreement, good)))]
    target = central.w
    for _ in range(3):
        members = np.array(workers.map(lambda run, target=target: _align(target, run.w), good))  # type: ignore[misc]
        weights = (members * target).sum(axis=2, keepdims=True) ** _MATCH_POWER * votes[
            :, None, None
        ] + 1e-100
        target = (weights * members).sum(axis=0)
        target /= np.linalg.norm(target, axis=1, keepdims=True)
    # Longer rows move less in the orthogonalisation, so the unstable ones give way.
    w = symmetric_orthogonalize(target * (_agreement(members)[:, None] ** 4 + 1e-4))
    return Consensus(w, members, central.converged, central, len(good), _agreement(members))


def _resampled_run(
    z: np.ndarray, start: np.ndarray, rng: np.random.Generator, run_on: Callable[..., Run]
) -> Run:
    """A run on a bootstrap sample of the rows of `z`, told in the coordinates of `z`."""
    sample = z[rng.integers(len(z), size=len(z))]
    sample -= sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
    # A direction that one left-out row carried has no variance here, and must not be blown up.
    rewhiten = (axes / np.sqrt(np.maximum(variances, 1e-3))) @ axes.T
    run = run_on(sample @ rewhiten.astype(z.dtype), start)
    w = run.w @ rewhiten
    return replace(run, w=w / np.linalg.norm(w, axis=1, keepdims=True))


def find_consensus(
    z: np.ndarray, settings: Settings, workers: Workers, tick: Callable[[], object] = lambda: None
) -> Consensus:
    k = z.shape[1]
    # Float32 halves the time of a pass, and resolves changes far below the usual tolerance.
    coarse = settings.tol >= _FLOAT32_TOL and len(z) * k * k > _SMALL_PASS
    dtype = np.dtype(np.float32) if coarse else z.dtype
    shared = None if settings.resample else make_pass(z, settings.contrast, dtype, workers)

    def run_on(values: np.ndarray, start: np.ndarray) -> Run:
        data = shared or make_pass(values, settings.contrast, dtype, workers)
        return solve(data, start, settings.algorithm, settings.tol, settings.max_iter, tick)

    def one_run(rng: np.random.Generator) -> Run:
        start = rng.standard_normal((k, k)) if settings.w_init is None else settings.w_init
        return _resampled_run(z, start, rng, run_on) if settings.resample else run_on(z, start)

    return merge(workers.map(one_run, np.random.default_rng(settings.seed).spawn(settings.n_runs)), workers)
