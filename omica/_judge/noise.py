"""Is a direction more than the same data gives with each gene shuffled?

Shuffling keeps each gene's values and destroys what genes share. So the evidence for a source is its
squared correlation with the genes, summed. Under shuffling no source can score more than the largest
eigenvalue of the genes' correlation matrix.
"""

from __future__ import annotations

import numpy as np
import scipy
from scipy import sparse

from .._kernels.shuffle import draw_rows, shuffle_columns
from .._matrix import as_matrix, gene_columns
from .._matrix.base import exact_float_dtype
from .._prepare.standardize import INTERNAL_SEED, SAMPLE_ROWS, Standardized, standardize
from .._whiten.whitening import Whitening, largest_variance, whiten

#: Margin above the noise edge, in units of the Tracy-Widom scale. Noise passes it about once in 1,000.
_MARGIN = 3.5
#: Shuffling cannot raise the edge this many times, so stronger components need no shuffle.
_BEYOND_SHUFFLING = 4.0
_MODULE_GENES = 5
#: Genes that are mostly zero meet by chance, so their agreement must rest on about this many observations.
_RARE_SUPPORT = 10


def _edge(n: int, p: int, margin: float = 0.0) -> float:
    """The largest eigenvalue of the correlation matrix of Gaussian noise (Marchenko-Pastur)."""
    rows, columns = np.sqrt(max(n - 1, 1)), np.sqrt(max(p, 1))
    spread = (rows + columns) * (1 / rows + 1 / columns) ** (1 / 3)
    return float(((rows + columns) ** 2 + margin * spread) / rows**2)


def shuffle_inflation(data: Standardized) -> float:
    """How far sparse or heavy-tailed genes push the shuffled data's top eigenvalue past the Gaussian edge."""
    rng = np.random.default_rng(INTERNAL_SEED)
    values = data.rows(SAMPLE_ROWS)
    if sparse.issparse(values):
        values = values.tocsc()
        rows = np.empty(values.nnz, values.indices.dtype)
        draw_rows(values.indptr, rng.random(values.nnz), np.arange(values.shape[0]), rows)
        values = sparse.csc_array((values.data, rows, values.indptr), values.shape)
    else:
        values = np.array(values, exact_float_dtype(values), order="C")
        shuffle_columns(values, np.uint64(INTERNAL_SEED))
    matrix = as_matrix(values, data.workers)
    if not matrix.moments().squares.any():
        return 1.0
    shuffled = standardize(matrix, data.workers, scale=True)
    return max(1.0, largest_variance(shuffled) / _edge(shuffled.n_obs, shuffled.n_genes))


class NoiseModel:
    """Rates each principal component against noise: `strength` above 1 is more than shuffling gives."""

    def __init__(self, data: Standardized, whitening: Whitening) -> None:
        self.data, self._side, self._axes = data, whitening.side, whitening.axes[data.varies]
        #: Covariance of each varying gene with each principal component, as a share of the gene's spread.
        self.loadings = self._loadings(whitening)[data.varies] / np.sqrt(data.variance[data.varies, None])
        self.strength = self._strength(1.0)
        if ((self.strength > 1) & (self.strength < _BEYOND_SHUFFLING)).any():
            self.strength = self._strength(data.measured_once(shuffle_inflation))

    def _loadings(self, whitening: Whitening) -> np.ndarray:
        if whitening.side == "obs":
            return whitening.axes * np.sqrt(whitening.variances)
        if self.data.matrix.has_gram:
            return self.data.gram_product(whitening.matrix, self.data.dtype) / self.data.n_obs
        return self.data.transposed_product(whitening.scores) / self.data.n_obs

    def _strength(self, inflation: float) -> np.ndarray:
        """Accepted components are taken out of each gene's variance, or strong ones would hide weak ones."""
        explained, k = np.ascontiguousarray(self.loadings.T**2), self.loadings.shape[1]
        # A component also takes with it the noise of the genes that make it up. That noise is put back.
        leverage = np.ascontiguousarray(self._axes.T**2) * (k < self.data.n_genes)
        accepted, left, free = np.zeros(k, bool), np.ones(self.data.n_genes), np.ones(self.data.n_genes)

        def rate(i: int) -> float:
            removed = accepted.sum() - accepted[i]
            variance = (left + accepted[i] * explained[i] + 1e-6) / (free + accepted[i] * leverage[i] + 1e-9)
            bar = inflation * _edge(self.data.n_obs - removed, self.data.n_genes - removed, _MARGIN)
            return float((explained[i] / np.clip(variance, explained[i] + 1e-6, 1)).sum() / bar)

        count = -1
        while count < accepted.sum():
            count = accepted.sum()
            for i in np.flatnonzero(~accepted).tolist():
                if rate(i) > 1:
                    accepted[i], left, free = True, left - explained[i], free - leverage[i]
        return np.array([max(rate(i), 1.001) if accepted[i] else rate(i) for i in range(k)])

    def signal_goes_on(self, k: int) -> bool:
        """Whether the principal component after the first `k` is also above the noise."""
        model = self
        if k >= len(self.strength):
            sample = self.data.subsample(SAMPLE_ROWS)
            model = NoiseModel(sample, whiten(sample, k + 1, self._side, rough=True))
        return bool((model.strength[k : k + 1] > 1).any())

    def strength_of(self, w: np.ndarray) -> np.ndarray:
        """A harmonic mean, so that a little of a strong source does not lift a direction of noise."""
        return 1 / (w**2 @ (1 / np.maximum(self.strength[: w.shape[1]], 1e-12)))

    def noise_share(self, w: np.ndarray) -> np.ndarray:
        return w**2 @ (self.strength[: w.shape[1]] <= 1)


def has_small_module(data: Standardized, signatures: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether three of a signature's top genes correlate more than the best pair of shuffled genes would.

    A few genes cannot lift the sum over all genes, however well they agree. What the `known` sources
    explain does not count, nor does the one observation that adds most to a pair.
    """
    (n, n_known), p = known.shape, data.n_genes
    freedom = n - n_known - 3
    if p < _MODULE_GENES or freedom < 3 or signatures.shape[1] == 0:
        return np.zeros(signatures.shape[1], bool)
    t = scipy.special.stdtrit(freedom, 0.01 / p**2)
    chance = np.sqrt(t**2 / (t**2 + freedom))
    top = np.argpartition(-np.abs(signatures), _MODULE_GENES - 1, axis=0)[:_MODULE_GENES].T
    columns = gene_columns(data.rows(n), top.ravel())
    rare = ((columns == np.median(columns, axis=0)).mean(axis=0) > 0.5).reshape(top.shape)
    basis = np.linalg.qr(np.c_[np.ones(n), known])[0]
    columns -= basis @ (basis.T @ columns)
    found = []
    for genes, is_rare in zip(columns.T.reshape(*top.shape, n), rare, strict=True):
        products = genes[:, None] * genes[None]
        extreme = np.abs(products).argmax(axis=2)
        shared = products.sum(axis=2) - np.take_along_axis(products, extreme[..., None], 2)[..., 0]
        own = (genes**2).sum(axis=1)[:, None] - np.take_along_axis(genes, extreme, 1) ** 2
        agree = (shared**2 > chance**2 * own * own.T) & ~np.eye(_MODULE_GENES, dtype=bool)
        supported = products.sum(axis=2) ** 2 > _RARE_SUPPORT * (products**2).sum(axis=2)
        agree &= supported | ~(is_rare | is_rare[:, None])
        found.append((agree @ agree & agree).any())
    return np.array(found)
