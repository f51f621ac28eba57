"""Programs from another tool's table, which has weights but says nothing of the data that gave them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._assay.modality import Wishes, prepare_modality
from .._assay.preparation import Preparation, Units
from .._assay.units import appearance_of, unlogged_means
from .._containers import Slot
from .._matrix import Moments, Transform, as_matrix
from .._workers import Workers
from .genes import GeneTable
from .model import FittedModality, Params, Programs
from .project import Query, conversion, prepared_matrix

#: Programs of a catalogue can be all but alike. This share of their variance keeps their sources apart.
_RIDGE = 1e-6


def _unmixing(signatures: np.ndarray) -> np.ndarray:
    gram = signatures.T @ signatures
    return signatures @ np.linalg.pinv(gram + _RIDGE * np.diag(np.diag(gram)), hermitian=True)


def from_table(weights: pd.DataFrame, kind: str, thresholds: np.ndarray | None) -> Programs:
    """`weights` are genes × programs, and `kind` is as in `Model.imported`."""
    values = weights.to_numpy(np.float64)
    p, k = values.shape
    signatures = values
    if kind == "spectra":
        # Sources are linear in logs, where a program shows as its fold change over the others.
        typical = values.mean(axis=1, keepdims=True)
        signatures = np.log1p(values / (typical + np.median(typical) + 1e-300))
    signatures = signatures - signatures.mean(axis=0) * (kind != "weights")
    unmixing = _unmixing(signatures)
    every = np.ones(p, bool)
    genes = GeneTable(
        signatures=signatures,
        unmixing=unmixing,
        covariances=np.zeros((p, k)),
        fitted=every,
        estimated=every,
        mean=np.zeros(p),
        std=np.ones(p),
        scale=np.ones(p),
        unlogged_mean=np.zeros(p),
        observed=np.ones(p),
        in_total=every,
        modality=np.zeros(p, int),
        spectra=None if kind == "weights" else values,
    )
    table = pd.DataFrame(index=pd.Index(list(map(str, weights.columns))))
    for measure in ("variance_ratio", "signal_to_noise", "persistence", "replication"):
        table[measure] = np.nan
    if thresholds is not None:
        table["threshold"] = thresholds
    table["verdict"] = "untested"
    table["reason"] = "It comes from another tool's table, so omica has not judged it."
    preparation = Preparation("log", Units(), kind != "weights", "The programs were read from a table.")
    return Programs(
        params=Params(
            n_comps=k,
            independent="obs",
            scale=kind == "spectra_per_sd",
            algorithm="symmetric",
            fun="logcosh",
            alpha=1.0,
            n_runs=0,
            resample=False,
            tol=0.0,
            max_iter=0,
            extend_signatures=False,
            random_state=0,
            values="log",
            use_raw=False,
        ),
        modalities=(FittedModality("", preparation, None, None, 1.0, 0, p),),
        table=table,
        all_genes=genes,
        n_obs=0,
        overlap=np.eye(k),
        offsets=np.zeros(k),
        response=signatures.T @ unmixing,
        unmixing_norms=np.linalg.norm(unmixing, axis=0),
        one_sided=False,
        module_method="z" if thresholds is None else "imodulon",
        imported=kind,
        var=pd.DataFrame(index=pd.Index(list(map(str, weights.index)))),
        genes=genes,
    )


def _in_counts(
    genes: GeneTable, kind: str | None, slot: Slot, base: float | None, workers: Workers
) -> np.ndarray | None:
    """starCAT divides each gene of the data by its standard deviation. Here the spectra are multiplied."""
    if genes.spectra is None:
        return None
    spectra = genes.spectra * genes.fitted[:, None]
    if kind == "spectra_per_sd":
        undo_log = None if base is None else Transform(from_base=base)
        variance = as_matrix(slot.values, workers, transform=undo_log, in_tiles=True).moments().variance
        spectra = spectra * np.sqrt(np.nan_to_num(variance))[:, None]
    return (spectra / np.maximum(spectra.sum(axis=0), 1e-300)).astype(np.float32)


def adopted(programs: Programs, query: Query, workers: Workers) -> tuple[Programs, Query]:
    """The programs on the genes of the new data, which lends them its own units, means and spreads."""
    slot, shared = query.slot, query.genes.fitted
    modality = prepare_modality(slot, Wishes(mask_var=shared), None, workers)
    mask = modality.mask
    if modality.gapped is None:
        moments = as_matrix(slot.values, workers, mask, modality.transform, in_tiles=True).moments()
    else:
        moments = Moments(1, np.nanmean(modality.gapped, axis=0), np.nanvar(modality.gapped, axis=0))
    mean, std = np.full((2, len(mask)), np.nan)
    mean[mask] = moments.mean
    std[mask] = np.sqrt(moments.variance)
    fitted = mask & (std > 0)
    if not fitted.any():
        raise ValueError("A table of programs is scored against the data's own mean. Pass several samples.")

    genes = replace(
        query.genes,
        fitted=fitted,
        estimated=fitted,
        mean=mean,
        std=std,
        scale=np.where(fitted & bool(programs.params.scale), std, 1.0),
        unlogged_mean=unlogged_means(modality.peeked, modality.preparation),
        in_total=modality.in_total,
        modality=np.zeros(len(mask), int),
    )
    base = None if modality.assay.is_raw else modality.preparation.units.base
    genes = replace(
        genes,
        unmixing=_unmixing(genes.signatures * fitted[:, None]),
        spectra=_in_counts(genes, programs.imported, slot, base, workers),
    )
    fitted_modality = replace(
        programs.modalities[0],
        preparation=modality.preparation,
        appearance=appearance_of(modality.peeked[:, fitted], mean[fitted], std[fitted]),
        n_obs=slot.values.shape[0],
    )
    own = replace(
        programs,
        params=replace(programs.params, values=modality.preparation.kind),
        modalities=(fitted_modality,),
        n_obs=slot.values.shape[0],
        var=slot.var,
        genes=genes,
        all_genes=genes,
        imported=None,
    )
    return own, replace(query, genes=genes)


def with_statistics(programs: Programs, query: Query, workers: Workers) -> tuple[Programs, Query]:
    """Adopted programs, with the covariances and variances that they have in the new data."""
    genes = query.genes
    transforms = [conversion(programs, query, workers)]
    prepared = prepared_matrix(programs, [query], transforms, programs.n_obs, workers)[0]
    sources = genes.scoring.sources(prepared).astype(np.float64)
    spread = np.maximum(sources.std(axis=0), 1e-30)
    standard = (sources - sources.mean(axis=0)) / spread
    covariances = np.zeros_like(genes.signatures)
    products = prepared.transposed_product(genes.mean[genes.fitted], standard) / len(sources)
    covariances[genes.fitted] = products / genes.scale[genes.fitted, None]
    genes = replace(genes, covariances=covariances)
    explained = np.abs((genes.signatures * covariances).sum(axis=0)) * spread
    table = programs.table.assign(
        variance_ratio=explained / ((genes.std / genes.scale)[genes.fitted] ** 2).sum()
    )
    overlap = standard.T @ standard / len(sources)
    return replace(programs, genes=genes, all_genes=genes, table=table, overlap=overlap), replace(
        query, genes=genes
    )
