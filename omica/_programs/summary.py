"""Replacing the genes of a model by their `Background`."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from .._workers import Workers, slices, start_workers
from .background import SCORES, Background, digest_of
from .gene_scores import GeneScores
from .genes import NO_GENES
from .model import Model
from .modules import fdr_cutoffs, imodulon_cutoffs

#: The thresholds that people use. Modules can still be cut at these after genes were dropped.
_USUAL = {"fdr": (0.001, 0.005, 0.01, 0.05, 0.1, 0.2), "imodulon": tuple(range(50, 1001, 50))}
#: Enough to be worth a thread, and few enough that the threads finish together.
_COMPONENTS_PER_TASK = 8
#: With fewer genes, the steps are so short that threads only wait for each other.
_THREADS_FROM = 8000


def _thresholds(model: Model, method: str) -> np.ndarray:
    thresholds: list[float] = list(_USUAL[method])
    if model.module_method == method and model.module_threshold is not None:
        thresholds.append(model.module_threshold)
    return np.unique(np.array(thresholds, float))


def _background(model: Model, workers: Workers) -> Background:
    genes = model.all_genes
    programs = model.named(pd.DataFrame(index=range(len(genes))), genes)
    rates, limits = _thresholds(model, "fdr"), _thresholds(model, "imodulon")
    shape = (len(SCORES), len(model.modalities), len(model.table))
    centre, spread, peak = np.full((3, *shape), np.nan)
    by_fdr = np.full((len(rates), *shape), np.nan)
    by_normality = np.full((len(limits), *shape[1:]), np.nan)

    def fill(job: tuple[str, slice]) -> None:
        by, part = job
        scores = GeneScores(programs, by)
        for code in scores.codes:
            for component in range(part.start, part.stop):
                at = scores.place(component, code)
                centre[at], spread[at] = scores.centre_and_spread(component, code)
                peak[at] = scores.peak(component, code)
                by_fdr[:, *at] = fdr_cutoffs(scores, component, code, rates)
                if by == "weight":
                    by_normality[:, code, component] = imodulon_cutoffs(scores, component, code, limits)

    # The weights go first, since their cut by normality takes longest.
    workers.map(fill, itertools.product(SCORES[::-1], slices(len(model.table), _COMPONENTS_PER_TASK)))
    return Background(
        digest=digest_of(genes),
        n_extended=model.n_extended,
        n_features=model.n_features,
        prior_variances=GeneScores(programs).prior_variances,
        centre=centre,
        spread=spread,
        peak=peak,
        fdr_thresholds=rates,
        fdr_cutoffs=by_fdr,
        imodulon_thresholds=limits,
        imodulon_cutoffs=by_normality,
    )


def summarised(model: Model, n_jobs: int | None = 1) -> Model:
    """The model for a place that holds its genes already. It is refused if its own cut could not be made."""
    if len(model.all_genes):
        with start_workers(n_jobs if len(model.all_genes) >= _THREADS_FROM else 1) as workers:
            return replace(model, all_genes=NO_GENES, background=_background(model, workers))
    assert model.background is not None
    if model.module_method in _USUAL and model.module_threshold is not None:
        model.background.cutoffs(model.module_method, model.module_threshold)
    return model
