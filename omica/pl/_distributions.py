"""How a source is distributed: overall, by group, and sample by sample."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._names import On
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style

_MOST_GROUPS = 40
#: Smaller groups are drawn point by point.
_VIOLIN_FROM = 40
_VIOLIN_POINTS = 2000
_MOST_BARS = 300
#: Characters of a component's name that fit along the shortest axis.
_AXIS_LINE = 32


def one_source(
    adata: AnnData, component: str | int, key: str, on: On = "sources", against: str | None = None
) -> tuple[np.ndarray, str]:
    names = style.titles(adata, component, key)
    if len(names) > 1:
        raise ValueError(
            f"{component!r} selects {len(names)} components. Name one, such as {names.index[0]!r}."
        )
    frame = get.sources(adata, names.index[0], on=on, against=against, key=key)
    title = style.wrapped(names.iloc[0], _AXIS_LINE)
    if on != "sources":
        title += f" ({on})"
    if "correction" in frame.attrs:
        title += f", {frame.attrs['correction']}"
    return frame.to_numpy()[:, 0], title


@style.styled
def densities(
    adata: AnnData,
    components: Selection = None,
    *,
    log: bool = False,
    on: On = "sources",
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """Each source's histogram against a Gaussian of the same mean and variance. A panel per component.

    Parameters
    ----------
    log
        Put the density on a log scale, which shows the tails. Usage is always drawn so, since most
        observations have none, and without a Gaussian.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> axes = omica.pl.densities(adata)
    """
    names, axes = style.component_panels(adata, components, key, ax, 2.4, 1.9)
    for name, axis in zip(names, axes, strict=True):
        values = one_source(adata, name, key, on)[0]
        if on == "usage":
            axis.hist(values, 25, (0, 1), color=style.SKY, log=True)
            axis.set(xlabel="usage", ylabel="observations", ylim=(0.5, 2 * len(values)))
            continue
        mean, spread = values.mean(dtype=float), values.std(dtype=float) or 1.0
        span = min(values.min(), mean - 3 * spread), max(values.max(), mean + 3 * spread)
        bins = np.clip(np.ptp(span) / spread * len(values) ** (1 / 3) / 1.8, 12, 150)
        heights, edges = np.histogram(values, int(bins), span, density=True)
        axis.stairs(heights, edges, fill=True, color=style.SKY, linewidth=0, label="source")
        x = np.linspace(max(span[0], mean - 5 * spread), min(span[1], mean + 5 * spread), 200)
        bell = np.exp(-(((x - mean) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
        axis.plot(x, bell, color=style.DARK, linewidth=0.9, linestyle="--", label="Gaussian")
        axis.set(xlabel="source" if on == "sources" else on, ylabel="density")
        if log:
            axis.set(yscale="log", ylim=(heights[heights > 0].min() / 2, 10 * max(heights.max(), bell.max())))
        else:
            axis.margins(y=0.2)
    if on != "usage":
        axes[0].legend(handles=axes[0].lines[-1:], loc="upper right", handlelength=1.5, borderpad=0)
    return axes


@style.styled
def by_group(
    adata: AnnData,
    component: str | int,
    groupby: str,
    *,
    on: On = "sources",
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One source in each group of an `obs` column: violins or, for small groups, points; with quartiles.

    Past 40 groups, the smallest are pooled. Groups that vary only between the batches of the fit are drawn
    without the correction, as they are tested. The axis says whether the batches were removed.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> ax = omica.pl.by_group(adata, "IC1", "grade")
    """
    groups = style.groups_of(style.obs_column(adata, groupby), _MOST_GROUPS)
    values, title = one_source(adata, component, key, on, groupby)
    labels = style.distinct_texts(groups.categories, 40)
    ax = style.one_panel(ax, 3.6 + style.LETTER * max(map(len, labels)), 1 + 0.27 * max(len(labels), 3))
    rng = np.random.default_rng(0)
    for at, members in pd.Series(values).groupby(groups.codes):
        if at == -1:
            continue
        if len(members) < _VIOLIN_FROM or members.std() == 0:
            shown = members[:_VIOLIN_FROM]
            ax.scatter(shown, at + rng.uniform(-0.25, 0.25, len(shown)), s=12, color=style.SKY, linewidth=0)
        else:
            # Evenly spaced quantiles have the shape of all the values, with their extremes.
            shape = np.sort(members)[
                np.linspace(0, len(members) - 1, min(len(members), _VIOLIN_POINTS), dtype=int)
            ]
            violin = ax.violinplot(
                shape,
                [at],
                orientation="horizontal",
                widths=0.85,
                showextrema=False,
                bw_method=0.6 * len(shape) ** -0.2,
            )
            violin["bodies"][0].set(color=style.SKY, alpha=1, linewidth=0.5)  # type: ignore[index]
        low, median, high = members.quantile([0.25, 0.5, 0.75])
        ax.plot([low, high], [at, at], color=style.DARK, linewidth=1)
        ax.plot(median, at, "|", color=style.DARK, markersize=8, markeredgewidth=1.4)
    ax.axvline(0, color=style.GREY, linewidth=0.6, zorder=0)
    ax.set(xlabel=title, ylabel=style.text(groupby), ylim=(len(groups.categories) - 0.4, -0.6))
    ax.set_yticks(range(len(labels)), labels)
    return ax


@style.styled
def observations(
    adata: AnnData,
    component: str | int,
    *,
    color: str | None = None,
    on: On = "sources",
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One source in the data's order, coloured by an `obs` column: bars, or past 300 samples points.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> ax = omica.pl.observations(adata, "IC1", color="grade")
    """
    groups = None if color is None else style.groups_of(style.obs_column(adata, color), 8)
    values, title = one_source(adata, component, key, on, color)
    ax = style.one_panel(ax, np.clip(1.5 + 0.13 * len(values), 4, 11), 2.8)
    palette = [color for color, _ in style.group_styles(0 if groups is None else len(groups.categories))]
    x = np.arange(len(values)) if len(values) <= _MOST_BARS else style.shown_rows(values, np.zeros(1))
    colors = style.BLUE if groups is None else np.array([*palette, style.GREY])[groups.codes[x]].tolist()
    if len(values) <= _MOST_BARS:
        ax.vlines(x, 0, values, colors=colors, linewidth=min(8, 350 / len(values)))
        style.label_positions(ax, "x", style.distinct_texts(adata.obs_names, 16))
    else:
        ax.scatter(x, values[x], s=4, c=colors, linewidth=0, rasterized=True)
        ax.set_xlabel("observation")
    if groups is not None:
        names = style.distinct_texts(groups.categories)
        entries = {name: (shade, "s") for name, shade in zip(names, palette, strict=True)}
        style.side_legend(ax, entries, style.text(color))
    ax.axhline(0, color=style.DARK, linewidth=0.6)
    ax.set(ylabel=title, xlim=(-1, len(values)))
    return ax
