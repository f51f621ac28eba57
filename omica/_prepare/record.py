"""The preparation: what the values were taken as, and what was done to them before the fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import one_of
from .._matrix import Transform, as_matrix
from .._workers import Workers
from .kinds import KINDS, guess_kind, is_normalised_counts
from .sample import Sample

#: With fewer observations, a table with many zeros is still a small study, and all its genes are fitted.
_FEWEST_CELLS = 50


@dataclass(frozen=True)
class Preparation:
    kind: str
    #: Whether the user named the kind.
    declared: bool = False
    #: The counts came scaled, as CPM do.
    rescaled: bool = False
    #: What each observation sums to before the logarithm, if omica or the user made it so.
    total: float | None = None
    #: The base of the prepared values, if it is known.
    base: float | None = None
    #: Linear values are divided by this before `log(1 + x)`.
    unit: float = 1.0
    #: Sparse values of single cells or spots, as against bulk samples.
    cells: bool = False
    #: The lowest and highest level of an observation, against the mean. It shows a query in other units.
    level_range: np.ndarray | None = None
    #: How the fitted genes were chosen, as a sentence.
    genes: str = ""
    #: What was missing, as a sentence.
    gaps: str = ""

    @property
    def takes_logs(self) -> bool:
        return self.kind in ("counts", "intensities", "linear", "proportions")

    def transform(self, totals: np.ndarray | None) -> Transform | None:
        """From the values as given to the prepared ones. Counts and intensities need each one's size."""
        if self.kind == "intensities" and totals is not None:
            return Transform(factor=1 / (self.unit * totals), to_base=self.base, zeros_missing=True)
        if self.kind == "counts" and totals is not None and self.total is not None:
            return Transform(factor=scaling_to(self.total, totals), to_base=self.base)
        return Transform(factor=1 / self.unit, to_base=self.base) if self.takes_logs else None

    @property
    def description(self) -> str:
        kind = "counts that were scaled, as CPM are" if self.rescaled else KINDS[self.kind]
        start = f"The values {'were declared as' if self.declared else 'look like'} {kind}, so"
        if self.kind == "counts":
            done = f"each observation was scaled to a total of {self.total:,.0f} and log(1 + x) was taken."
        elif self.kind == "intensities":
            done = "the observations were brought to one level by their median ratios, and log2 was taken."
        elif self.takes_logs:
            done = f"log2(1 + x{'' if self.unit == 1 else f' / {self.unit:.3g}'}) was taken."
        else:
            done = "they were fitted as they are."
        return f"{start} {done} {self.genes} {self.gaps}".strip().replace("  ", " ")


def scaling_to(total: float, totals: np.ndarray) -> np.ndarray:
    """An empty observation stays empty."""
    return total / np.where(totals > 0, totals, np.inf)


def _unit(sample: Sample) -> float:
    """Below this level, the logarithm would mostly show noise."""
    if sample.negative_share:
        # Negative values show how large the background noise is.
        return max(float(-np.median(sample.values[sample.values < 0])), 1.0)
    # TPM have an upper decile of 30 or more, and the custom is to add 1. Smaller units get less.
    floor = sample.quantile(0.9) / 30
    if sample.rows.nnz == np.prod(sample.rows.shape):
        floor = min(floor, sample.quantile(0.01))
    return float(f"{floor:.0e}") if floor < 1 else 1.0


def _for_counts(values: Any, sample: Sample, start: Preparation, workers: Workers) -> tuple[Preparation, Any]:
    totals = as_matrix(values, workers, in_tiles=True).row_sums()
    if sample.negative_share or not (totals > 0).any():
        raise ValueError("Counts cannot be negative, nor all zero. Pass values='linear' or values='log'.")
    rescaled = is_normalised_counts(sample)
    # At the median depth, one count stays about 1, which is where log(1 + x) starts to compress.
    depths = sample.totals / sample.count_size if rescaled else totals[totals > 0]
    return replace(start, rescaled=rescaled, total=float(np.median(depths)), base=np.e), totals


def levels_of(logs: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """How far each observation lies above the `usual` logs of the genes, as a median.

    Only the stronger half of the most complete genes count. A weak gene is seen only where it happens to
    be high, which would make a weak observation look stronger than it is.
    """
    seen = (~np.isnan(logs)).mean(axis=0)
    if usual is not None:
        seen[np.isnan(usual)] = 0
    common = np.flatnonzero((seen >= np.median(seen)) & (seen > 0))
    level = np.nanmedian(logs[:, common], axis=0) if usual is None else usual[common]
    part, level = logs[:, common[level >= np.median(level)]], level[level >= np.median(level)]
    for _ in range(3 if usual is None else 1):
        offsets = np.ma.filled(np.ma.median(np.ma.masked_invalid(part - level), axis=1), 0)
        level = np.nanmedian(part - offsets[:, None], axis=0)
    return offsets


def _for_intensities(values: Any, sample: Sample, start: Preparation) -> tuple[Preparation, Any]:
    if sample.negative_share or not sample.largest:
        raise ValueError(
            "Intensities cannot be negative, nor all zero. Pass values='linear' or values='log'."
        )
    # In this unit, log(1 + x) is log x.
    unit = min(1.0, float(10 ** np.floor(np.log10(sample.quantile(0.01) / 1000))))
    logs = intensity_logs(values, unit)
    return replace(start, base=2.0, unit=unit, cells=False), 2.0 ** levels_of(logs).astype(np.float64)


def _in_memory(values: Any) -> bool:
    return isinstance(values, np.ndarray) or issparse(values)


def intensity_logs(values: Any, unit: float) -> np.ndarray:
    if not _in_memory(values):
        raise ValueError(
            "The values look like intensities, whose gaps can be filled only in memory. Load the matrix "
            "with adata.to_memory(), or pass --no-stream."
        )
    return Transform(factor=1 / unit, to_base=2.0, zeros_missing=True)(values)


def plan_preparation(
    values: Any, sample: Sample, kind: str, workers: Workers
) -> tuple[Preparation, np.ndarray | None]:
    """What to do to the values, and for counts and intensities each observation's size."""
    declared = one_of("values", kind, ("auto", *KINDS)) != "auto"
    cells = values.shape[0] >= _FEWEST_CELLS and sample.is_cells
    start = Preparation(kind if declared else guess_kind(sample, _in_memory(values)), declared, cells=cells)
    if start.kind == "counts":
        return _for_counts(values, sample, start, workers)
    if start.kind == "intensities":
        return _for_intensities(values, sample, start)
    if start.takes_logs:
        return replace(start, base=2.0, unit=_unit(sample)), None
    base = sample.log_base
    return replace(start, base=base, total=base and sample.unlogged(base).shared_total), None
