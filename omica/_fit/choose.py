"""The automatic choices: which side is independent, and how many components."""

from __future__ import annotations

import numpy as np

from .._ica.consensus import find_consensus
from .._ica.settings import resolve_settings
from .._ica.shape import distance_from_gaussian, looks_gaussian
from .._matrix.sampling import INTERNAL_SEED, SAMPLE_ROWS
from .._matrix.standardized import Standardized
from .._workers import Workers
from .evidence import Evidence
from .whitening import GENES_ALIKE, Side, whiten

#: Round numbers. Choosing among these keeps the rounding of one machine or another from changing the choice.
LADDER = (2, 5, 10, 15, 20, 30, 40, 50, 60, 80, 100, 130, 160, 200, 250, 300)
#: The leading components that show which side is far from Gaussian.
_LEADING = 10
#: Standard errors from Gaussian, from which ICA across genes is accurate: its error falls with their inverse.
_FAR_ENOUGH = 8
#: Times the distance that genes of unequal size give on their own. Chance gives up to 1.1 and 1.8.
_BEYOND_SIZE = {"logcosh": 1.25, "skew": 2.5}
#: The ratio of successive variances that shows where the signal ends.
_GAP = 1.3
_BARELY = 1.05
#: In cells, the markers of a rare type can lie below many directions of noise.
_FOR_CELLS = 20
#: Real samples differ in countless faint ways. A direction at this signal to noise is more than that, and the
#: fit gets this many components for each, since small programs spread over several directions.
_PLAIN, _ROOM = 1.5, 1.75
#: A faint direction can be made out only with about this many observations for each.
_OBSERVATIONS_EACH = 30
#: Where nothing shows the end of the signal, a fit leaves this many observations unspent, or two thirds of
#: them. With fewer, a gradient such as age is split up among the samples.
_SPARE_OBSERVATIONS = 90
#: More components split a program that bulk modalities share into parts, which differ from seed to seed.
#: This was set on three layers of breast tumours, where 45 of 70 components were unstable, and 3 of 20.
_FOR_MODALITIES = 20
#: With one more, two whole panels of the sparse kernels.
_FIRST_LOOK = 63


