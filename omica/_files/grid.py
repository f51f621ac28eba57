"""A text table or a worksheet as numbered rows, which are split into cells only on demand."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .numbers import looks_numeric
from .text import read_text

_SEPARATORS = "\t;,|"
_BLANK = ' \t\xa0"'
#: How the files start that are no text: xls, and any zip archive.
_XLS, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"


def tidy(cell: str) -> str:
    """A no-break space, or an accent apart from its letter as on macOS, would make two names of one."""
    return unicodedata.normalize("NFC", cell.strip()).replace("\u00a0", " ")


def tidier(text: str) -> Callable[[str], str]:
    """`tidy` for the cells of this text. Most is plain, and needs less."""
    return str.strip if text.isascii() else tidy


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that are of this form as a whole. One search of all is far faster than one of each."""
    return [found[1] for found in re.finditer(rf"\n({pattern})(?=\n)", "\n".join(["", *names, ""]))]


def filled_width(cells: Sequence[str]) -> int:
    return next((at + 1 for at in reversed(range(len(cells))) if cells[at]), 0)


@dataclass
class Row:
    line: int
    text: str
    separator: str

    @cached_property
    def cells(self) -> list[str]:
        cells = next(csv.reader([self.text], delimiter=self.separator, skipinitialspace=True))
        return list(map(tidier(self.text), cells))

    @cached_property
    def width(self) -> int:
        return filled_width(self.cells)

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""


@dataclass(frozen=True)
class Lines:
    """Many rows. For speed, a `Row` is made only of those that are looked at."""

    numbers: np.ndarray
    texts: np.ndarray
    #: Whether a row starts in a way that a remark could.
    is_marked: np.ndarray
    separator: str

    @classmethod
    def of(cls, texts: list[str], separator: str) -> Lines:
        """Without the empty ones."""
        starts = np.array([text[:3] for text in texts], "U3")
        first = np.strings.lstrip(starts, _BLANK + separator).astype("U1")
        is_filled = first != ""
        for at in np.flatnonzero(~is_filled):
            is_filled[at] = bool(texts[at].strip(_BLANK + separator))
        numbers = np.arange(1, len(texts) + 1)
        return cls(numbers, np.array(texts, object), np.isin(first, ["#", "!", ""]), separator).take(
            is_filled
        )

    def take(self, which: slice | np.ndarray) -> Lines:
        return Lines(self.numbers[which], self.texts[which], self.is_marked[which], self.separator)

    def row(self, at: int | np.integer) -> Row:
        return Row(int(self.numbers[at]), self.texts[at], self.separator)

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(len(self)))

    def count(self, character: str) -> np.ndarray:
        return _counts(self.texts, character)


def _counts(texts: Any, character: str) -> np.ndarray:
    return np.fromiter(map(str.count, texts, itertools.repeat(character)), int, len(texts))


@dataclass(frozen=True)
class Grid:
    name: str
    #: The rows that are not empty.
    rows: Lines
    #: The decimal mark of numbers that fit both, where the kind of file tells it.
    usual_decimal: str | None = None

    @property
    def separator(self) -> str:
        return self.rows.separator

    def error(self, problem: str, row: Row | None = None) -> ValueError:
        return ValueError(f"{self.name}{'' if row is None else f', line {row.line}'}: {problem}")


def usual_width(rows: Iterable[Row]) -> int:
    """The width of the table proper: the greatest that is not a rare accident."""
    counts = Counter(row.width for row in rows)
    return max(width for width, count in counts.items() if count >= max(counts.values()) / 10)


