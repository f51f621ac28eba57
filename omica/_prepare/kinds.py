"""What kind of values a matrix holds, judged by how they behave."""

from __future__ import annotations

import numpy as np

from .sample import BEYOND_LOGS, Sample, growth

#: Each kind, and what it is called in a sentence.
KINDS = {
    "counts": "raw counts",
    "linear": "amounts on a linear scale",
    "intensities": "intensities, in which a zero is a missing value",
    "proportions": "proportions or percentages of a total",
    "betas": "bounded values without a long tail, such as methylation betas",
    "log": "a log scale",
    "scaled": "centred or scaled values",
}
#: The `tail` of logged omics data is 1.2 to 3.1, and that of linear data 5 to 170.
_LONG_TAIL = 4
#: Among the stronger genes, the spread of linear values grows with a power of 0.55 or more.
_GROWING, _FLAT = 0.5, 0.3
#: Subtracting a background leaves some negative values; centring leaves as much below zero as above.
_CENTRED = 0.2
#: Salmon splits some reads between genes. Rounding to one decimal leaves a tenth of the values whole.
_WHOLE = 0.25
#: Normalising methylation arrays leaves a few betas just over 1, or under 0.
_BETA = 1.1
#: The weakest values of mass spectrometry are far above this, and those of FPKM far below. Counts that have
#: zeros also have ones.
_FLOOR, _FLOOR_OF_WHOLE = 1000, 20


def is_normalised_counts(sample: Sample) -> bool:
    """As CPM are. Values that were merely rounded have the same step in every row."""
    sizes = sample.count_size
    if sizes is None or sample.whole_share > 0.99:
        return False
    return np.mean(np.isclose(sizes, np.median(sizes), rtol=1e-6, atol=0)) < 0.5


def _weak_genes_are_counted(sample: Sample) -> bool:
    """Whether weak genes vary as Poisson counts do, in libraries of unequal size."""
    mean, variance = sample.gene_moments
    weak = mean < 5
    if weak.sum() < 20 or sample.total_spread < 1.2 or sample.quantile(0.1) < 0.3:
        return False
    return 0.7 < np.median(variance[weak] / mean[weak]) < 3 and growth(mean[weak], variance[weak]) < 0.75


def _spread_ignores_level(sample: Sample) -> bool:
    """Whether the genes clearly differ in level, and yet the stronger ones vary no more than the weaker."""
    mean, variance = sample.gene_moments
    if len(mean) < 20 or mean.var() < 10 * variance.mean() / sample.rows.shape[0]:
        return False
    return bool(np.corrcoef(np.log(mean), np.log(variance))[0, 1] < _FLAT)


def _of_whole_numbers(sample: Sample, grows: float) -> str:
    mean, variance = sample.gene_moments
    strong = slice(len(mean) // 2, None)
    if BEYOND_LOGS < sample.largest <= 100 and sample.tail < 1.5 and not grows > _FLAT + 0.2:
        return "betas"
    # Counts vary at least as much as Poisson's law has them do. Rounded logs and genotypes vary less.
    too_even = len(mean) > 0 and np.median(variance[strong] / mean[strong]) < 0.4
    flat = sample.tail < 2 and _spread_ignores_level(sample)
    return "log" if too_even or flat or sample.largest <= 2 else "counts"


def _refuse(sample: Sample) -> str:
    raise ValueError(
        f"The values could be logs or linear amounts: they go up to only {sample.largest:.3g}, but have a "
        "long tail. Say which they are: values='log' fits them as given, and values='linear' takes logs."
    )


def _are_intensities(sample: Sample, has_gaps: bool) -> bool:
    """Counts and TPM run down to their zeros. An instrument has a floor, and reports nothing under it."""
    if sample.negative_share or sample.largest < 3 * sample.quantile(0.01) or is_normalised_counts(sample):
        return False
    # Shallow cells have a floor too, at one count, and mostly zeros.
    if sample.zero_share > 0.75 or np.isclose(sample.shared_total or 0, 1e6, rtol=0.02):
        return False
    if sample.zero_share > 0.01:
        return sample.quantile(0.01) > (_FLOOR_OF_WHOLE if sample.whole_share > 0.99 else _FLOOR)
    return sample.quantile(0.01) > _FLOOR or (has_gaps and sample.whole_share < _WHOLE)


def guess_kind(sample: Sample, in_memory: bool = True) -> str:
    usual = sample.without_wildest_row()
    kind = _by_shape(usual)
    # Intensities must be in memory. Without gaps they differ little from linear values, which need not be.
    if not (in_memory or sample.has_gaps or sample.zero_share):
        return kind
    return (
        "intensities" if kind in ("counts", "linear") and _are_intensities(usual, sample.has_gaps) else kind
    )


def _by_shape(sample: Sample) -> str:
    if sample.negative_share > _CENTRED:
        return "scaled"
    if not sample.largest:
        return "log"
    long_tail = sample.tail >= _LONG_TAIL
    if sample.negative_share > 0.01 * (sample.largest <= _BETA):
        return "linear" if long_tail and sample.largest > BEYOND_LOGS else "log"
    mean, variance = sample.gene_moments
    grows = growth(mean[len(mean) // 2 :], variance[len(mean) // 2 :])
    partly_whole = sample.whole_share > _WHOLE and (long_tail or sample.largest > 100)
    if sample.largest > 1 and (sample.whole_share > 0.99 or partly_whole):
        return _of_whole_numbers(sample, grows)
    if sample.log_base is not None:
        return "log"
    if is_normalised_counts(sample):
        return "counts"
    total = sample.shared_total or 0
    if np.isclose(total, [1, 100], rtol=0.02).any() and (long_tail or grows > _GROWING):
        return "proportions"
    common = variance[3 * len(mean) // 4 :]
    if long_tail and len(common) >= 20 and np.mean(np.abs(np.log(common)) < 0.5) > 0.75:
        # As `sc.pp.scale(zero_center=False)` leaves them.
        return "scaled"
    if long_tail or sample.largest > 100:
        if _weak_genes_are_counted(sample) and sample.largest > 10:
            return "counts"
        if sample.largest > BEYOND_LOGS:
            # Over a narrow range, a logarithm changes nothing.
            narrow = sample.largest < 1.5 * sample.quantile(0)
            return "log" if narrow or (not long_tail and _spread_ignores_level(sample)) else "linear"
        # Logs of values that are mostly under 1 keep a part of their tail.
        could_be_logs = sample.tail < 2 * _LONG_TAIL and 1 < sample.largest < 10
        return "linear" if grows > _GROWING and not could_be_logs else _refuse(sample)
    if sample.quantile(0.999) > BEYOND_LOGS:
        return "linear" if grows > _GROWING and not _spread_ignores_level(sample) else "betas"
    return "betas" if sample.largest <= _BETA else "log"
