"""Which components to believe."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._prepare.standardize import SAMPLE_ROWS, sample_rows
from .._solve.consensus import Consensus
from .._solve.contrasts import BuiltinContrast, Contrast, gaussian_mean
from .._whiten.components import Components, shape_of
from .._whiten.whitening import Whitening
from .noise import NoiseModel, has_small_module

#: The stability from which a component counts as found again.
STABLE = 0.85
#: The strength from which a lone Gaussian source stands clearly above the noise.
_CLEARLY = 2.0
_SPIKE_MARGIN = 0.15


@dataclass(frozen=True)
class Judged:
    components: Components
    stability: np.ndarray
    strength: np.ndarray
    verdict: np.ndarray


def _sampling_spread(contrast: BuiltinContrast) -> float:
    """The standard deviation of G(ν), less the part that fixing mean and variance removes."""
    level = gaussian_mean(contrast.primitive)
    linear = gaussian_mean(lambda u: contrast.primitive(u) * u)
    quadratic = gaussian_mean(lambda u: contrast.primitive(u) * (u * u - 1))
    return np.sqrt(
        gaussian_mean(lambda u: contrast.primitive(u) ** 2) - level**2 - linear**2 - quadratic**2 / 2
    )


def _looks_gaussian(score: np.ndarray, noise_share: np.ndarray, n: int) -> np.ndarray:
    """Whether searching a Gaussian subspace would find as high a score, in standard errors.

    The bar lies above the 99th percentile of simulated searches, for d = 1 to 40 and n = 60 to 10,000.
    Each component that clears it leaves one dimension less to search.
    """
    gaussian = np.ones(len(score), bool)
    while True:
        noise_dimensions = noise_share[gaussian].sum()
        d = gaussian.sum() - noise_dimensions * (1 - np.minimum(1, 2 * noise_share))
        d = np.maximum(d, 1)
        cleared = gaussian & (score > 2 + 1.3 * np.sqrt(d) + 2.2 * d / np.sqrt(n))
        if not cleared.any():
            return gaussian
        gaussian &= ~cleared


def _carried_by_one_gene(components: Components, noise: NoiseModel) -> np.ndarray:
    """One gene has most of the signature, and no other gene follows the source half as closely."""
    squares = components.signatures[components.whitening.varies] ** 2
    if len(squares) < 2:
        return np.ones(len(components.w), bool)
    followed = (noise.loadings[:, : len(components.w)] @ components.score_weights) ** 2
    top = squares.argmax(axis=0), np.arange(squares.shape[1])
    closest, followed[top] = followed[top], 0
    return (squares[top] > squares.sum(axis=0) / 2) & (closest > 4 * followed.max(axis=0))


def _isolate_lone_gaussian(
    consensus: Consensus, whitening: Whitening, noise: NoiseModel, gaussian: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int | None]:
    """Find the one Gaussian source above the noise, if there is just one: new W, stability and its row.

    The contrast cannot tell it from Gaussian noise, so surplus components smear it. Its variance can.
    """
    w, stability, rows = consensus.w, consensus.stability, np.flatnonzero(gaussian)
    if len(rows) == 0 or (len(rows) > 1 and len(consensus.members) < 2):
        return w, stability, None
    axes = np.linalg.eigh((w[rows] * whitening.variances) @ w[rows].T)[1][:, ::-1].T
    strength = noise.strength_of(axes @ w[rows])
    if strength[0] < _CLEARLY or (strength[1:] > 1).any() or noise.signal_goes_on(len(w)):
        return w, stability, None
    if len(rows) > 1:
        w = w.copy()
        w[rows] = axes @ w[rows]
        stability[rows[0]] = min(1, ((consensus.members[:, rows] @ w[rows[0]]) ** 2).sum(axis=1).mean())
        stability[rows[1:]] = (np.abs(consensus.members[:, rows] @ w[rows[1:]].T).max(axis=1) ** 2).mean(
            axis=0
        )
    return w, stability, int(rows[0])


def judge(consensus: Consensus, whitening: Whitening, noise: NoiseModel, contrast: Contrast) -> Judged:
    data, z = noise.data, whitening.z
    # Only `skew` can separate sources by their asymmetry. For the others, log cosh is the steadiest measure.
    measure = BuiltinContrast("skew" if getattr(contrast, "name", "") == "skew" else "logcosh")
    independent = shape_of(z, measure, data.workers, consensus.w.T)
    score = np.abs(independent.excess) * np.sqrt(len(z)) / _sampling_spread(measure)
    gaussian = _looks_gaussian(score, noise.noise_share(consensus.w), len(z))

    w, stability, lone = _isolate_lone_gaussian(consensus, whitening, noise, gaussian)
    if lone is not None:
        gaussian[lone] = False
    components, strength = Components(whitening, w), noise.strength_of(w)

    sources = independent
    if whitening.side == "var":
        sources = shape_of(whitening.scores, measure, data.workers, components.score_weights)
    # Rare genes that meet in a few cells by chance make spikes, whose strength varies much between shuffles.
    weak = strength <= 1 + np.clip((sources.kurtosis - 5) / 200, 0, _SPIKE_MARGIN)
    if weak.any():
        known = whitening.scores[sample_rows(data.n_obs, SAMPLE_ROWS)][:, noise.strength[: len(w)] > 1]
        weak[weak] = ~has_small_module(data, components.signatures[:, weak], known)
    outlier = (sources.largest_share > 0.5) | _carried_by_one_gene(components, noise)
    tested = len(consensus.members) > 1
    verdict = np.select(
        [outlier, weak, gaussian, ~consensus.converged, np.full(len(w), not tested), stability < STABLE],
        ["outlier", "noise", "gaussian", "unstable", "untested", "unstable"],
        "reliable",
    )
    return Judged(components, stability, strength, verdict)
