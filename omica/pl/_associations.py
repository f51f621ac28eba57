"""Components against covariates, pathways and other components."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import get
from .._checks import positive_integer
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from ..tl import match_components
from . import _style as style


@style.styled
def covariates(
    adata: AnnData,
    components: Selection = None,
    *,
    keys: str | Iterable[str] | None = None,
    max_rows: int = 50,
    test: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heatmap of the scores that `tl.correlate` stored. A dot marks an adjusted p-value of at most 0.05.

    Parameters
    ----------
    keys
        The covariates to show.
    max_rows
        Past this many rows, the most significant levels of each covariate are shown. Of two levels, only
        the second gets a row.
    test
        The `key_added` of the test.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> table = omica.tl.correlate(adata)
    >>> ax = omica.pl.covariates(adata)
    """
    names, table = (
        style.titles(adata, components, key),
        get.correlations(adata, components, test=test, key=key),
    )
    if keys is not None:
        wanted = [keys] if isinstance(keys, str) else list(keys)
        if unknown := sorted(set(wanted) - set(table["covariate"])):
            raise KeyError(f"{unknown} was not tested. Pass it to tl.correlate first.")
        table = table[table["covariate"].isin(wanted)]
    if table.empty:
        raise ValueError("These components were not tested. Pass them to tl.correlate first.")
    table = table.astype({"component": str}).set_index(["covariate", "level", "component"])
    scores, pvals = (table[name].unstack().reindex(columns=names.index) for name in ("score", "pval_adj"))
    # Rows without a p-value follow the others, the strongest first.
    best = pvals.min(axis=1).fillna(2 - scores.abs().max(axis=1).fillna(0))
    # The first of two levels only mirrors the second.
    by_covariate = best.groupby(level=0)
    best = best[(by_covariate.transform("size") != 2) | (by_covariate.cumcount() == 1)].sort_values(
        kind="stable"
    )
    # Covariates take turns, so that one of many levels cannot crowd out the others.
    rows = best.groupby(level=0).cumcount().nsmallest(positive_integer("max_rows", max_rows)).index
    rows = pd.MultiIndex.from_tuples(
        sorted(rows, key=lambda row: (row[0], row[1].zfill(9 * row[1].isdigit())))
    )
    labels = style.distinct_texts((f"{name}: {level}" if level else name for name, level in rows), 50)
    shown = scores.loc[rows].set_axis(labels).set_axis(names.tolist(), axis=1)
    ax = style.heatmap(ax, shown, 1, "r, or 2·AUROC − 1")
    if len(rows) < len(best):
        ax.set_title(f"{len(rows)} of {len(best)} rows: the clearest of each covariate")
    style.mark_cells(ax, shown.to_numpy(), pvals.loc[rows].to_numpy() <= 0.05, limit=1, size=3)
    for at in np.flatnonzero(rows.codes[0][1:] != rows.codes[0][:-1]):
        ax.axhline(at + 0.5, color="white", linewidth=2.5)
    return ax


def _set_labels(names: list[str]) -> list[str]:
    """Without a prefix such as HALLMARK_ that all names share."""
    prefixes = {name.partition("_")[0] for name in names}
    shared = f"{prefixes.pop()}_" if len(prefixes) == 1 < len(names) else ""
    return style.distinct_texts((name.removeprefix(shared) or name for name in names), 40)


