"""From prepared values to sources."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._assay.complete import with_gaps
from .._fit.outliers import Outliers
from .._matrix import Matrix, Transform, as_matrix, float_dtype
from .._workers import Workers


@dataclass(frozen=True)
class Scoring:
    """`sources = (prepared values − mean) @ weights`, over the fitted genes."""

    mean: np.ndarray
    #: Their dtype is the precision of the arithmetic.
    weights: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, scale: np.ndarray, unmixing: np.ndarray) -> Scoring:
        return cls(mean, unmixing / scale[:, None])

    def part(self, genes: slice | np.ndarray = slice(None), sources: slice = slice(None)) -> Scoring:
        """What some of the genes add to some of the sources."""
        return Scoring(self.mean[genes], self.weights[genes, sources])

    def in_precision(self, dtype: np.dtype | type) -> Scoring:
        return Scoring(self.mean, self.weights.astype(dtype))

    def sources(self, matrix: Matrix, lazy: bool = False) -> Any:
        """With `lazy`, those of a Dask array are left to be computed later."""
        product = matrix.lazy_product if lazy else matrix.product
        return product(self.mean, self.weights, float_dtype(matrix.dtype))

    def plain_sources(
        self, values: Any, genes: np.ndarray, transform: Transform | None, workers: Workers
    ) -> np.ndarray:
        """As these `genes` of a stored matrix alone give them: with each gap at its gene's mean."""
        gapped = with_gaps(values, genes, transform)
        if gapped is None:
            matrix = as_matrix(values, workers, genes, transform, in_tiles=True)
        else:
            matrix = as_matrix(np.where(np.isnan(gapped), self.mean, gapped), workers)
        with np.errstate(all="ignore"):
            return self.sources(matrix)


@dataclass(frozen=True)
class Origin:
    """How the observations of one modality got their sources."""

    transform: Transform | None
    #: Its `plain_sources` of the first component, by which a later call sees whether the values have
    #: changed. `None` where the sources themselves are plain, and so serve for that.
    check: np.ndarray | None


@dataclass(frozen=True)
class Scores:
    #: Observations × components. A Dask array, if they were asked for lazily.
    sources: Any
    #: One for each modality.
    origins: list[Origin]
    #: Of a projection: what the programs leave of each observation, against what they left in the fit.
    residuals: np.ndarray | None = None
    #: What the correction of batches took out of the sources. Tests put it back.
    shifts: np.ndarray | None = None
    #: Of a fit of bulk samples: which stand apart from the rest.
    outliers: Outliers | None = None
