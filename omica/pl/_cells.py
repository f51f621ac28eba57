"""Observations as points."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._names import On
from .._programs.select import Selection
from .._stored import DEFAULT_KEY
from . import _style as style
from ._distributions import one_source
from ._spatial import spatial

_MOST_GROUPS = 32
_PIXELS = 200


def _point_size(count: int) -> float:
    return float(np.clip(500 / np.sqrt(count), 2, 30))


@style.styled
def scatter(
    adata: AnnData,
    x: str | int | pd.Series = 1,
    y: str | int = 2,
    *,
    color: str | None = None,
    on: On = "sources",
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two sources against each other.

    Of more than 30,000 observations, a random sample is drawn together with the most extreme ones.

    Parameters
    ----------
    x, y
        Components, by default the first two. `x` may also be a series of numbers, such as `adata.obs["age"]`.
    color
        A column of `obs`, numeric or not. Missing values are grey.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> ax = omica.pl.scatter(adata, "IC1", "IC2")
    """
    if isinstance(x, pd.Series):
        xs, x_title = x.to_numpy(float, na_value=np.nan), style.text(x.name)
    else:
        xs, x_title = one_source(adata, x, key, on)
    (ys, y_title), column = (
        one_source(adata, y, key, on),
        None if color is None else style.obs_column(adata, color),
    )
    rows = style.shown_rows(np.nan_to_num((xs - np.nanmean(xs)) / (np.nanstd(xs) or 1)), ys)
    numeric = column is not None and column.dtype.kind in "iuf"
    groups = None if column is None or numeric else style.groups_of(column, _MOST_GROUPS)
    legend_width = 0 if groups is None else -(-len(groups.categories) // 17) * 1.7
    ax = style.one_panel(ax, 3.8 + legend_width + 0.7 * numeric, 3.5)
    look: dict = {"s": _point_size(len(rows)), "linewidth": 0, "rasterized": len(rows) > 2000}
    xs, ys = xs[rows], ys[rows]
    if groups is not None:
        styles, codes = style.group_styles(len(groups.categories)), groups.codes[rows]
        colors, markers = (np.array(part)[codes] for part in zip(*styles, (style.GREY, "o"), strict=True))
        for marker in dict.fromkeys(markers):
            ax.scatter(
                xs[markers == marker],
                ys[markers == marker],
                c=colors[markers == marker],
                marker=marker,
                **look,
            )
        entries = dict(zip(style.distinct_texts(groups.categories), styles, strict=True))
        style.side_legend(
            ax, entries | ({"missing": (style.GREY, "o")} if (codes < 0).any() else {}), style.text(color)
        )
    elif column is not None:
        values = column.to_numpy(float, na_value=np.nan)[rows]
        known = np.isfinite(values)
        ax.scatter(xs[~known], ys[~known], color=style.GREY, **look)
        points = ax.scatter(xs[known], ys[known], c=values[known], cmap="viridis", **look)
        style.color_bar(ax, points, style.text(color))
    else:
        ax.scatter(xs, ys, color=style.BLUE, alpha=0.7, **look)
    ax.set(xlabel=x_title, ylabel=y_title)
    return ax


@style.styled
def embedding(
    adata: AnnData,
    components: Selection = None,
    *,
    basis: str = "umap",
    on: On = "sources",
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """Sources on an existing embedding. A panel per component.

    More than 30,000 observations are drawn as the mean in each pixel.

    Parameters
    ----------
    basis
        The embedding's key in `obsm`, with or without `X_`. `"spatial"` is drawn as by `pl.spatial`.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.pbmc68k_reduced()
    >>> omica.tl.ica(adata)
    >>> axes = omica.pl.embedding(adata, ["IC1", "IC2"])
    """
    slot = next((name for name in (f"X_{basis}", basis) if name in adata.obsm), None)
    if slot is None or adata.obsm[slot].shape[1] < 2:
        raise KeyError(f"There is no embedding {basis!r}; obsm has {list(adata.obsm)}. Run sc.tl.umap first.")
    if slot == "spatial":
        return spatial(adata, components, on=on, key=key, ax=ax)
    points = np.asarray(adata.obsm[slot])[:, :2]
    placed = np.isfinite(points).all(axis=1)
    points, label = points[placed], style.text(slot.removeprefix("X_").upper())
    low, high = points.min(axis=0), points.max(axis=0)
    pixel = ((points - low) / np.maximum(high - low, 1e-30) * (_PIXELS - 1)).round().astype(int) @ [
        1,
        _PIXELS,
    ]
    crowd = np.bincount(pixel, minlength=_PIXELS**2)
    names, axes = style.component_panels(adata, components, key, ax, 2.8, 2.4)
    for name, axis in zip(names, axes, strict=True):
        values = one_source(adata, name, key, on)[0][placed]
        colors = style.activity_colors(values, on)
        if len(values) <= style.MOST_POINTS:
            order = np.argsort(np.abs(values))
            size = _point_size(len(values)) / 2.5
            drawn = axis.scatter(
                *points[order].T, c=values[order], s=size, linewidth=0, rasterized=True, **colors
            )
        else:
            means = np.bincount(pixel, values, _PIXELS**2) / np.where(crowd > 0, crowd, np.nan)
            extent = (low[0], high[0], low[1], high[1])
            drawn = axis.imshow(
                means.reshape(_PIXELS, -1), origin="lower", extent=extent, aspect="auto", **colors
            )
        axis.set(xticks=[], yticks=[], xlabel=f"{label} 1", ylabel=f"{label} 2")
        style.color_bar(axis, drawn, "", height=1.0)
    return axes
