"""Components against survival."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .. import get
from .._checks import positive_integer
from .._programs.select import Selection
from .._stored import DEFAULT_KEY, Result
from .._study.cox import kaplan_meier
from .._study.follow_up import read_follow_up
from .._study.reading import design_of
from . import _style as style

_GROUPS = {
    2: {"low": style.BLUE, "high": style.RED},
    3: {"low": style.BLUE, "middle": style.GREY, "high": style.RED},
    4: {"lowest": style.BLUE, "low": style.SKY, "high": style.ORANGE, "highest": style.RED},
}


@style.styled
def survival(
    adata: AnnData,
    components: Selection = None,
    *,
    n_groups: int = 2,
    key: str = DEFAULT_KEY,
    ax: style.Panels = None,
) -> np.ndarray:
    """Kaplan-Meier curves of the subjects that `tl.survival` tested, split by each source.

    Ticks mark censored times. The curves are not adjusted for covariates. The hazard ratio and the FDR
    above them are those of the Cox model, which needs no split.

    Parameters
    ----------
    n_groups
        2 splits at the median, 3 at the tertiles and 4 at the quartiles.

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
    if positive_integer("n_groups", n_groups) not in _GROUPS:
        raise ValueError(f"n_groups={n_groups} cannot be drawn. Pass 2, 3 or 4.")
    table = get.survival(adata, key=key).set_index("component")
    result = Result(adata, key)
    arguments = dict(result.record.arguments["survival"])
    on = arguments.pop("on", "sources")
    design = design_of(result, arguments.pop("sample_key", False), arguments.pop("min_cells", 1))
    follow_up = read_follow_up(design, **arguments)
    names, axes = style.component_panels(adata, components, key, ax, 2.6, 2.3)
    sources = follow_up.means(get.sources(adata, names, on=on, key=key).to_numpy())
    for name, source, axis in zip(names, sources.T, axes, strict=True):
        group = np.searchsorted(np.quantile(source, np.arange(1, n_groups) / n_groups), source)
        for at, (label, color) in enumerate(_GROUPS[n_groups].items()):
            time, event = follow_up.time[group == at], follow_up.event[group == at]
            if not len(time):
                continue
            steps, shares = kaplan_meier(time, event)
            axis.step(steps, shares, where="post", color=color, linewidth=1.1, label=f"{label} ({len(time)})")
            heights = shares[np.searchsorted(steps, time[~event], side="right") - 1]
            axis.plot(time[~event], heights, "|", color=color, markersize=3, markeredgewidth=0.5)
        ratio, fdr = table.at[name, "hazard_ratio"], table.at[name, "pval_adj"]
        axis.set_title(f"{axis.get_title()}\nhazard ratio {ratio:.2f}, FDR {fdr:.2g}")
        axis.set(xlim=(0, None), ylim=(0, 1.03), xlabel=style.text(arguments["time"]))
        axis.set_ylabel("share without the event")
        axis.legend(handlelength=1, labelspacing=0.2)
    return axes


@style.styled
def hazard_ratios(
    adata: AnnData, components: Selection = None, *, key: str = DEFAULT_KEY, ax: Axes | None = None
) -> Axes:
    """The hazard ratios that `tl.survival` stored, with 95% intervals, in colour up to an FDR of 0.05.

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
    table = get.survival(adata, components, key=key).sort_values("hazard_ratio")
    ax = style.one_panel(ax, 3.2 + 0.07 * names.str.len().max(), max(style.LINE * len(table), 1) + 0.6)
    colors = np.where(table["hazard_ratio"] < 1, style.BLUE, style.RED)
    colors, y = np.where(table["pval_adj"] <= 0.05, colors, style.GREY).tolist(), np.arange(len(table))
    ax.axvline(1, color=style.DARK, linewidth=0.7)
    ax.hlines(y, table["ci_low"], table["ci_high"], colors=colors, linewidth=1.2)
    ax.scatter(table["hazard_ratio"], y, s=16, c=colors, linewidth=0, zorder=3)
    ax.set(xscale="log", ylim=(len(table) - 0.4, -0.6), xlabel="hazard ratio per SD (in colour: FDR ≤ 0.05)")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    style.label_positions(ax, "y", names[table["component"].astype(str)].tolist())
    return ax
