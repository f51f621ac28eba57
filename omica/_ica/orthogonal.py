"""The two orthogonalisations of FastICA, and the rotation that keeps W orthogonal."""

from __future__ import annotations

import functools
import math

import numpy as np

#: From this size on, eigenvalues are faster than the SVD. They are accurate above this ratio.
_EIGEN_FROM, _WELL_SCALED = 16, 1e-6


def symmetric_orthogonalize(w: np.ndarray) -> np.ndarray:
    """(W Wᵀ)^(-1/2) W"""
    if len(w) >= _EIGEN_FROM:
        squares, axes = np.linalg.eigh(w @ w.T)
        if squares[0] > _WELL_SCALED * squares[-1]:
            return (axes / np.sqrt(squares)) @ (axes.T @ w)
    left, _, right = np.linalg.svd(w)
    return left @ right


def gram_schmidt(row: np.ndarray, earlier: np.ndarray) -> float:
    """Make `row` orthonormal to the rows of `earlier`, in place. Return its length before scaling."""
    # The second sweep removes what rounding left of the first.
    for _ in range(2):
        row -= earlier @ row @ earlier
    length = float(np.linalg.norm(row))
    row /= length or 1
    return length


@functools.lru_cache(maxsize=8)
def _above_diagonal(k: int) -> np.ndarray:
    return np.triu(np.ones((k, k), bool), 1)


def rotate(angles: np.ndarray, w: np.ndarray, slack: float) -> np.ndarray:
    """About exp(E) W, where E is skew with `angles` above the diagonal. It is orthogonal to within `slack`.

    I + E + E²/2 + E³/8 is orthogonal up to E⁶/64, and needs only products, which are far faster than a solve.
    """
    upper = np.zeros_like(w)
    upper[_above_diagonal(len(w))] = angles
    skew = upper - upper.T
    square = skew @ skew
    # This bounds the largest angle squared. A large turn is made as a small one, repeated.
    size = math.sqrt(np.vdot(square, square) / 2)
    halvings, shrink = 0, 1.0
    while size * shrink**2 > 0.25:
        halvings, shrink = halvings + 1, shrink / 2
    turn = shrink * skew + shrink**2 / 2 * square + shrink**3 / 8 * (square @ skew)
    turn.flat[:: len(w) + 1] += 1
    for _ in range(halvings):
        turn = turn @ turn
    turned, error = turn @ w, 2**halvings * (size * shrink**2) ** 3 / 64
    while error > slack:
        # A Newton-Schulz step, which squares the error.
        turned, error = 1.5 * turned - 0.5 * (turned @ turned.T @ turned), error**2
    return turned
