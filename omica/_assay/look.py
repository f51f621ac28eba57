"""A first look at the values: a few observations, over all genes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import sparse

from .._matrix import as_matrix, as_sparse
from .._workers import Workers

#: Enough rows and values for a stable look at their distribution, and few enough to cost nothing.
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 128, 12, 2_000_000
#: Enough values to show the base of a logarithm, which takes a try with each.
_VALUES_FOR_BASE = 200_000
#: Rows come in this many runs, so that only a few blocks of data on disk are read.
_RUNS = 4
#: A `step_error` that rounding explains. Values without steps have 0.45.
_IN_STEPS = 0.03
_BASES = (np.e, 2.0, 10.0)
#: No logarithm of a measurement reaches this.
BEYOND_LOGS = 50
#: Totals count as shared within this ratio: filtering rare genes after normalising moves them a little.
SAME_TOTAL = 1.02
#: Subtracting a background leaves some negative values. Centring leaves more than this `negative_share`.
CENTRED = 0.2
#: Values count as whole numbers from this share on, so that a few stray ones change nothing.
_NEARLY_ALL = 0.99
#: Salmon splits some reads between genes. Rounding to one decimal leaves a tenth of the values whole.
_PARTLY_WHOLE = 0.2
#: This share of the ratios of weak counts are the same, to within rounding. Measured ones differ more.
_TIES, _SAME_RATIO = 0.2, 0.01


class MixedRows(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "Some observations hold raw counts and others logs, as after joining two datasets. "
            "Join their raw counts, or prepare both alike."
        )


def peeked_rows(n: int, p: int) -> np.ndarray:
    size = int(np.clip(_MOST_VALUES // max(p, 1), _FEWEST_ROWS, _MOST_ROWS))
    if n <= size:
        return np.arange(n)
    starts = np.linspace(0, n - size // _RUNS, _RUNS).astype(int)
    return np.unique(starts[:, None] + np.arange(size // _RUNS))


def peek(values: Any, workers: Workers) -> Any:
    """The `peeked_rows` of any matrix, in memory."""
    return as_matrix(values, workers, in_tiles=True).rows(peeked_rows(*values.shape))


def _whole_share(values: np.ndarray) -> float:
    slack = np.minimum(1e-6 * np.abs(values), 0.01)
    return float(np.mean(np.abs(values - values.round()) <= slack)) if len(values) else 0.0


class Look:
    """Some rows, and how their values behave. A gap gets its gene's median, and empty rows are left out."""

    def __init__(self, rows: Any) -> None:
        self.has_gaps = not sparse.issparse(rows) and bool(np.isnan(rows).any())
        if self.has_gaps:
            # NaN sorts last, so this is the median of the others.
            middle = np.take_along_axis(
                np.sort(rows, axis=0), ((~np.isnan(rows)).sum(axis=0)[None] - 1) // 2, axis=0
            )
            rows = np.where(np.isnan(rows), middle, rows)
        rows = as_sparse(rows.astype(np.float64), Workers())
        rows.sum_duplicates()
        rows.data[~np.isfinite(rows.data)] = 0
        rows.eliminate_zeros()
        self.rows = rows[np.diff(rows.indptr) > 0]
        self.values: np.ndarray = self.rows.data

    @functools.cached_property
    def usual(self) -> Look:
        """Without the wildest row, and any that are half empty. Failed samples must not decide for all."""
        n_seen = np.diff(self.rows.indptr)
        if not len(n_seen):
            return self
        kept = n_seen >= np.median(n_seen) / 2
        if len(kept) >= _FEWEST_ROWS:
            kept[np.searchsorted(self.rows.indptr, np.abs(self.values).argmax(), "right") - 1] = False
        return self if kept.all() else Look(self.rows[kept])

    @property
    def mixes_counts_and_logs(self) -> bool:
        """Whether some rows are whole numbers beyond any logarithm, and others logs that show their base."""
        if self.negative_share or self.largest <= BEYOND_LOGS:
            return False
        starts = self.rows.indptr[:-1]
        whole = np.logical_and.reduceat(self.values == self.values.round(), starts)
        small = np.maximum.reduceat(self.values, starts) < BEYOND_LOGS / 2
        logged = small & ~whole
        return bool((whole & ~small).any() and logged.sum() > 1 and Look(self.rows[logged]).log_base)

    def unlogged(self, base: float) -> Look:
        rows = self.rows.copy()
        rows.data = np.expm1(np.minimum(rows.data, BEYOND_LOGS) * np.log(base))
        return Look(rows)

    @functools.cached_property
    def largest(self) -> float:
        return float(self.values.max(initial=0))

    @functools.cached_property
    def negative_share(self) -> float:
        """Of the sum of absolute values. Centred values have a half."""
        return float(-self.values[self.values < 0].sum() / max(np.abs(self.values).sum(), 1e-300))

    @property
    def zero_share(self) -> float:
        """Among the genes that are seen at all."""
        return 1 - self.rows.nnz / max(self.rows.shape[0] * np.count_nonzero(self._n_seen), 1)

    def quantile(self, share: float) -> float:
        """Of the positive values."""
        positive = self._sorted_positive
        return float(positive[int(share * (len(positive) - 1))]) if len(positive) else np.nan

    @functools.cached_property
    def _sorted_positive(self) -> np.ndarray:
        return np.sort(self.values[self.values > 0])

    @property
    def tail(self) -> float:
        """How many times the largest values exceed large ones. It does not depend on the unit."""
        return self.quantile(0.999) / self.quantile(0.9)

    @functools.cached_property
    def whole_share(self) -> float:
        """The share of whole numbers, among values small enough for float32 to show a fraction."""
        return _whole_share(self.values[np.abs(self.values) < 1e6])

    @property
    def is_whole(self) -> bool:
        return self.whole_share > _NEARLY_ALL

    @property
    def is_binary(self) -> bool:
        return bool(len(self.values) and (self.values == 1).all())

    @property
    def has_zeros(self) -> bool:
        return bool(self.rows.nnz < np.prod(self.rows.shape))

    @functools.cached_property
    def is_normalised_counts(self) -> bool:
        """As CPM are. Values that were merely rounded have the same step in every row."""
        if self.is_whole or not self.step_error < _IN_STEPS:
            return False
        same_step = np.isclose(self._smallest, np.median(self._smallest), rtol=1e-6, atol=0)
        return bool(same_step.mean() < 0.5)

    @functools.cached_property
    def totals(self) -> np.ndarray:
        return self.rows.sum(axis=1)

    @property
    def total_spread(self) -> float:
        """The ratio of large to small totals."""
        if len(self.totals) < 3 or self.totals.min() <= 0:
            return np.inf
        low, high = np.quantile(self.totals, [0.1, 0.9])
        return float(high / low)

    @property
    def shared_total(self) -> float | None:
        return float(np.median(self.totals)) if self.total_spread < SAME_TOTAL else None

    @functools.cached_property
    def _smallest(self) -> np.ndarray:
        return np.minimum.reduceat(self.values, self.rows.indptr[:-1])

    @functools.cached_property
    def step_error(self) -> float:
        """How far the values are from whole numbers, or from multiples of their row's smallest value."""
        if not len(self.values) or self.negative_share:
            return np.inf
        multiples = self.values / np.repeat(self._smallest, np.diff(self.rows.indptr))
        # Beyond ten steps, the rounding of saved values blurs them.
        lows = (
            multiples[(multiples > 1.01) & (multiples < 10.5)],
            self.values[(self.values > 0.5) & (self.values < 1e3)],
        )
        return min(np.quantile(np.abs(low - low.round()), 0.9) if len(low) >= 10 else np.inf for low in lows)

    def _common_step(self) -> float | None:
        """One count is the commonest value, in any unit. The last decimal of rounded values is none."""
        values = self.values[:: len(self.values) // _VALUES_FOR_BASE + 1]
        distinct, times = np.unique(values, return_counts=True)
        step = distinct[times.argmax()]
        is_deep = self.quantile(0.5) > 10 * step
        is_rounding = is_deep and (
            self.shared_total or (step < 1 and _whole_share(100 * values) > _NEARLY_ALL)
        )
        if self.zero_share and not is_rounding and np.median(self.floors_beside_zeros) < 1.5 * step:
            multiples = values[(values != step) & (values < 1000 * step)] / step
            if len(multiples) and _whole_share(multiples) > _PARTLY_WHOLE:
                return float(step)
        return 1.0 if self.whole_share > _PARTLY_WHOLE else None

    @functools.cached_property
    def count_size(self) -> np.ndarray | None:
        """What one count became in each row, if the values are counts in some unit."""
        if not len(self.values) or self.negative_share:
            return None
        if self.is_normalised_counts:
            return self._smallest
        step = self._common_step()
        return None if step is None else np.full(self.rows.shape[0], step)

    @property
    def one_count(self) -> float:
        """In a typical row, or NaN if the values are no counts."""
        return np.nan if self.count_size is None else float(np.median(self.count_size))

    @functools.cached_property
    def gene_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the genes that are present and vary, from the weakest up."""
        mean = self.rows.mean(axis=0)
        variance = self.rows.power(2).mean(axis=0) - mean**2
        kept = np.flatnonzero((mean > 0) & (variance > 1e-12 * mean**2))
        kept = kept[np.argsort(mean[kept])]
        return mean[kept], variance[kept]

    @functools.cached_property
    def _n_seen(self) -> np.ndarray:
        """For each gene, the rows in which it is not zero."""
        return np.bincount(self.rows.indices, minlength=self.rows.shape[1])

    @functools.cached_property
    def dropout(self) -> float:
        """The chance that a gene which is high in one observation is zero in another."""
        high = self.rows.indices[self.values >= self.quantile(0.5)]
        return float(1 - self._n_seen[high].mean() / self.rows.shape[0]) if len(high) else 0.0

    @functools.cached_property
    def floors_beside_zeros(self) -> np.ndarray:
        """For each zero of a gene that is seen, that gene's smallest other value."""
        lowest = np.full(self.rows.shape[1], np.inf)
        np.minimum.at(lowest, self.rows.indices, self.values)
        seen = self._n_seen > 0
        return np.repeat(lowest[seen], self.rows.shape[0] - self._n_seen[seen])

    @functools.cached_property
    def weak_genes_tie(self) -> bool:
        """Weak genes often have one read in each of two samples, and so one ratio, at any length."""
        values = self.rows[:_FEWEST_ROWS].toarray()
        values[(values <= 0) | (values > self.quantile(0.25))] = np.nan
        ratios = np.ma.masked_invalid(np.diff(np.log(values), axis=0))
        misses = np.ma.compressed(np.abs(ratios - np.ma.median(ratios, axis=1, keepdims=True)))
        return len(misses) > _MOST_ROWS and bool(np.quantile(misses, _TIES) < _SAME_RATIO)

    @functools.cached_property
    def log_base(self) -> float | None:
        """The base, where undoing `log(1 + x)` gives back multiples of a count, or rows of one total."""
        if self.negative_share or not 0 < self.largest <= BEYOND_LOGS:
            return None
        step = min(self.rows.nnz // _VALUES_FOR_BASE, self.rows.shape[0] // _FEWEST_ROWS)
        if step > 1:
            return Look(self.rows[::step]).log_base
        unlogged = {base: self.unlogged(base) for base in _BASES}
        best = min(_BASES, key=lambda base: unlogged[base].step_error)
        if min(unlogged[best].step_error, self.step_error) < _IN_STEPS:
            return best if unlogged[best].step_error < self.step_error else None
        spreads = {base: look.total_spread - 1 for base, look in unlogged.items()}
        best, second = sorted(spreads, key=spreads.__getitem__)[:2]
        # After quantile normalisation the rows share a total under every base, which tells nothing.
        return best if spreads[best] < min(SAME_TOTAL - 1, spreads[second] / 5 - 1e-6) else None
