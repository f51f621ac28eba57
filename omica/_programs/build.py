"""Making a model from data: the steps of `tl.ica`, in order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._assay.data import Data, Weighting
from .._assay.units import appearance_of
from .._fit.components import Components
from .._fit.search import Search
from .._fit.space import Space
from .._fit.steps import Found, find_components, judge_components
from .._ica.settings import Settings
from .._matrix.base import SMALL
from .._names import component_names
from .extend import gene_table
from .genes import GeneTable
from .model import FittedModality, Model, Params
from .scoring import Origin, Scores, Scoring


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
    #: The search that led to it.
    found: Found


def fit(data: Data, space: Space, request: Request) -> Fit:
    found = find_components(space.data, request.settings, request.independent, request.lazy)
    unmixing = space.on_genes(found.search.components.unmixing)
    scores = score_fitted(data, space, found.search, unmixing, request.lazy)
    statistics = judge_components(found, space.data, scores.sources, request.settings)
    genes = gene_table(data, found.search.components, unmixing, scores.sources, space.batches, request)
    model = Model(
        params=_params(data, found, request),
        modalities=_fitted_modalities(data, genes),
        table=pd.DataFrame(statistics, index=component_names(unmixing.shape[1])),
        all_genes=genes,
        n_obs=data.standardized.n_obs,
        overlap=found.search.components.overlap,
        offsets=found.search.components.offsets,
        response=genes.signatures.T.astype(float) @ genes.unmixing,
        unmixing_norms=np.linalg.norm(unmixing, axis=0),
        one_sided=found.search.components.one_sided,
        alignment=space.alignment_of_sources(unmixing),
        variance_by_modality=_variance_shares(data, found.search.components),
    )
    return Fit(model, scores, found)


def score_fitted(data: Data, space: Space, search: Search, unmixing: np.ndarray, lazy: bool) -> Scores:
    """The sources of the observations that were fitted."""
    values = data.standardized
    scoring = Scoring.of(values.moments.mean, values.scale, unmixing * values.varies[:, None])
    is_small = np.prod(values.matrix.shape, dtype=float) <= SMALL
    precision = np.float64 if is_small else values.product_dtype
    if search.whitened is None or lazy:
        sources = scoring.in_precision(precision).sources(space.data.matrix, lazy)
    else:
        # The same product in two steps, of which whitening has made the first. That spares a pass.
        sources = search.whitened.sources(values.workers)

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
    return Scores(sources, origins)


def _params(data: Data, found: Found, request: Request) -> Params:
    settings, first = request.settings, data.modalities[0]
    by_modality = bool(first.slot.part.name)
    return Params(
        n_comps=len(found.search.components.variances),
        independent=found.side,
        scale=request.scale,
        algorithm=settings.algorithm,
        fun=request.fun,
        alpha=request.alpha,
        n_runs=found.search.n_runs,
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
