"""`get.top_genes`."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of, positive_integer
from .._stats.gene_scores import robust_z
from .._stored import DEFAULT_KEY, GeneTable, Result
from .._whiten.programs import SHARING_RIDGE
from ._select import Selection, gene_names, select, with_components

By = Literal["specificity", "correlation", "weight"]

#: In cells, a gene's variance is raised by this many typical cells, or one count would make a marker.
_PRIOR_CELLS = 50
#: In bulk data, it is taken to be larger by this many typical genes' variance. The variance of a gene there
#: mostly comes from its programs, so dividing by all of it would flatten the strongest members.
_PRIOR_GENES = 4


class GeneScores:
    """The scores of the genes that have an estimate. Each is set against the genes of its own modality."""

    def __init__(
        self,
        result: Result,
        by: str = "specificity",
        gene_symbols: str | None = None,
        modality: str | None = None,
    ) -> None:
        self.result, self.gene_symbols = result, gene_symbols
        self.by = one_of("by", by, ("specificity", "correlation", "weight"))
        among = result.genes.estimated
        if modality is not None:
            if not result.modalities:
                raise ValueError("modality applies to the fit of a MuData. Leave it out.")
            code = result.modalities.index(one_of("modality", modality, result.modalities))
            among = among & (result.modality_of_genes == code)
        self.genes = np.flatnonzero(among)
        if not len(self.genes):
            raise ValueError("None of the fitted genes is left in this AnnData. Run omica.tl.ica again.")
        self.names = gene_names(result.gene_owner, gene_symbols)[self.genes]
        # Scores are set against all genes of the fit, so that they stay when some genes are dropped.
        self.whole, record = result.all_genes, result.record
        self.modality = result.modality_of_genes[self.genes]
        #: The numbers of the modalities that these genes are from.
        self.codes = np.unique(self.modality)
        self._priors = np.zeros(self.codes[-1] + 1)
        for code in self.codes:
            fitted = self.whole.fitted & (result.modality_of_all == code)
            typical = np.mean(self.whole.std[fitted] ** 2) if fitted.any() else 0
            self._priors[code] = typical * (
                _PRIOR_CELLS / record.n_obs if record.preparation.cells else _PRIOR_GENES
            )
        self._overlap, self._offsets = record.overlap, record.offsets
        self._sharing = None
        if record.one_sided and record.overlap is not None:
            ridge = (SHARING_RIDGE + 1 - record.overlap[0, 0]) * np.eye(len(record.overlap))
            self._sharing = np.linalg.solve(record.overlap + ridge, record.overlap)

    @property
    def modality_names(self) -> np.ndarray:
        return np.array(self.result.modalities, object)[self.modality]

    def estimated_in(self, code: int) -> np.ndarray:
        """A mask over all genes of the fit, for those of one modality that have an estimate."""
        return self.whole.estimated & (self.result.modality_of_all == code)

    def _correlations(self, table: GeneTable, genes: np.ndarray, component: int) -> np.ndarray:
        if self._overlap is None or self._offsets is None:
            # Version 1 did not store these.
            self._overlap = np.atleast_2d(np.corrcoef(self.result.sources.T))
            self._offsets = np.zeros(len(self._overlap))
        with_others = self._overlap[component]
        covariance = table.signatures[genes] @ with_others + self._offsets @ with_others
        return np.clip(covariance * table.scale[genes] / table.std[genes], -1, 1)

    def _scores(
        self, table: GeneTable, genes: np.ndarray, component: int, modality: int | np.ndarray
    ) -> np.ndarray:
        if self.by == "correlation":
            return self._correlations(table, genes, component)
        weights = table.signatures[genes, component].astype(np.float64)
        if self.by == "weight":
            return weights
        if self._sharing is not None:
            weights = table.signatures[genes] @ self._sharing[:, component]
        if self.result.record.preparation.cells and self._offsets is not None:
            # Centring a signature gives a weight to genes that are all but silent.
            weights += self._offsets[component]
        # A weight that rests on fewer measured values is less certain.
        weights = weights * np.sqrt(table.observed[genes])
        return weights * table.scale[genes] / np.sqrt(table.std[genes] ** 2 + self._priors[modality])

    def weights(self, component: int) -> np.ndarray:
        return self.result.genes.signatures[self.genes, component].astype(np.float64)

    def scores(self, component: int) -> np.ndarray:
        return self._scores(self.result.genes, self.genes, component, self.modality)

    def ranking(self, component: int) -> np.ndarray:
        """What the genes are ordered by. Between modalities, specificity compares only as a z-score."""
        return (
            self.z(component)
            if self.result.modalities and self.by == "specificity"
            else self.scores(component)
        )

    def _as_z(self, scores: np.ndarray, component: int, code: int) -> np.ndarray:
        # Genes outside the fit are mostly silent, and would shrink the spread.
        estimated = self.estimated_in(code)
        fitted = estimated & self.whole.fitted
        return robust_z(
            scores, self._scores(self.whole, fitted if fitted.any() else estimated, component, code)
        )

    def z(self, component: int) -> np.ndarray:
        z = self.scores(component)
        for code in self.codes:
            z[self.modality == code] = self._as_z(z[self.modality == code], component, code)
        return z

    def z_of_all(self, component: int, code: int) -> np.ndarray:
        """Of one modality, with the genes that were dropped since the fit."""
        return self._as_z(self._scores(self.whole, self.estimated_in(code), component, code), component, code)

    def frame(self, picks: dict[int, np.ndarray]) -> pd.DataFrame:
        """A long frame of each component's picked genes, in the order given."""
        none, table = np.empty(0, int), self.result.genes
        genes = np.concatenate([none, *picks.values()])
        frame = pd.DataFrame(
            {
                "component": self.result.table.index[np.repeat([*picks, 0], [*map(len, picks.values()), 0])],
                "rank": np.concatenate([none, *(np.arange(len(rows)) + 1 for rows in picks.values())]),
                "gene": self.names[genes],
                "weight": np.concatenate([[], *(self.weights(at)[rows] for at, rows in picks.items())]),
                "correlation": np.concatenate(
                    [[], *(self._correlations(table, self.genes[rows], at) for at, rows in picks.items())]
                ),
                "z": np.concatenate([[], *(self.z(at)[rows] for at, rows in picks.items())]),
            }
        )
        if self.result.modalities:
            frame.insert(2, "modality", self.modality_names[genes])
        if self.gene_symbols is not None:
            frame["var_name"] = self.result.gene_owner.var_names[self.genes[genes]]
        return with_components(self.result, frame)


