"""`tl.match_components`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stats.matching import agreement, peer_groups
from .._stats.shape import standard_scores
from .._stored import DEFAULT_KEY, Result, refuse_mudata
from ..get._select import paired_gene_names, with_components

_FEWEST_GENES = 10
#: The chance that two unrelated fits have any match.
_ERROR_RATE = 0.01
#: Over thousands of genes a faint likeness is significant. Fits of pure noise reached 0.11.
_WEAKEST_MATCH = 0.2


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

    Even unrelated fits have best hits, and abundant genes have large weights in any fit. So a match must
    also hold among genes of like spread: with r of at least 0.2, and `pval_adj` of at most 0.01.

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
    A frame with a row per component, or per pair with `all_pairs`: `component`, `other_component`,
    `correlation` (signed), `reciprocal` (each is the other's best hit by absolute correlation, and they match
    beyond chance), `n_genes`, and `pval_adj`. That is an upper bound, with Bonferroni's correction for all
    pairs, and is given only where each is the other's best hit. Nothing is stored.

    References
    ----------
    Cantini et al. (2019). Assessing reproducibility of matrix factorization methods in independent
    transcriptomes. Bioinformatics 35, 4307–4313.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> omica.tl.ica(second, 5)
    >>> matches = omica.tl.match_components(first, second)
    """
    refuse_mudata(adata, "tl.match_components")
    refuse_mudata(other, "tl.match_components")
    results = Result(adata, key), Result(other, other_key)
    unscale = any((result.genes.scale[result.genes.fitted] == 1).all() for result in results)
    tables, spreads = [], []
    for result, names in zip(
        results, paired_gene_names(results[0].gene_owner, results[1].gene_owner, gene_symbols), strict=True
    ):
        weights = result.genes.signatures * (result.genes.scale[:, None] if unscale else np.float64(1))
        tables.append(pd.DataFrame(weights, names)[result.genes.estimated].groupby(level=0).mean())
        spreads.append(pd.Series(result.genes.std, names)[result.genes.estimated].groupby(level=0).mean())
    shared = tables[0].index.intersection(tables[1].index)
    if len(shared) < max(min(_FEWEST_GENES, *map(len, tables)), 3):
        raise ValueError(
            f"The fits share only {len(shared)} genes: one has {list(tables[0].index[:3])}, the other "
            f"{list(tables[1].index[:3])}. Match by gene_symbols=, or fit with extend_signatures=True."
        )
    ours, theirs = (standard_scores(table.loc[shared].to_numpy()) for table in tables)
    r = np.clip(ours.T @ theirs / len(shared), -1, 1)
    best, best_back = np.abs(r).argmax(axis=1), np.abs(r).argmax(axis=0)
    peers = peer_groups((spreads[0].loc[shared] * spreads[1].loc[shared]).to_numpy())
    among_peers, pval = np.full((2, *r.shape), np.nan)
    for row in np.flatnonzero(best_back[best] == np.arange(len(r))):
        pair = row, best[row]
        among_peers[pair], pval[pair] = agreement(
            ours[:, row], np.sign(r[pair]) * theirs[:, best[row]], peers
        )
    # Any pair could have been the best, and with either sign.
    pval_adj = np.minimum(2 * r.size * pval, 1)
    reciprocal = (pval_adj <= _ERROR_RATE) & (among_peers >= _WEAKEST_MATCH)
    rows, columns = np.indices(r.shape).reshape(2, -1) if all_pairs else (np.arange(len(r)), best)
    frame = pd.DataFrame(
        {
            "component": results[0].table.index[rows],
            "other_component": results[1].table.index[columns],
            "correlation": r[rows, columns],
            "reciprocal": reciprocal[rows, columns],
            "n_genes": len(shared),
            "pval_adj": pval_adj[rows, columns],
        }
    )
    return with_components(results[1], with_components(results[0], frame), "other_component")
