"""A NumPy array in memory. It is cast and centred one cache-sized tile at a time, never as a whole."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator

import numpy as np

from .._kernels import dense as kernels
from .._kernels.moments import dense_sums
from .._kernels.simd import PANEL, aligned_zeros
from .._workers import Workers, round_up, slices
from .base import Block, Moments, exact_float_dtype

_TILE_VALUES = 2**18
#: A task has up to so many tiles, as long as that leaves enough tasks to share out.
_TILES_PER_TASK, _FEWEST_TASKS = 16, 8
#: On fewer entries, the kernel would not earn its compile time.
_KERNEL_FROM = 4e6
_KERNEL_ROWS = 4 * kernels.BLOCK


class DenseMatrix(Block):
    def __init__(self, array: np.ndarray, workers: Workers) -> None:
        self.array, self.workers = array, workers
        self.shape, self.dtype = array.shape, array.dtype
        self._tile_rows = max(_TILE_VALUES // max(self.shape[1], 1), 64)
        tiles_per_task = np.clip(self.shape[0] // (self._tile_rows * _FEWEST_TASKS), 1, _TILES_PER_TASK)
        self._tasks = slices(self.shape[0], self._tile_rows * int(tiles_per_task))
        # A wide matrix is cut between its genes, so that what the tasks have to add up is short.
        self._is_wide = self.shape[0] < self.shape[1]
        self._bands = slices(self.shape[1], max(_TILE_VALUES // max(self.shape[0], 1), 64))

    def _tiles(self, task: slice) -> Iterator[slice]:
        for start in range(task.start, task.stop, self._tile_rows):
            yield slice(start, min(start + self._tile_rows, task.stop))

    def _origin(self, mean: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return mean.astype(np.promote_types(dtype, self.dtype) if self.dtype.kind == "f" else dtype)

    def _centred_band(self, genes: slice, mean: np.ndarray, dtype: np.dtype) -> np.ndarray:
        band = self.array[:, genes]
        return np.subtract(band, self._origin(mean[genes], dtype), out=np.empty_like(band, dtype=dtype))

    def _centred(self, task: slice, mean: np.ndarray, dtype: np.dtype) -> Iterator[tuple[slice, np.ndarray]]:
        origin = self._origin(mean, dtype)
        buffer = np.empty_like(self.array[: self._tile_rows], dtype=dtype)
        for rows in self._tiles(task):
            yield rows, np.subtract(self.array[rows], origin, out=buffer[: rows.stop - rows.start])

    def _panel(self, v: np.ndarray) -> np.ndarray | None:
        """`v` padded for omica's own kernel, where that beats BLAS."""
        plain = self.dtype == v.dtype and self.array.flags.c_contiguous
        if not plain or self.array.size < _KERNEL_FROM or v.shape[1] > 2 * PANEL:
            return None
        panel = aligned_zeros((round_up(len(v), kernels.BLOCK), round_up(v.shape[1], PANEL)), v.dtype)
        panel[: len(v), : v.shape[1]] = v
        return panel

    def _products(
        self, task: slice, mean: np.ndarray, panel: np.ndarray, *, with_gram: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, (p, width) = self.array[task], panel.shape
        shapes = (_KERNEL_ROWS, p), (round_up(len(rows), _KERNEL_ROWS), width), (p * with_gram, width)
        tile, scores, gram = (aligned_zeros(shape, panel.dtype) for shape in shapes)
        kernels.products(rows, mean.astype(panel.dtype), panel, tile, scores, gram)
        return scores[: len(rows)], gram

    def moments(self) -> Moments:
        def of_task(task: slice) -> Moments:
            origin = self.array[task.start].astype(np.float64)
            sums, squares = np.zeros_like(origin), np.zeros_like(origin)
            for rows in self._tiles(task):
                tile = self.array[rows]
                dense_sums(np.ascontiguousarray(tile, exact_float_dtype(tile)), origin, sums, squares)
            return Moments.from_sums(task.stop - task.start, origin, sums, squares)

        return functools.reduce(operator.add, self.workers.map(of_task, self._tasks))

    def count_nonfinite(self) -> np.ndarray:
        return self.workers.sum(lambda task: (~np.isfinite(self.array[task])).sum(axis=0), self._tasks)

    def row_sums(self) -> np.ndarray:
        tiles = [rows for task in self._tasks for rows in self._tiles(task)]
        return np.concatenate(self.workers.map(lambda rows: np.nansum(self.array[rows], 1, float), tiles))

    def rows(self, index: np.ndarray) -> np.ndarray:
        return self.array if len(index) == self.shape[0] else self.array[index]

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        if self._is_wide:
            total = self.workers.sum(
                lambda genes: self._centred_band(genes, mean, v.dtype) @ v[genes], self._bands
            )
            return total.astype(dtype or v.dtype, copy=False)
        out = np.empty((self.shape[0], v.shape[1]), dtype or v.dtype)
        panel = self._panel(v)

        def fill(task: slice) -> None:
            if panel is not None:
                out[task] = self._products(task, mean, panel, with_gram=False)[0][:, : v.shape[1]]
                return
            for rows, tile in self._centred(task, mean, v.dtype):
                np.matmul(tile, v, out=out[rows])

        self.workers.map(fill, self._tasks)
        return out

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        if self._is_wide:
            parts = self.workers.map(
                lambda genes: self._centred_band(genes, mean, u.dtype).T @ u, self._bands
            )
            return np.concatenate(parts, dtype=np.float64)

        def of_task(task: slice) -> np.ndarray:
            parts = (u[rows].T @ tile for rows, tile in self._centred(task, mean, u.dtype))
            return functools.reduce(operator.iadd, parts)

        return self.workers.sum(of_task, self._tasks).T

    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        if self._is_wide:
            return self.transposed_product(mean, self.product(mean, v))
        if (panel := self._panel(v)) is not None:
            total = self.workers.sum(
                lambda task: self._products(task, mean, panel, with_gram=True)[1], self._tasks
            )
            return total[: len(v), : v.shape[1]]

        def of_task(task: slice) -> np.ndarray:
            parts = ((tile @ v).T @ tile for _, tile in self._centred(task, mean, v.dtype))
            return functools.reduce(operator.iadd, parts)

        return self.workers.sum(of_task, self._tasks).T

    def _squares(self, task: slice, mean: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for rows, tile in self._centred(task, mean, np.dtype(np.float64)):
            yield rows, np.square(tile, out=tile)

    def squares_by_gene(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        def of_task(task: slice) -> np.ndarray:
            return np.sum([weights[rows] @ squares for rows, squares in self._squares(task, mean)], axis=0)

        return self.workers.sum(of_task, self._tasks)

    def squares_by_row(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        def of_task(task: slice) -> np.ndarray:
            return np.concatenate([squares @ weights for _, squares in self._squares(task, mean)])

        return np.concatenate(self.workers.map(of_task, self._tasks))

    def cross_products(self, mean: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        origin = mean.astype(dtype)

        def of_rows(rows: slice) -> np.ndarray:
            centred = np.subtract(self.array[rows], origin, dtype=dtype)
            return centred.T @ centred

        with np.errstate(invalid="ignore", over="ignore"):
            return origin, self.workers.sum(of_rows, slices(self.shape[0], 4096))
