"""Reading the columns of `tl.differential`, and its table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._log import logger
from .._names import listed
from .._stats.multiple import adjusted
from .association import Covariate
from .comparison import Comparison
from .covariates import Unusable, check_usable, from_column
from .design import Design, NotEstimable
from .samples import members_of, read_grouping
from .tissue import Tissue, pval_in_tissue


@dataclass(frozen=True)
class Question:
    """The arguments of `tl.differential` that name columns."""

    covariate: str
    adjust_for: list[str]
    interaction: str | None
    groupby: str | None
    reference: object
    #: `"categorical"` or `"numeric"`, for the columns whose kind the user has set.
    forced: dict[str, str]

    @property
    def columns(self) -> list[str]:
        return [self.covariate, *self.adjust_for, *filter(None, [self.interaction, self.groupby])]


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


def read_question(design: Design, question: Question) -> tuple[Comparison, Covariate | None]:
    """The comparison, and the groups in each of which it is made."""
    name = question.covariate
    if not isinstance(name, str):
        raise ValueError(f"covariate={name!r} is not a name. Pass one column, and others in adjust_for.")
    if name in (*question.columns[1:], design.sample_key):
        raise ValueError(
            f"{name!r} is the covariate, so it cannot also be adjust_for, interaction, sample_key or "
            "groupby. Pass it once."
        )
    tested, *held = _read_columns(design.obs, [name, *question.adjust_for], question.forced)
    interaction, groups = None, None
    if question.interaction is not None:
        interaction = _read_columns(design.obs, [question.interaction], question.forced)[0]
    else:
        design.check_not_removed(tested)
    if question.groupby is not None:
        groups = read_grouping(design.obs, "groupby", question.groupby)
    design.check_samples_are_named()
    reference = _reference_code(tested, question.reference)
    return Comparison.plan(design, tested, reference, held, interaction, design.samples), groups


def _rows_of_group(
    sources: pd.DataFrame, comparison: Comparison, group: str, rows: np.ndarray
) -> pd.DataFrame:
    found = comparison.fit(sources.to_numpy(), rows)
    levels = comparison.covariate.levels
    return pd.DataFrame(
        {
            "component": np.tile(sources.columns, len(found.levels)),
            "group": group,
            "level": np.repeat(found.levels, sources.shape[1]),
            "reference": levels[comparison.reference or 0] if levels else "",
            "effect": found.tests.effect.ravel(),
            "se": found.tests.se.ravel(),
            "n": found.n,
            "n_cells": found.n_cells,
            "pval": found.tests.pval.ravel(),
            "pval_joint": np.tile(found.tests.pval_joint, len(found.levels)),
        }
    )


def _rows_of_groups(sources: pd.DataFrame, comparison: Comparison, groups: Covariate) -> pd.DataFrame:
    frames, left_out = [], dict[str, list[str]]()
    complete = comparison.complete
    for group, rows in zip(groups.levels or [], members_of(groups), strict=True):
        try:
            frames.append(_rows_of_group(sources, comparison, group, rows[complete[rows]]))
        except NotEstimable as reason:
            left_out.setdefault(str(reason), []).append(group)
    reasons = " ".join(f"In {listed(names)}: {reason}" for reason, names in left_out.items())
    if not frames:
        raise NotEstimable(f"No level of {groups.name!r} can be tested. {reasons or 'It has no values.'}")
    if left_out:
        logger.warning("Some levels of %r were left out. %s", groups.name, reasons)
    return pd.concat(frames, ignore_index=True)


def _in_tissue(
    frame: pd.DataFrame, sources: pd.DataFrame, comparison: Comparison, tissue: Tissue
) -> pd.DataFrame:
    """Standard errors and p-values that allow for neighbours being alike."""
    predictors, levels = comparison.covariate.columns(), comparison.covariate.levels
    if levels is not None:
        predictors = predictors - predictors[:, [comparison.reference or 0]]
    inflation = tissue.inflation(sources.to_numpy(), predictors)
    # A row that is no level of the covariate, such as an interaction, takes the largest.
    inflation = np.c_[inflation, inflation.max(axis=1)]
    inflation = inflation[
        sources.columns.get_indexer(frame["component"]), pd.Index(levels or []).get_indexer(frame["level"])
    ]
    t = (frame["effect"] / frame["se"]).to_numpy()
    frame = frame.assign(
        se=frame["se"] * np.sqrt(inflation),
        pval=np.maximum(frame["pval"], pval_in_tissue(t, frame["n"].to_numpy(), inflation)),
    )
    tests = frame.groupby(["component", "group"], sort=False)["pval"]
    bonferroni = (tests.transform("min") * tests.transform("count")).clip(upper=1)
    return frame.assign(pval_joint=np.maximum(frame["pval_joint"], bonferroni))


def differences(
    sources: pd.DataFrame, comparison: Comparison, groups: Covariate | None, tissue: Tissue | None = None
) -> pd.DataFrame:
    """The table of `tl.differential`, most significant first."""
    if groups is None:
        frame = _rows_of_group(sources, comparison, "", np.flatnonzero(comparison.complete))
    else:
        frame = _rows_of_groups(sources, comparison, groups)
    if tissue is not None:
        frame = _in_tissue(frame, sources, comparison, tissue)
    frame.insert(frame.shape[1] - 1, "pval_adj", adjusted(frame["pval"].to_numpy()))
    models = frame.groupby(["component", "group"], sort=False)
    joint = models["pval_joint"].first().where(models["pval"].count() > 0)
    frame["pval_joint"] = joint.to_numpy()[models.ngroup()]
    frame["pval_joint_adj"] = adjusted(joint.to_numpy())[models.ngroup()]
    return frame.iloc[np.lexsort((-frame["effect"].abs(), frame["pval"]))]
