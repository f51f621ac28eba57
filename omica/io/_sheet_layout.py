"""The ways to read a sample sheet. The samples' names then tell which is right."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from .._files.grid import Grid, filled_width, usual_width
from .._files.numbers import looks_numeric
from ._headers import heads_names, stem, storable

#: Rows that may be the header, and rows that each is compared with.
_TOP_ROWS = 40


@dataclass(frozen=True)
class Reading:
    header: list[str]
    #: The header as it can be stored.
    names: list[str]
    columns: list[tuple[str, ...]]


def _reading(grid: Grid, header: list[str], body: Sequence[list[str]]) -> Reading:
    body = [row for row in body if row != header and not row[0].startswith("#")] or list(body)
    if not body:
        raise grid.error("there are no samples below the header.")
    named, width = filled_width(header), max(map(filled_width, body))
    # R leaves out the name of the first column, and a spreadsheet then pads the header.
    mostly_full = 2 * sum(filled_width(row) == width for row in body) > len(body)
    if named == width - 1 and header[0].strip(".") and mostly_full:
        if len(header) == named:
            header = ["", *header]
        elif "." not in header and not any(map(heads_names, header)):
            raise grid.error(
                f"the last column has no header, so {header[0]!r} may head the first column or the second. "
                "Name every column."
            )
    if long := [row for row in body if filled_width(row) > len(header)]:
        raise grid.error(
            f"{long[0][0]!r} has more fields than the header. Quote values that hold separators."
        )
    header = header[: max(width, filled_width(header))]
    names = [storable(name, at) for at, name in enumerate(header)]
    if len(set(names)) < len(names):
        raise grid.error(
            f"column names are repeated in {names}. Is the header missing? Add one, or rename them."
        )
    # A row that is simply there twice says nothing new.
    unique = dict.fromkeys(tuple((row + [""] * len(header))[: len(header)]) for row in body)
    return Reading(header, names, list(zip(*unique, strict=True)))


def _is_like_those_below(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a cell recurs in its column, apart from its digits. Those of a header do not."""
    return not row[0].startswith("#") and any(
        cell and (stem(cell) == stem(other) or (looks_numeric(cell) and looks_numeric(other)))
        for later in below
        if later != row
        for cell, other in zip(row, later, strict=False)
    )


def readings_of(grid: Grid) -> list[Reading]:
    """The likeliest first."""
    kept = [row for row in grid.rows if not row.cells[0].startswith("# ") or heads_names(row.cells[0])]
    if len(kept) < 2 or (width := usual_width(kept)) < 2:
        raise grid.error("a sample sheet needs a header, a column of sample names and one more column.")
    start = next(at for at in range(width) if any(row.cell(at) for row in kept))
    rows = [row.cells[start:] for row in kept]
    # Titles and footnotes fill one cell. Only the header of two columns may do so too.
    first = next(at for at, row in enumerate(rows) if filled_width(row) >= (width - start) / 2)
    rows = rows[first:]
    filled = [sum(map(bool, row)) for row in rows[:_TOP_ROWS]]
    like_data = (
        at
        for at, count in enumerate(filled)
        if 2 * count > width - start and _is_like_those_below(rows[at], rows[at + 1 : at + _TOP_ROWS])
    )
    leading = range(max(next(like_data, len(filled) - 1), 1))
    # cBioPortal describes the columns in rows with '#' above the header, and QIIME's header has one itself.
    best, *others = sorted(leading, key=lambda at: (rows[at][0].startswith("#"), -filled[at]))
    tables = [(rows[at], rows[at + 1 :]) for at in (best, *sorted(others)[:1])]
    full = [row + [""] * width for row in rows if filled_width(row) > 1]
    across = [list(cells) for cells in zip(*(row[: width - start] for row in full), strict=True)]
    # A sheet with hundreds of rows lists samples, not their properties.
    if len(full) <= 200:
        tables.append((across[0], across[1:]))
    readings = []
    for header, body in tables[1:]:
        with suppress(ValueError):
            readings.append(_reading(grid, header, body))
    return [_reading(grid, *tables[0]), *readings]
