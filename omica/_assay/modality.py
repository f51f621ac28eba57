"""Preparing one matrix: select its assay, transform it, and choose the features to fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import one_of, positive_integer
from .._containers import Default, Slot
from .._log import logger
from .._matrix import Transform, as_matrix, is_in_memory, take_genes, transformed
from .._matrix.sampling import rows_for_choice
from .._workers import Workers
from .base import Assay
from .complete import check_fillable, seen_enough, with_gaps
from .declared import (
    are_markers_of_cells,
    are_metabolites,
    declared_by_format,
    declared_kind,
    declared_log_base,
    is_pseudobulk,
)
from .detect import LONG_TAIL, guess_kind
from .features import Candidates
from .kinds import ASSAYS
from .look import Look, MixedRows, peek, peeked_rows
from .marked import marked_features, mask_column
from .observations import FEWEST_CELLS, Observations, guess_observations
from .own import own_features
from .preparation import Given, Preparation
from .small_groups import Mixed, mix_small_groups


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
    #: The features that are of the assay, and those that an observation's size was summed over.
    own: np.ndarray
    in_total: np.ndarray
    #: The column of `var` that the mask came from.
    mask_column: str | None
    #: A few prepared rows, over all features.
    peeked: Any
    #: The prepared values of the features to fit, if they have gaps or are `mixed`.
    gapped: np.ndarray | None
    #: For sums of cells: the values that are fitted in place of the stored ones.
    mixed: Mixed | None

    @property
    def assay(self) -> Assay:
        return ASSAYS[self.preparation.kind]


def _kind_of(slot: Slot, own: np.ndarray, look: Look) -> str:
    if look.mixes_counts_and_logs:
        raise MixedRows
    declared = declared_by_format(slot, look) or declared_kind(slot.var[own], look)
    if declared is not None:
        return declared
    if declared_log_base(slot, look) is not None and look.tail < LONG_TAIL:
        return "log"
    return guess_kind(look, slot.values.shape[0])


def _observations_of(slot: Slot, assay: Assay, look: Look) -> Observations:
    n_obs = slot.values.shape[0]
    if is_pseudobulk(slot) or not assay.can_be_cells:
        return "samples"
    is_likely = "spatial" in slot.part.adata.obsm or (assay.usually_cells and look.has_zeros)
    if assay.name == "cytometry" or is_likely:
        return "cells" if n_obs >= FEWEST_CELLS else "unclear"
    raw = slot.part.adata.raw
    if look.negative_share and raw is not None and raw.X is not None:
        # Regression and scaling hide the zeros of cells, but scanpy keeps the earlier values in `raw`.
        of_raw = guess_observations(Look(peek(raw.X, Workers())), n_obs, "log")
        if of_raw == "cells":
            return of_raw
    guessed = guess_observations(look, n_obs, assay.name)
    if guessed == "samples" and n_obs >= FEWEST_CELLS and are_markers_of_cells(slot.var):
        return "unclear"
    return guessed


def recognise(slot: Slot, own: np.ndarray, look: Look, wishes: Wishes) -> tuple[Assay, str]:
    """The assay and the kind of observation: as the user says, or the file, or by a guess."""
    assay = ASSAYS[_kind_of(slot, own, look) if wishes.values == "auto" else wishes.values]
    if wishes.observations != "auto":
        return assay, wishes.observations
    return assay, _observations_of(slot, assay, look)


def _without_rarely_seen(
    slot: Slot, chosen: np.ndarray, gapped: np.ndarray
) -> tuple[np.ndarray, np.ndarray, str]:
    """A smaller mask, its part of the `gapped` values, and a sentence on the gaps."""
    enough = seen_enough(gapped)
    if not enough.any():
        raise ValueError("No gene is seen in enough observations to be fitted. Check the matrix.")
    mask = chosen.copy()
    mask[chosen] = enough
    gapped = gapped.compress(enough, axis=1)
    text = (
        f"Of the fitted values, {np.isnan(gapped).mean():.1%} were missing, and were estimated with the fit."
    )
    if not enough.all():
        text = f"The {(~enough).sum():,} features that are seen too rarely were left out. {text}"
    check_fillable(gapped, list(slot.var.index[mask]))
    return mask, gapped, text


def prepare_modality(slot: Slot, wishes: Wishes, batches: np.ndarray | None, workers: Workers) -> Modality:
    values = slot.values
    chosen, column = None, None
    if wishes.n_top_genes is None:
        chosen = marked_features(slot, wishes.mask_var)
        column = mask_column(slot, wishes.mask_var)

    rows = peek(values, workers)
    own, left_out = own_features(slot.var)
    look = Look(take_genes(rows, own))
    assay, observations = recognise(slot, own, look, wishes)
    cells = observations == "cells"
    stored = as_matrix(values, workers, own, in_tiles=True)
    if chosen is None and not is_in_memory(values):
        stored.plan_first_pass(rows_for_choice(*stored.shape), whitening=False)
    plan = assay.plan(Given(values, look, cells, own, stored, workers))
    mixed = None
    are_counts = assay.name == "counts" and look.is_whole and not look.has_gaps
    if is_pseudobulk(slot) and are_counts and plan.transform is not None:
        mixed = mix_small_groups(slot, plan.transform, workers)
        plan = replace(plan, done=f"{plan.done} Small groups of cells were given less weight.")
    if chosen is None:
        candidates = Candidates(stored, plan, cells, batches, take_genes(rows, own), assay.features, workers)
        if mixed is not None:
            stored = as_matrix(mixed.values, workers, own)
            candidates = replace(candidates, stored=stored, plan=replace(plan, transform=None))
        chosen = assay.choose_features(candidates, wishes.n_top_genes)
        mask = own.copy()
        mask[own] = chosen.mask
    elif wishes.mask_var is Default.HIGHLY_VARIABLE and (chosen.mask & own).any():
        mask = chosen.mask & own
    else:
        # What the user asks for by name is fitted, whatever its type.
        mask = chosen.mask
        own, left_out = own | mask, left_out * (not (mask & ~own).any())
    gaps = ""
    gapped = with_gaps(values, mask, plan.transform)
    if gapped is not None:
        mask, gapped, gaps = _without_rarely_seen(slot, mask, gapped)
    if mixed is not None:
        gapped = mixed.values[:, mask]

    verb = "look like" if wishes.values == "auto" else "were declared as"
    called = plan.called or assay.called
    steps = f"The values {verb} {called}, so {plan.done}"
    genes = f"{left_out} {chosen.description}".strip()
    metabolites = not cells and assay.name != "scaled" and are_metabolites(slot.var)
    preparation = Preparation(
        assay.name,
        plan.units,
        cells,
        steps,
        genes,
        gaps,
        may_be_cells=observations == "unclear",
        metabolites=metabolites,
        called=called,
        done=plan.done,
    )
    logger.info("%s", preparation.description)
    if cells and wishes.observations == "auto":
        logger.info(
            "The observations were taken for cells. If they are samples, pass observations='samples'."
        )
    if preparation.may_be_cells:
        logger.info("The observations were fitted as samples. If they are cells, pass observations='cells'.")
    peeked = transformed(rows, plan.transform, peeked_rows(*values.shape))
    in_total = own if plan.in_total is None else plan.in_total
    return Modality(slot, preparation, plan.transform, mask, own, in_total, column, peeked, gapped, mixed)
