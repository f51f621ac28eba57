"""The way back from a stored matrix to amounts that add up, as usage needs them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._containers import Slot
from .._matrix import Transform
from .._workers import Workers
from .declared import declared_log_base
from .detect import guess_kind
from .kinds import ASSAYS
from .look import BEYOND_LOGS, Look, peek

_PARTLY_NEGATIVE = (
    "Usage divides up amounts, but these values are partly negative, as after scaling. "
    "Pass the layer= that holds the counts."
)
_PARTLY_MISSING = (
    "Usage divides up amounts, but these values are partly missing or infinite. Leave out the features that "
    "have gaps with pp.drop_unusable(missing=True), or pass the layer= that holds the counts."
)


class NotAmounts(ValueError):
    """The values are not amounts, and cannot be turned back into them."""


def check_amounts(values: Any) -> None:
    """For each block as it is read, since the first look sees only a few rows."""
    if not values.size:
        return
    lowest = values.min()
    if not (np.isfinite(lowest) and np.isfinite(values.max())):
        raise NotAmounts(_PARTLY_MISSING)
    if lowest < 0:
        raise NotAmounts(_PARTLY_NEGATIVE)


def to_amounts(
    slot: Slot,
    base: float | None,
    workers: Workers,
    kind: str | None = None,
    learnt_base: float | None = None,
) -> Transform | None:
    """What undoes the logarithm, if there is one.

    `base` is the one that the user gave, and `kind` the name of the assay, where that is known.
    `learnt_base` is that of other values in the same units. It serves for logs that do not show their own.
    """
    look = Look(peek(slot.values, workers))
    if look.negative_share and kind == "cytometry":
        raise NotAmounts("Usage divides up amounts, but compensation has left some of these values negative.")
    if look.negative_share:
        raise NotAmounts(_PARTLY_NEGATIVE)
    if look.has_gaps:
        raise NotAmounts(_PARTLY_MISSING)
    if base is not None and not base > 1:
        raise ValueError(f"base={base!r} is no base of a logarithm. Pass 2, 10 or numpy.e.")
    if base is not None and look.is_whole:
        raise NotAmounts("These values are whole numbers, so they are no logs. Leave out base=.")
    if kind == "betas" and base is None:
        return None
    base = base or look.log_base or declared_log_base(slot, look)
    if base is not None:
        return Transform(from_base=base)
    if look.is_whole:
        return None
    if learnt_base is not None and look.largest <= BEYOND_LOGS:
        return Transform(from_base=learnt_base)
    kind = kind or guess_kind(look, slot.values.shape[0])
    if kind == "betas":
        raise NotAmounts(
            "These values look like betas, which have shares only of other betas. Pass a table of the pure "
            "types' betas as the reference."
        )
    if not ASSAYS[kind].adds_up:
        raise NotAmounts(
            "Usage divides up amounts, but these values look like logs whose base they do not show. "
            "Pass it, as base=2, or pass the layer= that holds the counts."
        )
    return None
