"""A matrix whose gaps were filled."""

from __future__ import annotations

import numpy as np

from .._workers import Workers
from .dense import DenseMatrix


class FilledMatrix(DenseMatrix):
    """It is fitted as `filled`, and judged as `evidence`, in which no fill rests on another gene."""

    rows_are_exact = False

    def __init__(self, filled: np.ndarray, evidence: np.ndarray, workers: Workers) -> None:
        super().__init__(filled, workers)
        self.evidence = evidence

    def rows(self, index: np.ndarray) -> np.ndarray:
        return self.evidence if len(index) == self.shape[0] else self.evidence[index]
