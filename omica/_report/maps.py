"""Sources on an embedding or on sections of tissue, as small images."""

from __future__ import annotations

import base64
import functools
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from anndata import AnnData
from PIL import Image

from .. import get
from .charts import Chart, short

#: The side of a panel in pixels: alone, and among many, where the page would grow too large.
_PIXELS, _FEWEST_PIXELS = 260, 130
#: The empty border of a panel, as a share of its side.
_MARGIN = 0.03
#: The number of colours. The shade after the last lets the background through.
_SHADES = 31
#: zlib's usual level takes longer, for images that are a few percent smaller.
_COMPRESSION = 3


@functools.cache
def _palette() -> bytes:
    """As in scanpy. Higher is brighter, so the order survives a print in black and white."""
    from matplotlib import colormaps

    colours = colormaps["viridis"](np.linspace(0, 1, _SHADES), bytes=True)[:, :3]
    return colours.tobytes() + bytes([255, 255, 255])


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


class Panel:
    """Which observations each pixel shows. That is worked out once, for all components."""

    def __init__(self, name: str, rows: np.ndarray, points: np.ndarray, span: np.ndarray, side: int) -> None:
        """The panel shows `span` in each direction. As in an image, the second one points down."""
        self.name = name
        self.side = side
        #: The tissue, as a URL.
        self.background = ""
        self._rows = rows
        self._span = np.maximum(span, 1e-30) / (1 - 2 * _MARGIN)
        self._corner = (points.min(axis=0) + points.max(axis=0) - self._span) / 2
        x, y = ((points - self._corner) / self._span * side).astype(int).T
        occupied, self._pixel = np.unique(y * side + x, return_inverse=True)
        self._crowd = np.bincount(self._pixel)
        # A dot is a little narrower than the distance between observations.
        radius = np.clip(0.42 * side / np.sqrt(len(points)), 1.5, 6)
        tree = scipy.spatial.KDTree(np.c_[np.divmod(occupied, side)])
        pixels = np.c_[np.divmod(np.arange(side**2), side)]
        self._nearest = tree.query(pixels, distance_upper_bound=radius)[1]

    def lay_over(self, image: np.ndarray, scale: float) -> None:
        """`scale` is the image's pixels per unit of position."""
        if image.dtype.kind == "f" and image.max() <= 1:
            image = image * 255
        tissue = Image.fromarray(np.squeeze(image).clip(0, 255).astype(np.uint8)).convert("RGB")
        box = tuple(np.r_[self._corner, self._corner + self._span] * scale)
        size = (2 * self.side, 2 * self.side)
        shown = tissue.transform(
            size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR, fillcolor="white"
        )
        self.background = _data_url(shown, "jpeg")

    def ranges(self, points_down: bool) -> dict[str, list[float]]:
        """What the axes show, from the left and from the bottom."""
        (left, top), (right, bottom) = self._corner, self._corner + self._span
        sign = 1 if points_down else -1
        return {"xRange": short([left, right]), "yRange": short([sign * bottom, sign * top])}

    def means(self, source: np.ndarray) -> np.ndarray:
        return np.bincount(self._pixel, source[self._rows]) / self._crowd

    def draw(self, heights: np.ndarray) -> str:
        """`heights` are the `means`, from 0 to 1."""
        shades = (heights.clip(0, 1) * (_SHADES - 1)).round()
        pixels = np.r_[shades, _SHADES].astype(np.uint8)[self._nearest]
        image = Image.frombytes("P", (self.side, self.side), pixels.tobytes())
        image.putpalette(_palette())
        return _data_url(image, "png", transparency=_SHADES, compress_level=_COMPRESSION)


@dataclass(frozen=True)
class Map:
    name: str
    panels: list[Panel]
    axes: tuple[str, str]
    is_tissue: bool = False

    def draw(self, source: np.ndarray) -> Chart:
        """All panels, on one colour scale."""
        means = [panel.means(source) for panel in self.panels]
        low, high = np.quantile(np.concatenate(means), [0.005, 0.998])
        heights = [(own - low) / ((high - low) or 1) for own in means]
        panels = [
            {"name": panel.name, "url": panel.draw(own), **panel.ranges(self.is_tissue)}
            for panel, own in zip(self.panels, heights, strict=True)
        ]
        return {
            "kind": "map",
            "wide": len(panels) > 1,
            "name": self.name,
            "isTissue": self.is_tissue,
            "panels": panels,
            "x": self.axes[0],
            "y": self.axes[1],
            "range": short([low, high]),
        }


def _of_tissue(adata: AnnData, key: str) -> Map:
    """A panel for each section, all to one scale."""
    places = get.positions(adata, key=key)
    points = places[["x", "y"]].to_numpy()
    sections = places.groupby("library", observed=True).indices
    span = max(np.ptp(points[rows], axis=0).max() for rows in sections.values())
    side = max(int(_PIXELS / len(sections) ** 0.25), _FEWEST_PIXELS)
    panels = []
    for name, rows in sections.items():
        panel = Panel(str(name), rows, points[rows], np.array([span, span]), side)
        if image := get.tissue_image(adata, str(name)):
            panel.lay_over(*image)
        panels.append(panel)
    return Map("the tissue", panels, ("x", "y"), is_tissue=True)


def _of_embedding(slot: str, points: np.ndarray) -> Map:
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    points = points[rows] * [1, -1]
    panel = Panel("", rows, points, np.ptp(points, axis=0), _PIXELS)
    name = slot.removeprefix("X_")
    return Map(f"the embedding {name}", [panel], (f"{name} 1", f"{name} 2"))


def maps_of(adata: AnnData, basis: str | None, key: str) -> list[Map]:
    """The basis that was asked for, or else an embedding and the tissue where there are any."""

    def first(*names: str) -> str | None:
        slots = (slot for name in names for slot in (f"X_{name}", name) if slot in adata.obsm)
        return next((slot for slot in slots if min(adata.obsm[slot].shape[1:], default=0) >= 2), None)

    if basis is not None and first(basis) is None:
        raise KeyError(f"There is no embedding {basis!r}; obsm has {list(adata.obsm)}. Pass one of those.")
    slots = [first("umap", "tsne"), first("spatial")] if basis is None else [first(basis)]
    maps = []
    for slot in filter(None, slots):
        points = np.asarray(adata.obsm[slot])[:, :2].astype(float)
        if not np.isfinite(points).all(axis=1).any():
            continue
        if slot.removeprefix("X_") == "spatial" and "spatial" in adata.obsm:
            maps.append(_of_tissue(adata, key))
        else:
            maps.append(_of_embedding(slot, points))
    return maps
