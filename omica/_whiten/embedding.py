"""Subspaces that do not come from the genes alone: one without batch effects, or a user's embedding."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._matrix.embedded import EmbeddedMatrix
from .._prepare.standardize import NESTED_ROWS, Standardized, sample_rows
from .._stats.alignment import Alignment, align
from .whitening import whiten

#: Principal components that are corrected where the number of components is still to be chosen.
_FOR_CELLS, _FOR_SAMPLES = 60, 300
#: Batches take up directions of their own. Past this many, more batches add few new ones.
_BATCH_DIRECTIONS = 40
#: Enough clusters for the broad types, and few enough that each holds cells of every batch.
_CELLS_PER_CLUSTER, _MOST_CLUSTERS = 80, 30


@dataclass(frozen=True)
class Embedded:
    #: What to fit.
    data: Standardized
    #: Genes × dimensions, in standardised units.
    loadings: np.ndarray
    alignment: Alignment | None = None

    def on_genes(self, unmixing: np.ndarray) -> np.ndarray:
        """The part of the weights that the embedding sees."""
        return self.loadings @ np.linalg.lstsq(self.loadings, unmixing)[0]

    def alignment_of_sources(self, unmixing: np.ndarray) -> Alignment | None:
        return None if self.alignment is None else self.alignment.mapped(self.loadings.T @ unmixing)


def _embedded(
    data: Standardized, scores: np.ndarray, loadings: np.ndarray, removed: np.ndarray | None
) -> Standardized:
    matrix = EmbeddedMatrix(data.matrix, data.moments, scores, loadings * data.scale[:, None], removed)
    return replace(data, matrix=matrix)


def through_embedding(data: Standardized, embedding: np.ndarray) -> Embedded:
    """The genes as far as a regression on the embedding explains them."""
    centred = embedding - embedding.mean(axis=0, dtype=np.float64)
    centred /= np.maximum(centred.std(axis=0), 1e-300)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-10 * variances[-1]
    scores = (centred @ (axes[:, kept] / np.sqrt(variances[kept]))).astype(data.dtype)
    loadings = data.transposed_product(scores, data.product_dtype) / data.n_obs
    return Embedded(_embedded(data, scores, loadings, None), loadings)


def _rows_of_every_batch(batches: np.ndarray) -> np.ndarray:
    """A sample, with at least 50 observations of each batch that has as many."""
    order = np.argsort(batches, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(batches[order], batches[order])
    step = np.maximum(np.bincount(batches) // 50, 1)[batches[order]]
    return np.union1d(sample_rows(len(batches), NESTED_ROWS), order[place % step == 0])


def without_batches(data: Standardized, batches: np.ndarray, n_comps: int | None) -> Embedded:
    """Cells are aligned type by type. Bulk samples have no types, so each batch is centred."""
    n_batches = batches.max() + 1
    size = max(n_comps or 0, _FOR_CELLS if data.cells else _FOR_SAMPLES) + min(n_batches, _BATCH_DIRECTIONS)
    whitening = whiten(data, size, "obs", rough=True)
    given = whitening.scores * np.sqrt(whitening.variances).astype(data.dtype)
    n_clusters = int(np.clip(data.n_obs // _CELLS_PER_CLUSTER, 1, _MOST_CLUSTERS)) if data.cells else 1
    learning = _rows_of_every_batch(batches) if n_clusters > 1 else slice(None)
    alignment, scores = (
        align(given[learning].astype(np.float64), batches[learning], n_clusters),
        whitening.scores,
    )

    def move(batch: int) -> None:
        for rows in np.array_split(own := np.flatnonzero(batches == batch), len(own) // 8192 + 1):
            scores[rows] = alignment.known_batch(given[rows], batch)

    data.workers.map(move, range(n_batches))
    center = scores.mean(axis=0, dtype=np.float64)
    scores -= center.astype(data.dtype)
    given -= scores
    corrected = replace(
        _embedded(data, scores, whitening.axes, given), centred_batches=None if n_clusters > 1 else batches
    )
    return Embedded(corrected, whitening.axes, alignment.centred_on(center))
