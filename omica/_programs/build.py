"""Making a model from data: the steps of `tl.ica`, in order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._assay.data import Data, Weighting
from .._assay.units import appearance_of
from .._fit.components import Components
from .._fit.outliers import find_outliers, log_outliers
from .._fit.space import Space
from .._fit.steps import Decomposition, decompose
from .._fit.technical import with_depth_and_plex
from .._ica.settings import Settings
from .._ica.shape import shape_of, standard_scores
from .._matrix.standardized import Standardized
from .._names import component_names
from .extend import OtherGenes, chosen_genes, gene_table
from .genes import GeneTable
from .model import FittedModality, Model, Params
from .scoring import Origin, Scores, Scoring

#: The measures of the fit that users get.
_SHOWN = [
    "independent",
    "signal_to_noise",
    "converged",
    "stability",
    "persistence",
    "replication",
    "confidence",
    "verdict",
    "reason",
]


@dataclass(frozen=True)
class Request:
    """The arguments of `tl.ica` that concern the fit."""

    settings: Settings
    fun: str
    alpha: float
    independent: str
    scale: Weighting
    extend_signatures: bool
    lazy: bool
    batch_key: str | None
    keep: str | None
    use_rep: str | None


@dataclass(frozen=True)
class Fit:
    model: Model
    scores: Scores
    found: Decomposition


def fit(data: Data, space: Space, request: Request, batch_names: np.ndarray | None) -> Fit:
    to_fit = with_depth_and_plex(space.data, data)
    found = decompose(to_fit, request.settings, request.independent, request.lazy)
    components = found.components
    unmixing = space.on_genes(components.unmixing)
    scores = _scores_of_fit(data, space, unmixing, found.sources)
    scores = replace(scores, outliers=find_outliers(data, found.table, scores.sources))
    log_outliers(scores.outliers)
    table = _component_table(found, space.data, scores.sources, request.settings)
    known_batches, batch_axes = space.known_batches(batch_names, unmixing)
    genes = replace(chosen_genes(data, components, unmixing), batch_axes=batch_axes)
    others = (
        OtherGenes(components, scores.sources, space.batches, request.scale)
        if request.extend_signatures
        else None
    )
    genes = gene_table(data, genes, others)
    model = Model(
        params=_params(data, found, request),
        modalities=_fitted_modalities(data, genes),
        table=table,
        all_genes=genes,
        n_obs=data.standardized.n_obs,
        overlap=components.overlap,
        offsets=components.offsets,
        response=genes.signatures.T.astype(float) @ genes.unmixing,
        unmixing_norms=np.linalg.norm(unmixing, axis=0),
        one_sided=components.one_sided,
        alignment=space.alignment_of_sources(unmixing),
        known_batches=known_batches,
        variance_by_modality=_variance_shares(data, components),
    )
    return Fit(model, scores, found)


def _component_table(
    found: Decomposition, data: Standardized, sources: Any, settings: Settings
) -> pd.DataFrame:
    """What `get.components` shows. The shapes of lazy sources come from the subsample."""
    components = found.components
    if not isinstance(sources, np.ndarray):
        sources = standard_scores(found.pilot.sample.product(components.unmixing))
    source = shape_of(sources, settings.contrast, data.workers)
    signature = shape_of(standard_scores(components.signatures[data.varies]), settings.contrast, data.workers)
    shapes = pd.DataFrame(
        {
            "variance_ratio": components.variances.clip(min=0) / data.variance.sum(),
            "skewness": source.skewness,
            "kurtosis": source.kurtosis,
            "negentropy": source.excess**2,
            "signature_skewness": signature.skewness,
            "signature_kurtosis": signature.kurtosis,
            "signature_negentropy": signature.excess**2,
        },
        component_names(len(found.table)),
    )
    return shapes.join(found.table[_SHOWN].set_axis(shapes.index))


def _scores_of_fit(data: Data, space: Space, unmixing: np.ndarray, sources: Any) -> Scores:
    """Without `sources`, they are left to be computed later."""
    values = data.standardized
    scoring = Scoring.of(values.moments.mean, values.scale, unmixing * values.varies[:, None])
    if sources is None:
        sources = scoring.in_precision(values.source_dtype).sources(values.matrix, lazy=True)

    are_plain = space.data is values and data.completed is None and len(data.modalities) == 1
    origins = []
    for modality, block in zip(data.modalities, data.blocks, strict=True):
        first = scoring.part(block, slice(1))
        if are_plain and isinstance(modality.slot.part.rows, slice):
            check = None
        else:
            check = first.plain_sources(
                modality.slot.values, modality.mask, modality.transform, values.workers
            )
        origins.append(Origin(modality.transform, check))
    return Scores(sources, origins, shifts=space.shifts_of_sources(unmixing))


def _params(data: Data, found: Decomposition, request: Request) -> Params:
    settings, first = request.settings, data.modalities[0]
    by_modality = bool(first.slot.part.name)
    return Params(
        n_comps=len(found.table),
        independent=found.runs.whitening.side,
        scale=request.scale,
        algorithm=settings.algorithm,
        fun=request.fun,
        alpha=request.alpha,
        n_runs=len(found.runs.each),
        resample=settings.resample,
        tol=settings.tol,
        max_iter=settings.max_iter,
        extend_signatures=request.extend_signatures,
        random_state=settings.seed,
        values="by modality" if by_modality else first.preparation.kind,
        use_raw=first.slot.use_raw,
        layer=None if by_modality else first.slot.layer,
        mask_var=None if by_modality else first.mask_column,
        w_init=settings.w_init,
        batch_key=request.batch_key,
        keep=request.keep,
        use_rep=request.use_rep,
    )


def _fitted_modalities(data: Data, genes: GeneTable) -> tuple[FittedModality, ...]:
    modalities = []
    for number, modality in enumerate(data.modalities):
        own = genes.take(np.flatnonzero(genes.modality == number))
        appearance = appearance_of(modality.peeked[:, own.fitted], own.mean[own.fitted], own.std[own.fitted])
        modalities.append(
            FittedModality(
                name=modality.slot.part.name,
                preparation=modality.preparation,
                appearance=appearance,
                layer=modality.slot.layer,
                weight=data.weights[number],
                n_obs=modality.slot.values.shape[0],
                n_fitted=int(own.fitted.sum()),
            )
        )
    return tuple(modalities)


def _variance_shares(data: Data, found: Components) -> np.ndarray:
    """Components × modalities. These are Pratt's shares, which add up although sources correlate."""
    varies = data.standardized.varies
    explained = (found.signatures + found.offsets) * found.covariances * varies[:, None]
    variance = (data.std / data.standardized.scale) ** 2 * varies
    shares = [explained[block].sum(axis=0) / variance[block].sum() for block in data.blocks]
    return np.column_stack(shares).clip(0, 1)
