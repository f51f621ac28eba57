"""Amounts on a linear scale, such as TPM or proportions: `log2(1 + x / unit)`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, dense_array
from ..._workers import Workers
from ..base import Assay
from ..look import Look
from ..preparation import Given, Plan, Units
from ..units import Reference

#: TPM have an upper decile of this or more, and the custom is to add 1 to them. Smaller units get less.
_UPPER_DECILE_OF_TPM = 30


def _unit(look: Look) -> float:
    """Below this level, the logarithm would mostly show noise."""
    if look.negative_share:
        # Negative values show how large the background noise is.
        background = -np.median(look.values[look.values < 0])
        return max(float(background), 1.0)
    floor = look.quantile(0.9) / _UPPER_DECILE_OF_TPM
    if not look.has_zeros:
        floor = min(floor, look.quantile(0.01))
    if floor < 1:
        return float(f"{floor:.0e}")
    return 1.0


class Linear(Assay):
    name = "linear"
    adds_up = True
    called = "amounts on a linear scale"

    def plan(self, given: Given) -> Plan:
        units = Units(base=2.0, unit=_unit(given.look))
        divided = "x" if units.unit == 1 else f"x / {units.unit:.3g}"
        return Plan(units, self.transform(units, 1 / units.unit), f"log2(1 + {divided}) was taken.")

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        """New values are logs already if they lie nearer to the reference's than their logs would."""
        logs = self.transform(reference.units, 1 / reference.units.unit)
        given = dense_array(rows[:, reference.fitted])
        usual = reference.mean[reference.fitted]
        distance_as_given = np.nanmean(np.abs(given - usual))
        distance_of_logs = np.nanmean(np.abs(logs(given) - usual))
        if distance_of_logs < distance_as_given:
            return logs
        return None


class Proportions(Linear):
    name = "proportions"
    called = "proportions or percentages of a total"
