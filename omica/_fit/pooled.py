"""The default search: the programs that persist over a ladder and stand above the noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.settings import Settings
from .._ica.shape import standard_scores
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .components import from_weights
from .ladder import climb, rungs, step_for
from .noise import Strength
from .outliers import carried_by_one_gene, carried_by_one_observation
from .pool import Candidates, left_over, pool, untangled
from .rotation import Rotation
from .search import Search
from .strength import strength_of
from .survey import Survey
from .tails import program_unmixing
from .verdicts import PERSISTS
from .whitening import Whitening

#: Where nothing stands above the noise, this many programs are kept all the same, to show that.
_FEWEST_KEPT = 2
#: The noise test is for the strongest direction among all genes, so a program of few genes can be real and
#: yet fall short of it. One that persists is kept from this share of that bar on, though not trusted.
_FAINT = 0.8
#: The kurtosis from which a signature is of few genes: about one in twenty, or fewer.
_OF_FEW_GENES = 20
#: Every sample and every gene can make an outlier, so the pool keeps only one for this many programs.
_PROGRAMS_PER_OUTLIER = 5
#: The persistence of a program that is beyond doubt, such as a plain cell type.
_WELL_KNOWN = 10
#: A rung shows a program clearly if its match counts for more than this share of the best one.
_CLEARLY_FOUND = 0.5


@dataclass(frozen=True)
class _Pool:
    """Programs, as columns like those of the `candidates`."""

    patterns: np.ndarray
    candidates: Candidates
    whitening: Whitening

    @property
    def one_sided(self) -> bool:
        return self.candidates.one_sided

    @property
    def _axes(self) -> np.ndarray:
        return self.whitening.axes[self.whitening.varies]

    @property
    def on_genes(self) -> np.ndarray:
        return self.patterns if self.one_sided else self._axes @ self.patterns

    def with_patterns(self, patterns: np.ndarray) -> _Pool:
        return _Pool(patterns, self.candidates, self.whitening)

    def pointing_up(self, data: Standardized) -> _Pool:
        if self.one_sided:
            return self
        signs = Rotation(self.whitening, self.patterns.T).upward_signs(data.workers)
        return self.with_patterns(self.patterns * signs)

    def with_left_over(self, survey: Survey) -> _Pool:
        is_signal = survey.strength.signal_to_noise[: self.whitening.k] > 1
        coordinates = self._axes.T @ self.patterns if self.one_sided else self.patterns
        further = left_over(coordinates, self.whitening.variances, is_signal)
        return self.with_patterns(np.c_[self.patterns, self._axes @ further if self.one_sided else further])

    def unmixing(self) -> np.ndarray:
        """The weights over all genes that give the sources."""
        persistence = np.maximum(self.candidates.matches(self.patterns).persistence, 1)
        if not self.one_sided:
            return self.whitening.axes @ untangled(self.patterns, persistence)
        varies = self.whitening.varies
        whole = np.zeros((len(varies), self.patterns.shape[1]))
        whole[varies] = self.patterns
        return program_unmixing(whole, varies, doubt=_WELL_KNOWN / persistence)


def _worth_keeping(
    programs: _Pool, unmixing: np.ndarray, sources: np.ndarray, strength: Strength, sample: Standardized
) -> np.ndarray:
    """The programs above the noise. Of the outliers it keeps the largest, such as a failed sample."""
    persists = programs.candidates.matches(programs.patterns).persistence >= PERSISTS
    components = from_weights(unmixing, sample, programs.one_sided, sources)
    sources = standard_scores(sources[:, components.order])
    largest_share = (sources**2).max(axis=0) / len(sources)
    outlier = carried_by_one_observation(sources, largest_share)
    outlier |= carried_by_one_gene(components, sample.variance)
    kurtosis = (standard_scores(components.signatures[sample.varies]) ** 4).mean(axis=0)
    may_be_faint = persists[components.order] & (kurtosis > _OF_FEW_GENES) & ~outlier
    strong = strength.signal_to_noise[components.order] > np.where(may_be_faint, _FAINT, 1)
    proper = np.flatnonzero(strong & ~outlier)
    outliers = np.flatnonzero(strong & outlier)[: len(proper) // _PROGRAMS_PER_OUTLIER + 1]
    return components.order[np.union1d(proper, outliers)]


def _selected(everything: _Pool, survey: Survey, data: Standardized) -> tuple[_Pool, Strength]:
    one_sided = everything.one_sided
    unmixing = unit_columns(everything.unmixing())
    sources = survey.sample.product(unmixing, survey.sample.product_dtype)
    strength = strength_of(survey, unmixing, one_sided, sources)
    kept = _worth_keeping(everything, unmixing, sources, strength, survey.sample)
    selected = everything.with_patterns(everything.patterns[:, kept]).with_left_over(survey)
    if selected.patterns.shape[1] > len(kept):
        selected = selected.pointing_up(data)
        return selected, strength_of(survey, selected.unmixing(), one_sided)
    if not len(kept):
        kept = np.argsort(-strength.signal_to_noise)[:_FEWEST_KEPT]
    return everything.with_patterns(everything.patterns[:, kept]), strength.take(kept)


def pooled(data: Standardized, whitening: Whitening, survey: Survey, settings: Settings) -> Search:
    """`whitening` is across genes, and has as many components as the top of the ladder."""
    ladder = climb(whitening, rungs(whitening.k, step_for(data)), settings, data.workers)
    candidates = Candidates.of(ladder, one_sided=data.cells)
    everything = _Pool(pool(candidates), candidates, whitening).pointing_up(data)
    selected, strength = _selected(everything, survey, data)
    components = from_weights(selected.unmixing(), data, selected.one_sided)

    order = components.order
    matches = candidates.matches(selected.patterns[:, order])
    sizes = np.array([len(run.w) for run in ladder.runs])
    clearly = matches.weights > _CLEARLY_FOUND * matches.weights.max(axis=1, keepdims=True)
    converged = np.array([run.converged.all() for run in ladder.runs])
    return Search(
        components=components,
        patterns=selected.on_genes[:, order],
        strength=strength.take(order),
        persistence=matches.persistence,
        n_rungs=len(ladder.runs),
        stability=matches.stability,
        first_rung=sizes[clearly.argmax(axis=1)],
        # The smallest rungs converge at once, so most of the rungs that hold a program must have.
        converged=matches.weights @ converged >= matches.persistence / 2,
        gaussian=np.zeros(len(order), bool),
        traced=ladder.runs[-1],
        n_runs=len(ladder.runs),
        n_converged=ladder.n_converged,
        top=whitening.k,
    )
