"""From a MuData and the arguments of `tl.ica` to its modalities, each prepared on its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from .._log import logger
from .._names import listed
from .._stored.modalities import MuData, out_of_date, places_in
from .._workers import Workers
from ._input import Default, Prepared, prepare, source_of

#: What a modality gets that a dict leaves out.
_DEFAULTS = {"values": "auto", "layer": None, "mask_var": Default.HIGHLY_VARIABLE, "n_top_genes": None}


@dataclass(frozen=True)
class Modality:
    name: str
    prepared: Prepared
    #: Where its observations and its features are in the MuData.
    rows: np.ndarray
    columns: np.ndarray


def _check_structure(mdata: MuData) -> None:
    if not mdata.mod or mdata.axis != 0 or not all(isinstance(part, AnnData) for part in mdata.mod.values()):
        raise ValueError(
            "The MuData must hold AnnData objects that share observations (axis=0). Join datasets that "
            "share features with anndata.concat, and pass batch_key=."
        )


def _by_modality(mdata: MuData, argument: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(mdata.mod, given)
    if unknown := [name for name in given if name not in mdata.mod]:
        raise KeyError(f"{argument} names {listed(unknown)}, but the modalities are {list(mdata.mod)}.")
    return {name: given.get(name, _DEFAULTS[argument]) for name in mdata.mod}


def _joint_places(mdata: MuData, name: str, axis: str) -> np.ndarray:
    places = places_in(mdata, name, axis)
    held = np.flatnonzero(places >= 0)
    if len(held) != len(getattr(mdata.mod[name], axis)):
        raise out_of_date(name)
    return held[np.argsort(places[held])]


def _own_mask(mdata: MuData, adata: AnnData, mask_var: Any, columns: np.ndarray) -> Any:
    """A mask over all the features of the MuData is cut down to those of the modality."""
    if isinstance(mask_var, str) and mask_var in mdata.var and mask_var not in adata.var:
        mask_var = mdata.var[mask_var]
    return np.asarray(mask_var)[columns] if np.shape(mask_var) == (mdata.n_vars,) else mask_var


def _prepare_one(
    mdata: MuData, name: str, options: dict[str, Any], batches: np.ndarray | None, workers: Workers
) -> Modality:
    adata, rows, columns = (
        mdata.mod[name],
        _joint_places(mdata, name, "obs"),
        _joint_places(mdata, name, "var"),
    )
    logger.info("Preparing the modality %r.", name)
    source = source_of(adata, options["layer"])
    # A row of nothing but NaN is another way to say that a sample lacks the modality.
    if isinstance(source.values, np.ndarray) and not (kept := ~np.isnan(source.values).all(axis=1)).all():
        adata, rows = adata[kept].copy(), rows[kept]
        source = source_of(adata, options["layer"])
    mask_var = _own_mask(mdata, adata, options["mask_var"], columns)
    own_batches = None if batches is None else batches[rows]
    prepared = prepare(
        adata, source, options["values"], mask_var, options["n_top_genes"], workers, own_batches
    )
    return Modality(name, prepared, rows, columns)


def in_modality(name: str, error: Exception) -> Exception:
    kind = KeyError if isinstance(error, KeyError) else ValueError
    return kind(f"The modality {name!r} cannot be fitted. {error.args[0]}")


def prepare_modalities(
    mdata: MuData, batches: np.ndarray | None, workers: Workers, **arguments: Any
) -> list[Modality]:
    """Each of the `arguments` is one value for all modalities, or a dict by modality."""
    _check_structure(mdata)
    given = {argument: _by_modality(mdata, argument, value) for argument, value in arguments.items()}
    modalities = []
    for name in mdata.mod:
        try:
            options = {argument: values[name] for argument, values in given.items()}
            modalities.append(_prepare_one(mdata, name, options, batches, workers))
        except (KeyError, ValueError) as error:
            raise in_modality(name, error) from None
    _check_overlap(mdata, modalities)
    return modalities


def _check_overlap(mdata: MuData, modalities: list[Modality]) -> None:
    counts = np.bincount(np.concatenate([part.rows for part in modalities]), minlength=mdata.n_obs)
    if not counts.all():
        raise ValueError(
            f"No modality has values for {listed(mdata.obs_names[counts == 0], 3)}. Leave such observations "
            "out, or call mdata.update() if the modalities were filtered."
        )
    for part in modalities:
        if len(modalities) > 1 and (counts[part.rows] == 1).all():
            raise ValueError(
                f"The modality {part.name!r} shares no observation with the others. It has "
                f"{listed(mdata.obs_names[part.rows], 2)}. Give each sample the same name in all modalities."
            )
