"""Does a program only follow how the observations were measured: their depth, or their plex?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy

from .._assay.data import Data
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .noise import FEW_GENES, Strength, are_levels, smooth_curves
from .pilot import Pilot
from .strength import MOSTLY

#: A curve of this degree bends as counts saturate, but is too stiff to step between two types.
_DEGREE = 3


def with_depth_and_plex(values: Standardized, data: Data) -> Standardized:
    """With what the preparation knows of each observation, and the prepared `values` no longer show."""
    if data.completed is not None:
        values = replace(values, plex=data.completed.plex)
    transform = data.modalities[0].transform
    factor = None if transform is None else transform.factor
    if len(data.modalities) > 1 or not isinstance(factor, np.ndarray) or len(factor) != values.n_obs:
        return values
    # An empty observation has a factor of 0, and counts as the shallowest.
    return replace(values, depth=-np.log(np.where(factor > 0, factor, factor.max()), dtype=np.float64))


def _curves_over_depth(sample: Standardized) -> np.ndarray:
    """Orthonormal columns. Where no depth was divided out, it is still in the sum of the values."""
    depth = sample.depth
    if depth is None:
        depth = sample.product(sample.scale[:, None], sample.product_dtype)[:, 0].astype(np.float64)
    if not np.ptp(depth):
        return np.empty((sample.n_obs, 0))
    return np.linalg.qr(np.vander(depth - depth.mean(), _DEGREE + 1, increasing=True))[0][:, 1:]


def _explained(products: np.ndarray, n: int) -> np.ndarray:
    """Adjusted R² of centred unit columns of length `n`, from their `products` with an orthonormal basis."""
    return 1 - (1 - (products**2).sum(axis=0)) * (n - 1) / max(n - len(products), 1)


def _share_of_level(patterns: np.ndarray, level: np.ndarray) -> np.ndarray:
    """How much of each pattern over the genes a curve over their levels explains."""
    # The smooth curves alone are flat on a small panel.
    ranks = np.searchsorted(np.sort(level), level) / len(level)
    curves = scipy.linalg.orth(np.c_[np.vander(ranks, _DEGREE + 1), level, smooth_curves(level)])
    return _explained(curves.T @ unit_columns(patterns, centred=True), len(level))


def follows_depth(
    sources: np.ndarray, directions: np.ndarray, strength: Strength, pilot: Pilot
) -> np.ndarray:
    """Cell types differ in depth too, so a source that follows it must also lack genes of its own.

    Either its weights follow the genes' levels, or its effects do, and at equal depth it is only noise.
    """
    sample, noise = pilot.sample, pilot.noise
    has_levels = sample.level_is_mean and are_levels(sample.level[sample.varies])
    if not has_levels or sample.modality.any() or sample.n_genes < FEW_GENES:
        return strength.only_depth
    curves, sources = _curves_over_depth(sample), unit_columns(sources)
    along = curves.T @ sources
    follows = _explained(along, sample.n_obs) > MOSTLY
    for at in np.flatnonzero(follows & ~strength.only_depth):
        source = sources[:, [at]]
        effects = sample.transposed_product(source, sample.product_dtype)
        # The scales are undone, since they are larger for a program's genes, and would give those away.
        patterns = (np.c_[directions[:, at], effects] * sample.scale[:, None])[sample.varies]
        # A program raises the means of its own genes. Only depth follows the level at both of its ends.
        shares = [_share_of_level(patterns, level[sample.varies]) for level in noise.levels_at_ends(source)]
        of_weights, of_effects = np.min(shares, axis=0)
        follows[at] = of_weights > MOSTLY
        if not follows[at] and of_effects > MOSTLY:
            at_equal_depth = source - curves @ along[:, [at]]
            rated = noise.strength_under(strength.weights, np.c_[curves, at_equal_depth])
            follows[at] = rated.signal_to_noise[-1] <= 1
    return follows | strength.only_depth


def follows_plex(sources: np.ndarray, sample: Standardized) -> np.ndarray:
    """Whether most of each source's variance lies between the plexes, beyond what chance puts there."""
    if sample.plex is None:
        return np.zeros(sources.shape[1], bool)
    members = sample.plex[:, None] == np.unique(sample.plex)
    return _explained(unit_columns(members.astype(float)).T @ unit_columns(sources), sample.n_obs) > MOSTLY
