"""Which components two models share."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._ica.shape import standard_scores
from .._stats.matching import agreement, peer_groups
from .feature_names import Orthologues, counterparts
from .model import Programs
from .select import paired_gene_names, with_components

#: A correlation over fewer genes means nothing. Smaller fits may match on all that they have, from 3 on.
_FEWEST_GENES, _FEWEST_OF_ALL = 10, 3
#: The chance that two unrelated fits have any match.
_ERROR_RATE = 0.01
#: Over thousands of genes a faint likeness is significant. Fits of pure noise reached 0.11.
_WEAKEST_MATCH = 0.2


def _by_name(programs: Programs, values: np.ndarray, names: pd.Index) -> pd.DataFrame:
    """Of the genes that have an estimate. Those of the same name are averaged."""
    return pd.DataFrame(values, names)[programs.genes.estimated].groupby(level=0).mean()


def _with_modality(programs: Programs, names: pd.Index) -> pd.Index:
    modality = np.array([*programs.modality_names, ""], object)[programs.genes.modality]
    return modality + ":" + names.astype(object)


def _shared_genes(
    pair: tuple[Programs, Programs], gene_symbols: str | None, orthologues: Orthologues
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two models' signatures over the genes that both have, and the product of those genes' spreads."""
    names = paired_gene_names(pair[0].var, pair[1].var, gene_symbols)
    found = counterparts(names[1], names[0], pair[0].genes.estimated, orthologues)
    names[1] = names[1].where(found < 0, names[0][found])
    if all(programs.modality_names for programs in pair):
        names = [_with_modality(programs, own) for programs, own in zip(pair, names, strict=True)]
    unscale = any((programs.genes.scale[programs.genes.fitted] == 1).all() for programs in pair)
    tables, spreads = [], []
    for programs, own in zip(pair, names, strict=True):
        weights = programs.genes.slopes if unscale else programs.genes.signatures.astype(np.float64)
        tables.append(_by_name(programs, weights, own))
        spreads.append(_by_name(programs, programs.genes.std, own)[0])
    shared = tables[0].index.intersection(tables[1].index)
    if len(shared) < max(min(_FEWEST_GENES, *map(len, tables)), _FEWEST_OF_ALL):
        raise ValueError(
            f"The fits share only {len(shared)} genes: one has {list(tables[0].index[:3])}, the other "
            f"{list(tables[1].index[:3])}. Match by gene_symbols=, or fit with extend_signatures=True."
        )
    ours, theirs = (standard_scores(table.loc[shared].to_numpy()) for table in tables)
    return ours, theirs, (spreads[0].loc[shared] * spreads[1].loc[shared]).to_numpy()


def match(
    first: Programs,
    second: Programs,
    gene_symbols: str | None,
    all_pairs: bool,
    orthologues: Orthologues = None,
) -> pd.DataFrame:
    ours, theirs, spread = _shared_genes((first, second), gene_symbols, orthologues)
    r = np.clip(ours.T @ theirs / len(ours), -1, 1)
    # Programs of cells have a direction: the opposite of one is another program.
    closeness = r if first.one_sided and second.one_sided else np.abs(r)
    best = closeness.argmax(axis=1)
    best_back = closeness.argmax(axis=0)
    peers = peer_groups(spread)
    among_peers = np.full(r.shape, np.nan)
    pval = np.full(r.shape, np.nan)
    for row in np.flatnonzero(best_back[best] == np.arange(len(r))):
        pair = row, best[row]
        turned = np.sign(r[pair]) * theirs[:, best[row]]
        among_peers[pair], pval[pair] = agreement(ours[:, row], turned, peers)
    # Any pair could have been the best, and with either sign.
    pval_adj = np.minimum(2 * r.size * pval, 1)
    reciprocal = (pval_adj <= _ERROR_RATE) & (among_peers >= _WEAKEST_MATCH) & (closeness > 0)

    rows, columns = np.arange(len(r)), best
    if all_pairs:
        rows, columns = np.indices(r.shape).reshape(2, -1)
    frame = pd.DataFrame(
        {
            "component": first.table.index[rows],
            "other_component": second.table.index[columns],
            "correlation": r[rows, columns],
            "reciprocal": reciprocal[rows, columns],
            "n_genes": len(ours),
            "pval_adj": pval_adj[rows, columns],
        }
    )
    return with_components(second, with_components(first, frame), "other_component")
