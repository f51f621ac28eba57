"""Counts of antibodies, as in CITE-seq: a centred log ratio within each cell (Stoeckius et al. 2017)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform, as_matrix
from ..._workers import Workers
from ..base import Assay
from ..features import Candidates, Choice, all_features, most_variable
from ..look import BEYOND_LOGS, Look
from ..preparation import Given, Plan, Units
from ..units import Reference


class Antibodies(Assay):
    name = "antibodies"
    called = "counts of antibodies"
    features = "proteins"
    usually_cells = True

    def _centred(self, values: Any, panel: np.ndarray, workers: Workers) -> Transform:
        log_sums = as_matrix(values, workers, panel, Transform(to_base=np.e), in_tiles=True).row_sums()
        return self.transform(Units(base=np.e), np.exp(-log_sums / panel.sum()))

    def plan(self, given: Given) -> Plan:
        if given.look.negative_share:
            raise ValueError(
                "Counts of antibodies cannot be negative. For dsb or other logs pass values='log'."
            )
        done = "each cell was divided by its geometric mean, and log(1 + x) was taken: a centred log ratio."
        transform = self._centred(given.values, given.own, given.workers)
        return Plan(Units(base=np.e), transform, done, in_total=given.own)

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        look = Look(rows)
        if not (look.is_whole or look.largest > BEYOND_LOGS):
            return None
        return self._centred(values, reference.known & reference.in_total, workers)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        return all_features(candidates) if n_top is None else most_variable(candidates, n_top)
