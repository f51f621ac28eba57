"""What is measured of each program, on the subsample. The verdicts follow from this table alone."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from .._ica.contrasts import BuiltinContrast
from .._ica.settings import Settings
from .._ica.shape import distance_from_gaussian, looks_gaussian, skewness_and_kurtosis, standard_scores
from .carriers import carried_by_one_gene, carried_by_one_observation
from .cell_sampling import from_cell_sampling
from .components import Components, with_sources
from .confidence import RUNGS_FOR_ALL_STARTS, confidence, predictors
from .noise import Strength
from .pilot import Pilot
from .pool import Pool
from .programs import PooledPrograms
from .replication import halved, replication
from .sides import stands_out
from .technical import follows_depth, follows_plex

#: A program of fewer observations leaves too few for each half, if they are also this small a share of all.
_FEW_CARRIERS, _SMALL_SHARE = 8, 0.25


def _gaussian(programs: PooledPrograms, strength: Strength, pilot: Pilot, settings: Settings) -> np.ndarray:
    """Any mixture of Gaussian components looks like any other. One alone is what the others leave."""
    is_signal = (strength.signal_to_noise > 1) & ~strength.only_depth
    gaussian = np.zeros(len(is_signal), bool)
    start = 0
    for pool in programs.pools:
        own = slice(start, start + len(pool))
        z = pool.kind.whitening.z
        distance = distance_from_gaussian(z, pool.rows, settings.contrast, pilot.sample.workers)
        by_skew = distance_from_gaussian(z, pool.rows, BuiltinContrast("skew"), pilot.sample.workers)
        in_doubt = is_signal[own]
        if pool.side == "var":
            in_doubt = in_doubt & ~stands_out(pool, pilot.sample)
        gaussian[own] = looks_gaussian(np.maximum(distance, by_skew), len(z), among=in_doubt)
        start = own.stop
    # It is not alone if the fit stopped short of further ones.
    stopped_short = settings.n_comps is not None and is_signal.all() and pilot.n_signal > len(is_signal)
    return gaussian & (gaussian.sum() > 1 or stopped_short)


def _persistence_in_rungs(pool: Pool) -> np.ndarray:
    runs = pool.candidates.runs
    if runs.on_ladder:
        return pool.persistence
    return pool.persistence / len(runs.each) * RUNGS_FOR_ALL_STARTS


def _of_one_fit(
    programs: PooledPrograms,
    components: Components,
    sources: np.ndarray,
    strength: Strength,
    pilot: Pilot,
    settings: Settings,
) -> pd.DataFrame:
    """The measures that need no other run."""
    sample = pilot.sample
    weights = standard_scores(components.signatures[sample.varies])
    directions = programs.each(lambda pool: pool.directions)
    strength = replace(strength, only_depth=follows_depth(sources, directions, strength, pilot))
    kurtosis = skewness_and_kurtosis(sources)[1].astype(np.float64)
    # Where m of n observations have a source alike, its fourth moment is n / m.
    carriers = sample.n_obs / np.maximum(kurtosis + 3, 1)
    few = min(_FEW_CARRIERS, _SMALL_SHARE * sample.n_obs) if halved(sample) == "observations" else 0
    return pd.DataFrame(
        {
            "independent": programs.each(lambda pool: np.full(len(pool), pool.side)),
            "variance": components.variances / sample.variance[sample.varies].mean(),
            "signal_to_noise": strength.signal_to_noise,
            "only_depth": strength.only_depth,
            "plex": follows_plex(sources, sample),
            "cell_sampling": from_cell_sampling(components.unmixing, sample),
            "gaussian": _gaussian(programs, strength, pilot, settings),
            "one_observation": carried_by_one_observation(sources),
            "one_gene": carried_by_one_gene(components.signatures, directions, sample),
            "kurtosis": kurtosis,
            "signature_kurtosis": skewness_and_kurtosis(weights)[1],
            "carriers": carriers,
            "few_carriers": carriers < few,
            "converged": programs.each(lambda pool: pool.converged),
        }
    )


def measure(programs: PooledPrograms, strength: Strength, pilot: Pilot, settings: Settings) -> pd.DataFrame:
    """A row for each program. What takes several runs is NaN after one."""
    sample = pilot.sample
    components, sources = with_sources(
        programs.unmixing(sample), sample, programs.one_sided, sample.product_dtype
    )
    of_one_fit = functools.partial(_of_one_fit, programs, components, sources, strength, pilot, settings)
    if settings.n_runs == 1:
        return of_one_fit().assign(
            stability=np.nan, persistence=np.nan, replication=np.nan, holds_out=False, confidence=np.nan
        )
    in_halves, measures = sample.workers.together(
        lambda: replication(programs, sample, sources, strength.signal_to_noise > 1, settings), of_one_fit
    )
    measures = measures.assign(
        stability=programs.each(lambda pool: pool.stability),
        persistence=programs.each(lambda pool: pool.persistence),
        replication=in_halves.correlation,
        holds_out=in_halves.holds_out,
    )
    on_rungs = measures.assign(persistence=programs.each(_persistence_in_rungs))
    return measures.assign(confidence=confidence(predictors(on_rungs, sample.cells, halved(sample))))
