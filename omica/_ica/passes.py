"""The pass: all that the solver sees of the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import fused
from .._kernels.fused import ROWS, STRIP, TILE
from .._kernels.simd import aligned_zeros
from .._workers import Workers, round_up, slices
from .contrasts import BuiltinContrast, Contrast, CustomContrast, gaussian_mean

#: Multiply-adds in one task: enough to make handing it to a thread worthwhile.
_TASK_WORK = 2**26


class Means(NamedTuple):
    """Means over observations, with one row for each row `w` and `y = wᵀz`."""

    #: g(y) z
    weighted: np.ndarray
    #: G(y) − E G(ν)
    excess: np.ndarray
    #: g′(y)
    slope: np.ndarray

    @property
    def pulls(self) -> np.ndarray:
        """`weighted` as the kernels take it."""
        return np.ascontiguousarray(self.weighted.T)


class Pass(ABC):
    def __init__(self, z: np.ndarray, contrast: Contrast, dtype: np.dtype) -> None:
        self.n, self.k = z.shape
        self.eps = float(np.finfo(dtype).eps)
        self.gaussian_level = gaussian_mean(contrast.primitive)

    @abstractmethod
    def __call__(self, w: np.ndarray) -> Means:
        """Means for any number of rows."""

    @abstractmethod
    def curvature(self, w: np.ndarray) -> np.ndarray:
        """mean g′(yᵢ) yⱼ²"""


class FusedPass(Pass):
    def __init__(self, z: np.ndarray, contrast: BuiltinContrast, dtype: np.dtype, workers: Workers) -> None:
        super().__init__(z, contrast, dtype)
        self.contrast, self.workers = contrast, workers
        self.tiles = aligned_zeros((-(-self.n // TILE), self.k, TILE), dtype)
        self._padded_n = round_up(self.n, STRIP)
        self._padding_slope = (self._padded_n - self.n) * contrast.slope_at_zero
        whole = self.n // TILE
        source = z[: whole * TILE].reshape(whole, TILE, self.k).transpose(0, 2, 1)
        workers.map(lambda part: np.copyto(self.tiles[part], source[part]), slices(whole, 64))
        self.tiles[whole:, :, : self.n - whole * TILE] = z[whole * TILE :].T

    def _means(self, kernel: Callable[..., np.ndarray], w: np.ndarray) -> np.ndarray:
        """With a row for each row of `w`."""
        w = np.ascontiguousarray(w, np.float64)

        def of_tiles(part: slice) -> np.ndarray:
            n = self._padded_n - part.start * TILE
            return kernel(self.tiles[part], n, self.n, w, self.contrast.code, self.contrast.alpha)

        tiles_per_task = max(_TASK_WORK // (2 * TILE * round_up(len(w), ROWS) * (self.k + 8)), 4)
        if len(self.tiles) <= tiles_per_task:
            return of_tiles(slice(0, None)).T
        return self.workers.sum(of_tiles, slices(len(self.tiles), tiles_per_task), held=32).T

    def __call__(self, w: np.ndarray) -> Means:
        means = self._means(fused.fixed_point_means, w)
        slope = means[:, -1] - self._padding_slope / self.n
        return Means(means[:, : self.k], means[:, -2] - self.gaussian_level, slope)

    def curvature(self, w: np.ndarray) -> np.ndarray:
        return self._means(fused.curvature_means, w)[:, : len(w)]


class NumpyPass(Pass):
    """The pass for a user's own contrast."""

    def __init__(self, z: np.ndarray, contrast: CustomContrast) -> None:
        super().__init__(z, contrast, np.dtype(np.float64))
        self.contrast = contrast
        self.blocks = [z[rows] for rows in slices(self.n, 4096)]

    def __call__(self, w: np.ndarray) -> Means:
        sums = np.zeros((len(w), self.k + 2))
        for z in self.blocks:
            y = w @ z.T
            sums[:, :-2] += self.contrast.g(y) @ z
            sums[:, -2] += self.contrast.primitive(y).sum(axis=1)
            sums[:, -1] += self.contrast.slope(y).sum(axis=1)
        if not np.isfinite(sums).all():
            raise ValueError("The contrast gave NaN or infinite values. It must be finite for all values.")
        sums /= self.n
        return Means(sums[:, :-2], sums[:, -2] - self.gaussian_level, sums[:, -1])

    def curvature(self, w: np.ndarray) -> np.ndarray:
        projections = (w @ z.T for z in self.blocks)
        return np.sum([self.contrast.slope(y) @ (y * y).T for y in projections], axis=0) / self.n


def make_pass(z: np.ndarray, contrast: Contrast, dtype: np.dtype, workers: Workers) -> Pass:
    if isinstance(contrast, BuiltinContrast):
        return FusedPass(z, contrast, dtype, workers)
    return NumpyPass(z, contrast)
