"""Modules: the genes that stand out of each signature."""

from __future__ import annotations

import numbers

import numpy as np
import pandas as pd

from .._checks import one_of
from .._stats.robust import least_beyond_normality, least_discoveries
from .bulk_cut import JUST_BELOW, cut_below
from .gene_scores import GeneScores, ranked
from .model import Model, Programs
from .select import Selection, select

#: The usual threshold of each method: a z-score, a false discovery rate, and iModulonDB's K².
THRESHOLDS = {"z": 4.0, "fdr": 0.05, "imodulon": 550.0}


def check_cut(method: str, threshold: float | None) -> None:
    usual, limit = THRESHOLDS[one_of("method", method, THRESHOLDS)], 1 if method == "fdr" else np.inf
    if threshold is not None and not (isinstance(threshold, numbers.Real) and 0 < threshold < limit):
        raise ValueError(f"threshold={threshold!r} is out of range. A usual one for {method!r} is {usual}.")


def fdr_cutoffs(genes: GeneScores, component: int, code: int, rates: np.ndarray) -> np.ndarray:
    """The least z-score of the module at each false discovery rate."""
    if genes.stand_in is not None:
        at = genes.place(component, code)
        return np.array([genes.stand_in.cutoffs("fdr", rate)[at] for rate in rates])
    return JUST_BELOW * least_discoveries(genes.z_of_all(component, code), rates)


def imodulon_cutoffs(genes: GeneScores, component: int, code: int, limits: np.ndarray) -> np.ndarray:
    """The least weight of the module at each limit to K²."""
    if genes.stand_in is not None:
        return np.array([genes.stand_in.cutoffs("imodulon", limit)[code, component] for limit in limits])
    weights = genes.whole.signatures[genes.estimated_in(code), component].astype(np.float64)
    return least_beyond_normality(weights, limits)


def _cutoff(genes: GeneScores, component: int, code: int, method: str, threshold: float | None) -> float:
    """The cut is made among all genes of a modality, so that it stays where it is when some are dropped."""
    cutoff = THRESHOLDS[method] if threshold is None else threshold
    if method == "imodulon" and threshold is None and "threshold" in genes.programs.table:
        # pymodulon's members lie strictly beyond their threshold.
        return np.nextafter(genes.programs.table["threshold"].iloc[component], np.inf)
    if method == "imodulon":
        return imodulon_cutoffs(genes, component, code, np.array([cutoff]))[0]
    if method == "fdr":
        return fdr_cutoffs(genes, component, code, np.array([cutoff]))[0]
    if threshold is None and not genes.programs.cells:
        rising = cut_below(genes.peak(component, code))
        # A program may be absent from a modality, whose noise must then stay out of the module.
        return max(rising, cutoff) if genes.programs.modality_names else rising
    return cutoff


def _standing_out(genes: GeneScores, component: int, method: str, threshold: float | None) -> np.ndarray:
    cutoffs = np.array([_cutoff(genes, component, code, method, threshold) for code in genes.codes])
    scores = genes.weights(component) if method == "imodulon" else genes.z(component)
    return np.abs(scores) >= cutoffs[np.searchsorted(genes.codes, genes.modality)]


def resolve_cut(model: Model, method: str | None, threshold: float | None) -> tuple[str, float | None]:
    """Without either argument, the model's own cut."""
    if method is None and threshold is None:
        threshold = model.module_threshold
    method = method or model.module_method
    check_cut(method, threshold)
    return method, threshold


def modules_of(
    programs: Programs,
    components: Selection,
    cut: tuple[str, float | None],
    gene_symbols: str | None,
    by: str = "specificity",
    direction: str = "both",
    modality: str | None = None,
) -> pd.DataFrame:
    method, threshold = cut
    genes = GeneScores(programs, "weight" if method == "imodulon" else by, gene_symbols, modality)
    picks, signs = {}, [np.empty(0)]
    for component in select(programs, components):
        ranking = genes.comparable(component)
        members = _standing_out(genes, component, method, threshold) & genes.can_be_listed(component)
        picks[component] = ranked(ranking, direction, members)
        signs.append(ranking[picks[component]])
    return genes.frame(picks).assign(direction=np.where(np.concatenate(signs) > 0, "up", "down"))
