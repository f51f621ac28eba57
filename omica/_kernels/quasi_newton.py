"""The small algebra of the safeguard. In NumPy it would hold the GIL for longer than the pass takes."""

from __future__ import annotations

import numba
import numpy as np

from .jit import helper, kernel


@numba.njit(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _add_multiple(out: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]


@kernel
def pair_gradient(
    moments: np.ndarray,
    slope: np.ndarray,
    floor: float,
    signs: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> float:
    """From `moments[i, j] = mean g(yᵢ) yⱼ`, fill in each row's sign and each pair's gradient and curvature.

    The sign says whether the row seeks a maximum or a minimum of mean G. The curvature is the one that
    independent sources would have. Returns an estimate of the textbook step's largest `1 − |w_new · w|`.
    """
    k, at = len(moments), 0
    strength, turn = np.empty(k), np.empty(k)
    for i in range(k):
        signs[i] = 1.0 if moments[i, i] > slope[i] else -1.0
        strength[i], turn[i] = abs(moments[i, i] - slope[i]), 0.0
    largest = 0.0
    for i in range(k):
        for j in range(i + 1, k):
            gradient[at] = signs[i] * moments[i, j] - signs[j] * moments[j, i]
            curvature[at] = max(strength[i] + strength[j], floor)
            angle = gradient[at] / max(strength[i] + strength[j], 1e-300)
            turn[i] += angle * angle
            turn[j] += angle * angle
            at += 1
        largest = max(largest, turn[i])
    return 1 - 1 / np.sqrt(1 + largest)


@kernel
def lbfgs_direction(
    gradient: np.ndarray,
    curvature: np.ndarray,
    steps: np.ndarray,
    drops: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """The ascent direction. `steps` and the `drops` in gradient are rings, written `count` times."""
    size = len(steps)
    shares, scales = np.empty(size), np.empty(size)
    for i in range(len(out)):
        out[i] = gradient[i]
    for age in range(min(count, size)):
        at = (count - 1 - age) % size
        scales[at] = _dot(steps[at], drops[at])
        shares[at] = _dot(steps[at], out) / scales[at]
        _add_multiple(out, -shares[at], drops[at])
    # The last step shows by what factor the assumed curvature is off.
    last, assumed = (count - 1) % size, 0.0
    for i in range(len(out) if count else 0):
        assumed += drops[last, i] ** 2 / curvature[i]
    factor = min(max(scales[last] / assumed, 0.2), 5.0) if assumed > 0 else 1.0
    for i in range(len(out)):
        out[i] *= factor / curvature[i]
    for age in range(min(count, size) - 1, -1, -1):
        at = (count - 1 - age) % size
        _add_multiple(out, shares[at] - _dot(drops[at], out) / scales[at], steps[at])
