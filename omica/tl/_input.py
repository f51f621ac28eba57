"""From an AnnData and scanpy's arguments to the matrix that is fitted."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._log import logger
from .._matrix import Matrix, Transform, as_matrix, transformed
from .._prepare.complete import Completed, check_fillable, complete, seen_enough, with_gaps
from .._prepare.genes import choose_genes
from .._prepare.record import Preparation, plan_preparation
from .._prepare.sample import Sample, peek, peeked_rows
from .._prepare.standardize import Standardized, choosing_rows, sample_rows, standardize
from .._stored import Result
from .._workers import Workers


class Default(Enum):
    HIGHLY_VARIABLE = "highly_variable if present, else chosen"
    AS_FITTED = "as fitted"

    def __repr__(self) -> str:
        return f"<{self.value}>"


@dataclass(frozen=True)
class Source:
    """A matrix of an AnnData."""

    values: Any
    #: What has its `var` and `var_names`: the AnnData, or its `raw`.
    owner: Any
    layer: str | None
    use_raw: bool


def source_of(adata: AnnData, layer: str | None, use_raw: bool = False) -> Source:
    layers = [name for name in adata.layers if name is not None]
    if use_raw:
        if layer is not None:
            raise ValueError("use_raw=True and layer= name two different matrices. Pass only one of them.")
        if adata.raw is None:
            raise ValueError("use_raw=True, but adata.raw is not set. Leave it out, or pass layer=.")
        return Source(adata.raw.X, adata.raw, None, True)
    if layer is not None and layer not in layers:
        raise KeyError(f"There is no layer {layer!r}. Pass one of {layers}, or None for X.")
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise ValueError(f"adata.X is empty. Pass layer=, one of {layers}.")
    return Source(values, adata, layer, False)


def source_as_fitted(result: Result, adata: AnnData, layer: str | Default | None) -> Source:
    """By default the layer, or `raw`, that the result was fitted on if `adata` has it, and else `X`."""
    if not isinstance(layer, Default):
        return source_of(adata, layer)
    fitted = result.params.layer
    return source_of(
        adata, fitted if fitted in adata.layers else None, result.params.use_raw and adata.raw is not None
    )


def positions_in(source: Source, adata: AnnData) -> np.ndarray:
    """For each gene of `adata`, its column in the source, or −1."""
    names = source.owner.var_names
    if names.equals(adata.var_names):
        return np.arange(adata.n_vars)
    if not names.is_unique:
        raise ValueError("Gene names are repeated in adata.raw, so they cannot be matched. Make them unique.")
    return names.get_indexer(adata.var_names)


def _marked_genes(adata: AnnData, source: Source, mask_var: Any) -> tuple[np.ndarray | None, str | None]:
    """The mask, if the user gave one, and the `var` column that it comes from."""
    var, n_vars = source.owner.var, source.values.shape[1]
    if mask_var is Default.HIGHLY_VARIABLE:
        if "highly_variable" not in var and "highly_variable" not in adata.var:
            return None, None
        mask_var = "highly_variable"
    if mask_var is None:
        return np.ones(n_vars, bool), None
    column = mask_var if isinstance(mask_var, str) else None
    if column is not None:
        if column not in var and column not in adata.var:
            raise KeyError(f"mask_var={column!r} is not a column of var. It has {list(adata.var.columns)}.")
        mask_var = (adata.var if column in adata.var else var)[column]
    if isinstance(mask_var, pd.Series) and not mask_var.index.equals(var.index):
        named = mask_var.index.is_unique and var.index.isin(mask_var.index).all()
        mask_var = mask_var[var.index] if named else mask_var
    mask = np.array(np.asarray(mask_var).tolist())
    if mask.dtype == bool and mask.shape == (adata.n_vars,) != (n_vars,):
        mask = np.isin(np.arange(n_vars), positions_in(source, adata)[mask])
    if mask.dtype != bool or mask.shape != (n_vars,):
        raise ValueError(
            f"mask_var must hold True or False for each of the {n_vars} genes, but has shape "
            f"{mask.shape} and dtype {mask.dtype}. For a list of names, pass adata.var_names.isin(names)."
        )
    if not mask.any():
        where = "mask_var" if column is None else f"var[{column!r}]"
        raise ValueError(f"{where} selects no genes. Select some, or pass mask_var=None for all.")
    return mask, column


@dataclass(frozen=True)
class Prepared:
    """A source, with the way to its prepared values and the genes to fit."""

    source: Source
    preparation: Preparation
    transform: Transform | None
    mask: np.ndarray
    mask_column: str | None
    #: A few prepared rows, over all genes.
    rows: Any
    #: The prepared values of the genes to fit, if they have gaps.
    gapped: np.ndarray | None

    def all_genes(self, workers: Workers) -> Matrix:
        return as_matrix(self.source.values, workers, transform=self.transform, in_tiles=True)

    @functools.cached_property
    def completed(self) -> Completed | None:
        return None if self.gapped is None else complete(self.gapped)

    def standardized(self, scale: bool | str, workers: Workers, *, whitening: bool) -> Standardized:
        """The matrix to fit. `whitening` says whether all of it will be whitened."""
        if self.completed is None:
            matrix = as_matrix(self.source.values, workers, self.mask, self.transform)
        else:
            matrix = self.completed.matrix(workers)
        n, p = matrix.shape
        matrix.plan_first_pass(sample_rows(n, choosing_rows(p)), whitening=whitening)
        names = list(self.source.owner.var_names[self.mask])
        noted = pd.to_numeric(self.source.owner.var.get("std", pd.Series()), errors="coerce").to_numpy(float)
        unscaled = noted[self.mask] if len(noted) and (noted > 0).all() else None
        cells = self.preparation.cells
        return standardize(
            matrix, workers, scale=scale, cells=cells, unscaled_spread=unscaled, gene_names=names
        )


def resolve_scale(scale: Any) -> bool | Literal["auto"]:
    if isinstance(scale, str) and scale != "auto":
        raise ValueError(f"scale={scale!r} is unknown. Pass 'auto', True or False.")
    return "auto" if isinstance(scale, str) else bool(scale)


def prepare(
    adata: AnnData,
    source: Source,
    kind: str,
    mask_var: Any,
    n_top_genes: int | None,
    workers: Workers,
    batches: np.ndarray | None = None,
) -> Prepared:
    values = source.values
    if values.shape[0] < 2 or values.shape[1] < 1:
        n, p = values.shape
        raise ValueError(f"ICA needs at least 2 observations and 1 gene, but the matrix is {n} × {p}.")
    if n_top_genes is not None and mask_var is not Default.HIGHLY_VARIABLE:
        raise ValueError("mask_var and n_top_genes both choose the genes. Pass only one of them.")
    mask, column = (None, None) if n_top_genes is not None else _marked_genes(adata, source, mask_var)
    rows = peek(values, workers)
    preparation, totals = plan_preparation(values, Sample(rows), kind, workers)
    transform = preparation.transform(totals)
    if mask is None:
        mask, how = choose_genes(values, preparation, transform, n_top_genes, workers, batches)
    else:
        which = "that were asked for" if column is None else f"marked in var[{column!r}]"
        how = "" if mask.all() else f"The {mask.sum():,} genes {which} were fitted."
    gapped, gaps = with_gaps(values, mask, transform), ""
    if gapped is not None:
        enough = seen_enough(gapped)
        if not enough.any():
            raise ValueError("No gene is seen in enough observations to be fitted. Check the matrix.")
        gaps = f"Of the values, {np.isnan(gapped).mean():.1%} are missing, and were estimated with the fit."
        if not enough.all():
            gaps += f" The {(~enough).sum():,} genes that are seen too rarely were left out."
        mask[mask], gapped = enough, gapped[:, enough]
        check_fillable(gapped, list(source.owner.var_names[mask]))
    preparation = replace(preparation, genes=how, gaps=gaps)
    logger.info("%s", preparation.description)
    rows = transformed(rows, transform, peeked_rows(*values.shape))
    return Prepared(source, preparation, transform, mask, column, rows, gapped)
