"""Checks of arguments that many functions share."""

from __future__ import annotations

import numbers
from typing import Any

from ._limits import free_memory


def positive_integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{name}={value!r} is not a count. Pass a whole number of at least 1.")
    return int(value)


def one_of(name: str, value: Any, options: Any) -> Any:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name}={value!r} is unknown. Pass one of {', '.join(map(repr, options))}.")
    return value


def check_memory(needed: float, what: str, way_out: str) -> None:
    """The error's cause lets a reader tell this refusal from a broken file."""
    if needed > (free := free_memory()):
        raise ValueError(
            f"{what} needs {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free. {way_out}"
        ) from MemoryError()
