"""What a fit gives for each gene, inside the fit and outside."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._matrix import as_matrix
from .._matrix.dask import is_dask
from .._prepare.complete import Completed
from .._prepare.query import unlogged_means
from .._prepare.standardize import Standardized, choosing_rows, sample_rows
from .._stored import GeneTable, Params
from .._whiten.components import Components
from .._whiten.regression import regress_genes
from .._workers import Workers
from ._input import Prepared


def fitted_genes(data: Standardized, found: Components, gaps: Completed | None) -> GeneTable:
    return GeneTable(
        signatures=found.signatures.astype(data.dtype),
        unmixing=found.unmixing.astype(data.dtype),
        fitted=data.varies,
        estimated=data.varies,
        mean=data.moments.mean,
        std=np.sqrt(data.moments.variance + (0 if gaps is None else gaps.lacking_variance)),
        scale=data.scale,
        unlogged_mean=np.zeros(len(data.varies)),
        observed=np.ones(len(data.varies)) if gaps is None else gaps.observed,
    )


def with_other_genes(
    of_fitted: GeneTable,
    prepared: Prepared,
    params: Params,
    found: Components,
    batches: np.ndarray | None,
    workers: Workers,
    weight: float = 1.0,
) -> GeneTable:
    """The table for all genes of the source. A modality's `weight` is part of each gene's scale."""
    mask = prepared.mask
    genes = of_fitted.take(np.where(mask, mask.cumsum() - 1, -1))
    if params.extend_signatures and not mask.all():
        matrix, sources = prepared.all_genes(workers), found.sources
        if is_dask(sources):
            rows = matrix.rows(sample_rows(len(sources), choosing_rows(len(mask))))
            unmixing = of_fitted.unmixing / of_fitted.scale[:, None]
            matrix, sources = (
                as_matrix(rows, workers),
                as_matrix(rows, workers, mask).product(of_fitted.mean, unmixing),
            )
        rest = regress_genes(matrix, sources, batches, found.ridge)
        fitted = genes.fitted
        scale = weight * params.scale_of_others(rest.std, genes.std[fitted], genes.scale[fitted] / weight)
        signatures = np.where(rest.estimated[:, None], rest.slopes / scale[:, None] - found.offsets, 0)
        others = {"signatures": signatures, "estimated": rest.estimated, "mean": rest.mean, "std": rest.std}
        for name, values in (others | {"scale": scale}).items():
            getattr(genes, name)[~mask] = values[~mask]
    return replace(genes, unlogged_mean=unlogged_means(prepared.rows, prepared.preparation))
