"""Reading text, and writing files all or nothing."""

from __future__ import annotations

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


def existing(path: str | PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    return path


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeError:
        raise ValueError(f"{path.name} is not UTF-8 text. Save it with UTF-8 encoding.") from None
    except (gzip.BadGzipFile, EOFError):
        raise ValueError(f"{path.name} is not a complete gzip file. Download or compress it again.") from None


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those in `folder` only once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".omica-", dir=folder) as scratch:
        yield Path(scratch)
        files = sorted(Path(scratch).iterdir())
        if taken := [file.name for file in files if (folder / file.name).is_dir()]:
            raise ValueError(f"{str(folder / taken[0])!r} is a folder. Remove it, or write somewhere else.")
        for file in files:
            file.replace(folder / file.name)
