"""Small files of names, such as gene sets, as rows of text."""

from __future__ import annotations

from pathlib import Path
from typing import TypeAlias

from .grid import read_grid, tidy

#: The cells of each line, by its number.
Rows: TypeAlias = dict[int, list[str]]


def _with_content(rows: Rows) -> Rows:
    return {number: cells for number, cells in rows.items() if any(cells) and not cells[0].startswith("#")}


def split_at_tabs(text: str) -> Rows:
    rows: Rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        # Spreadsheets put quotes around cells, but a description may also hold a lone one.
        rows[number] = [tidy(cell.strip().strip('"')) for cell in line.split("\t")]
    return _with_content(rows)


def read_rows(path: Path) -> Rows:
    """A text table or a workbook's first sheet, without comments and empty lines."""
    grid = read_grid(path, sheet=0)
    return _with_content({row.line: row.cells for row in grid.rows})
