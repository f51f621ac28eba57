"""Components against survival."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from .. import get
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style

_COLORS = {
    "lowest": style.SKY,
    "low": style.BLUE,
    "middle": style.GREY,
    "high": style.RED,
    "highest": style.ORANGE,
}


def _write_at_risk(axis: Axes, groups: dict) -> None:
    """A line of numbers for each group, under the ticks."""
    ticks = [tick for tick in axis.get_xticks() if 0 <= tick <= axis.get_xlim()[1]]
    for line, (label, rows) in enumerate(groups.items()):
        look: dict = {
            "xycoords": axis.get_xaxis_transform(),
            "textcoords": "offset points",
            "fontsize": 7,
            "color": _COLORS[label],
        }
        below = -36 - 9 * line
        for tick in ticks:
            axis.annotate(str((rows["time"] >= tick).sum()), (tick, 0), (0, below), ha="center", **look)
        if line == 0:
            look["color"] = style.DARK
            axis.annotate("at risk", (0, 0), (-10, below), ha="right", **look)


@style.styled
def survival(
    adata: AnnData,
    components: Selection = None,
    *,
    n_groups: int = 2,
    test: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """Kaplan-Meier curves of the subjects that `tl.survival` tested, split by each source.

    Ticks mark censored times, and the numbers at risk are below. The curves are not adjusted for
    covariates. The hazard ratio and the FDR above them are those of the Cox model, which needs no split.

    Parameters
    ----------
    n_groups
        2 splits at the median, 3 at the tertiles and 4 at the quartiles.
    test
        The `key_added` of the test.

    Examples
    --------
    >>> import omica
    >>> import numpy as np
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> adata.obs["years"] = np.random.default_rng(0).exponential(5, adata.n_obs)
    >>> adata.obs["died"] = np.arange(adata.n_obs) % 3 > 0
    >>> table = omica.tl.survival(adata, "years", "died")
    >>> axes = omica.pl.survival(adata, "IC1")
    """
    curves = get.survival_curves(adata, components, n_groups=n_groups, test=test, key=key)
    table = get.survival(adata, test=test, key=key).set_index("component")
    time = get.settings(adata, key=key)["tests"]["survival"][test]["time"]
    if components is not None or len(table) < len(get.components(adata, key=key)):
        components = list(curves["component"].unique())
    names, axes = style.component_panels(adata, components, key, ax, 2.6, 2.6 + 0.13 * n_groups)
    for name, axis in zip(names, axes, strict=True):
        groups = dict(iter(curves[curves["component"] == name].groupby("group", sort=False)))
        for label, rows in groups.items():
            color, censored = _COLORS[str(label)], rows[~rows["event"]]
            steps = np.r_[0, rows["time"]], np.r_[1, rows["share"]]
            axis.step(*steps, where="post", color=color, linewidth=1.1, label=f"{label} ({len(rows)})")
            axis.plot(
                censored["time"], censored["share"], "|", color=color, markersize=3, markeredgewidth=0.5
            )
        ratio, fdr = table.at[name, "hazard_ratio"], table.at[name, "pval_adj"]
        axis.set_title(f"{axis.get_title()}\nhazard ratio {ratio:.2f}, FDR {fdr:.2g}")
        axis.set(xlim=(0, None), ylim=(0, 1.03), xlabel=style.text(time))
        _write_at_risk(axis, groups)
        axis.set_ylabel("share without the event")
        axis.legend(handlelength=1, labelspacing=0.2)
    return axes


@style.styled
def hazard_ratios(
    adata: AnnData,
    components: Selection = None,
    *,
    test: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The hazard ratios that `tl.survival` stored, with 95% intervals, in colour up to an FDR of 0.05.

    Parameters
    ----------
    test
        The `key_added` of the test.

    Examples
    --------
    >>> import omica
    >>> import numpy as np
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> adata.obs["years"] = np.random.default_rng(0).exponential(5, adata.n_obs)
    >>> adata.obs["died"] = np.arange(adata.n_obs) % 3 > 0
    >>> table = omica.tl.survival(adata, "years", "died")
    >>> ax = omica.pl.hazard_ratios(adata)
    """
    names = style.titles(adata, components, key)
    table = get.survival(adata, components, test=test, key=key).sort_values("hazard_ratio")
    ax = style.one_panel(ax, 3.2 + 0.07 * names.str.len().max(), max(style.LINE * len(table), 1) + 0.6)
    colors = np.where(table["hazard_ratio"] < 1, style.BLUE, style.RED)
    colors, y = np.where(table["pval_adj"] <= 0.05, colors, style.GREY).tolist(), np.arange(len(table))
    ax.axvline(1, color=style.DARK, linewidth=0.7)
    ax.hlines(y, table["ci_low"], table["ci_high"], colors=colors, linewidth=1.2)
    ax.scatter(table["hazard_ratio"], y, s=16, c=colors, linewidth=0, zorder=3)
    ax.set(xscale="log", ylim=(len(table) - 0.4, -0.6), xlabel="hazard ratio per SD (in colour: FDR ≤ 0.05)")
    low, high = ax.get_xlim()
    if high < 3 * low:
        # So narrow a range may hold no round number but 1.
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    style.label_positions(ax, "y", names[table["component"].astype(str)].tolist())
    return ax
