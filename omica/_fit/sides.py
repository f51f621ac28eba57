"""Which side tells each program from the others: its genes, or its activity across the observations.

ICA across genes lets sources correlate, as cell types do, but it needs signatures that stand out in some
genes. The signal that such programs leave is rotated across the observations.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._ica.contrasts import BuiltinContrast
from .._ica.settings import Settings
from .._ica.shape import (
    distance_from_gaussian,
    looks_gaussian,
    skewness_and_kurtosis,
    standard_scores,
)
from .._ica.starts import run_from, start_from_data
from .._matrix.standardized import Standardized
from .._workers import Workers
from .noise import FAR_ABOVE_NOISE
from .patterns import WholeComponents
from .pilot import Pilot, pilot_pca
from .pool import Pool, pool_runs
from .runs import restart
from .whitening import GenesAlike, Side, Whitening, whiten_within

#: Standard errors from Gaussian at which a signature stands out. Nearly all real programs pass it.
_STANDS_OUT = 8
#: A panel has too few genes for that much evidence, even where each is a marker. So once cells are fitted
#: across genes, a signature is judged by its shape, as if it had at least this many genes.
_GENES_OF_CELLS = 1000
#: Sources depend on each other if one has this correlation with a product of others. Types give about 0.7.
_DEPENDENT = 0.35
#: The leading directions of a signal that are rotated. Fainter ones would only blur them.
_LEADING = 10
#: Genes in a group of like expression: enough that a program's few members do not set its size.
_PEERS = 50
#: One finds heavy tails, and the other lopsided ones.
_CONTRASTS = ("logcosh", "skew")


def _far_from_gaussian(weights: np.ndarray, n_genes: int) -> np.ndarray:
    """By Jarque and Bera's test, for columns with mean 0 and variance 1.

    A few markers among many genes show in the kurtosis, and those of a panel in the skewness.
    """
    skewness, kurtosis = skewness_and_kurtosis(weights)
    return np.hypot(skewness / np.sqrt(6 / n_genes), kurtosis / np.sqrt(24 / n_genes)) > _STANDS_OUT


def stands_out(pool: Pool, sample: Standardized) -> np.ndarray:
    """Whether each program's signature is far enough from Gaussian to tell it from the others."""
    weights = standard_scores(pool.axes[pool.kind.whitening.varies])
    return _far_from_gaussian(weights, max(len(weights), _GENES_OF_CELLS if sample.cells else 0))


