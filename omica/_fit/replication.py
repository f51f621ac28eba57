"""Is a program found again when two halves of the data are fitted on their own?"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._ica.settings import Settings
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .._workers import slices
from .patterns import Patterns
from .programs import PooledPrograms
from .rotation import Rotation
from .runs import climb, rungs
from .sides import uncovered_axes
from .whitening import Whitening, whiten, whiten_within

#: With fewer observations, a half is too small to fit, and the genes are halved instead.
FEWEST_TO_HALVE = 20
#: A half only has to show a program once, so its rungs lie far apart.
_STEP = 1.3
#: Versions that are compared at a time, which bounds the memory where genes are many.
_AT_ONCE = 64
#: Standard errors that chance does not reach, although each half's closest version is picked from many.
_HELD_OUT_Z = 4


class Replication(NamedTuple):
    #: Between each program's versions in the two halves.
    correlation: np.ndarray
    #: Whether the genes that either half of the observations found vary together in the other.
    holds_out: np.ndarray


def halved(sample: Standardized) -> str:
    return "observations" if sample.n_obs >= FEWEST_TO_HALVE else "genes"


def _balanced_halves(values: np.ndarray) -> np.ndarray:
    """A mask that deals out the rows in turn, by the column in which each stands out most.

    A random split could leave all eight cells of a rare type in one half.
    """
    own = np.abs(values).argmax(axis=1)
    order = np.lexsort((values[np.arange(len(values)), own], own))
    first = np.zeros(len(values), bool)
    first[order[::2]] = True
    return first


def _short_ladder(whitening: Whitening, half: Standardized, settings: Settings) -> list[Rotation]:
    """The components of all its rungs, a few at a time."""
    rows = climb(whitening, rungs(whitening.k, _STEP)[:-1], settings.rough(), half.workers).rows
    return [Rotation(whitening, rows[part]) for part in slices(len(rows), _AT_ONCE)]


def _fit_half(
    half: Standardized,
    sample: Standardized,
    programs: PooledPrograms,
    above_noise: np.ndarray,
    settings: Settings,
) -> list[Rotation]:
    main, rest = programs.main, programs.rest
    if not half.n_genes:
        return []
    whitening = whiten(half, main.kind.whitening.k, main.side, rough=True, part_of=sample)
    if whitening.k == 0:
        return []
    found = _short_ladder(whitening, half, settings)
    covered = main.axes[:, above_noise[: len(main)]]
    if rest is not None and whitening.k > covered.shape[1]:
        count = min(rest.kind.whitening.k, whitening.k - covered.shape[1])
        axes = uncovered_axes(whitening, covered)[0][:, :count]
        found += _short_ladder(whiten_within(half, rest.side, axes), half, settings)
    return found


def _closest(patterns: np.ndarray, versions: Iterable[np.ndarray], signed: bool) -> np.ndarray:
    """Each pattern's closest match, turned its way. `versions` come in blocks."""
    matches = np.zeros_like(patterns)
    closeness = np.zeros(patterns.shape[1])
    for block in versions:
        r = patterns.T @ block
        in_block = r if signed else np.abs(r)
        best = in_block.argmax(axis=1)
        closer = np.flatnonzero(in_block.max(axis=1) > closeness)
        matches[:, closer] = block[:, best[closer]] * np.sign(r[closer, best[closer]])
        closeness[closer] = in_block[closer, best[closer]]
    return matches


def _matches_in(kind: Patterns, patterns: np.ndarray, found: list[Rotation]) -> np.ndarray:
    signatures = (part.signatures[kind.whitening.varies].astype(np.float32) for part in found)
    return _closest(patterns, map(kind.versions, signatures), kind.signed)


def _agreement(patterns: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    with_each_other = (first * second).sum(axis=0)
    # Two matches that agree say nothing about a component that neither of them resembles.
    with_pattern = (first * patterns).sum(axis=0) * (second * patterns).sum(axis=0)
    return np.minimum(with_each_other, with_pattern).clip(0, 1).astype(np.float64)


def _held_out_z(weights: np.ndarray, genes: np.ndarray, half: Standardized, known: np.ndarray) -> np.ndarray:
    """How far these `genes` vary together in a half that did not give the weights, in standard errors.

    What goes with the `known` sources of that half does not count.
    """
    on_all_genes = np.zeros((len(genes), weights.shape[1]))
    on_all_genes[genes] = weights
    scores = half.product(on_all_genes, half.product_dtype)
    known = (known - known.mean(axis=0)).astype(np.float64)
    slopes = np.linalg.pinv(known.T @ known, hermitian=True) @ (known.T @ scores)
    squares = (scores - known @ slopes) ** 2
    beyond_unrelated = squares.mean(axis=0) - half.variance @ on_all_genes**2
    return beyond_unrelated / np.maximum(squares.std(axis=0), 1e-30) * np.sqrt(half.n_obs)


def _in_halves_of_observations(
    programs: PooledPrograms,
    sample: Standardized,
    sources: np.ndarray,
    above_noise: np.ndarray,
    settings: Settings,
) -> Replication:
    workers, pools = sample.workers, programs.pools
    mask = _balanced_halves(sources)
    masks = [mask, ~mask]
    halves = workers.map(lambda rows: sample.of_rows(np.flatnonzero(rows)), masks)
    patterns = [pool.kind.comparable(pool.patterns).astype(np.float32) for pool in pools]

    def in_half(own: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Each pool's matches in one half, and how they hold in the other."""
        other = 1 - own
        found = _fit_half(halves[own], sample, programs, above_noise, settings)
        known = sources[masks[other]][:, above_noise]
        matches, held_out = [], []
        for pool, of_pool in zip(pools, patterns, strict=True):
            matches.append(_matches_in(pool.kind, of_pool, found))
            held_out.append(_held_out_z(matches[-1], pool.kind.whitening.varies, halves[other], known))
        return matches, np.concatenate(held_out)

    (first, in_second), (second, in_first) = workers.map(in_half, [0, 1])
    agreement = np.concatenate(list(map(_agreement, patterns, first, second)))
    return Replication(agreement, np.minimum(in_first, in_second) > _HELD_OUT_Z)


def _in_halves_of_genes(
    programs: PooledPrograms,
    sample: Standardized,
    sources: np.ndarray,
    above_noise: np.ndarray,
    settings: Settings,
) -> Replication:
    patterns = unit_columns(sources, centred=True)

    def matches_in(mask: np.ndarray) -> np.ndarray:
        found = _fit_half(sample.of_genes(mask), sample, programs, above_noise, settings)
        return _closest(patterns, (unit_columns(part.sources(sample.workers)) for part in found), False)

    mask = _balanced_halves(programs.each(lambda pool: pool.axes))
    first, second = sample.workers.map(matches_in, [mask, ~mask])
    return Replication(_agreement(patterns, first, second), np.zeros(sources.shape[1], bool))


def replication(
    programs: PooledPrograms,
    sample: Standardized,
    sources: np.ndarray,
    above_noise: np.ndarray,
    settings: Settings,
) -> Replication:
    """`sources` are those of the `sample`, and the mask `above_noise` marks those that are not in doubt."""
    if halved(sample) == "genes":
        return _in_halves_of_genes(programs, sample, sources, above_noise, settings)
    return _in_halves_of_observations(programs, sample, sources, above_noise, settings)
