"""Scoring new data with a fitted model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._assay.complete import check_fillable, with_gaps
from .._assay.data import blocks_of, empty_table
from .._assay.gaps import Gaps
from .._assay.look import peek, peeked_rows
from .._assay.units import check_units
from .._containers import Slot
from .._log import warn
from .._matrix import Matrix, Moments, Transform, as_matrix, dense_array, float_dtype, transformed
from .._matrix.sampling import sample_rows
from .._matrix.standardized import finite_moments
from .._workers import Workers
from .feature_names import Orthologues, counterparts
from .gene_means import check_platform, filled_with_zeros, is_zero
from .genes import GeneTable
from .model import Model, Programs
from .new_batches import Moved, NewBatches, without_batches
from .preservation import preservation, tested_rows
from .residual import LEAST_NOISE, relative_residuals
from .scoring import Origin, Scores, Scoring
from .select import paired_gene_names

#: A component that keeps less of its information than this is noisy in the new data.
_NOISY_BELOW = 0.5
#: Below this coverage a source is rounding error, whatever the user allows.
_NOTHING_LEFT = 1e-6
#: So many rows are looked at beside those with gaps.
_COMPLETE_ROWS = 1000
_ACCEPT_FEW = " To accept so few, lower min_coverage. For another platform, project with standardize=True."


@dataclass(frozen=True)
class Query:
    """One matrix of the new data, with the model's entry for each of its columns."""

    slot: Slot
    #: The number of the model's modality.
    number: int
    genes: GeneTable

    def without(self, absent: np.ndarray) -> Query:
        """As if the model lacked the genes in this mask."""
        return replace(self, genes=self.genes.take(np.where(absent, -1, np.arange(len(absent)))))


def match_genes(
    programs: Programs,
    slots: dict[int, Slot],
    gene_symbols: str | None,
    orthologues: Orthologues,
    min_coverage: float,
) -> list[Query]:
    """`slots` holds the new matrices, by the number of the model's modality."""
    queries = []
    for number, slot in slots.items():
        own = np.flatnonzero(programs.genes.modality == number)
        names, reference_names = paired_gene_names(slot.var, programs.var.iloc[own], gene_symbols)
        spread = np.where(programs.genes.fitted[own], programs.genes.std[own], 0)
        positions = counterparts(names, reference_names, spread, orthologues)
        genes = programs.genes.take(np.r_[own, -1][positions])
        n_shared = len(np.unique(positions[genes.fitted]))
        n_fitted = programs.modalities[number].n_fitted
        fewest = len(programs.table) if len(slots) == 1 else 1
        if n_shared < max(min_coverage * n_fitted, fewest):
            with slot.part.named_in_errors():
                raise ValueError(
                    f"Only {n_shared} of the {n_fitted} fitted genes are in both: the reference has "
                    f"{list(reference_names[:3])}, the new data {list(names[:3])}. Match by gene_symbols=, "
                    f"or pass orthologues=.{_ACCEPT_FEW * (n_shared >= fewest)}"
                )
        queries.append(Query(slot, number, genes))
    return queries


def reweigh(programs: Programs, queries: list[Query]) -> tuple[list[Query], np.ndarray]:
    """Unmixing weights for the shared genes, and the share of each component's precision that they cover."""
    shared = GeneTable.joined([query.genes for query in queries])
    signatures = shared.signatures[shared.fitted]
    weights = shared.unmixing[shared.fitted].astype(np.float64)
    params = programs.params
    if params.independent == "var" and not (params.batch_key or params.use_rep):
        # A sample's mean over genes is not part of any component.
        weights -= weights.mean(axis=0)
    # Of all mixtures of these weights, the one that gives back the sources of data that follows the model:
    # it solves `signatures.T @ unmixing = response`. Its noise grows with its length.
    basis = np.linalg.qr(weights)[0]
    lengths = np.maximum(np.linalg.norm(signatures, axis=0), 1e-300)
    left, spread, right = np.linalg.svd(basis.T @ signatures / lengths, full_matrices=False)
    with np.errstate(all="ignore"):
        unmixing = basis @ (left / spread) @ right / lengths @ programs.response
        coverage = (programs.unmixing_norms / np.linalg.norm(unmixing, axis=0)) ** 2
    whole = np.zeros_like(shared.unmixing)
    whole[shared.fitted] = unmixing
    blocks = blocks_of([len(query.genes) for query in queries])
    reweighed = [
        replace(query, genes=replace(query.genes, unmixing=whole[block]))
        for query, block in zip(queries, blocks, strict=True)
    ]
    return reweighed, np.nan_to_num(coverage).clip(max=1)


