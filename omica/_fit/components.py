"""From patterns over the genes to components: the weights that give their sources, and their signatures."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._matrix.embedded import EmbeddedMatrix
from .._matrix.standardized import Standardized
from .._stats.vectors import unit_columns
from .rotation import Rotation
from .tails import SHARING_RIDGE


@dataclass(frozen=True)
class Components:
    """Genes × components, unless stated. They are ordered by the variance that they explain."""

    signatures: np.ndarray
    #: `sources = standardised X @ unmixing`
    unmixing: np.ndarray
    #: Of each gene with each source.
    covariances: np.ndarray
    #: The variance that each explains. These add up.
    variances: np.ndarray
    #: The correlations of the sources, with `ridge` added to the diagonal.
    overlap: np.ndarray
    #: What was taken off each signature to give it mean zero.
    offsets: np.ndarray
    #: Where each came in the patterns that it was made from.
    order: np.ndarray
    #: Whether the sources come from programs that only raise genes.
    one_sided: bool = False
    ridge: float = 0.0


def from_rotation(rotation: Rotation, data: Standardized, sample: Standardized) -> Components:
    """The plain components of a whole rotation, which is arranged already."""
    k = len(rotation.w)
    weights = rotation.score_weights
    overlap = weights.T @ weights
    offsets = np.zeros(k)
    if rotation.whitening.side == "var":
        seen = sample if rotation.whitening.sampled else data
        with_level = seen.gram_product(data.varies[:, None] / data.n_genes, data.product_dtype) / seen.n_obs
        offsets = np.linalg.lstsq(overlap, rotation.unmixing.T @ with_level[:, 0])[0]
    return Components(
        signatures=rotation.signatures,
        unmixing=rotation.unmixing,
        covariances=(rotation.signatures + offsets) @ overlap,
        variances=rotation.variances,
        overlap=overlap,
        offsets=offsets,
        order=np.arange(k),
    )


def from_weights(
    unmixing: np.ndarray, data: Standardized, one_sided: bool, sources: np.ndarray | None = None
) -> Components:
    """The sources that these weights give, at unit variance, and their signatures.

    The signatures of one-sided programs come from a regression of the genes on the sources. Other weights
    must be orthonormal. They are then their own signatures, and the sources are least squares on those.
    `sources` from weights of unit length spare a product, where they are known already.
    """
    unmixing = unit_columns(unmixing)
    if sources is None:
        covariances = data.gram_product(unmixing, data.product_dtype) / data.n_obs
    else:
        covariances = data.transposed_product(sources, data.product_dtype) / data.n_obs
    spread = np.sqrt(np.maximum((unmixing * covariances).sum(axis=0), 1e-300))
    unmixing = unmixing / spread
    covariances = covariances / spread
    # Within an embedding, programs that add up to a constant have no noise of their own to tell them apart.
    ridge = SHARING_RIDGE if one_sided and isinstance(data.matrix, EmbeddedMatrix) else 0.0
    overlap = unmixing.T @ covariances + ridge * np.eye(len(spread))
    slopes = np.linalg.lstsq(overlap, covariances.T)[0].T
    if one_sided:
        signatures, offsets = slopes, np.zeros(len(spread))
    else:
        signatures, offsets = unmixing * spread**2, slopes[data.varies].mean(axis=0)
    # Pratt's shares, which add up although the sources correlate.
    variances = (signatures * covariances).sum(axis=0)
    order = np.argsort(-variances, kind="stable")
    return Components(
        signatures=signatures[:, order],
        unmixing=unmixing[:, order],
        covariances=covariances[:, order],
        variances=variances[order].clip(min=0),
        overlap=overlap[np.ix_(order, order)],
        offsets=offsets[order],
        order=order,
        one_sided=one_sided,
        ridge=ridge,
    )
