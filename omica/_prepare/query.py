"""Bringing new data into the units of a fit, or saying why that cannot be done."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._matrix import Moments, Transform, as_matrix, dense_array, transformed
from .._workers import Workers
from .kinds import is_normalised_counts
from .record import Preparation, intensity_logs, levels_of, scaling_to
from .sample import BEYOND_LOGS, SAME_TOTAL, Sample

#: How many times the level, and the squared spread, of any data may differ from the reference's.
_LEVEL_RATIO, _SPREAD_RATIO = 4, 50
#: Beyond the reference's own range of levels. The nearest mistake, log2 for ln, is 44% off.
_LEVEL_MARGIN = 1.15
#: A cell type can have this many times the usual share of its library in a part of the genes.
_TYPE_RATIO = 3.0


@dataclass(frozen=True)
class Units:
    """What a fit knows of the units of its prepared values. The arrays follow the genes of the new data."""

    preparation: Preparation
    #: The genes that the reference has too.
    known: np.ndarray
    fitted: np.ndarray
    mean: np.ndarray
    unlogged_mean: np.ndarray
    #: The sum of `unlogged_mean` over the genes that the reference has now.
    unlogged_sum: float

    @property
    def share(self) -> float:
        """How much of the reference's libraries the shared genes have."""
        return float(np.nansum(self.unlogged_mean) / (self.preparation.total or np.inf))


def describe_values(rows: Any) -> str:
    """Whether some rows hold `"counts"`, or other `"non-negative"` or `"signed"` values."""
    sample = Sample(rows)
    if sample.negative_share:
        return "signed"
    return "counts" if sample.largest > 2 and sample.whole_share == 1 else "non-negative"


def levels(rows: Any, mean: np.ndarray) -> np.ndarray:
    """Each row's sum, against that of the mean."""
    rows = dense_array(rows)
    return np.where(np.isnan(rows), mean, rows).sum(axis=1, dtype=np.float64) / mean.sum()


def level_range(rows: Any, mean: np.ndarray, std: np.ndarray) -> np.ndarray | None:
    """Only values that lie well above zero have a level to compare."""
    return np.quantile(levels(rows, mean), [0, 1]) if mean.sum() > 2 * std.sum() else None


def unlogged_means(prepared_rows: Any, preparation: Preparation) -> np.ndarray:
    logged = preparation.kind != "scaled" and prepared_rows.max() <= BEYOND_LOGS and not preparation.gaps
    if not (logged and (preparation.total or preparation.cells)):
        return np.zeros(prepared_rows.shape[1])
    return np.asarray(Transform(preparation.base or np.e)(prepared_rows).mean(axis=0), np.float64).ravel()


def _to_total(values: Any, rows: Any, units: Units, total: float, workers: Workers) -> Transform | None:
    """Counts, scaled or logged in any way that can be undone, are brought to the reference's total."""
    sample, wanted_base = Sample(rows), units.preparation.base
    base = sample.log_base
    counted = sample.whole_share > 0.99 or is_normalised_counts(sample) or sample.largest > BEYOND_LOGS
    if sample.negative_share or not (base or counted):
        return None
    # Where the reference has lost genes since its fit, the new data's own genes stand in for them.
    genes = units.known if units.unlogged_sum > total / SAME_TOTAL else None
    target = total * np.nansum(units.unlogged_mean) / units.unlogged_sum
    if base is not None:
        unlogged = sample.unlogged(base)
        if unlogged.shared_total is None and unlogged.whole_share < 0.99:
            return None if base == wanted_base else Transform(base, to_base=wanted_base)
        now = np.median(Sample(rows if genes is None else rows[:, genes]).unlogged(base).totals)
        slack = unlogged.total_spread - 0.999 + (1 - target / total)
        if unlogged.shared_total and abs(now / target - 1) < slack and base == wanted_base:
            return None
    totals = as_matrix(values, workers, genes, base and Transform(base), in_tiles=True).row_sums()  # type: ignore[arg-type]
    return Transform(base, scaling_to(target, totals), wanted_base)


