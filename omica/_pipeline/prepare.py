"""Putting values on a log scale and choosing genes, as the kind of data asks."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._matrix import Matrix, as_matrix, map_values
from .._names import listed
from .._prepare.standardize import finite_moments, sample_rows
from .._workers import Workers
from ..tl._input import gene_mask

#: No logarithm of an expression value reaches this.
_BEYOND_LOGS = 50
#: Libraries with fewer counts than this, and mostly zeros, are single cells.
_CELL_DEPTH = 1e5
_CELL_TARGET, _CELL_GENES, _DISPERSION_CELLS = 1e4, 2000, 20_000
_FEWEST_COUNTS, _FEWEST_SAMPLES = 10, 3


@dataclass(frozen=True)
class Prepared:
    adata: AnnData
    mask: np.ndarray
    #: What was done, in words.
    steps: list[str]


def _guess_kind(values: np.ndarray) -> str:
    """From some of the finite values that are not zero."""
    negative = -values[values < 0].sum()
    # Quantifiers such as Salmon split some reads between genes, so not all their counts are whole.
    if not negative and values.max(initial=0) > 1 and (values % 1 == 0).mean() > 0.5:
        return "counts"
    # Subtracting a background leaves some negative values; centring leaves as much below zero as above.
    return "linear" if values.max(initial=0) > _BEYOND_LOGS and negative < np.abs(values).sum() / 5 else "log"


def _log2(values: np.ndarray) -> np.ndarray:
    return np.log2(1 + np.maximum(values, 0))


def _deep_enough(values: np.ndarray) -> np.ndarray:
    return values >= _FEWEST_COUNTS


def _without_missing(adata: AnnData, matrix: Matrix, drop: bool, steps: list[str]) -> AnnData:
    if not drop:
        try:
            finite_moments(matrix, adata.var_names)
        except ValueError as error:
            raise ValueError(f"{error} --drop-missing does the latter.") from None
    elif (broken := ~np.isfinite(matrix.moments().mean)).any():
        if broken.all():
            raise ValueError("Every gene has a missing value. Impute them, or remove the incomplete samples.")
        steps.append(f"Left out {broken.sum():,} genes with missing values.")
        return adata[:, ~broken].copy()
    return adata


def _without_empty(adata: AnnData, workers: Workers, steps: list[str]) -> tuple[AnnData, np.ndarray]:
    depth = as_matrix(adata.X, workers).product(np.zeros(adata.n_vars), np.ones((adata.n_vars, 1)))[:, 0]
    if (empty := depth <= 0).any():
        steps.append(
            f"Left out {empty.sum():,} observations without counts: {listed(adata.obs_names[empty], 3)}."
        )
        adata = adata[~empty].copy()
    return adata, depth[~empty]


def _well_counted(adata: AnnData, workers: Workers, steps: list[str]) -> np.ndarray:
    """The log of a low count is mostly noise."""
    share = as_matrix(map_values(adata.X, _deep_enough), workers).moments().mean
    mask = (share * adata.n_obs).round() >= min(_FEWEST_SAMPLES, adata.n_obs // 2)
    if mask.all() or mask.sum() < min(100, adata.n_vars / 2):
        return np.ones(adata.n_vars, bool)
    steps.append(f"The {mask.sum():,} genes with {_FEWEST_COUNTS} counts in several samples are fitted.")
    return mask


def _variable_genes(matrix: Matrix, count: int, by_dispersion: bool) -> np.ndarray:
    """By scanpy's normalised dispersion, among the genes that several cells have; or else by variance."""
    n, p = matrix.shape
    if not by_dispersion:
        return np.isin(np.arange(p), np.argsort(-matrix.moments().variance)[:count])
    import scanpy as sc

    cells = matrix.rows(sample_rows(n, _DISPERSION_CELLS))
    mask = np.asarray((cells > 0).sum(axis=0)).ravel() >= _FEWEST_SAMPLES
    if mask.sum() > count:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            bare = AnnData(sparse.csr_matrix(cells[:, np.flatnonzero(mask)]))
            sc.pp.highly_variable_genes(bare, n_top_genes=count)
        mask[mask] = bare.var["highly_variable"].to_numpy(bool)
    return mask


def prepare(
    adata: AnnData, kind: str, n_top_genes: int | None, drop_missing: bool, workers: Workers
) -> Prepared:
    """`adata.X` is replaced by the values to fit."""
    steps: list[str] = []
    if adata.n_obs < 3 or adata.n_vars < 2:
        raise ValueError(
            f"ICA compares many samples, but the input has {adata.n_obs}, with {adata.n_vars} genes. "
            "Put all samples in one table."
        )
    matrix, looked_at = as_matrix(adata.X, workers), sample_rows(adata.n_obs, 2_000_000 // adata.n_vars + 50)
    matrix.plan_first_pass(looked_at, whitening=False)
    adata, rows = _without_missing(adata, matrix, drop_missing, steps), matrix.rows(looked_at)
    values = (rows.data if sparse.issparse(rows) else rows.ravel()).astype(np.float64)
    values = values[(values != 0) & np.isfinite(values)]
    cells = values.size < np.prod(rows.shape) / 2 and adata.n_obs >= 100
    negative, reason = values[values < 0], "look like" if kind == "auto" else "were declared as"
    kind, mask = _guess_kind(values) if kind == "auto" else kind, np.ones(adata.n_vars, bool)
    if kind == "counts":
        if negative.size or not values.size:
            raise ValueError("Counts cannot be negative, nor all zero. Pass --values linear or --values log.")
        adata, depth = _without_empty(adata, workers, steps)
        target = max(float(np.median(depth)), _CELL_TARGET)
        cells = cells and (target < _CELL_DEPTH or adata.n_obs >= 2000)
        steps.append(
            f"The values {reason} raw counts, so each observation was scaled to a total of {target:,.0f} "
            "and log(1 + x) was taken."
        )
        if not cells and n_top_genes is None and "highly_variable" not in adata.var:
            mask = _well_counted(adata, workers, steps)
        adata.X = map_values(adata.X, np.log1p, target / depth)
    elif kind == "linear":
        # Negative values show how large the background noise is. Logs of anything smaller are noise too.
        shift = max(-np.median(negative), 1) if negative.size else 1.0
        adata.X = map_values(adata.X, _log2, 1 / shift)
        formula = "log2(1 + x)" if shift == 1 else f"log2(1 + x / {shift:.3g})"
        floor = ", with negative values set to 0" * bool(negative.size)
        steps.append(f"The values {reason} a linear scale, so {formula} was taken{floor}.")
    else:
        reason = "are in the range of" if reason == "look like" else reason
        steps.append(f"The values {reason} a log scale, so they were left as they are.")

    if n_top_genes is None and "highly_variable" in adata.var:
        mask = gene_mask(adata, "highly_variable")[0]
        steps.append(f"The {mask.sum():,} genes that the input marks as highly variable are fitted.")
    elif 0 < (count := _CELL_GENES * cells if n_top_genes is None else n_top_genes) < adata.n_vars:
        mask = _variable_genes(as_matrix(adata.X, workers), count, cells and not negative.size)
        steps.append(f"The {mask.sum():,} most variable genes are fitted.")
    return Prepared(adata, mask, steps)