def ranked(scores: np.ndarray, direction: str, among: np.ndarray | bool = True) -> np.ndarray:
    """Positions of the scores in that direction, strongest first."""
    one_of("direction", direction, ("both", "up", "down"))
    strength = {"both": np.abs(scores), "up": scores, "down": -scores}[direction]
    candidates = np.flatnonzero(among & ((strength > 0) | (direction == "both")))
    return candidates[np.argsort(-strength[candidates], kind="stable")]


def top_genes(
    adata: AnnData,
    components: Selection = None,
    n_genes: int | None = 20,
    *,
    by: By = "specificity",
    direction: Literal["both", "up", "down"] = "both",
    modality: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The genes that are most specific to each component.

    Parameters
    ----------
    n_genes
        Genes per component, or `None` for all that have an estimate.
    by
        `"specificity"` ranks by the weight against the gene's own spread, so that abundant genes do not lead
        every list. `"weight"` ranks by the mixing weight, and `"correlation"` by Pearson's r with the source.
    direction
        `"both"` ranks by absolute size; `"up"` and `"down"` keep one sign.
    modality
        Only the genes of this modality of a MuData. By default those of all are ranked together.

    Returns
    -------
    A long frame: `component`, `rank` (from 1), `gene`, `weight`, `correlation`, and `z`, which is what was
    ranked as a robust z-score (median and MAD of the fitted genes). With `gene_symbols`, `var_name` tells
    repeated symbols apart. A MuData adds `modality`, and its z-scores are within each modality.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> genes = omica.get.top_genes(adata, "IC1", 10, direction="up")
    """
    result = Result(adata, key)
    count = None if n_genes is None else positive_integer("n_genes", n_genes)
    genes = GeneScores(result, by, gene_symbols, modality)
    return genes.frame(
        {at: ranked(genes.ranking(at), direction)[:count] for at in select(result, components)}
    )
