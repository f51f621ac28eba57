"""A matrix in an HDF5 file or a zarr store, dense or as anndata's sparse datasets."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from anndata.abc import CSCDataset, CSRDataset

from .._log import progress
from .._workers import Workers
from .blocked import BlockedMatrix, Tile
from .memory import as_block, take_genes

#: Stored values in a tile.
TILE_VALUES = 2**23


def is_on_disk(data: Any) -> bool:
    return isinstance(data, CSRDataset | CSCDataset) or type(data).__module__.split(".")[0] in (
        "h5py",
        "zarr",
    )


def tile_cuts(data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Tiles that follow the layout on disk, so that a pass reads nothing twice."""
    n, p = data.shape
    if isinstance(data, CSRDataset | CSCDataset):
        indptr = data.group["indptr"][:]
        inner = np.searchsorted(indptr, np.arange(TILE_VALUES, indptr[-1], TILE_VALUES))
        major = np.unique(np.r_[0, inner, len(indptr) - 1])
        return (major, np.array([0, p])) if data.format == "csr" else (np.array([0, n]), major)
    chunk_rows, chunk_columns = data.chunks or (1, p)
    height = max(TILE_VALUES // max(p * chunk_rows, 1), 1) * chunk_rows
    width = max(8 * TILE_VALUES // (min(height, max(n, 1)) * max(chunk_columns, 1)), 1) * max(
        chunk_columns, 1
    )
    return np.r_[0:n:height, n], np.r_[0:p:width, p]


class DiskMatrix(BlockedMatrix):
    def __init__(self, data: Any, workers: Workers, genes: np.ndarray | None = None) -> None:
        super().__init__(data.dtype, *tile_cuts(data), genes)
        self.data, self.workers = data, workers

    def _read(self, tile: Tile) -> Any:
        whole_rows = tile.stored == slice(0, self.data.shape[1])
        stored = self.data[tile.rows] if whole_rows else self.data[tile.rows, tile.stored]
        return take_genes(stored, self.genes[tile.stored])

    def read(self, tiles: list[Tile] | None = None) -> Iterator[tuple[Tile, Any]]:
        """Each tile with its values. The next one is read meanwhile."""
        tiles = [tile for row in self._tiles("rows") for tile in row] if tiles is None else tiles
        with ThreadPoolExecutor(1) as reader, progress("reading", "blocks", len(tiles)) as bar:
            coming = reader.submit(self._read, tiles[0]) if tiles else None
            for at, tile in enumerate(tiles):
                values = coming.result()  # type: ignore[union-attr]
                coming = reader.submit(self._read, tiles[at + 1]) if at + 1 < len(tiles) else None
                yield tile, values
                bar.update()

    def _fold(
        self, task: Callable[..., Any], groups: list[list[Tile]], arguments: Callable[[Tile], tuple]
    ) -> Iterator[Any]:
        blocks = self.read([tile for tiles in groups for tile in tiles])
        results = (task(as_block(values, self.workers), *arguments(tile)) for tile, values in blocks)
        for tiles in groups:
            yield functools.reduce(operator.add, (next(results) for _ in tiles))
