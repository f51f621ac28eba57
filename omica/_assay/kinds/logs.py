"""Values that are fitted as they are: logs, betas, and what was centred or scaled."""

from __future__ import annotations

from typing import Any

from ..._matrix import Transform
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, all_features, most_variable
from ..look import Look
from ..preparation import Plan, Units
from ..units import Reference, to_total


class Logs(Assay):
    name = "log"
    called = "a log scale"
    is_raw = False

    def plan(self, values: Any, look: Look, workers: Workers) -> Plan:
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


class Betas(Logs):
    name = "betas"
    called = "bounded values without a long tail, such as methylation betas"


class Scaled(Logs):
    name = "scaled"
    called = "centred or scaled values"

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        # Once values are centred, nothing tells a variable gene from a rare one.
        if n_top is None:
            return all_features(candidates)
        return most_variable(candidates, n_top)
