"""Components over a dose or a time."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._programs.select import Selection
from .._stored import DEFAULT_KEY, Result
from .._study.activity import Activity
from .._study.covariates import as_trend
from .._study.reading import design_of
from . import _style as style

#: Up to this many doses or times, each has replicates of its own, and a line joins their means.
_MOST_STEPS = 12
_MOST_PANELS = 12


def _replicates(result: Result, arguments: dict, components: list[str]) -> pd.DataFrame:
    """The mean of each component, indexed by group, sample and place on the axis."""
    design = design_of(result, arguments.get("sample_key"))
    covariate = as_trend(arguments["covariate"], design.obs[arguments["covariate"]])
    activity = Activity(result, arguments.get("on", "sources"))
    values = activity.tested(True) if arguments.get("between_batches") else activity.drawn
    frame = pd.DataFrame(values, columns=result.model.table.index)[components].astype(float)
    keys = pd.DataFrame({"group": "", "sample": frame.index, "x": covariate.values})
    if "groupby" in arguments:
        keys["group"] = design.obs[arguments["groupby"]].astype("string").to_numpy()
    if "interaction" in arguments and design.obs[arguments["interaction"]].nunique() <= _MOST_STEPS:
        keys["group"] = (
            keys["group"] + " " + design.obs[arguments["interaction"]].astype("string").array
        ).str.strip()
    if design.samples is not None:
        keys["sample"] = np.where(design.samples.present, design.samples.values, np.nan)
    return frame[design.measured].groupby([keys[name] for name in keys]).mean()


@style.styled
def trend(
    adata: AnnData,
    components: Selection = None,
    *,
    test: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """Each component over the dose or the time that `tl.differential` tested.

    A point is a replicate, and the groups of `groupby` and `interaction` have their own colours. The line
    joins the means of each dose, or is a straight fit if there are many. Nothing is adjusted for covariates.
    The title has the smallest FDR of the component's rows, which with `interaction` is that of the
    difference in slope.

    Parameters
    ----------
    components
        By default the twelve most significant.
    test
        The `key_added` of the test.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> table = omica.tl.differential(adata, "age", trend=True)
    >>> axes = omica.pl.trend(adata, "IC1")
    """
    table = get.differential(adata, components, test=test, key=key).astype({"component": str})
    if table.empty:
        raise ValueError("These components were not tested. Pass them to tl.differential first.")
    arguments = get.settings(adata, key=key)["tests"]["differential"][test]
    fdr = table.groupby("component", sort=False)["pval_adj"].min()
    shown = list(fdr.index[: _MOST_PANELS if components is None else None])
    replicates = _replicates(Result(adata, key), arguments, shown)
    column = style.obs_column(adata, arguments["covariate"])
    places = pd.Series(as_trend(str(column.name), column).values, column.array).dropna().drop_duplicates()
    groups = dict(iter(replicates.groupby("group")))
    looks = dict(zip(groups, style.group_styles(len(groups)), strict=True))

    tested = "FDR of the interaction" if "interaction" in arguments else "FDR"
    names, axes = style.component_panels(adata, shown, key, ax, 2.6, 2.3)
    for name, axis in zip(names, axes, strict=True):
        for group, rows in groups.items():
            x, y = rows.index.get_level_values("x").to_numpy(), rows[name].to_numpy()
            color, marker = looks[group]
            drawn = style.shown_rows(x, y)
            axis.scatter(x[drawn], y[drawn], 10, color=color, marker=marker, alpha=0.5, linewidth=0)
            line = rows[name].groupby("x").mean()
            if len(places) > _MOST_STEPS and len(line) > 1:
                line[:] = np.polynomial.Polynomial.fit(x, y, 1)(line.index.to_numpy())
            axis.plot(line.index, line, color=color, linewidth=1.3)
        if not pd.api.types.is_numeric_dtype(column) and len(places) <= _MOST_STEPS:
            axis.set_xticks(places, style.distinct_texts(places.index, 12))
        axis.set_title(f"{axis.get_title()}\n{tested} {fdr[name]:.2g}")
        axis.set_xlabel(style.text(column.name))
        axis.set_ylabel("share of the counts" if arguments.get("on") == "usage" else "source")
    if len(groups) > 1:
        style.side_legend(axes[-1], dict(zip(style.distinct_texts(looks), looks.values(), strict=True)))
    return axes
