"""Writing files all or nothing, and clearing up after writers that were killed."""

from __future__ import annotations

import errno
import json
import os
import shutil
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PREFIX, _OWNER = ".omica-", ".omica-owner"
#: A process on another machine cannot be asked for, but none pauses this long while it writes.
_ABANDONED_AFTER_SECONDS = 24 * 3600
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _is_abandoned(scratch: Path) -> bool:
    owner = json.loads((scratch / _OWNER).read_text(encoding="utf-8"))
    if owner["host"] == socket.gethostname():
        return not psutil.pid_exists(owner["pid"])
    last_write = max(path.stat().st_mtime for path in scratch.rglob("*"))
    return time.time() - last_write > _ABANDONED_AFTER_SECONDS


def _clear_leftovers(folder: Path) -> None:
    for scratch in folder.glob(f"{_PREFIX}*"):
        # A folder without a readable record of its owner is not omica's, whatever its name.
        with suppress(OSError, ValueError, KeyError, TypeError):
            if _is_abandoned(scratch):
                shutil.rmtree(scratch)


def staged_files(scratch: Path) -> list[Path]:
    """The result comes first, since it vouches for the files that follow it."""
    files = (file for file in scratch.iterdir() if file.name != _OWNER)
    return sorted(files, key=lambda file: (file.stem != "result", len(file.name), file.name))


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those in `folder` only once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(folder)
    # On Windows, files would keep the private permissions of a folder from tempfile.
    scratch = folder / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
    try:
        scratch.mkdir()
        owner = {"host": socket.gethostname(), "pid": os.getpid()}
        (scratch / _OWNER).write_text(json.dumps(owner), encoding="utf-8")
        yield scratch
        files = staged_files(scratch)
        if taken := [file.name for file in files if (folder / file.name).is_dir()]:
            raise ValueError(f"{str(folder / taken[0])!r} is a folder. Remove it, or write somewhere else.")
        for file in files:
            file.replace(folder / file.name)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OSError(
            error.errno,
            f"There is no room to write in {str(folder)!r} ({os.strerror(error.errno)}). "
            "Earlier files are unchanged. Free some space, or write somewhere else.",
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
