"""Putting values on a log scale and choosing genes, as the kind of data asks."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import issparse

from .._fit.standardize import finite_moments, sample_rows
from .._matrix import as_matrix, float_dtype, map_rows
from .._names import some
from .._workers import Workers

#: No logarithm of an expression value reaches this.
_BEYOND_LOGS = 50
#: Libraries with fewer counts than this, and mostly zeros, are single cells.
_CELL_DEPTH = 1e5
_CELL_TARGET, _CELL_GENES = 1e4, 2000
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


def _log2(block: Any, shift: float) -> Any:
    """log2(max(x, 0) / shift + 1), which keeps zeros."""
    block = block.astype(float_dtype(block.dtype))
    values = block.data if issparse(block) else block
    np.log2(np.maximum(values, 0) / shift + 1, out=values)
    return block


def _normalized(block: Any, target: float) -> Any:
    block = block.astype(float_dtype(block.dtype))
    factors = target / np.maximum(np.asarray(block.sum(axis=1, dtype=np.float64)).ravel(), 1e-300)
    values = block.data if issparse(block) else block
    per_value = np.repeat(factors, np.diff(block.indptr)) if issparse(block) else factors[:, None]
    np.log1p(values * per_value, out=values)
    return block


def _without_missing(adata: AnnData, drop: bool, workers: Workers, steps: list[str]) -> AnnData:
    matrix = as_matrix(adata.X, workers)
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
            f"Left out {empty.sum():,} observations without counts: {some(adata.obs_names[empty], 3)}."
        )
        adata = adata[~empty].copy()
    return adata, depth[~empty]


def _reaching(data: Any, level: float, workers: Workers) -> np.ndarray:
    """In how many observations each gene is at least `level`."""
    return (as_matrix(map_rows(data, _at_least, level), workers).moments().mean * data.shape[0]).round()


def _at_least(block: Any, level: float) -> Any:
    return (block >= level).astype(np.float32)


def _variable_genes(adata: AnnData, count: int, workers: Workers) -> np.ndarray:
    """By scanpy's normalised dispersion, among the genes that several cells have."""
    import scanpy as sc

    mask = _reaching(adata.X, 1e-30, workers) >= _FEWEST_SAMPLES
    if mask.sum() > count:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            bare = AnnData(adata.X[:, np.flatnonzero(mask)])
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
    adata = _without_missing(adata, drop_missing, workers, steps)
    rows = as_matrix(adata.X, workers).rows(sample_rows(adata.n_obs, max(2_000_000 // adata.n_vars, 50)))
    values = rows.data if issparse(rows) else rows.ravel()
    values = values[values != 0].astype(np.float64)
    cells = len(values) < np.prod(rows.shape) / 2 and adata.n_obs >= 100
    reason = "look like" if kind == "auto" else "were declared as"
    kind = _guess_kind(values) if kind == "auto" else kind
    mask = np.ones(adata.n_vars, bool)
    if kind == "counts":
        if (values < 0).any():
            raise ValueError("Counts cannot be negative. Pass --values linear or --values log.")
        adata, depth = _without_empty(adata, workers, steps)
        median = float(np.median(depth)) if len(depth) else 0.0
        cells, target = cells and (median < _CELL_DEPTH or adata.n_obs >= 2000), max(median, _CELL_TARGET)
        if not cells and n_top_genes is None:
            expressed = _reaching(adata.X, _FEWEST_COUNTS, workers) >= min(_FEWEST_SAMPLES, adata.n_obs // 2)
            mask = expressed if expressed.sum() >= min(100, adata.n_vars / 2) else mask
        adata.X = map_rows(adata.X, _normalized, target)
        steps.append(
            f"The values {reason} raw counts, so each observation was scaled to a total of {target:,.0f} "
            "and log(1 + x) was taken."
        )
        if not mask.all():
            steps.append(f"Fitted the {mask.sum():,} genes with {_FEWEST_COUNTS} counts in several samples.")
    elif kind == "linear":
        # Negative values show how large the background noise is. Logs of anything smaller are noise too.
        shift = max(-np.median(values[values < 0]), 1) if (values < 0).any() else 1.0
        adata.X = map_rows(adata.X, _log2, shift)
        formula = "log2(1 + x)" if shift == 1 else f"log2(1 + x / {shift:.3g})"
        floor = ", with negative values set to 0" * bool((values < 0).any())
        steps.append(f"The values {reason} a linear scale, so {formula} was taken{floor}.")
    else:
        steps.append(f"The values {reason} a log scale, so they were fitted as they are.")

    if n_top_genes is None and "highly_variable" in adata.var:
        mask = adata.var["highly_variable"].to_numpy(bool)
        steps.append(f"Fitted the {mask.sum():,} genes that the input marks as highly variable.")
    elif 0 < (count := _CELL_GENES * cells if n_top_genes is None else n_top_genes) < adata.n_vars:
        if cells and (values >= 0).all():
            mask = _variable_genes(adata, count, workers)
        else:
            mask = np.isin(
                np.arange(adata.n_vars), np.argsort(-as_matrix(adata.X, workers).moments().variance)[:count]
            )
        steps.append(f"Fitted the {mask.sum():,} most variable genes.")
    return Prepared(adata, mask, steps)
