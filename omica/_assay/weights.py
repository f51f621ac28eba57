"""What each feature is divided by under `scale="auto"`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._matrix import dense_array
from .._matrix.sampling import SAMPLE_ROWS
from .._matrix.standardized import Standardized
from .preparation import Preparation

#: Typical genes whose variance is added to each. From 0.3 to 2, the programs are much the same.
ADDED_VARIANCE = 1.2
#: After `sc.pp.scale`, no gene's spread is above the first of these, and a quarter are above the second.
_LARGEST_SCALED, _USUAL_SCALED = 1.01, 0.95
#: The kurtosis of a gene that is seen in all cells.
_GAUSSIAN_KURTOSIS = 3


def went_through_scale(spread: np.ndarray) -> bool:
    """`sc.pp.scale` gives every gene variance 1, and its clipping takes some of that from the rare ones."""
    return bool(spread.max() < _LARGEST_SCALED and np.quantile(spread, 0.75) > _USUAL_SCALED)


def _variance_before_scaling(rows: Any) -> np.ndarray:
    """A gene that is seen in a share d of the cells has a variance near d, and a kurtosis near 1 / d."""
    squares = dense_array(rows).astype(np.float32)
    squares -= squares.mean(axis=0)
    squares *= squares
    with np.errstate(invalid="ignore"):
        inverse_kurtosis = squares.mean(axis=0) ** 2 / (squares**2).mean(axis=0)
    return np.nan_to_num(inverse_kurtosis).clip(1 / len(squares), 1 / _GAUSSIAN_KURTOSIS)


def cell_scale(data: Standardized, unscaled_spread: np.ndarray | None) -> np.ndarray:
    """√(the gene's variance + 1.2 times the mean variance).

    Unscaled, abundant genes hide the markers of rare types. Fully scaled, a gene that is seen in three cells
    counts as much as any other, and makes a spike. This lies between the two. `unscaled_spread` is the spread
    that `sc.pp.scale` noted, if it did.
    """
    spread = np.sqrt(data.moments.variance)
    if not went_through_scale(spread[data.varies]):
        variance = spread**2
    elif unscaled_spread is not None:
        variance = unscaled_spread**2
    else:
        variance = _variance_before_scaling(data.rows(SAMPLE_ROWS))
    added = ADDED_VARIANCE * variance[data.varies].mean()
    with np.errstate(all="ignore"):
        return np.where(data.varies, spread * np.sqrt(1 + added / variance), 1.0)


def pareto_scale(data: Standardized) -> np.ndarray:
    """For metabolites. Unscaled, the few compounds of diet and drugs, which vary most, hide the others."""
    return np.where(data.varies, data.moments.variance**0.25, 1.0)


def weighting_in_words(preparation: Preparation, came_scaled: bool) -> str:
    """Empty if the features were only centred."""
    if preparation.metabolites:
        return "divided by the root of their standard deviation (Pareto scaling)"
    if preparation.kind == "peaks":
        return "weighted by their inverse document frequency"
    if not preparation.cells and preparation.kind != "binary":
        return ""
    divisor = f"√(their variance + {ADDED_VARIANCE} × the mean variance)"
    if came_scaled:
        return f"weighted as if, in place of their earlier scaling, they had been divided by {divisor}"
    return f"divided by {divisor}"
