"""How far each program stands above the noise."""

from __future__ import annotations

import numpy as np

from .._stats.vectors import unit_columns
from .noise import Strength
from .pilot import Pilot
from .programs import PooledPrograms

#: A program counts as made of some principal components if they have over this share of it.
MOSTLY = 0.5
#: Keeps the logarithm of a strength finite.
_WEAKEST = 1e-3


def _added(pilot: Pilot, sources: np.ndarray, is_signal: np.ndarray) -> Strength:
    """What each source adds to any effects of depth, and to the larger sources.

    Those that are not made of the signal come after all of it, or they would pass on what the others missed.
    """
    scores, components = pilot.whitening.scores, pilot.strength
    size = sources.std(axis=0)
    by_size = np.argsort(-size, kind="stable")
    first, last = by_size[is_signal[by_size]], by_size[~is_signal[by_size]]
    sources = sources / np.maximum(size, 1e-30)
    depth = scores[:, components.only_depth]
    signal = scores[:, (components.signal_to_noise > 1) & ~components.only_depth & bool(len(last))]
    rated = pilot.noise.strength_under(
        components.weights, np.c_[depth, sources[:, first], signal, sources[:, last]]
    )
    places = np.empty(len(size), int)
    places[first] = depth.shape[1] + np.arange(len(first))
    places[last] = depth.shape[1] + len(first) + signal.shape[1] + np.arange(len(last))
    return rated.take(places)


def strength_of(programs: PooledPrograms, pilot: Pilot) -> Strength:
    """A program is as strong as what it adds to the larger ones.

    But where programs add up to each other, as cell types do, the last one adds nothing. So it is also as
    strong as the principal components that it is made of.
    """
    components = pilot.strength
    directions = programs.each(lambda pool: pool.directions)
    sources = pilot.sample.product(unit_columns(directions), pilot.sample.product_dtype)
    shares = (programs.each(lambda pool: pool.axes).T @ pilot.whitening.axes) ** 2
    is_signal = shares @ (components.signal_to_noise > 1) > MOSTLY
    across_observations = programs.each(lambda pool: np.full(len(pool), pool.side == "obs"))
    added = _added(pilot, sources, is_signal | across_observations)
    logs = np.log(np.maximum(components.signal_to_noise, _WEAKEST))
    own_logs = np.where(components.only_depth, 0, logs)
    # A geometric mean, so that a trace of a strong component does not lift noise.
    inherited = np.exp(shares @ own_logs + (1 - shares.sum(axis=1)) * min(logs[-1], 0))
    strength = np.maximum(added.signal_to_noise, inherited * is_signal)

    depth = unit_columns(pilot.whitening.scores[:, components.only_depth])
    with_depth = (unit_columns(sources).T @ depth) ** 2
    is_depth = (with_depth.sum(axis=1) > MOSTLY) & (added.signal_to_noise <= 1)
    of_depth = with_depth @ components.signal_to_noise[components.only_depth]
    return Strength(np.where(is_depth, of_depth, strength), is_depth | added.only_depth, added.weights)
