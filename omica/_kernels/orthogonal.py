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
def cayley_system(angles: np.ndarray, out: np.ndarray) -> None:
    """out = (I − E/2) / 2, where E is skew with `angles` above the diagonal. Then out⁻¹ W − W is W turned."""
    at = 0
    for i in range(len(out)):
        out[i, i] = 0.5
        for j in range(i + 1, len(out)):
            out[i, j], out[j, i] = -0.25 * angles[at], 0.25 * angles[at]
            at += 1
