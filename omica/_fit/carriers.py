"""Whether several genes and several observations carry each component."""

from __future__ import annotations

import numpy as np

from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .noise import FEW_GENES

#: One observation or gene leads a component if it has over this share of its sum of squares.
_MOST_OF_IT = 0.5
#: A leading observation is alone if no other follows it half as far, which in squares is this ratio.
_ALONE = 4
#: Genes vary together if their covariances give this share of their score's variance.
#: Single genes lie within about 0.1 of zero, and types with a few markers at 0.2 or more.
_COHERENT = 0.15


def carried_by_one_observation(sources: np.ndarray) -> np.ndarray:
    second, first = np.partition(sources.T**2, -2)[:, -2:].T
    return (first > _MOST_OF_IT * len(sources)) & (first > _ALONE * second)


def carried_by_one_gene(signatures: np.ndarray, directions: np.ndarray, sample: Standardized) -> np.ndarray:
    """Whether the genes hardly vary together. All are asked at once, as in Cronbach's alpha.

    `directions` weight the genes into a score for each component.
    """
    if sample.n_genes < FEW_GENES:
        return np.full(signatures.shape[1], sample.n_genes == 1)
    weights = unit_columns(directions)
    scores = sample.product(weights / sample.unit, sample.product_dtype)
    variance = np.einsum("ij,ij->j", scores, scores) / sample.n_obs * np.float64(sample.unit) ** 2
    variance_if_unrelated = sample.variance @ weights**2
    incoherent = variance - variance_if_unrelated < _COHERENT * variance
    if sample.cells:
        return incoherent
    # In samples, a gene's variance comes mostly from other programs, which can hide that genes are related.
    return incoherent & ((unit_columns(signatures) ** 2).max(axis=0) > _MOST_OF_IT)
