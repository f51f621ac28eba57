"""Testing sources against covariates, by observation or by sample."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._log import logger
from .._workers import Workers
from .association import Covariate, RankedSource, mean_differs_from_zero
from .covariates import Unusable, check_usable
from .samples import members_of, per_sample, varies_in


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
    """For each covariate: the fields of `Association`, with one row per source."""

    def of_source(values: np.ndarray) -> list:
        source = RankedSource(values)
        return [source.against(covariate, method) for covariate in covariates]

    by_covariate = zip(*workers.map(of_source, sources.T), strict=True)
    return [[np.array(field) for field in zip(*found, strict=True)] for found in by_covariate]


def test_observations(
    sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
) -> list[pd.DataFrame]:
    frames = []
    for covariate, (effect, pval, explained, _) in zip(
        covariates, _measure(sources, covariates, method, workers), strict=True
    ):
        n = np.full(effect.shape[1], len(covariate.known))
        n_level = np.bincount(covariate.known, minlength=len(n)) if covariate.levels else n
        frames.append(_rows(covariate, method, effect, pval, explained, n, n_level))
    return frames


class Samples:
    """Tests in which a sample counts once, however many cells it has."""

    def __init__(self, samples: Covariate) -> None:
        self.name, self.members = samples.name, members_of(samples)
        #: For each covariate that was checked: its value in each sample, or `None` if it varies within them.
        self._reduced: dict[str, Covariate | None] = {}
        if len(self.members) < 3:
            raise ValueError(
                f"{samples.name!r} has {len(self.members)} samples. Tests need at least 3. "
                "Check that sample_key names the column of samples or donors."
            )

    def _check_pairs(self, covariate: Covariate) -> None:
        pairs = varies_in(covariate, self.members).sum()
        if pairs < 2:
            raise Unusable(
                f"{covariate.name!r} varies within only one sample of {self.name!r}, so it is neither the "
                "samples' own nor paired (check its labels)"
            )
        if pairs < len(self.members):
            logger.info(
                "%r was tested within the %d of %d samples in which it varies. The others have only one "
                "of its values, so they offer nothing to compare.",
                *(covariate.name, pairs, len(self.members)),
            )

    def checked(self, covariate: Covariate) -> Covariate | Unusable:
        reduced = self._reduced[covariate.name] = per_sample(covariate, self.members)
        try:
            if reduced is None:
                self._check_pairs(covariate)
            else:
                check_usable(reduced, "sample")
        except Unusable as reason:
            return reason
        return covariate

    def test(
        self, sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
    ) -> list[pd.DataFrame]:
        reduced = [self._reduced[covariate.name] for covariate in covariates]
        means = np.array([sources[rows].mean(axis=0, dtype=np.float64) for rows in self.members])
        frames = test_observations(means, [covariate for covariate in reduced if covariate], method, workers)
        within = [covariate for covariate, constant in zip(covariates, reduced, strict=True) if not constant]
        measured = [
            _measure(sources[rows], [covariate.take(rows) for covariate in within], method, workers)
            for rows in self.members
        ]
        for covariate, found in zip(within, zip(*measured, strict=True), strict=True):
            effects, explained = (np.ma.masked_invalid([sample[at] for sample in found]) for at in (0, 2))
            n = effects.count(axis=0).max(axis=0)
            # Not the AUROCs: with one observation of each level they are 0 or 1, whatever the effect's size.
            pval = mean_differs_from_zero(np.array([sample[3] for sample in found]))
            mean_effect, mean_explained = (
                values.mean(axis=0).filled(np.nan) for values in (effects, explained)
            )
            frames.append(_rows(covariate, method, mean_effect, pval, mean_explained, n, n))
        return frames