def joined(cells: Sequence[object], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _separator(lines: list[str]) -> str:
    """The one that sets most numbers apart, or else splits most lines alike."""
    lines = lines[:200] + lines[200 :: len(lines) // 1000 + 1]
    lines = [line for line in lines if line.strip(f' "{_SEPARATORS}') and not line.startswith(("#", "!"))]
    # A line of one word fits every separator. Most lines are such where one column is far the longest.
    lines = [line for line in lines if any(mark in line for mark in f" {_SEPARATORS}")]
    lines = lines[:: len(lines) // 30 + 1]

    def merit(separator: str) -> tuple[bool, bool, int, int]:
        rows = [cells for line in lines if separator in line and (cells := Row(0, line, separator).cells)[1:]]
        alike = max(Counter(map(len, rows)).values(), default=0)
        n_numbers = sum(looks_numeric(cell) for row in rows for cell in row[:50])
        # Tabs are never part of a value, whereas featureCounts lists exons between semicolons.
        tabbed = separator == "\t" and 2 * alike > len(lines)
        return 2 * len(rows) >= len(lines), tabbed, n_numbers * (2 * alike >= len(lines)), alike

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] else " "


def _join_quoted_breaks(lines: list[str], separator: str, name: str) -> None:
    """A row with a line break between quotes goes on its first line, and its other lines become empty."""
    for at in np.flatnonzero(_counts(lines, '"') % 2):
        if not lines[at] or lines[at][0] in "#!":
            continue
        rest = (f"{lines[later]}\n" for later in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        cells = next(reader)
        end = at + reader.line_num
        # A quoted line break is fine, but not one that swallows whole rows.
        swallows = any("\n" in cell and cell.count(separator) >= len(cells) - 1 > 0 for cell in cells)
        if swallows or (end >= len(lines) and cells[-1].endswith("\n")):
            raise ValueError(f"{name}, line {at + 1}: a quote is not closed. Remove it.")
        lines[at:end] = ["\n".join(lines[at:end])] + [""] * (reader.line_num - 1)


def _text_grid(path: Path) -> Grid:
    text = read_text(path)
    lines = text.split("\n")
    if lines[0].lstrip('"').startswith("sep="):
        # That line is meant for Excel.
        lines[0] = ""
    separator = _separator(lines)
    if separator == " ":
        lines = list(map(str.strip, lines))
    if '"' in text:
        _join_quoted_breaks(lines, separator, path.name)
    return Grid(path.name, Lines.of(lines, separator), "." if separator == "," else None)


def _sheet_grid(path: Path, sheet: str | int | None) -> Grid:
    from openpyxl import load_workbook

    tables: dict[str, Lines] = {}
    with path.open("rb") as file:
        try:
            book = load_workbook(file, read_only=True, data_only=True)
        except (BadZipFile, KeyError, OSError):
            raise ValueError(
                f"{path.name} is not a complete xlsx workbook. Save it as CSV, TSV or xlsx."
            ) from None
        for position, page in enumerate(book.worksheets):
            if sheet in (None, page.title, position):
                page.reset_dimensions()
                rows = list(page.iter_rows(values_only=True))
                width = max(map(len, rows), default=0)
                texts = [joined([*cells, *[""] * (width - len(cells))], "\t") for cells in rows]
                tables[page.title] = Lines.of(texts, "\t")
    sizes = {title: sum("\t" in row.text.rstrip('"\t') for row in rows) for title, rows in tables.items()}
    # Notes and sample lists are far shorter than the table that they come with.
    main = [title for title, size in sizes.items() if 5 * size >= max(sizes.values())]
    if len(main) != 1:
        problem = f"several tables, in {main}" if main else f"no sheet {sheet!r}, only {book.sheetnames}"
        raise ValueError(f"{path.name} has {problem}. Name one with sheet=, or save it on its own.")
    return Grid(path.name, tables[main[0]], ".")


def read_grid(path: Path, sheet: str | int | None = None) -> Grid:
    """The content decides, since pipelines often call their text files `.xls`."""
    suffix, start = path.suffix.lower(), b""
    if not path.is_dir():
        with path.open("rb") as file:
            start = file.read(len(_XLS))
    if suffix in (".ods", ".rds", ".rdata", ".zip") or path.is_dir() or start == _XLS:
        raise ValueError(f"{path.name} cannot be read as a table. Save it as CSV, TSV or xlsx.")
    try:
        return _sheet_grid(path, sheet) if start == _ZIP else _text_grid(path)
    except csv.Error as error:
        raise ValueError(f"{path.name} is not a table ({error}). Look for an unclosed quote.") from None
