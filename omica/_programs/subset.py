"""A model apart from its AnnData, with some or all of its components."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

import numpy as np

from .genes import GeneTable
from .model import Programs


def _columns(genes: GeneTable, chosen: np.ndarray) -> GeneTable:
    return replace(
        genes,
        signatures=genes.signatures[:, chosen],
        unmixing=genes.unmixing[:, chosen],
        covariances=genes.covariances[:, chosen],
        spectra=None if genes.spectra is None else genes.spectra[:, chosen],
    )


def standing_alone(programs: Programs, chosen: np.ndarray) -> Programs:
    """A copy with the components at these positions. Of `var` it keeps the columns that can name genes."""
    if not len(chosen):
        raise ValueError("No component was chosen. Choose others, or all with components=None.")
    names = programs.table.index[chosen]
    square = np.ix_(chosen, chosen)
    alignment, shares = programs.alignment, programs.variance_by_modality
    subset = replace(
        programs,
        params=replace(programs.params, n_comps=len(chosen), w_init=None),
        table=programs.table.iloc[chosen],
        labels={name: label for name, label in programs.labels.items() if name in names},
        var=programs.var.select_dtypes(exclude=["floating", "bool"]),
        genes=_columns(programs.genes, chosen),
        all_genes=_columns(programs.all_genes, chosen),
        overlap=programs.overlap[square],
        offsets=programs.offsets[chosen],
        response=programs.response[square],
        unmixing_norms=programs.unmixing_norms[chosen],
        alignment=None if alignment is None else alignment.mapped(np.eye(len(programs.table))[:, chosen]),
        variance_by_modality=None if shares is None else shares[chosen],
    )
    return deepcopy(subset)
