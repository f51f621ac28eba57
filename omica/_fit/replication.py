"""Does a component come back: when two halves of the data are fitted on their own, and from other starts?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._ica.consensus import Consensus, find_consensus
from .._ica.settings import Settings
from .._ica.shape import standard_scores
from .._matrix.standardized import Standardized
from .components import Components, Rotation
from .tails import tails
from .whitening import Side, whiten

#: With fewer observations, a half is too small to fit, and the genes are halved instead.
FEWEST_TO_HALVE = 20


def balanced_halves(values: np.ndarray) -> np.ndarray:
    """A mask that deals out the rows in turn, by the column in which each stands out most.

    A random split could leave all eight cells of a rare type in one half.
    """
    own = np.abs(values).argmax(axis=1)
    first = np.zeros(len(values), bool)
    first[np.lexsort((values[np.arange(len(values)), own], own))[::2]] = True
    return first


def _refit(half: Standardized, side: Side, signatures: np.ndarray, settings: Settings) -> Rotation | None:
    """One run, started from the whole fit, so that it tests the data and not the luck of a start."""
    whitening = whiten(half, signatures.shape[1], side, rough=True)
    if whitening.k == 0:
        return None
    start = whitening.rows_of(signatures)
    # A half may hold fewer components. It starts from those that it shows best.
    shown = np.linalg.norm(whitening.axes.T @ signatures, axis=0) / np.linalg.norm(signatures, axis=0)
    start = start[np.sort(np.argsort(-shown)[: whitening.k])]
    one_run = replace(settings, n_runs=1, resample=False, algorithm="symmetric", w_init=start, tol=1e-3)
    return Rotation(whitening, find_consensus(whitening.z, one_run, half.workers).w)


def _cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = (part / np.maximum(np.sqrt(np.einsum("ij,ij->j", part, part)), 1e-30) for part in (a, b))
    return a.T @ b


def _patterns(rotation: Rotation, components: Components | None = None) -> np.ndarray:
    """What identifies each component over the genes. Without `components`, all that one could be."""
    whitening, k = rotation.whitening, len(rotation.w)
    if whitening.has_sources:
        return rotation.signatures
    # The weak weights are noise, and agreement is asked only of the genes that make the program.
    parts = tails(rotation.signatures.astype(np.float32), whitening.varies)
    both = parts[:, :k] - parts[:, k:]
    if components is None:
        return standard_scores(np.c_[both, parts])
    return standard_scores(both if components.recipe is None else parts @ components.recipe)


def _closest(patterns: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's closest match, turned its way, and how close that is."""
    r = _cosines(patterns, found)
    best = np.abs(r).argmax(axis=1)
    closeness = r[np.arange(len(r)), best]
    return found[:, best] * np.sign(closeness), np.abs(closeness)


def _agreement(patterns: np.ndarray, versions: list[np.ndarray]) -> np.ndarray:
    """How well the two halves' closest matches of each pattern agree with each other."""
    (first, first_closeness), (second, second_closeness) = (_closest(patterns, found) for found in versions)
    # Two matches that agree say nothing about a component that neither of them resembles.
    return np.minimum(_cosines(first, second).diagonal(), first_closeness * second_closeness).clip(0, 1)


def replication(
    sample: Standardized, sources: np.ndarray, rotation: Rotation, components: Components, settings: Settings
) -> np.ndarray:
    """`sources` are those of the `sample`."""
    side, signatures = rotation.whitening.side, rotation.signatures
    by_observations = sample.n_obs >= FEWEST_TO_HALVE
    first = balanced_halves(sources if by_observations else signatures)

    def versions_in(mask: np.ndarray) -> np.ndarray | None:
        half = sample.of_rows(np.flatnonzero(mask)) if by_observations else sample.of_genes(mask)
        found = _refit(half, side, signatures, settings) if half.n_genes else None
        if found is None:
            return None
        return _patterns(found) if by_observations else found.sources(half.workers)

    versions = [found for found in sample.workers.map(versions_in, [first, ~first]) if found is not None]
    if len(versions) < 2:
        return np.zeros(sources.shape[1])
    return _agreement(_patterns(rotation, components) if by_observations else sources, versions)


def stability(rotation: Rotation, components: Components, consensus: Consensus) -> np.ndarray:
    """The mean correlation between any two runs' versions of each component."""
    count = len(consensus.members)
    if components.recipe is None or count < 2:
        return consensus.stability[components.parents]
    # Runs can give the same program to different components, so it is sought among all their tails.
    patterns = _patterns(rotation, components)
    total = sum(_closest(patterns, _patterns(Rotation(rotation.whitening, w)))[0] for w in consensus.members)
    return np.clip((np.mean(total**2, axis=0) - count) / (count * (count - 1)), 0, 1)
