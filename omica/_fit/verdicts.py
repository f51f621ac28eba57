"""Which components to believe."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.consensus import Consensus
from .._ica.settings import Settings
from .._ica.shape import distance_from_gaussian, looks_gaussian
from .._names import PLAINLY_THERE, REPLICATES, stability_needed
from .components import Components, Rotation
from .evidence import Evidence
from .replication import replication, stability
from .whitening import whiten


@dataclass(frozen=True)
class Judged:
    """One value for each component."""

    signal_to_noise: np.ndarray
    replication: np.ndarray
    stability: np.ndarray
    converged: np.ndarray
    verdict: np.ndarray


def _carried_by_one_gene(components: Components, variance: np.ndarray) -> np.ndarray:
    """One gene has most of the signature, and no other gene follows the source half as closely."""
    varies = variance > 0
    squares = components.signatures[varies] ** 2
    if len(squares) < 2:
        return np.ones(squares.shape[1], bool)
    followed = components.covariances[varies] ** 2 / variance[varies, None]
    top = squares.argmax(axis=0), np.arange(squares.shape[1])
    closest, followed[top] = followed[top], 0
    return (squares[top] > squares.sum(axis=0) / 2) & (closest > 4 * followed.max(axis=0))


def _cannot_be_told_apart(
    rotation: Rotation, signal: np.ndarray, evidence: Evidence, settings: Settings
) -> np.ndarray:
    """Any mixture of Gaussian sources looks like any other. One alone is what the others leave."""
    z, k = rotation.whitening.z, len(rotation.w)
    distance = distance_from_gaussian(z, rotation.w, settings.contrast, evidence.sample.workers)
    gaussian = looks_gaussian(distance, len(z), among=signal)
    if gaussian.sum() != 1:
        return gaussian
    # It is not alone if the fit stopped short of further ones.
    beyond = whiten(evidence.sample, k + 1, rotation.whitening.side, rough=True).scores
    return gaussian & (evidence.noise.strength(beyond).signal_to_noise[k:] > 1).any() & signal.all()


def judge(
    rotation: Rotation,
    components: Components,
    consensus: Consensus,
    sample_sources: np.ndarray,
    largest_share: np.ndarray,
    evidence: Evidence,
    settings: Settings,
) -> Judged:
    """`consensus` follows the rows of `rotation`. `largest_share` is one observation's, in each source."""
    parents, sample = components.parents, evidence.sample
    # One-sided sources may add up to a constant, so the noise test rates those that they came from.
    strength = evidence.noise.strength(rotation.probes(evidence.rows))
    signal = strength.signal_to_noise > 1
    gaussian = _cannot_be_told_apart(rotation, signal & ~strength.only_level, evidence, settings)
    tested, stable = len(consensus.members) > 1, stability(rotation, components, consensus)
    again = np.full(len(parents), np.nan)
    if tested:
        again = replication(sample, sample_sources, rotation, components, settings)
    large = components.variances >= np.quantile(components.variances, 0.75)
    leeway = large & (np.minimum(again, stable) >= PLAINLY_THERE)
    bar = stability_needed(components.one_sided)
    rules = {
        "outlier": (largest_share > 0.5) | _carried_by_one_gene(components, evidence.gene_variance),
        "noise": ~signal[parents],
        "technical": strength.only_level[parents],
        "gaussian": gaussian[parents],
        "unstable": ~consensus.converged[parents] | (again < REPLICATES) | ((stable < bar) & ~leeway),
        "untested": np.full(len(parents), not tested),
    }
    verdict = np.select(list(rules.values()), list(rules), "reliable")
    return Judged(strength.signal_to_noise[parents], again, stable, consensus.converged[parents], verdict)
