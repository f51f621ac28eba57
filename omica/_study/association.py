"""How one source goes with covariates. The results equal SciPy's, but a source is sorted only once."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from .linear_model import normal_scores, two_sided

#: SciPy's rule: the exact Mann-Whitney test if a group is this small. Its cost limits the total.
_EXACT_GROUP, _EXACT_TOTAL = 8, 3000
#: Up to this many values, groups get a t-test. Ranks have a floor, such as p = 0.03 for 4 against 4, which
#: no correction for multiple tests survives. With more values the floor is low, and ranks resist outliers.
MOST_FOR_T_TEST = 30
#: Sources are skewed, so a t-test errs where a contrast rests on a small share of the replicates, unless
#: those are many all the same.
_SMALL_SHARE, _MANY = 0.25, 200


def witnesses_of_values(values: np.ndarray) -> np.ndarray:
    """How many replicates the slope on each column rests on: all for two even groups, a third if Gaussian."""
    squares = (values - values.mean(axis=0)) ** 2
    return squares.sum(axis=0) ** 2 / np.maximum((squares**2).sum(axis=0), 1e-300)


def witnesses_of_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The same for the difference between groups of these sizes."""
    first, second = 1 / np.maximum(first, 1), 1 / np.maximum(second, 1)
    return (first + second) ** 2 / (first**3 + second**3)


def is_lopsided(witnesses: np.ndarray, n: int) -> np.ndarray:
    """Whether a t-test cannot be trusted alone, so that the effect must hold on ranks too."""
    return witnesses < min(_SMALL_SHARE * n, _MANY)


@dataclass(frozen=True)
class Covariate:
    name: str
    #: Numbers, or the codes of `levels`. Only those that are `present` mean anything.
    values: np.ndarray
    present: np.ndarray
    levels: list[str] | None = None

    def columns(self) -> np.ndarray:
        """The numbers, or a column of 0 and 1 for each level. NaN is missing."""
        values = self.values[:, None]
        if self.levels is not None:
            values = values == np.arange(len(self.levels))
        return np.where(self.present[:, None], values, np.nan).astype(np.float32)

    def take(self, rows: np.ndarray) -> Covariate:
        return Covariate(self.name, self.values[rows], self.present[rows], self.levels)

    @functools.cached_property
    def known(self) -> np.ndarray:
        return self.values[self.present]

    @functools.cached_property
    def ranks(self) -> np.ndarray:
        return pd.Series(self.known).rank().to_numpy()


class Association(NamedTuple):
    """One entry per level, or a single one for a numeric covariate."""

    effect: np.ndarray
    pval: np.ndarray
    #: By the covariate as a whole.
    variance_explained: float
    #: In the source's units: a level's mean minus that of the rest, or the change per SD of a number.
    shift: np.ndarray


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    if len(a) < 2 or a.min() == a.max() or b.min() == b.max():
        return np.nan
    a, b = a - a.mean(), b - b.mean()
    return float(np.clip(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)), -1, 1))


def _pval_of_correlation(r: float, n: int) -> float:
    return scipy.special.betainc(max(n - 2, 1) / 2, 0.5, (1 - r) * (1 + r))


