"""Which programs the modalities share."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from .. import get
from .._containers import MuData
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style

#: With more components, the cells are too narrow for numbers.
_MOST_NUMBERED = 30


@style.styled
def variance_by_modality(
    mdata: MuData,
    components: Selection = None,
    *,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heatmap of `get.variance_by_modality`, in percent. A shared program is dark in several rows.

    Examples
    --------
    >>> import omica
    >>> from mudata import MuData
    >>> protein, rna = omica.datasets.proteins_and_transcripts()
    >>> mdata = MuData({"protein": protein, "rna": rna})
    >>> omica.tl.ica(mdata)
    >>> ax = omica.pl.variance_by_modality(mdata)
    """
    names = style.titles(mdata, components, key)
    percent = 100 * get.variance_by_modality(mdata, components, key=key).T
    modalities = style.distinct_texts(percent.index, 20)
    labels = [f"{name} ({total:.0f}%)" for name, total in zip(modalities, percent.sum(axis=1), strict=True)]
    numbered, largest = len(names) <= _MOST_NUMBERED, float(percent.max(axis=None)) or 1.0
    width = (0.36 if numbered else style.LINE) * len(names) + 0.07 * max(map(len, labels)) + 1.3
    ax = style.one_panel(ax, width, max(0.36 * len(labels), 1.3) + 0.4 + 0.07 * names.str.len().max())
    image = ax.imshow(percent, cmap="Blues", vmin=0, vmax=largest, aspect="auto", interpolation="none")
    for (y, x), value in np.ndenumerate(percent.to_numpy()) if numbered else ():
        color = "white" if value > 0.6 * largest else style.DARK
        ax.text(x, y, f"{value:.1f}", ha="center", va="center", color=color, fontsize=7.5)
    style.label_positions(ax, "x", names.tolist())
    style.label_positions(ax, "y", labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    style.color_bar(ax, image, "% of variance", height=1.2)
    return ax