def _distances(z: np.ndarray, fun: str, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """How far ICA gets from Gaussian, and with which rotation."""
    settings = resolve_settings(
        None, algorithm="symmetric", fun=fun, alpha=1, tol=1e-3, max_iter=100, random_state=INTERNAL_SEED
    )
    w = find_consensus(z, settings, workers).w
    return distance_from_gaussian(z, w, settings.contrast, workers), w


def _typical_distance(z: np.ndarray, variances: np.ndarray, fun: str, workers: Workers) -> float:
    """That of the component in the middle of the variance."""
    distance, w = _distances(z, fun, workers)
    return float(np.quantile(distance, 0.5, weights=w**2 @ variances, method="inverted_cdf"))


def _turned_at_random(z: np.ndarray) -> np.ndarray:
    """Each gene keeps its size and loses its direction. Genes of unequal size alone make heavy tails."""
    turned = np.random.default_rng(INTERNAL_SEED).standard_normal(z.shape)
    turned *= (np.sort(np.linalg.norm(z, axis=1)) / np.linalg.norm(turned, axis=1))[:, None]
    return np.linalg.qr(turned - turned.mean(axis=0))[0] * np.sqrt(len(z))


def choose_side(data: Standardized) -> tuple[Side, str]:
    """Across genes, sources may correlate as cell types do. That needs programs with some strong genes."""
    evidence = Evidence(data.in_natural_scale(), SAMPLE_ROWS)
    whitening = whiten(evidence.sample, _LEADING, "var", rough=True)
    if whitening.k == 0:
        return "obs", "the genes do not differ from each other"
    strength = evidence.noise.strength(whitening.scores)
    signal = (strength.signal_to_noise > 1) & ~strength.only_level
    signal |= not signal.any()
    z, variances = whitening.z[:, signal], whitening.variances[signal]
    workers, sources = data.workers, whitening.scores[:, signal]

    def shows_programs(fun: str) -> bool:
        distance = _typical_distance(z, variances, fun, workers)
        if distance < _FAR_ENOUGH or signal.sum() == 1:
            return distance >= _FAR_ENOUGH
        return distance > _BEYOND_SIZE[fun] * _typical_distance(_turned_at_random(z), variances, fun, workers)

    if any(map(shows_programs, _BEYOND_SIZE)):
        return "var", "each program stands out in some of the genes"
    if looks_gaussian(_distances(sources, "logcosh", workers)[0], len(sources)).mean() > 2 / 3 and len(
        z
    ) > len(sources):
        return "var", "the sources are too close to Gaussian to be told apart, and the genes are more"
    return "obs", "the programs spread over the genes too evenly to be told apart by them"


def _spectrum(evidence: Evidence, side: Side, ceiling: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Variances and signal to noise of the principal components, far enough to see where the signal ends."""
    for k in sorted({min(_FIRST_LOOK, ceiling), ceiling}):
        whitening = whiten(evidence.sample, k + 1, side, rough=True)
        if whitening.k == 0:
            raise ValueError(GENES_ALIKE)
        strength = evidence.noise.strength(whitening.scores).signal_to_noise[:k]
        if whitening.k <= k or (strength[-4:] <= 1).all():
            break
    # Past the data's rank, there is no variance.
    return np.r_[whitening.variances, [0] * (whitening.k <= k)], strength, whitening.axes


def choose_n_comps(evidence: Evidence, side: Side) -> tuple[int, str, np.ndarray]:
    sample = evidence.sample
    # Near the rank, components single out observations. Cells hold fewer programs than compendia do.
    most = 100 if sample.cells or side == "obs" else LADDER[-1]
    most = max(min(2 * (sample.n_obs - sample.groups.shape[1]) // 3, most, evidence.max_rank), 1)
    variances, strength, axes = _spectrum(evidence, side, most)
    return *_number(sample, side, most, variances, strength), axes


def _number(
    sample: Standardized, side: Side, most: int, variances: np.ndarray, strength: np.ndarray
) -> tuple[int, str]:
    n_signal = int(np.flatnonzero(np.r_[True, strength > 1])[-1])
    # A far outlying observation takes a direction of its own, which pushes the last source one place on.
    if 0 < n_signal < len(variances) - 1 and variances[n_signal] >= _GAP**4 * variances[n_signal + 1] > 0:
        n_signal = min(n_signal + 1, most)
    if variances[-1] == 0:
        most = min(most, len(variances) - 1)
    most = min(most, max(2 * sample.n_genes // 3, n_signal, 1))
    if n_signal == 0:
        return min(2, most), "no principal component stands above the noise, so a small fit is enough"
    one_sided = sample.cells and side == "var"
    # What barely passes for signal after a sharp drop is more likely to be chance.
    for end in (n_signal, int(np.flatnonzero(np.r_[True, strength > _BARELY])[-1])):
        if end and variances[end - 1] >= _GAP * variances[end]:
            if one_sided:
                return (
                    min(end + 2, most),
                    f"the variance drops sharply after {end} principal components, and cells get two more",
                )
            return end, "the variance drops sharply after that many principal components"
    faint = max(n_signal + min(n_signal, 5), _FOR_CELLS * one_sided)
    faint = min(faint, max(sample.n_obs // _OBSERVATIONS_EACH, 10))
    wanted = max(_ROOM * (strength > _PLAIN).sum(), faint)
    k = next((k for k in LADDER if k >= wanted), LADDER[-1])
    most = min(most, max(sample.n_obs // 3, sample.n_obs - _SPARE_OBSERVATIONS, 4))
    if sample.modality.any() and not sample.cells and min(k, most) > _FOR_MODALITIES:
        return _FOR_MODALITIES, "more would split up the programs that the modalities share"
    if k > most:
        return most, "that is the most that omica fits to data of this size"
    return k, "that leaves room for weak programs, beyond the principal components that stand out clearly"
