"""From the weights that give the sources to whole components."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._matrix.embedded import EmbeddedMatrix
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .._workers import ROWS_PER_TASK, slices

#: Where sources nearly coincide, a regression splits their genes by chance. This makes them share instead.
SHARING_RIDGE = 0.15


@dataclass(frozen=True)
class Components:
    """Genes × components, unless stated."""

    signatures: np.ndarray
    #: `sources = standardised X @ unmixing`
    unmixing: np.ndarray
    #: Of each gene with each source.
    covariances: np.ndarray
    #: The correlations of the sources, with `ridge` added to the diagonal.
    overlap: np.ndarray
    #: What was taken off each signature to give it mean zero.
    offsets: np.ndarray
    #: Whether the sources come from programs that only raise genes.
    one_sided: bool
    ridge: float

    @property
    def variances(self) -> np.ndarray:
        """Pratt's shares of the variance, which add up although the sources correlate."""
        return (self.signatures * self.covariances).sum(axis=0)

    def take(self, order: np.ndarray) -> Components:
        return replace(
            self,
            signatures=self.signatures[:, order],
            unmixing=self.unmixing[:, order],
            covariances=self.covariances[:, order],
            overlap=self.overlap[np.ix_(order, order)],
            offsets=self.offsets[order],
        )


def from_weights(unmixing: np.ndarray, data: Standardized, one_sided: bool) -> Components:
    """The components whose sources these weights give."""
    unmixing = unit_columns(unmixing)
    return _components(unmixing, data.gram_product(unmixing, data.product_dtype), data, one_sided)


def with_sources(
    unmixing: np.ndarray, data: Standardized, one_sided: bool, precision: np.dtype
) -> tuple[Components, np.ndarray]:
    """`from_weights`, and the sources, from one pass over the data."""
    unmixing = unit_columns(unmixing)
    sources, products = data.both_products(unmixing, precision)
    components = _components(unmixing, products, data, one_sided)
    to_unit_variance = data.unit * np.linalg.norm(components.unmixing, axis=0)
    # A source that does not vary here has no finite factor, and stays 0.
    to_unit_variance = to_unit_variance.clip(max=np.finfo(sources.dtype).max).astype(sources.dtype)

    def rescale(rows: slice) -> None:
        sources[rows] *= to_unit_variance

    data.workers.map(rescale, slices(len(sources), ROWS_PER_TASK))
    return components, sources


def _components(
    unmixing: np.ndarray, products: np.ndarray, data: Standardized, one_sided: bool
) -> Components:
    """`products` are those of the genes with the sources, which are then brought to unit variance.

    The signatures of one-sided programs come from a regression of the genes on the sources. Other signatures
    are those on which the sources are least squares.
    """
    covariances = products / data.n_obs
    spread = np.sqrt(np.maximum((unmixing * covariances).sum(axis=0), 1e-300))
    covariances = covariances / spread
    # Within an embedding, programs that add up to a constant have no noise of their own to tell them apart.
    ridge = SHARING_RIDGE if one_sided and isinstance(data.matrix, EmbeddedMatrix) else 0.0
    overlap = (unmixing / spread).T @ covariances + ridge * np.eye(len(spread))
    slopes = covariances @ np.linalg.pinv(overlap)
    signatures = slopes if one_sided else np.linalg.pinv(unmixing).T * spread * data.varies[:, None]
    return Components(
        signatures=signatures,
        unmixing=unmixing / spread,
        covariances=covariances,
        overlap=overlap,
        offsets=(slopes - signatures)[data.varies].mean(axis=0),
        one_sided=one_sided,
        ridge=ridge,
    )
