"""Rows of numbers that are no features. The values are samples × rows."""

from __future__ import annotations

import numpy as np

from ._profiles import MIN_ROWS

#: Codes of groups are whole numbers up to this, in the first few rows.
_LARGEST_CODE, _LEADING_ROWS = 10, 3
#: The other rows can hardly ever look like codes: under this share of their values may.
_BY_CHANCE = 0.01
#: The shares by which a sum may miss its parts.
_ROUNDED, _HIDDEN_BY_GAPS = 0.002, 0.05


def _like_codes(values: np.ndarray) -> np.ndarray:
    return (values == values.round()) & (values >= 0) & (values <= _LARGEST_CODE)


def label_rows(values: np.ndarray) -> np.ndarray:
    """Marks leading rows such as `Label,0,0,1,1`, above values of quite another kind."""
    marks = np.zeros(values.shape[1], bool)
    below = values[:, _LEADING_ROWS :: len(marks) // 1000 + 1]
    if below.shape[1] < MIN_ROWS or (_like_codes(below) & (below != 0)).mean() >= _BY_CHANCE / len(values):
        return marks
    for at in range(_LEADING_ROWS):
        if not (_like_codes(values[:, at]).all() and 1 < len(set(values[:, at])) <= len(values) / 2):
            break
        marks[at] = True
    return marks


def _adds_up(sample: np.ndarray, at: int) -> bool:
    others = np.nansum(sample) - sample[at]
    # A gap can hide a part of the sum.
    lacking = _HIDDEN_BY_GAPS if np.isnan(sample).any() else _ROUNDED
    return bool(sample[at] > 0 and -_ROUNDED < 1 - others / sample[at] < lacking)


def sum_rows(values: np.ndarray) -> np.ndarray:
    """Marks a row that is the sum of all others, in every sample."""
    marks = np.zeros(values.shape[1], bool)
    if values.shape[1] > MIN_ROWS and len(values) > 1:
        largest = np.nan_to_num(values[0]).argmax()
        marks[largest] = all(_adds_up(sample, largest) for sample in values)
    return marks
