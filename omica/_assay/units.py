"""Bringing new data into the units of a fit, or saying why that cannot be done."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._matrix import Moments, Transform, as_matrix, dense_array
from .._workers import Workers
from .look import BEYOND_LOGS, CENTRED, SAME_TOTAL, Look
from .preparation import Preparation, Units, scaling_to

#: How many times the level, and the squared spread, of any data may differ from the reference's.
_LEVEL_RATIO, _SPREAD_RATIO = 4, 50
#: Beyond the reference's own range of levels. The nearest mistake, log2 for ln, is 44% off.
_LEVEL_MARGIN = 1.15
#: How many times a library may differ from the reference's: over all genes, and over a small part of them,
#: in which one cell type can have much of its library.
_WHOLE_RATIO, _PART_RATIO = 1.1, 3.0
#: Rounding moves a total by less than this share.
_ROUNDING = 0.001
#: Values count as centred where their means are below this share of their spread, and as having a level
#: where they are above this multiple of it.
_NO_LEVEL, _CLEAR_LEVEL = 0.1, 2
#: Fewer observations can all be alike by chance, and fewer values all positive.
_FEW_OBSERVATIONS, _FEW_VALUES = 20, 100


@dataclass(frozen=True)
class Appearance:
    """What the prepared values of a fit looked like. New data in the same units looks alike."""

    #: `"counts"`, `"non-negative"` or `"signed"`.
    form: str
    #: The lowest and highest level of an observation, against the mean, if the values have a level.
    level_range: np.ndarray | None = None


@dataclass(frozen=True)
class Reference:
    """What a fit knows of its units. The arrays follow the genes of the new data."""

    units: Units
    appearance: Appearance
    #: The genes that the fit has too, and those that it rests on.
    known: np.ndarray
    fitted: np.ndarray
    #: The genes that an observation's size was summed over.
    in_total: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    scale: np.ndarray
    unlogged_mean: np.ndarray
    #: The sum of `unlogged_mean` over all such genes that the fit has now.
    unlogged_sum: float

    @property
    def shared_part(self) -> float:
        """The share of a library in the fit that the genes of the new data have."""
        if not self.unlogged_sum > 0:
            return 1.0
        return float(np.nansum(self.unlogged_mean[self.in_total]) / self.unlogged_sum)


def _form(rows: Any) -> str:
    look = Look(rows)
    if look.negative_share:
        return "signed"
    if look.largest > 2 and look.whole_share == 1:
        return "counts"
    return "non-negative"


def _levels(rows: Any, mean: np.ndarray) -> np.ndarray:
    """Each row's sum, against that of the mean."""
    rows = dense_array(rows)
    without_gaps = np.where(np.isnan(rows), mean, rows)
    return without_gaps.sum(axis=1, dtype=np.float64) / mean.sum()


def appearance_of(rows: Any, mean: np.ndarray, std: np.ndarray) -> Appearance:
    """`rows` are a few prepared rows, over the fitted genes."""
    if mean.sum() <= _CLEAR_LEVEL * std.sum():
        return Appearance(_form(rows))
    return Appearance(_form(rows), np.quantile(_levels(rows, mean), [0, 1]))


def unlogged_means(prepared_rows: Any, preparation: Preparation) -> np.ndarray:
    """Each gene's rough mean without the logarithm, or 0 where that means nothing."""
    logged = preparation.kind not in ("scaled", "cytometry") and prepared_rows.max() <= BEYOND_LOGS
    has_libraries = preparation.units.total or preparation.cells
    if not (logged and has_libraries):
        return np.zeros(prepared_rows.shape[1])
    unlogged = Transform(from_base=preparation.units.base or np.e)(prepared_rows)
    return np.asarray(unlogged.mean(axis=0), np.float64).ravel()


