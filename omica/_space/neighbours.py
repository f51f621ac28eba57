"""The graph of neighbours, and Moran's I on it."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
from scipy import sparse

from .._study.linear_model import normal_scores

#: The ring around a Visium spot, and about the cells that touch a cell.
_NEIGHBOURS = 6
#: The variance of Moran's I is defined from this many observations on.
FEWEST = 4


def near_to_near(positions: np.ndarray) -> np.ndarray:
    """An order in which neighbours in the tissue are close in memory too, which halves the time."""
    return scipy.spatial.KDTree(positions, leafsize=256, balanced_tree=False).indices


def neighbour_means(positions: np.ndarray, graph: Any) -> sparse.csr_array:
    """The matrix that gives each observation the mean of its neighbours: in the `graph`, or its nearest."""
    n = len(positions)
    if graph is None:
        count = min(_NEIGHBOURS, n - 1) + 1
        nearest = scipy.spatial.KDTree(positions, balanced_tree=False).query(positions, count)[1]
        graph = (np.ones(nearest.size), nearest.ravel(), np.arange(n + 1) * count)
    links = sparse.csr_array(graph, shape=(n, n), dtype=np.float32)
    links = links - sparse.diags_array(links.diagonal())
    totals = links.sum(axis=1)
    return sparse.csr_array(sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ links)


def _tested(values: np.ndarray, weights: sparse.csr_array, sums: tuple[float, float, float]) -> np.ndarray:
    """I, and its z-score among all orders of the values (Cliff and Ord 1981)."""
    n, (s0, s1, s2) = float(len(values)), sums
    centred = values - values.mean(dtype=np.float64)
    squares = centred @ centred
    with np.errstate(all="ignore"):
        moran = n / s0 * (centred @ (weights @ centred)) / squares
        kurtosis = n * (centred**2 @ centred**2) / squares**2
        plain = n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
        of_tails = kurtosis * ((n * n - n) * s1 - 2 * n * s2 + 6 * s0**2)
        variance = (plain - of_tails) / ((n - 1) * (n - 2) * (n - 3) * s0**2) - 1 / (n - 1) ** 2
        return np.array([moran, (moran + 1 / (n - 1)) / np.sqrt(variance)])


def morans_i(sources: np.ndarray, weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each source's I, and its one-sided p-value.

    Two extreme cells that touch by chance give a large I, so it must hold on ranks too.
    """
    weights = weights.astype(np.float64)
    margins = weights.sum(axis=0) + weights.sum(axis=1)
    sums = weights.sum(), (weights + weights.T).power(2).sum() / 2, margins @ margins
    found = np.array([_tested(source, weights, sums) for source in sources.T])
    on_ranks = np.array([_tested(normal_scores(source), weights, sums) for source in sources.T])
    return found[:, 0], scipy.special.ndtr(-np.minimum(found[:, 1], on_ranks[:, 1]))
