"""Selecting an assay by how the values behave, where the user has named none.

The guess rests on four properties that no change of units moves: the length of the tail, whether the values
come in steps, how near they come to their zeros, and how often a high feature is zero elsewhere.
The size of the values settles only what these leave open, as in a small panel: no logarithm reaches 50.
"""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from .look import BEYOND_LOGS, CENTRED, Look
from .observations import DROPOUT_OF_CELLS, FEWEST_CELLS

#: The `tail` of logged omics data is 1.1 to 3.1, and that of linear data 5 to 170.
LONG_TAIL = 4
#: A few strong features can hide a long tail, but not that the largest values are this many times the median.
_WIDE_RANGE = 10
#: In logs, the genes' spread goes with their level by less than this correlation. It takes several to see.
_FLAT, _SEVERAL = 0.3, 20
#: Logs of values that are mostly under 1 keep a part of their tail, and end below this.
_SMALL_LOGS = 10
#: Normalising methylation arrays leaves a few betas just over 1, or under 0.
_BETA = 1.1
#: An instrument reports nothing under its floor. That lies above this share of the median value, while TPM
#: run down to a single read. Logs of intensities start at the second share of their median, or higher.
_HIGH_FLOOR, _FLOOR_OF_LOGS = 0.1, 0.4
#: Counts that have zeros also have ones. Amplified reads start at one molecule, but that is under the second.
_FEW_COUNTS, _MANY_COUNTS = 5, 1000
#: Cells have more zeros than this, and so do microbiomes.
_MANY_ZEROS = 0.35
#: In a microbiome, one taxon commonly has this share of a sample.
_DOMINANT = 0.1
#: Ratios lie around 1, and reach this many times further above it than below it.
_SKEW_OF_RATIOS = 1.3
#: A cytometer has fewer channels than this, and gives more events than any plate has wells.
_MOST_CHANNELS, _MOST_WELLS = 100, 1536


def _refuse(reason: str, first: str, second: str) -> NoReturn:
    raise ValueError(f"The values {reason}. Say which they are, with values={first!r} or values={second!r}.")


def _has_long_tail(look: Look) -> bool:
    is_wide = look.quantile(0.99) > _WIDE_RANGE * look.quantile(0.5)
    return look.tail >= LONG_TAIL or (look.tail >= LONG_TAIL / 2 and is_wide)


def _spread_ignores_level(look: Look) -> bool:
    """Whether the genes clearly differ in level, and yet the stronger ones vary no more than the weaker."""
    mean, variance = look.gene_moments
    if len(mean) < _SEVERAL or mean.var() < 10 * variance.mean() / look.rows.shape[0]:
        return False
    return bool(np.corrcoef(np.log(mean), np.log(variance))[0, 1] < _FLAT)


