"""The table of `tl.correlate`: each covariate's effect, and a test over what the design says counts."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._ica.shape import standard_scores
from .._log import logger
from .._workers import Workers
from .association import Covariate, RankedSource, mean_differs_from_zero
from .comparison import Comparison
from .covariates import Unusable, check_usable
from .design import Design, NotEstimable
from .linear_model import averaging
from .samples import members_of, per_sample, varies_in
from .tissue import Tissue, pval_in_tissue

#: What a test counted, where that is no column of `obs`.
OBSERVATIONS = "observations"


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
    return pd.DataFrame(
        {
            "component": np.repeat(np.arange(k), n_levels),
            "covariate": covariate.name,
            "level": np.tile(covariate.levels or [""], k),
            "effect": effect.ravel(),
            "effect_type": "auroc" if covariate.levels else method,
            "score": 2 * effect.ravel() - 1 if covariate.levels else effect.ravel(),
            "variance_explained": np.repeat(explained, n_levels),
            "counted": OBSERVATIONS,
            "n": np.tile(n, k),
            "n_level": np.tile(n_level, k),
            "pval": pval.ravel(),
        }
    )


def _measure(
    sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
) -> list[list[np.ndarray]]:
    """For each covariate: the fields of `Association`, with one row per source."""

    def of_source(values: np.ndarray) -> list:
        source = RankedSource(values)
        return [source.against(covariate, method) for covariate in covariates]

    by_covariate = zip(*workers.map(of_source, sources.T), strict=True)
    return [[np.array(field) for field in zip(*found, strict=True)] for found in by_covariate]


def _over_rows(
    sources: np.ndarray, covariates: list[Covariate], method: str, workers: Workers
) -> list[pd.DataFrame]:
    frames = []
    measured = _measure(sources, covariates, method, workers)
    for covariate, (effect, pval, explained, _) in zip(covariates, measured, strict=True):
        n = np.full(effect.shape[1], len(covariate.known))
        n_level = np.bincount(covariate.known, minlength=len(n)) if covariate.levels else n
        frame = _rows(covariate, method, effect, pval, explained, n, n_level)
        frames.append(frame[frame["n_level"] > 1])
    return frames


def _with_model(
    frame: pd.DataFrame, sources: np.ndarray, design: Design, covariate: Covariate, samples: Covariate | None
) -> pd.DataFrame:
    """The same effects, with the p-values of a linear model that allows for the samples and the batches."""
    frame = frame.assign(counted=OBSERVATIONS if samples is None else samples.name)
    comparison = Comparison.plan(design, covariate, None, [], None, samples)
    try:
        found = comparison.fit(sources, np.flatnonzero(comparison.complete))
    except NotEstimable as reason:
        logger.info("%r gets no p-value. %s", covariate.name, reason)
        return frame.assign(pval=np.nan)
    # A level that is not found takes the last entry.
    level = pd.Index(found.levels).get_indexer(frame["level"])
    pval = np.vstack([found.tests.pval, np.full(sources.shape[1], np.nan)])
    return frame.assign(
        n=found.n, n_level=np.r_[found.n_level, 0][level], pval=pval[level, frame["component"]]
    )


def _in_tissue(
    frame: pd.DataFrame, sources: np.ndarray, covariate: Covariate, tissue: Tissue
) -> pd.DataFrame:
    """The effect must also hold among as many observations as are independent."""
    predictors = covariate.columns()
    at = frame["component"].to_numpy(), pd.Index(covariate.levels or [""]).get_indexer(frame["level"])
    standard = standard_scores(predictors[covariate.present])
    r = (standard_scores(sources[covariate.present]).T @ standard / len(standard))[at]
    t = r * np.sqrt((len(standard) - 2) / np.maximum(1 - r**2, 1e-12))
    pval = pval_in_tissue(t, frame["n"].to_numpy(), tissue.inflation(sources, predictors)[at])
    return frame.assign(pval=np.maximum(frame["pval"], pval))


def _by_observation(
    sources: np.ndarray,
    design: Design,
    covariates: list[Covariate],
    method: str,
    tissue: Tissue | None,
    workers: Workers,
) -> list[pd.DataFrame]:
    frames = []
    for covariate, frame in zip(covariates, _over_rows(sources, covariates, method, workers), strict=True):
        samples = design.samples_behind(covariate)
        if samples is not None:
            logger.info(
                "%r is constant within each %r, so its test counts those.", covariate.name, samples.name
            )
        if samples is not None or design.centred_batches is not None:
            frame = _with_model(frame, sources, design, covariate, samples)
        if samples is None and tissue is not None:
            frame = _in_tissue(frame, sources, covariate, tissue)
        frames.append(frame)
    return frames


def _within_samples(
    sources: np.ndarray, samples: Covariate, covariates: list[Covariate], method: str, workers: Workers
) -> list[pd.DataFrame]:
    """The mean of the effects within each sample, and a t-test over the samples."""
    measured = [
        _measure(sources[rows], [covariate.take(rows) for covariate in covariates], method, workers)
        for rows in members_of(samples)
    ]
    frames = []
    for covariate, found in zip(covariates, zip(*measured, strict=True), strict=True):
        effects, _, explained, shifts = (np.ma.masked_invalid(field) for field in zip(*found, strict=True))
        n = effects.count(axis=0).max(axis=0)
        # Not the AUROCs: with one observation of each level they are 0 or 1, whatever the effect's size.
        pval = mean_differs_from_zero(shifts.filled(np.nan))
        effect = effects.mean(axis=0).filled(np.nan)
        frame = _rows(covariate, method, effect, pval, explained.mean(axis=0).filled(np.nan), n, n)
        frames.append(frame[frame["n_level"] > 1].assign(counted=samples.name))
    return frames


def _by_sample(
    sources: np.ndarray,
    design: Design,
    samples: Covariate,
    covariates: list[Covariate],
    method: str,
    workers: Workers,
) -> list[pd.DataFrame]:
    members = members_of(samples)
    means = averaging(samples.known) @ sources[samples.present]
    frames, within = [], []
    for covariate in covariates:
        of_sample = per_sample(covariate, members, quiet=True)
        if of_sample is None:
            within.append(covariate)
            continue
        frame = _over_rows(means, [of_sample], method, workers)[0].assign(counted=samples.name)
        if design.cells or design.centred_batches is not None:
            frame = _with_model(frame, sources, design, covariate, samples)
        frames.append(frame)
    return frames + _within_samples(sources, samples, within, method, workers)


def _check_pairs(covariate: Covariate, samples: Covariate) -> None:
    members = members_of(samples)
    of_sample = per_sample(covariate, members)
    if of_sample is not None:
        check_usable(of_sample, "sample")
        return
    pairs = varies_in(covariate, members).sum()
    if pairs < 2:
        raise Unusable(
            f"{covariate.name!r} varies within only one sample of {samples.name!r}, so it is neither the "
            "samples' own nor paired (check its labels)"
        )
    if pairs < len(members):
        logger.info(
            "%r was tested within the %d of %d samples in which it varies. The others have only one "
            "of its values, so they offer nothing to compare.",
            *(covariate.name, pairs, len(members)),
        )


def checked(design: Design, covariate: Covariate | Unusable) -> Covariate | Unusable:
    """The covariate, or why this design cannot test it."""
    if isinstance(covariate, Unusable):
        return covariate
    # The batch itself gets its effect, without a p-value, which shows how well it was taken out.
    is_batch = design.correction is not None and covariate.name == design.correction.batch_key
    if design.was_removed(covariate) and not (is_batch or design.was_kept(covariate)):
        return Unusable(f"{design.why_removed(covariate)} (to test it, fit without batch_key)")
    try:
        if design.samples is not None:
            _check_pairs(covariate, design.samples)
    except Unusable as reason:
        return reason
    return covariate


def check_enough_samples(design: Design) -> None:
    count = 0 if design.samples is None else len(design.samples.levels or [])
    if design.samples is not None and count < 3:
        raise ValueError(
            f"{design.samples.name!r} has {count} samples. Tests need at least 3. "
            "Check that sample_key names the column of samples or donors."
        )


def associations(
    sources: np.ndarray,
    design: Design,
    covariates: list[Covariate],
    method: str,
    tissue: Tissue | None,
    workers: Workers,
) -> pd.DataFrame:
    """A row for each source, covariate and level. `component` is the position of the source."""
    if design.samples is None:
        frames = _by_observation(sources, design, covariates, method, tissue, workers)
    else:
        frames = _by_sample(sources, design, design.samples, covariates, method, workers)
    frame = pd.concat(frames, ignore_index=True)
    for covariate in filter(design.was_removed, covariates):
        logger.info("%s. It gets no p-value.", design.why_removed(covariate))
        frame.loc[frame["covariate"] == covariate.name, "pval"] = np.nan
    return frame
