"""The two ways to search for programs: by pooling a ladder, or with a fixed number of components."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.clear import isolate_lone_gaussian, keep_contrasts
from .._ica.consensus import Consensus, find_consensus
from .._ica.settings import Settings
from .._ica.shape import distance_from_gaussian, looks_gaussian
from .._ica.solver import Run
from .._log import progress
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .._workers import Workers
from .components import Components, from_rotation, from_weights
from .ladder import STEP_FOR_CELLS, STEP_FOR_SAMPLES, climb, rungs
from .noise import Strength
from .outliers import carried_by_one_gene, carried_by_one_observation
from .pool import Candidates, pool, untangled
from .rotation import Rotation
from .survey import Survey
from .tails import choose_tails, program_unmixing, tails
from .whitening import Whitening

#: Where nothing stands above the noise, this many programs are kept all the same, to show that.
_FEWEST_KEPT = 2
#: Every sample and every gene can make an outlier, so the pool keeps only one for this many programs.
_PROGRAMS_PER_OUTLIER = 5
#: The persistence of a program that is beyond doubt, such as a plain cell type.
_WELL_KNOWN = 10
#: A rung shows a program clearly if its match counts for more than this.
_CLEARLY_FOUND = 0.5
#: The ladder of a fit with k components runs from k divided by this up to k times this.
REACH = 1.4


@dataclass(frozen=True)
class Search:
    """Components, and what the search saw of each. The arrays follow the components."""

    components: Components
    #: Varying genes × components: what each is recognised by in another fit.
    patterns: np.ndarray
    strength: Strength
    #: NaN after a single run.
    persistence: np.ndarray
    #: The most that the persistence could be.
    n_rungs: int
    stability: np.ndarray
    #: The fewest components at which it was found.
    first_rung: np.ndarray
    converged: np.ndarray
    #: Whether it cannot be told from other Gaussian sources.
    gaussian: np.ndarray
    #: The run whose iterations are stored.
    traced: Run
    n_runs: int
    n_converged: int
    #: The largest number of components that was fitted.
    top: int
    #: Set if the sources are just this rotation of the scores of all observations.
    whitened: Rotation | None = None


def _on_all_genes(patterns: np.ndarray, varies: np.ndarray) -> np.ndarray:
    whole = np.zeros((len(varies), patterns.shape[1]))
    whole[varies] = patterns
    return whole


def _strength_of_programs(survey: Survey, unmixing: np.ndarray) -> Strength:
    """Each program is rated on what it adds to any effects of depth and to the larger programs.

    That is not enough where programs add up to each other, as cell types do: the last one adds nothing. So
    a program is also as strong as the principal components that it is made of.
    """
    components = survey.strength
    sources = survey.sample.product(unit_columns(unmixing), survey.sample.product_dtype)
    size = sources.std(axis=0)
    order = np.argsort(-size, kind="stable")
    depth = survey.whitening.scores[:, components.only_level]
    rated = survey.noise.strength(np.c_[depth, sources[:, order] / np.maximum(size[order], 1e-30)])
    added = rated.take(depth.shape[1] + np.argsort(order))

    shares = unit_columns(survey.whitening.axes.T @ unmixing).T ** 2
    is_depth = shares @ components.only_level > 0.5
    # A geometric mean, so that a trace of a strong component does not lift noise.
    logs = np.log(np.maximum(components.signal_to_noise, 1e-3))
    inherited = np.exp(np.where(is_depth, shares @ logs, shares @ np.where(components.only_level, 0, logs)))
    only_level = np.where(added.signal_to_noise > 1, added.only_level, is_depth)
    return Strength(np.maximum(added.signal_to_noise, inherited), only_level)


def _worth_keeping(unmixing: np.ndarray, strength: Strength, survey: Survey, one_sided: bool) -> np.ndarray:
    """The programs above the noise. Of the outliers it keeps the largest, such as a failed sample."""
    sample = survey.sample
    components = from_weights(unmixing, sample, one_sided)
    sources = sample.product(components.unmixing, sample.product_dtype)
    largest_share = (sources**2).max(axis=0) / len(sources)
    outlier = carried_by_one_observation(sources, largest_share) | carried_by_one_gene(
        components, sample.variance
    )
    above_noise = strength.signal_to_noise[components.order] > 1
    programs = above_noise & ~outlier
    if not programs.any():
        return components.order[:_FEWEST_KEPT]
    largest_outliers = np.flatnonzero(outlier & above_noise)[: programs.sum() // _PROGRAMS_PER_OUTLIER + 1]
    return components.order[np.union1d(np.flatnonzero(programs), largest_outliers)]


def pooled(data: Standardized, whitening: Whitening, survey: Survey, settings: Settings) -> Search:
    """The programs that persist over a ladder and stand above the noise. `whitening` is across genes."""
    one_sided, varies = data.cells, whitening.varies
    ladder = climb(whitening, rungs(whitening.k, step_for(data)), settings, data.workers)
    candidates = Candidates.of(ladder, one_sided)
    patterns = pool(candidates)
    matches = candidates.matches(patterns)
    doubt = _WELL_KNOWN / matches.persistence
    if one_sided:
        unmixing = program_unmixing(_on_all_genes(patterns, varies), varies, doubt)
    else:
        signs = Rotation(whitening, patterns.T).upward_signs(data.workers)
        unmixing = whitening.axes @ untangled(patterns * signs, matches.persistence)
        patterns = whitening.axes[varies] @ (patterns * signs)
    strength = _strength_of_programs(survey, unmixing)
    kept = _worth_keeping(unmixing, strength, survey, one_sided)
    if one_sided:
        unmixing = program_unmixing(_on_all_genes(patterns[:, kept], varies), varies, doubt[kept])
    else:
        unmixing = unmixing[:, kept]
    components = from_weights(unmixing, data, one_sided)

    kept = kept[components.order]
    matches = matches.take(kept)
    sizes = np.array([len(run.w) for run in ladder.runs])
    converged = np.array([run.converged.all() for run in ladder.runs])
    return Search(
        components=components,
        patterns=patterns[:, kept],
        strength=strength.take(kept),
        persistence=matches.persistence,
        n_rungs=len(ladder.runs),
        stability=matches.stability,
        first_rung=sizes[(matches.weights > _CLEARLY_FOUND).argmax(axis=1)],
        # The smallest rungs converge at once, so most of the rungs that hold a program must have.
        converged=matches.weights @ converged > matches.persistence / 2,
        gaussian=np.zeros(len(kept), bool),
        traced=ladder.runs[-1],
        n_runs=len(ladder.runs),
        n_converged=ladder.n_converged,
        top=whitening.k,
    )


def step_for(data: Standardized) -> float:
    return STEP_FOR_CELLS if data.cells else STEP_FOR_SAMPLES


def solve(whitening: Whitening, settings: Settings, workers: Workers) -> Consensus:
    """The consensus of the runs, with all components of the whitening."""
    z = whitening.z
    with progress(f"ICA, {settings.n_runs} × {whitening.k} components", "iterations") as bar:
        consensus = find_consensus(z, settings, workers, bar.update)
        if settings.n_runs == 1:
            return consensus
        if whitening.has_sources:
            consensus = keep_contrasts(consensus, z, settings, workers, bar.update)
    return isolate_lone_gaussian(consensus, z, whitening.variances, settings, workers)


def _gaussian(rotation: Rotation, strength: Strength, survey: Survey, settings: Settings) -> np.ndarray:
    """Any mixture of Gaussian sources looks like any other. One alone is what the others leave."""
    z = rotation.whitening.z
    signal = (strength.signal_to_noise > 1) & ~strength.only_level
    distance = distance_from_gaussian(z, rotation.w, settings.contrast, survey.sample.workers)
    gaussian = looks_gaussian(distance, len(z), among=signal)
    # It is not alone if the fit stopped short of further ones.
    stopped_short = signal.all() and survey.n_signal > len(signal)
    if gaussian.sum() == 1 and not stopped_short:
        return np.zeros(len(signal), bool)
    return gaussian


def fixed(
    data: Standardized, whitening: Whitening, k: int, survey: Survey, rows: np.ndarray, settings: Settings
) -> Search:
    """Exactly `k` components. `whitening` may have more, and `rows` are those of the survey's sample."""
    workers = data.workers
    consensus = solve(whitening.first(k), settings, workers)
    rotation, order = Rotation(whitening.first(k), consensus.w).arranged(workers)
    tested = len(consensus.members) > 1
    # In single cells, a signature's down genes are other cells' programs, so several runs part the two.
    one_sided = settings.n_runs > 1 and data.cells and whitening.side == "var"
    if one_sided:
        recipe = choose_tails(rotation.signatures, data.varies)
        parts = tails(rotation.signatures, data.varies)
        components = from_weights(program_unmixing(parts @ recipe, data.varies), data, one_sided=True)
        own_tails = recipe.argmax(axis=0)[components.order]
        parents = order[own_tails % k]
        on_ladder = patterns = unit_columns(parts[data.varies][:, own_tails], centred=True)
        strength = _strength_of_programs(survey, components.unmixing)
        gaussian = np.zeros(k, bool)
    else:
        components = from_rotation(rotation, data, survey.sample)
        parents = order
        patterns = rotation.signatures[data.varies]
        on_ladder = np.pad(rotation.w.T, [(0, whitening.k - k), (0, 0)])
        strength = survey.noise.strength(rotation.probes(rows))
        gaussian = _gaussian(rotation, strength, survey, settings)
    # A short ladder around k, with the fit itself as one more rung.
    sizes = sorted([*rungs(whitening.k, STEP_FOR_CELLS, bottom=max(int(k / REACH), 1))[:-1], k])
    persistence = np.full(k, np.nan)
    if tested:
        ladder = climb(whitening, sizes, settings, workers)
        persistence = 1 + Candidates.of(ladder, one_sided).matches(on_ladder).persistence
    return Search(
        components=components,
        patterns=patterns,
        strength=strength,
        persistence=persistence,
        n_rungs=len(sizes) + 1,
        stability=consensus.stability[parents],
        first_rung=np.zeros(k),
        converged=consensus.converged[parents],
        gaussian=gaussian,
        traced=consensus.central,
        n_runs=settings.n_runs,
        n_converged=consensus.n_converged,
        top=k,
        whitened=None if one_sided or whitening.sampled else rotation,
    )
