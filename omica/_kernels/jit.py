"""How kernels are compiled and cached."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_ANY_ORDER = {"reassoc", "contract"}


@functools.cache
def _source_checksum() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, caching it on disk where a folder is writable."""
    # Numba checks only the function's own file for changes, but names the cache after the function.
    function.__qualname__ += f"_{_source_checksum():08x}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS | options)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS | options)(function)
    save = compiled._cache.save_overload

    def save_if_there_is_room(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    # Numba has no setting for this, and a full disk would stop the fit.
    compiled._cache.save_overload = save_if_there_is_room
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be taken in any order, which lets the compiler put them into vectors."""
    return kernel(function, fastmath=_ANY_ORDER)


def brief_kernel(function: Callable[..., Any]) -> Any:
    """A summing kernel that keeps the GIL, because getting that back would take longer than its work."""
    return kernel(function, fastmath=_ANY_ORDER, nogil=False)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)


def summing_helper(function: Callable[..., Any]) -> Any:
    return helper(function, fastmath=_ANY_ORDER)
