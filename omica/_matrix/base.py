"""What whitening asks of the big matrix, whatever its storage."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._workers import Workers, slices

#: Up to this many entries, passes are cheap: they run in float64 and to a tight tolerance.
SMALL = 2e7
#: Rows that must be put together from columns are read in blocks of this many entries.
_ENTRIES_AT_ONCE = 2**26
#: Enough to be worth a thread's while, and few enough that their copy is small.
_ROWS_PER_TASK = 1024


@dataclass(frozen=True)
class Moments:
    """Per gene: the mean, and the sum of squared deviations from it."""

    n: int
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def from_sums(cls, n: int, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> Moments:
        with np.errstate(invalid="ignore", over="ignore"):
            return cls(n, origin + sums / n, np.maximum(squares - sums**2 / n, 0))

    def __add__(self, other: Moments) -> Moments:
        n = self.n + other.n
        with np.errstate(invalid="ignore", over="ignore"):
            gap = other.mean - self.mean
            squares = self.squares + other.squares + gap**2 * (self.n * other.n / n)
            return Moments(n, self.mean + gap * (other.n / n), squares)

    def of_genes(self, genes: slice) -> Moments:
        return Moments(self.n, self.mean[genes], self.squares[genes])

    @property
    def variance(self) -> np.ndarray:
        return self.squares / self.n


@dataclass(frozen=True)
class ByRow:
    """An argument of `map_rows` with an entry for each row. A task gets those of its own rows."""

    values: np.ndarray


def for_rows(arguments: tuple, rows: slice | np.ndarray) -> list:
    return [ByRow(one.values[rows]) if isinstance(one, ByRow) else one for one in arguments]


class Matrix(ABC):
    """Observations × genes. Products are of the centred matrix, in the dtype of the dense factor."""

    shape: tuple[int, int]
    dtype: np.dtype
    in_memory = True
    #: Whether `rows` gives the very values that its products are made of.
    rows_are_exact = True

    def plan_first_pass(self, rows: np.ndarray, *, whitening: bool) -> None:  # noqa: B027
        """Say what will be asked after the moments or the sums, so that one pass can answer it all."""

    @property
    def has_gram(self) -> bool:
        """Whether `gram_product` needs no pass over the data."""
        return False

    @property
    def max_rank(self) -> int:
        """Once centred."""
        return self.shape[0] - 1

    @abstractmethod
    def moments(self) -> Moments: ...

    @abstractmethod
    def count_nonfinite(self) -> np.ndarray:
        """NaN and infinite values per gene."""

    @abstractmethod
    def row_sums(self) -> np.ndarray:
        """In float64, without the NaN."""

    @abstractmethod
    def rows(self, index: np.ndarray) -> Any:
        """The rows at the sorted `index`, as a NumPy or CSR array."""

    @abstractmethod
    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        """(X − mean) @ v, stored as `dtype` if one is given."""

    @abstractmethod
    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        """(X − mean).T @ u"""

    @abstractmethod
    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        """(X − mean).T @ (X − mean) @ v"""

    def both_products(
        self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        """`product` and `gram_product`, in one pass where the storage gains by that."""
        return self.product(mean, v, dtype), self.gram_product(mean, v)

    def of_rows(self, index: np.ndarray) -> Matrix | None:
        """The rows at the sorted `index` as a matrix, where that is cheaper than a copy of their `rows`."""
        return None

    def squares_by_gene(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """weights @ (X − mean)². Only the matrices that can be a sample have this and the next."""
        raise NotImplementedError

    def squares_by_row(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(X − mean)² @ weights"""
        raise NotImplementedError

    def map_rows(self, task: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """`task(rows, *arguments)` for blocks of whole rows, stacked. The rows are a NumPy or CSR array."""
        n, p = self.shape
        height = max(_ENTRIES_AT_ONCE // p, 1)
        blocks = (np.arange(start, min(start + height, n)) for start in range(0, n, height))
        return np.concatenate([task(self.rows(block), *for_rows(arguments, block)) for block in blocks])

    def lazy_map_rows(self, task: Callable[..., np.ndarray], width: int, *arguments: Any) -> Any:
        """`map_rows`, left to be computed later where the storage can do that. It gives float32 columns."""
        return self.map_rows(task, *arguments)

    def lazy_product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype) -> Any:
        """`product`, left to be computed later where the storage can do that."""
        return self.product(mean, v, dtype)

    def covariation(self, u: np.ndarray) -> tuple[Moments, np.ndarray]:
        """The moments, and (X − its mean).T @ u. A gene with NaN spoils only its own row."""
        moments = self.moments()
        with np.errstate(invalid="ignore", over="ignore"):
            # Float32 is twice as fast, and exact enough unless a mean dwarfs its spread.
            rough = (
                u.dtype == self.dtype == np.float32 and not (moments.mean**2 > 100 * moments.variance).any()
            )
            return moments, self.transposed_product(moments.mean, u if rough else u.astype(np.float64))


class Block(Matrix):
    """A matrix in memory, which may be part of a larger one."""

    workers: Workers

    def map_rows(self, task: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        def of_piece(piece: slice) -> np.ndarray:
            return task(self.rows(np.arange(piece.start, piece.stop)), *for_rows(arguments, piece))

        n = self.shape[0]
        height = min(_ROWS_PER_TASK, n // self.workers.count + 1)
        return np.concatenate(self.workers.map(of_piece, slices(n, height)))

    @abstractmethod
    def cross_products(self, mean: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """An origin, and the upper triangle of (X − origin).T @ (X − origin) to the precision of `dtype`."""


def float_dtype(dtype: Any) -> np.dtype:
    """The dtype of results: float64 for float64 data, else float32."""
    dtype = np.dtype(dtype)
    return np.dtype(np.float64 if dtype.kind == "f" and dtype.itemsize > 4 else np.float32)


def exact_float_dtype(values: np.ndarray) -> np.dtype:
    """The smallest of the kernels' two dtypes that holds the values."""
    if values.dtype.kind in "iu" and values.size and max(int(values.max()), -int(values.min())) > 2**24:
        return np.dtype(np.float64)
    return float_dtype(values.dtype)
