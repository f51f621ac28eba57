"""Is a program found again when two halves of the data are fitted on their own?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._ica.settings import Settings
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .ladder import climb, rungs
from .rotation import Rotation
from .search import Search
from .tails import long_tails, shrunk
from .whitening import Side, whiten

#: With fewer observations, a half is too small to fit, and the genes are halved instead.
FEWEST_TO_HALVE = 20
#: A half only has to show a program once, so its rungs lie far apart.
_STEP = 1.3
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


def _found_in(half: Standardized, side: Side, top: int, settings: Settings) -> Rotation | None:
    """The components of every rung of a short ladder."""
    if not half.n_genes:
        return None
    whitening = whiten(half, top, side, rough=True)
    if whitening.k == 0:
        return None
    quick = replace(settings, resample=False, algorithm="symmetric")
    return Rotation(whitening, climb(whitening, rungs(whitening.k, _STEP)[:-1], quick, half.workers).rows)


def _closest(patterns: np.ndarray, found: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's closest match, turned its way, and how close that is."""
    r = patterns.T.astype(found.dtype) @ found
    best = (r if signed else np.abs(r)).argmax(axis=1)
    closeness = r[np.arange(len(r)), best]
    return found[:, best] * np.sign(closeness), np.abs(closeness)


def _agreement(patterns: np.ndarray, versions: list[np.ndarray], signed: bool) -> np.ndarray:
    """How well the two halves' closest matches of each pattern agree with each other."""
    first, first_closeness = _closest(patterns, versions[0], signed)
    second, second_closeness = _closest(patterns, versions[1], signed)
    with_each_other = (first * second).sum(axis=0)
    # Two matches that agree say nothing about a component that neither of them resembles.
    return np.minimum(with_each_other, first_closeness * second_closeness).clip(0, 1).astype(np.float64)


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

    def versions_in(mask: np.ndarray) -> np.ndarray | None:
        half = sample.of_genes(mask) if by_genes else sample.of_rows(np.flatnonzero(mask))
        found = _found_in(half, side, search.top, settings)
        if found is None:
            return None
        if by_genes:
            return unit_columns(found.whitening.scores @ found.score_weights)
        signatures = found.signatures[varies].astype(np.float32)
        return long_tails(signatures, every=True)[0] if one_sided else recognised_by(signatures)

    first = balanced_halves(search.components.signatures if by_genes else sources)
    versions = [found for found in sample.workers.map(versions_in, [first, ~first]) if found is not None]
    if len(versions) < 2:
        return np.zeros(sources.shape[1])
    if by_genes:
        return _agreement(unit_columns(sources, centred=True), versions, signed=False)
    return _agreement(search.patterns if one_sided else recognised_by(search.patterns), versions, one_sided)


def few_carriers(kurtosis: np.ndarray, first_rung: np.ndarray, n_obs: int) -> np.ndarray:
    """Whether each source rests on too few observations for both halves to show it.

    That shows in its shape: where m of n observations carry it alike, its kurtosis is n / m. Or it shows in
    the number of components that it takes to find it, since each of those spends some observations.
    """
    carriers = n_obs / (kurtosis + 3)
    by_shape = carriers < min(_FEW_CARRIERS, _SMALL_SHARE * n_obs)
    return (by_shape | (first_rung > _SMALL_SHARE * n_obs)) & (n_obs >= FEWEST_TO_HALVE)
