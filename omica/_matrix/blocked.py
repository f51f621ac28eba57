"""A matrix that is only ever read one tile at a time. Each tile goes through the in-memory kernels.

Where tiles hold whole rows and genes are few, the pass that finds the moments also keeps the Gram matrix
and a sample of rows. Whitening then reads the data just once more, for the scores.
"""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from .base import SMALL, Block, Matrix, Moments, float_dtype, for_rows
from .memory import join
from .transform import Transform

#: The most genes for which the Gram matrix is kept: 200 MB.
GRAM_GENES = 5000


class Tile(NamedTuple):
    rows: slice
    #: Among the chosen genes.
    columns: slice
    #: Among the stored genes.
    stored: slice


@dataclass
class _FirstPass:
    """What the first pass learns of some tiles, one below the other."""

    moments: Moments
    sampled: list[Any]
    cross: np.ndarray | None
    #: For each tile: its number of rows, its mean, and the origin of its cross products.
    centres: list[tuple[int, np.ndarray, np.ndarray]]

    def __add__(self, other: _FirstPass) -> _FirstPass:
        cross = None if self.cross is None else self.cross + other.cross
        return _FirstPass(
            self.moments + other.moments, self.sampled + other.sampled, cross, self.centres + other.centres
        )

    def gram(self) -> np.ndarray:
        counts, means, origins = map(np.array, zip(*self.centres, strict=True))
        upper = np.triu(np.asarray(self.cross))
        gram = upper + np.triu(upper, 1).T
        with np.errstate(invalid="ignore", over="ignore"):
            for sign, shifts in ((-1, means - origins), (1, means - self.moments.mean)):
                gram += (shifts.T * (sign * counts)) @ shifts
        return gram


def _first_pass(block: Block, rows: np.ndarray, gram_dtype: np.dtype | None) -> _FirstPass:
    moments = block.moments()
    if gram_dtype is None:
        return _FirstPass(moments, [block.rows(rows)], None, [])
    squares = moments.squares[moments.squares > 0]
    in_range = ((squares > 1e-25) & (squares < 1e35)).all()
    origin, cross = block.cross_products(moments.mean, gram_dtype if in_range else np.dtype(np.float64))
    return _FirstPass(moments, [block.rows(rows)], cross, [(moments.n, moments.mean, origin)])


@dataclass
class _Covariation:
    moments: Moments
    products: np.ndarray
    sums: np.ndarray

    def __add__(self, other: _Covariation) -> _Covariation:
        both = self.moments + other.moments
        with np.errstate(invalid="ignore"):
            moved = [
                part.products + np.outer(part.moments.mean - both.mean, part.sums) for part in (self, other)
            ]
        return _Covariation(both, moved[0] + moved[1], self.sums + other.sums)


def _covariation(block: Block, u: np.ndarray) -> _Covariation:
    return _Covariation(*block.covariation(u), u.sum(axis=0, dtype=np.float64))


def _rows(block: Block, index: np.ndarray) -> list[Any]:
    return [block.rows(index)]


def _sums_and_rows(block: Block, index: np.ndarray) -> tuple[np.ndarray, Any]:
    return block.row_sums(), block.rows(index)


def _call(method: str, block: Block, *arguments: Any) -> Any:
    return getattr(block, method)(*arguments)


def _within(index: np.ndarray, rows: slice) -> np.ndarray:
    return index[np.searchsorted(index, rows.start) : np.searchsorted(index, rows.stop)] - rows.start


