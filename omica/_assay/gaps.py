"""Filling missing values from a low-rank model and a detection curve.

A gap is filled with its expectation, given the model's prediction and given that it is missing. A strong gene
that a whole group lacks has no measured value to predict from. Its gaps are no accident, and are held at the
detection limit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy

from .._kernels.gaps import squared_errors
from .._matrix import as_matrix
from .._matrix.sampling import INTERNAL_SEED
from .._workers import Workers, slices
from .detection_limit import AT_RANDOM, Detection, Filler

#: Fills settle within this many rounds, even where half of the values are missing.
_ROUNDS = 16
#: They have settled earlier if a round changes the matrix by this share of its noise variance.
_SETTLED = 1e-5
_MOST_DIRECTIONS = 60
#: A gene's noise is drawn toward the typical one as if this many values had shown that.
_PRIOR_VALUES = 10
#: A median needs only every so many values. A prime, so that it follows no column.
_EVERY = 97
#: Gaps follow a pattern that other genes share if that pattern explains this much of where they are.
_PATTERNED = 0.7
#: A gene has more gaps than its level explains if as many would come by chance this rarely.
_TOO_MANY = 1e-3
#: The values that a thread works on at a time stay in its cache.
_VALUES_PER_TASK = 2**18


def _signal_shares(squares: np.ndarray, n: int, p: float, variance: float) -> np.ndarray:
    """Each direction keeps what it has beyond the largest that noise gives."""
    return np.maximum(1 - variance * (np.sqrt(n) + np.sqrt(p)) ** 2 / np.maximum(squares, 1e-30), 0)


def _patterned(missing: np.ndarray) -> np.ndarray:
    """The gaps that lie where those of many other genes do."""
    share, out = missing.mean(axis=0, dtype=np.float32), np.zeros(missing.shape, bool)
    genes = np.flatnonzero((share > 0) & (share < 1))
    spread = np.sqrt(share * (1 - share))[genes]
    even = (missing[:, genes] - share[genes]) / spread
    basis = np.random.default_rng(INTERNAL_SEED).standard_normal(
        (len(even), min(20, len(even) // 3 + 1)), np.float32
    )
    for _ in range(4):
        basis = np.linalg.qr(even @ (even.T @ basis))[0]
    loadings = basis.T @ even
    squares, turn = np.linalg.eigh(loadings @ loadings.T)
    turn = turn[:, _signal_shares(squares, len(even), len(genes), 1) > 0]
    loadings = turn.T @ loadings
    follows = (loadings**2).sum(axis=0) > _PATTERNED * len(even)
    expected = basis @ turn @ loadings[:, follows] * spread[follows] + share[genes[follows]]
    out[:, genes[follows]] = missing[:, genes[follows]] & (expected > 0.5)
    return out


class Gaps:
    """The missing values of a matrix. Each of the `blocks`, a modality's columns, has a detection curve.

    `borrowed` is observations × blocks: the share of the values that is only the genes' means, and so is
    missing too.
    """

    def __init__(
        self,
        values: np.ndarray,
        workers: Workers,
        blocks: Sequence[slice] = (slice(None),),
        borrowed: np.ndarray | None = None,
    ) -> None:
        self._borrowed, self._workers = borrowed, workers
        self.values, self.missing, self.blocks = values, np.isnan(values), blocks
        self.seen = (~self.missing).sum(axis=0)
        # An observation that lacks a whole modality was not measured, which says nothing about its values.
        self._measured = [np.flatnonzero(~self.missing[:, block].all(axis=1)) for block in blocks]
        #: For each modality, the genes of a few of its gaps.
        self._genes_of_gaps = [
            np.flatnonzero(self.missing[rows, block])[::_EVERY] % len(self.seen[block])
            for block, rows in zip(blocks, self._measured, strict=True)
        ]
        self._tasks = slices(len(values), _VALUES_PER_TASK // values.shape[1])

    def _part(self, array: np.ndarray, rows: slice, block: slice = slice(None)) -> np.ndarray:
        """As the kernels take it."""
        return np.ascontiguousarray(array[rows, block], self.values.dtype)

    def _curves(self, predicted: np.ndarray) -> Iterator[tuple[slice, np.ndarray, Detection | None]]:
        """For each modality: its columns, the rows that have it, and its curve if those have gaps."""
        for block, rows in zip(self.blocks, self._measured, strict=True):
            curve = None
            if self.seen[block].min(initial=len(rows)) < len(rows):
                few = rows[:: len(rows) // 100 + 1]
                curve = Detection.fit(predicted[few, block], self.missing[few, block])
            yield block, rows, curve

    def _fill_rows(self, filled: np.ndarray, predicted: np.ndarray, block: slice, fill: Filler) -> None:
        def of_task(rows: slice) -> None:
            values = self._part(self.values, rows, block)
            filled[rows, block] = fill(values, self._part(predicted, rows, block))

        self._workers.map(of_task, self._tasks)

    def fill(self, predicted: np.ndarray, noise: np.ndarray) -> np.ndarray:
        filled = np.empty(self.values.shape, self.values.dtype)
        for (block, rows, curve), genes in zip(self._curves(predicted), self._genes_of_gaps, strict=True):
            own_noise = noise[block].astype(np.float64)
            typical_noise = 0.0 if curve is None else float(np.median(own_noise[genes]))
            self._fill_rows(filled, predicted, block, (curve or AT_RANDOM).filler(own_noise, typical_noise))
            lacking = np.setdiff1d(np.arange(len(filled)), rows)
            filled[lacking, block] = predicted[lacking, block]
        if self._borrowed is not None:
            deviations = predicted - predicted.mean(axis=0)
            for block, share in zip(self.blocks, self._borrowed.T, strict=True):
                filled[:, block] += share[:, None] * deviations[:, block]
        return filled

    def ceilings(self, mean: np.ndarray, *, by_pattern: bool) -> np.ndarray:
        """The detection limit where a gap is no accident, and infinity elsewhere.

        That is told by the pattern that genes share, or else by each gene's own number of gaps.
        """
        out = np.full(self.values.shape, np.inf, self.values.dtype)
        for block, rows, curve in self._curves(np.broadcast_to(mean, out.shape)):
            if curve is None:
                continue
            missing = self.missing[rows, block]
            if by_pattern:
                absent = _patterned(missing)
            else:
                as_many = scipy.special.bdtrc(missing.sum(axis=0) - 1, len(rows), curve.chance(mean[block]))
                absent = missing & (as_many < _TOO_MANY)
            if absent.any():
                values = self.values[rows, block]
                limit = max(curve.limit, np.nanquantile(values[:: len(rows) // 100 + 1], 0.01))
                out[rows, block] = np.where(absent, np.fmin(np.fmin.reduce(values, axis=0), limit), np.inf)
        return out

    def _squared_errors(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self._workers.sum(
            lambda rows: squared_errors(self._part(values, rows), self._part(predicted, rows)), self._tasks
        )

    def noise(self, predicted: np.ndarray, used: float) -> np.ndarray:
        """Each gene's variance around a prediction that has `used` degrees of freedom per gene."""
        squares = self._squared_errors(self.values, np.broadcast_to(predicted, self.values.shape))
        freedom = np.maximum(self.seen - used, 0.2 * self.seen)
        typical = np.empty(len(squares))
        for block in self.blocks:
            typical[block] = np.median((squares / np.maximum(freedom, 1e-9))[block])
        return (squares + _PRIOR_VALUES * typical) / (freedom + _PRIOR_VALUES) + 1e-30

    def _mean(self, filled: np.ndarray) -> np.ndarray:
        return self._workers.sum(lambda rows: filled[rows].sum(axis=0), self._tasks) / len(filled)

    def _low_rank(self, scores: np.ndarray, loadings: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """`scores @ loadings.T + mean`"""
        dtype = self.values.dtype
        out = np.empty(self.values.shape, dtype)
        scores = np.c_[scores, np.ones(len(scores))].astype(dtype)
        loadings = np.c_[loadings, mean].astype(dtype)
        bands = slices(len(mean), max(_VALUES_PER_TASK // len(scores), 256))
        self._workers.map(lambda genes: np.matmul(scores, loadings[genes].T, out=out[:, genes]), bands)
        return out

    def _from_means(self, mean: np.ndarray) -> np.ndarray:
        predicted = np.broadcast_to(mean.astype(self.values.dtype), self.values.shape)
        return self.fill(predicted, self.noise(predicted, 1))

    def gene_by_gene(self) -> np.ndarray:
        """Filled from each gene's own values. Nothing passes between genes, so this is fit to be evidence."""
        mean = np.nansum(self.values, axis=0, dtype=np.float64) / self.seen
        for _ in range(2):
            mean = self._mean(self._from_means(mean))
        return self._from_means(mean)

    def from_all_genes(self, start: np.ndarray, ceilings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Filled from the directions that stand above the noise, and each gene's noise variance."""
        (n, p), filled = start.shape, np.minimum(start, ceilings)
        size = min(n - 1, p, _MOST_DIRECTIONS)
        basis = np.random.default_rng(INTERNAL_SEED).standard_normal((n, size)).astype(start.dtype)
        noise, share = self.noise(start.mean(axis=0), 1), 1 - self.missing.mean()
        # A gene that drops to the limit does so by far more than its noise, and must not rule the directions.
        capped = np.flatnonzero(np.isfinite(ceilings).any(axis=0))
        dropping = np.zeros(p)
        dropping[capped] = filled[:, capped].var(axis=0) / 10
        for round_ in range(_ROUNDS):
            mean = self._mean(filled)
            variance = np.maximum(noise, dropping)[:, None]
            matrix = as_matrix(filled, self._workers)
            for _ in range(1 if round_ else 3):
                weights = matrix.transposed_product(mean, basis) / variance
                basis = np.linalg.qr(matrix.product(mean, weights.astype(start.dtype)))[0]
            loadings = matrix.transposed_product(mean, basis)
            squares, turn = np.linalg.eigh(loadings.T @ (loadings / variance))
            kept = _signal_shares(squares, n, p, share)
            if size < _MOST_DIRECTIONS:
                # Near the rank, the weakest third would only copy the fills. `eigh` puts those first.
                kept[: -max(2 * size // 3, 1)] = 0
            predicted = self._low_rank(basis @ (turn * kept) @ turn.T, loadings, mean)
            # A direction that is kept in part uses up part of a degree of freedom, as in a ridge fit.
            noise = self.noise(predicted, 1 + (kept * (2 - kept)).sum())
            earlier, filled = filled, self.fill(predicted, noise)
            if len(capped):
                np.minimum(filled, ceilings, out=filled)
            if np.mean(self._squared_errors(filled, earlier) / noise) / n < _SETTLED:
                break
        return filled, noise

    def from_model(
        self, predict: Callable[[np.ndarray], np.ndarray], mean: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Filled in turn with what a fitted model predicts from the filled values."""
        filled = self.fill(np.broadcast_to(mean.astype(self.values.dtype), self.values.shape), noise)
        for _ in range(2 * _ROUNDS):
            filled = self.fill(predict(filled).astype(filled.dtype), noise)
        return filled
