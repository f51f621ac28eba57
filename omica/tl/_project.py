"""`tl.project`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _stored
from .._checks import check_memory
from .._log import logger, warn
from .._matrix import as_matrix, float_dtype, transformed
from .._prepare import query
from .._prepare.complete import check_fillable, with_gaps
from .._prepare.gaps import Gaps
from .._prepare.sample import peek, peeked_rows
from .._prepare.standardize import finite_moments
from .._stored import DEFAULT_KEY, TABLES, GeneTable, Keys, Projection, Result, refuse_mudata
from .._workers import start_workers
from ..get._select import paired_gene_names
from ._batches import batch_codes
from ._input import Default, positions_in, source_as_fitted
from ._prepared_values import units_of


def project(
    adata: AnnData,
    reference: AnnData,
    *,
    layer: str | Default | None = Default.AS_FITTED,
    batch_key: str | Default | None = Default.AS_FITTED,
    gene_symbols: str | None = None,
    min_coverage: float = 0.2,
    check_units: bool = True,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give new observations their sources on a fitted reference.

    Genes are matched by name, and prepared, centred and scaled as in the reference. The sources are the
    least-squares solution of `(prepared X − mean) / scale = sources @ signatures.T` on the shared genes.

    Parameters
    ----------
    adata
        New data, as the reference was given or as it was prepared. Where the reference is logged counts with
        one total, counts under any other total or base are converted.
    layer
        By default the layer, or `raw`, that the reference was fitted on if `adata` has it, else `X`.
    batch_key
        If the reference was fitted with `batch_key`, each batch of the new data is aligned to it. By default
        these are the batches in the same column of `obs`. Without one, the new data counts as one batch.
    gene_symbols
        A column of `var` to match by, in whichever of the two has it.
    min_coverage
        Refuse if the shared genes are a smaller share than this of the fitted ones, or carry a smaller share
        of the information on a component (noise and outliers aside).
    check_units
        Refuse data whose level or spread shows that it is in other units.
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
    `varm["ICs"]`, shape `(n_vars, n_comps)`
        The reference's signatures, on the genes of the new data.
    `uns["ica"]`
        The reference's statistics and verdicts, to which `coverage` is added. Its entry `projected` is true.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> omica.tl.project(second, first)
    >>> sources = omica.get.sources(second)
    """
    refuse_mudata(adata, "tl.project")
    refuse_mudata(reference, "tl.project")
    _stored.check_writable(adata, copy)
    fit = Result(reference, key)
    keys, source = _free_keys(adata, fit, key_added), source_as_fitted(fit, adata, layer)
    batches = _batches_of(adata, fit, batch_key)
    names, reference_names = paired_gene_names(source.owner, fit.gene_owner, gene_symbols)
    position = _positions(names, reference_names, fit.genes.fitted)
    genes = fit.genes.take(position)
    shared = genes.fitted
    n_shared, n_fitted = int(shared.sum()), fit.record.n_genes
    if n_shared < max(min_coverage * n_fitted, len(fit.table)):
        raise ValueError(
            f"Only {n_shared} of the {n_fitted} fitted genes are in both: the reference has "
            f"{list(reference_names[:3])}, the new data {list(names[:3])}. Match by gene_symbols=, or fit "
            "the reference on the shared genes."
        )
    unmixing, coverage = _solve(fit, genes.signatures[shared], genes.unmixing[shared], min_coverage)
    genes.unmixing[shared] = unmixing
    dtype = float_dtype(source.values.dtype)
    check_memory(
        2 * adata.n_obs * len(fit.table) * dtype.itemsize,
        f"Projecting {adata.n_obs:,} observations",
        "Project them in several parts.",
    )
    with start_workers(n_jobs) as workers:
        rows, units = peek(source.values, workers), units_of(fit, genes, position >= 0)
        converts = check_units or fit.record.preparation.takes_logs
        transform = query.conversion(source.values, rows, units, workers) if converts else None
        weights = unmixing / genes.scale[shared, None]
        if (gapped := with_gaps(source.values, shared, transform)) is None:
            matrix = as_matrix(source.values, workers, shared, transform)
        else:
            check_fillable(gapped, list(names[shared]))
            matrix = as_matrix(_filled(gapped, fit, genes.take(np.flatnonzero(shared)), weights), workers)
        moments = finite_moments(matrix, names[shared])
        if check_units:
            rows = transformed(rows, transform, peeked_rows(*source.values.shape))
            query.check_units(rows, moments, units, fit.record.values, genes.std[shared], genes.scale[shared])
        sources = matrix.product(genes.mean[shared], weights, dtype)

    plain_source = sources[:, 0].copy()
    if gapped is not None:
        plain_source = np.nansum((gapped - genes.mean[shared]) * weights[:, 0], axis=1)
    if fit.record.alignment is not None:
        for batch in np.unique(batches):
            sources[batches == batch] = fit.record.alignment.new_batch(sources[batches == batch])
    record = replace(
        fit.record,
        params=replace(fit.params, layer=source.layer, use_raw=source.use_raw),
        components=fit.table.assign(coverage=coverage),
        all_genes=genes if source.use_raw else fit.all_genes,
        projected=True,
        projection=Projection(
            n_shared,
            n_fitted - n_shared,
            None if transform is None else transform.from_base,
            gapped is not None,
        ),
        inputs={},
        arguments={},
        **dict.fromkeys(TABLES),  # type: ignore[arg-type]
    )
    target = adata.copy() if copy else adata
    _stored.write(
        target, keys, record, sources, genes.take(positions_in(source, adata)), transform, plain_source
    )
    logger.info(
        "Projected on %d of the %d fitted genes.%s",
        n_shared,
        n_fitted,
        " The values were first brought into the units of the reference." * (transform is not None),
    )
    return target if copy else None


