"""Columns as directions."""

from __future__ import annotations

import numpy as np


def unit_columns(values: np.ndarray, centred: bool = False) -> np.ndarray:
    """Each column at length 1. The products of `centred` ones are their correlations."""
    if centred:
        values = values - values.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    return values / np.where(lengths > 0, lengths, 1)
