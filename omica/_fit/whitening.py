"""Truncated whitening: the leading principal components of the standardised matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._kernels.simd import PANEL
from .._log import progress
from .._matrix.embedded import EmbeddedMatrix
from .._matrix.sampling import INTERNAL_SEED, choosing_rows
from .._matrix.standardized import FLOAT32_RANGE, Standardized, rounding_error
from .._stats.vectors import orthonormal
from .._workers import ROWS_PER_TASK, round_up, slices
from .eigen import LOOSE_TOL, all_eigenpairs, top_eigenpairs

Side = Literal["obs", "var"]

#: The accuracy of the eigensolver for a small matrix, and for one whose Gram matrix makes products cheap.
_TIGHT_TOL, _GRAM_TOL = 1e-6, 1e-4
#: Enough for a look at the spectrum. What stands above the noise is far more exact by then.
_ROUGH_TOL = 0.1
#: A pilot takes at most one row in this many, or it would cost as much as the passes that it saves.
_PILOT_SHARE = 16
#: Up to this bound, the exact rank is worth finding for an error message.
_CHEAP_RANK = 500


class GenesAlike(ValueError):
    def __init__(self) -> None:
        super().__init__("The genes do not differ from each other. Pass independent='obs', or more genes.")


@dataclass(frozen=True)
class Whitening:
    """`standardised X ≈ scores · √variances · axesᵀ`; across genes, less each observation's mean."""

    side: Side
    variances: np.ndarray
    #: Genes × k, orthonormal.
    axes: np.ndarray
    #: Observations × k, with covariance I. Across the genes of large data, they are those of a subsample.
    scores: np.ndarray
    varies: np.ndarray

    @property
    def k(self) -> int:
        return len(self.variances)

    @property
    def z(self) -> np.ndarray:
        """The side that is to be made independent, with covariance I."""
        if self.side == "obs":
            return self.scores
        return (self.axes[self.varies] * np.sqrt(self.varies.sum())).astype(self.scores.dtype)

    @property
    def matrix(self) -> np.ndarray:
        """`scores = standardised X @ matrix`"""
        return self.axes / np.sqrt(self.variances)

    def first(self, k: int) -> Whitening:
        return replace(self, variances=self.variances[:k], axes=self.axes[:, :k], scores=self.scores[:, :k])


@dataclass(frozen=True)
class WarmStart:
    """Some observations of a large matrix, and their whitening."""

    sample: Standardized
    whitening: Whitening
    #: If set, only this many axes are worth further passes. The others are noise, and the sample's will do.
    n_signal: int | None = None


def max_rank(data: Standardized, side: Side) -> int:
    return min(data.matrix.max_rank, data.n_obs - data.groups.shape[1], data.n_genes - (side == "var"))


def _center_genes(data: Standardized, side: Side, v: np.ndarray) -> np.ndarray:
    """Across genes, a sample's mean over genes is taken off. Doing so to `v` has the same effect on X v."""
    return v if side == "obs" else (v - data.varies @ v / data.n_genes) * data.varies[:, None]


