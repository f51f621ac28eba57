"""Values that are fitted as they are: logs, betas, and what was centred or scaled."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, dense_array, is_in_memory
from ..._workers import Workers
from ..base import Assay
from ..features import FEWEST_LEFT, FEWEST_OBSERVATIONS, Candidates, Choice, all_features, most_variable
from ..look import BEYOND_LOGS, Look, MixedRows
from ..preparation import Given, Plan, Units
from ..units import Reference, to_total

#: A gene without reads sits at its sample's lowest value. Such genes matter from this share on.
_MANY_UNSEEN = 0.1
#: About ten reads, in logs above that floor.
_WELL_ABOVE_FLOOR = 2.0


def _refuse_raw_rows(given: Given) -> None:
    """The first look has only some rows. In memory, the largest value of all costs next to nothing."""
    if given.look.log_base is None or not is_in_memory(given.values) or not given.own.all():
        return
    stored = given.values if isinstance(given.values, np.ndarray) else given.values.data
    if BEYOND_LOGS < np.max(stored) < np.inf:
        raise MixedRows


def _above_floor(rows: Any) -> np.ndarray:
    rows = dense_array(rows)
    return rows - np.fmin.reduce(rows, axis=1, keepdims=True)


class Logs(Assay):
    name = "log"
    called = "a log scale"
    is_raw = False

    def plan(self, given: Given) -> Plan:
        look = given.look
        _refuse_raw_rows(given)
        # Where the base and the total show, new data can later be converted to them.
        base = look.log_base
        total = None if base is None else look.unlogged(base).shared_total
        return Plan(Units(base, total), None, "they were fitted as they are.")

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        if reference.units.total is not None:
            return to_total(values, rows, reference, workers)
        if reference.units.base is None:
            return None
        base = Look(rows).log_base
        if base in (None, reference.units.base):
            return None
        return Transform(base, to_base=reference.units.base)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        """In bulk, genes without reads differ only by their sample's depth, and would drown all programs."""
        if candidates.cells or n_top is not None:
            return super().choose_features(candidates, n_top)
        unseen = (_above_floor(candidates.peeked) == 0).mean(axis=0) > 0.5
        if unseen.mean() < _MANY_UNSEEN:
            return all_features(candidates)
        height = _above_floor(candidates.prepared_rows())
        seen = (height > _WELL_ABOVE_FLOOR).sum(axis=0) >= min(FEWEST_OBSERVATIONS, len(height) // 2)
        if seen.sum() < min(FEWEST_LEFT, len(seen) / 2):
            return all_features(candidates)
        return Choice(
            seen, f"The {seen.sum():,} genes that are well detected in several samples were fitted."
        )


class LogIntensities(Assay):
    name = "log_intensities"
    called = "logs in which a zero is a missing value"
    features = "features"
    zeros_missing = True
    can_be_cells = False

    def plan(self, given: Given) -> Plan:
        if not is_in_memory(given.values):
            raise ValueError(
                "Gaps can be filled only in memory. Load the matrix, or read it with stream=False."
            )
        return Plan(Units(), self.transform(Units(), 1.0), "they were fitted as they are.")

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        return self.transform(reference.units, 1.0)


class Betas(Logs):
    name = "betas"
    called = "bounded values without a long tail, such as methylation betas"
    features = "features"

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return Assay.choose_features(self, candidates, n_top)


class Scaled(Logs):
    name = "scaled"
    called = "centred or scaled values"

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        # Once values are centred, nothing tells a variable gene from a rare one.
        if n_top is None:
            return all_features(candidates)
        return most_variable(candidates, n_top)
