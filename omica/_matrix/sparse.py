"""A SciPy sparse matrix in memory. The mean is taken off the products, so the zeros stay zeros."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import sparse as kernels
from .._kernels.moments import sparse_sums
from .._kernels.simd import PANEL, aligned_zeros
from .._workers import Workers, round_up, slices
from .base import Block, Moments, exact_float_dtype, float_dtype
from .dense import DenseMatrix

#: From this share of stored values, BLAS on the dense rows is the faster way to a Gram matrix.
_NEARLY_DENSE = 0.3


def _n_panels(width: int) -> int:
    return round_up(width, PANEL) // PANEL


def _columns_of(number: int) -> slice:
    return slice(number * PANEL, (number + 1) * PANEL)


def _panel(dense: np.ndarray, number: int) -> np.ndarray:
    """One group of `PANEL` columns. The last group is padded with zeros."""
    columns = dense[:, _columns_of(number)]
    panel = aligned_zeros((len(dense), PANEL), dense.dtype)
    panel[:, : columns.shape[1]] = columns
    return panel


def _centring_panels(mean: np.ndarray, v: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each panel of `v`, with the offset that takes the mean off its product."""
    panels = [_panel(v, number) for number in range(_n_panels(v.shape[1]))]
    return [(panel, (-mean @ panel).astype(v.dtype)) for panel in panels]


def sparse_rows(dense: np.ndarray) -> Any:
    """CSR of floats. SciPy's own conversion is slower."""
    n, p = dense.shape
    stored = np.flatnonzero(dense != 0)
    starts = np.arange(n + 1) * p
    indptr = np.searchsorted(stored, starts)
    values = dense.ravel()[stored]
    stored -= np.repeat(starts[:-1], np.diff(indptr))
    kind = np.int32 if dense.size < 2**31 else np.int64
    arrays = values.astype(float_dtype(values.dtype), copy=False), stored.astype(kind), indptr.astype(kind)
    csr = sparse.csr_array(arrays, dense.shape)
    csr.has_canonical_format = True
    return csr


def take_rows(array: Any, index: np.ndarray) -> Any:
    """SciPy forgets that the entries are in order, and would take a pass to find out."""
    part = array[index]
    if sparse.issparse(array):
        part.has_canonical_format = array.has_canonical_format
    return part


