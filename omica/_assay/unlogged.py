"""The way back from a stored matrix to amounts that add up, as usage needs them."""

from __future__ import annotations

from .._containers import Slot
from .._matrix import Transform
from .._workers import Workers
from .declared import declared_log_base
from .detect import guess_kind
from .kinds import ASSAYS
from .look import Look, peek


class NotAmounts(ValueError):
    """The values are not amounts, and cannot be turned back into them."""


def to_amounts(slot: Slot, base: float | None, workers: Workers) -> Transform | None:
    """What undoes the logarithm, if there is one. `base` is the one that the user gave."""
    look = Look(peek(slot.values, workers))
    if look.negative_share or look.has_gaps:
        raise NotAmounts(
            "Usage divides up amounts, but these values are "
            f"{'partly missing' if look.has_gaps else 'partly negative, as after scaling'}. "
            "Pass the layer= that holds the counts."
        )
    if base is not None and not base > 1:
        raise ValueError(f"base={base!r} is no base of a logarithm. Pass 2, 10 or numpy.e.")
    base = base or look.log_base or declared_log_base(slot, look)
    if base is not None:
        return Transform(from_base=base)
    if not (look.is_whole or ASSAYS[guess_kind(look)].adds_up):
        raise NotAmounts(
            "Usage divides up amounts, but these values look like logs whose base they do not show. "
            "Pass it, as base=2, or pass the layer= that holds the counts."
        )
    return None
