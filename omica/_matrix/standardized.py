"""The centred and scaled matrix, kept implicit: only its products are ever computed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._workers import Workers
from . import Matrix, Moments, as_matrix, float_dtype
from .base import SMALL
from .sampling import sample_rows

#: Float32 products are trusted for variances down to this share of the matrix's largest square.
FLOAT32_RANGE = 1e-4


@dataclass(frozen=True)
class Standardized:
    """`(X − mean) / scale`. Constant genes are exactly zero in it."""

    matrix: Matrix
    moments: Moments
    scale: np.ndarray
    varies: np.ndarray
    workers: Workers
    #: Sparse values of single cells or spots.
    cells: bool
    #: The scale that the data itself asks for, whatever scale the user chose.
    natural_scale: np.ndarray
    #: How strongly each gene is expressed, in any unit.
    level: np.ndarray
    level_is_mean: bool
    #: The number of each gene's modality. Levels compare only within one.
    modality: np.ndarray
    #: Whether the observations were scaled to one total, which ties their genes together.
    share_a_total: bool = False
    #: Each observation's batch, if the batches were centred. That uses up degrees of freedom.
    centred_batches: np.ndarray | None = None
    #: For sums of cells: a matrix of this shape with only the noise that comes from the choice of cells.
    sampling_noise: np.ndarray | None = None
    #: The log of what each observation was divided by, if it was.
    depth: np.ndarray | None = None
    #: Each sample's plex, if the gaps show any.
    plex: np.ndarray | None = None

    def in_natural_scale(self) -> Standardized:
        return replace(self, scale=self.natural_scale)

    @property
    def n_obs(self) -> int:
        return self.matrix.shape[0]

    @property
    def groups(self) -> np.ndarray:
        """Indicators of the groups of observations that have mean zero."""
        if self.centred_batches is None:
            return np.ones((self.n_obs, 1))
        return (self.centred_batches[:, None] == np.unique(self.centred_batches)).astype(float)

    @property
    def n_genes(self) -> int:
        """Genes that vary."""
        return int(self.varies.sum())

    @property
    def dtype(self) -> np.dtype:
        return float_dtype(self.matrix.dtype)

    @functools.cached_property
    def product_dtype(self) -> np.dtype:
        """Float32 products are wrong where a mean dwarfs the spread."""
        in_range = self.variance.max() > FLOAT32_RANGE * ((self.moments.mean * self.weights) ** 2).max()
        return self.dtype if in_range else np.dtype(np.float64)

    @property
    def is_small(self) -> bool:
        return self.n_obs * len(self.varies) <= SMALL

    @property
    def source_dtype(self) -> np.dtype:
        """The precision in which the sources that users get are worked out."""
        return np.dtype(np.float64) if self.is_small else self.product_dtype

    @functools.cached_property
    def weights(self) -> np.ndarray:
        return np.where(self.varies, 1 / self.scale, 0)

    @functools.cached_property
    def variance(self) -> np.ndarray:
        return self.moments.variance * self.weights**2

    @functools.cached_property
    def unit(self) -> float:
        """Dividing the dense factor by this keeps float32 sums in range, whatever the data's units."""
        return float(np.sqrt(self.variance.max()))

    def product(self, v: np.ndarray, dtype: np.dtype | type = np.float64) -> np.ndarray:
        return self.matrix.product(self.moments.mean, (self.weights[:, None] * v).astype(dtype))

    def transposed_product(self, u: np.ndarray, dtype: np.dtype | type = np.float64) -> np.ndarray:
        u = u.astype(dtype, copy=False)
        return self.weights[:, None] * self.matrix.transposed_product(self.moments.mean, u)

    def _in_range(self, v: np.ndarray, dtype: np.dtype | type) -> np.ndarray:
        """`v` as a factor for the stored values, in units of `unit`."""
        return (v * (self.weights / self.unit)[:, None]).astype(dtype)

    def _scaled_back(self, gram: np.ndarray) -> np.ndarray:
        return (self.weights * self.unit)[:, None] * gram

    def gram_product(self, v: np.ndarray, dtype: np.dtype | type = np.float64) -> np.ndarray:
        return self._scaled_back(self.matrix.gram_product(self.moments.mean, self._in_range(v, dtype)))

    def both_products(self, v: np.ndarray, dtype: np.dtype | type) -> tuple[np.ndarray, np.ndarray]:
        """`product` and `gram_product`. The first is in units of `unit`, and has the dtype of results."""
        scores, gram = self.matrix.both_products(self.moments.mean, self._in_range(v, dtype), self.dtype)
        return scores, self._scaled_back(gram)

    def rows(self, size: int) -> Any:
        """At most `size` random rows of the matrix as stored. Always the same rows."""
        return self.matrix.rows(sample_rows(self.n_obs, size))

    def subsample(self, size: int) -> Standardized:
        """`rows(size)` in memory, in this matrix's scale."""
        if size >= self.n_obs and self.matrix.in_memory and self.matrix.rows_are_exact:
            return self
        return self.of_rows(sample_rows(self.n_obs, size))

    def of_rows(self, index: np.ndarray) -> Standardized:
        matrix = self.matrix.of_rows(index) or as_matrix(self.matrix.rows(index), self.workers)
        moments = matrix.moments()
        varies = self.varies & (moments.squares > 0)

        def taken(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[index]

        return replace(
            self,
            matrix=matrix,
            moments=moments,
            varies=varies,
            centred_batches=taken(self.centred_batches),
            sampling_noise=taken(self.sampling_noise),
            depth=taken(self.depth),
            plex=taken(self.plex),
        )

    def of_genes(self, mask: np.ndarray) -> Standardized:
        """The other genes count as constant."""
        return replace(self, varies=self.varies & mask)


def finite_moments(matrix: Matrix, gene_names: Sequence[str] | None = None) -> Moments:
    """The matrix's moments, or an error that points to the values that have none."""
    moments = matrix.moments()
    broken = ~(np.isfinite(moments.mean) & np.isfinite(moments.squares))
    if not broken.any():
        return moments
    counts = matrix.count_nonfinite()
    first = int(np.argmax(counts > 0 if counts.any() else broken))
    where = f"column {first}" if gene_names is None else f"gene {str(gene_names[first])!r}"
    if not counts.any():
        raise ValueError(f"The values of {where} are too large to square. Rescale the data.")
    raise ValueError(
        f"The matrix has {int(counts.sum())} NaN or infinite values, the first in {where}. "
        "tl.ica takes NaN in a dense matrix in memory, but no infinite values. Make it one, or leave out "
        f"the genes that have any ({np.count_nonzero(counts)} of {len(counts)}), as --drop-missing does."
    )


def check_size(shape: tuple[int, int]) -> None:
    n, p = shape
    if n < 2 or p < 1:
        raise ValueError(f"ICA needs at least 2 observations and 1 gene, but the matrix is {n} × {p}.")


def standardize(matrix: Matrix, workers: Workers, gene_names: Sequence[str] | None = None) -> Standardized:
    """Centred, with a scale of 1 for every gene."""
    check_size(matrix.shape)
    moments = finite_moments(matrix, gene_names)
    varies = gene_spread(moments, matrix.dtype)[1]
    if not varies.any():
        raise ValueError(
            "All observations are alike, so there are no components to find. Check the matrix and the genes."
        )
    ones = np.ones(len(varies))
    return Standardized(
        matrix=matrix,
        moments=moments,
        scale=ones,
        varies=varies,
        workers=workers,
        cells=False,
        natural_scale=ones,
        level=moments.mean,
        level_is_mean=True,
        modality=np.zeros(len(varies), int),
    )


def gene_spread(moments: Moments, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's standard deviation, and whether it is finite and more than rounding."""
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(moments.variance)
        return spread, np.isfinite(spread) & (spread > rounding_error(dtype) * np.abs(moments.mean))


def rounding_error(dtype: np.dtype) -> float:
    """The relative error with which values are stored."""
    return float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps) / 2