def take_columns(csr: Any, mask: np.ndarray, workers: Workers) -> Any:
    """SciPy's indexing does the same on one thread, in twice the time."""
    tasks, kind = slices(csr.shape[0], csr.shape[0] * 2**19 // max(csr.nnz, 1) + 1), csr.indices.dtype
    place, indptr = (
        np.where(mask, mask.cumsum() - 1, -1).astype(kind),
        np.zeros(csr.shape[0] + 1, csr.indptr.dtype),
    )

    def rows_of(pointers: np.ndarray, task: slice) -> np.ndarray:
        return pointers[task.start : task.stop + 1]

    workers.map(
        lambda task: kernels.count_kept(rows_of(csr.indptr, task), csr.indices, mask, indptr[1:][task]), tasks
    )
    np.cumsum(indptr, out=indptr)
    indices, data = np.empty(indptr[-1], kind), np.empty(indptr[-1], csr.dtype)

    def copy_kept(task: slice) -> None:
        stored, kept = (slice(*rows_of(pointers, task)[[0, -1]]) for pointers in (csr.indptr, indptr))
        kernels.copy_kept(csr.indices[stored], csr.data[stored], place, indices[kept], data[kept])

    workers.map(copy_kept, tasks)
    part = sparse.csr_array((data, indices, indptr), (csr.shape[0], int(mask.sum())))
    part.has_canonical_format = csr.has_canonical_format
    return part


class SparseMatrix(Block):
    def __init__(self, array: Any, workers: Workers) -> None:
        # SciPy's constructor would copy the values of a tile, since they are part of a larger array.
        csr = copy.copy(array) if isinstance(array, sparse.csr_array) else sparse.csr_array(array)
        # The original remembers this, so that a matrix is scanned only once.
        csr.has_canonical_format = (
            array.has_canonical_format if array.format == "csr" else csr.has_canonical_format
        )
        csr.data = np.ascontiguousarray(csr.data, exact_float_dtype(csr.data))
        if not csr.has_canonical_format:
            csr = csr.copy()
            csr.sum_duplicates()
        self._whole, self.workers, self.dtype = csr, workers, array.dtype
        self._choose(np.arange(csr.shape[0]))

    def _choose(self, index: np.ndarray) -> None:
        self._index = index
        self._spans = np.column_stack([self._whole.indptr[index], self._whole.indptr[index + 1]])
        self.shape = n, p = len(index), self._whole.shape[1]
        stored = int(np.diff(self._spans).sum())
        # A task's partial result has a row per gene, so it must hold enough values to be worth that.
        values_per_task = max(min(stored // 8, 2**20), min(stored // 4, 200 * p), 2**16)
        self._tasks = slices(n, n * values_per_task // max(stored, 1) + 1)

    def of_rows(self, index: np.ndarray) -> SparseMatrix:
        part = copy.copy(self)
        part._choose(self._index[index])
        return part

    def _arrays(self, task: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._spans[task], self._whole.indices, self._whole.data

    def moments(self) -> Moments:
        def of_task(task: slice) -> Moments:
            spans, indices, data = self._arrays(task)
            table = aligned_zeros((self.shape[1], 4), np.float64)
            first_row = slice(*spans[0])
            table[indices[first_row], 0] = data[first_row]
            sparse_sums(spans, indices, data, table)
            origin, sums, squares, stored = table.T
            n = task.stop - task.start
            with np.errstate(invalid="ignore", over="ignore"):
                zeros = (n - stored) * origin
                return Moments.from_sums(n, origin, sums - zeros, squares + zeros * origin)

        return functools.reduce(operator.add, self.workers.map(of_task, self._tasks))

    def count_nonfinite(self) -> np.ndarray:
        csr = self.rows(np.arange(self.shape[0]))
        return np.bincount(csr.indices[~np.isfinite(csr.data)], minlength=self.shape[1])

    def _weighted_squares(
        self, mean: np.ndarray, row_weights: np.ndarray, gene_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        by_row = np.empty(self.shape[0])

        def of_task(task: slice) -> np.ndarray:
            part = np.zeros(self.shape[1])
            kernels.weighted_squares(
                *self._arrays(task), mean, row_weights[task], gene_weights, by_row[task], part
            )
            return part

        by_gene = self.workers.sum(of_task, self._tasks)
        return by_row + mean**2 @ gene_weights, by_gene + mean**2 * row_weights.sum()

    def squares_by_gene(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._weighted_squares(mean, weights, np.zeros(self.shape[1]))[1]

    def squares_by_row(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._weighted_squares(mean, np.zeros(self.shape[0]), weights)[0]

    def row_sums(self) -> np.ndarray:
        out = np.zeros(self.shape[0])
        self.workers.map(lambda task: kernels.row_sums(*self._arrays(task)[::2], out[task]), self._tasks)
        return out

    def rows(self, index: np.ndarray) -> Any:
        return (
            self._whole if len(index) == self._whole.shape[0] else take_rows(self._whole, self._index[index])
        )

    def _times_panel(self, task: slice, panel: np.ndarray, offset: np.ndarray) -> np.ndarray:
        scores = aligned_zeros((task.stop - task.start, PANEL), panel.dtype)
        kernels.product(*self._arrays(task), panel, offset, scores)
        return scores

    def _summed_over_rows(
        self, mean: np.ndarray, width: int, panel_of: Callable[[int, slice], np.ndarray]
    ) -> np.ndarray:
        """(X − mean).T @ a factor, of which `panel_of(number, task)` gives one panel for some rows."""
        out = np.empty((self.shape[1], width))

        def of_task(number: int, task: slice) -> np.ndarray:
            panel = panel_of(number, task)
            part = aligned_zeros((self.shape[1] + 1, PANEL), panel.dtype)
            kernels.transposed_product(*self._arrays(task), panel, part)
            return part

        def fill(number: int) -> None:
            own = out[:, _columns_of(number)]
            total = self.workers.sum(functools.partial(of_task, number), self._tasks)[:, : own.shape[1]]
            np.subtract(total[:-1], np.outer(mean, total[-1]), out=own)

        self.workers.map(fill, range(_n_panels(width)))
        return out

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        out = np.empty((self.shape[0], v.shape[1]), dtype or v.dtype)
        panels = _centring_panels(mean, v)

        def fill(task: slice) -> None:
            for number, panel in enumerate(panels):
                own = out[task, _columns_of(number)]
                own[:] = self._times_panel(task, *panel)[:, : own.shape[1]]

        self.workers.map(fill, self._tasks)
        return out

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self._summed_over_rows(mean, u.shape[1], lambda number, task: _panel(u[task], number))

    def gram_product(self, mean: np.ndarray, v: np.ndarray, keep: np.ndarray | None = None) -> np.ndarray:
        panels = _centring_panels(mean, v)

        def scores_of(number: int, task: slice) -> np.ndarray:
            scores = self._times_panel(task, *panels[number])
            if keep is not None:
                own = keep[task, _columns_of(number)]
                own[:] = scores[:, : own.shape[1]]
            return scores

        return self._summed_over_rows(mean, v.shape[1], scores_of)

    def both_products(
        self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = np.empty((self.shape[0], v.shape[1]), dtype)
        return scores, self.gram_product(mean, v, keep=scores)

    def cross_products(self, mean: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        (n, p), step = self.shape, self.workers.count
        csr = self.rows(np.arange(n))
        if csr.nnz > _NEARLY_DENSE * n * p:
            return DenseMatrix(csr.toarray(), self.workers).cross_products(mean, dtype)
        out = np.zeros((p, p))
        for rows in slices(n, n * 2**19 // max(csr.nnz, 1) + 1):
            indptr = csr.indptr[rows.start : rows.stop + 1]
            starts, tails = np.zeros(p + 2, np.intp), np.empty((indptr[-1] - indptr[0], 2), indptr.dtype)
            kernels.locate_columns(indptr, csr.indices, starts, tails)
            add = functools.partial(kernels.add_upper_gram, csr.indices, csr.data, starts, tails)
            self.workers.map(lambda first, add=add: add(first, step, out), range(step))  # type: ignore[misc]
        return np.zeros(p), out