@style.styled
def enrichment(
    adata: AnnData,
    components: Selection = None,
    n_sets: int | None = None,
    *,
    fdr: float = 0.05,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Dots for the gene sets that `tl.enrich` found: larger where more significant, ▲ up and ▼ down.

    Parameters
    ----------
    n_sets
        Sets per component. By default 1 to 5, for about 40 rows.
    fdr
        The largest adjusted p-value to show. Components without any set are left out.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> sets = adata.var.groupby("module", observed=True).groups
    >>> table = omica.tl.enrich(adata, sets)
    >>> ax = omica.pl.enrichment(adata)
    """
    names, table = style.titles(adata, components, key), get.enrichment(adata, components, key=key)
    table = table[table["pval_adj"] <= fdr].astype({"component": str})
    if "modality" in table:
        table["gene_set"] += " (" + table["modality"] + ")"
    names = names[names.index.isin(table["component"])]
    count = min(max(40 // max(len(names), 1), 1), 5) if n_sets is None else positive_integer("n_sets", n_sets)
    if table.empty:
        return style.message_panel(ax, f"No gene set is enriched at an FDR of {fdr:g}")
    sets = pd.Index(table.groupby("component", sort=False).head(count)["gene_set"].unique())
    table = table[table["gene_set"].isin(sets)].drop_duplicates(["component", "gene_set"])
    labels = _set_labels(sets.tolist())
    width = 2 + 0.075 * max(map(len, labels)) + 0.19 * max(len(names), 4)
    ax = style.one_panel(ax, width, max(0.19 * len(sets), 1.7) + 0.3 + 0.07 * names.str.len().max())

    def area(pval: np.ndarray) -> np.ndarray:
        return 12 + 5 * -np.log10(np.clip(pval, 1e-20, 1))

    looks = {"up": (style.RED, "^"), "down": (style.BLUE, "v")}
    for direction, (color, marker) in looks.items():
        part = table[table["direction"] == direction]
        x, y = names.index.get_indexer(part["component"]), sets.get_indexer(part["gene_set"])
        ax.scatter(x, y, area(part["pval_adj"].to_numpy()), color=color, marker=marker, linewidth=0, zorder=3)
    ax.set(xlim=(-0.7, len(names) - 0.3), ylim=(len(sets) - 0.3, -0.7))
    style.label_positions(ax, "x", names.tolist(), rotate=True)
    style.label_positions(ax, "y", labels)
    ax.grid(color="#EEEEEE", linewidth=0.6)
    keys = {f"{name} genes": (color, marker, 1e-8) for name, (color, marker) in looks.items()}
    keys |= {
        f"FDR {sign}$10^{{-{power}}}$": (style.GREY, "^", 10.0**-power)
        for sign, power in [("", 2), ("", 10), ("≤ ", 20)]
    }
    handles = [
        Line2D(
            [],
            [],
            color=color,
            marker=marker,
            linestyle="",
            markersize=float(area(np.array(pval))) ** 0.5,
            mew=0,
        )
        for color, marker, pval in keys.values()
    ]
    ax.legend(handles, list(keys), loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.2)
    return ax


@style.styled
def matches(
    adata: AnnData,
    other: AnnData,
    *,
    names: tuple[str, str] = ("first fit", "second fit"),
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    other_key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The correlation of two fits' signatures. Matches beyond chance lie along the diagonal, with a dot.

    Parameters
    ----------
    names
        The titles of the rows and of the columns.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> omica.tl.ica(other)
    >>> ax = omica.pl.matches(adata, other)
    """
    pairs = match_components(
        adata, other, all_pairs=True, gene_symbols=gene_symbols, key=key, other_key=other_key
    )
    ours, theirs = style.titles(adata, None, key), style.titles(other, None, other_key)
    r, best = (
        pairs[name].to_numpy().reshape(len(ours), len(theirs)) for name in ("correlation", "reciprocal")
    )
    rows, columns = (
        list(dict.fromkeys([*paired, *range(size)]))
        for paired, size in zip(np.nonzero(best), r.shape, strict=True)
    )
    shown = pd.DataFrame(r, ours.tolist(), theirs.tolist()).iloc[rows, columns]
    ax = style.heatmap(ax, shown, 1, "correlation of signatures")
    style.mark_cells(ax, shown.to_numpy(), best[np.ix_(rows, columns)], limit=1, size=8)
    ax.set(ylabel=style.text(names[0]), xlabel=style.text(names[1]))
    return ax
