"""How a value goes missing: at random, or because it is low.

    P(missing | x) = rate + (1 − rate) Φ((limit − x) / width)

The three numbers are learnt from the data, so one method serves both kinds of gap.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from .._kernels.gaps import fill_gaps

#: From some rows of the values and of their predictions to the filled rows.
Filler = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BINS = 40
#: The curve keeps this share of its squared width, however noisy the predictions are.
_LEAST_WIDTH = 0.1
#: The shortfall is all but zero beyond this many widths, and so many knots give it to six digits.
_TABLE_REACH, _TABLE_SIZE = 8, 4096


@dataclass(frozen=True)
class Detection:
    rate: float
    limit: float
    width: float

    @classmethod
    def fit(cls, predicted: np.ndarray, missing: np.ndarray) -> Detection:
        """The likeliest curve on a grid, from the share that is missing at each predicted level."""
        step = predicted.size // 50_000 + 1
        levels, missing = predicted.ravel()[::step], missing.ravel()[::step]
        parts = np.array_split(np.argsort(levels), min(_BINS, len(levels)))
        level, lost, count = np.array([(levels[at].mean(), missing[at].sum(), len(at)) for at in parts]).T
        spread = max(float(levels.std()), 1e-30)
        rate, limit, width = np.meshgrid(
            missing.mean() * np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 1]),
            np.linspace(level[0] - 2 * spread, level[-1], 40),
            spread * np.geomspace(0.1, 2, 10),
        )
        low = scipy.special.ndtr((limit[..., None] - level) / width[..., None])
        chance = (rate[..., None] + (1 - rate[..., None]) * low).clip(1e-6, 1 - 1e-6)
        likelihood = np.log(chance) @ lost + np.log1p(-chance) @ (count - lost)
        share = np.clip(missing.mean(), 1e-6, 1 - 1e-6)
        at_random = lost.sum() * np.log(share) + (count - lost).sum() * np.log1p(-share)
        # Two more numbers gain this much by chance about once in 20,000 times.
        if likelihood.max() < at_random + 10:
            return cls(float(share), -np.inf, 1.0)
        return cls(*(float(grid.ravel()[likelihood.argmax()]) for grid in (rate, limit, width)))

    def chance(self, predicted: np.ndarray) -> np.ndarray:
        return self.rate + (1 - self.rate) * scipy.special.ndtr((self.limit - predicted) / self.width)

    def filler(self, noise: np.ndarray, typical_noise: float) -> Filler:
        """Fills some values from their predictions, whose variance is the `noise` of each gene.

        A missing value is expected to lie below its prediction.
        """
        # The fitted width is that of predictions, so it has the typical gene's noise in it already.
        width = np.sqrt(np.maximum(self.width**2 - typical_noise, _LEAST_WIDTH * self.width**2) + noise)
        # The shortfall is tabulated over how many widths a prediction lies below the limit.
        below, step = np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_SIZE, retstep=True)
        density = np.exp(-below * below / 2) / np.sqrt(2 * np.pi)
        curve = (1 - self.rate) * density / (self.rate + (1 - self.rate) * scipy.special.ndtr(below))
        intercept = (self.limit / width + _TABLE_REACH) / step
        shortfall = -1 / (width * step), intercept, noise / width, curve * (self.limit > -np.inf)
        return lambda values, predicted: fill_gaps(values, predicted, *shortfall)


#: For gaps that say nothing about their values.
AT_RANDOM = Detection(0.5, -np.inf, 1.0)
