"""Flow and mass cytometry: `arcsinh(x / cofactor)`, a logarithm that stays linear through zero."""

from __future__ import annotations

import numpy as np

from ..._matrix import Transform
from ..features import Candidates, Choice, all_features, most_variable
from ..preparation import Given, Plan, Units
from .linear import Linear

#: Most markers are off in most cells, so this quantile of the values' sizes is the width of their noise.
_NOISE = 1 / 3


class Cytometry(Linear):
    name = "cytometry"
    called = "cytometry"
    features = "markers"
    usually_cells = True

    def transform(
        self, units: Units, factor: float | np.ndarray, from_base: float | None = None
    ) -> Transform:
        return Transform(from_base, factor, arcsinh=True)

    def plan(self, given: Given) -> Plan:
        if not len(given.look.values):
            raise ValueError("The values of cytometry cannot all be zero. Check the matrix.")
        units = Units(unit=float(np.quantile(np.abs(given.look.values), _NOISE)))
        done = f"arcsinh(x / cofactor) was taken, with a cofactor of {units.unit:,.4g}."
        return Plan(units, self.transform(units, 1 / units.unit), done)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return all_features(candidates) if n_top is None else most_variable(candidates, n_top)
