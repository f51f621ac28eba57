"""Counts of RNA: each observation is scaled to one total, and logged."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, as_matrix
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, well_counted
from ..look import Look
from ..preparation import Plan, Units, scaling_to
from ..units import Reference, to_total


class Counts(Assay):
    name = "counts"
    called = "raw counts"

    def plan(self, values: Any, look: Look, workers: Workers) -> Plan:
        totals = as_matrix(values, workers, in_tiles=True).row_sums()
        if look.negative_share or not (totals > 0).any():
            raise ValueError("Counts cannot be negative, nor all zero. Pass values='linear' or values='log'.")
        if look.is_normalised_counts:
            depths = look.totals / look.count_size
            called = "counts that were scaled, as CPM are"
        else:
            depths = totals[totals > 0]
            called = self.called
        # At the median depth, one count stays about 1, which is where log(1 + x) starts to compress.
        total = float(np.median(depths))
        units = Units(base=np.e, total=total)
        done = f"each observation was scaled to a total of {total:,.0f} and log(1 + x) was taken."
        return Plan(units, self.transform(units, scaling_to(total, totals)), done, called)

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        return to_total(values, rows, reference, workers)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        if n_top is None and not candidates.cells:
            return well_counted(candidates)
        return super().choose_features(candidates, n_top)
