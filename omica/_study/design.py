"""From columns of `obs` to the linear model that `tl.differential` fits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from .._names import listed
from .association import Covariate
from .linear_model import Coefficients, Design, averaging


class NotEstimable(ValueError):
    """A design that cannot give the covariate's effect."""


def _renumbered(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1]


def _columns(covariate: Covariate, rows: np.ndarray, means: scipy.sparse.csr_array) -> np.ndarray:
    """The covariate's mean in each unit. For groups, that is the share of each level that the rows have."""
    values = covariate.values[rows]
    if covariate.levels is None:
        # Centred, so that a large offset such as a date's does not pass for the intercept.
        return means @ (values - values.mean())[:, None]
    indicators = scipy.sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), _renumbered(values))))
    return (means @ indicators).toarray()


@dataclass(frozen=True)
class Replicates:
    """What counts once in a test: an observation, a sample, or a sample's cells of one level."""

    rows: np.ndarray
    #: Replicates × `rows`.
    means: scipy.sparse.csr_array
    #: Replicates are compared within a block, which is their sample if they are paired.
    blocks: np.ndarray
    #: The observations or samples behind them.
    n: int


@dataclass(frozen=True)
class Study:
    covariate: Covariate
    #: The code of the level that the others are compared with.
    reference: int
    adjust_for: list[Covariate]
    samples: Covariate | None
    paired: bool

    def _units(self, rows: np.ndarray) -> Replicates:
        codes = np.arange(len(rows)) if self.samples is None else _renumbered(self.samples.values[rows])
        if self.paired:
            return self._paired_units(rows, codes)
        n = int(codes.max()) + 1
        return Replicates(rows, averaging(codes), np.zeros(n, int), n)

    def _paired_units(self, rows: np.ndarray, samples: np.ndarray) -> Replicates:
        values = self.covariate.values[rows]
        one_value = values[np.unique(samples, return_index=True)[1]]
        kept = (np.bincount(samples, values != one_value[samples]) > 0)[samples]
        if len(np.unique(samples[kept])) < 2:
            raise NotEstimable(
                f"{self.covariate.name!r} is tested in pairs, but varies within fewer than 2 samples of "
                f"{listed(self._pairing)}. Check its labels, or add samples that have both values."
            )
        rows, samples, values, weights = rows[kept], _renumbered(samples[kept]), values[kept], None
        if self.covariate.levels is None:
            # A low and a high half, weighted so that the line through them has the sample's own slope.
            distance = values - (averaging(samples) @ values)[samples]
            values, weights = (distance > 0).astype(int), np.abs(distance)
        width = values.max() + 1
        pairs, codes = np.unique(samples * width + values, return_inverse=True)
        return Replicates(rows, averaging(codes, weights), pairs // width, int(samples.max()) + 1)

    @property
    def _pairing(self) -> list[str]:
        return [self.samples.name] if self.paired and self.samples is not None else []

    def _tested(self, units: Replicates) -> tuple[list[str], np.ndarray]:
        """The levels that are compared with the reference, and a column for each."""
        name, levels = self.covariate.name, self.covariate.levels
        columns, found = _columns(self.covariate, units.rows, units.means), self.covariate.values[units.rows]
        if np.ptp(found) == 0:
            raise NotEstimable(f"{name!r} has only one value in the usable observations. Add others.")
        if levels is None:
            return [""], columns
        codes = np.unique(found)
        if self.reference not in codes:
            raise NotEstimable(
                f"{name!r} has nothing to compare at its reference {levels[self.reference]!r}. "
                "Pass another reference=."
            )
        others = codes != self.reference
        return [levels[code] for code in codes[others]], columns[:, others]

    def _design(self, tested: np.ndarray, units: Replicates) -> Design:
        adjusted = {item.name: _columns(item, units.rows, units.means) for item in self.adjust_for}

        def adjusting_for(names: list[str]) -> Design:
            return Design(
                tested, np.hstack([tested[:, :0], *(adjusted[name] for name in names)]), units.blocks
            )

        design, name = adjusting_for(list(adjusted)), self.covariate.name
        if not design.separable and not adjusting_for([]).separable:
            raise NotEstimable(
                f"{name!r} is confounded with {listed(self._pairing)}: no sample links some of its levels to "
                "the reference. Test those levels on their own."
            )
        if not design.separable:
            alone = [other for other in adjusted if not adjusting_for([other]).separable]
            raise NotEstimable(
                f"{name!r} is confounded with {listed(alone or [*adjusted, *self._pairing])}, so their "
                "effects cannot be told apart. Shorten adjust_for to get their joint effect."
            )
        if design.residual_df < 1:
            raise NotEstimable(
                f"{units.n} {'observations' if self.samples is None else 'samples'} leave no replicates once "
                f"the model has {listed([name, *adjusted, *self._pairing])}. Add samples, or drop columns."
            )
        return design

    def fit(self, sources: np.ndarray, rows: np.ndarray) -> tuple[list[str], Coefficients, int]:
        """The levels tested among these rows, their effects, and the number of observations or samples."""
        if not len(rows):
            names = [item.name for item in (self.covariate, *self.adjust_for, self.samples) if item]
            raise NotEstimable(f"No observation has a value for all of {listed(names)}. Fill in the gaps.")
        units = self._units(rows)
        levels, tested = self._tested(units)
        found = self._design(tested, units).fit(units.means @ sources[units.rows])
        if self.covariate.levels is not None:
            # Sources are skewed, so a t-test takes one unusual sample for an effect far too often.
            sizes = np.count_nonzero(tested, axis=0)
            found.pval[np.minimum(sizes, len(tested) - sizes.sum()) < 2] = np.nan
        return levels, found, units.n
