"""Prepared modalities as one weighted matrix, and its fit in terms of each modality."""

from __future__ import annotations

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from .._checks import check_memory
from .._judge.layered import Layered
from .._matrix import as_matrix, dense_array, float_dtype
from .._prepare.complete import Completed, check_fillable, complete
from .._prepare.record import Preparation
from .._prepare.standardize import Standardized, standardize
from .._stored import GeneTable, Params
from .._whiten.components import Components
from .._workers import Workers
from ._gene_table import fitted_genes, with_other_genes
from ._modalities import Modality, in_modality

#: The joined matrix, a modality on its way into it, and the squares that the noise test holds.
_COPIES = 3


def _root_mean_variance(data: Standardized) -> float:
    return float(np.sqrt(data.variance[data.varies].mean()))


class Joined:
    """Each modality is divided by its weight, which gives its features a mean variance of 1."""

    #: Transforms and masks belong to the single modalities.
    transform = mask_column = None

    def __init__(self, modalities: list[Modality], n_obs: int, scale: bool | str, workers: Workers) -> None:
        self.modalities, self._workers = modalities, workers
        ends = np.cumsum([0, *(part.prepared.mask.sum() for part in modalities)])
        self._layers = tuple(map(slice, ends[:-1], ends[1:]))
        self._weights: list[float] = []
        self._units, self._scale, self._natural_scale = np.empty((3, ends[-1]))
        dtype = np.result_type(*(float_dtype(part.prepared.rows.dtype) for part in modalities))
        check_memory(
            _COPIES * n_obs * ends[-1] * dtype.itemsize,
            f"Joining the modalities into a dense {n_obs:,} × {ends[-1]:,} matrix",
            "Fit fewer features with n_top_genes=, or fewer observations.",
        )
        values = np.full((n_obs, ends[-1]), np.nan, dtype)
        for part, layer in zip(modalities, self._layers, strict=True):
            values[part.rows, layer] = self._weigh(part, layer, scale)
        self._completed: Completed | None = None
        if np.isnan(values.sum()):
            check_fillable(values, [])
            self._completed = complete(values, self._layers)
        matrix = as_matrix(values, workers) if self._completed is None else self._completed.matrix(workers)
        cells = any(part.prepared.preparation.cells for part in modalities)
        self.preparation = Preparation("log", cells=cells)
        plain = standardize(matrix, workers)
        self.data = Layered(
            **{part.name: getattr(plain, part.name) for part in fields(plain)}, layers=self._layers
        )
        self.data = replace(
            self.data,
            scale=self._scale / self._units,
            natural_scale=self._natural_scale,
            cells=cells,
            level=plain.moments.mean,
            level_is_mean=True,
        )

    def _weigh(self, part: Modality, layer: slice, scale: bool | str) -> np.ndarray:
        """The modality's values, in a unit that does not depend on the one that they came in."""
        try:
            own = part.prepared.standardized(scale, self._workers, whitening=False)
        except ValueError as error:
            raise in_modality(part.name, error) from None
        unit, weight = _root_mean_variance(own.in_natural_scale()), _root_mean_variance(own)
        self._weights.append(weight)
        self._units[layer], self._scale[layer] = unit, own.scale * weight
        self._natural_scale[layer] = own.natural_scale
        gapped = part.prepared.gapped
        return (dense_array(own.rows(own.n_obs)) if gapped is None else gapped) / unit

    @property
    def own_genes(self) -> np.ndarray:
        """For each feature of the MuData, its row in `gene_table`."""
        return np.argsort(np.concatenate([part.columns for part in self.modalities]))

    def gene_table(self, params: Params, found: Components, batches: np.ndarray | None) -> GeneTable:
        """One modality after another, with means and spreads in its own prepared units."""
        joint = fitted_genes(self.data, found, self._completed)
        joint = replace(joint, mean=joint.mean * self._units, std=joint.std * self._units, scale=self._scale)
        tables = [
            with_other_genes(
                joint.take(np.arange(layer.start, layer.stop)),
                part.prepared,
                params,
                replace(found, sources=found.sources[part.rows]),
                None if batches is None else batches[part.rows],
                self._workers,
                weight,
            )
            for part, layer, weight in zip(self.modalities, self._layers, self._weights, strict=True)
        ]
        names = [column.name for column in fields(GeneTable)]
        return GeneTable(**{name: np.concatenate([getattr(own, name) for own in tables]) for name in names})

    def summary(self) -> pd.DataFrame:
        rows = [
            {
                "n_obs": len(part.rows),
                "n_features": len(part.columns),
                "n_fitted": int(self.data.varies[layer].sum()),
                "values": part.prepared.preparation.kind,
                "layer": part.prepared.source.layer or "",
                "weight": weight,
                "preparation": part.prepared.preparation.description,
            }
            for part, layer, weight in zip(self.modalities, self._layers, self._weights, strict=True)
        ]
        return pd.DataFrame(rows, [part.name for part in self.modalities])

    def variance_shares(self, found: Components) -> np.ndarray:
        """Components × modalities. These are Pratt's shares, which add up although sources correlate."""
        genes = fitted_genes(self.data, found, self._completed)
        explained = (found.signatures + found.offsets) * found.covariances * genes.fitted[:, None]
        variance = (genes.std / genes.scale) ** 2 * genes.fitted
        shares = [explained[layer].sum(axis=0) / variance[layer].sum() for layer in self._layers]
        return np.column_stack(shares).clip(0, 1)
