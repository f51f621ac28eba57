"""One covariate in a design: its replicates, its linear model, and the test of its effect."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._log import logger
from .._names import listed
from .association import Covariate, is_lopsided, witnesses_of_groups, witnesses_of_values
from .design import Design, NotEstimable
from .linear_model import LinearModel, Tests, averaging, indicators
from .precision import weights_by_precision
from .samples import members_of, per_sample, varies_in


def _renumbered(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1]


def _columns(covariate: Covariate, rows: np.ndarray) -> sparse.csr_array:
    """A quantity, or an indicator for each level that the rows have."""
    values = covariate.values[rows]
    if covariate.levels is None:
        # Centred, so that a large offset such as a date's does not pass for the intercept.
        return sparse.csr_array((values - values.mean())[:, None])
    return indicators(_renumbered(values))


@dataclass(frozen=True)
class Replicates:
    """What counts once in a test: an observation, a sample, or a sample's cells of one level."""

    rows: np.ndarray
    #: The replicate of each of the `rows`, and the matrix that takes their means.
    codes: np.ndarray
    means: sparse.csr_array
    #: Replicates are compared within a block, which is their sample if they are paired.
    blocks: np.ndarray
    #: The observations or samples behind them.
    n: int


@dataclass(frozen=True)
class Effects:
    levels: list[str]
    tests: Tests
    #: The observations or samples that were tested, and the cells in them.
    n: int
    n_cells: int
    #: The replicates of each level.
    n_level: np.ndarray


