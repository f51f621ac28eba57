"""Sources on an embedding or on spatial coordinates, as small images."""

from __future__ import annotations

import base64
import io

import numpy as np
import scipy
from anndata import AnnData
from matplotlib import colormaps
from PIL import Image

from .. import get

_PIXELS, _MARGIN = 260, 8
#: The gap between two sections, as a share of the largest.
_GAP = 0.08
#: Higher is darker, so the order survives a print in black and white. The last colour is the background.
_PALETTE = np.r_[colormaps["viridis_r"](np.linspace(0, 1, 31), bytes=True)[:, :3], [[255] * 3]].astype("u1")


class Map:
    """Which observations each pixel shows. That is worked out once, for all components."""

    def __init__(self, slot: str, points: np.ndarray) -> None:
        spatial = "spatial" in slot.lower()
        self.is_spatial = spatial
        self.name = "the spatial coordinates" if spatial else f"the embedding {slot.removeprefix('X_')}"
        self._placed = np.isfinite(points).all(axis=1)
        # Spatial coordinates count rows from the top, as images do.
        points = points[self._placed] * [1, 1 if spatial else -1]
        points = points - (points.min(axis=0) + points.max(axis=0)) / 2
        span = np.ptp(points, axis=0).max() if spatial else np.ptp(points, axis=0)
        x, y = (points / np.maximum(span, 1e-30) * (_PIXELS - 2 * _MARGIN) + _PIXELS / 2).astype(int).T
        occupied, self._pixel = np.unique(y * _PIXELS + x, return_inverse=True)
        self._crowd = np.bincount(self._pixel)
        radius = np.clip(110 / np.sqrt(len(points)), 1.5, 6)
        tree = scipy.spatial.KDTree(np.c_[np.divmod(occupied, _PIXELS)])
        pixels = np.c_[np.divmod(np.arange(_PIXELS**2), _PIXELS)]
        self._nearest = tree.query(pixels, distance_upper_bound=radius)[1]

    def draw(self, source: np.ndarray) -> dict[str, str | float]:
        means = np.bincount(self._pixel, source[self._placed]) / self._crowd
        low, high = np.quantile(means, [0.005, 0.998])
        shades = np.clip((means - low) / ((high - low) or 1), 0, 1) * (len(_PALETTE) - 2)
        pixels = np.r_[shades.round(), len(_PALETTE) - 1].astype("u1")[self._nearest]
        image, buffer = Image.frombytes("P", (_PIXELS, _PIXELS), pixels.tobytes()), io.BytesIO()
        image.putpalette(_PALETTE.tobytes())
        image.save(buffer, "png")
        url = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        return {"name": self.name, "url": url, "low": low, "high": high}


def _side_by_side(adata: AnnData, key: str) -> np.ndarray:
    """The positions, with each section moved into its own square of a grid, all on one scale."""
    places = get.positions(adata, key=key)
    points, sections = places[["x", "y"]], places["library"].cat.codes.to_numpy()
    points = (points - points.groupby(sections).transform("min")).to_numpy()
    columns = int(np.ceil(np.sqrt(sections.max() + 1)))
    points = points + np.c_[sections % columns, sections // columns] * np.nanmax(points, axis=0) * (1 + _GAP)
    return np.where(sections[:, None] < 0, np.nan, points)


def maps_of(adata: AnnData, basis: str | None, key: str) -> list[Map]:
    """The basis that was asked for, or else an embedding and the spatial coordinates where there are any."""

    def first(*names: str) -> str | None:
        slots = (slot for name in names for slot in (f"X_{name}", name) if slot in adata.obsm)
        return next((slot for slot in slots if min(adata.obsm[slot].shape[1:], default=0) >= 2), None)

    if basis is not None and first(basis) is None:
        raise KeyError(f"There is no embedding {basis!r}; obsm has {list(adata.obsm)}. Pass one of those.")
    slots = [first("umap", "tsne"), first("spatial")] if basis is None else [first(basis)]
    points = {slot: np.asarray(adata.obsm[slot])[:, :2].astype(float) for slot in slots if slot}
    if "spatial" in points and np.isfinite(points["spatial"]).all(axis=1).any():
        points["spatial"] = _side_by_side(adata, key)
    return [Map(slot, xy) for slot, xy in points.items() if np.isfinite(xy).all(axis=1).any()]
