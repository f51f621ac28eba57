"""The table of all genes: those of the fit, and the others by a regression on its sources."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._assay.data import Data, Weighting
from .._assay.modality import Modality
from .._assay.units import unlogged_means
from .._fit.components import Components
from .._matrix import Matrix, as_matrix
from .._matrix.dask import is_dask
from .._matrix.sampling import rows_for_choice
from .._workers import Workers
from .genes import GeneTable
from .regression import Regression, regress_genes


@dataclass(frozen=True)
class OtherGenes:
    """What it takes to give weights to the genes outside the fit."""

    components: Components
    sources: Any
    batches: np.ndarray | None
    weighting: Weighting


def scale_of_others(std: np.ndarray, genes: GeneTable, weighting: bool | str, weight: float) -> np.ndarray:
    """What genes outside the fit are divided by: the same rule that the fitted `genes` of a modality got."""
    fitted_scale = genes.scale[genes.fitted] / weight
    if np.allclose(fitted_scale, 1, rtol=1e-12, atol=0):
        return np.full(len(std), weight)
    added = 0.0
    if weighting == "auto":
        added = max(float(np.median(fitted_scale**2 - genes.std[genes.fitted] ** 2)), 0)
    return weight * np.where(std > 0, np.sqrt(std**2 + added), 1)


def chosen_genes(data: Data, found: Components, unmixing: np.ndarray) -> GeneTable:
    values = data.standardized
    count = len(values.varies)
    return GeneTable(
        signatures=found.signatures.astype(values.dtype),
        unmixing=unmixing.astype(values.dtype),
        covariances=found.covariances.astype(values.dtype),
        fitted=values.varies,
        estimated=values.varies,
        mean=values.moments.mean,
        std=data.std,
        scale=values.scale,
        unlogged_mean=np.zeros(count),
        observed=np.ones(count) if data.completed is None else data.completed.observed,
        in_total=np.ones(count, bool),
        modality=values.modality,
    )


def _to_regress(modality: Modality, genes: GeneTable, sources: Any, workers: Workers) -> tuple[Matrix, Any]:
    """All genes of the modality, and its sources. Lazy sources are computed for a sample only."""
    matrix = as_matrix(modality.slot.values, workers, transform=modality.transform, in_tiles=True)
    if not is_dask(sources):
        return matrix, sources[modality.slot.part.rows]
    rows = matrix.rows(rows_for_choice(len(sources), len(genes)))
    return as_matrix(rows, workers), genes.scoring.sources(as_matrix(rows, workers, genes.fitted))


def _regressed(modality: Modality, genes: GeneTable, others: OtherGenes, workers: Workers) -> Regression:
    rows = modality.slot.part.rows
    if modality.mixed is None:
        matrix, sources = _to_regress(modality, genes, others.sources, workers)
        batches = None if others.batches is None else others.batches[rows]
        return regress_genes(matrix, sources, workers, batches, others.components.ridge)
    # A rare type may have fewer samples than there are sources. Those that lack it count as average.
    values = np.tile(modality.mixed.values.mean(axis=0), (len(others.sources), 1))
    values[rows] = modality.mixed.values
    return regress_genes(
        as_matrix(values, workers), others.sources, workers, others.batches, others.components.ridge
    )


def _with_others(
    genes: GeneTable, chosen: np.ndarray, rest: Regression, scale: np.ndarray, found: Components
) -> GeneTable:
    slopes = rest.slopes / scale[:, None]
    signatures = np.where(rest.estimated[:, None], slopes - found.offsets, 0)
    covariances = np.where(rest.estimated[:, None], slopes @ found.overlap, 0)
    return replace(
        genes,
        signatures=np.where(chosen[:, None], genes.signatures, signatures).astype(genes.signatures.dtype),
        covariances=np.where(chosen[:, None], genes.covariances, covariances).astype(genes.signatures.dtype),
        estimated=np.where(chosen, genes.estimated, rest.estimated),
        mean=np.where(chosen, genes.mean, rest.mean),
        std=np.where(chosen, genes.std, rest.std),
        scale=np.where(chosen, genes.scale, scale),
    )


def gene_table(data: Data, chosen: GeneTable, others: OtherGenes | None) -> GeneTable:
    """Every gene of one modality after another. Without `others`, only the `chosen` have weights."""
    tables = []
    for number, (modality, block) in enumerate(zip(data.modalities, data.blocks, strict=True)):
        mask = modality.mask
        genes = chosen.take(np.where(mask, block.start + mask.cumsum() - 1, -1))
        if others is not None and not mask.all():
            rest = _regressed(modality, genes, others, data.standardized.workers)
            rest = replace(rest, estimated=rest.estimated & modality.own)
            scale = scale_of_others(rest.std, genes, others.weighting, data.weights[number])
            genes = _with_others(genes, mask, rest, scale, others.components)
        unlogged = np.zeros(len(mask))
        if modality.gapped is None:
            unlogged = unlogged_means(modality.peeked, modality.preparation)
        tables.append(
            replace(
                genes, unlogged_mean=unlogged, in_total=modality.in_total, modality=np.full(len(mask), number)
            )
        )
    return GeneTable.joined(tables)
