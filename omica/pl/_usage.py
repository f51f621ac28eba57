"""Shares of the programs, by group."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style

_MOST_GROUPS = 40
#: Smaller shares are not written into their cell.
_WRITTEN_FROM = 0.1


@style.styled
def usage(
    adata: AnnData,
    groupby: str | None = None,
    components: Selection = None,
    *,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean share of each program in each group of an `obs` column, in percent.

    Programs are ordered by the group that uses them most, and those below 10% in every group come last. By
    default, those that were left out of the usage are not shown. Past 40 groups, the smallest are pooled.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.treatment_study()
    >>> omica.tl.ica(adata)
    >>> omica.tl.usage(adata)
    >>> ax = omica.pl.usage(adata, "cell_type")
    """
    titles = style.titles(adata, components, key)
    column = pd.Series(["all"] * adata.n_obs) if groupby is None else style.obs_column(adata, groupby)
    groups = style.groups_of(column, _MOST_GROUPS)
    means = get.usage(adata, components, key=key).groupby(groups, observed=True).mean()
    if components is None:
        is_used = means.any().to_numpy()
        means, titles = means.loc[:, is_used], titles[is_used]
    largest, top_group = means.max().to_numpy(), means.to_numpy().argmax(axis=0)
    order = np.lexsort((-largest, top_group, largest < _WRITTEN_FROM))
    shares = 100 * means.to_numpy()[:, order]
    labels = style.distinct_texts(means.index, 40)

    width = 0.22 * shares.shape[1] + 0.07 * max(map(len, labels)) + 1.4
    ax = style.one_panel(ax, width, max(0.22 * len(shares), 1.6) + 0.07 * titles.str.len().max() + 0.4)
    image = ax.imshow(shares, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    for row, at in np.argwhere(shares >= 100 * _WRITTEN_FROM):
        color = "white" if shares[row, at] > 0.6 * shares.max() else style.DARK
        ax.text(at, row, f"{shares[row, at]:.0f}", ha="center", va="center", color=color, fontsize=6.5)
    style.label_positions(ax, "x", titles.iloc[order].tolist(), rotate=True)
    style.label_positions(ax, "y", labels)
    # Lines lead the eye from a cell to its labels.
    ax.vlines(np.arange(1, shares.shape[1]) - 0.5, *ax.get_ylim(), color="white", linewidth=1)
    ax.hlines(np.arange(1, len(shares)) - 0.5, *ax.get_xlim(), color="white", linewidth=1)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_ylabel(style.text(groupby or ""))
    style.color_bar(ax, image, "mean usage (%)")
    return ax
