"""Where usage starts: which programs say what a cell is, and which only say what it does.

Every cell has one *identity*, or lies between a few. An identity holds the counts that all its cells have.
The other programs are *activities*, such as the interferon response, and hold only the counts they add.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._matrix.sampling import SAMPLE_ROWS, sample_rows

#: An identity must explain this share of the sources' variance. Finer subtypes count as activities.
_LEAST_GAIN = 0.015
#: An activity cuts across types, so making it an identity blurs the other programs. That counts this many
#: times. From 3 to 15, the results are the same.
_BLUR_WEIGHT = 8
#: A cell starts with its identities in proportion to this power of their levels, which mutes their noise.
_SHARPNESS = 1.5
#: The share that the programs' own genes have at the start.
_OWN_COUNTS = 0.15
#: Steps only multiply, so every share starts above zero.
_LEAST_SHARE = 1e-4


def _levels(sources: np.ndarray) -> np.ndarray:
    """Each source on a scale from 0 in its low cells to 1 in its high cells, parted by Otsu's rule."""
    ordered = np.sort(sources, axis=0).astype(np.float64)
    n_low = np.arange(1, len(ordered))[:, None]
    n_high = len(ordered) - n_low
    low_sums = np.cumsum(ordered, axis=0)[:-1]
    low = low_sums / n_low
    gap = (ordered.sum(axis=0) - low_sums) / n_high - low
    best = (n_low * n_high * gap**2).argmax(axis=0), np.arange(sources.shape[1])
    return (sources - low[best]) / np.maximum(gap[best], 1e-30)


def _sums_by(group: np.ndarray, n_groups: int, values: np.ndarray) -> np.ndarray:
    n = len(group)
    return sparse.csc_array((np.ones(n), group, np.arange(n + 1)), shape=(n_groups, n)) @ values


def _gains(sources: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Identities × sources: the share of the sources' whole variance that each identity adds.

    That is how much less lies between the identities once its cells go to their `second` choices.
    """
    k = sources.shape[1]
    sums = _sums_by(first, k, sources)
    sizes = np.bincount(first, minlength=k)[:, None]
    between = sums**2 / np.maximum(sizes, 1)
    # A move is that of all cells with the same two choices.
    moves, move_of_cell = np.unique(first * k + second, return_inverse=True)
    leaves, joins = np.divmod(moves, k)
    joined_sums = sums[joins] + _sums_by(move_of_cell, len(moves), sources)
    joined_sizes = sizes[joins] + np.bincount(move_of_cell)[:, None]
    made_up = _sums_by(leaves, k, joined_sums**2 / joined_sizes - between[joins])
    return (between - made_up) / sources.size


def choose_identities(sources: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A mask. Each cell belongs to its highest identity, and the one that is least missed goes, in turn."""
    rows = sample_rows(len(sources), SAMPLE_ROWS)
    sources, levels = sources[rows].astype(np.float64), levels[rows]
    is_identity = np.ones(sources.shape[1], bool)
    while is_identity.sum() > 1:
        choices = np.where(is_identity, levels, -np.inf)
        first = choices.argmax(axis=1)
        choices[np.arange(len(choices)), first] = -np.inf
        gains = _gains(sources, first, choices.argmax(axis=1))
        total = gains.sum(axis=1)
        blur = np.maximum(gains.diagonal() - total, 0)
        worth = np.where(is_identity, total - _BLUR_WEIGHT * blur, np.inf)
        if worth.min() >= _LEAST_GAIN:
            break
        is_identity[worth.argmin()] = False
    return is_identity


def starting_shares(sources: np.ndarray, variance_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells × programs, summing to about 1 in each row, and a mask of the identities."""
    levels = _levels(sources)
    is_identity = choose_identities(sources - sources.mean(axis=0), levels)
    highest = np.where(is_identity, levels, -np.inf).argmax(axis=1)
    present = np.maximum(levels, 0)
    identities = (present * is_identity) ** _SHARPNESS
    # A B cell is a lymphocyte too. The narrower identity says more, so it gets the larger share.
    identities /= np.sqrt(np.maximum((levels > 0.5).sum(axis=0), 1) / len(levels))
    identities[np.arange(len(levels)), highest] += _LEAST_SHARE
    identities /= identities.sum(axis=1, keepdims=True)
    own = present / np.maximum(present.std(axis=0), 1e-30) * np.sqrt(variance_ratio + 1e-12)
    own *= _OWN_COUNTS / max(own.sum(axis=1).mean(), 1e-30)
    return identities + own + _LEAST_SHARE, is_identity
