"""`get.top_genes`."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of, positive_integer
from .._stats.gene_scores import robust_z
from .._stored import DEFAULT_KEY, Result
from ._select import Selection, gene_names, select, with_components


class GeneWeights:
    """The signatures over the genes that have an estimate."""

    def __init__(self, result: Result, gene_symbols: str | None) -> None:
        self.result, self.gene_symbols = result, gene_symbols
        self.genes = np.flatnonzero(result.genes.estimated)
        if not len(self.genes):
            raise ValueError("None of the fitted genes is left in this AnnData. Run omica.tl.ica again.")
        self.names = gene_names(result.gene_owner, gene_symbols)[self.genes]
        # Genes outside the fit are mostly silent, and would shrink the spread.
        self._reference = result.all_genes.signatures[result.all_genes.fitted]

    def weights(self, component: int) -> np.ndarray:
        return self.result.genes.signatures[self.genes, component].astype(np.float64)

    def z(self, component: int) -> np.ndarray:
        return robust_z(self.weights(component), self._reference[:, component].astype(np.float64))

    def frame(self, picks: dict[int, np.ndarray]) -> pd.DataFrame:
        """A long frame of each component's picked genes, in the order given."""
        none = np.empty(0, int)
        genes = np.concatenate([none, *picks.values()])
        frame = pd.DataFrame(
            {
                "component": self.result.table.index[np.repeat([*picks, 0], [*map(len, picks.values()), 0])],
                "rank": np.concatenate([none, *(np.arange(len(rows)) + 1 for rows in picks.values())]),
                "gene": self.names[genes],
                "weight": np.concatenate([[], *(self.weights(at)[rows] for at, rows in picks.items())]),
                "z": np.concatenate([[], *(self.z(at)[rows] for at, rows in picks.items())]),
            }
        )
        if self.gene_symbols is not None:
            frame["var_name"] = self.result.gene_owner.var_names[self.genes[genes]]
        return with_components(self.result, frame)


def ranked(weights: np.ndarray, direction: str, among: np.ndarray | bool = True) -> np.ndarray:
    """Positions of the weights in that direction, strongest first."""
    one_of("direction", direction, ("both", "up", "down"))
    strength = {"both": np.abs(weights), "up": weights, "down": -weights}[direction]
    candidates = np.flatnonzero(among & ((strength > 0) | (direction == "both")))
    return candidates[np.argsort(-strength[candidates], kind="stable")]


def top_genes(
    adata: AnnData,
    components: Selection = None,
    n_genes: int | None = 20,
    *,
    direction: Literal["both", "up", "down"] = "both",
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The genes with the largest weights in each signature.

    Parameters
    ----------
    n_genes
        Genes per component, or `None` for all that have an estimate.
    direction
        `"both"` ranks by absolute weight; `"up"` and `"down"` keep one sign.

    Returns
    -------
    A long frame: `component`, `rank` (from 1), `gene`, `weight` and `z`, a robust z-score (median and MAD of
    the fitted genes). With `gene_symbols`, `var_name` tells repeated symbols apart.
    """
    result = Result(adata, key)
    count = None if n_genes is None else positive_integer("n_genes", n_genes)
    genes = GeneWeights(result, gene_symbols)
    return genes.frame(
        {at: ranked(genes.weights(at), direction)[:count] for at in select(result, components)}
    )
