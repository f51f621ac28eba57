"""The record of how a matrix was prepared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._matrix import Transform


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
class Plan:
    """What an assay will do to one matrix."""

    units: Units
    transform: Transform | None
    #: What that is, as the end of a sentence.
    done: str
    #: What the values are, where that is more exact than the assay's usual words.
    called: str = ""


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

    @property
    def description(self) -> str:
        return " ".join(filter(None, [self.steps, self.genes, self.gaps]))


def scaling_to(total: float, totals: np.ndarray) -> np.ndarray:
    """The factors that bring observations to one total. An empty observation stays empty."""
    return total / np.where(totals > 0, totals, np.inf)