def _eigenpairs(
    data: Standardized,
    k: int,
    side: Side,
    dtype: type,
    tol: float,
    guess: np.ndarray | None = None,
    n_exact: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Leading variances, and vectors over genes that span their axes. It works on the shorter side."""
    n, p = data.matrix.shape
    wide, width = n < p and guess is None and not data.matrix.has_gram, PANEL
    if not (data.matrix.in_memory or data.matrix.has_gram):
        # Each product reads the data, so make few and wide ones.
        width = round_up(k, PANEL) + PANEL

    def to_genes(u: np.ndarray) -> np.ndarray:
        return _center_genes(data, side, data.transposed_product(u, dtype))

    def apply(v: np.ndarray) -> np.ndarray:
        bar.update()
        if wide:
            return data.product(to_genes(v) / data.variance.sum(), dtype) * (data.variance.sum() / n)
        return _center_genes(data, side, data.gram_product(_center_genes(data, side, v), dtype)) / n

    rng = np.random.default_rng(INTERNAL_SEED)
    with progress("whitening", "passes") as bar:
        if (size := n if wide else p) <= max(128, 4 * k):
            values, vectors = all_eigenpairs(apply, size)
        elif guess is not None:
            # The same steps whatever the storage, so that the result is the same too.
            spare = rng.standard_normal((p, round_up(max(k, guess.shape[1]), PANEL) - guess.shape[1]))
            values, vectors = top_eigenpairs(
                apply, _center_genes(data, side, np.c_[guess, spare]), k, tol, n_exact
            )
        elif data.matrix.has_gram:
            values, vectors = top_eigenpairs(
                apply, apply(rng.standard_normal((p, PANEL))), k, min(tol, _GRAM_TOL)
            )
        else:
            # Drawn over observations, so that the order of the genes does not matter.
            start = rng.standard_normal((n, min(width, size // 2)), np.float32)
            values, vectors = top_eigenpairs(
                apply, start.astype(np.float64) if wide else to_genes(start), k, tol
            )
    return values[:k], to_genes(vectors[:, :k]) if wide else vectors[:, :k]


def _mean_square(data: Standardized) -> float:
    return float(((data.moments.mean * data.weights) ** 2).max())


def _pilot_axes(
    data: Standardized, k: int, side: Side, dtype: type, sample: WarmStart | None
) -> np.ndarray | None:
    """Axes of a subsample. Starting from them saves passes over a tall matrix."""
    width = round_up(k, PANEL)
    if sample is not None and 2 * sample.whitening.k >= k:
        return sample.whitening.axes[:, :width]
    size = min(data.n_obs // _PILOT_SHARE, choosing_rows(data.matrix.shape[1]))
    if data.matrix.has_gram or not 4 * width < data.n_genes < size:
        return None
    pilot = data.subsample(size)
    return _eigenpairs(pilot, width, side, dtype, tol=0.3)[1] if pilot.n_genes > width else None


def _numerical_rank(data: Standardized, variances: np.ndarray) -> int:
    """How many variances stand above the rounding of the stored values, and of float64 arithmetic."""
    n, p = data.matrix.shape
    largest_square = (data.variance + (data.moments.mean * data.weights) ** 2).max()
    stored = (2 * rounding_error(data.matrix.dtype) * (1 + np.sqrt(p / n))) ** 2 * largest_square
    computed = 64 * np.finfo(np.float64).eps * max(variances[0], data.variance.max())
    return int((variances > max(stored, computed)).sum())


def whiten(
    data: Standardized,
    k: int,
    side: Side,
    *,
    rough: bool = False,
    sampled: WarmStart | None = None,
    part_of: Standardized | None = None,
) -> Whitening:
    """The first `k` principal components, or all of them where the numerical rank is lower.

    `rough` is for a look at the spectrum: components that nearly tie may come out blended.
    Data that is `part_of` a larger matrix needs no more precision than that.
    """
    k = min(k, max_rank(data, side))
    if k < 1:
        return whiten_within(data, side, np.empty((len(data.varies), 0)), np.float64)
    small = (part_of or data).is_small
    tol = _TIGHT_TOL if small else LOOSE_TOL
    if rough:
        tol = _ROUGH_TOL
    n, p = data.matrix.shape
    # An embedding is solved exactly at no cost, and a sample's axes would lie outside it.
    pilot = None if isinstance(data.matrix, EmbeddedMatrix) else sampled
    is_large = sampled is not None and side == "var" and n > choosing_rows(p)
    n_exact = pilot.n_signal if pilot is not None and is_large else None
    solved = k if n_exact is None else min(k, round_up(n_exact, PANEL))
    for dtype in (np.float64,) if small or data.dtype == np.float64 else (np.float32, np.float64):
        guess = None if small and n_exact is None else _pilot_axes(data, solved, side, dtype, pilot)
        variances, vectors = _eigenpairs(data, solved, side, dtype, tol, guess, n_exact)
        if variances[-1] > FLOAT32_RANGE * max(variances[0], _mean_square(data)):
            break
    rank = _numerical_rank(data, variances)
    variances, vectors = variances[:rank], vectors[:, :rank]
    if sampled is not None and is_large and rank:
        if rank == solved < k:
            variances = np.r_[variances, sampled.whitening.variances[solved:k].clip(max=variances[-1])]
            vectors = np.c_[vectors, sampled.whitening.axes[:, solved:k]]
        return _finish_on_sample(data, variances, vectors, sampled.sample)
    return whiten_within(data, side, vectors, dtype)


def _finish_on_sample(
    data: Standardized, variances: np.ndarray, axes: np.ndarray, sample: Standardized
) -> Whitening:
    """The eigensolver's variances are exact for its vectors, so no pass over all observations is needed."""
    axes = orthonormal(_center_genes(data, "var", axes)) * data.varies[:, None]
    scores = sample.product(axes / np.sqrt(variances), sample.product_dtype).astype(data.dtype, copy=False)
    signs = np.where(np.einsum("ij,ij->j", scores * scores, scores) < 0, -1, 1).astype(data.dtype)
    return Whitening("var", variances, axes * signs, scores * signs, data.varies)


def whiten_within(data: Standardized, side: Side, vectors: np.ndarray, dtype: Any = np.float64) -> Whitening:
    """Whiten exactly within the span of `vectors`, however exactly that span was found."""
    axes = orthonormal(_center_genes(data, side, vectors)) * data.varies[:, None]
    if axes.shape[1] == 0:
        return Whitening(side, np.empty(0), axes, np.empty((data.n_obs, 0), data.dtype), data.varies)
    raw, blocks = data.product(axes, dtype), slices(data.n_obs, ROWS_PER_TASK)

    def second_moments(rows: slice) -> np.ndarray:
        block = raw[rows].astype(np.float64)
        return np.vstack([block.T @ block, block.sum(axis=0)])

    sums = data.workers.sum(second_moments, blocks) / data.n_obs
    # The Cholesky factor keeps small variances accurate beside large ones; `eigh` would not.
    turn, spread, _ = np.linalg.svd(np.linalg.cholesky(sums[:-1] - np.outer(sums[-1], sums[-1])))
    center, transform = sums[-1].astype(dtype), (turn / spread).astype(dtype)
    scores = raw if raw.dtype == data.dtype else np.empty(raw.shape, data.dtype)

    def rotate(rows: slice) -> np.ndarray:
        scores[rows] = block = (raw[rows] - center) @ transform
        return np.einsum("ij,ij->j", block * block, block)

    # Positive skew fixes each sign in a way that the order of genes and of rows cannot change.
    signs = np.where(data.workers.sum(rotate, blocks) < 0, -1, 1).astype(data.dtype)
    scores *= signs
    return Whitening(side, spread**2, axes @ turn * signs, scores, data.varies)


def whiten_exactly(
    data: Standardized,
    k: int,
    side: Side,
    name: str = "n_comps",
    sampled: WarmStart | None = None,
) -> Whitening:
    """`k` principal components, or an error that gives the largest possible number."""
    limit = max_rank(data, side)
    if k <= limit or limit <= _CHEAP_RANK:
        whitening = whiten(data, k, side, sampled=sampled)
        if whitening.k >= k:
            return whitening
        limit = whitening.k
    if limit == 0:
        raise GenesAlike
    n, p = data.matrix.shape
    raise ValueError(
        f"{name}={k} is more than the data can give: centred, the {n} × {p} matrix has rank {limit}. "
        f"The largest possible {name} is {limit}."
    )
