"""A SciPy sparse matrix in memory. The mean is taken off the products, so the zeros stay zeros."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import sparse as kernels
from .._kernels.moments import sparse_sums
from .._kernels.simd import PANEL, aligned_zeros
from .._workers import Workers, slices
from .base import Block, Moments, exact_float_dtype
from .dense import DenseMatrix

#: From this share of stored values, BLAS on the dense rows is the faster way to a Gram matrix.
_NEARLY_DENSE = 0.3


def _panels(dense: np.ndarray) -> list[tuple[slice, np.ndarray]]:
    """The columns in groups of `PANEL`, the last group padded with zeros."""
    panels = []
    for start in range(0, dense.shape[1], PANEL):
        columns = slice(start, min(start + PANEL, dense.shape[1]))
        panel = aligned_zeros((len(dense), PANEL), dense.dtype)
        panel[:, : columns.stop - start] = dense[:, columns]
        panels.append((columns, panel))
    return panels


def take_rows(csr: Any, index: np.ndarray) -> Any:
    part = csr[index]
    part.has_canonical_format = csr.has_canonical_format
    return part


def take_columns(csr: Any, mask: np.ndarray, workers: Workers) -> Any:
    """SciPy's indexing does the same on one thread, in twice the time."""
    tasks, kind = slices(csr.shape[0], csr.shape[0] * 2**21 // max(csr.nnz, 1) + 1), csr.indices.dtype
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
        csr = sparse.csr_array(array)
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

    def product(self, mean: np.ndarray, v: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
        out = np.empty((self.shape[0], v.shape[1]), dtype or v.dtype)
        panels = [(columns, panel, (-mean @ panel).astype(v.dtype)) for columns, panel in _panels(v)]

        def fill(job: tuple[tuple[slice, np.ndarray, np.ndarray], slice]) -> None:
            (columns, panel, offset), task = job
            part = np.empty((task.stop - task.start, PANEL), v.dtype)
            kernels.product(*self._arrays(task), panel, offset, part)
            out[task, columns] = part[:, : columns.stop - columns.start]

        self.workers.map(fill, itertools.product(panels, self._tasks))
        return out

    def transposed_product(self, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
        def of_task(task: slice) -> np.ndarray:
            parts = []
            for _, panel in _panels(u[task]):
                parts.append(aligned_zeros((self.shape[1], PANEL), u.dtype))
                kernels.transposed_product(*self._arrays(task), panel, parts[-1])
            return np.hstack(parts)[:, : u.shape[1]]

        return self.workers.sum(of_task, self._tasks) - np.outer(mean, u.sum(axis=0, dtype=np.float64))

    def gram_product(self, mean: np.ndarray, v: np.ndarray) -> np.ndarray:
        def of_task(panel: np.ndarray, offset: np.ndarray, task: slice) -> np.ndarray:
            # One product after the other, so that each has the cache to itself. The last row is for sums.
            scores = aligned_zeros((task.stop - task.start, PANEL), v.dtype)
            part = aligned_zeros((self.shape[1] + 1, PANEL), v.dtype)
            kernels.product(*self._arrays(task), panel, offset, scores)
            kernels.transposed_product(*self._arrays(task), scores, part)
            part[-1] = np.ones(len(scores), v.dtype) @ scores
            return part

        out = np.empty(v.shape)
        for columns, panel in _panels(v):
            offset = (-mean @ panel).astype(v.dtype)
            total = self.workers.sum(functools.partial(of_task, panel, offset), self._tasks)
            total = total[:, : columns.stop - columns.start]
            out[:, columns] = total[:-1] - np.outer(mean, total[-1])
        return out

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
