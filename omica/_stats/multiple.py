"""Correcting for many tests."""

from __future__ import annotations

import numpy as np


def adjusted(pvals: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg over the p-values that exist. To import SciPy's takes longer than a small fit."""
    tested = np.flatnonzero(~np.isnan(pvals))
    largest_first = tested[np.argsort(-pvals[tested])]
    ranks = np.arange(len(tested), 0, -1)
    out = np.full(len(pvals), np.nan)
    out[largest_first] = np.minimum.accumulate(pvals[largest_first] * len(tested) / ranks)
    return out


#: The adjusted p-value up to which a row counts as significant, in tables, plots and the report.
FDR = 0.05
