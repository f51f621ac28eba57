"""`tl.match_components`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stats.shape import standard_scores
from .._stored import DEFAULT_KEY, Result
from ..get._select import paired_gene_names, with_components

_FEWEST_GENES = 10


def match_components(
    adata: AnnData,
    other: AnnData,
    *,
    all_pairs: bool = False,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    other_key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Which components two fits share, by Pearson's r of their signatures.

    Only genes that have an estimate in both count, and genes of the same name are averaged. If just one fit
    was scaled, its signatures are first put back in the data's units.

    Parameters
    ----------
    other
        The other fit. For two fits in one AnnData, pass it twice and set `other_key`.
    all_pairs
        Give every pair, instead of each component's best hit.
    gene_symbols
        A column of `var` to match by, in whichever of the two has it.

    Returns
    -------
    `component`, `other_component`, `correlation` (signed), `reciprocal` (each is the other's best hit by
    absolute correlation) and `n_genes`.
    """
    results = Result(adata, key), Result(other, other_key)
    unscale = any((result.genes.scale[result.genes.fitted] == 1).all() for result in results)
    tables = []
    for result, names in zip(
        results, paired_gene_names(results[0].gene_owner, results[1].gene_owner, gene_symbols), strict=True
    ):
        weights = result.genes.signatures * (result.genes.scale[:, None] if unscale else np.float64(1))
        tables.append(pd.DataFrame(weights, names)[result.genes.estimated].groupby(level=0).mean())
    shared = tables[0].index.intersection(tables[1].index)
    if len(shared) < max(min(_FEWEST_GENES, *map(len, tables)), 3):
        raise ValueError(
            f"The fits share only {len(shared)} genes: one has {list(tables[0].index[:3])}, the other "
            f"{list(tables[1].index[:3])}. Match by gene_symbols=, or fit with extend_signatures=True."
        )
    ours, theirs = (standard_scores(table.loc[shared].to_numpy()) for table in tables)
    r = np.clip(ours.T @ theirs / len(shared), -1, 1)
    best, best_back = np.abs(r).argmax(axis=1), np.abs(r).argmax(axis=0)
    rows, columns = np.indices(r.shape).reshape(2, -1) if all_pairs else (np.arange(len(r)), best)
    frame = pd.DataFrame(
        {
            "component": results[0].table.index[rows],
            "other_component": results[1].table.index[columns],
            "correlation": r[rows, columns],
            "reciprocal": (best[rows] == columns) & (best_back[columns] == rows),
            "n_genes": len(shared),
        }
    )
    return with_components(results[1], with_components(results[0], frame), "other_component")