def conversion(values: Any, rows: Any, units: Units, workers: Workers) -> Transform | None:
    """What turns `values`, of which `rows` are a few, into the reference's prepared values."""
    preparation = units.preparation
    if preparation.total is not None:
        return _to_total(values, rows, units, preparation.total, workers)
    if preparation.kind == "intensities":
        if np.nanmax(dense_array(rows)) < min(
            BEYOND_LOGS, preparation.unit * 2 ** np.nanmax(units.mean) / 10
        ):
            return None
        offsets = levels_of(
            intensity_logs(values, preparation.unit), np.where(units.fitted, units.mean, np.nan)
        )
        return preparation.transform(2.0 ** offsets.astype(np.float64))
    if preparation.takes_logs:
        # They may be prepared already. Take the reading that comes closer to the reference.
        logs = preparation.transform(None)
        fitted = dense_array(rows[:, units.fitted])
        distances = [
            np.nanmean(np.abs(transformed(fitted, way) - units.mean[units.fitted])) for way in (None, logs)
        ]
        return logs if distances[1] < distances[0] else None
    base = preparation.base and Sample(rows).log_base
    return Transform(base, to_base=preparation.base) if base and base != preparation.base else None


def _library_mismatch(rows: Any, units: Units) -> str | None:
    expected = np.nansum(units.unlogged_mean)
    if not expected > 0:
        return None
    totals = Sample(rows[:, units.known]).unlogged(units.preparation.base or np.e).totals
    ratio = np.median(totals) / expected if len(totals) else 1.0
    allowed = 1.1 + (_TYPE_RATIO - 1.1) * (1 - min(units.share, 1))
    if 1 / allowed < ratio < allowed:
        return None
    return (
        f"with the logarithm undone, its observations sum to {ratio:.2g} times the reference's, as with "
        "another total, another base or a second logarithm"
    )


def _level_mismatch(rows: Any, units: Units) -> str | None:
    if (known_range := units.preparation.level_range) is None:
        return None
    level = np.median(levels(rows[:, units.fitted], units.mean[units.fitted]))
    if known_range[0] / _LEVEL_MARGIN < level < known_range[1] * _LEVEL_MARGIN:
        return None
    return f"its values are {level:.2g} times the reference's, as with another base of the logarithm"


def _gross_mismatch(
    rows: Any, theirs: str, moments: Moments, mean: np.ndarray, std: np.ndarray, scale: np.ndarray
) -> str | None:
    ours = describe_values(rows)
    spread = ((moments.variance + (moments.mean - mean) ** 2) / scale**2).sum() / ((std / scale) ** 2).sum()
    level = np.abs(moments.mean).sum() / max(np.abs(mean).sum(), 1e-300)
    centred = np.abs(mean).sum() < 0.1 * std.sum()
    if (ours == "counts") != (theirs == "counts"):
        return f"only {'the new data' if ours == 'counts' else 'the reference'} holds raw counts"
    if centred and (ours, theirs) == ("non-negative", "signed") and moments.n * len(mean) > 100:
        return "the reference is centred, but the new data has no negative values"
    if not centred and theirs == "non-negative" and Sample(rows).negative_share > 0.2:
        return "the new data is centred, but the reference has no negative values"
    if not centred and theirs != "signed" and not 1 / _LEVEL_RATIO < level < _LEVEL_RATIO:
        return f"its mean values are {level:.2g} times the reference's"
    if spread > _SPREAD_RATIO or (spread < 1 / _SPREAD_RATIO and moments.n >= 20):
        return f"it spreads {np.sqrt(spread):.2g} times as far from the reference's means as the reference"
    return None


def check_units(
    rows: Any, moments: Moments, units: Units, form: str, std: np.ndarray, scale: np.ndarray
) -> None:
    """`rows` are converted and have all genes. `moments`, `std` and `scale` are those of the fitted ones."""
    mismatch = (
        _gross_mismatch(rows[:, units.fitted], form, moments, units.mean[units.fitted], std, scale)
        or _library_mismatch(rows, units)
        or _level_mismatch(rows, units)
    )
    if mismatch:
        raise ValueError(
            f"The new data seems to be in other units: {mismatch}. Normalise and transform it as the "
            "reference was, or pass check_units=False."
        )