@dataclass(frozen=True)
class Comparison:
    design: Design
    covariate: Covariate
    #: The code of the level that the others are compared with. `None` compares each with the rest.
    reference: int | None
    adjust_for: list[Covariate]
    #: If set, what is tested is how the covariate's effect changes with this.
    interaction: Covariate | None
    samples: Covariate | None
    #: Those of the covariate and the interaction that vary within samples, and so are tested in pairs.
    within: list[Covariate]

    @classmethod
    def plan(
        cls,
        design: Design,
        covariate: Covariate,
        reference: int | None,
        adjust_for: list[Covariate],
        interaction: Covariate | None,
        samples: Covariate | None,
    ) -> Comparison:
        """Whether it is paired is decided on all cells, so that every group gets the same test."""
        factors, within = [], []
        for factor in filter(None, [covariate, interaction]):
            if samples is not None and samples.present.any():
                factor, varies = _in_samples(factor, samples)
                within += [factor] if varies else []
            factors.append(factor)
        held = list(adjust_for)
        if design.centred_batches is not None:
            held.append(design.centred_batches)
        return cls(design, factors[0], reference, held, factors[1] if interaction else None, samples, within)

    @property
    def paired(self) -> bool:
        return bool(self.within)

    @property
    def complete(self) -> np.ndarray:
        """The observations that have every value."""
        return np.all([item.present for item in self._used], axis=0)

    @property
    def _used(self) -> list[Covariate]:
        return [item for item in (self.covariate, self.interaction, *self.adjust_for, self.samples) if item]

    @property
    def _pairing(self) -> list[str]:
        return [self.samples.name] if self.paired and self.samples is not None else []

    def _replicates(self, rows: np.ndarray) -> Replicates:
        if self.samples is None:
            codes = np.arange(len(rows))
            return Replicates(rows, codes, averaging(codes), np.zeros(len(rows), int), len(rows))
        samples = _renumbered(self.samples.values[rows])
        codes, weights = samples, np.ones(len(rows))
        for factor in self.within:
            values = factor.values[rows]
            if factor.levels is None:
                # A low and a high half, weighted so that the line through them has the sample's own slope.
                distance = values - (averaging(samples) @ values)[samples]
                values, weights = (distance > 0).astype(int), np.abs(distance) + 1e-300
            codes = _renumbered(codes * (values.max() + 1) + values)
        kept = self._enough(samples, codes)
        samples, codes = _renumbered(samples[kept]), _renumbered(codes[kept])
        blocks = np.zeros(codes.max() + 1, int)
        if self.paired:
            blocks[codes] = samples
        return Replicates(rows[kept], codes, averaging(codes, weights[kept]), blocks, int(samples.max()) + 1)

    def _enough(self, samples: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The rows of the replicates that have enough cells, and in a paired test a partner too."""
        fewest = self.design.fewest_cells
        kept = np.bincount(codes)[codes] >= fewest
        if not kept.any():
            raise NotEstimable(f"No sample has {fewest} cells to compare. Lower min_cells.")
        if not self.paired:
            return kept
        first_rows = np.unique(codes, return_index=True)[1]
        kept &= np.bincount(samples[first_rows], kept[first_rows])[samples] > 1
        if len(np.unique(samples[kept])) < 2:
            enough = f" with {fewest} cells of each value (see min_cells=)" if fewest > 1 else ""
            raise NotEstimable(
                f"{self.within[0].name!r} is tested in pairs, but varies within fewer than 2 samples of "
                f"{listed(self._pairing)}{enough}. Check its labels, or add samples that have both values."
            )
        return kept

    def _against(
        self, factor: Covariate, reference: int | None, rows: np.ndarray
    ) -> tuple[list[str], sparse.csr_array]:
        """The levels that are compared with the reference, and a column for each."""
        columns, found = _columns(factor, rows), np.unique(factor.values[rows])
        if len(found) == 1:
            raise NotEstimable(f"{factor.name!r} has only one value in the usable observations. Add others.")
        if factor.levels is None:
            return [""], columns
        if reference is not None and reference not in found:
            raise NotEstimable(
                f"{factor.name!r} has nothing to compare at its reference {factor.levels[reference]!r}. "
                "Pass another reference=."
            )
        others = np.flatnonzero(found != (found[0] if reference is None else reference))
        return [factor.levels[code] for code in found[others]], columns[:, others]

    def _terms(self, rows: np.ndarray) -> tuple[list[str], sparse.csr_array, dict[str, sparse.csr_array]]:
        """The names and the columns of what is tested, and the columns of what is held constant."""
        names, tested = self._against(self.covariate, self.reference, rows)
        held = {item.name: _columns(item, rows) for item in self.adjust_for}
        if self.interaction is None:
            return names, tested, held
        other_names, others = self._against(self.interaction, None, rows)
        held |= {self.covariate.name: tested, self.interaction.name: others}
        products = sparse.hstack([tested * others[:, [at]] for at in range(len(other_names))], format="csr")
        names = [
            f"{name or self.covariate.name} × {other or self.interaction.name}"
            for other in other_names
            for name in names
        ]
        return names, products, held

    def _checked(
        self, tested: sparse.csr_array, held: dict[str, sparse.csr_array], units: Replicates
    ) -> sparse.csr_array:
        """The columns to hold constant side by side, or an error if they leave nothing to test."""

        def joined(names: list[str]) -> sparse.csr_array:
            return sparse.hstack([tested[:, :0], *(held[name] for name in names)], format="csr")

        def holding(names: list[str]) -> LinearModel:
            return LinearModel(tested, joined(names), units.blocks, np.ones(len(units.blocks)))

        model, name = holding(list(held)), self.covariate.name
        if not model.separable and not holding([]).separable:
            raise NotEstimable(
                f"{name!r} is confounded with {listed(self._pairing)}: no sample links some of its levels to "
                "the reference. Test those levels on their own."
            )
        if not model.separable:
            alone = [other for other in held if not holding([other]).separable]
            raise NotEstimable(
                f"{name!r} is confounded with {listed(alone or [*held, *self._pairing])}, so their "
                "effects cannot be told apart. Shorten adjust_for to get their joint effect."
            )
        if model.residual_df < 1:
            raise NotEstimable(
                f"{units.n} {'observations' if self.samples is None else 'samples'} leave no replicates once "
                f"the model has {listed(dict.fromkeys([name, *held, *self._pairing]))}. Add samples, "
                "or drop columns."
            )
        return joined(list(held))

    def fit(self, sources: np.ndarray, rows: np.ndarray) -> Effects:
        if not len(rows):
            names = [item.name for item in self._used]
            raise NotEstimable(f"No observation has a value for all of {listed(names)}. Fill in the gaps.")
        units = self._replicates(rows)
        levels, tested, terms = self._terms(units.rows)
        tested = units.means @ tested
        held = self._checked(tested, {name: units.means @ term for name, term in terms.items()}, units)
        sizes, witnesses, contrasts = self._sides(tested)
        if contrasts is not None and self.covariate.levels is not None:
            levels = [self.covariate.levels[code] for code in np.unique(self.covariate.values[units.rows])]

        own_sources = sources[units.rows]
        responses = units.means @ own_sources
        lopsided = is_lopsided(witnesses, len(responses))
        if self.design.cells and self.samples is not None:
            weights = weights_by_precision(own_sources, units.codes, responses, tested, held, units.blocks)
            parts = [
                _test(LinearModel(tested, held, units.blocks, own), response[:, None], contrasts, lopsided, 1)
                for own, response in zip(weights.T, responses.T, strict=True)
            ]
            tests = Tests(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        else:
            model = LinearModel(tested, held, units.blocks, np.ones(len(responses)))
            tests = _test(model, responses, contrasts, lopsided, 0)
        # One unusual sample cannot be told from an effect.
        tests.pval[sizes.min(axis=0) < 2] = np.nan
        return Effects(levels, tests, units.n, len(units.rows), sizes[0])

    def _sides(self, tested: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """For each contrast: the replicates on its two sides, how many it rests on, and its weights."""
        n = tested.shape[0]
        if self.covariate.levels is None or (self.interaction and self.interaction.levels is None):
            return np.full((2, tested.shape[1]), n), witnesses_of_values(tested.toarray()), None
        own = (tested != 0).sum(axis=0)
        at_reference = n - own.sum()
        if self.reference is not None:
            sizes = np.array([own, np.full(len(own), at_reference)])
            return sizes, witnesses_of_groups(*sizes), None
        own = np.r_[at_reference, own]
        contrasts = (np.eye(len(own)) * n - own) / (n - own)[:, None]
        return np.array([own, n - own]), witnesses_of_groups(own, n - own), contrasts[:, 1:]


def _test(
    model: LinearModel,
    responses: np.ndarray,
    contrasts: np.ndarray | None,
    lopsided: np.ndarray,
    least_variance: float,
) -> Tests:
    """A lopsided contrast must hold on ranks too."""
    tests = model.test(responses, contrasts, least_variance)
    if not lopsided.any():
        return tests
    on_ranks = model.test_ranks(responses, contrasts)
    pval = np.where(lopsided[:, None], np.maximum(tests.pval, on_ranks.pval), tests.pval)
    return tests._replace(pval=pval, pval_joint=np.maximum(tests.pval_joint, on_ranks.pval_joint))


def _in_samples(factor: Covariate, samples: Covariate) -> tuple[Covariate, bool]:
    """The factor without any mislabelled cells, and whether it varies within samples."""
    members = members_of(samples)
    of_sample = per_sample(factor, members)
    if of_sample is not None:
        return replace(factor, values=of_sample.values[samples.values]), False
    pairs = varies_in(factor, members).sum()
    if 1 < pairs < len(members):
        logger.warning(
            "%r varies within %d of the %d samples of %r. It was tested in pairs, without the others.",
            *(factor.name, pairs, len(members), samples.name),
        )
    return factor, True