def check_coverage(programs: Programs, coverage: np.ndarray, min_coverage: float) -> None:
    names = programs.table.index
    believed = ~programs.table["verdict"].isin(["noise", "outlier"]).to_numpy()
    lost = coverage < np.where(believed, max(min_coverage, _NOTHING_LEFT), _NOTHING_LEFT)
    if lost.any():
        way_out = "To accept such noisy sources, lower min_coverage, or project with standardize=True."
        if coverage.min() < _NOTHING_LEFT:
            way_out = "Pass data that has those genes, or programs without these."
        raise ValueError(
            f"The missing genes carry most of {', '.join(names[lost])} (coverage down to "
            f"{coverage.min():.0%}). {way_out}"
        )


def warn_if_noisy(programs: Programs, coverage: np.ndarray) -> None:
    names = programs.table.index
    if (coverage < _NOISY_BELOW).any():
        warn(
            f"Missing genes carry over half of {', '.join(names[coverage < _NOISY_BELOW])}, so these "
            "sources will be noisy in the new data."
        )


def conversion(programs: Programs, query: Query, workers: Workers) -> Transform | None:
    """What brings the new values into the units of the fit."""
    values = query.slot.values
    reference = programs.reference(query.number, query.genes)
    return programs.modalities[query.number].assay.convert(values, peek(values, workers), reference, workers)


def _filled(
    values: np.ndarray, programs: Programs, genes: GeneTable, blocks: list[slice], workers: Workers
) -> np.ndarray:
    """The gaps of new data, filled from what the model makes of its other values. `genes` are all fitted."""
    slopes, weights = genes.slopes, genes.scoring.weights
    explained_variance = ((slopes @ programs.overlap) * slopes).sum(axis=1)
    noise = np.maximum(genes.std**2 - explained_variance, LEAST_NOISE * genes.std**2)

    def predict(filled: np.ndarray) -> np.ndarray:
        predicted = genes.mean + (filled - genes.mean) @ weights @ slopes.T
        for block in blocks:
            # An observation's overall level is no part of any component.
            predicted[:, block] += (filled[:, block] - predicted[:, block]).mean(axis=1, keepdims=True)
        return predicted

    # Each row is filled on its own. Complete ones only show how the chance of a gap follows the level.
    rows = np.union1d(np.flatnonzero(np.isnan(values).any(axis=1)), sample_rows(len(values), _COMPLETE_ROWS))
    filled = values.copy()
    filled[rows] = Gaps(values[rows], workers, blocks).from_model(predict, genes.mean, noise)
    return filled


def prepared_matrix(
    programs: Programs, queries: list[Query], transforms: list[Transform | None], n_obs: int, workers: Workers
) -> tuple[Matrix, np.ndarray | None]:
    """The shared genes of all modalities side by side. Unless it is a stored matrix, also with its gaps."""
    blocks = blocks_of([query.genes.fitted.sum() for query in queries])
    first = queries[0]
    if isinstance(first.slot.part.rows, slice):
        values = with_gaps(first.slot.values, first.genes.fitted, transforms[0])
        if values is None:
            return as_matrix(first.slot.values, workers, first.genes.fitted, transforms[0]), None
    else:
        dtype = np.result_type(*(float_dtype(query.slot.values.dtype) for query in queries))
        values = empty_table(n_obs, blocks[-1].stop, dtype)
        for query, transform, block in zip(queries, transforms, blocks, strict=True):
            own = as_matrix(query.slot.values, workers, query.genes.fitted, transform)
            values[query.slot.part.rows, block] = dense_array(own.rows(np.arange(own.shape[0])))
    filled = values
    if np.isnan(values).any():
        check_fillable(
            values, [name for query in queries for name in query.slot.var.index[query.genes.fitted]]
        )
        genes = GeneTable.joined([query.genes for query in queries])
        filled = _filled(values, programs, genes.take(np.flatnonzero(genes.fitted)), blocks, workers)
    return as_matrix(filled, workers), values


