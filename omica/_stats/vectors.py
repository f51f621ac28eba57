"""Columns as directions."""

from __future__ import annotations

import numpy as np

#: Above this least eigenvalue, Cholesky's factor is all but as exact as a QR decomposition, and much faster.
_WELL_APART = 0.05


def unit_columns(values: np.ndarray, centred: bool = False) -> np.ndarray:
    """Each column at length 1. The products of `centred` ones are their correlations."""
    if centred:
        values = values - values.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    return values / np.where(lengths > 0, lengths, 1)


def orthonormal(values: np.ndarray) -> np.ndarray:
    """Orthonormal columns, of which the first few always span the same as those of `values`."""
    unit = unit_columns(values)
    gram = unit.T @ unit
    if np.linalg.eigvalsh(gram).min(initial=1) < _WELL_APART:
        return np.linalg.qr(values)[0]
    return unit @ np.linalg.inv(np.linalg.cholesky(gram)).T
