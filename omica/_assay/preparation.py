"""The record of how a matrix was prepared."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._matrix import Matrix, Transform, as_matrix
from .._workers import Workers
from .look import Look


@dataclass(frozen=True)
class Units:
    """The units of the prepared values: all that is needed to bring other data into them."""

    #: The base of their logarithm, if it is known.
    base: float | None = None
    #: What each observation sums to before the logarithm, if omica or the user made it so.
    total: float | None = None
    #: Linear values are divided by this before `log(1 + x)`.
    unit: float = 1.0


@dataclass(frozen=True)
class Given:
    """A matrix that is to be prepared."""

    values: Any
    #: A look at its `own` features.
    look: Look
    cells: bool
    #: The features that are of this assay, as against guides, antibodies or decoys beside them.
    own: np.ndarray
    #: The values of those features.
    stored: Matrix
    workers: Workers

    def totals(self, features: np.ndarray | None = None) -> np.ndarray:
        """Each observation's sum over its own features, or over these."""
        if features is None:
            return self.stored.row_sums()
        return as_matrix(self.values, self.workers, features, in_tiles=True).row_sums()


@dataclass(frozen=True)
class Plan:
    """What an assay will do to one matrix."""

    units: Units
    transform: Transform | None
    #: What that is, as the end of a sentence.
    done: str
    #: What the values are, where that is more exact than the assay's usual words.
    called: str = ""
    #: The features that an observation's size was summed over, if not all.
    in_total: np.ndarray | None = None


@dataclass(frozen=True)
class Preparation:
    #: The name of the assay.
    kind: str
    units: Units
    #: Single cells or spots, as against bulk samples.
    cells: bool
    #: Sentences: what the values were taken as and what was done to them, which features were fitted, and
    #: what was missing. The last two may be empty.
    steps: str
    genes: str = ""
    gaps: str = ""
    #: Whether observations that were fitted as samples could be cells, so that a test must ask.
    may_be_cells: bool = False
    #: Whether the features are metabolites, which `scale="auto"` weights as that field does.
    metabolites: bool = False
    #: The two parts of `steps`, as in a `Plan`. Results of 0.3.0 and earlier have only the whole sentence.
    called: str = ""
    done: str = ""

    @property
    def description(self) -> str:
        return " ".join(filter(None, [self.steps, self.genes, self.gaps]))


def scaling_to(total: float, totals: np.ndarray) -> np.ndarray:
    """The factors that bring observations to one total. An empty observation stays empty."""
    return total / np.where(totals > 0, totals, np.inf)
