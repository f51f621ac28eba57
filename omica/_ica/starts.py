"""Where a run starts: at random, or from the data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from .._workers import Workers
from .orthogonal import symmetric_orthogonalize
from .passes import Pass, make_pass
from .settings import Settings
from .solver import Run, solve

Tick = Callable[[], object]

#: Float32 halves the time of a pass, and resolves changes down to this.
_FLOAT32_TOL = 1e-6
#: Multiply-adds in a pass that takes no time in either precision.
_SMALL_PASS = 3e6
#: The rows that a start is chosen among, for each component. More make the choice slower, and no better.
_ROWS_PER_COMPONENT = 5


def start_from_data(z: np.ndarray) -> np.ndarray:
    """Each component starts at a row that lies far out, in a direction of its own: a marker gene, say."""
    k = z.shape[1]
    lengths = np.einsum("ij,ij->i", z, z)
    count = min(_ROWS_PER_COMPONENT * k, len(z))
    farthest = z[np.argpartition(lengths, -count)[-count:]].astype(np.float64)
    pivots = scipy.linalg.qr(farthest.T, mode="r", pivoting=True)[1]
    return symmetric_orthogonalize(farthest[pivots[:k]])


def _pass_over(z: np.ndarray, settings: Settings, workers: Workers) -> Pass:
    dtype = z.dtype
    if settings.tol >= _FLOAT32_TOL and len(z) * z.shape[1] ** 2 > _SMALL_PASS:
        dtype = np.dtype(np.float32)
    return make_pass(z, settings.contrast, dtype, workers)


def _solve(data: Pass, start: np.ndarray, settings: Settings, tick: Tick) -> Run:
    return solve(data, start, settings.algorithm, settings.tol, settings.max_iter, tick)


def _bootstrap_run(
    z: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
    settings: Settings,
    workers: Workers,
    tick: Tick,
) -> Run:
    """A run on a bootstrap sample of the rows of `z`, told in the coordinates of `z`."""
    sample = z[rng.integers(len(z), size=len(z))]
    sample -= sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
    # A direction that one left-out row carried has no variance here, and must not be blown up.
    rewhiten = (axes / np.sqrt(np.maximum(variances, 1e-3))) @ axes.T
    run = _solve(_pass_over(sample @ rewhiten.astype(z.dtype), settings, workers), start, settings, tick)
    w = run.w @ rewhiten
    return replace(run, w=w / np.linalg.norm(w, axis=1, keepdims=True))


def random_runs(z: np.ndarray, settings: Settings, workers: Workers, tick: Tick = lambda: None) -> list[Run]:
    """`settings.n_runs` runs with all columns of `z`. They start at random, unless there is a `w_init`."""
    k = z.shape[1]
    shared = None if settings.resample else _pass_over(z, settings, workers)

    def one_run(rng: np.random.Generator) -> Run:
        start = rng.standard_normal((k, k)) if settings.w_init is None else settings.w_init
        if shared is None:
            return _bootstrap_run(z, start, rng, settings, workers, tick)
        return _solve(shared, start, settings, tick)

    return workers.map(one_run, np.random.default_rng(settings.seed).spawn(settings.n_runs))


def run_from(
    start: np.ndarray, z: np.ndarray, settings: Settings, workers: Workers, tick: Tick = lambda: None
) -> Run:
    if settings.resample:
        return random_runs(z, replace(settings, n_runs=1, w_init=start), workers, tick)[0]
    return _solve(_pass_over(z, settings, workers), start, settings, tick)
