"""The observations that choices and verdicts rest on. They are few enough to bound the cost."""

from __future__ import annotations

import numpy as np

from .._matrix.sampling import INTERNAL_SEED, choosing_rows, sample_rows
from .._matrix.standardized import Standardized


def _first_of_each(projections: np.ndarray) -> np.ndarray:
    """A mask without the repeats. Only equal rows of a matrix have equal random projections."""
    rounded = (projections[:, 0] / (np.abs(projections).mean() + 1e-300)).round(11)
    return np.isin(np.arange(len(rounded)), np.unique(rounded, return_index=True)[1])


class Evidence:
    def __init__(self, data: Standardized) -> None:
        size = choosing_rows(data.matrix.shape[1])
        self.max_rank = data.matrix.max_rank
        self.rows, self.sample = sample_rows(data.n_obs, size), data.subsample(size)
        if not self.sample.n_genes:
            self.rows, self.sample = np.arange(data.n_obs), data.subsample(data.n_obs)
        # A repeated observation is no second witness, and neither is a repeated gene.
        rng = np.random.default_rng(INTERNAL_SEED)
        distinct = _first_of_each(self.sample.product(rng.standard_normal((len(data.varies), 1))))
        if 1 < distinct.sum() < len(self.rows) and data.centred_batches is None:
            self.rows, self.sample = self.rows[distinct], self.sample.of_rows(np.flatnonzero(distinct))
        if not data.cells:
            distinct = _first_of_each(
                self.sample.transposed_product(rng.standard_normal((len(self.rows), 1)))
            )
            if 1 < (distinct & self.sample.varies).sum() < self.sample.n_genes:
                self.sample = self.sample.of_genes(distinct)
