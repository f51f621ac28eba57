"""Smoothing a source as far as its own genes support.

Its genes are split in two halves, whose noise is independent. Smoothing one half helps as long as it then
predicts the other half better.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._stats.vectors import unit_columns

#: By then a cell is averaged with some hundred others.
MOST_STEPS = 20


def half_of_the_genes(weights: np.ndarray) -> np.ndarray:
    """Each source's weights with every second one, by size, set to 0."""
    ranks = np.abs(weights).argsort(axis=0).argsort(axis=0)
    return weights * np.isin(ranks % 4, (0, 3))


def averaging(neighbours: sparse.csr_array) -> sparse.csr_array:
    """The matrix of one step: half an observation's own value, and half the mean of its neighbours."""
    is_alone = np.diff(neighbours.indptr) == 0
    own = sparse.diags_array(np.where(is_alone, 1, 0.5), dtype=neighbours.dtype)
    return sparse.csr_array(own + neighbours / 2)


def _agreement(smooth: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each source, the sum over its halves of their correlation with `others`, which have unit length."""
    lengths = np.sqrt(np.einsum("ijk,ijk->jk", smooth, smooth))
    products = np.einsum("ijk,ijk->jk", smooth, others)
    return (products / np.maximum(lengths, 1e-30)).sum(axis=1)


def best_steps(first: np.ndarray, second: np.ndarray, step: sparse.csr_array) -> np.ndarray:
    """For each source, from the scores of its two halves."""
    # Observations × sources × halves.
    smooth = np.stack([unit_columns(first, centred=True), unit_columns(second, centred=True)], axis=2)
    others = smooth[:, :, ::-1].copy()
    steps = np.zeros(first.shape[1], int)
    improving = np.arange(len(steps))
    best = _agreement(smooth, others)
    while len(improving) and steps.max() < MOST_STEPS:
        smooth = (step @ smooth.reshape(len(smooth), -1)).reshape(smooth.shape)
        now = _agreement(smooth, others)
        better = now > best
        improving = improving[better]
        best = now[better]
        steps[improving] += 1
        if not better.all():
            smooth = smooth.compress(better, axis=1)
            others = others.compress(better, axis=1)
    return steps


def smoothed(sources: np.ndarray, steps: np.ndarray, step: sparse.csr_array) -> np.ndarray:
    sources = sources.copy()
    done = 0
    for count in np.unique(steps[steps > 0]):
        going_on = sources.compress(steps >= count, axis=1)
        for _ in range(count - done):
            going_on = step @ going_on
        sources[:, steps >= count] = going_on
        done = count
    return sources
