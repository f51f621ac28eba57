"""The algebra on W between passes. In NumPy, its many small calls would make threads wait for the GIL."""

from __future__ import annotations

import math

import numpy as np

from .jit import brief_kernel, helper, kernel

#: Eigenvalues are faster than the SVD, and accurate above this ratio.
_WELL_SCALED = 1e-6


@helper
def _blend(first_factor: float, first: np.ndarray, second_factor: float, second: np.ndarray) -> None:
    """first = first_factor · first + second_factor · second"""
    for i in range(first.shape[0]):
        for j in range(first.shape[1]):
            first[i, j] = first_factor * first[i, j] + second_factor * second[i, j]


@helper
def _tidy(w: np.ndarray) -> None:
    """A Newton-Schulz step, which squares the distance from an orthogonal matrix."""
    _blend(1.5, w, -0.5, (w @ w.T) @ w)


@kernel
def orthogonalize(w: np.ndarray, out: np.ndarray) -> bool:
    """out = (W Wᵀ)^(-1/2) W, unless W is too near to singular. Returns whether it was done."""
    squares, axes = np.linalg.eigh(w @ w.T)
    if not squares[0] > _WELL_SCALED * squares[-1]:
        return False
    turned = axes.T @ w
    for i in range(len(w)):
        factor = 1 / math.sqrt(squares[i])
        for j in range(len(w)):
            turned[i, j] *= factor
    np.dot(axes, turned, out)
    return True


@brief_kernel
def fixed_point_update(w: np.ndarray, pulls: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The textbook step before orthonormalising, from `pulls[:, i] = mean g(yᵢ) z`."""
    update = np.empty(w.shape)
    for i in range(w.shape[0]):
        for j in range(w.shape[1]):
            update[i, j] = pulls[j, i] - slope[i] * w[i, j]
    return update


@brief_kernel
def largest_change(new: np.ndarray, old: np.ndarray) -> float:
    """FastICA's test of convergence: the largest `1 − |cosine|` between a row and its earlier self."""
    largest = 0.0
    for i in range(new.shape[0]):
        cosine = 0.0
        for j in range(new.shape[1]):
            cosine += new[i, j] * old[i, j]
        largest = max(largest, abs(1 - abs(cosine)))
    return largest


@kernel
def rotate(angles: np.ndarray, w: np.ndarray, slack: float) -> np.ndarray:
    """About exp(E) W, where E is skew with `angles` above the diagonal. It is orthogonal to within `slack`.

    I + E + E²/2 + E³/8 is orthogonal up to E⁶/64, and needs only products, which are far faster than a solve.
    """
    k, at = len(w), 0
    skew = np.empty((k, k), w.dtype)
    for i in range(k):
        skew[i, i] = 0
        for j in range(i + 1, k):
            skew[i, j], skew[j, i] = angles[at], -angles[at]
            at += 1
    square = skew @ skew
    # This bounds the largest angle squared. A large turn is made as a small one, repeated.
    entries = square.reshape(k * k)
    size = math.sqrt((entries @ entries) / 2)
    halvings, shrink = 0, 1.0
    while size * shrink * shrink > 0.25:
        halvings, shrink = halvings + 1, shrink / 2
    turn = square @ skew
    _blend(shrink * shrink * shrink / 8, turn, shrink * shrink / 2, square)
    _blend(1.0, turn, shrink, skew)
    for i in range(k):
        turn[i, i] += 1
    error = (size * shrink * shrink) ** 3 / 64 / shrink
    for _ in range(halvings):
        turn = turn @ turn
    turned = turn @ w
    while error > slack:
        _tidy(turned)
        error *= error
    return turned
