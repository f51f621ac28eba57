"""Intensities from a mass spectrometer: brought to one level and logged. A zero is a missing value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, dense_array, is_in_memory
from ..._workers import Workers
from ..base import Assay
from ..look import BEYOND_LOGS
from ..preparation import Given, Plan, Units
from ..units import Reference

#: The unit lies this far below the weakest values, so that log(1 + x) is log x.
_FAR_BELOW = 1000
#: The observations' levels and the features' levels are found in turn, and settle in this many rounds.
_ROUNDS = 3
#: Raw values reach at least this share of the reference's strongest feature.
_SHARE_OF_STRONGEST = 0.1


def sample_offsets(logs: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """How far each observation lies above the `usual` logs of the features, as a median.

    Only the stronger half of the most complete features count. A weak feature is seen only where it happens
    to be high, which would make a weak observation look stronger than it is.
    """
    seen = (~np.isnan(logs)).mean(axis=0)
    if usual is not None:
        seen[np.isnan(usual)] = 0
    complete = np.flatnonzero((seen >= np.median(seen)) & (seen > 0))
    if usual is None:
        level = np.nanmedian(logs[:, complete], axis=0)
    else:
        level = usual[complete]
    strong = level >= np.median(level)
    logs = logs[:, complete[strong]]
    level = level[strong]
    for _ in range(_ROUNDS if usual is None else 1):
        ratios = np.ma.masked_invalid(logs - level)
        offsets = np.ma.filled(np.ma.median(ratios, axis=1), 0)
        level = np.nanmedian(logs - offsets[:, None], axis=0)
    return offsets.astype(np.float64)


class Intensities(Assay):
    name = "intensities"
    adds_up = True
    called = "intensities, in which a zero is a missing value"
    features = "features"
    zeros_missing = True
    can_be_cells = False

    def _to_one_level(self, values: Any, units: Units, usual: np.ndarray | None) -> Transform:
        if not is_in_memory(values):
            raise ValueError(
                "The values are intensities, whose gaps can be filled only in memory. Load the matrix with "
                "adata.to_memory(), or read it with stream=False."
            )
        logs = self.transform(units, 1 / units.unit)(values)
        sizes = 2.0 ** sample_offsets(logs, usual)
        return self.transform(units, 1 / (units.unit * sizes))

    def plan(self, given: Given) -> Plan:
        values, look = given.values, given.look
        if look.negative_share or not look.largest:
            raise ValueError(
                "Intensities cannot be negative, nor all zero. Pass values='linear' or values='log'."
            )
        power_of_ten = np.floor(np.log10(look.quantile(0.01) / _FAR_BELOW))
        units = Units(base=2.0, unit=min(1.0, float(10**power_of_ten)))
        done = "the observations were brought to one level by their median ratios, and log2 was taken."
        return Plan(units, self._to_one_level(values, units, None), done)

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        strongest = reference.units.unit * 2 ** np.nanmax(reference.mean)
        are_logs = np.nanmax(dense_array(rows)) < min(BEYOND_LOGS, _SHARE_OF_STRONGEST * strongest)
        if are_logs:
            return None
        return self._to_one_level(values, reference.units, np.where(reference.fitted, reference.mean, np.nan))
