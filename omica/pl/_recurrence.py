"""Programs × samples."""

from __future__ import annotations

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style

#: Inches. More samples get narrower columns.
_WIDEST = 12


@style.styled
def recurrence(
    adata: AnnData,
    components: Selection = None,
    *,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The coherence of each program in each sample, from `tl.recurrence`.

    A dot marks where a program is present, and a grey cell where that is unknown. The most widespread
    programs come first, each with the number of its carriers among all samples.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.tumours(6)
    >>> omica.tl.ica(adata, batch_key="patient")
    >>> table = omica.tl.recurrence(adata, sample_key="patient")
    >>> ax = omica.pl.recurrence(adata, "reliable")
    """
    titles = style.titles(adata, components, key)
    table = get.recurrence(adata, components, key=key).astype({"component": str, "present": float})
    if table.empty:
        raise ValueError(f"tl.recurrence left out components={components!r}. Run it with them.")
    samples = table["sample"].unique()
    counts = get.components(adata, table["component"].unique(), key=key)
    counts = counts.sort_values("present_in", ascending=False, kind="stable")
    grid = table.pivot(index="component", columns="sample").loc[counts.index]
    present = grid["present"][samples].to_numpy(float)
    coherence = np.where(np.isnan(present), np.nan, grid["coherence"][samples].to_numpy(float))
    rows = [f"{titles[row.Index]} ({row.present_in}/{len(samples)})" for row in counts.itertuples()]
    columns = style.distinct_texts(samples)

    column_width = min(0.24, _WIDEST / len(columns))
    width = column_width * len(columns) + 0.07 * max(map(len, rows)) + 1.2
    height = max(0.24 * len(rows), 1.7) + 0.07 * max(map(len, columns)) + 0.6
    ax = style.one_panel(ax, max(width, 3.5), height)
    colors = plt.get_cmap("Blues").with_extremes(bad=style.GREY)
    image = ax.imshow(coherence, cmap=colors, vmin=0, vmax=1, aspect="auto", interpolation="none")
    style.mark_cells(ax, coherence, present == 1, limit=1, size=50 * column_width)
    style.label_positions(ax, "x", columns, rotate=True)
    style.label_positions(ax, "y", rows)
    ax.set_title("Dot: present. Grey: unknown.", loc="left")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    style.color_bar(ax, image, "coherence")
    return ax
