"""Passes over dense rows in which NaN marks a gap. NumPy's masks would take far longer."""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def fill_gaps(
    values: np.ndarray,
    predicted: np.ndarray,
    slope: np.ndarray,
    intercept: np.ndarray,
    size: np.ndarray,
    curve: np.ndarray,
) -> np.ndarray:
    """Each gap becomes its prediction, less its gene's `size` times the tabulated `curve`.

    The place in the table is `intercept + slope · prediction`, with both of its gene.
    """
    filled = np.empty_like(values)
    last = len(curve) - 2
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            place = intercept[j] + slope[j] * predicted[i, j]
            place = min(place, last) if place > 0 else 0.0
            knot = np.uint32(place)
            height = curve[knot] + (place - knot) * (curve[knot + np.uint32(1)] - curve[knot])
            expected = predicted[i, j] - size[j] * height
            filled[i, j] = values[i, j] if values[i, j] == values[i, j] else expected
    return filled


@kernel
def squared_errors(values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each gene's sum over its measured values."""
    sums = np.zeros(values.shape[1])
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            error = values[i, j] - predicted[i, j]
            sums[j] += error * error if values[i, j] == values[i, j] else 0.0
    return sums
