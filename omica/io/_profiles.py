"""What the numbers of a table's columns are like. Arrays are columns × rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

#: Fewer rows than this look alike or unlike by chance.
MIN_ROWS = 5
#: Samples differ in depth, but rarely tenfold from the typical one.
LEVEL_GAP = np.log(10)
#: Replicates differ by several per cent at least, and rounding by less than this.
ROUNDING = 0.005


def is_whole(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values - np.round(values)) > 0).any(axis=1)


def medians(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values.T).median().to_numpy()


def log_sizes(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def is_flat(values: np.ndarray) -> np.ndarray:
    """Constant, empty, or counting the rows."""
    steps = np.diff(values, axis=1)
    constant = ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))
    return constant | ((steps == steps[:, :1]).all(axis=1) & is_whole(values))
