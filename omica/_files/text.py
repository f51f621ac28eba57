"""Finding files, and reading their text."""

from __future__ import annotations

import gzip
import zlib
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
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{path.name} is not a complete gzip file. Download or compress it again.") from None
