"""The fitted model. It holds nothing about any observation."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from .._assay.base import Assay
from .._assay.kinds import ASSAYS
from .._assay.preparation import Preparation
from .._assay.units import Appearance, Reference
from .._fit.alignment import Alignment
from .._fit.known_batches import KnownBatches
from .background import Background, digest_of
from .genes import GeneTable


@dataclass(frozen=True)
class Params:
    """The arguments of `tl.ica`, as resolved."""

    n_comps: int
    independent: str
    scale: bool | str
    algorithm: str
    fun: str
    alpha: float
    n_runs: int
    resample: bool
    tol: float
    max_iter: int
    extend_signatures: bool
    random_state: int
    values: str
    use_raw: bool
    layer: str | None = None
    mask_var: str | None = None
    w_init: np.ndarray | None = None
    batch_key: str | None = None
    keep: str | None = None
    use_rep: str | None = None


@dataclass(frozen=True)
class FittedModality:
    """What the model knows of one modality. That of an AnnData has no name."""

    name: str
    preparation: Preparation
    #: `None` if the units of the fit were not recorded, so that no data can be scored.
    appearance: Appearance | None
    layer: str | None
    #: What the modality was divided by, as part of each of its features' scale.
    weight: float
    n_obs: int
    n_fitted: int

    @property
    def assay(self) -> Assay:
        return ASSAYS[self.preparation.kind]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Model:
    """All of a model but the names of its genes, which users can change or drop after the fit."""

    params: Params
    modalities: tuple[FittedModality, ...]
    #: A row for each component, with its statistics and its verdict.
    table: pd.DataFrame
    #: Every gene as it was at the fit, so that dropping some does not change the scores of the others.
    #: Where it is empty, `background` stands in for it.
    all_genes: GeneTable
    background: Background | None = None
    n_obs: int
    #: The correlations of the sources.
    overlap: np.ndarray
    #: What was taken off each signature to give it mean zero.
    offsets: np.ndarray
    #: The sources that data made of each signature would get, and the length of each one's unmixing weights.
    #: A projection on fewer genes keeps the first, and measures its noise against the second.
    response: np.ndarray
    unmixing_norms: np.ndarray
    #: Whether the sources come from programs that only raise genes.
    one_sided: bool
    #: How the batches were moved, in the space of the sources.
    alignment: Alignment | None = None
    #: Only with a fit's own AnnData, and with projections on that.
    known_batches: KnownBatches | None = None
    #: The base of the logs that the spectra were learnt on.
    usage_base: float | None = None
    #: Components × modalities: the share of each one's variance that each explains.
    variance_by_modality: np.ndarray | None = None
    #: How modules are cut unless a call says otherwise.
    module_method: str = "z"
    module_threshold: float | None = None
    labels: dict[str, str] = field(default_factory=dict)
    #: Set for a table from another tool: `"weights"`, `"spectra"`, or `"spectra_per_sd"` where each gene was
    #: divided by its standard deviation. With `"auto"`, data is yet to tell which of the last two it is.
    imported: str | None = None

    @property
    def imported_from(self) -> str | None:
        """The table that the programs were read from, or `None` if omica fitted them."""
        if self.params.n_runs:
            return None
        return str(self.table["origin"].iloc[0]) if "origin" in self.table else "another tool's table"

    @property
    def needs_data(self) -> bool:
        """Whether this is a table as it was read, without units, means and spreads."""
        return self.imported is not None and self.modalities[0].appearance is None

    @property
    def n_genes(self) -> int:
        """Those that were fitted."""
        return sum(modality.n_fitted for modality in self.modalities)

    @property
    def n_extended(self) -> int:
        """The genes outside the fit that were given weights."""
        if self.stand_in is not None:
            return self.stand_in.n_extended
        return int((self.all_genes.estimated & ~self.all_genes.fitted).sum())

    @property
    def n_features(self) -> np.ndarray:
        """Of each modality, fitted or not."""
        if self.stand_in is not None:
            return self.stand_in.n_features
        return np.array([(self.all_genes.modality == number).sum() for number in range(len(self.modalities))])

    @property
    def stand_in(self) -> Background | None:
        """The `background`, unless the genes themselves are at hand."""
        return None if len(self.all_genes) else self.background

    @property
    def modality_names(self) -> list[str]:
        """Empty, unless a MuData was fitted."""
        return [modality.name for modality in self.modalities if modality.name]

    @property
    def cells(self) -> bool:
        return any(modality.preparation.cells for modality in self.modalities)

    @property
    def observations(self) -> str:
        """What they were taken for: cells, samples, or unclear."""
        if self.cells:
            return "cells"
        return "unclear" if any(each.preparation.may_be_cells for each in self.modalities) else "samples"

    @property
    def two_sided(self) -> np.ndarray:
        """The components whose sign is open. The others are programs of cells that only raise genes."""
        if self.imported is not None:
            return np.full(len(self.table), self.imported == "weights")
        return (self.table["independent"] == "obs").to_numpy() | (not self.one_sided)

    @property
    def features(self) -> str:
        """What the features are called."""
        words = {modality.assay.features for modality in self.modalities}
        return words.pop() if len(words) == 1 else "features"

    def check_can_score(self) -> None:
        if any(modality.appearance is None for modality in self.modalities):
            raise ValueError("This fit does not record the units of its modalities. Run omica.tl.ica again.")

    def named(self, var: pd.DataFrame, genes: GeneTable) -> Programs:
        parts = {part.name: getattr(self, part.name) for part in fields(Model)}
        if self.stand_in is not None and self.stand_in.digest == digest_of(genes):
            parts["all_genes"] = genes
        return Programs(**parts, var=var, genes=genes)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Programs(Model):
    """A fitted model with the names of its features, and without any observation.

    `get.programs` gives one. `tl.project`, `tl.match_components` and `tl.meta_components` take it wherever
    they take a fit.

    Attributes
    ----------
    table
        A row for each component, with its statistics and its verdict.
    var
        A row for each feature, indexed by its name.
    signatures
        Features × components.
    support
        From `tl.consensus_programs`: in how many studies each gene is in each program's module.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> programs = omica.get.programs(first, "reliable")
    >>> omica.tl.project(second, programs)
    """

    var: pd.DataFrame
    #: A row for each row of `var`.
    genes: GeneTable

    def __repr__(self) -> str:
        return f"Programs({len(self.table)} components × {len(self.var):,} features)"

    @property
    def signatures(self) -> pd.DataFrame:
        return pd.DataFrame(self.genes.signatures, self.var.index, self.table.index)

    @property
    def support(self) -> pd.DataFrame | None:
        if self.genes.support is None:
            return None
        return pd.DataFrame(self.genes.support, self.var.index, self.table.index)

    @property
    def has_spectra(self) -> bool:
        """Whether `tl.usage` can take it as a reference."""
        return self.genes.spectra is not None

    def reference(self, number: int, genes: GeneTable) -> Reference:
        """The units of one modality, for new data whose columns are these `genes` of the model."""
        modality = self.modalities[number]
        assert modality.appearance is not None
        return Reference(
            units=modality.preparation.units,
            appearance=modality.appearance,
            known=genes.modality == number,
            fitted=genes.fitted,
            in_total=genes.in_total,
            mean=genes.mean,
            std=genes.std,
            scale=genes.scale,
            unlogged_mean=genes.unlogged_mean,
            unlogged_sum=float(
                np.nansum(self.genes.unlogged_mean[(self.genes.modality == number) & self.genes.in_total])
            ),
        )
