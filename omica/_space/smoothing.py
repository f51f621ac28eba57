"""Smoothing a source as far as its own genes support.

Its genes are split in two halves, whose noise is independent. Smoothing one half helps as long as it then
predicts the other half better.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

#: By then a cell is averaged with some hundred others.
MOST_STEPS = 20


def half_of_the_genes(weights: np.ndarray) -> np.ndarray:
    """Each source's weights with every second one, by size, set to 0."""
    ranks = np.abs(weights).argsort(axis=0).argsort(axis=0)
    return weights * np.isin(ranks % 4, (0, 3))


def _step(values: np.ndarray, neighbours: sparse.csr_array, is_alone: np.ndarray) -> np.ndarray:
    return (values + neighbours @ values + is_alone[:, None] * values) / 2


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->j", first, first) * np.einsum("ij,ij->j", second, second))
    return np.einsum("ij,ij->j", first, second) / np.maximum(lengths, 1e-30)


def best_steps(first: np.ndarray, second: np.ndarray, neighbours: sparse.csr_array) -> np.ndarray:
    """For each source, from the scores of its two halves."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    is_alone = np.diff(neighbours.indptr) == 0
    steps = np.zeros(first.shape[1], int)
    improving = np.arange(len(steps))
    best = 2 * _agreement(first, second)
    smooth_first, smooth_second = first, second
    while len(improving) and steps.max() < MOST_STEPS:
        smooth_first = _step(smooth_first, neighbours, is_alone)
        smooth_second = _step(smooth_second, neighbours, is_alone)
        now = _agreement(smooth_first, second) + _agreement(smooth_second, first)
        better = now > best
        improving, best = improving[better], now[better]
        steps[improving] += 1
        first, second = first[:, better], second[:, better]
        smooth_first, smooth_second = smooth_first[:, better], smooth_second[:, better]
    return steps


def smoothed(sources: np.ndarray, steps: np.ndarray, neighbours: sparse.csr_array) -> np.ndarray:
    is_alone = np.diff(neighbours.indptr) == 0
    sources = sources.copy()
    for step in range(steps.max(initial=0)):
        sources[:, steps > step] = _step(sources[:, steps > step], neighbours, is_alone)
    return sources
