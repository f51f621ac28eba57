"""From a rotation of the whitened data to sources and signatures, in their fixed order and sign."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.contrasts import BuiltinContrast
from .._ica.shape import shape_of, standard_scores
from .._matrix.embedded import EmbeddedMatrix
from .._matrix.standardized import Standardized
from .._workers import Workers, slices
from .tails import SHARING_RIDGE, choose_tails, program_unmixing, tails
from .whitening import Whitening

#: From this skewness on, a distribution has a long tail that can point up.
_CLEAR_SKEW = 0.5


@dataclass(frozen=True)
class Rotation:
    """The rows of `w` as components of a whitening. Nothing here is as long as the observations."""

    whitening: Whitening
    w: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        """The variance that each explains. These add up, on either side."""
        return self.w**2 @ self.whitening.variances

    @property
    def score_weights(self) -> np.ndarray:
        """`sources = scores @ score_weights`"""
        return self.w.T if self.whitening.side == "obs" else self._weights_by_size

    @property
    def _weights_by_size(self) -> np.ndarray:
        return (self.w * np.sqrt(self.whitening.variances / self.variances[:, None])).T

    @property
    def signatures(self) -> np.ndarray:
        if self.whitening.side == "obs":
            return self.whitening.axes @ (self.w * np.sqrt(self.whitening.variances)).T
        return self.whitening.axes @ (self.w.T * np.sqrt(self.variances))

    @property
    def unmixing(self) -> np.ndarray:
        """`sources = standardised X @ unmixing`"""
        return self.whitening.matrix @ self.score_weights

    def probes(self, rows: np.ndarray) -> np.ndarray:
        """Sources in which each principal component counts by its size. Across genes, they are the sources.

        A strong source with a trace of noise in it would leave a part of itself for that noise to explain.
        """
        return self.whitening.scores[slice(None) if self.whitening.sampled else rows] @ self._weights_by_size

    def sources(self, workers: Workers) -> np.ndarray:
        scores = self.whitening.scores
        weights, out = self.score_weights.astype(scores.dtype), np.empty(scores.shape, scores.dtype)
        workers.map(lambda part: np.matmul(scores[part], weights, out=out[part]), slices(len(scores), 8192))
        return out

    def upward_signs(self, workers: Workers) -> np.ndarray:
        """Point each long tail up. A half-on, half-off source has none, so there the other side decides."""
        whitening, cheap = self.whitening, BuiltinContrast("skew")
        source = shape_of(whitening.scores, cheap, workers, self.score_weights).skewness
        signature = shape_of(standard_scores(self.signatures[whitening.varies]), cheap, workers).skewness
        own, other = (source, signature) if whitening.side == "obs" else (signature, source)
        decisive = np.where((np.abs(own) >= _CLEAR_SKEW) | (np.abs(own) >= np.abs(other)), own, other)
        return np.where(decisive < 0, -1, 1)

    def arranged(self, workers: Workers) -> tuple[Rotation, np.ndarray]:
        """Pointing up and ordered by variance, and the rows that they were."""
        order = np.argsort(-self.variances, kind="stable")
        return Rotation(self.whitening, (self.w * self.upward_signs(workers)[:, None])[order]), order


@dataclass(frozen=True)
class Components:
    signatures: np.ndarray
    unmixing: np.ndarray
    #: The variance that each explains. These add up.
    variances: np.ndarray
    #: The correlations of the sources, with `ridge` added to the diagonal.
    overlap: np.ndarray
    #: What was taken off each signature to give it mean zero.
    offsets: np.ndarray
    #: For one-sided programs, which tails of the rotation's signatures make each.
    recipe: np.ndarray | None = None
    ridge: float = 0.0

    @property
    def one_sided(self) -> bool:
        return self.recipe is not None

    @property
    def parents(self) -> np.ndarray:
        """The row of the rotation that each comes from."""
        k = len(self.variances)
        return np.arange(k) if self.recipe is None else self.recipe.argmax(axis=0) % k

    @property
    def covariances(self) -> np.ndarray:
        """Of each gene with each source."""
        return (self.signatures + self.offsets) @ self.overlap


def plain_components(rotation: Rotation, data: Standardized, sample: Standardized) -> Components:
    k, weights, unmixing = len(rotation.w), rotation.score_weights, rotation.unmixing
    overlap, offsets = weights.T @ weights, np.zeros(k)
    if rotation.whitening.side == "var":
        seen = sample if rotation.whitening.sampled else data
        with_level = seen.gram_product(data.varies[:, None] / data.n_genes, data.product_dtype) / seen.n_obs
        offsets = np.linalg.lstsq(overlap, unmixing.T @ with_level[:, 0])[0]
    return Components(rotation.signatures, unmixing, rotation.variances, overlap, offsets)


def one_sided_components(rotation: Rotation, data: Standardized) -> Components:
    """Programs that only raise genes give the sources, and a regression on those gives the signatures."""
    recipe = choose_tails(rotation.signatures, data.varies)
    unmixing = program_unmixing(tails(rotation.signatures, data.varies) @ recipe, data.varies)
    with_sources = data.gram_product(unmixing, data.product_dtype) / data.n_obs
    spread = np.sqrt(np.maximum((unmixing * with_sources).sum(axis=0), 1e-300))
    unmixing, with_sources = unmixing / spread, with_sources / spread
    overlap = unmixing.T @ with_sources
    # Within an embedding, programs that add up to a constant have no noise of their own to tell them apart.
    ridge = SHARING_RIDGE * isinstance(data.matrix, EmbeddedMatrix)
    overlap += ridge * np.eye(len(overlap))
    signatures = np.linalg.lstsq(overlap, with_sources.T)[0].T
    # Pratt's shares, which add up although the sources correlate.
    variances = (signatures * with_sources).sum(axis=0)
    order = np.argsort(-variances, kind="stable")
    return Components(
        signatures=signatures[:, order],
        unmixing=unmixing[:, order],
        variances=variances[order].clip(min=0),
        overlap=overlap[np.ix_(order, order)],
        offsets=np.zeros(len(order)),
        recipe=recipe[:, order],
        ridge=ridge,
    )


def components_of(
    rotation: Rotation, data: Standardized, sample: Standardized, *, refine: bool
) -> Components:
    """In single cells, a signature's down genes are other cells' programs, so refining parts the two."""
    if refine and data.cells and rotation.whitening.side == "var":
        return one_sided_components(rotation, data)
    return plain_components(rotation, data, sample)
