"""The two orthogonalisations of FastICA, and the rotation that keeps W orthogonal."""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def symmetric_orthogonalize(w: np.ndarray) -> np.ndarray:
    """(W Wᵀ)^(-1/2) W. The SVD also serves where W is singular or badly scaled."""
    left, _, right = np.linalg.svd(w)
    return np.dot(left, right)


@kernel
def gram_schmidt(row: np.ndarray, earlier: np.ndarray) -> float:
    """Make `row` orthonormal to the rows of `earlier`, in place. Return its length before scaling."""
    # The second sweep removes what rounding left of the first.
    for _ in range(2):
        for i in range(earlier.shape[0]):
            overlap = 0.0
            for j in range(len(row)):
                overlap += row[j] * earlier[i, j]
            for j in range(len(row)):
                row[j] -= overlap * earlier[i, j]
    length = 0.0
    for j in range(len(row)):
        length += row[j] * row[j]
    length = np.sqrt(length)
    for j in range(len(row) if length > 0 else 0):
        row[j] /= length
    return length


@kernel
def rotate(angles: np.ndarray, w: np.ndarray, slack: float) -> np.ndarray:
    """About exp(E) W, where E is skew with `angles` above the diagonal. It is orthogonal to within `slack`.

    I + E + E²/2 + E³/8 is orthogonal up to E⁶/64, and needs only products, which are far faster than a solve.
    """
    k, at, size = len(w), 0, 0.0
    skew = np.empty_like(w)
    for i in range(k):
        skew[i, i] = 0.0
        for j in range(i + 1, k):
            skew[i, j], skew[j, i] = angles[at], -angles[at]
            at += 1
    square = np.dot(skew, skew)
    for i in range(k):
        for j in range(k):
            size += square[i, j] ** 2
    # This bounds the largest angle squared. A large turn is made as a small one, repeated.
    size = np.sqrt(size / 2)
    halvings, shrink = 0, 1.0
    while size * shrink**2 > 0.25:
        halvings, shrink = halvings + 1, shrink / 2
    turn = np.dot(square, skew)
    for i in range(k):
        for j in range(k):
            turn[i, j] = shrink * (skew[i, j] + shrink * (square[i, j] / 2 + shrink * turn[i, j] / 8))
        turn[i, i] += 1.0
    for _ in range(halvings):
        turn = np.dot(turn, turn)
    turned, error = np.dot(turn, w), 2**halvings * (size * shrink**2) ** 3 / 64
    while error > slack:
        # A Newton-Schulz step, which squares the error.
        correction = np.dot(turned, turned.T)
        for i in range(k):
            for j in range(k):
                correction[i, j] *= -0.5
            correction[i, i] += 1.5
        turned, error = np.dot(correction, turned), error**2
    return turned
