"""Correcting for many tests."""

from __future__ import annotations

import numpy as np
import scipy


def adjusted(pvals: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg over the p-values that exist."""
    out, tested = np.full(len(pvals), np.nan), ~np.isnan(pvals)
    out[tested] = scipy.stats.false_discovery_control(pvals[tested])
    return out


#: The adjusted p-value up to which a row counts as significant, in tables, plots and the report.
FDR = 0.05
