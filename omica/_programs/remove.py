"""The fitted values of a stored matrix, and what is left of them without some components."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._assay.look import peek, peeked_rows
from .._log import warn
from .._matrix import Transform, as_matrix, subtract_product, transformed
from .._workers import Workers, slices
from .extend import scale_of_others
from .genes import GeneTable
from .model import Programs
from .project import Query, conversion
from .regression import regress_genes
from .scoring import Origin

#: Sources count as the same within these bounds, which saving as float32 keeps to.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-3, 0.01


class NotTheFittedValues(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The data no longer gives the stored sources: it was scaled or otherwise changed, or lost fitted "
            "genes, after the fit. Pass the layer that holds the fitted values, or run omica.tl.ica again."
        )


@dataclass(frozen=True)
class Scored:
    """A matrix whose observations have sources already."""

    programs: Programs
    query: Query
    origin: Origin
    #: Of the matrix's own rows.
    sources: np.ndarray
    projected: bool

    def _gives_sources(self, values: Any, transform: Transform | None, rows: Any, workers: Workers) -> bool:
        genes = self.query.genes
        stored = (self.sources if self.origin.check is None else self.origin.check)[rows]
        scoring = genes.scoring.part(sources=slice(stored.shape[1]))
        again = scoring.plain_sources(values, genes.fitted, transform, workers)
        pieces = slices(len(stored), 8192)
        return all(np.allclose(again[at], stored[at], _RELATIVE_ERROR, _ABSOLUTE_ERROR) for at in pieces)

    def _few_rows_agree(self, transform: Transform | None, workers: Workers) -> bool:
        values = self.query.slot.values
        rows = peeked_rows(*values.shape)
        return self._gives_sources(transformed(peek(values, workers), transform, rows), None, rows, workers)

    def transform(self, workers: Workers) -> Transform | None:
        """What turns the matrix into the fitted values: the recorded transform.

        A matrix that was changed since, as by normalising it, is new data to the model, and is converted as
        for a projection.
        """
        if not self.query.genes.fitted.any():
            raise NotTheFittedValues
        if self._few_rows_agree(self.origin.transform, workers):
            return self.origin.transform
        converted = conversion(self.programs, self.query, workers)
        if not self._few_rows_agree(converted, workers):
            raise NotTheFittedValues
        return converted

    def transform_of_single_genes(self, workers: Workers) -> Transform | None:
        """As `transform`, but also where fitted genes were dropped, so that the sources cannot confirm it."""
        try:
            return self.transform(workers)
        except NotTheFittedValues:
            are_raw = conversion(self.programs, self.query, workers) is not None
            return self.origin.transform if are_raw else None

    def own_features(self) -> tuple[Any, GeneTable]:
        """The values and the model's entries for the AnnData's own features, of which `raw` has more."""
        slot, genes = self.query.slot, self.query.genes
        if not slot.use_raw:
            return slot.values, genes
        if (slot.own_columns < 0).any():
            raise ValueError(
                "adata has genes that adata.raw lacks, so they have no fitted values. Drop them."
            )
        return slot.values[:, slot.own_columns], genes.take(slot.own_columns)

    def without(self, components: np.ndarray, workers: Workers) -> Any:
        """The prepared values, less what the components at these positions add to them."""
        transform = self.transform(workers)
        if not self._gives_sources(self.query.slot.values, transform, slice(None), workers):
            raise NotTheFittedValues
        values, genes = self.own_features()
        slopes = self._slopes_of_all(values, genes, transform, workers)
        return subtract_product(
            values, transform, self.sources[:, components], slopes[:, components], workers
        )

    def _slopes_of_all(
        self, values: Any, genes: GeneTable, transform: Transform | None, workers: Workers
    ) -> np.ndarray:
        """Genes that the fit never saw get their slopes now, as `extend_signatures` would have given them."""
        programs, modality = self.programs, self.programs.modalities[self.query.number]
        slopes = genes.slopes
        unseen = ~genes.estimated & np.isnan(genes.std)
        if not unseen.any():
            return slopes
        if programs.params.extend_signatures:
            if self.projected:
                warn(
                    f"The reference has no weights for {unseen.sum():,} genes, so they are left as they are."
                )
            return slopes
        if programs.params.batch_key is not None:
            raise ValueError(
                "The genes outside the fit have no stored weights, and their batch effects would enter new "
                "ones. Keep only the fitted genes, or fit with extend_signatures=True."
            )
        if len(self.sources) != modality.n_obs and not self.projected:
            raise ValueError(
                "The genes outside the fit have no stored weights, and a part of the observations would give "
                "other ones. Remove the components before you subset, or fit with extend_signatures=True."
            )
        rest = regress_genes(
            as_matrix(values, workers, transform=transform, in_tiles=True), self.sources, workers
        )
        # The other genes lose as much to the centring of a signature as the fitted ones did.
        lost = (rest.slopes - slopes)[genes.fitted] / genes.scale[genes.fitted, None]
        is_centred = programs.params.independent == "var" and not programs.one_sided
        scale = scale_of_others(rest.std, genes, programs.params.scale, modality.weight)
        found = rest.slopes - np.outer(scale, lost.mean(axis=0) * is_centred)
        return np.where((unseen & rest.estimated)[:, None], found, slopes)
