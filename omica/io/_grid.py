"""A text table or a worksheet as numbered rows of text cells."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from ._files import read_text
from ._numbers import looks_numeric

_SEPARATORS = "\t;,|"
_HEAD_ROWS, _SPREAD_ROWS = 40, 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to the last filled cell."""
        return next((at + 1 for at in reversed(range(len(self.cells))) if self.cells[at]), 0)

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""


@dataclass(frozen=True)
class Grid:
    name: str
    #: The rows that are not empty, afresh at each call, so that a large table is never held as cells.
    rows: Callable[[], Iterator[Row]]
    n_lines: int
    separator: str = ""

    def error(self, problem: str, row: Row | None = None) -> ValueError:
        return ValueError(f"{self.name}{'' if row is None else f', line {row.line}'}: {problem}")

    def sample(self, keep: Callable[[Row], bool]) -> list[Row]:
        """The first rows that `keep` accepts, and others from all over the table."""
        rows = filter(keep, self.rows())
        head = list(itertools.islice(rows, _HEAD_ROWS))
        return [*head, *itertools.islice(rows, 0, None, self.n_lines // _SPREAD_ROWS + 1)]


def usual_width(rows: Iterable[Row]) -> int:
    """The width of the table proper: the greatest that is not a rare accident."""
    counts = Counter(row.width for row in rows)
    return max(width for width, count in counts.items() if count >= max(counts.values()) / 10)


def _split(lines: list[str], separator: str) -> Any:
    if separator == " ":
        lines = [line.strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The one that sets most numbers apart, or else splits most lines alike."""
    lines = [line for line in lines if line.strip(f' "\n{_SEPARATORS}') and not line.startswith(("#", "!"))]
    lines = lines[:: len(lines) // 30 + 1]

    def merit(separator: str) -> tuple[bool, bool, int, int]:
        rows = [row for line in lines for row in _split([line], separator) if len(row) > 1]
        alike = max(Counter(map(len, rows)).values(), default=0)
        n_numbers = sum(looks_numeric(cell.strip()) for row in rows for cell in row[:200])
        # Tabs are never part of a value, whereas featureCounts lists exons between semicolons.
        tabbed = separator == "\t" and 2 * alike > len(lines)
        return 2 * len(rows) >= len(lines), tabbed, n_numbers * (2 * alike >= len(lines)), alike

    best = max(_SEPARATORS, key=merit)
    return best if merit(best)[0] else " "


def _text_grid(path: Path) -> Grid:
    lines = re.findall(r".*\n|.+", read_text(path))

    def rows() -> Iterator[Row]:
        reader = _split(lines, separator)
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                yield Row(reader.line_num, cells)

    try:
        separator = _separator(lines)
        reader, line = _split(lines, separator), 0
        for cells in reader:
            # A quoted line break is fine, but not one that swallows whole rows.
            if reader.line_num > line + 1 and any(
                "\n" in cell and cell.count(separator) >= len(cells) - 1 > 0 for cell in cells
            ):
                raise ValueError(f"{path.name}, line {line + 1}: a quote is not closed. Remove it.")
            line = reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path.name} is not a table ({error}). Look for an unclosed quote.") from None
    return Grid(path.name, rows, len(lines), separator)


def _sheet_grid(path: Path, sheet: str | None) -> Grid:
    from openpyxl import load_workbook

    try:
        book = load_workbook(path, read_only=True, data_only=True)
    except (BadZipFile, KeyError):
        raise ValueError(f"{path.name} is not a complete xlsx workbook. Save it again.") from None
    tables: dict[str, list[Row]] = {}
    for page in book.worksheets:
        if sheet in (None, page.title):
            page.reset_dimensions()
            texts = ([_cell_text(value) for value in row] for row in page.iter_rows(values_only=True))
            tables[page.title] = [Row(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
    book.close()
    sizes = {title: sum(row.width > 1 for row in rows) for title, rows in tables.items()}
    # Notes and sample lists are far shorter than the table that they come with.
    main = [title for title, size in sizes.items() if 5 * size >= max(sizes.values())]
    if len(main) != 1:
        problem = f"several tables, in {main}" if main else f"no sheet {sheet!r}, only {book.sheetnames}"
        raise ValueError(f"{path.name} has {problem}. Name one with sheet= (--sheet), or save it on its own.")
    rows = tables[main[0]]
    width = max((len(row.cells) for row in rows), default=0)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    return Grid(path.name, lambda: iter(rows), len(rows))


def _cell_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def read_grid(path: Path, sheet: str | None = None) -> Grid:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".rds", ".rdata", ".zip") or path.is_dir():
        raise ValueError(f"{path.name} cannot be read as a table. Save it as CSV, TSV or xlsx.")
    return _sheet_grid(path, sheet) if suffix in (".xlsx", ".xlsm") else _text_grid(path)
