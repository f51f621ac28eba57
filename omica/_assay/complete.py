"""From prepared values with gaps to a matrix that can be fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import check_memory
from .._log import warn
from .._matrix import Matrix, Transform, float_dtype, transformed
from .._matrix.filled import FilledMatrix
from .._matrix.memory import take_genes
from .._workers import Workers
from .gaps import Gaps
from .plexes import plexes_of

#: A feature is fitted if it is seen in a group of this many, and in this share of a large study.
_FEWEST_SEEN, _FEWEST_SHARE = 3, 0.02
#: Filling holds about this many copies of the matrix.
_COPIES = 8


@dataclass(frozen=True)
class Completed:
    filled: np.ndarray
    #: Filled from each gene's own values, so that no fill can pass for a program when the fit is judged.
    gene_by_gene: np.ndarray
    #: Each gene's share of measured values.
    observed: np.ndarray
    #: What the filled values lack of each gene's variance, since they have no noise.
    lacking_variance: np.ndarray
    #: Each sample's plex, if the gaps show any.
    plex: np.ndarray | None

    def matrix(self, workers: Workers) -> Matrix:
        return FilledMatrix(self.filled, self.gene_by_gene, workers)


def with_gaps(values: Any, genes: np.ndarray | None, transform: Transform | None) -> np.ndarray | None:
    """The prepared values of these genes if some are missing, and the matrix is dense and in memory."""
    zeros_missing = transform is not None and transform.zeros_missing
    if not (isinstance(values, np.ndarray) or (issparse(values) and zeros_missing)):
        return None
    # A sum shows NaN without a mask as large as the matrix.
    if not (
        zeros_missing or np.ma.is_masked(values) or (values.dtype.kind == "f" and np.isnan(values.sum()))
    ):
        return None
    prepared = transformed(take_genes(values, genes), transform)
    return prepared.astype(float_dtype(prepared.dtype), copy=False) if np.isnan(prepared).any() else None


def seen_enough(values: np.ndarray) -> np.ndarray:
    n = len(values)
    return (~np.isnan(values)).sum(axis=0) >= max(min(_FEWEST_SEEN, n - 1), min(2, n), _FEWEST_SHARE * n)


def check_fillable(values: np.ndarray, gene_names: Sequence[str]) -> None:
    if (infinite := np.isinf(values)).any():
        first = gene_names[int(infinite.any(axis=0).argmax())]
        raise ValueError(
            f"The matrix has {infinite.sum()} infinite values, the first in gene "
            f"{str(first)!r}. If they are logs of zero, set them to NaN."
        )
    empty = np.isnan(values).all(axis=1)
    if empty.all():
        raise ValueError("The observations have no value at all. Check the matrix.")
    if empty.any():
        warn(
            f"{empty.sum()} observations have no value at all, the first in row {empty.argmax()}. "
            "They get the sources of an average one. pp.drop_unusable leaves them out."
        )
    check_memory(_COPIES * values.nbytes, "Filling the missing values", "Fit fewer genes or observations.")


def complete(
    values: np.ndarray,
    workers: Workers,
    blocks: Sequence[slice] = (slice(None),),
    borrowed: np.ndarray | None = None,
) -> Completed:
    gaps = Gaps(values, workers, blocks, borrowed)
    start = gaps.gene_by_gene()
    plex = plexes_of(gaps.missing) if len(blocks) == 1 else None
    if plex is None:
        mean = start.mean(axis=0)
        ceilings, by_own_gaps = workers.map(lambda how: gaps.ceilings(mean, by_pattern=how), [True, False])
        gene_by_gene = np.minimum(start, by_own_gaps, out=by_own_gaps)
    else:
        # What the run of a plex has missed is not absent from its samples.
        ceilings, gene_by_gene = np.full_like(start, np.inf), start
    filled, noise = gaps.from_all_genes(start, ceilings)
    # That a gene is absent from a group is an observation too.
    observed = (gaps.seen + np.isfinite(ceilings).sum(axis=0)) / len(values)
    return Completed(filled, gene_by_gene, observed, noise * (1 - observed), plex)