@functools.lru_cache(maxsize=256)
def _exact_tail(n_small: int, n_large: int) -> np.ndarray:
    """P(U ≤ u) up to the middle. The counts are the coefficients of a Gaussian binomial."""
    counts = np.zeros(n_small * n_large // 2 + 1)
    counts[0] = 1
    for i in range(1, n_small + 1):
        for start in range(i):
            counts[start::i] = counts[start::i].cumsum()
        counts[n_large + i :] -= counts[: max(len(counts) - n_large - i, 0)].copy()
    return counts.cumsum() / scipy.special.binom(n_small + n_large, n_small)


class RankedSource:
    def __init__(self, values: np.ndarray) -> None:
        self.values = values.astype(np.float64)

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.values)

    @functools.cached_property
    def _ranks_of_all(self) -> tuple[np.ndarray, float]:
        return self._rank(self._order)

    def _rank(self, order: np.ndarray) -> tuple[np.ndarray, float]:
        ascending = self.values[order]
        edges = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], True])
        ties, ranks = np.diff(edges), np.empty(len(self.values))
        ranks[order] = np.repeat((edges[1:] + edges[:-1] + 1) / 2, ties)
        return ranks, float((ties[ties > 1] ** 3.0 - ties[ties > 1]).sum())

    def ranks(self, present: np.ndarray) -> tuple[np.ndarray, float]:
        """Mid-ranks among the `present` values, and Σ(t³ − t) over their ties."""
        if present.all():
            return self._ranks_of_all
        ranks, ties = self._rank(self._order[present[self._order]])
        return ranks[present], ties

    def against(self, covariate: Covariate, method: str) -> Association:
        if covariate.levels is not None:
            return self._against_groups(covariate, len(covariate.levels))
        values = self.values[covariate.present]
        r = pearson = _correlation(values, covariate.known)
        if method == "spearman":
            r = _correlation(self.ranks(covariate.present)[0], covariate.ranks)
        pval = _pval_of_correlation(r, len(values))
        if (
            method == "pearson"
            and len(values) > 2
            and is_lopsided(witnesses_of_values(covariate.known), len(values))
        ):
            on_ranks = _correlation(normal_scores(values), covariate.known)
            pval = np.maximum(pval, _pval_of_correlation(on_ranks, len(values)))
        shift = r if np.isnan(r) else r * values.std()
        return Association(np.array([r]), np.array([pval]), pearson**2, np.array([shift]))

    def _against_groups(self, covariate: Covariate, n_levels: int) -> Association:
        codes, values = covariate.known, self.values[covariate.present]
        ranks, ties = self.ranks(covariate.present)
        n = len(codes)
        sizes = np.bincount(codes, minlength=n_levels).astype(float)
        pairs = sizes * (n - sizes)
        u = np.bincount(codes, ranks, n_levels) - sizes * (sizes + 1) / 2
        with np.errstate(all="ignore"):
            auroc = u / pairs
            shift, explained, pval = _t_tests(values, codes, sizes)
            lopsided = is_lopsided(witnesses_of_groups(sizes, n - sizes), n)
            if n > MOST_FOR_T_TEST:
                pval = _mann_whitney(u, sizes, ties)
            elif lopsided.any():
                pval = np.where(
                    lopsided, np.maximum(pval, _t_tests(normal_scores(values), codes, sizes)[2]), pval
                )
        return Association(auroc, np.minimum(pval, 1), explained, shift)


def _t_tests(
    values: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Each level's mean less that of the rest, the share of the variance that all explain, and p-values."""
    n = len(codes)
    pairs = sizes * (n - sizes)
    values = values - values.sum() / max(n, 1)
    sums, total = np.bincount(codes, values, len(sizes)), values @ values
    shift = np.where(pairs > 0, sums * n / pairs, np.nan)
    # The noise is that within levels: that the other levels differ among themselves is none.
    freedom = n - np.count_nonzero(sizes)
    noise = np.maximum(total - (sums**2 / np.maximum(sizes, 1)).sum(), 0) / freedom
    # Adjusted for the number of levels, since many levels explain much by chance.
    explained = np.maximum(1 - noise * (n - 1) / total, 0)
    return shift, float(explained), two_sided(shift * np.sqrt(pairs / max(n, 1) / noise), int(freedom))


def _mann_whitney(u: np.ndarray, sizes: np.ndarray, ties: float) -> np.ndarray:
    n = int(sizes.sum())
    pairs = sizes * (n - sizes)
    spread = np.sqrt(pairs / 12 * (n + 1 - ties / max(n * (n - 1), 1)))
    pval = 2 * scipy.special.ndtr(-(np.abs(u - pairs / 2) - 0.5) / spread)
    smaller = np.minimum(sizes, n - sizes).astype(int)
    if ties == 0 and n <= _EXACT_TOTAL:
        for at in np.flatnonzero((smaller > 0) & (smaller <= _EXACT_GROUP)):
            pval[at] = 2 * _exact_tail(smaller[at], n - smaller[at])[int(min(u[at], pairs[at] - u[at]))]
    return pval


def mean_differs_from_zero(values: np.ndarray) -> np.ndarray:
    """The p-values of a t-test along the first axis, each from its own values that are not NaN."""
    n = (~np.isnan(values)).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis=0) / n
        variance = np.nansum((values - mean) ** 2, axis=0) / (n - 1)
        return two_sided(mean / np.sqrt(variance / n), n - 1)