class BlockedMatrix(Matrix):
    in_memory = False
    #: Whether a read costs more than a few products do. Only then does the Gram matrix pay.
    is_slow = True

    def __init__(
        self,
        dtype: np.dtype,
        row_cuts: Any,
        column_cuts: Any,
        genes: np.ndarray | None,
        transform: Transform | None,
    ) -> None:
        """The cuts run from 0 to the stored size. Tiles without any chosen value are never read."""
        self.genes = np.ones(column_cuts[-1], bool) if genes is None else genes
        before = np.r_[0, np.cumsum(self.genes)].tolist()
        self.shape, self.transform = (int(row_cuts[-1]), before[-1]), transform
        self.dtype = np.dtype(dtype) if transform is None else float_dtype(dtype)
        self._stripes = [slice(int(a), int(b)) for a, b in pairwise(row_cuts) if b > a]
        self._bands = [
            (slice(before[a], before[b]), slice(int(a), int(b)))
            for a, b in pairwise(column_cuts)
            if before[b] > before[a]
        ]
        self._sample_index, self._sample = np.empty(0, int), None
        self._moments: Moments | None = None
        self._gram: np.ndarray | None = None
        self._gram_dtype: np.dtype | None = None

    @abstractmethod
    def _fold(
        self, task: Callable[..., Any], groups: list[list[Tile]], arguments: Callable[[Tile], tuple]
    ) -> Iterator[Any]:
        """One pass. For each group, the sum of `task(block, *arguments(tile))` over its tiles in order."""

    def _tiles(self, by: Literal["rows", "columns"]) -> list[list[Tile]]:
        if by == "rows":
            return [[Tile(rows, *band) for band in self._bands] for rows in self._stripes]
        return [[Tile(rows, *band) for rows in self._stripes] for band in self._bands]

    def _per_gene(self, task: Callable[..., Any], arguments: Callable[[Tile], tuple]) -> list[Any]:
        return list(self._fold(task, self._tiles("columns"), arguments))

    def _joined(self, parts: list[Moments]) -> Moments:
        means, squares = zip(*((part.mean, part.squares) for part in parts), strict=True)
        return Moments(self.shape[0], np.concatenate(means), np.concatenate(squares))

    def plan_first_pass(self, rows: np.ndarray, *, whitening: bool) -> None:
        self._sample_index, (n, p) = rows, self.shape
        if whitening and len(self._bands) == 1 and p <= GRAM_GENES and (self.is_slow or n * p <= SMALL):
            exact = n * p <= SMALL or self.dtype.kind != "f"
            self._gram_dtype = np.dtype(np.float64) if exact else float_dtype(self.dtype)

    @property
    def has_gram(self) -> bool:
        return self._gram is not None

    def _read_first_pass(self) -> Moments:
        found = self._per_gene(
            _first_pass, lambda tile: (_within(self._sample_index, tile.rows), self._gram_dtype)
        )
        self._sample = join([[join([[part] for part in band.sampled]) for band in found]])
        self._gram = None if self._gram_dtype is None else found[0].gram()
        return self._joined([band.moments for band in found])

    def moments(self) -> Moments:
        self._moments = self._moments or self._read_first_pass()
        return self._moments

    def count_nonfinite(self) -> np.ndarray:
        return np.concatenate(self._per_gene(functools.partial(_call, "count_nonfinite"), lambda _: ()))

    def row_sums(self) -> np.ndarray:
        if len(self._bands) > 1 or self._sample is not None or not len(self._sample_index):
            task = functools.partial(_call, "row_sums")
            return np.concatenate(list(self._fold(task, self._tiles("rows"), lambda _: ())))
        parts = self._fold(
            _sums_and_rows, self._tiles("rows"), lambda tile: (_within(self._sample_index, tile.rows),)
        )
        sums, sampled = zip(*parts, strict=True)
        self._sample = join([[rows] for rows in sampled])
        return np.concatenate(sums)

    def rows(self, index: np.ndarray) -> Any:
        if self._sample is not None and np.isin(index, self._sample_index).all():
            whole = len(index) == len(self._sample_index)
            return self._sample if whole else self._sample[np.searchsorted(self._sample_index, index)]
        groups = [tiles for tiles in self._tiles("rows") if len(_within(index, tiles[0].rows))]
        return join(list(self._fold(_rows, groups, lambda tile: (_within(index, tile.rows),))))

    def map_rows(self, task: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        if len(self._bands) > 1:
            return super().map_rows(task, *arguments)
        return np.concatenate(list(self._fold(*self._row_tasks(task, arguments))))

    def _row_tasks(self, task: Callable[..., np.ndarray], arguments: tuple) -> tuple[Any, Any, Any]:
        """The arguments of `_fold` that give `map_rows`, stripe by stripe."""
        return (
            functools.partial(_call, "map_rows"),
            self._tiles("rows"),
            lambda tile: (task, *for_rows(arguments, tile.rows)),
        )

    def _product_tasks(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype) -> tuple[Any, Any, Any]:
        """The arguments of `_fold` that give the product, stripe by stripe."""
        shared = {band[0].start: (mean[band[0]], v[band[0]]) for band in self._bands}
        kept = dtype if len(self._bands) == 1 else None
        return (
            functools.partial(_call, "product"),
            self._tiles("rows"),
            lambda tile: (*shared[tile.columns.start], kept),
        )

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        out = np.empty((self.shape[0], v.shape[1]), dtype or v.dtype)
        for rows, part in zip(
            self._stripes, self._fold(*self._product_tasks(mean, v, out.dtype)), strict=True
        ):
            out[rows] = part
        return out

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        task, parts = functools.partial(_call, "transposed_product"), self._by_stripe(u)
        return np.vstack(self._per_gene(task, lambda tile: (mean[tile.columns], parts[tile.rows.start])))

    def _by_stripe(self, u: np.ndarray) -> dict[int, np.ndarray]:
        return {rows.start: u[rows] for rows in self._stripes}

    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        if self._gram_dtype is not None and v.dtype.itemsize > self._gram_dtype.itemsize:
            self._gram_dtype = v.dtype
            self._read_first_pass()
        if self._gram is not None:
            shift = self.moments().mean - mean
            return self._gram @ v + self.shape[0] * np.outer(shift, shift @ v)
        if len(self._bands) > 1:
            return self.transposed_product(mean, self.product(mean, v))
        return self._per_gene(functools.partial(_call, "gram_product"), lambda _: (mean, v))[0]

    def both_products(
        self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.has_gram or len(self._bands) > 1:
            return super().both_products(mean, v, dtype)
        scores = np.empty((self.shape[0], v.shape[1]), dtype)
        gram = np.zeros(v.shape)
        task = functools.partial(_call, "both_products")
        parts = self._fold(task, self._tiles("rows"), lambda _: (mean, v, dtype))
        for rows, (own_scores, own_gram) in zip(self._stripes, parts, strict=True):
            scores[rows] = own_scores
            gram += own_gram
        return scores, gram

    def covariation(self, u: np.ndarray) -> tuple[Moments, np.ndarray]:
        parts = self._by_stripe(u)
        found = self._per_gene(_covariation, lambda tile: (parts[tile.rows.start],))
        return self._joined([band.moments for band in found]), np.vstack([band.products for band in found])
