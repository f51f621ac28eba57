"""A matrix that is sliced into tiles: in an HDF5 file or a zarr store, or in memory for a single pass."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from .._log import progress
from .._workers import Workers
from .blocked import BlockedMatrix, Tile
from .memory import as_block, join, take_genes, without_zeros
from .sparse import take_rows
from .transform import Transform, transformed

#: Stored values in a tile. Twice as many would no longer come from memory that the allocator reuses.
TILE_VALUES = 2**22
#: With more genes, what each tile costs per gene weighs more than that, and tiles are twice as large.
_MANY_GENES = 10_000
#: Rows in up to this many runs are read on their own, and not with the tiles around them.
_FEW_RUNS = 8
#: The tiles that are in memory at a time, however many threads there are.
_TILES_AT_ONCE = 4
#: The results of so many tiles wait to be added up, and fewer if each is a Gram matrix or the tile itself.
_RESULTS_HELD, _LARGE_RESULTS_HELD = 8, 2


def is_on_disk(data: Any) -> bool:
    return isinstance(data, CSRDataset | CSCDataset) or type(data).__module__.split(".")[0] in (
        "h5py",
        "zarr",
    )


def tile_cuts(data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Tiles that follow the layout on disk, so that a pass reads nothing twice."""
    n, p = data.shape
    if isinstance(data, CSRDataset | CSCDataset) or sparse.issparse(data):
        indptr = data.indptr if sparse.issparse(data) else data.group["indptr"][:]
        size = TILE_VALUES * (2 if p > _MANY_GENES else 1)
        inner = np.searchsorted(indptr, np.arange(size, indptr[-1], size))
        major = np.unique(np.r_[0, inner, len(indptr) - 1])
        return (major, np.array([0, p])) if data.format == "csr" else (np.array([0, n]), major)
    chunk_rows, chunk_columns = getattr(data, "chunks", None) or (1, p)
    height = max(TILE_VALUES // max(p * chunk_rows, 1), 1) * chunk_rows
    width = max(8 * TILE_VALUES // (min(height, max(n, 1)) * max(chunk_columns, 1)), 1) * max(
        chunk_columns, 1
    )
    return np.r_[0:n:height, n], np.r_[0:p:width, p]


def _range_of(array: Any, span: slice) -> Any:
    if not isinstance(array, h5py.Dataset):
        return array[span]
    # Indexing would hold the GIL while it reads. `read_direct` frees objects of its own right after the read,
    # and a Ctrl-C that came meanwhile is lost in their callbacks.
    out = np.empty((span.stop - span.start, *array.shape[1:]), array.dtype)
    if out.size:
        in_file, in_memory = array.id.get_space(), h5py.h5s.create_simple(out.shape)
        in_file.select_hyperslab((span.start, 0)[: out.ndim], out.shape)
        memory_type = h5py.h5t.py_create(out.dtype)
        array.id.read(in_memory, in_file, out, memory_type)
    return out


class _CsrRows:
    """The rows of a CSR matrix. SciPy would copy their values, and anndata would check them at every pass."""

    def __init__(self, data: Any) -> None:
        self._width, self._dtype = data.shape[1], data.dtype.newbyteorder("=")
        #: The ranges whose entries are known to be in order. Finding out takes a pass.
        self._in_order: set[tuple[int, int]] = set()
        self._all_in_order = sparse.issparse(data) and data.has_canonical_format
        if sparse.issparse(data):
            self._values, self._indices, self._indptr = data.data, data.indices, data.indptr
        else:
            self._values, self._indices = data.group["data"], data.group["indices"]
            self._indptr = data.group["indptr"][:]
        # Other programs write unsigned or shorter indices, which SciPy does not take.
        self._index_dtype = np.int64 if self._indices.dtype.itemsize == 8 else np.int32

    def take(self, rows: slice) -> Any:
        part = sparse.csr_array((rows.stop - rows.start, self._width), dtype=self._dtype)
        stored = slice(int(self._indptr[rows.start]), int(self._indptr[rows.stop]))
        part.data = _range_of(self._values, stored).astype(self._dtype, copy=False)
        part.indices = _range_of(self._indices, stored).astype(self._index_dtype, copy=False)
        part.indptr = (self._indptr[rows.start : rows.stop + 1] - stored.start).astype(self._index_dtype)
        if self._all_in_order or (rows.start, rows.stop) in self._in_order or part.has_canonical_format:
            part.has_canonical_format = True
            self._in_order.add((rows.start, rows.stop))
        return part


def _is_plain_hdf5(data: Any) -> bool:
    stored = data.group["data"] if isinstance(data, CSRDataset | CSCDataset) else data
    return isinstance(stored, h5py.Dataset) and stored.compression is None


class DiskMatrix(BlockedMatrix):
    def __init__(
        self, data: Any, workers: Workers, genes: np.ndarray | None = None, transform: Transform | None = None
    ) -> None:
        data = data if is_on_disk(data) else take_genes(data, None)
        super().__init__(data.dtype, *tile_cuts(data), genes, transform)
        self.data, self.workers, self.is_slow = data, workers, not _is_plain_hdf5(data)
        self._csr = _CsrRows(data) if getattr(data, "format", None) == "csr" else None

    def _read(self, tile: Tile, may_be_sparse: bool = False) -> Any:
        if self._csr is not None:
            stored = self._csr.take(tile.rows)
        elif tile.stored == slice(0, len(self.genes)):
            stored = _range_of(self.data, tile.rows)
        else:
            stored = self.data[tile.rows, tile.stored]
        chosen = take_genes(stored, self.genes[tile.stored])
        if may_be_sparse and self.transform is not None:
            chosen = without_zeros(chosen, self.workers)
        return transformed(chosen, self.transform, tile.rows)

    def rows(self, index: np.ndarray) -> Any:
        if is_on_disk(self.data):
            runs = np.split(index, np.flatnonzero(np.diff(index) > 1) + 1)
            if (
                self._sample is not None
                or len(runs) > _FEW_RUNS
                or len(index) > 2 * self._stripes[0].stop
                or len(self._bands) > 1
                or not len(index)
            ):
                return super().rows(index)
            tiles = [Tile(slice(int(run[0]), int(run[-1]) + 1), *self._bands[0]) for run in runs]
            return join(
                [
                    [as_block(self._read(tile), self.workers).rows(run - run[0])]
                    for tile, run in zip(tiles, runs, strict=True)
                ]
            )
        chosen = self.data if len(index) == self.shape[0] else take_rows(self.data, index)
        chosen = transformed(take_genes(chosen, self.genes), self.transform, index)
        return sparse.csr_array(chosen) if sparse.issparse(chosen) else chosen

    def read(self) -> Iterator[tuple[Tile, Any]]:
        """Each tile with its values."""
        tiles = [tile for row in self._tiles("rows") for tile in row]
        return self._each(lambda tile: (tile, self._read(tile)), tiles, _LARGE_RESULTS_HELD)

    def _each(self, task: Callable[[Tile], Any], tiles: list[Tile], held: int) -> Iterator[Any]:
        """One thread reads while others compute. Threads without a tile of their own help those with one."""
        with progress("reading", "blocks", len(tiles)) as bar:
            for start in range(0, len(tiles), held):
                results = self.workers.map(task, tiles[start : start + held], at_once=_TILES_AT_ONCE)
                bar.update(len(results))
                while results:
                    yield results.pop(0)

    def _fold(
        self, task: Callable[..., Any], groups: list[list[Tile]], arguments: Callable[[Tile], tuple]
    ) -> Iterator[Any]:
        def of_tile(tile: Tile) -> Any:
            values = self._read(tile, may_be_sparse=True)
            return task(as_block(values, self.workers), *arguments(tile))

        makes_gram = self._gram_dtype is not None
        held = _LARGE_RESULTS_HELD if makes_gram else _RESULTS_HELD
        results = self._each(of_tile, [tile for tiles in groups for tile in tiles], held)
        for tiles in groups:
            yield functools.reduce(operator.add, (next(results) for _ in tiles))
