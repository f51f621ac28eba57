"""The two orthogonalisations of FastICA."""

from __future__ import annotations

import numpy as np

from .._kernels.rotations import orthogonalize


def symmetric_orthogonalize(w: np.ndarray) -> np.ndarray:
    """(W Wᵀ)^(-1/2) W"""
    out = np.empty(w.shape)
    if orthogonalize(np.ascontiguousarray(w, np.float64), out):
        return out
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
