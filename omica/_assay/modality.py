"""Preparing one matrix: select its assay, transform it, and choose the features to fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import one_of, positive_integer
from .._containers import Default, Slot
from .._log import logger
from .._matrix import Transform, is_in_memory, transformed
from .._matrix.standardized import check_size
from .._workers import Workers
from .base import Assay
from .complete import check_fillable, seen_enough, with_gaps
from .detect import guess_cells, guess_kind
from .features import Candidates
from .kinds import ASSAYS
from .look import Look, peek, peeked_rows
from .marked import marked_features, mask_column
from .preparation import Preparation


@dataclass(frozen=True)
class Wishes:
    """The arguments of `tl.ica` that concern one modality."""

    values: str = "auto"
    observations: str = "auto"
    mask_var: Any = Default.HIGHLY_VARIABLE
    n_top_genes: int | None = None

    def __post_init__(self) -> None:
        one_of("values", self.values, ("auto", *ASSAYS))
        one_of("observations", self.observations, ("auto", "cells", "samples"))
        if self.n_top_genes not in (None, 0):
            positive_integer("n_top_genes", self.n_top_genes)
        if self.n_top_genes is not None and self.mask_var is not Default.HIGHLY_VARIABLE:
            raise ValueError("mask_var and n_top_genes both choose the genes. Pass only one of them.")


@dataclass(frozen=True)
class Modality:
    """A matrix, the way to its prepared values, and the features to fit."""

    slot: Slot
    preparation: Preparation
    transform: Transform | None
    mask: np.ndarray
    #: The column of `var` that the mask came from.
    mask_column: str | None
    #: A few prepared rows, over all features.
    peeked: Any
    #: The prepared values of the features to fit, if they have gaps.
    gapped: np.ndarray | None

    @property
    def assay(self) -> Assay:
        return ASSAYS[self.preparation.kind]


def recognise(slot: Slot, look: Look, wishes: Wishes) -> tuple[Assay, bool]:
    """The assay, and whether the observations are cells. What the user has said goes before any guess."""
    kind = wishes.values
    if kind == "auto":
        kind = guess_kind(look, is_in_memory(slot.values))
    assay = ASSAYS[kind]
    if wishes.observations != "auto":
        return assay, wishes.observations == "cells"
    has_positions = "spatial" in slot.part.adata.obsm
    return assay, assay.can_be_cells and guess_cells(look, slot.values.shape[0], has_positions)


def _without_rarely_seen(
    slot: Slot, chosen: np.ndarray, gapped: np.ndarray
) -> tuple[np.ndarray, np.ndarray, str]:
    """A smaller mask, its part of the `gapped` values, and a sentence on the gaps."""
    enough = seen_enough(gapped)
    if not enough.any():
        raise ValueError("No gene is seen in enough observations to be fitted. Check the matrix.")
    mask = chosen.copy()
    mask[chosen] = enough
    text = f"Of the values, {np.isnan(gapped).mean():.1%} are missing, and were estimated with the fit."
    if not enough.all():
        text += f" The {(~enough).sum():,} genes that are seen too rarely were left out."
    gapped = gapped[:, enough]
    check_fillable(gapped, list(slot.var.index[mask]))
    return mask, gapped, text


def prepare_modality(slot: Slot, wishes: Wishes, batches: np.ndarray | None, workers: Workers) -> Modality:
    values = slot.values
    check_size(values.shape)
    chosen, column = None, None
    if wishes.n_top_genes is None:
        chosen = marked_features(slot, wishes.mask_var)
        column = mask_column(slot, wishes.mask_var)

    rows = peek(values, workers)
    look = Look(rows)
    assay, cells = recognise(slot, look, wishes)
    plan = assay.plan(values, look, workers)
    if chosen is None:
        chosen = assay.choose_features(Candidates(values, plan, cells, batches, workers), wishes.n_top_genes)
    mask, gaps = chosen.mask, ""
    gapped = with_gaps(values, mask, plan.transform)
    if gapped is not None:
        mask, gapped, gaps = _without_rarely_seen(slot, mask, gapped)

    verb = "look like" if wishes.values == "auto" else "were declared as"
    steps = f"The values {verb} {plan.called or assay.called}, so {plan.done}"
    preparation = Preparation(assay.name, plan.units, cells, steps, chosen.description, gaps)
    logger.info("%s", preparation.description)
    peeked = transformed(rows, plan.transform, peeked_rows(*values.shape))
    return Modality(slot, preparation, plan.transform, mask, column, peeked, gapped)
