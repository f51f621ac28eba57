"""Plots of the fit itself."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import get
from .._names import CONFIDENT
from .._programs.select import Selection
from .._stored import DEFAULT_KEY, SCAN_KEY, Result
from . import _style as style


def _verdict_legend(ax: Axes, present: set[str]) -> None:
    style.side_legend(
        ax, {name: (color, "s") for name, color in style.VERDICT_COLORS.items() if name in present}
    )


@style.styled
def overview(
    adata: AnnData,
    components: Selection = None,
    *,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """Each component's explained variance and evidence, coloured by its verdict. Two panels.

    The evidence is the confidence, or the stability for a result that has none.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> axes = omica.pl.overview(adata)
    """
    names, table = style.titles(adata, components, key), get.components(adata, components, key=key)
    width = max(2.6 + style.LINE * len(table), 4)
    height = 1.75 + style.LETTER * max(map(len, names)) / 2
    axes = top, bottom = style.panels(ax, 2, width, height, columns=1)
    x, colors = np.arange(len(table)), table["verdict"].map(style.VERDICT_COLORS).tolist()
    top.bar(x, table["variance_ratio"], color=colors, linewidth=0)
    top.yaxis.set_major_formatter(PercentFormatter(1))
    top.set(ylabel="explained variance", xlim=(-0.8, len(table) - 0.2), xticks=[])
    _verdict_legend(top, set(table["verdict"]))
    measure = "confidence" if table["confidence"].notna().any() else "stability"
    if table[measure].isna().all():
        bottom.text(0.5, 0.5, f"One run cannot show {measure}", ha="center", transform=bottom.transAxes)
    else:
        if measure == "confidence":
            bottom.axhline(CONFIDENT, color=style.DARK, linestyle=":", linewidth=0.8)
        bottom.vlines(x, 0, table[measure], color=colors, linewidth=0.8)
        bottom.scatter(x, table[measure], c=colors, s=22 if len(table) < 50 else 12, zorder=3)
    bottom.set(ylabel=measure, ylim=(0, 1.06), xlim=top.get_xlim())
    style.label_positions(bottom, "x", names.tolist())
    return axes


def _draw_tree(ax: Axes, components: pd.DataFrame) -> None:
    """The versions of a program share a row. Components that are no program lie above those."""
    sizes = sorted(components["n_comps"].unique())
    dots = components.assign(x=np.searchsorted(sizes, components["n_comps"]))
    program = dots.get("program", dots["component"].where(dots["verdict"] == "reliable", ""))
    rows = pd.Index(program[program != ""].unique())
    others = dots[program == ""].groupby("n_comps").cumcount() + len(rows) + 0.5
    dots["y"] = pd.Series(rows.get_indexer(program), dots.index).where(program != "", others)
    following = dots.assign(x=dots["x"] - 1)
    links = dots.merge(
        following, left_on=["x", "becomes"], right_on=["x", "component"], suffixes=("", "_next")
    )
    lines = [[(x, y), (x + 1, y_next)] for x, y, y_next in links[["x", "y", "y_next"]].to_numpy()]
    ax.add_collection(LineCollection(lines, colors=style.GREY, linewidths=0.6, zorder=1))
    colors = dots["verdict"].map(style.VERDICT_COLORS).tolist()
    ax.scatter(dots["x"], dots["y"], c=colors, s=np.clip(500 / sizes[-1], 3, 30), linewidth=0, zorder=2)
    ax.set(xlabel="components fitted", ylabel="programs, as they appear", yticks=[])
    style.label_positions(ax, "x", list(map(str, sizes)))


@style.styled
def scan(
    adata: AnnData, *, key: str = SCAN_KEY, show: bool | None = None, ax: style.Panels = None
) -> np.ndarray:
    """What `tl.scan_n_comps` found. Three panels: verdicts, a tree, and explained variance.

    The tree has a dot for each component of each fit, joined to the one of the next larger fit that it
    becomes. A level line is a program that persists, and a fork is one that splits.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> table = omica.tl.scan_n_comps(adata, [2, 3, 4])
    >>> axes = omica.pl.scan(adata)
    """
    import seaborn as sns

    summary, components = get.scan(adata, key=key), get.scan_components(adata, key=key)
    axes = counts, tree, variance = style.panels(ax, 3, 3.5, 2.8)
    x, base = np.arange(len(summary)), np.zeros(len(summary))
    for verdict, color in style.VERDICT_COLORS.items():
        if summary[verdict].any():
            counts.bar(x, summary[verdict], bottom=base, color=color, linewidth=0, label=verdict)
            base = base + summary[verdict].to_numpy()
    best = int(summary["suggested"].argmax())
    suggested = summary["n_comps"].iloc[best]
    counts.annotate("▼", (best, base[best]), ha="center", va="bottom")
    counts.legend(loc="upper left", handlelength=0.8, labelspacing=0.3)
    counts.set(xlabel=f"components fitted (▼ suggested: {suggested})", ylabel="components")
    counts.margins(y=0.1)
    style.label_positions(counts, "x", summary["n_comps"].astype(str).tolist())

    _draw_tree(tree, components)

    sns.lineplot(summary, x="n_comps", y="explained_variance", color=style.GREY, marker="o", ax=variance)
    variance.plot(suggested, summary["explained_variance"].iloc[best], "o", color=style.BLUE)
    variance.yaxis.set_major_formatter(PercentFormatter(1, 0))
    variance.set(xlabel="components fitted", ylabel="explained variance", ylim=(0, None))
    for axis in (counts.yaxis, variance.xaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return axes


@style.styled
def convergence(
    adata: AnnData, *, key: str = DEFAULT_KEY, show: bool | None = None, ax: Axes | None = None
) -> Axes:
    """How far each iteration moved the most central run, and where the safeguard took over.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> ax = omica.pl.convergence(adata)
    """
    trace, tol = get.trace(adata, key=key), Result(adata, key).model.params.tol
    if trace.empty:
        raise ValueError("These programs came without the iterations of their fit. Plot the fit itself.")
    ax = style.one_panel(ax, 5, 2.8)
    trace["change"] = trace["change"].clip(lower=tol / 1e4)
    several = trace["row"].nunique() > 1
    for _, steps in trace.groupby("row"):
        ax.plot(steps["iteration"], steps["change"], color=style.GREY, linewidth=0.6, zorder=1)
    phases = {
        "fixed-point": (style.BLUE, "o"),
        "safeguard": (style.ORANGE, "^"),
        "restart": (style.DARK, "X"),
    }
    phases = {phase: look for phase, look in phases.items() if (trace["phase"] == phase).any()}
    for phase, (color, marker) in phases.items():
        steps = trace[trace["phase"] == phase]
        size = 18 if len(trace) < 150 else 6
        ax.scatter(steps["iteration"], steps["change"], s=size, color=color, marker=marker, linewidth=0)
    ax.axhline(tol, color=style.DARK, linestyle=":", linewidth=0.8)
    ax.annotate(" tolerance", (1, tol), xycoords=("axes fraction", "data"), va="center", fontsize=8)
    ax.set(yscale="log", ylabel="change, 1 − |w′ · w|", xlabel="iteration" + " of each component" * several)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    style.side_legend(ax, phases)
    return ax
