"""A first look at the principal components: how many stand above the noise, and on which side to fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.consensus import find_consensus
from .._ica.settings import resolve_settings
from .._ica.shape import distance_from_gaussian, looks_gaussian
from .._matrix.sampling import INTERNAL_SEED
from .._matrix.standardized import Standardized
from .._workers import Workers
from .evidence import Evidence
from .lookalikes import copies_of_each
from .noise import NoiseTest, Strength
from .whitening import GenesAlike, Side, Whitening, max_rank, whiten

#: The most components on a ladder. Each needs some genes, or ICA across genes singles them out and shatters
#: plain types.
_MOST, _GENES_PER_COMPONENT = 100, 3
#: Compendia of hundreds of conditions hold more programs. To tell that many apart takes more genes for each.
_MOST_FOR_SAMPLES, _GENES_PER_FURTHER_COMPONENT = 250, 15
#: A small program spreads over directions that are each too faint to stand above the noise. So the ladder
#: goes on to this many times the number that do, and this many more.
_ROOM, _SPARE = 2, 20
#: Few sets of cells have more components above the noise. With their mean, they fill two sparse panels.
_FIRST_LOOK = 63
#: The leading components that show which side is far from Gaussian.
_LEADING = 10
#: Standard errors from Gaussian, from which ICA across genes is accurate: its error falls with their inverse.
_FAR_ENOUGH = 8
#: Genes in a group of like expression: enough that a program's few members do not set its size.
_PEERS = 50


@dataclass(frozen=True)
class Survey:
    sample: Standardized
    whitening: Whitening
    noise: NoiseTest
    #: Of each principal component.
    strength: Strength

    @property
    def n_signal(self) -> int:
        """How far down the principal components that stand above the noise reach."""
        return int(np.flatnonzero(np.r_[True, self.strength.signal_to_noise > 1])[-1])

    @property
    def n_outliers(self) -> int:
        """The principal components of the signal that a single observation takes for itself."""
        squares = self.whitening.scores[:, : self.n_signal] ** 2
        return int((squares.max(axis=0) > len(squares) / 2).sum())

    @property
    def top(self) -> int:
        """The highest rung of the ladder."""
        return min(round(_ROOM * self.n_signal) + _SPARE, self.whitening.k)


def _most_components(sample: Standardized) -> int:
    most = min(max(sample.n_genes // _GENES_PER_COMPONENT, 1), _MOST)
    if sample.cells:
        return most
    return max(most, min(sample.n_genes // _GENES_PER_FURTHER_COMPONENT, _MOST_FOR_SAMPLES))


def survey(evidence: Evidence, side: Side = "var") -> Survey:
    sample = evidence.sample
    most = min(_most_components(sample) if side == "var" else _MOST, evidence.max_rank)
    most = min(most, max_rank(sample, side))
    # With as many observations as that, all components cost no more than the first few.
    first = most if sample.n_obs <= 4 * most else min(_FIRST_LOOK, most)
    for size in sorted({first, most}):
        whitening = whiten(sample, size, side, rough=True)
        if whitening.k == 0:
            raise GenesAlike
        # Replicates of a sample are alike too, but what they share is their biology.
        noise = NoiseTest(sample, copies_of_each(sample, whitening) if sample.cells else 1.0)
        found = Survey(sample, whitening, noise, noise.strength(whitening.scores))
        if whitening.k < size or found.n_signal + _SPARE // 2 <= size:
            break
    return found


def _distances(z: np.ndarray, fun: str, workers: Workers) -> np.ndarray:
    """How far ICA gets from Gaussian."""
    settings = resolve_settings(
        None, algorithm="symmetric", fun=fun, alpha=1, tol=1e-3, max_iter=100, random_state=INTERNAL_SEED
    )
    return distance_from_gaussian(z, find_consensus(z, settings, workers).w, settings.contrast, workers)


def _among_peers(z: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Each gene against those of like expression, since genes of unequal size alone make heavy tails."""
    even = np.empty(z.shape)
    for peers in np.array_split(np.argsort(level, kind="stable"), max(len(z) // _PEERS, 1)):
        even[peers] = z[peers] / max(np.sqrt(np.mean(z[peers] ** 2)), 1e-30)
    return (np.linalg.qr(even - even.mean(axis=0))[0] * np.sqrt(len(z))).astype(z.dtype)


def _stands_out(z: np.ndarray, level: np.ndarray, workers: Workers) -> bool:
    even = _among_peers(z, level)
    return any(_distances(even, fun, workers).max() >= _FAR_ENOUGH for fun in ("logcosh", "skew"))


def choose_side(found: Survey, workers: Workers) -> tuple[Side, str]:
    """Across genes, sources may correlate as cell types do. That needs programs with some strong genes."""
    strength = found.strength
    signal = np.flatnonzero((strength.signal_to_noise > 1) & ~strength.only_depth)[:_LEADING]
    if not len(signal) and found.sample.n_genes < _PEERS:
        return "obs", "nothing stands above the noise, and the genes are few"
    if not len(signal):
        return "var", "nothing stands above the noise that would speak against it"
    z, sources = found.whitening.z[:, signal], found.whitening.scores[:, signal]
    if _stands_out(z, found.sample.level[found.sample.varies], workers):
        return "var", "the programs stand out in some of the genes"
    if len(z) > len(sources) and looks_gaussian(_distances(sources, "logcosh", workers), len(sources)).all():
        return "var", "the sources are too close to Gaussian to be told apart, and the genes are more"
    return "obs", "no program stands out in any of the genes"
