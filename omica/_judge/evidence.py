"""The observations that choices and verdicts rest on. They are few enough to bound the cost."""

from __future__ import annotations

import functools

import numpy as np

from .._prepare.standardize import INTERNAL_SEED, Standardized, choosing_rows, sample_rows
from .noise import NoiseTest


class Evidence:
    def __init__(self, data: Standardized, size: int | None = None) -> None:
        size = size or choosing_rows(data.matrix.shape[1])
        self.gene_variance = data.variance
        self.rows, self.sample = sample_rows(data.n_obs, size), data.subsample(size)
        if not self.sample.n_genes:
            self.rows, self.sample = np.arange(data.n_obs), data.subsample(data.n_obs)
        # A repeated observation is no second witness.
        probe = np.random.default_rng(INTERNAL_SEED).standard_normal((len(data.varies), 1))
        signs = self.sample.product(probe)[:, 0]
        distinct = np.sort(
            np.unique((signs / np.median(np.abs(signs) + 1e-300)).round(10), return_index=True)[1]
        )
        if 1 < len(distinct) < len(self.rows):
            self.rows, self.sample = self.rows[distinct], self.sample.of_rows(distinct)

    @functools.cached_property
    def noise(self) -> NoiseTest:
        return NoiseTest(self.sample)
