"""Testing sources against covariates, by observation or by sample."""

from __future__ import annotations

import numpy as np
import pandas as pd
import scipy

from .._stats.association import Covariate, Source
from .._workers import Workers
from ._covariates import Unusable, check_usable


def _rows(
    covariate: Covariate,
    method: str,
    effect: np.ndarray,
    pval: np.ndarray,
    explained: np.ndarray,
    n: np.ndarray,
    n_level: np.ndarray,
) -> pd.DataFrame:
    """`effect` and `pval` are components × levels."""
    k, n_levels = effect.shape
    frame = pd.DataFrame(
        {
            "component": np.repeat(np.arange(k), n_levels),
            "covariate": covariate.name,
            "level": np.tile(covariate.levels or [""], k),
            "effect": effect.ravel(),
            "effect_type": "auroc" if covariate.levels else method,
            "score": 2 * effect.ravel() - 1 if covariate.levels else effect.ravel(),
            "variance_explained": np.repeat(explained, n_levels),
            "n": np.tile(n, k),
            "n_level": np.tile(n_level, k),
            "pval": pval.ravel(),
        }
    )
    return frame[frame["n_level"] > 1]


def _measure(
    sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
) -> list[list[np.ndarray]]:
    """For each covariate: effects, p-values and explained variance, with one row per source."""

    def of_source(values: np.ndarray) -> list:
        source = Source(values)
        return [source.against(covariate, method) for covariate in covariates]

    by_covariate = zip(*workers.map(of_source, sources.T), strict=True)
    return [[np.array(field) for field in zip(*found, strict=True)] for found in by_covariate]


def test_observations(
    sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
) -> list[pd.DataFrame]:
    frames = []
    for covariate, (effect, pval, explained) in zip(
        covariates, _measure(sources, covariates, method, workers), strict=True
    ):
        n = np.full(effect.shape[1], len(covariate.known))
        n_level = np.bincount(covariate.known, minlength=len(n)) if covariate.levels else n
        frames.append(_rows(covariate, method, effect, pval, explained, n, n_level))
    return frames


class Samples:
    """Tests in which a sample counts once, however many cells it has."""

    def __init__(self, samples: Covariate) -> None:
        groups = pd.Series(samples.values).groupby(samples.values).indices
        self.members = [rows for code, rows in groups.items() if code != -1]
        if len(self.members) < 3:
            raise ValueError(f"{samples.name!r} has {len(self.members)} samples. Tests need at least 3.")

    def _per_sample(self, covariate: Covariate) -> Covariate | None:
        """The covariate with one value per sample, if it does not vary within any."""
        known = [rows[covariate.present[rows]] for rows in self.members]
        if any(len(rows) and np.ptp(covariate.values[rows]) for rows in known):
            return None
        return covariate.take(
            np.array([np.r_[rows[:1], every[:1]][0] for rows, every in zip(known, self.members, strict=True)])
        )

    def checked(self, covariate: Covariate) -> Covariate | Unusable:
        try:
            check_usable(self._per_sample(covariate) or covariate, "sample")
        except Unusable as reason:
            return reason
        return covariate

    def test(
        self, sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
    ) -> list[pd.DataFrame]:
        reduced = [self._per_sample(covariate) for covariate in covariates]
        means = np.array([sources[rows].mean(axis=0, dtype=np.float64) for rows in self.members])
        frames = test_observations(means, [covariate for covariate in reduced if covariate], method, workers)
        within = [covariate for covariate, constant in zip(covariates, reduced, strict=True) if not constant]
        per_sample = [
            _measure(sources[rows], [covariate.take(rows) for covariate in within], method, workers)
            for rows in self.members
        ]
        for covariate, found in zip(within, zip(*per_sample, strict=True), strict=True):
            effects, explained = (np.ma.masked_invalid([sample[at] for sample in found]) for at in (0, 2))
            scores = effects.filled(np.nan) - (0.5 if covariate.levels else 0)
            n, pval = effects.count(axis=0).max(axis=0), np.full(scores.shape[1:], np.nan)
            for level in np.flatnonzero(n > 1):
                usable = scores[~np.isnan(scores[:, :, level]).all(axis=1), :, level]
                pval[:, level] = scipy.stats.wilcoxon(usable).pvalue
            mean_effect, mean_explained = (
                values.mean(axis=0).filled(np.nan) for values in (effects, explained)
            )
            frames.append(_rows(covariate, method, mean_effect, pval, mean_explained, n, n))
        return frames
