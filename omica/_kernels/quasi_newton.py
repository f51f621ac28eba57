"""The small algebra of the safeguard. In NumPy it would hold the GIL for longer than the pass takes."""

from __future__ import annotations

import numpy as np

from .jit import brief_kernel, helper, kernel


@brief_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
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
    w: np.ndarray, pulls: np.ndarray, slope: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """From `pulls[:, i] = mean g(yᵢ) z`: each row's sign, and each pair's gradient and curvature.

    The sign says whether the row seeks a maximum or a minimum of mean G. The curvature is the one that
    independent sources would have. Last comes an estimate of the textbook step's largest `1 − |w_new · w|`.
    """
    moments = (w @ pulls).T
    k, at = len(moments), 0
    signs, gradient, curvature = np.empty(k), np.empty(k * (k - 1) // 2), np.empty(k * (k - 1) // 2)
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
    return signs, gradient, curvature, 1 - 1 / np.sqrt(1 + largest)


@kernel
def lbfgs_direction(
    gradient: np.ndarray,
    curvature: np.ndarray,
    steps: np.ndarray,
    drops: np.ndarray,
    count: int,
    longest: float,
) -> np.ndarray:
    """The ascent, with no entry above `longest`. `steps` and `drops` are rings, written `count` times."""
    out = np.empty(len(gradient))
    size = len(steps)
    shares, scales = np.empty(size), np.empty(size)
    for i in range(len(out)):
        out[i] = gradient[i]
    for age in range(min(count, size)):
        at = (count - 1 - age) % size
        scales[at] = dot(steps[at], drops[at])
        shares[at] = dot(steps[at], out) / scales[at]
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
        _add_multiple(out, shares[at] - dot(drops[at], out) / scales[at], steps[at])
    largest = longest
    for i in range(len(out)):
        largest = max(largest, abs(out[i]))
    for i in range(len(out)):
        out[i] *= longest / largest
    return out


@brief_kernel
def remember(
    step: np.ndarray, before: np.ndarray, after: np.ndarray, steps: np.ndarray, drops: np.ndarray, count: int
) -> int:
    """Write a step into the rings, if the gradient dropped along it. Returns the new `count`."""
    if not dot(step, before) > dot(step, after):
        return count
    at = count % len(steps)
    for i in range(len(step)):
        steps[at, i], drops[at, i] = step[i], before[i] - after[i]
    return count + 1
