"""A text table or a worksheet as numbered rows, which are split into cells only on demand."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

from .numbers import looks_numeric
from .text import read_text

_SEPARATORS = "\t;,|"
#: How the files start that are no text: xls, and any zip archive.
_XLS, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"


def tidy(cell: str) -> str:
    """A no-break space, or an accent apart from its letter as on macOS, would make two names of one."""
    return unicodedata.normalize("NFC", cell.strip()).replace("\u00a0", " ")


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
        return list(map(tidy, cells))

    @cached_property
    def width(self) -> int:
        return filled_width(self.cells)

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""


@dataclass(frozen=True)
class Grid:
    name: str
    #: The rows that are not empty.
    rows: list[Row]
    separator: str
    #: The decimal mark of numbers that fit both, where the kind of file tells it.
    usual_decimal: str | None = None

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


def _text_grid(path: Path) -> Grid:
    # A first line such as "sep=;" is meant for Excel.
    lines = re.sub(r'\A"?sep=.*', "", read_text(path)).split("\n")
    separator = _separator(lines)
    grid = Grid(path.name, [], separator, "." if separator == "," else None)
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        row = Row(number, line.strip() if separator == " " else line, separator)
        if '"' in line and line.count('"') % 2 and line[0] not in "#!":
            rest = (f"{lines[at]}\n" for at in range(number - 1, len(lines)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
            cells = next(reader)
            # A quoted line break is fine, but not one that swallows whole rows.
            swallows = any("\n" in cell and cell.count(separator) >= len(cells) - 1 > 0 for cell in cells)
            if swallows or (number + reader.line_num > len(lines) and cells[-1].endswith("\n")):
                raise grid.error("a quote is not closed. Remove it.", row)
            for _ in range(reader.line_num - 1):
                row.text += "\n" + next(numbered)[1]
        if line.strip(f' \t\xa0"{separator}'):
            grid.rows.append(row)
    return grid


def _sheet_grid(path: Path, sheet: str | int | None) -> Grid:
    from openpyxl import load_workbook

    tables: dict[str, list[Row]] = {}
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
                texts = (joined([*cells, *[""] * (width - len(cells))], "\t") for cells in rows)
                tables[page.title] = [
                    Row(line, text, "\t") for line, text in enumerate(texts, 1) if text.strip(' "\t')
                ]
    sizes = {title: sum("\t" in row.text.rstrip('"\t') for row in rows) for title, rows in tables.items()}
    # Notes and sample lists are far shorter than the table that they come with.
    main = [title for title, size in sizes.items() if 5 * size >= max(sizes.values())]
    if len(main) != 1:
        problem = f"several tables, in {main}" if main else f"no sheet {sheet!r}, only {book.sheetnames}"
        raise ValueError(f"{path.name} has {problem}. Name one with sheet=, or save it on its own.")
    return Grid(path.name, tables[main[0]], "\t", ".")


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
