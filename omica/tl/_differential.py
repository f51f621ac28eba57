"""`tl.differential`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._log import logger
from .._names import listed
from .._stats.association import Covariate, adjusted
from .._stored import DEFAULT_KEY, Result, check_writable, obs_table
from ..get._select import with_components
from ._covariates import Unusable, as_list, check_usable, forced_kinds, from_column
from ._samples import members_of, per_sample, read_grouping, varies_in
from ._study_design import NotEstimable, Study


def differential(
    adata: AnnData,
    covariate: str,
    *,
    adjust_for: str | Iterable[str] | None = None,
    sample_key: str | None = None,
    groupby: str | None = None,
    reference: object = None,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Test which components change with a covariate, by a linear model on each source.

    The model is `source ~ covariate + adjust_for`, fitted by least squares, with a two-sided t-test.
    Observations that lack a value in any of the columns are left out. Where a level or the reference has
    only one observation or sample, the effect gets no p-value.

    Parameters
    ----------
    covariate
        A column of `obs`. Each of its levels is compared with the reference. A quantity gets one slope.
    adjust_for
        Columns of `obs` to hold constant, such as batch or age. With `sample_key` the model takes their
        mean in each sample, or the share of each level.
    sample_key
        A column of `obs` that says which sample or donor each observation is from. The test is then on the
        samples' mean sources. A covariate that varies within samples is tested in pairs, in the samples
        that have more than one of its values.
    groupby
        A column of `obs`, such as the cell type. Each of its levels gets its own model. One in which the
        effect cannot be estimated is left out, with a warning.
    reference
        The level to compare with. By default the first category, or the first in sorted order.
    categorical, numeric
        Columns to treat so. By default numbers are quantities, unless they are integer codes such as 1, 2, 3.

    Returns
    -------
    A long frame, most significant first, which is also stored (`get.differential`): `component`, `group`
    (`""` without `groupby`), `level` (`""` for a quantity), `effect` (in standard deviations of the source,
    against the reference or per unit), its standard error `se`, `n` (observations or samples tested), `pval`,
    and `pval_adj` (Benjamini-Hochberg over all rows).

    References
    ----------
    Squair et al. (2021). Confronting false discoveries in single-cell differential expression. Nature
    Communications 12, 5692.

    Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to
    multiple testing. Journal of the Royal Statistical Society B 57, 289–300.

    Examples
    --------
    >>> adata = omica.datasets.treatment_study()
    >>> omica.tl.ica(adata, 5)
    >>> table = omica.tl.differential(adata, "condition", sample_key="donor", groupby="cell_type")
    """
    check_writable(adata)
    result, obs, others = Result(adata, key), obs_table(adata), as_list(adjust_for)
    if not isinstance(covariate, str):
        raise ValueError(f"covariate={covariate!r} is not a name. Pass one column, and others in adjust_for.")
    if covariate in (*others, sample_key, groupby):
        raise ValueError(
            f"{covariate!r} is the covariate, so it cannot also be adjust_for, sample_key or groupby. "
            "Pass it once."
        )
    study, groups, complete = read_study(
        obs, [covariate, *others], forced_kinds(categorical, numeric), sample_key, groupby, reference
    )
    if not complete.all():
        logger.info(
            "Left out %d of %d observations, because they lack a value in a column that the test uses.",
            (~complete).sum(),
            len(complete),
        )

    if groups is None:
        frame = _test(result, study, "", np.flatnonzero(complete))
    else:
        frame = _test_groups(result, study, groups, complete)
    if untested := frame["pval"].isna().sum():
        logger.info(
            "%d rows have no p-value, because a level has only one observation or sample, or because the "
            "source is constant. A test needs at least two on each side.",
            untested,
        )
    frame["pval_adj"] = adjusted(frame["pval"].to_numpy())
    frame = frame.iloc[np.lexsort((-frame["effect"].abs(), frame["pval"]))]
    result.store_table(
        "differential",
        frame,
        [covariate, *others, *as_list(sample_key), *as_list(groupby)],
        covariate=covariate,
        adjust_for=others or None,
        sample_key=sample_key,
        groupby=groupby,
        reference=study.covariate.levels[study.reference] if study.covariate.levels else None,
        paired=study.paired,
    )
    return with_components(result, frame)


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


def _test(result: Result, study: Study, group: str, rows: np.ndarray) -> pd.DataFrame:
    levels, found, n = study.fit(result.sources, rows)
    return pd.DataFrame(
        {
            "component": np.tile(result.table.index, len(levels)),
            "group": group,
            "level": np.repeat(levels, len(result.table)),
            "effect": found.effect.ravel(),
            "se": found.se.ravel(),
            "n": n,
            "pval": found.pval.ravel(),
        }
    )


def _test_groups(result: Result, study: Study, groups: Covariate, complete: np.ndarray) -> pd.DataFrame:
    frames, left_out = [], dict[str, list[str]]()
    for group, rows in zip(groups.levels or [], members_of(groups), strict=True):
        try:
            frames.append(_test(result, study, group, rows[complete[rows]]))
        except NotEstimable as reason:
            left_out.setdefault(str(reason), []).append(group)
    reasons = " ".join(f"In {listed(names)}: {reason}" for reason, names in left_out.items())
    if not frames:
        raise NotEstimable(f"No level of {groups.name!r} can be tested. {reasons or 'It has no values.'}")
    if left_out:
        logger.warning("Some levels of %r were left out. %s", groups.name, reasons)
    return pd.concat(frames, ignore_index=True)
