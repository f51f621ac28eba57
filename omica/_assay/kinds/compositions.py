"""Counts or shares of taxa: logs of shares. A sample's mean is no part of a program, so these are ratios."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, as_matrix
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, most_variable, seen_in_several
from ..look import Look
from ..preparation import Given, Plan, Units, scaling_to
from ..units import Reference

#: The offset is this quantile of the shares that are not zero, so that it hides few of them.
_OFFSET_QUANTILE = 0.05
#: A taxon of fewer samples would make a component of its own.
_SEEN_IN = 0.05


class Compositions(Assay):
    name = "compositions"
    adds_up = True
    called = "a composition, such as that of a microbiome"
    features = "taxa"
    can_be_cells = False

    def plan(self, given: Given) -> Plan:
        look = given.look
        if look.negative_share or not look.largest:
            raise ValueError(
                "Compositions cannot be negative, nor all zero. For log ratios pass values='log'."
            )
        shares = look.values / np.repeat(look.totals, np.diff(look.rows.indptr))
        offset = float(f"{np.quantile(shares, _OFFSET_QUANTILE):.0e}")
        units = Units(base=np.e, total=1 / offset)
        done = f"each sample was turned into shares, and log(1 + share / {offset:g}) was taken."
        return Plan(
            units, self.transform(units, scaling_to(1 / offset, given.totals())), done, in_total=given.own
        )

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        look, total = Look(rows), (reference.units.total or 1) * reference.shared_part
        is_prepared = look.largest <= np.log1p(total) and np.isclose(
            np.median(look.unlogged(np.e).totals), total, rtol=0.5
        )
        if is_prepared:
            return None
        totals = as_matrix(values, workers, reference.known & reference.in_total, in_tiles=True).row_sums()
        return self.transform(reference.units, scaling_to(total, totals))

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return seen_in_several(candidates, _SEEN_IN) if n_top is None else most_variable(candidates, n_top)
