"""What each gene is divided by under `scale="auto"`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._matrix import dense_array

#: Typical genes whose variance is added to each. From 0.3 to 2, the programs are much the same.
ADDED_VARIANCE = 1.2


def _went_through_scale(spread: np.ndarray) -> bool:
    """`sc.pp.scale` gives every gene variance 1, and its clipping takes some of that from the rare ones."""
    return bool(spread.max() < 1.01 and np.quantile(spread, 0.75) > 0.95)


def _variance_before_scaling(rows: Any) -> np.ndarray:
    """A gene that is seen in a share d of the cells has a variance near d, and a kurtosis near 1 / d."""
    squares = dense_array(rows).astype(np.float32)
    squares -= squares.mean(axis=0)
    squares *= squares
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(squares.mean(axis=0) ** 2 / (squares**2).mean(axis=0)).clip(
            1 / len(squares), 1 / 3
        )


def cell_scale(
    spread: np.ndarray, varies: np.ndarray, rows: Callable[[], Any], unscaled: np.ndarray | None
) -> np.ndarray:
    """√(the gene's variance + 1.2 times the mean variance).

    Unscaled, abundant genes hide the markers of rare types. Fully scaled, a gene that is seen in three cells
    counts as much as any other, and makes a spike. This lies between the two. `unscaled` is the spread that
    `sc.pp.scale` noted, if it did.
    """
    variance = spread**2
    if _went_through_scale(spread[varies]):
        variance = _variance_before_scaling(rows()) if unscaled is None else unscaled**2
    with np.errstate(all="ignore"):
        return np.where(
            varies, spread * np.sqrt(1 + ADDED_VARIANCE * variance[varies].mean() / variance), 1.0
        )
