"""Components that a single observation or a single gene carries."""

from __future__ import annotations

import numpy as np

from .components import Components

#: One observation or gene carries a component if it has over this share of its sum of squares,
_MOST_OF_IT = 0.5
#: and no other follows it half as far, which in squares is this ratio.
_ALONE = 4


def carried_by_one_observation(sources: np.ndarray, largest_share: np.ndarray) -> np.ndarray:
    """`largest_share` is that of each source's most extreme observation."""
    carried = largest_share > _MOST_OF_IT
    for at in np.flatnonzero(carried):
        second, first = np.sort(sources[:, at] ** 2)[-2:]
        carried[at] = first > _ALONE * second
    return carried


def carried_by_one_gene(components: Components, variance: np.ndarray) -> np.ndarray:
    varies = variance > 0
    squares = components.signatures[varies] ** 2
    if len(squares) < 2:
        return np.ones(squares.shape[1], bool)
    follows = components.covariances[varies] ** 2 / variance[varies, None]
    is_top = squares == squares.max(axis=0)
    top_follows = np.where(is_top, follows, 0).max(axis=0)
    next_follows = np.where(is_top, 0, follows).max(axis=0)
    return (squares.max(axis=0) > _MOST_OF_IT * squares.sum(axis=0)) & (top_follows > _ALONE * next_follows)
