"""The design of a study as the call states it: its samples, its batches and its sections."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .._checks import positive_integer
from .._log import logger
from .._names import listed
from .covariates import Covariate
from .samples import read_grouping

#: A column of `obs`; `False` where the observations themselves are the replicates; `None` if it is not said.
SampleKey = str | Literal[False] | None

#: Samples count by their precision, so small ones do no harm, as long as they show their own spread.
_FEWEST_CELLS = 3


class NotEstimable(ValueError):
    """A design that cannot give the covariate's effect."""


@dataclass(frozen=True)
class Design:
    obs: pd.DataFrame
    #: "cells", "samples", or "unclear" for those that were fitted as samples but could be cells.
    observations: str
    sample_key: SampleKey
    #: A mask of the observations that are not empty.
    measured: np.ndarray
    min_cells: int | None = None
    #: The arguments of the fit.
    batch_key: str | None = None
    keep: str | None = None

    @property
    def cells(self) -> bool:
        return self.observations == "cells"

    @functools.cached_property
    def samples(self) -> Covariate | None:
        if self.sample_key is None or self.sample_key is False:
            return None
        return read_grouping(self.obs, "sample_key", self.sample_key)

    @functools.cached_property
    def batches(self) -> Covariate | None:
        """Those of the fit, if several of them are here."""
        if self.batch_key is None:
            return None
        batches = read_grouping(self.obs, "The fit's batch_key", self.batch_key)
        return batches if len(batches.levels or []) > 1 else None

    @property
    def fewest_cells(self) -> int:
        """That a sample needs to be tested."""
        if self.min_cells is not None:
            return positive_integer("min_cells", self.min_cells)
        return _FEWEST_CELLS if self.cells else 1

    @property
    def columns(self) -> list[str]:
        """Those of `obs` that every test rests on."""
        return [item.name for item in (self.samples, self.batches) if item is not None]

    @property
    def has_replicates(self) -> bool:
        """Cells are replicates only if the call says so."""
        return self.observations == "samples" or self.sample_key is not None

    def _possible_samples(self, tested: Covariate | None) -> list[str]:
        """For messages only. In bulk data, subjects are many groups with few members each.

        The `tested` groups cannot be their own samples, under any name. A quantity can match the samples, as
        ages do.
        """
        own = None
        if tested is not None and tested.levels is not None and tested.name in self.obs:
            own = self.obs[tested.name].factorize()[0]
        fewest = 3 if self.observations != "samples" else max(3, np.sqrt(len(self.obs)))
        counts = {}
        for name, column in self.obs.items():
            codes = column.factorize()[0]
            sizes = np.bincount(codes + 1)[1:]
            if not fewest <= len(sizes) < sizes.sum() or (own is not None and (codes == own).all()):
                continue
            # Numbers such as ages repeat by chance, but not all of them.
            if sizes.min() > 1 or not pd.api.types.is_numeric_dtype(column):
                counts[str(name)] = len(sizes)
        return sorted(counts, key=lambda name: counts[name])

    def ask_for_samples(self, tested: Covariate | None) -> str:
        names = self._possible_samples(tested)
        candidates = f"The columns that could be samples are {listed(names, 12)}. " if names else ""
        unclear = "" if self.cells else "It is not clear whether these observations are cells. "
        return (
            f"{unclear}Cells of one sample are no replicates, and counting them so finds effects that are "
            f"not there. Pass the column of samples or donors as sample_key. {candidates}"
            "If each cell was treated on its own, as in Perturb-seq, or to compare regions within tissue "
            "sections, pass sample_key=False. If they are bulk samples, fit with observations='samples'."
        )

    def check_replicates(self, named: Iterable[str], tested: Covariate | None = None) -> None:
        """`named` are the columns that the call uses."""
        if not self.has_replicates:
            raise ValueError(self.ask_for_samples(tested))
        if self.sample_key is not None:
            return
        known = {*named, self.batch_key}
        repeating = [name for name in self._possible_samples(tested) if name not in known]
        if repeating:
            logger.info(
                "Each observation counts as a replicate, but the values of %s repeat. If such a column names "
                "subjects, pass it as sample_key.",
                listed(repeating),
            )
