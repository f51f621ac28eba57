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

#: The custom is to add 1 to TPM. That is about this many times a single read, and their upper decile is at
#: least this many times more again.
_ABOVE_NOISE = 30
#: Any unit that lies this many times below the values gives nearly their plain logarithm.
_FAR_BELOW = 5


def _unit(look: Look) -> float:
    """Below this level, the logarithm would mostly show noise. It changes with the units of the values."""
    if look.negative_share:
        # Negative values show how large the background noise is.
        return max(float(-np.median(look.values[look.values < 0])), 1.0)
    if not look.largest:
        return 1.0
    if look.shared_total:
        return max(look.shared_total / 1e6, look.quantile(0.001) / _ABOVE_NOISE)
    if not look.zero_share:
        return min(look.quantile(0.01) / _FAR_BELOW, 1.0)
    floor = float(np.median(look.floors_beside_zeros))
    return min(look.quantile(0.9) / _ABOVE_NOISE, floor * (_ABOVE_NOISE if look.weak_genes_tie else 1))


class Linear(Assay):
    name = "linear"
    adds_up = True
    called = "amounts on a linear scale"

    def plan(self, given: Given) -> Plan:
        units = Units(base=2.0, unit=_unit(given.look))
        divided = "x" if np.isclose(units.unit, 1, rtol=1e-3) else f"x / {units.unit:.3g}"
        done = f"log2(1 + {divided}) was taken."
        if given.look.negative_share:
            done = f"those below zero, about {np.mean(given.look.values < 0):.1%}, became 0, and {done}"
        return Plan(units, self.transform(units, 1 / units.unit), done)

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
