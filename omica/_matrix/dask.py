"""A Dask array of dense or sparse blocks. Every pass is one `compute` on the user's active scheduler."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._workers import Workers
from .blocked import BlockedMatrix, Tile
from .memory import as_block, join, take_genes
from .transform import Transform, transformed

#: Small blocks are handled together, since a task may return a Gram matrix: up to this many rows and entries.
_TASK_ROWS, _TASK_ENTRIES = 2**15, 2**25
#: Sparse blocks are taken to store one entry in this many.
_SPARSITY = 8


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "chunks")


def _run(
    task: Callable[..., Any],
    grid: list[list[Any]],
    masks: list[np.ndarray],
    transform: Transform | None,
    *arguments: Any,
) -> Any:
    chosen = [[take_genes(block, mask) for block, mask in zip(row, masks, strict=True)] for row in grid]
    return task(as_block(transformed(join(chosen), transform), Workers()), *arguments)


def _between(cuts: np.ndarray, span: slice) -> list[int]:
    """The blocks in a span that are not empty."""
    return np.flatnonzero((cuts[:-1] >= span.start) & (cuts[1:] <= span.stop) & (np.diff(cuts) > 0)).tolist()


class DaskMatrix(BlockedMatrix):
    def __init__(self, array: Any, genes: np.ndarray | None, transform: Transform | None) -> None:
        self._blocks = array.to_delayed()
        self._row_cuts, self._column_cuts = rows, columns = [np.cumsum([0, *sizes]) for sizes in array.chunks]
        n, p = array.shape
        most_rows = _TASK_ENTRIES * (_SPARSITY if issparse(array._meta) else 1) // max(p, 1)
        # Blocks side by side are joined if that is far less than the whole matrix.
        if np.diff(rows).max() <= min(2 * most_rows, n - 1):
            columns = np.array([0, p])
        height, cuts = min(_TASK_ROWS, most_rows, n // 4), [0]
        for start, stop in pairwise(rows):
            if stop - cuts[-1] > height:
                cuts.append(start)
        super().__init__(array.dtype, [*cuts, n], columns, genes, transform)

    def _stacked(self, parts: list[Any], width: int, dtype: Any) -> Any:
        import dask.array

        heights = [rows.stop - rows.start for rows in self._stripes]
        blocks = [
            dask.array.from_delayed(part.astype(dtype), (height, width), dtype)
            for part, height in zip(parts, heights, strict=True)
        ]
        return dask.array.concatenate(blocks)

    def lazy_product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype) -> Any:
        return self._stacked(self._sums(*self._product_tasks(mean, v, dtype)), v.shape[1], dtype)

    def lazy_map_rows(self, task: Callable[..., np.ndarray], width: int, *arguments: Any) -> Any:
        if len(self._bands) > 1:
            return self.map_rows(task, *arguments)
        return self._stacked(self._sums(*self._row_tasks(task, arguments)), width, np.float32)

    def _fold(
        self, task: Callable[..., Any], groups: list[list[Tile]], arguments: Callable[[Tile], tuple]
    ) -> Iterator[Any]:
        import dask

        with warnings.catch_warnings():
            # The thin factor travels in the graph. Scattered, it would be lost with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            results = list(dask.compute(*self._sums(task, groups, arguments)))
        while results:
            yield results.pop(0)

    def _sums(
        self, task: Callable[..., Any], groups: list[list[Tile]], arguments: Callable[[Tile], tuple]
    ) -> list[Any]:
        """What `_fold` gives, not yet computed."""
        import dask

        shared: dict[int, tuple[Any, Any]] = {}

        def once(value: Any) -> Any:
            """An array that many tasks need goes into the graph only once."""
            if isinstance(value, np.ndarray) and id(value) not in shared:
                shared[id(value)] = value, dask.delayed(value, traverse=False)
            return shared[id(value)][1] if id(value) in shared else value

        masks = [self.genes[a:b] for a, b in pairwise(self._column_cuts)]

        def of_tile(tile: Tile) -> Any:
            columns = [j for j in _between(self._column_cuts, tile.stored) if masks[j].any()]
            grid = [[self._blocks[i, j] for j in columns] for i in _between(self._row_cuts, tile.rows)]
            transform = self.transform and dask.delayed(self.transform.of_rows(tile.rows), traverse=False)
            return dask.delayed(_run)(
                task, grid, [once(masks[j]) for j in columns], transform, *map(once, arguments(tile))
            )

        def total(parts: list[Any]) -> Any:
            half = len(parts) // 2
            return dask.delayed(operator.add)(total(parts[:half]), total(parts[half:])) if half else parts[0]

        return [total(list(map(of_tile, tiles))) for tiles in groups]
