"""The genes that stand out of each signature, in the forms that other tools take."""

from __future__ import annotations

import re
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from .._programs.gene_scores import By
from .._programs.modules import modules_of, resolve_cut
from .._programs.select import Selection
from .._stored import DEFAULT_KEY, Result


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
    programs = Result(adata, key).programs
    cut = resolve_cut(programs, method, threshold)
    return modules_of(programs, components, cut, gene_symbols, by, direction, modality)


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
