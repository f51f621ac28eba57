"""What every assay says about its values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._matrix import Transform
from .._matrix.standardized import Standardized
from .._workers import Workers
from .features import Candidates, Choice, all_features, most_dispersed, most_variable
from .preparation import Given, Plan, Units
from .units import Reference
from .weights import cell_scale

#: scanpy's custom. Fitting all genes of single cells adds more noise than it adds programs.
CELL_FEATURES = 2000


class Assay(ABC):
    """A kind of values: how it is transformed, which features are fitted, and how they are weighted.

    The last two have defaults that suit RNA on a log scale.
    """

    #: As `values=` takes it.
    name: str
    #: In a sentence.
    called: str
    #: What its features are called.
    features = "genes"
    #: Whether omica transforms such values. If not, they are fitted as the user has prepared them.
    is_raw = True
    #: Whether its values are amounts, of which usage can give shares.
    adds_up = False
    #: Whether a zero stands for a value that was not detected.
    zeros_missing = False
    #: Whether its observations can be single cells.
    can_be_cells = True
    #: Whether they usually are, even where few values are zero.
    usually_cells = False

    @abstractmethod
    def plan(self, given: Given) -> Plan:
        """How to transform the matrix that is to be fitted."""

    @abstractmethod
    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        """How to bring new `values`, raw or prepared, into the units of a fit. `rows` are a few of them."""

    def transform(
        self, units: Units, factor: float | np.ndarray, from_base: float | None = None
    ) -> Transform:
        """The transform that multiplies each observation by its `factor`, and gives it these units."""
        return Transform(from_base, factor, units.base, self.zeros_missing)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        """Which features to fit where the user has marked none. `n_top` is a number that they asked for."""
        if candidates.cells:
            return most_dispersed(candidates, CELL_FEATURES if n_top is None else n_top)
        if n_top is None:
            return all_features(candidates)
        return most_variable(candidates, n_top)

    def natural_scale(self, data: Standardized, unscaled_spread: np.ndarray | None) -> np.ndarray:
        """What each feature is divided by under `scale="auto"`."""
        if data.cells:
            return cell_scale(data, unscaled_spread)
        return np.ones(len(data.varies))
