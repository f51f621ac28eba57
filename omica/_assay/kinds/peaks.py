"""Open chromatin, as counts or as 0 and 1: log TF-IDF."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, as_matrix
from ..._matrix.standardized import Standardized
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, most_variable, seen_in_several
from ..look import Look
from ..preparation import Given, Plan, Units, scaling_to
from ..units import Reference

#: Rarer peaks are many, and add only noise.
_SEEN_IN = 0.01


class Peaks(Assay):
    name = "peaks"
    called = "peaks of open chromatin"
    features = "peaks"
    usually_cells = True

    def _of_depth(self, units: Units, depths: np.ndarray) -> Transform:
        """Dividing by the root of the depth gives every cell the same length, and so the same noise.

        Divided by the depth itself, the shallowest cells would be so loud that each made a component.
        """
        return self.transform(units, np.sqrt(scaling_to(units.unit, depths)))

    def plan(self, given: Given) -> Plan:
        depths = given.totals()
        if given.look.negative_share or not depths.any():
            raise ValueError("Peaks must be counts, or 0 and 1. For other values pass values='log'.")
        units = Units(base=np.e, unit=float(np.median(depths[depths > 0])))
        done = "each cell was divided by √(its depth / the median depth), and log(1 + x) was taken."
        return Plan(units, self._of_depth(units, depths), done, in_total=given.own)

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        if not Look(rows).is_whole:
            return None
        depths = as_matrix(values, workers, reference.known & reference.in_total, in_tiles=True).row_sums()
        return self._of_depth(reference.units, depths / reference.shared_part)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return seen_in_several(candidates, _SEEN_IN) if n_top is None else most_variable(candidates, n_top)

    def natural_scale(self, data: Standardized, unscaled_spread: np.ndarray | None) -> np.ndarray:
        """The inverse document frequency, as a divisor."""
        return 1 / np.log1p(1 / np.maximum(data.moments.mean, 1 / data.n_obs))
