"""Where a module of bulk data ends. A strong program also moves many genes a little, so its cut is higher."""

from __future__ import annotations

import numpy as np
import scipy

#: The cut starts at this z-score, and rises by this share of the way to the peak.
BULK_START, BULK_RISE = 3.0, 0.3
#: The peak of a signature is the mean of this many genes.
_PEAK_GENES = 3
#: The chance that any gene of pure noise is taken for one of them.
_BY_CHANCE = 0.05
#: A cutoff is the score of a module's weakest gene, which must pass it again despite rounding.
JUST_BELOW = 1 - 1e-6


def cut_below(peak: float) -> float:
    return BULK_START + BULK_RISE * max(peak - BULK_START, 0)


def peak_of(z: np.ndarray) -> float:
    """The size of the strongest z-scores, but never so high that it cuts off one that is beyond chance.

    A panel has few genes of each program, and one of them often dwarfs the others.
    """
    strongest = np.partition(np.abs(z), -min(_PEAK_GENES, len(z)))[-_PEAK_GENES:]
    beyond_chance = -scipy.special.ndtri(_BY_CHANCE / 2 / len(z))
    highest_cut = max(JUST_BELOW * float(strongest.min()), beyond_chance)
    return min(float(strongest.mean()), BULK_START + (highest_cut - BULK_START) / BULK_RISE)
