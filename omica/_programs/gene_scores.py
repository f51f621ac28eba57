"""How strongly each gene belongs to each component."""

from __future__ import annotations

import functools
from typing import Literal

import numpy as np
import pandas as pd

from .._checks import one_of
from .._fit.components import SHARING_RIDGE
from .._stats.robust import center_and_spread
from .background import SCORES
from .bulk_cut import peak_of
from .genes import GeneTable
from .model import Programs
from .select import gene_names, with_components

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
        programs: Programs,
        by: str = "specificity",
        gene_symbols: str | None = None,
        modality: str | None = None,
    ) -> None:
        self.programs = programs
        self.gene_symbols = gene_symbols
        self.by = one_of("by", by, SCORES)
        among = programs.genes.estimated
        if modality is not None:
            names = programs.modality_names
            if not names:
                raise ValueError("modality applies to the fit of a MuData. Leave it out.")
            among = among & (programs.genes.modality == names.index(one_of("modality", modality, names)))
        #: The rows of `programs.genes` that are scored.
        self.genes = np.flatnonzero(among)
        if not len(self.genes):
            raise ValueError("None of the fitted genes is left in this AnnData. Run omica.tl.ica again.")
        self.modality = programs.genes.modality[self.genes]
        #: The numbers of the modalities that these genes are from.
        self.codes = np.unique(self.modality)
        #: Scores are set against all genes of the fit, so that they stay when some genes are dropped.
        self.whole = programs.all_genes
        self.stand_in = programs.stand_in
        self.estimated_in = functools.cache(self._estimated_in)
        self.centre_and_spread = functools.cache(self._centre_and_spread)
        self.z_of_all = functools.lru_cache(maxsize=1)(self._z_of_all)

    @functools.cached_property
    def names(self) -> pd.Index:
        return gene_names(self.programs.var, self.gene_symbols)[self.genes]

    @functools.cached_property
    def prior_variances(self) -> np.ndarray:
        """For each modality, what is added to the variance of each of its genes."""
        if self.stand_in is not None:
            return self.stand_in.prior_variances
        programs = self.programs
        # A table as it was read has seen no cells.
        share = _PRIOR_CELLS / max(programs.n_obs, 1) if programs.cells else _PRIOR_GENES
        priors = np.zeros(len(programs.modalities))
        for code in self.codes:
            fitted = self.whole.fitted & (self.whole.modality == code)
            if fitted.any():
                priors[code] = share * np.mean(self.whole.std[fitted] ** 2)
        return priors

    @functools.cached_property
    def _sharing(self) -> np.ndarray:
        """Turns signatures into those of a ridge regression, in which like sources share their genes."""
        overlap = self.programs.overlap
        ridge_so_far = overlap[0, 0] - 1
        return np.linalg.solve(overlap + (SHARING_RIDGE - ridge_so_far) * np.eye(len(overlap)), overlap)

    @property
    def modality_names(self) -> np.ndarray:
        return np.array(self.programs.modality_names, object)[self.modality]

    def _estimated_in(self, code: int) -> np.ndarray:
        """Among all genes of the fit, the positions of those of one modality that have an estimate."""
        return np.flatnonzero(self.whole.estimated & (self.whole.modality == code))

    def _correlations(self, table: GeneTable, genes: np.ndarray, component: int) -> np.ndarray:
        covariance = table.covariances[:, component][genes]
        return np.clip(covariance * table.scale[genes] / table.std[genes], -1, 1)

    def _scores(
        self, table: GeneTable, genes: np.ndarray, component: int, modality: int | np.ndarray
    ) -> np.ndarray:
        if self.by == "correlation":
            return self._correlations(table, genes, component)
        weights = table.signatures[:, component]
        if self.by == "weight":
            return weights[genes].astype(np.float64)
        if self.programs.one_sided:
            weights = table.signatures @ self._sharing[:, component].astype(table.signatures.dtype)
        weights = weights[genes].astype(np.float64)
        return (weights + self._offsets[component]) * self._precision(table, genes, modality)

    @property
    def _offsets(self) -> np.ndarray:
        """In cells, centring a signature gives a weight to genes that are all but silent. This undoes it."""
        return self.programs.offsets * self.programs.cells

    def _precision(self, table: GeneTable, genes: np.ndarray, modality: int | np.ndarray) -> np.ndarray:
        """What turns a weight into a specificity. One that rests on fewer measured values is less certain."""
        variance = table.std[genes] ** 2 + self.prior_variances[modality]
        return table.scale[genes] * np.sqrt(table.observed[genes] / variance)

    def all_rankings(self) -> np.ndarray:
        """Components × genes: the `ranking` by specificity of all at once, in single precision for speed."""
        programs = self.programs
        if programs.modality_names:
            return np.nan_to_num([self.ranking(component) for component in range(len(programs.table))])
        sharing = self._sharing if programs.one_sided else np.eye(len(programs.table))
        signatures = programs.genes.signatures.take(self.genes, axis=0).astype(np.float32, copy=False)
        scores = sharing.T.astype(np.float32) @ signatures.T
        scores += self._offsets[:, None].astype(np.float32)
        scores *= np.nan_to_num(self._precision(programs.genes, self.genes, self.modality)).astype(np.float32)
        return scores

    def weights(self, component: int) -> np.ndarray:
        return self.programs.genes.signatures[self.genes, component].astype(np.float64)

    def scores(self, component: int) -> np.ndarray:
        return self._scores(self.programs.genes, self.genes, component, self.modality)

    def comparable(self, component: int) -> np.ndarray:
        """The scores on one scale. Between modalities, specificity compares only as a z-score."""
        if self.programs.modality_names and self.by == "specificity":
            return self.z(component)
        return self.scores(component)

    def ranking(self, component: int) -> np.ndarray:
        """What the top genes are chosen by."""
        if self.programs.modality_names and self.by == "specificity":
            return self.z(component) * self._reach(component)[self.modality]
        return self.scores(component)

    def _reach(self, component: int) -> np.ndarray:
        """How far it moves each modality, against the one it moves most. Even noise has high z-scores."""
        shares = self.programs.variance_by_modality
        # Results of earlier releases have no confidence, and keep the order that they were stored with.
        is_earlier = self.programs.table["confidence"].isna().all()
        # In cells, a share tells more of how sparse a modality is than of the program.
        if self.programs.cells or is_earlier or shares is None or len(self.codes) == 1:
            return np.ones(len(self.programs.modalities))
        own = np.maximum(shares[component], np.finfo(np.float32).eps)
        return np.sqrt(own / own.max())

    def can_be_listed(self, component: int) -> np.ndarray:
        """Programs of cells share out their genes, so one can score as down though its weight is up."""
        return (self.scores(component) >= 0) | (self.weights(component) <= 0)

    def place(self, component: int, code: int) -> tuple[int, int, int]:
        """Where the arrays of a `Background` have these scores."""
        return SCORES.index(self.by), code, component

    def _centre_and_spread(self, component: int, code: int) -> tuple[np.ndarray, np.ndarray]:
        if self.stand_in is not None:
            at = self.place(component, code)
            return self.stand_in.centre[at], self.stand_in.spread[at]
        # Genes outside the fit are mostly silent, and would shrink the spread.
        estimated = self.estimated_in(code)
        fitted = estimated[self.whole.fitted[estimated]]
        among = fitted if len(fitted) else estimated
        return center_and_spread(self._scores(self.whole, among, component, code))

    def peak(self, component: int, code: int) -> float:
        """The size of the z-scores of the strongest genes."""
        if self.stand_in is not None:
            return self.stand_in.peak[self.place(component, code)]
        return peak_of(self.z_of_all(component, code))

    def _as_z(self, scores: np.ndarray, component: int, code: int) -> np.ndarray:
        centre, spread = self.centre_and_spread(component, code)
        return (scores - centre) / spread

    def z(self, component: int) -> np.ndarray:
        z = self.scores(component)
        for code in self.codes:
            z[self.modality == code] = self._as_z(z[self.modality == code], component, code)
        return z

    def _z_of_all(self, component: int, code: int) -> np.ndarray:
        """Of all genes that one modality had at the fit."""
        return self._as_z(self._scores(self.whole, self.estimated_in(code), component, code), component, code)

    def _rows(self, component: int, picked: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "component": np.full(len(picked), component),
            "rank": np.arange(len(picked)) + 1,
            "gene": picked,
            "weight": self.weights(component)[picked],
            "correlation": self._correlations(self.programs.genes, self.genes[picked], component),
            "z": self.z(component)[picked],
        }

    def frame(self, picks: dict[int, np.ndarray]) -> pd.DataFrame:
        """A long frame of each component's picked genes, in the order given."""
        parts = [self._rows(*pick) for pick in (picks or {0: np.empty(0, int)}).items()]
        frame = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
        picked = frame["gene"].to_numpy()
        frame["component"] = self.programs.table.index[frame["component"]]
        frame["gene"] = self.names[picked]
        if self.programs.modality_names:
            frame.insert(2, "modality", self.modality_names[picked])
        if self.gene_symbols is not None:
            frame["var_name"] = self.programs.var.index[self.genes[picked]]
        return with_components(self.programs, frame)


def ranked(scores: np.ndarray, direction: str, among: np.ndarray | bool = True) -> np.ndarray:
    """Positions of the scores in that direction, strongest first."""
    one_of("direction", direction, ("both", "up", "down"))
    strength = {"both": np.abs(scores), "up": scores, "down": -scores}[direction]
    candidates = np.flatnonzero(among & ((strength > 0) | (direction == "both")))
    return candidates[np.argsort(-strength[candidates], kind="stable")]
