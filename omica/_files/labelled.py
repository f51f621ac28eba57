"""A table of numbers with names in its first row and its first column."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from .grid import read_grid, usual_width
from .numbers import decimal_mark, parse_number

#: Enough cells to show the decimal mark.
_CELLS_JUDGED = 2000


def read_labelled(path: Path) -> pd.DataFrame:
    """Titles above the header are skipped. The header may lack its first cell, as R writes it."""
    grid = read_grid(path)
    width = usual_width(grid.rows) if grid.rows else 0
    first = next((at for at, row in enumerate(grid.rows) if row.width >= max(width - 1, 2)), len(grid.rows))
    if len(grid.rows) - first < 2:
        raise grid.error("there is no table with a header, and a name at the start of each row.")
    header, *body = grid.rows.take(slice(first, None))
    columns = header.cells[: header.width][-(width - 1) :]
    cells = [cell for row in body for cell in row.cells[1:width]]
    try:
        decimal = decimal_mark(cells[:: len(cells) // _CELLS_JUDGED + 1], grid.separator, grid.usual_decimal)
    except ValueError as reason:
        raise grid.error(str(reason)) from None
    numbers = []
    for row in body:
        numbers.append([parse_number(row.cell(at), decimal) for at in range(1, width)])
        for name, number, cell in zip(columns, numbers[-1], [*row.cells[1:], *[""] * width], strict=False):
            if number is None or not abs(number) < float("inf"):
                raise grid.error(f"{cell!r} under {name!r} is not a number. Correct it, or write 0.", row)
    return pd.DataFrame(numbers, [row.cell(0) for row in body], columns, dtype=float)
