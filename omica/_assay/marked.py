"""The features that the user has marked for the fit, by scanpy's `mask_var`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._containers import Default, Slot
from .features import Choice


def mask_column(slot: Slot, mask_var: Any) -> str | None:
    """The column of `var` that the mask comes from, if it does."""
    if isinstance(mask_var, str):
        return mask_var
    has_default = "highly_variable" in slot.var or "highly_variable" in slot.part.adata.var
    if mask_var is Default.HIGHLY_VARIABLE and has_default:
        return "highly_variable"
    return None


def _read_column(slot: Slot, column: str) -> pd.Series:
    own = slot.part.adata.var
    for var in (own, slot.var):
        if column in var:
            return var[column]
    raise KeyError(f"mask_var={column!r} is not a column of var. It has {list(own.columns)}.")


def _as_mask(slot: Slot, marks: Any) -> np.ndarray:
    names = slot.var.index
    if isinstance(marks, pd.Series) and marks.index.is_unique and names.isin(marks.index).all():
        marks = marks[names]
    mask = np.array(np.asarray(marks).tolist())
    if mask.dtype.kind in "iuf" and np.isin(mask, (0, 1)).all():
        mask = mask == 1
    marks_fewer_than_raw = mask.shape == (slot.part.adata.n_vars,) and len(mask) != len(names)
    if mask.dtype == bool and marks_fewer_than_raw:
        return np.isin(np.arange(len(names)), slot.own_columns[mask])
    if mask.dtype != bool or mask.shape != (len(names),):
        raise ValueError(
            f"mask_var must hold True or False for each of the {len(names)} genes, but has shape "
            f"{mask.shape} and dtype {mask.dtype}. For a list of names, pass adata.var_names.isin(names)."
        )
    return mask


def marked_features(slot: Slot, mask_var: Any) -> Choice | None:
    """`None` if the choice is left to the assay."""
    if mask_var is None:
        return Choice(np.ones(len(slot.var), bool))
    column = mask_column(slot, mask_var)
    if column is not None:
        mask = _as_mask(slot, _read_column(slot, column))
        where, which = f"var[{column!r}]", f"marked in var[{column!r}]"
    elif mask_var is Default.HIGHLY_VARIABLE:
        return None
    else:
        mask = _as_mask(slot, mask_var)
        where, which = "mask_var", "that were asked for"
    if not mask.any():
        raise ValueError(f"{where} selects no genes. Select some, or pass mask_var=None for all.")
    if mask.all():
        return Choice(mask)
    return Choice(mask, f"The {mask.sum():,} genes {which} were fitted.")
