"""Features that an observation has or lacks, such as mutations."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform
from ..._matrix.standardized import Standardized
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, most_variable, seen_in_several
from ..preparation import Given, Plan, Units
from ..units import Reference
from ..weights import cell_scale


class Binary(Assay):
    name = "binary"
    called = "features that are present or absent"
    features = "features"
    is_raw = False
    can_be_cells = False

    def plan(self, given: Given) -> Plan:
        if not given.look.is_binary:
            raise ValueError("Binary features must be 0 or 1. Convert them, as with adata.X > 0.")
        return Plan(Units(), None, "they were fitted as they are.")

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        return None

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return seen_in_several(candidates, 0) if n_top is None else most_variable(candidates, n_top)

    def natural_scale(self, data: Standardized, unscaled_spread: np.ndarray | None) -> np.ndarray:
        """As in cells, so that common features do not hide the rarer ones."""
        return cell_scale(data, None)