def _filled(values: np.ndarray, fit: Result, genes: GeneTable, weights: np.ndarray) -> np.ndarray:
    """The gaps of new data, filled from what the reference's components make of its other values."""
    slopes = genes.signatures * genes.scale[:, None]
    overlap = np.eye(len(fit.table)) if fit.record.overlap is None else fit.record.overlap
    noise = np.maximum(genes.std**2 - ((slopes @ overlap) * slopes).sum(axis=1), 0.05 * genes.std**2)

    def predict(filled: np.ndarray) -> np.ndarray:
        centred = filled - genes.mean
        explained = centred @ weights @ slopes.T
        return genes.mean + explained + (centred - explained).mean(axis=1, keepdims=True)

    return Gaps(values).from_model(predict, genes.mean, noise)


def _batches_of(adata: AnnData, fit: Result, batch_key: str | Default | None) -> np.ndarray:
    if fit.params.use_rep is not None:
        warn(
            f"The reference was fitted on obsm[{fit.params.use_rep!r}], which omica cannot compute for "
            "new data. "
            "These sources come from the genes alone, and batch effects stay in them."
        )
    if isinstance(batch_key, Default):
        batch_key = fit.params.batch_key if fit.params.batch_key in adata.obs else None
    elif batch_key is not None and fit.params.batch_key is None:
        raise ValueError(
            "The reference was fitted without batch_key, so it cannot align batches. Refit it with one."
        )
    return np.zeros(adata.n_obs, int) if batch_key is None else batch_codes(adata, batch_key)


def _free_keys(adata: AnnData, fit: Result, key_added: str | None) -> Keys:
    """An earlier projection may be replaced, and so may the reference's result in a subset of its cells."""
    keys = Keys.of(key_added)
    own = _stored.result_in_the_way(adata, keys)
    if own is None or own.record.projected:
        return keys
    inherited = np.array_equal(own.record.unmixing_norms, fit.record.unmixing_norms)
    if inherited and adata is not fit.adata and (own.record.labels or {}) == (fit.record.labels or {}):
        return keys
    if key_added is not None:
        raise ValueError(
            f"uns[{own.keys.uns!r}] holds a fit of this data. Pass another key_added to keep it."
        )
    keys = _free_keys(adata, fit, "ica_projected")
    warn(f"This data has a fit of its own, which is kept. Read the projection with key={keys.uns!r}.")
    return keys


def _positions(names: pd.Index, reference_names: pd.Index, fitted: np.ndarray) -> np.ndarray:
    """Each new gene's row in the reference, or −1."""
    for where, index in (("the reference", reference_names), ("the new data", names)):
        repeated = index[index.duplicated()].intersection(reference_names[fitted])
        if len(repeated):
            raise ValueError(
                f"Gene names are repeated in {where}, so they cannot be matched: {list(repeated[:5])}. "
                "Merge or drop the duplicates, or match by a unique identifier."
            )
    single = np.flatnonzero(~reference_names.duplicated(keep=False))
    return np.r_[single, -1][reference_names[single].get_indexer(names)]


def _solve(
    fit: Result, signatures: np.ndarray, weights: np.ndarray, min_coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Unmixing weights on the shared genes, and the share of each component's precision that they keep."""
    weights = weights.astype(np.float64)
    if fit.params.independent == "var" and not (fit.params.batch_key or fit.params.use_rep):
        # A sample's mean over genes is not part of any component.
        weights -= weights.mean(axis=0)
    # Of all mixtures of these weights, the one that gives back the sources of data that follows the model.
    basis, whole = np.linalg.qr(weights)[0], fit.record.all_genes
    of_model = np.eye(len(fit.table)) if whole is None else whole.signatures.T.astype(float) @ whole.unmixing
    lengths = np.maximum(np.linalg.norm(signatures, axis=0), 1e-300)
    left, spread, right = np.linalg.svd(basis.T @ signatures / lengths)
    with np.errstate(all="ignore"):
        unmixing = basis @ (left / spread) @ right / lengths @ of_model
        coverage = np.nan_to_num((fit.record.unmixing_norms / np.linalg.norm(unmixing, axis=0)) ** 2).clip(
            max=1
        )
    believed = ~fit.table["verdict"].isin(["noise", "outlier"]).to_numpy()
    if (lost := coverage < np.where(believed, max(min_coverage, 1e-6), 1e-6)).any():
        raise ValueError(
            f"The missing genes carry most of {', '.join(fit.table.index[lost])} (coverage down to "
            f"{coverage.min():.0%}). Fit the reference on the shared genes, or lower min_coverage."
        )
    if (coverage < 0.5).any():
        warn(
            f"Missing genes carry over half of {', '.join(fit.table.index[coverage < 0.5])}, so these "
            "sources will be noisy in the new data. Fit the reference on the shared genes to avoid that."
        )
    return unmixing, coverage
