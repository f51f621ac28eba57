"""Where the eigenvalues of noise end. The noise test asks this for every source, several times."""

from __future__ import annotations

import math

import numpy as np

from .jit import brief_kernel

#: Newton's steps stop this near to the edge, which they reach long before the most steps.
_NEAR, _MOST_STEPS = 1.001, 30


@brief_kernel
def noise_share(variances: np.ndarray, n: float, p: float, margin: float) -> float:
    """The most that one direction has of n × p noise, whose genes have variances in these proportions."""
    largest, total, squares = 0.0, 0.0, 0.0
    for variance in variances:
        largest = max(largest, variance)
        total += variance
        squares += variance * variance
    weight = p / len(variances)
    # With v for a variance over the largest, the edge is at the c where Σ (vc / (1 − vc))² = n.
    # Newton's steps close in on it from above.
    c = min(1 / (1 + math.sqrt(weight / n)), largest * math.sqrt(n / (weight * squares)))
    for _ in range(_MOST_STEPS):
        first, second, third = 0.0, 0.0, 0.0
        for at in range(len(variances)):
            term = variances[at] * c / (largest - variances[at] * c)
            first += term
            second += term * term
            third += term * term * term
        size = math.sqrt(weight * second / n)
        if size < _NEAR:
            break
        c -= (size - 1) * size * n * c / (weight * (second + third))
    centre = (n + weight * first) / c
    scale = (n + weight * third) ** (1 / 3) / c
    return (centre + margin * scale) * largest / (n * weight * total)
