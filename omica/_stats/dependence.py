"""Mutual information between columns."""

from __future__ import annotations

import numpy as np

from .._matrix.sampling import sample_rows

_MOST_ROWS = 50_000


def mutual_information(values: np.ndarray) -> np.ndarray:
    """In nats, from equally filled bins, less the Miller-Madow bias. The diagonal is 0."""
    values = values[sample_rows(len(values), _MOST_ROWS)]
    n, k = values.shape
    bins = int(np.clip(np.sqrt(n / 20), 2, 24))
    edges = np.quantile(values, np.arange(1, bins) / bins, axis=0)
    codes = [np.searchsorted(edges[:, i], values[:, i]) for i in range(k)]

    def entropy(labels: np.ndarray) -> float:
        shares = np.bincount(labels) / n
        shares = shares[shares > 0]
        return float(-shares @ np.log(shares) + (len(shares) - 1) / (2 * n))

    own, out = [entropy(code) for code in codes], np.zeros((k, k))
    for i, j in zip(*np.triu_indices(k, 1), strict=True):
        out[i, j] = out[j, i] = max(0, own[i] + own[j] - entropy(codes[i] * bins + codes[j]))
    return out
