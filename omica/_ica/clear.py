"""Two repairs of a consensus, for sources that surplus components would spoil."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._matrix.sampling import INTERNAL_SEED, NESTED_ROWS, sample_rows
from .._workers import Workers
from .consensus import Consensus, find_consensus
from .orthogonal import symmetric_orthogonalize
from .settings import Settings
from .shape import distance_from_gaussian, looks_gaussian, shape_of

#: Kurtosis less squared skewness is 1 for two sharp states, 1.8 for a uniform source and 3 for a Gaussian.
_TWO_STATES = 1.7
#: With fewer rows for each dimension, a search finds two states by chance.
_ROWS_PER_DIMENSION = 10
#: Directions that correlate this much are one contrast, and this much are that contrast intact.
_SAME, _INTACT = 0.5, 0.95
#: The ratio of variances by which one Gaussian source stands out of the others.
_STANDS_OUT = 2.0


def _two_state_directions(z: np.ndarray, settings: Settings, workers: Workers) -> np.ndarray:
    """The clear contrasts that fits of 2, 4, 8, … leading dimensions find, each in its sharpest form."""
    z, k = z[sample_rows(len(z), NESTED_ROWS)], z.shape[1]
    quick = replace(settings, n_runs=3, resample=False, seed=INTERNAL_SEED)
    found: list[tuple[float, np.ndarray]] = []
    for size in 2 ** np.arange(1, int(np.log2(max(min(k - 1, len(z) // _ROWS_PER_DIMENSION), 1))) + 1):
        w = find_consensus(z[:, :size], quick, workers).w
        shape = shape_of(z[:, :size], settings.contrast, workers, w.T)
        found += zip(shape.kurtosis + 3 - shape.skewness**2, np.pad(w, [(0, 0), (0, k - size)]), strict=True)
    kept: list[tuple[float, np.ndarray]] = []
    for blur, direction in found:
        likeness = np.abs([direction @ earlier for _, earlier in kept])
        if likeness.max(initial=0) > _INTACT and blur < kept[likeness.argmax()][0]:
            kept[likeness.argmax()] = blur, direction
        elif blur < _TWO_STATES and np.linalg.norm(likeness) < _SAME:
            kept.append((blur, direction))
    return np.reshape([direction for _, direction in kept], (-1, k))


def keep_contrasts(
    consensus: Consensus, z: np.ndarray, settings: Settings, workers: Workers, tick: Callable[[], object]
) -> Consensus:
    """Surplus components break a source with two states into spikes. If so, hold it and fit the rest."""
    held = _two_state_directions(z, settings, workers)
    if not len(held) or (np.abs(held @ consensus.w.T).max(axis=1) > _INTACT).all():
        return consensus
    # The larger contrasts come first, and the later ones give way to them.
    held, free = np.split(np.linalg.qr(held.T, mode="complete")[0].T, [len(held)])
    rest = find_consensus(z @ free.T.astype(z.dtype), settings, workers, tick)
    return replace(
        rest,
        w=symmetric_orthogonalize(np.vstack([held, rest.w @ free])),
        members=np.array([np.vstack([held, member @ free]) for member in rest.members]),
        converged=np.r_[np.full(len(held), rest.converged.any()), rest.converged],
        stability=np.r_[np.full(len(held), 1 if len(rest.members) > 1 else np.nan), rest.stability],
    )


def isolate_lone_gaussian(
    consensus: Consensus, z: np.ndarray, variances: np.ndarray, settings: Settings, workers: Workers
) -> Consensus:
    """The contrast cannot tell a Gaussian source from noise, and smears it. Its variance can."""
    w, stability = consensus.w.copy(), consensus.stability.copy()
    rows = np.flatnonzero(looks_gaussian(distance_from_gaussian(z, w, settings.contrast, workers), len(z)))
    if len(rows) < 2:
        return consensus
    sizes, axes = np.linalg.eigh((w[rows] * variances) @ w[rows].T)
    if sizes[-1] < _STANDS_OUT * sizes[-2]:
        return consensus
    w[rows] = axes[:, ::-1].T @ w[rows]
    versions = consensus.members[:, rows] @ w[rows].T
    stability[rows] = (np.abs(versions).max(axis=1) ** 2).mean(axis=0)
    stability[rows[0]] = min(1, (versions[:, :, 0] ** 2).sum(axis=1).mean())
    return replace(consensus, w=w, stability=stability)
