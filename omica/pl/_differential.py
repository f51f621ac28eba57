"""The effects that `tl.differential` found."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._checks import positive_integer
from .._names import listed
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style


@style.styled
def differential(
    adata: AnnData,
    components: Selection = None,
    *,
    groups: str | Iterable[str] | None = None,
    fdr: float = 0.05,
    max_rows: int = 50,
    test: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The effects that `tl.differential` stored.

    One comparison is drawn as each component's effect with its standard error. Several are drawn as a
    heatmap, in which a dot marks the significant ones.

    Parameters
    ----------
    groups
        The levels of `groupby` to show.
    fdr
        The largest adjusted p-value that is marked as significant.
    max_rows
        Past this many rows, the most significant are shown.
    test
        The `key_added` of the test.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> table = omica.tl.differential(adata, "grade")
    >>> ax = omica.pl.differential(adata)
    """
    names, table = (
        style.titles(adata, components, key),
        get.differential(adata, components, test=test, key=key),
    )
    if table.empty:
        raise ValueError("These components were not tested. Pass them to tl.differential first.")
    names = names[names.index.isin(table["component"])]
    positive_integer("max_rows", max_rows)
    if not 0 < fdr <= 1:
        raise ValueError(f"fdr={fdr!r} is out of range. Pass a share between 0 and 1.")
    if groups is not None:
        wanted = [str(group) for group in (groups if pd.api.types.is_list_like(groups) else [groups])]
        if not wanted or set(wanted) - set(table["group"]):
            tested = listed(sorted(set(table["group"])), 20)
            raise KeyError(f"groups={groups!r} was not tested. Pass some of {tested}, or None.")
        table = table[table["group"].isin(wanted)]
    table = table.astype({"component": str}).assign(significant=table["pval_adj"] <= fdr)
    arguments = get.settings(adata, key=key)["tests"]["differential"][test]
    unit = "share of the counts" if arguments.get("on") == "usage" else "SD of the source"
    covariate, levels = style.text(arguments["covariate"]), table["level"].unique()
    if "reference" in arguments:
        compared = style.text(levels[0]) if len(levels) == 1 else "each level"
        title = f"{covariate}: {compared} against {style.text(arguments['reference'])}"
    elif "contrast" in arguments:
        title = f"{covariate}: {style.text(levels[0], 60) if len(levels) == 1 else 'each contrast'}"
    else:
        title = f"per unit of {covariate}"
    if len(table.drop_duplicates(["group", "level"])) > 1:
        ax = _heatmap(ax, table, names, fdr, max_rows, unit)
    else:
        ax = _intervals(ax, table[:max_rows], names, fdr, unit)
        title += f" in {style.text(group)}" if (group := table["group"].iloc[0]) else ""
    ax.set_title(title)
    return ax


def _intervals(ax: Axes | None, table: pd.DataFrame, names: pd.Series, fdr: float, unit: str) -> Axes:
    table = table.sort_values("effect", ascending=False, ignore_index=True)
    labels = names[table["component"]].tolist()
    ax = style.one_panel(ax, 4.2 + 0.07 * max(map(len, labels)), max(0.19 * len(table), 1) + 0.8)
    ax.axvline(0, color=style.DARK, linewidth=0.6)
    for significant, color in [(True, style.RED), (False, style.GREY)]:
        part = table[table["significant"] == significant]
        ax.hlines(part.index, part["effect"] - part["se"], part["effect"] + part["se"], color=color)
        ax.scatter(part["effect"], part.index, 18, color=color, linewidth=0, zorder=3)
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel=f"effect ± standard error ({unit})")
    style.label_positions(ax, "y", labels)
    style.side_legend(ax, {f"FDR ≤ {fdr:g}": (style.RED, "o"), f"FDR > {fdr:g}": (style.GREY, "o")})
    return ax


def _heatmap(
    ax: Axes | None, table: pd.DataFrame, names: pd.Series, fdr: float, max_rows: int, unit: str
) -> Axes:
    # The table comes with its most significant rows first.
    pairs = table[["group", "level"]].drop_duplicates()[:max_rows].itertuples(index=False, name=None)
    rows = sorted(pairs, key=lambda pair: [part.zfill(9 * part.isdigit()) for part in pair])
    indexed = table.set_index(["group", "level", "component"])
    effects, pvals = (indexed[name].unstack().loc[rows, names.index] for name in ("effect", "pval_adj"))
    # A level that all rows share is in the title.
    parts = 2 if table["level"].nunique() > 1 else 1
    labels = style.distinct_texts((": ".join(filter(None, row[:parts])) for row in rows), 50)
    limit = float(effects.abs().max(axis=None)) or 1
    shown = effects.set_axis(labels).set_axis(names.tolist(), axis=1)
    ax = style.heatmap(ax, shown, limit, f"effect ({unit})\n• FDR ≤ {fdr:g}")
    style.mark_cells(ax, effects.to_numpy(), pvals.to_numpy() <= fdr, limit, size=8)
    return ax