def to_total(values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
    """Counts, scaled or logged in any way that can be undone, are brought to the reference's total.

    Other values are left as they are, for `check_units` to judge.
    """
    look = Look(rows)
    base, wanted_base, total = look.log_base, reference.units.base, reference.units.total or 0.0
    counted = look.count_size is not None or look.largest > BEYOND_LOGS
    if look.negative_share or not (base or counted):
        return None
    # The shared genes must get the part of the total that they have in the reference.
    target, genes = total * reference.shared_part, None
    # Where the reference has lost genes since its fit, the new data's own genes stand in for them.
    if reference.unlogged_sum > total / SAME_TOTAL or not reference.in_total[reference.known].all():
        genes = reference.known & reference.in_total
    if base is not None:
        unlogged = look.unlogged(base)
        if unlogged.shared_total is None and not unlogged.is_whole:
            # Genes were dropped after normalising, so the totals say nothing.
            return None if base == wanted_base else Transform(base, to_base=wanted_base)
        shared_rows = rows if genes is None else rows[:, genes]
        now = np.median(Look(shared_rows).unlogged(base).totals)
        # The totals may be off by their own spread, by the genes that are missing, and by rounding.
        slack = (unlogged.total_spread - 1) + (1 - target / total) + _ROUNDING
        if unlogged.shared_total and abs(now / target - 1) < slack and base == wanted_base:
            return None
    undo_log = None if base is None else Transform(base)
    totals = as_matrix(values, workers, genes, undo_log, in_tiles=True).row_sums()
    return Transform(base, scaling_to(target, totals), wanted_base)


def _gross_mismatch(rows: Any, moments: Moments, reference: Reference) -> str | None:
    fitted = reference.fitted
    rows, mean, std = rows[:, fitted], reference.mean[fitted], reference.std[fitted]
    ours, theirs = _form(rows), reference.appearance.form
    if (ours == "counts") != (theirs == "counts"):
        return f"only {'the new data' if ours == 'counts' else 'the reference'} holds raw counts"
    if np.abs(mean).sum() < _NO_LEVEL * std.sum():
        if (ours, theirs) == ("non-negative", "signed") and moments.n * len(mean) > _FEW_VALUES:
            return "the reference is centred, but the new data has no negative values"
    elif theirs != "signed":
        if theirs == "non-negative" and Look(rows).negative_share > CENTRED:
            return "the new data is centred, but the reference has no negative values"
        level = np.abs(moments.mean).sum() / max(np.abs(mean).sum(), 1e-300)
        if not 1 / _LEVEL_RATIO < level < _LEVEL_RATIO:
            return f"its mean values are {level:.2g} times the reference's"
    scale = reference.scale[fitted]
    squared_distance = moments.variance + (moments.mean - mean) ** 2
    spread = (squared_distance / scale**2).sum() / ((std / scale) ** 2).sum()
    too_narrow = spread < 1 / _SPREAD_RATIO and moments.n >= _FEW_OBSERVATIONS
    if spread > _SPREAD_RATIO or too_narrow:
        return f"it spreads {np.sqrt(spread):.2g} times as far from the reference's means as the reference"
    return None


def _library_mismatch(rows: Any, reference: Reference) -> str | None:
    expected = np.nansum(reference.unlogged_mean[reference.in_total])
    if not expected > 0:
        return None
    totals = Look(rows[:, reference.known & reference.in_total]).unlogged(reference.units.base or np.e).totals
    if not len(totals):
        return None
    ratio = np.median(totals) / expected
    shared_part = expected / (reference.units.total or np.inf)
    allowed = np.interp(shared_part, [0, 1], [_PART_RATIO, _WHOLE_RATIO])
    if 1 / allowed < ratio < allowed:
        return None
    return (
        f"with the logarithm undone, its observations sum to {ratio:.2g} times the reference's, as with "
        "another total, another base or a second logarithm"
    )


def _level_mismatch(rows: Any, reference: Reference) -> str | None:
    if reference.appearance.level_range is None:
        return None
    lowest, highest = reference.appearance.level_range
    level = np.median(_levels(rows[:, reference.fitted], reference.mean[reference.fitted]))
    if lowest / _LEVEL_MARGIN < level < highest * _LEVEL_MARGIN:
        return None
    return f"its values are {level:.2g} times the reference's, as with another base of the logarithm"


def check_units(rows: Any, moments: Moments, reference: Reference) -> None:
    """`rows` are a few converted rows, over all genes. `moments` are those of the fitted genes."""
    mismatch = (
        _gross_mismatch(rows, moments, reference)
        or _library_mismatch(rows, reference)
        or _level_mismatch(rows, reference)
    )
    if mismatch:
        raise ValueError(
            f"The new data seems to be in other units: {mismatch}. Normalise and transform it as the "
            "reference was. For a cohort from another platform, project with standardize=True."
        )
