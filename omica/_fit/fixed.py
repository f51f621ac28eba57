"""The search for a fixed number of components."""

from __future__ import annotations

import numpy as np

from .._ica.clear import isolate_lone_gaussian, keep_contrasts
from .._ica.consensus import Consensus, find_consensus
from .._ica.settings import Settings
from .._ica.shape import distance_from_gaussian, looks_gaussian
from .._log import progress
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .._workers import Workers
from .components import from_rotation, from_weights
from .ladder import STEP_FOR_CELLS, climb, rungs
from .noise import Strength
from .pool import Candidates
from .rotation import Rotation
from .search import Search
from .strength import strength_of
from .survey import Survey
from .tails import choose_tails, program_unmixing, tails
from .whitening import Whitening

#: The ladder of a fit with k components runs from k divided by this up to k times this.
REACH = 1.4


def solve(whitening: Whitening, settings: Settings, workers: Workers) -> Consensus:
    """The consensus of the runs, with all components of the whitening."""
    z = whitening.z
    with progress(f"ICA, {settings.n_runs} × {whitening.k} components", "iterations") as bar:
        consensus = find_consensus(z, settings, workers, bar.update)
        if settings.n_runs == 1:
            return consensus
        if whitening.has_sources:
            consensus = keep_contrasts(consensus, z, settings, workers, bar.update)
    if len(consensus.members) < 2:
        return consensus
    return isolate_lone_gaussian(consensus, z, whitening.variances, settings, workers)


def _gaussian(rotation: Rotation, strength: Strength, survey: Survey, settings: Settings) -> np.ndarray:
    """Any mixture of Gaussian sources looks like any other. One alone is what the others leave."""
    z = rotation.whitening.z
    signal = (strength.signal_to_noise > 1) & ~strength.only_depth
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
        # The recipe says which tails make each program. A program is recognised by its main tail, and has
        # the stability of the parent component that this tail is from.
        recipe = choose_tails(rotation.signatures, data.varies)
        parts = tails(rotation.signatures, data.varies)
        components = from_weights(program_unmixing(parts @ recipe, data.varies), data, one_sided=True)
        own_tails = recipe.argmax(axis=0)[components.order]
        parents = order[own_tails % k]
        on_ladder = patterns = unit_columns(parts[data.varies][:, own_tails], centred=True)
        strength = strength_of(survey, components.unmixing, one_sided)
        gaussian = np.zeros(k, bool)
    else:
        components = from_rotation(rotation, data, survey.sample)
        parents = order
        patterns = rotation.signatures[data.varies]
        on_ladder = np.pad(rotation.w.T, [(0, whitening.k - k), (0, 0)])
        strength = survey.noise.strength(rotation.probes(rows))
        gaussian = _gaussian(rotation, strength, survey, settings)
    # A short and coarse ladder around k, with the fit itself as one more rung.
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
