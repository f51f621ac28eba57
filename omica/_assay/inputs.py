"""From an AnnData or a MuData, and the arguments of `tl.ica`, to its prepared modalities."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from .._containers import MuData, Part, Slot, parts_of, slot_of
from .._containers.parts import for_each_part
from .._log import logger
from .._matrix import take_genes
from .._matrix.standardized import check_size
from .._names import listed
from .._workers import Workers
from .look import Look, peek
from .modality import Modality, Wishes, prepare_modality, recognise
from .own import own_features


def measured_rows(slot: Slot) -> Slot:
    """In a MuData, a row of nothing but NaN is another way to say that a sample lacks the modality."""
    if isinstance(slot.part.rows, slice) or not isinstance(slot.values, np.ndarray):
        return slot
    measured = np.asarray(~np.isnan(slot.values).all(axis=1))
    if measured.all():
        return slot
    part = replace(slot.part, rows=slot.part.rows[measured])
    return replace(slot, part=part, values=slot.values[measured], measured=measured)


def check_all_measured(whole: AnnData | MuData, slots: list[Slot]) -> np.ndarray:
    """The number of modalities that each observation has."""
    counts = np.zeros(whole.n_obs, np.int8)
    for slot in slots:
        counts[slot.part.rows] += 1
    if not counts.all():
        raise ValueError(
            f"No modality has values for {listed(whole.obs_names[counts == 0], 3)}. Leave such observations "
            "out, or call mdata.update() if the modalities were filtered."
        )
    return counts


def slots_to_fit(whole: AnnData | MuData, layer: Any, use_raw: bool) -> list[Slot]:
    parts = parts_of(whole)
    slots = []
    for part, own_layer in zip(parts, for_each_part(parts, "layer", layer, None), strict=True):
        with part.named_in_errors():
            slots.append(measured_rows(slot_of(part, own_layer, use_raw)))
    counts = check_all_measured(whole, slots)
    for slot in slots:
        if len(slots) > 1 and (counts[slot.part.rows] == 1).all():
            raise ValueError(
                f"The modality {slot.part.name!r} shares no observation with the others. It has "
                f"{listed(whole.obs_names[slot.part.rows], 2)}. Give each sample the same name in all "
                "modalities."
            )
    return slots


def _own_mask(whole: AnnData | MuData, part: Part, mask_var: Any) -> Any:
    """A mask over all the features of a MuData is cut down to those of the modality."""
    if part.adata is whole:
        return mask_var
    if isinstance(mask_var, str) and mask_var in whole.var and mask_var not in part.adata.var:
        mask_var = whole.var[mask_var]
    if np.shape(mask_var) == (whole.n_vars,):
        return np.asarray(mask_var)[part.columns]
    return mask_var


def prepare_modalities(
    whole: AnnData | MuData, slots: list[Slot], batches: np.ndarray | None, workers: Workers, **wishes: Any
) -> list[Modality]:
    """`wishes` are the fields of `Wishes`. Each is one value for all modalities, or a dict by modality."""
    parts = [slot.part for slot in slots]
    by_part = {
        name: for_each_part(parts, name, given, getattr(Wishes, name)) for name, given in wishes.items()
    }
    modalities = []
    for number, slot in enumerate(slots):
        own = {name: given[number] for name, given in by_part.items()}
        own["mask_var"] = _own_mask(whole, slot.part, own["mask_var"])
        own_batches = None if batches is None else batches[slot.part.rows]
        if slot.part.name:
            logger.info("Preparing the modality %r.", slot.part.name)
        with slot.part.named_in_errors():
            check_size(slot.values.shape)
            modalities.append(prepare_modality(slot, Wishes(**own), own_batches, workers))
    return modalities


def kind_of_observations(whole: AnnData | MuData, values: Any, observations: str) -> str:
    """What a fit of `X` with these arguments would take them for."""
    slots = slots_to_fit(whole, None, False)
    found = set()
    for slot, kind in zip(
        slots, for_each_part([slot.part for slot in slots], "values", values, "auto"), strict=True
    ):
        own = own_features(slot.var)[0]
        look = Look(take_genes(peek(slot.values, Workers()), own))
        found.add(recognise(slot, own, look, Wishes(kind, observations))[1])
    return next(kind for kind in ("cells", "unclear", "samples") if kind in found)
