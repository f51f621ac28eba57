"""Reading the design of `tl.differential`, and fitting it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._log import logger
from .._names import listed
from .association import Covariate
from .covariates import Unusable, check_usable, from_column
from .design import NotEstimable, Study
from .samples import members_of, per_sample, read_grouping, varies_in


def read_study(
    obs: pd.DataFrame,
    names: list[str],
    forced: dict[str, str],
    sample_key: str | None,
    groupby: str | None,
    reference: object,
) -> tuple[Study, Covariate | None, np.ndarray]:
    """The study of the first of `names`, its groups, and the observations that have every value."""
    tested, *held = _read_columns(obs, names, forced)
    samples = None if sample_key is None else read_grouping(obs, "sample_key", sample_key)
    groups = None if groupby is None else read_grouping(obs, "groupby", groupby)
    study = _plan(tested, _reference_code(tested, reference), held, samples)
    return study, groups, np.all([item.present for item in (tested, *held, samples, groups) if item], axis=0)


def _read_columns(obs: pd.DataFrame, names: list[str], forced: dict[str, str]) -> list[Covariate]:
    if unknown := [name for name in (*names, *forced) if name not in obs]:
        raise KeyError(f"Not a column of obs: {unknown}. obs has {list(obs.columns)}.")
    try:
        columns = [from_column(name, obs[name], forced.get(name)) for name in names]
        for column in columns:
            # To adjust for a constant does no harm.
            if column is columns[0] or len(column.levels or []) > 1:
                check_usable(column)
    except Unusable as reason:
        raise ValueError(f"{reason}. Pass another column, or list it in numeric= or categorical=.") from None
    for column in columns:
        if column.levels is None and column.name not in forced and (column.known % 1 == 0).all():
            name = column.name
            logger.info(
                "%r is taken as a quantity. Pass categorical=[%r] if its numbers name groups.", name, name
            )
    return columns


def _reference_code(covariate: Covariate, reference: object) -> int:
    if reference is None:
        return 0
    if covariate.levels is None:
        raise ValueError(
            f"{covariate.name!r} is a quantity, so it has no reference. Leave that out, or pass "
            f"categorical={covariate.name!r}."
        )
    names = [str(reference), *([str(reference).removesuffix(".0")] if isinstance(reference, float) else [])]
    for name in names:
        if name in covariate.levels:
            return covariate.levels.index(name)
    raise KeyError(
        f"reference={reference!r} is not a level of {covariate.name!r}. "
        f"Pass one of {listed(covariate.levels, 20)}."
    )


def _plan(covariate: Covariate, reference: int, held: list[Covariate], samples: Covariate | None) -> Study:
    """Whether a study is paired is decided on all its cells, so that every group gets the same test."""
    if samples is None or not samples.present.any():
        return Study(covariate, reference, held, samples, paired=False)
    members = members_of(samples)
    if (of_sample := per_sample(covariate, members)) is not None:
        covariate = replace(covariate, values=of_sample.values[samples.values])
        return Study(covariate, reference, held, samples, paired=False)
    if 1 < (pairs := varies_in(covariate, members).sum()) < len(members):
        logger.warning(
            "%r varies within %d of the %d samples of %r. It was tested in pairs, without the others.",
            *(covariate.name, pairs, len(members), samples.name),
        )
    return Study(covariate, reference, held, samples, paired=True)


def check_design(
    obs: pd.DataFrame,
    names: list[str],
    forced: dict[str, str],
    sample_key: str | None,
    groupby: str | None,
    reference: object,
) -> None:
    """`names` are the covariate and what to adjust for. One group that can be tested is enough."""
    if names[0] in (*names[1:], sample_key, groupby):
        raise ValueError(
            f"{names[0]!r} is to be tested, so it cannot also be adjust_for, sample_key or groupby. "
            "Pass it once."
        )
    kinds = {name: forced[name] for name in names if name in forced}
    study, groups, complete = read_study(obs, names, kinds, sample_key, groupby, reference)
    # Whether a design can be estimated does not depend on the sources, so noise stands in for them.
    noise, reason = np.random.default_rng(0).normal(size=(len(obs), 1)), "It has no values. Fill them in."
    for rows in [np.arange(len(obs))] if groups is None else members_of(groups):
        try:
            study.fit(noise, rows[complete[rows]])
            return
        except NotEstimable as error:
            reason = str(error)
    raise NotEstimable(reason if groups is None else f"No level of {groupby!r} can be tested. {reason}")


def test_rows(sources: pd.DataFrame, study: Study, group: str, rows: np.ndarray) -> pd.DataFrame:
    levels, found, n = study.fit(sources.to_numpy(), rows)
    return pd.DataFrame(
        {
            "component": np.tile(sources.columns, len(levels)),
            "group": group,
            "level": np.repeat(levels, sources.shape[1]),
            "effect": found.effect.ravel(),
            "se": found.se.ravel(),
            "n": n,
            "pval": found.pval.ravel(),
        }
    )


def test_groups(sources: pd.DataFrame, study: Study, groups: Covariate, complete: np.ndarray) -> pd.DataFrame:
    frames, left_out = [], dict[str, list[str]]()
    for group, rows in zip(groups.levels or [], members_of(groups), strict=True):
        try:
            frames.append(test_rows(sources, study, group, rows[complete[rows]]))
        except NotEstimable as reason:
            left_out.setdefault(str(reason), []).append(group)
    reasons = " ".join(f"In {listed(names)}: {reason}" for reason, names in left_out.items())
    if not frames:
        raise NotEstimable(f"No level of {groups.name!r} can be tested. {reasons or 'It has no values.'}")
    if left_out:
        logger.warning("Some levels of %r were left out. %s", groups.name, reasons)
    return pd.concat(frames, ignore_index=True)
