"""`tl.project`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from anndata import AnnData

from .. import _stored
from .._assay.inputs import check_all_measured
from .._assay.modality import Wishes, prepare_modality
from .._assay.unlogged import NotAmounts, to_amounts
from .._checks import check_memory
from .._containers import Default, MuData, Slot, check_writable, obs_table
from .._containers.batches import named_batches
from .._log import logger, warn
from .._matrix import float_dtype
from .._programs.feature_names import Orthologues
from .._programs.genes import GeneTable
from .._programs.imported import adopted, coverage_of
from .._programs.imported_spectra import UnclearSpectra, in_units_of_data
from .._programs.model import Programs
from .._programs.new_batches import NewBatches
from .._programs.own_scale import on_own_scale
from .._programs.project import (
    Prepared,
    Query,
    check_coverage,
    conversions,
    match_genes,
    prepare,
    projected_model,
    reweigh,
    score_new,
    unmeasured,
    warn_if_noisy,
)
from .._programs.scoring import Scores
from .._stored import DEFAULT_KEY, History, Keys, Projection, Record, Result
from .._study.batches import batch_codes
from .._workers import Workers, start_workers

#: With less of a component than this, its source is mostly noise.
MIN_COVERAGE = 0.2
#: A panel has a few hundred genes of a transcriptome. With a smaller share, the names hardly match.
_PANEL_SHARE = 0.01
#: Two observations always lie one standard deviation from their own mean, whatever their values.
_FEWEST_FOR_TABLE = 3


def project(
    adata: AnnData | MuData,
    reference: AnnData | MuData | Programs,
    *,
    layer: str | Mapping[str, str | None] | Default | None = Default.AS_FITTED,
    batch_key: str | Default | None = Default.AS_FITTED,
    gene_symbols: str | None = None,
    orthologues: Orthologues = None,
    standardize: bool = False,
    min_coverage: float | None = None,
    check_units: bool = True,
    values: str = "auto",
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | MuData | None:
    """Give new observations their sources on a fitted reference.

    Genes are matched by name, and prepared, centred and scaled as in the reference. The sources are these
    values times the fit's unmixing weights. Where genes are missing, the weights of the others are adjusted,
    so that data which follows the model keeps its sources. Genes that are zero throughout, where the
    reference expects them in such data, count as missing. Single missing values are filled with what the
    programs make of the observation's other values.

    Parameters
    ----------
    adata
        New data, as the reference was given or as it was prepared. Where the reference is logged counts with
        one total, counts under any other total or base are converted. The modalities of a MuData are matched
        by name, and some may be lacking.
    reference
        A fit, its `get.programs`, or what `io.read_programs` gives. Another tool's table has no means, so
        its sources have mean 0 and variance 1 in the new data. In cells, genes are scaled if its weights
        fit that better, as those of cNMF do.
    layer
        By default the layer, or `raw`, that the reference was fitted on if `adata` has it, else `X`.
    batch_key
        For a reference that was fitted with `batch_key`. By default, batches that it knows by name, in the
        same column of `obs`, get the shifts that they had in the fit, and others are not moved. Name a column
        to align its new batches too, which also takes out all that a batch's observations share. `None`
        moves nothing. `Programs` know no batch, and nor does a fit from before omica 0.4.0.
    gene_symbols
        A column of `var` to match by, in whichever of the two has it. Names also match as parts of joined
        names (`A /// B`, `A;B`), and in another letter case.
    orthologues
        Pairs of names for one gene in the two species: a dict, or a frame or file of two columns.
    standardize
        For a cohort from another platform. It is prepared as for a fit of its own, and each gene is centred
        on the cohort's mean and given the reference's spread. The sources then have mean 0, so they compare
        observations within the cohort, and not with the reference's.
    min_coverage
        Refuse if the shared genes are a smaller share than this of the fitted ones, or carry a smaller share
        of the information on a component (noise and outliers aside). By default both are 0.2. With
        `standardize`, 1% of the genes are enough.
    check_units
        Refuse data whose level or spread shows that it is in other units, or from another platform.
    values
        With `standardize`, or for another tool's table: how the new data is prepared, as in `tl.ica`.
    key
        The result's key in `reference`.
    key_added
        Where to store. If `adata` has a fit of its own under the default key, that fit is kept, and the
        projection goes under `"ica_projected"`.

    Returns
    -------
    `None`, or with `copy=True` the copy. Stores a whole result, in the slots that `tl.ica` fills. Among them
    are:

    `obsm["X_ica"]`, shape `(n_obs, n_comps)`
        The sources of the new observations.
    `obs["ica_residual"]`
        What the programs leave of each observation, as a multiple of what they usually left in the fit.
        Well above 1, they do not describe it, and its sources mean little.
    `varm["ICs"]`, shape `(n_vars, n_comps)`
        The reference's signatures, on the genes of the new data.
    `uns["ica"]`
        The reference's statistics and verdicts, to which `coverage` and `preservation` are added (see
        `get.components`). Its entry `projected` is true.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> omica.tl.project(second, first)
    >>> sources = omica.get.sources(second)
    """
    check_writable(adata, copy)
    options = Options(
        layer, batch_key, gene_symbols, orthologues, min_coverage, check_units, values, standardize
    )
    with start_workers(n_jobs) as workers:
        pending = projected(adata, reference, key, key_added, options, workers)
    target = adata.copy() if copy else adata
    pending.store(target)
    return target if copy else None


@dataclass(frozen=True)
class Options:
    """The arguments of `project` that concern the scoring."""

    layer: str | Mapping[str, str | None] | Default | None
    batch_key: str | Default | None
    gene_symbols: str | None
    orthologues: Orthologues
    min_coverage: float | None
    check_units: bool
    values: str
    standardize: bool = False
    #: Those of `usage`, which cannot do without a table's spectra.
    base: float | None = None
    needs_spectra: bool = False


@dataclass(frozen=True)
class Pending:
    """A projection that is yet to be stored."""

    keys: Keys
    record: Record
    scores: Scores
    slots: dict[int, Slot]
    genes: GeneTable

    def store(self, target: AnnData) -> None:
        _stored.write(target, self.keys, self.record, self.scores, self.slots, self.genes)


def projected(
    adata: AnnData,
    reference: AnnData | Programs,
    key: str,
    key_added: str | None,
    options: Options,
    workers: Workers,
) -> Pending:
    programs = _stored.programs_of(reference, key)
    is_table = programs.needs_data
    if not is_table:
        programs.check_can_score()
        if options.values != "auto" and not options.standardize:
            raise ValueError("These programs say how the data is prepared. Leave out values=.")
    if not adata.n_obs:
        raise ValueError("The new data has no observations. Check how it was filtered.")
    keys = _free_keys(adata, programs, adata is reference, key_added)
    slots = _stored.slots_for(programs, adata, options.layer)
    check_all_measured(adata, list(slots.values()))
    batches = _batches_of(adata, programs, options.batch_key)
    least_share, least_coverage = _least_coverage(options)
    queries = match_genes(programs, slots, options.gene_symbols, options.orthologues, least_share)
    check_memory(
        4 * adata.n_obs * len(programs.table) * float_dtype(queries[0].slot.values.dtype).itemsize,
        f"Projecting {adata.n_obs:,} observations",
        "Project them in several parts.",
    )
    if is_table:
        way = _on_table
    elif options.standardize:
        way = _on_own_scale
    else:
        way = _in_units_of_fit
    programs, prepared, coverage = way(programs, queries, adata.n_obs, least_coverage, options, workers)
    warn_if_noisy(programs, coverage)
    in_units_of_fit = way is _in_units_of_fit
    scores, moved = score_new(programs, prepared, batches, options.check_units and in_units_of_fit, workers)

    genes = GeneTable.joined([query.genes for query in prepared.queries])
    transforms = dict(zip(slots, prepared.transforms, strict=True))
    projection = Projection.of(programs, genes, transforms, moved, standardized=way is _on_own_scale)
    if isinstance(reference, Programs):
        history = History.unknown(programs)
    else:
        history = Result(reference, key).record.history
    logger.info("Projected on %d of the %d fitted genes.", projection.n_shared_genes, programs.n_genes)
    if any(transforms.values()) and in_units_of_fit:
        logger.info("The values were first brought into the units of the reference.")
    record = Record(projected_model(programs, prepared, genes, coverage), history, projection)
    return Pending(keys, record, scores, slots, genes)


def _least_coverage(options: Options) -> tuple[float, float]:
    """Of the fitted genes, and of each component."""
    if options.min_coverage is not None:
        return options.min_coverage, options.min_coverage
    if options.standardize:
        return _PANEL_SHARE, 0.0
    return MIN_COVERAGE, MIN_COVERAGE


def _in_units_of_fit(
    programs: Programs, queries: list[Query], n_obs: int, least: float, options: Options, workers: Workers
) -> tuple[Programs, Prepared, np.ndarray]:
    """This and the next two give the model for the new data, that data prepared, and the coverage."""

    def on_genes(queries: list[Query]) -> tuple[Prepared, np.ndarray]:
        queries, coverage = reweigh(programs, queries)
        check_coverage(programs, coverage, least)
        transforms = conversions(programs, queries, options.check_units, workers)
        return prepare(programs, queries, transforms, n_obs, workers), coverage

    prepared, coverage = on_genes(queries)
    absent = unmeasured(programs, prepared, workers)
    if n_absent := sum(mask.sum() for mask in absent):
        warn(
            f"{n_absent:,} genes are zero throughout, as after an outer join, though the reference expects "
            "them in such data. They count as absent."
        )
        del prepared
        prepared, coverage = on_genes([q.without(mask) for q, mask in zip(queries, absent, strict=True)])
    return programs, prepared, coverage


def _on_own_scale(
    programs: Programs, queries: list[Query], n_obs: int, least: float, options: Options, workers: Workers
) -> tuple[Programs, Prepared, np.ndarray]:
    programs, queries, transforms = on_own_scale(programs, queries, options.values, workers)
    queries, coverage = reweigh(programs, queries)
    check_coverage(programs, coverage, least)
    return programs, prepare(programs, queries, transforms, n_obs, workers), coverage


def _on_table(
    programs: Programs, queries: list[Query], n_obs: int, least: float, options: Options, workers: Workers
) -> tuple[Programs, Prepared, np.ndarray]:
    # Spectra give even one sample its shares.
    if n_obs < _FEWEST_FOR_TABLE and not programs.has_spectra:
        raise ValueError(
            "A consensus or a table of weights scores a cohort against its own mean. That needs at least "
            f"{_FEWEST_FOR_TABLE} observations, not {n_obs}. Pass several samples, or project on a fit."
        )
    coverage = coverage_of(programs, queries[0])
    check_coverage(programs, coverage, least)
    own, query = _on_this_data(programs, queries[0], options, workers)
    if not programs.has_spectra:
        # A constant gene, as after an outer join, adds nothing to a source. To usage, a zero is a count.
        coverage = coverage_of(programs, queries[0].without(~query.genes.fitted))
    transforms = conversions(own, [query], False, workers)
    return own, prepare(own, [query], transforms, n_obs, workers), coverage


def _on_this_data(
    table: Programs, query: Query, options: Options, workers: Workers
) -> tuple[Programs, Query]:
    wishes = Wishes(values=options.values, mask_var=query.genes.fitted)
    modality = prepare_modality(query.slot, wishes, None, workers)
    if table.has_spectra:
        kind = modality.preparation.kind
        try:
            undo_log = to_amounts(query.slot, options.base, workers, kind)
            are_betas = kind == "betas" and undo_log is None
            table, query = in_units_of_data(table, query, undo_log, are_betas, workers)
        except (NotAmounts, UnclearSpectra):
            if options.needs_spectra:
                raise
            logger.info("The spectra cannot be put in the units of this data, so only the weights are kept.")
            table = replace(table, imported="weights")
            query = replace(query, genes=replace(query.genes, spectra=None))
    return adopted(table, query, modality, workers)


def _batches_of(adata: AnnData, fit: Programs, batch_key: str | Default | None) -> NewBatches | None:
    if fit.params.use_rep is not None:
        warn(
            f"The reference was fitted on obsm[{fit.params.use_rep!r}], which omica cannot compute for new "
            "data. These sources come from the genes alone, and batch effects stay in them."
        )
    if isinstance(batch_key, str):
        if fit.params.batch_key is None:
            raise ValueError(
                "The reference was not fitted with batch_key, so it cannot align batches. Leave that out."
            )
        codes = batch_codes(adata, batch_key)
        return NewBatches(batch_key, codes, named_batches(adata, batch_key)[1], align=True)
    column = fit.params.batch_key
    if batch_key is None or column is None:
        return None
    if column not in obs_table(adata):
        return NewBatches(column, np.full(adata.n_obs, -1), np.array([], object), align=False)
    return NewBatches(column, *named_batches(adata, column), align=False)


def _free_keys(adata: AnnData, programs: Programs, is_reference: bool, key_added: str | None) -> Keys:
    """An earlier projection may be replaced, and so may the reference's result in a subset of its cells."""
    keys = Keys.of(key_added)
    own = _stored.result_in_the_way(adata, keys)
    if own is None or own.projected:
        return keys
    inherited = np.array_equal(own.model.unmixing_norms, programs.unmixing_norms)
    if inherited and not is_reference and own.model.labels == programs.labels:
        return keys
    if key_added is not None:
        raise ValueError(
            f"uns[{own.keys.uns!r}] holds a fit of this data. Pass another key_added to keep it."
        )
    keys = _free_keys(adata, programs, is_reference, "ica_projected")
    warn(f"This data has a fit of its own, which is kept. Read the projection with key={keys.uns!r}.")
    return keys
