"""Flow and mass cytometry: `arcsinh(x / cofactor)`, a logarithm that stays linear through zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, dense_array
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, all_features, most_variable
from ..preparation import Given, Plan, Units
from ..units import Reference

#: Most markers are off in most cells, so this quantile of the values' sizes is the width of their noise.
_NOISE = 1 / 3


class Cytometry(Assay):
    name = "cytometry"
    called = "cytometry"
    features = "markers"
    adds_up = True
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

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        """New values are transformed already if their size is nearer to the reference's as they are."""
        arcsinh = self.transform(reference.units, 1 / reference.units.unit)
        given = dense_array(rows[:, reference.fitted])
        usual = np.mean((reference.mean**2 + reference.std**2)[reference.fitted])
        sizes = np.array([np.nanmean(given**2.0), np.nanmean(arcsinh(given) ** 2)])
        as_given, transformed = np.abs(np.log(sizes / usual))
        return arcsinh if transformed < as_given else None

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return all_features(candidates) if n_top is None else most_variable(candidates, n_top)
