"""Components on the sections of a tissue."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from .. import get
from .._names import On
from .._programs.select import Selection
from .._space.sections import LibraryKey
from .._stored import DEFAULT_KEY
from . import _style as style

#: Without `components=`, as many are shown as fit in this many panels.
_USUAL_PANELS = 12
_MOST_COLUMNS = 8
#: Pixels along the longer side of a crowded section.
_PIXELS = 200


def _draw_image(adata: AnnData, library: str, axis: Axes) -> bool:
    """Returns whether there is one."""
    found = get.tissue_image(adata, library)
    if found is None:
        return False
    image, scale = found
    axis.imshow(image, extent=(0, image.shape[1] / scale, image.shape[0] / scale, 0))
    return True


def _draw_section(
    axis: Axes, points: np.ndarray, values: np.ndarray, colors: dict[str, Any], alpha: float
) -> Any:
    low, span = points.min(axis=0), np.maximum(np.ptp(points, axis=0), 1e-9)
    spacing = max(np.sqrt(span.prod() / len(points)), span.max() / len(points))
    if len(points) <= style.MOST_POINTS:
        order = np.argsort(np.abs(values))
        drawn: Any = EllipseCollection(
            spacing,
            spacing,
            0,
            units="xy",
            offsets=points[order],
            offset_transform=axis.transData,
            rasterized=True,
        )
        drawn.set(
            array=values[order],
            cmap=colors["cmap"],
            clim=(colors["vmin"], colors["vmax"]),
            alpha=alpha,
            linewidth=0,
        )
        axis.add_collection(drawn)
    else:
        bins = np.ceil(span / max(span.max() / _PIXELS, 2 * spacing)).astype(int)
        crowd = np.histogram2d(points[:, 0], points[:, 1], bins)[0]
        means = np.histogram2d(points[:, 0], points[:, 1], bins, weights=values)[0] / np.where(
            crowd > 0, crowd, np.nan
        )
        extent = (low[0], low[0] + span[0], low[1] + span[1], low[1])
        drawn = axis.imshow(means.T, extent=extent, alpha=alpha, **colors)
    # Rows count from the top, as in an image.
    left, top = low - spacing
    right, bottom = low + span + spacing
    axis.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
    axis.spines[:].set_visible(False)
    return drawn


@style.styled
def spatial(
    adata: AnnData,
    components: Selection = None,
    *,
    library_key: LibraryKey = None,
    on: On | None = None,
    image: bool = True,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """A panel for each component and section. The sections of a component share one colour scale.

    Parameters
    ----------
    library_key
        The column of sections: see `get.positions`.
    on
        By default the smoothed sources if `tl.spatial` has run, and else the sources.
    image
        Draw over the image of the tissue, where `uns["spatial"]` has one.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.tissue_sections()
    >>> omica.tl.ica(adata)
    >>> table = omica.tl.spatial(adata, library_key="section")
    >>> axes = omica.pl.spatial(adata, ["IC1", "IC2"])
    """
    on = on or ("smooth" if "smooth" in get.settings(adata, key=key)["activities"] else "sources")
    places = get.positions(adata, library_key=library_key, key=key).reset_index(drop=True)
    sections: dict[str, pd.DataFrame] = dict(iter(places.groupby("library", observed=True)))
    section_titles = dict(zip(sections, style.distinct_texts(sections, 26), strict=True))
    titles = style.titles(adata, components, key)
    if components is None:
        titles = titles[: max(_USUAL_PANELS // len(sections), 1)]
    activities = get.sources(adata, list(titles.index), on=on, key=key)
    columns = None if len(sections) == 1 else min(len(sections), _MOST_COLUMNS)
    axes = style.panels(ax, len(titles) * len(sections), 2.5, 2.2, columns)
    for name, row in zip(titles.index, axes.reshape(len(titles), -1), strict=True):
        values = activities[name].to_numpy()
        colors = style.activity_colors(values, on)
        for (library, section), axis in zip(sections.items(), row, strict=True):
            alpha = 0.75 if image and _draw_image(adata, library, axis) else 1.0
            drawn = _draw_section(axis, section[["x", "y"]].to_numpy(), values[section.index], colors, alpha)
            axis.set_title(f"{style.wrapped(titles[name])}\n{section_titles[library]}".strip())
        style.color_bar(row[-1], drawn, "source" if on == "sources" else on, height=1.0)
    return axes