def _are_counts(look: Look) -> bool:
    """Rounded logs, genotypes and whole percentages come in steps too, but vary less than counts."""
    if look.count_size is None:
        return False
    if look.is_normalised_counts or _has_long_tail(look):
        return True
    mean, variance = look.gene_moments
    strong = slice(len(mean) // 2, None)
    too_even = len(mean) > 0 and np.median(variance[strong] / mean[strong]) < look.one_count / 2
    is_flat = look.tail < LONG_TAIL / 2 and _spread_ignores_level(look)
    return not (too_even or is_flat or look.largest <= 2 * look.one_count)


def _zeros_are_gaps(look: Look) -> bool:
    """Whether the features that have zeros stop far above them."""
    if not look.zero_share or (look.shared_total and np.isclose(look.shared_total, 1e6, rtol=0.02)):
        return False
    floor = np.quantile(look.floors_beside_zeros, 0.9) / look.quantile(0.5)
    if floor < _HIGH_FLOOR or look.weak_genes_tie:
        return False
    if look.dropout < DROPOUT_OF_CELLS or look.zero_share < _MANY_ZEROS:
        return True
    # Shallow cells have a floor too, at one count. But that is about their median, and no higher.
    if floor > 2 and look.zero_share < 2 * _MANY_ZEROS:
        return True
    if look.rows.shape[0] < FEWEST_CELLS and look.count_size is None:
        _refuse("have zeros that could be gaps, as in proteomics, or true zeros", "intensities", "linear")
    return False


def _are_taxa(look: Look) -> bool:
    """Many zeros, also in features that are high elsewhere, and a few that have much of each sample."""
    if look.zero_share < _MANY_ZEROS or look.dropout < DROPOUT_OF_CELLS / 2:
        return False
    shares = look.values / np.repeat(look.totals, np.diff(look.rows.indptr))
    usual, large = np.quantile(shares, [0.5, 0.99])
    dominant = np.median(np.maximum.reduceat(shares, look.rows.indptr[:-1]))
    is_shallow = look.quantile(0.5) < _FEW_COUNTS * look.one_count
    return dominant > _DOMINANT and large > _WIDE_RANGE**2 * usual and not is_shallow


def _of_counts(look: Look, has_gaps: bool) -> str:
    """Intensities are often rounded, but do not run down to 1."""
    if look.zero_share and not look.is_normalised_counts:
        floor = np.median(look.floors_beside_zeros) / look.one_count
        if floor > _MANY_COUNTS or (floor > _FEW_COUNTS and _zeros_are_gaps(look)):
            return "intensities"
    lowest = look.quantile(0.01) / look.one_count
    if has_gaps and lowest > _FEW_COUNTS:
        return "intensities"
    if lowest > _MANY_COUNTS:
        return "linear"
    return "compositions" if _are_taxa(look) else "counts"


def _are_corrected_counts(look: Look) -> bool:
    """As after taking out ambient RNA: all genes stop at about one count, and the totals still differ."""
    if look.dropout < DROPOUT_OF_CELLS or look.shared_total:
        return False
    low, high = np.quantile(look.floors_beside_zeros, [0.25, 0.75])
    return bool(high < 1.2 * low)


def _of_amounts(look: Look, has_gaps: bool) -> str:
    are_shares = np.isclose(look.shared_total or 0, [1, 100], rtol=0.02).any()
    if _are_taxa(look) and (look.shared_total or not _zeros_are_gaps(look)):
        return "compositions"
    if are_shares:
        return "compositions" if look.zero_share > _MANY_ZEROS else "proportions"
    common = look.gene_moments[1][3 * len(look.gene_moments[1]) // 4 :]
    if len(common) >= _SEVERAL and np.mean(np.abs(np.log(common)) < 0.5) > 0.75:
        # As `sc.pp.scale(zero_center=False)` leaves them.
        return "scaled"
    if _are_corrected_counts(look):
        return "counts"
    if 1 < look.largest < _SMALL_LOGS and look.tail < 2 * LONG_TAIL and not has_gaps:
        _refuse(f"could be logs, as they end at {look.largest:.3g}, but have a long tail", "log", "linear")
    return "intensities" if has_gaps or _zeros_are_gaps(look) else "linear"


def _are_ratios(look: Look) -> bool:
    """Positive values around 1, in every gene, whose logs would be more symmetric than they are."""
    if look.has_zeros or not len(look.gene_moments[0]):
        return False
    low, middle, high = map(look.quantile, (0.01, 0.5, 0.99))
    around_one = np.abs(np.log2(np.quantile(look.gene_moments[0], [0.1, 0.9]))).max() < 1
    return bool(around_one and low < 1 < high and high - middle > _SKEW_OF_RATIOS * (middle - low))


def _zeros_lie_far_below(look: Look) -> bool:
    """Whether nothing comes near the zeros of these logs, as the logs of single counts would."""
    if not 0.01 < look.zero_share < 2 * _MANY_ZEROS or look.count_size is not None:
        return False
    lowest, low, middle, high = map(look.quantile, (0.001, 0.2, 0.5, 0.9))
    is_thin_at_floor = low - lowest > (high - low) / 4
    return lowest > _FLOOR_OF_LOGS * middle and is_thin_at_floor


def _without_tail(look: Look) -> str:
    if look.largest <= _BETA or BEYOND_LOGS < look.quantile(0.999) <= 100 * _BETA:
        return "betas"
    if look.negative_share:
        return "log"
    # The few features of a panel may be too alike for a tail. Over a narrow range, a log changes nothing.
    is_wide = look.quantile(0.99) > LONG_TAIL * look.quantile(0.01)
    are_amounts = look.largest > BEYOND_LOGS and is_wide and not _spread_ignores_level(look)
    if (are_amounts and look.count_size is None) or _are_ratios(look):
        return "linear"
    return "log_intensities" if _zeros_lie_far_below(look) else "log"


def _partly_negative(look: Look, n_obs: int) -> str:
    """Amounts from which something was subtracted: a background, or the spill from other channels."""
    if look.largest <= BEYOND_LOGS:
        return "log"
    is_panel = look.rows.shape[1] <= _MOST_CHANNELS
    if is_panel and n_obs > _MOST_WELLS:
        return "cytometry"
    if is_panel and look.largest > _MANY_COUNTS:
        _refuse("are partly negative, and could be from a cytometer or from a plate", "cytometry", "linear")
    return "linear"


def guess_kind(look: Look, n_obs: int) -> str:
    if look.is_binary:
        return "binary"
    has_gaps = look.has_gaps
    look = look.usual
    if look.negative_share > CENTRED:
        return "scaled"
    if not look.largest or look.log_base is not None:
        return "log"
    if _are_counts(look):
        return _of_counts(look, has_gaps)
    if not _has_long_tail(look):
        return _without_tail(look)
    if look.negative_share:
        return _partly_negative(look, n_obs)
    return _of_amounts(look, has_gaps)