def _among_peers(z: np.ndarray, sample: Standardized) -> np.ndarray:
    """Each gene against those of like expression, since genes of unequal size alone make heavy tails."""
    if not sample.level_is_mean:
        return z
    even = np.empty(z.shape)
    by_level = np.argsort(sample.level[sample.varies], kind="stable")
    for peers in np.array_split(by_level, max(len(z) // _PEERS, 1)):
        even[peers] = z[peers] / max(np.sqrt(np.mean(z[peers] ** 2)), 1e-30)
    return (np.linalg.qr(even - even.mean(axis=0))[0] * np.sqrt(len(z))).astype(z.dtype)


def _rough_rotation(z: np.ndarray, contrast: str, settings: Settings, workers: Workers) -> np.ndarray:
    rough = replace(settings.rough(), contrast=BuiltinContrast(contrast))
    return run_from(start_from_data(z), z, rough, workers).w


def _distances(z: np.ndarray, contrast: str, settings: Settings, workers: Workers) -> np.ndarray:
    """How far a rough run gets from Gaussian, in standard errors."""
    rotation = _rough_rotation(z, contrast, settings, workers)
    return distance_from_gaussian(z, rotation, BuiltinContrast(contrast), workers)


def _exclude_each_other(scores: np.ndarray, settings: Settings, workers: Workers) -> bool:
    """Whether no rotation makes these independent, as with cell types, of which a cell has only one."""
    sources = scores @ _rough_rotation(scores, "logcosh", settings, workers).T
    # The sources have mean 0 and variance 1, so three moments give each correlation.
    sources = np.ascontiguousarray(sources.T)
    squares = sources * sources
    spreads = np.sqrt(np.maximum(squares @ squares.T / len(scores) - np.eye(len(sources)), 1e-30))
    for at, source in enumerate(sources):
        with_products = np.abs((source * sources) @ sources.T) / len(scores) / spreads[at][:, None]
        # Only a source that is no factor of the product counts.
        np.fill_diagonal(with_products, 0)
        with_products[:, at] = 0
        if with_products.max() > _DEPENDENT:
            return True
    return False


def _genes_tell_programs_apart(pilot: Pilot, settings: Settings) -> bool:
    """Rough runs on the leading signal show whether ICA across genes is needed, or has anything to go by."""
    workers = pilot.sample.workers
    signal = np.flatnonzero(pilot.is_signal & ~pilot.strength.only_depth)[:_LEADING]
    if not len(signal):
        # A small program can hide under the noise of many genes, but not of a few.
        return pilot.sample.n_genes >= _PEERS
    # A faint direction may be no more than the curvature that the logarithm leaves.
    clear = pilot.whitening.scores[:, signal[pilot.strength.signal_to_noise[signal] > FAR_ABOVE_NOISE]]
    if pilot.sample.cells and clear.shape[1] > 1 and _exclude_each_other(clear, settings, workers):
        return True
    z = pilot.whitening.z[:, signal]
    rotations = (_rough_rotation(z, name, settings, workers) for name in _CONTRASTS)
    if not any(_far_from_gaussian(z @ rotation.T, len(z)).any() for rotation in rotations):
        return False
    even = _among_peers(z, pilot.sample)
    if any(_distances(even, name, settings, workers).max() > _STANDS_OUT for name in _CONTRASTS):
        return True
    # The evidence is weak, so the genes are used only where the observations offer none.
    sources = pilot.whitening.scores[:, signal]
    return bool(looks_gaussian(_distances(sources, "logcosh", settings, workers), len(sources)).all())


def pilot_on_its_side(
    sample: Standardized, rank: int, independent: str, settings: Settings
) -> tuple[Pilot, str]:
    """The pilot PCA on the side of the runs, and for `"auto"` the reason for that side."""
    if independent == "obs":
        return pilot_pca(sample, "obs", rank), ""
    if independent == "var":
        return pilot_pca(sample, "var", rank), ""
    try:
        across_genes = pilot_pca(sample, "var", rank)
    except GenesAlike:
        return pilot_pca(sample, "obs", rank), "the genes do not differ from each other"
    in_natural_scale = across_genes
    if not np.array_equal(sample.scale, sample.natural_scale):
        in_natural_scale = pilot_pca(sample.in_natural_scale(), "var", rank)
    if not _genes_tell_programs_apart(in_natural_scale, settings):
        return pilot_pca(sample, "obs", rank), "no program stands out in any of the genes"
    if not in_natural_scale.is_signal.any():
        return across_genes, "nothing stands above the noise that would speak against it"
    return across_genes, "programs stand out in some of the genes"


def uncovered_axes(whitening: Whitening, signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes of what these signatures leave of the whitening, and their variances."""
    covered = np.linalg.qr(whitening.axes.T @ signatures)[0]
    outside = np.eye(whitening.k) - covered @ covered.T
    variances, directions = np.linalg.eigh((outside * whitening.variances) @ outside)
    return whitening.axes @ directions[:, ::-1], variances[::-1]


def _n_clear(variances: np.ndarray, pilot: Pilot) -> int:
    """How many of these variances are like those of the principal components far above the noise."""
    clear = np.flatnonzero(pilot.strength.signal_to_noise > FAR_ABOVE_NOISE)
    if not len(clear):
        return 0
    last_and_next = np.r_[pilot.whitening.variances, 0][clear[-1] : clear[-1] + 2]
    return int((variances > last_and_next.mean()).sum())


def pool_the_rest(programs: Pool, pilot: Pilot, side: Side, settings: Settings) -> Pool | None:
    """From what the programs leave: the clear signal, or as many directions as `n_comps` still asks for."""
    axes, variances = uncovered_axes(programs.kind.whitening, programs.axes)
    if settings.n_comps is None:
        count = min(_n_clear(variances, pilot), _LEADING)
    else:
        count = settings.n_comps - len(programs)
    if count == 0:
        return None
    whitening = whiten_within(pilot.sample, side, axes[:, :count])
    runs = restart(whitening, settings, pilot.sample.workers)
    return pool_runs(runs, WholeComponents(whitening), count, pilot.sample.workers)