@dataclass(frozen=True)
class Prepared:
    """The new data in the units of the model, over the shared genes."""

    queries: list[Query]
    transforms: list[Transform | None]
    matrix: Matrix
    #: Whether the `matrix` is just a stored one.
    is_stored: bool
    moments: Moments
    #: The rows that `preservation` is tested on. Their gaps are open, since fills follow the programs.
    sample: Any

    @property
    def blocks(self) -> list[slice]:
        return blocks_of([query.genes.fitted.sum() for query in self.queries])


def conversions(
    programs: Programs, queries: list[Query], checks_units: bool, workers: Workers
) -> list[Transform | None]:
    transforms = []
    for query in queries:
        with query.slot.part.named_in_errors():
            converts = checks_units or programs.modalities[query.number].assay.is_raw
            transforms.append(conversion(programs, query, workers) if converts else None)
    return transforms


def prepare(
    programs: Programs, queries: list[Query], transforms: list[Transform | None], n_obs: int, workers: Workers
) -> Prepared:
    names = [name for query in queries for name in query.slot.var.index[query.genes.fitted]]
    matrix, gapped = prepared_matrix(programs, queries, transforms, n_obs, workers)
    rows = tested_rows(*matrix.shape)
    matrix.plan_first_pass(rows, whitening=False)
    moments = finite_moments(matrix, names)
    sample = matrix.rows(rows) if gapped is None else gapped[rows]
    return Prepared(queries, transforms, matrix, gapped is None, moments, sample)


def unmeasured(programs: Programs, prepared: Prepared, workers: Workers) -> list[np.ndarray]:
    """For each query, a mask of the genes that hold zeros in place of values, as after an outer join."""
    masks = []
    for query, block in zip(prepared.queries, prepared.blocks, strict=True):
        is_signed = programs.reference(query.number, query.genes).appearance.form == "signed"
        absent, doubtful = filled_with_zeros(query.genes, prepared.moments.of_genes(block), is_signed)
        if doubtful.any():
            # Genes outside the fit count too, since a library's size is summed over them.
            absent = doubtful & is_zero(as_matrix(query.slot.values, workers, in_tiles=True).moments())
        masks.append(absent)
    return masks


def score_new(
    programs: Programs, prepared: Prepared, batches: NewBatches | None, checks_units: bool, workers: Workers
) -> tuple[Scores, Moved | None]:
    """Also tells which of the `batches` were moved onto the reference."""
    matrix, moments = prepared.matrix, prepared.moments
    parts = list(zip(prepared.queries, prepared.transforms, prepared.blocks, strict=True))
    if checks_units:
        for query, transform, block in parts:
            values = query.slot.values
            rows = transformed(peek(values, workers), transform, peeked_rows(*values.shape))
            with query.slot.part.named_in_errors():
                check_units(rows, moments.of_genes(block), programs.reference(query.number, query.genes))

    genes = GeneTable.joined([query.genes for query in prepared.queries])
    scoring = genes.scoring
    plain = scoring.sources(matrix)
    sources, moved = without_batches(programs, genes, matrix, plain, batches)
    origins = []
    for query, transform, block in parts:
        if checks_units and moved is None:
            with query.slot.part.named_in_errors():
                check_platform(query.genes, moments.of_genes(block))
        check = plain[:, :1] if prepared.is_stored else _check(scoring.part(block), query, transform, workers)
        origins.append(Origin(transform, check))
    residuals = relative_residuals(matrix, genes, programs.overlap, plain)
    shifts = None if programs.alignment is None else plain - sources
    return Scores(sources, origins, residuals, shifts), moved


def _check(scoring: Scoring, query: Query, transform: Transform | None, workers: Workers) -> np.ndarray:
    first = scoring.part(sources=slice(1))
    return first.plain_sources(query.slot.values, query.genes.fitted, transform, workers)


def projected_model(programs: Programs, prepared: Prepared, genes: GeneTable, coverage: np.ndarray) -> Model:
    """The model as it is stored with the new data, whose columns are `genes`."""
    queries = prepared.queries
    modalities = list(programs.modalities)
    for query in queries:
        modalities[query.number] = replace(modalities[query.number], layer=query.slot.layer)
    slot = queries[0].slot
    layer = None if programs.modality_names else slot.layer
    return replace(
        programs,
        params=replace(programs.params, layer=layer, use_raw=slot.use_raw),
        modalities=tuple(modalities),
        table=programs.table.assign(coverage=coverage, preservation=preservation(prepared.sample, genes)),
        all_genes=genes if slot.use_raw else programs.all_genes,
    )
