"""Is a program found again when two halves of the data are fitted on their own?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._ica.settings import Settings
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .._workers import slices
from .ladder import climb, rungs
from .rotation import Rotation
from .search import Search
from .tails import long_tails, shrunk
from .whitening import Side, whiten

#: With fewer observations, a half is too small to fit, and the genes are halved instead.
FEWEST_TO_HALVE = 20
#: A half only has to show a program once, so its rungs lie far apart.
_STEP = 1.3
#: Nor need its runs be precise. At three times this, though, real programs begin to fail.
_TOL = 1e-3
#: Versions that are compared at a time, which bounds the memory where genes are many.
_AT_ONCE = 64
#: A program of fewer observations leaves too few for each half, if they are also this small a share of all.
_FEW_CARRIERS, _SMALL_SHARE = 8, 0.25


def halved(sample: Standardized) -> str:
    return "observations" if sample.n_obs >= FEWEST_TO_HALVE else "genes"


def balanced_halves(values: np.ndarray) -> np.ndarray:
    """A mask that deals out the rows in turn, by the column in which each stands out most.

    A random split could leave all eight cells of a rare type in one half.
    """
    own = np.abs(values).argmax(axis=1)
    order = np.lexsort((values[np.arange(len(values)), own], own))
    first = np.zeros(len(values), bool)
    first[order[::2]] = True
    return first


def _found_in(half: Standardized, side: Side, top: int, settings: Settings) -> list[Rotation]:
    """The components of every rung of a short ladder, a few at a time."""
    if not half.n_genes:
        return []
    whitening = whiten(half, top, side, rough=True)
    if whitening.k == 0:
        return []
    quick = replace(settings, resample=False, algorithm="symmetric", tol=max(settings.tol, _TOL))
    rows = climb(whitening, rungs(whitening.k, _STEP)[:-1], quick, half.workers).rows
    return [Rotation(whitening, rows[part]) for part in slices(len(rows), _AT_ONCE)]


def _closest(
    patterns: np.ndarray, versions: Iterable[np.ndarray], signed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's closest match, turned its way, and how close that is. `versions` come in blocks."""
    matches, closeness = np.zeros_like(patterns), np.zeros(patterns.shape[1])
    for block in versions:
        r = patterns.T @ block
        best = (r if signed else np.abs(r)).argmax(axis=1)
        r = r[np.arange(len(r)), best]
        is_closer = (r if signed else np.abs(r)) > closeness
        matches[:, is_closer] = block[:, best[is_closer]] * np.sign(r[is_closer])
        closeness[is_closer] = np.abs(r[is_closer])
    return matches, closeness


def replication(
    sample: Standardized,
    sources: np.ndarray,
    search: Search,
    side: Side,
    varies: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """`sources` are those of the `sample`. `varies` marks the genes that the search's patterns run over."""
    by_genes = halved(sample) == "genes"
    one_sided = search.components.one_sided and not by_genes

    def recognised_by(signatures: np.ndarray) -> np.ndarray:
        # Across genes the weak weights are noise, so agreement is asked only of those that make the program.
        return unit_columns(signatures if side == "obs" else shrunk(signatures), centred=side == "var")

    def versions(found: Rotation) -> np.ndarray:
        if by_genes:
            return unit_columns(found.whitening.scores @ found.score_weights)
        signatures = found.signatures[varies].astype(np.float32)
        return long_tails(signatures, every=True)[0] if one_sided else recognised_by(signatures)

    if by_genes:
        patterns = unit_columns(sources, centred=True)
    else:
        patterns = (search.patterns if one_sided else recognised_by(search.patterns)).astype(np.float32)

    def closest_in(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        half = sample.of_genes(mask) if by_genes else sample.of_rows(np.flatnonzero(mask))
        return _closest(patterns, map(versions, _found_in(half, side, search.top, settings)), one_sided)

    mask = balanced_halves(search.components.signatures if by_genes else sources)
    (first, first_closeness), (second, second_closeness) = sample.workers.map(closest_in, [mask, ~mask])
    with_each_other = (first * second).sum(axis=0)
    # Two matches that agree say nothing about a component that neither of them resembles.
    return np.minimum(with_each_other, first_closeness * second_closeness).clip(0, 1)


def few_carriers(kurtosis: np.ndarray, first_rung: np.ndarray, n_obs: int) -> np.ndarray:
    """Whether each source rests on too few observations for both halves to show it.

    That shows in its shape: where m of n observations carry it alike, its kurtosis is n / m. Or it shows in
    the number of components that it takes to find it, since each of those spends some observations.
    """
    carriers = n_obs / (kurtosis + 3)
    by_shape = carriers < min(_FEW_CARRIERS, _SMALL_SHARE * n_obs)
    return (by_shape | (first_rung > _SMALL_SHARE * n_obs)) & (n_obs >= FEWEST_TO_HALVE)
