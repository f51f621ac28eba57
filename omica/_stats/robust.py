"""Which weights stand out of a signature."""

from __future__ import annotations

import functools

import numpy as np
import scipy

_MAD_TO_SD = 1.482602218505602
#: D'Agostino's test is not defined for fewer values.
_FEWEST = 8


def median(values: np.ndarray) -> np.ndarray:
    """Of each column. NumPy sorts several times as fast as it finds a median."""
    ordered = np.sort(np.ascontiguousarray(values.T))
    return (ordered[..., (len(values) - 1) // 2] + ordered[..., len(values) // 2]) / 2


def center_and_spread(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median, and the standard deviation as the MAD estimates it."""
    center, whole_spread = median(reference), reference.std(axis=0)
    spread = _MAD_TO_SD * median(np.abs(reference - center))
    # Without noise, most weights are zero up to rounding.
    spread = np.where(spread <= 1e-6 * whole_spread, whole_spread, spread)
    return center, np.where(spread > 0, spread, 1)


def robust_z(weights: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Distance from the median of `reference`, in its robust standard deviations."""
    center, spread = center_and_spread(reference)
    return (weights - center) / spread


@functools.lru_cache(maxsize=2)
def _null_of_k2(count: int) -> tuple[np.ndarray, ...]:
    """What makes skewness (D'Agostino 1970) and kurtosis (Anscombe and Glynn 1983) normal, for each size."""
    n = np.arange(1.0, count + 1)
    with np.errstate(all="ignore"):
        tails = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
        shape = np.sqrt(2 * (tails - 1)) - 1
        skew_scale = np.sqrt((n + 1) * (n + 3) * (shape - 1) / (12 * (n - 2)))
        spread = np.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
        lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
        lean *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
        a = 6 + 8 / lean * (2 / lean + np.sqrt(1 + 4 / lean**2))
        return n, skew_scale, 2 / np.log(shape), 3 * (n - 1) / (n + 1), np.sqrt(2 / (a - 4)) / spread, 2 / a


def running_k2(values: np.ndarray) -> np.ndarray:
    """D'Agostino's K² of `values[:m]` for every m, from running moments. NaN where it is not defined."""
    n, skew_scale, skew_weight, null_kurtosis, kurtosis_scale, two_over_a = _null_of_k2(len(values))
    squares = values * values
    mean, r2, r3, r4 = (np.cumsum(power) / n for power in (values, squares, squares * values, squares**2))
    with np.errstate(all="ignore"):
        variance = r2 - mean**2
        skewness = (r3 - mean * (3 * r2 - 2 * mean**2)) / (variance * np.sqrt(variance))
        kurtosis = (r4 - mean * (4 * r3 - mean * (6 * r2 - 3 * mean**2))) / variance**2
        of_skewness = skew_weight * np.arcsinh(skewness * skew_scale) ** 2
        stretched = 1 + (kurtosis - null_kurtosis) * kurtosis_scale
        of_kurtosis = (1 - two_over_a / 9 - np.cbrt((1 - two_over_a) / stretched)) ** 2 * 9 / two_over_a
    return np.where(n >= _FEWEST, of_skewness + of_kurtosis, np.nan)


def least_beyond_normality(weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The largest weights go until K² of the rest is at most a limit (Sastry et al. 2019).

    For each limit, this is the size of the last that went, or infinity if none had to.
    """
    ordered = weights[np.argsort(np.abs(weights))]
    lowest_so_far = np.minimum.accumulate(np.nan_to_num(running_k2(ordered)[::-1]))
    n_removed = np.searchsorted(-lowest_so_far, -limits)
    return np.r_[np.inf, np.abs(ordered[::-1])][n_removed]


@functools.lru_cache(maxsize=16)
def _critical_z(count: int, rate: float) -> np.ndarray:
    """What Benjamini and Hochberg ask of each rank, from the smallest z-score to the largest."""
    return -scipy.special.ndtri(rate * np.arange(count, 0, -1) / count / 2)


def least_discoveries(z: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """For each false discovery rate, the least size of a z-score that passes, or infinity if none does."""
    sizes = np.abs(z)
    # Most are too small to pass at any rank, and need no sorting.
    sizes = np.sort(sizes[sizes >= _critical_z(len(z), rates.max())[0]])
    bars = (_critical_z(len(z), rate)[len(z) - len(sizes) :] for rate in rates)
    return np.array([sizes[sizes >= bar].min(initial=np.inf) for bar in bars])
