"""The parts of a result that follow the observations or the genes: those in `obsm`, `varm` and `var`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from .._containers import Slot, is_mudata
from .._fit.outliers import Outliers
from .._programs.genes import ABSENT, GeneTable
from .._programs.scoring import Origin, Scores
from .format import GENE_COLUMNS, GENE_MATRICES
from .keys import Keys

#: Columns of `var` that a result can do without.
_OPTIONAL = ("unlogged_mean", "observed", "in_total")


@dataclass(frozen=True)
class Slots:
    """`obsm[keys.origin]` holds each observation's `fit_id`, and then for each modality two columns.

    They are the factor of its transform and its check (see `Origin`), or NaN where there is none.
    """

    adata: AnnData
    keys: Keys
    n_comps: int

    def _array(self, slot: str, name: str) -> np.ndarray:
        if name not in getattr(self.adata, slot):
            raise KeyError(f"{slot}[{name!r}] is missing from the ICA result. Run omica.tl.ica again.")
        return np.asarray(getattr(self.adata, slot)[name])

    def per_component(self, slot: str, name: str) -> np.ndarray:
        values = self._array(slot, name)
        if values.shape[1:] != (self.n_comps,):
            raise ValueError(
                f"{slot}[{name!r}] has shape {values.shape}, but the ICA result has {self.n_comps} "
                "components. It was changed after the fit. Run omica.tl.ica again."
            )
        return values

    def sources(self) -> np.ndarray:
        return self.per_component("obsm", self.keys.sources)

    def _column(self, name: str) -> np.ndarray:
        if name in _OPTIONAL and self.keys.column(name) not in self.adata.var:
            return np.full(self.adata.n_vars, ABSENT[name])
        values = self._array("var", self.keys.column(name))
        if ABSENT[name] is True:
            return np.asarray(values != 0)
        if ABSENT[name] is False:
            # An outer join with other data leaves NaN for the genes that it adds.
            return np.asarray(values == 1)
        return values.astype(np.float64)

    def genes(self, overlap: np.ndarray, offsets: np.ndarray) -> GeneTable:
        """Of an AnnData. Without stored covariances, they follow from the model's `overlap` and `offsets`."""
        signatures = self.per_component("varm", self.keys.signatures)
        if self.keys.covariances in self.adata.varm:
            covariances = self.per_component("varm", self.keys.covariances)
        else:
            covariances = (signatures + offsets) @ overlap
        return GeneTable(
            **{name: self._column(name) for name in GENE_COLUMNS},
            signatures=signatures,
            unmixing=self.per_component("varm", self.keys.unmixing),
            covariances=covariances,
            modality=np.zeros(self.adata.n_vars, int),
            spectra=self.adata.varm.get(self.keys.spectra),
            count_std=self._column("count_std") if self.keys.column("count_std") in self.adata.var else None,
            batch_axes=self.adata.varm.get(self.keys.batch_axes),
        )

    def features(self, columns: dict[str, np.ndarray]) -> GeneTable:
        """Of a MuData, whose `columns` are as they were at the fit."""
        places = self.places()
        table = {name: values[places] for name, values in columns.items()}
        for name in GENE_MATRICES:
            table[name] = self.per_component("varm", getattr(self.keys, name))
        genes = GeneTable(**table, batch_axes=self.adata.varm.get(self.keys.batch_axes))
        return genes.take(np.where(places < 0, -1, np.arange(len(places))))

    def places(self) -> np.ndarray:
        """Where each feature of a MuData was at the fit, or −1 if it was added since."""
        return np.nan_to_num(self._array("varm", self.keys.origin).ravel(), nan=-1).astype(int)

    def fit_ids(self) -> np.ndarray | None:
        if self.keys.origin not in self.adata.obsm:
            return None
        return self._array("obsm", self.keys.origin)[:, 0]

    def outliers(self) -> Outliers | None:
        if self.keys.outliers not in self.adata.obsm:
            return None
        stands_apart, residual, component = self._array("obsm", self.keys.outliers).T
        return Outliers(stands_apart == 1, residual, np.nan_to_num(component, nan=-1).astype(int))

    def positions_changed(self) -> bool:
        """Since `tl.spatial` ran. It keeps a copy, because a digest could not vouch for a subset."""
        obsm = self.adata.obsm
        if self.keys.positions not in obsm or "spatial" not in obsm:
            return False
        now = np.asarray(obsm["spatial"], float).astype(np.float32)
        return not np.array_equal(obsm[self.keys.positions], now, equal_nan=True)

    def factor_and_check(self, number: int, rows: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
        """For these rows of one modality."""
        if self.keys.origin not in self.adata.obsm:
            return None, None
        origin = self._array("obsm", self.keys.origin)[rows]
        factor, check = origin[:, 1 + 2 * number], origin[:, 2 + 2 * number, None]
        return None if np.isnan(factor).any() else factor, None if np.isnan(check).any() else check

    def write(
        self, scores: Scores, inputs: dict[int, Slot], fit_id: int, genes: GeneTable, places: np.ndarray
    ) -> None:
        """`inputs` were scored, by the number of their modality. `places` are `var`'s rows in `genes`."""
        adata, keys = self.adata, self.keys
        origin = np.full((adata.n_obs, 3 + 2 * max(inputs)), np.nan)
        origin[:, 0] = fit_id
        for (number, slot), found in zip(inputs.items(), scores.origins, strict=True):
            _write_origin(origin[:, 1 + 2 * number : 3 + 2 * number], slot.part.rows, found)
        adata.obsm[keys.sources] = scores.sources
        adata.obsm[keys.origin] = origin
        if scores.shifts is not None:
            adata.obsm[keys.shifts] = scores.shifts
        if scores.outliers is not None:
            outliers = scores.outliers
            adata.obsm[keys.outliers] = np.c_[outliers.stands_apart, outliers.residual, outliers.component]
        if scores.residuals is not None:
            adata.obs[keys.column("residual")] = scores.residuals
        own = genes.take(places)
        adata.varm[keys.signatures] = own.signatures
        adata.varm[keys.unmixing] = own.unmixing
        adata.varm[keys.covariances] = own.covariances
        if own.spectra is not None:
            adata.varm[keys.spectra] = own.spectra
        if own.batch_axes is not None:
            adata.varm[keys.batch_axes] = own.batch_axes
        if own.count_std is not None:
            adata.var[keys.column("count_std")] = own.count_std
        for name in GENE_COLUMNS:
            adata.var[keys.column(name)] = getattr(own, name)
        if is_mudata(adata):
            # mudata replaces the columns of its `var` by those of the modalities' own fits.
            adata.varm[keys.origin] = places[:, None].astype(np.float64)


def _write_origin(columns: np.ndarray, rows: Any, origin: Origin) -> None:
    if origin.transform is not None:
        columns[rows, 0] = origin.transform.factor
    if origin.check is not None:
        columns[rows, 1] = origin.check[:, 0]


def erase(adata: AnnData, keys: Keys) -> None:
    activities = [keys.sources, keys.reliable, keys.usage, keys.smooth]
    for slot, names in [
        (adata.obsm, [*activities, keys.origin, keys.positions, keys.shifts, keys.outliers]),
        (adata.obs, [keys.column("residual")]),
        (adata.varm, [keys.signatures, keys.unmixing, keys.covariances, keys.origin, keys.spectra]),
        (adata.varm, [keys.batch_axes]),
        (adata.uns, [keys.uns]),
        (adata.var, [keys.column(name) for name in (*GENE_COLUMNS, "count_std")]),
    ]:
        for name in names:
            if name in slot:
                del slot[name]
