"""Finding the way from what an AnnData holds now to the values that its result was fitted on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._matrix import Transform, as_matrix, transformed
from .._prepare.complete import with_gaps
from .._prepare.query import Units, conversion
from .._prepare.sample import peek, peeked_rows
from .._stored import GeneTable, Result
from .._workers import Workers, slices
from ._input import Source, positions_in


class NotTheFittedValues(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The data no longer gives the stored sources: it was scaled or otherwise changed, or lost fitted "
            "genes, after the fit. Pass the layer that holds the fitted values, or run omica.tl.ica again."
        )


def units_of(result: Result, genes: GeneTable, known: np.ndarray) -> Units:
    """`genes` are the result's, in the order of some data, of which the result has the `known` ones."""
    present = float(np.nansum(result.genes.unlogged_mean))
    return Units(result.record.preparation, known, genes.fitted, genes.mean, genes.unlogged_mean, present)


def genes_for(result: Result, source: Source) -> GeneTable:
    """The result's genes, in the order of the source's."""
    if source.use_raw == result.in_raw:
        return result.genes
    return result.genes.take(result.gene_owner.var_names.get_indexer(source.owner.var_names))


def _give_sources(
    values: object, genes: GeneTable, way: Transform | None, stored: np.ndarray, workers: Workers
) -> bool:
    fitted: Any = genes.fitted
    mean = genes.mean[fitted]
    unmixing = genes.unmixing[fitted, : stored.shape[1]] / genes.scale[fitted, None]
    if (gapped := with_gaps(values, fitted, way)) is not None:
        values, way, fitted = np.where(np.isnan(gapped), mean, gapped), None, None
    matrix = as_matrix(values, workers, fitted, way, in_tiles=True)
    with np.errstate(all="ignore"):
        again = matrix.product(mean, unmixing, stored.dtype)
    return all(
        np.allclose(again[rows], stored[rows], rtol=1e-3, atol=0.01) for rows in slices(len(stored), 8192)
    )


def transform_to_fitted(
    result: Result, source: Source, workers: Workers, *, check_all: bool
) -> Transform | None:
    """The stored preparation, or none if the values are prepared already. The stored sources decide."""
    genes, sources, rows = genes_for(result, source), result.plain_sources, peek(source.values, workers)
    peeked = peeked_rows(*source.values.shape)

    def ways() -> Iterator[Transform | None]:
        yield None
        yield result.transform
        # The user may have normalised the counts in another way since.
        yield conversion(
            source.values, rows, units_of(result, genes, np.ones(len(genes.mean), bool)), workers
        )

    for way in ways() if genes.fitted.any() else []:
        if _give_sources(transformed(rows, way, peeked), genes, None, sources[peeked], workers):
            if check_all and not _give_sources(source.values, genes, way, sources, workers):
                break
            return way
    raise NotTheFittedValues


def in_genes_of(source: Source, result: Result) -> tuple[object, GeneTable]:
    """The source's values and the result's weights, for the genes that the AnnData itself has."""
    positions, genes = positions_in(source, result.adata), genes_for(result, source)
    if not source.use_raw:
        return source.values, genes
    if (positions < 0).any():
        raise ValueError("adata has genes that adata.raw lacks, so they have no fitted values. Drop them.")
    return source.values[:, positions], genes.take(positions)
