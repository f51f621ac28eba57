"""The genes that stand out of each signature, in the forms that other tools take."""

from __future__ import annotations

import numbers
import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
from anndata import AnnData

from .._checks import one_of
from .._stats.gene_scores import beyond_normality
from .._stored import DEFAULT_KEY, Result
from ._select import Selection, select
from ._top_genes import By, GeneScores, ranked

_THRESHOLDS = {"z": 4.0, "fdr": 0.05, "imodulon": 550.0}
#: In bulk data, a strong program also moves many genes a little. So the cut starts at this z-score, and
#: rises by this share of the way to the mean of the three strongest genes.
_BULK_START, _BULK_RISE = 3.0, 0.3


def check_cut(method: str, threshold: float | None) -> None:
    usual, limit = _THRESHOLDS[one_of("method", method, _THRESHOLDS)], 1 if method == "fdr" else np.inf
    if threshold is not None and not (isinstance(threshold, numbers.Real) and 0 < threshold < limit):
        raise ValueError(f"threshold={threshold!r} is out of range. A usual one for {method!r} is {usual}.")


def _cutoff(genes: GeneScores, component: int, code: int, method: str, threshold: float | None) -> float:
    """The cut is made among all genes of a modality, so that it stays where it is when some are dropped."""
    cutoff = _THRESHOLDS[method] if threshold is None else threshold
    if method == "imodulon":
        weights = genes.whole.signatures[genes.estimated_in(code), component].astype(np.float64)
        return np.abs(weights[beyond_normality(weights, cutoff)]).min(initial=np.inf)
    if method == "fdr":
        sizes = np.abs(genes.z_of_all(component, code))
        passed = sizes[scipy.stats.false_discovery_control(2 * scipy.stats.norm.sf(sizes)) <= cutoff]
        return passed.min(initial=np.inf)
    if threshold is None and not genes.result.record.preparation.cells:
        peak = np.sort(np.abs(genes.z_of_all(component, code)))[-3:].mean()
        rising = _BULK_START + _BULK_RISE * max(peak - _BULK_START, 0)
        # A program may be absent from a modality, whose noise must then stay out of the module.
        return max(rising, cutoff) if genes.result.modalities else rising
    return cutoff


def _standing_out(genes: GeneScores, component: int, method: str, threshold: float | None) -> np.ndarray:
    cutoffs = np.array([_cutoff(genes, component, code, method, threshold) for code in genes.codes])
    scores = genes.weights(component) if method == "imodulon" else genes.z(component)
    return np.abs(scores) >= cutoffs[np.searchsorted(genes.codes, genes.modality)]


def modules(
    adata: AnnData,
    components: Selection = None,
    *,
    method: Literal["z", "fdr", "imodulon"] | None = None,
    threshold: float | None = None,
    by: By = "specificity",
    direction: Literal["both", "up", "down"] = "both",
    modality: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The genes that stand out of each signature. Genes without an estimate take no part.

    Parameters
    ----------
    method
        `"z"` keeps a robust z-score of at least `threshold`. By default that is 4 in single cells; in bulk
        data it is 3, plus 30% of what the three strongest genes have beyond 3. `"fdr"` keeps a false
        discovery rate of at most `threshold` (0.05), from the same z-scores. `"imodulon"` takes the largest
        weights until D'Agostino's K² of the rest is at most `threshold` (550, which suits about 4,000 genes).
        Without either argument, the cut is the one of `tl.set_module_cut`, which starts as `"z"`.
    by
        What the z-scores are of: see `top_genes`.
    modality
        Only the genes of this modality of a MuData. Each modality is cut on its own, by default at 4 or more.

    Returns
    -------
    A row per component and gene of its module, with the columns of `get.top_genes`, and `direction` (`up` or
    `down`).

    References
    ----------
    Sastry et al. (2019). The Escherichia coli transcriptome mostly consists of independently regulated
    modules. Nature Communications 10, 5536.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> modules = omica.get.modules(adata, "reliable", direction="up")
    """
    result = Result(adata, key)
    if method is None and threshold is None:
        threshold = result.record.module_threshold
    cut = method or result.record.module_method
    check_cut(cut, threshold)
    genes = GeneScores(result, "weight" if cut == "imodulon" else by, gene_symbols, modality)
    frame = genes.frame(
        {
            at: ranked(genes.ranking(at), direction, _standing_out(genes, at, cut, threshold))
            for at in select(result, components)
        }
    )
    return frame.assign(
        direction=np.where(frame["correlation" if by == "correlation" else "weight"] > 0, "up", "down")
    )


def _named_modules(adata: AnnData, components: Selection, options: dict[str, Any]) -> pd.DataFrame:
    """Modules with each name once, at its strongest. The label and any modality are in `source`."""
    frame = modules(adata, components, **options)
    frame = frame.drop_duplicates([name for name in ("component", "modality", "gene") if name in frame])
    parts = frame[[name for name in ("component", "label", "modality") if name in frame]].to_numpy()
    # These names become columns of obs and obsm, and h5ad and zarr take a slash there for a path.
    return frame.assign(source=[re.sub(r"[\s/\\]+", "_", " ".join(row).strip()) for row in parts])


def network(adata: AnnData, components: Selection = None, **options: Any) -> pd.DataFrame:
    """The modules as decoupler's `net`: `source`, `target` and `weight`. Options go to `modules`.

    References
    ----------
    Badia-i-Mompel et al. (2022). decoupleR: ensemble of computational methods to infer biological activities
    from omics data. Bioinformatics Advances 2, vbac016.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> net = omica.get.network(adata, "reliable")
    """
    frame = _named_modules(adata, components, options).rename(columns={"gene": "target"})
    return frame[["source", "target", "weight"]].reset_index(drop=True)


def gene_sets(adata: AnnData, components: Selection = None, **options: Any) -> dict[str, list[str]]:
    """The modules as `{"IC1_up": [genes], …}`, for `sc.tl.score_genes`. Options go to `modules`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> gene_sets = omica.get.gene_sets(adata, "reliable")
    """
    groups = _named_modules(adata, components, options).groupby(["source", "direction"], sort=False)
    return {f"{source}_{direction}": genes.tolist() for (source, direction), genes in groups["gene"]}
