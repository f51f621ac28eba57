"""Where the header, the names and the values of a table are."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._files.grid import Grid, Lines, Row, usual_width
from .._files.numbers import is_missing, looks_numeric
from ._headers import heads_genes, heads_names, stem

#: Rows looked at from the top, where titles and headers are, and from all over the table.
_HEAD_ROWS, _SPREAD_ROWS = 40, 40
#: A header of several rows ends within this many.
_STACKED_ROWS = 10


@dataclass
class Layout:
    grid: Grid
    header: list[str]
    body: Lines
    #: Rows beside the header that describe the columns, such as their group, each with a cell per column.
    descriptions: list[list[str]] = field(default_factory=list)
    #: The columns of values, where the format or the caller names them.
    values: list[int] | None = None
    #: Whether the format does, so that the rows are known to be genes.
    declared: bool = False
    #: What else the format says: where the names are, that they are samples, its assay, and its mark of gaps.
    name_column: int | None = None
    transposed: bool = False
    assay: str | None = None
    missing: float | None = None

    @cached_property
    def sample(self) -> list[Row]:
        return [row for row in _some(self.body) if row.width > 1]

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """Of the sample."""
        rows = itertools.zip_longest(self.header, *(row.cells for row in self.sample), fillvalue="")
        return [cells[1:] for cells in rows][: len(self.header)]

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that hold mostly numbers, or nothing."""
        return [at for at, cells in enumerate(self.columns) if not _mostly_text(cells)]

    @cached_property
    def names(self) -> int:
        """The column that names the rows."""
        columns = dict(enumerate(self.columns))
        gaps = {at: sum(map(is_missing, cells)) for at, cells in columns.items()}
        filled, numeric = [at for at in columns if gaps[at] < len(self.sample)], set(self.numeric)
        if not filled:
            raise self.grid.error("there are no values below the header.")
        if self.name_column is not None:
            return self.name_column
        text = [at for at in filled if at not in numeric]
        telling = [at for at in text if 2 * len(set(columns[at])) > len(self.sample)]
        if telling:
            # Whatever its heading, a column that is mostly blank cannot name the rows.
            filled = [at for at in filled if 2 * gaps[at] <= len(self.sample) or at in telling]
        first, title = filled[0], self.header[filled[0]]
        counts_rows = _is_counter(columns[first][:5])
        if heads_genes(title) or (heads_names(title) and not (counts_rows and telling)) or first in telling:
            return first
        complete = [at for at in filled[1:] if _lacks_no_name(columns[at])]
        headed = [at for at in complete if heads_names(self.header[at])]
        if headed:
            return headed[0]
        if text and (title or counts_rows or first in text):
            identifiers = [at for at in telling if at in complete and " " not in "".join(columns[at])]
            if identifiers and telling[0] not in complete:
                return identifiers[0]
            return telling[0] if telling else max(text, key=lambda at: len(set(columns[at])))
        stems = [stem(name) for name in self.header[first:]]
        distinct_integers = all(map(str.isdigit, columns[first])) and len(set(columns[first])) == len(
            self.sample
        )
        if not title or (stems.count(stems[0]) == 1 and (distinct_integers or len(set(stems)) < len(stems))):
            return first
        raise self.grid.error(
            "no column holds gene names. Put them in the first column, headed 'gene'. If the rows are cells "
            "or samples, name or number them there."
        )


def _lacks_no_name(cells: Sequence[str]) -> bool:
    """One gene may be called `NA`, but not several."""
    blanks = list(filter(is_missing, cells))
    return all(cells) and len(set(blanks)) == len(blanks)


def _is_counter(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(start + at) for at in range(len(cells))] for start in (0, 1))


def _some(rows: Lines) -> list[Row]:
    spread = slice(_HEAD_ROWS, None, len(rows) // _SPREAD_ROWS + 1)
    return [*rows.take(slice(_HEAD_ROWS)), *rows.take(spread)]


def _mostly_text(cells: Sequence[str]) -> bool:
    if "".join(cells).replace(".", "").isdecimal() and looks_numeric(cells[0]):
        # A short cut for the plain numbers that most columns hold.
        return False
    others = [cell for cell in cells if not looks_numeric(cell)]
    return sum(not is_missing(cell) for cell in others) > len(cells) - len(others)


def _is_remark(row: Row) -> bool:
    """A header may start with '#' too, but it is wide."""
    if not row.text.lstrip('" ').startswith(("#", "!")):
        return False
    first = row.cells[0]
    return first.startswith("!") or row.width < 3 or (first.startswith("# ") and not heads_names(first))


def _is_only_header(remark: Row, first: Row) -> bool:
    """HUMAnN's header starts with '# ', and the values follow at once."""
    columns = list(range(1, first.width))
    is_values = bool(first.cell(0)) and not heads_names(first.cell(0)) and not _mostly_text(first.cells[1:])
    return is_values and remark.width == first.width and _names_columns(remark, columns)


def _without_remarks(rows: Lines) -> Lines:
    remarks = [at for at in np.flatnonzero(rows.is_marked) if _is_remark(rows.row(at))]
    kept = np.delete(np.arange(len(rows)), remarks)
    # Titles are narrow.
    first = next((at for at in kept[:_HEAD_ROWS] if rows.row(at).width > 2), 0)
    if first - 1 in remarks and _is_only_header(rows.row(first - 1), rows.row(first)):
        kept = np.union1d(kept, [first - 1])
    return rows.take(kept)


def _names_columns(row: Row, columns: list[int]) -> bool:
    cells = [row.cell(at) for at in columns]
    return all(cells) and len(set(cells)) == len(cells) > 1 and _mostly_text(cells)


def _header_rows(grid: Grid, rows: list[Row], width: int, numeric: list[int]) -> list[Row]:
    """The leading rows that are as wide as the table, and hold no values."""
    start = next(at for at in range(width) if any(row.cell(at) for row in rows))
    wide = [row for row in rows if row.width >= width - 1 and 2 * sum(map(bool, row.cells)) >= width - start]
    end = next(
        (at for at, row in enumerate(wide) if not _mostly_text([row.cell(at) for at in numeric])), None
    )
    # Rows of numbers, such as the order of injection, may stand above the one that names the columns.
    naming = next((at for at, row in enumerate(wide[:_STACKED_ROWS]) if _names_columns(row, numeric)), -1)
    if end is not None and naming > end:
        return wide[: naming + 1]
    if wide[:end]:
        return wide[:end]
    if wide:
        # Samples may be numbered.
        corner = wide[0].cell(start)
        labels, below = ([row.cell(at) for at in numeric] for row in (wide[0], wide[-1]))
        numbering = len(set(labels)) == len(labels) > 2 and all(map(str.isdigit, labels))
        unlike_values = numbering and not any(map(str.isdigit, below))
        if not corner or heads_names(corner) or len(wide[0].cells) < width or unlike_values:
            return wide[:1]
    raise grid.error("there is no header above these numbers. Add a row with 'gene' and the sample names.")


def _aligned(grid: Grid, header: Row, body: list[Row], width: int) -> list[str]:
    """A name for every column. R leaves out that of the first."""
    cells = header.cells[: header.width]
    if header.width == width and all(len(row.cells) == len(header.cells) + 1 for row in body):
        if any(row.width > width for row in body):
            width += 1
        elif cells[0] and not heads_names(cells[0]):
            raise grid.error(
                f"each row ends in an empty field that the header lacks, so {cells[0]!r} may head the "
                "gene names or the first sample. Make sure that the header starts with 'gene'.",
                header,
            )
    first = next(at for at in range(width) if any(row.cell(at) for row in body))
    if header.width != width - 1 or not header.cell(first):
        return cells
    if heads_names(cells[first]) and not _mostly_text([row.cell(first + 1) for row in body]):
        raise grid.error("the header has fewer names than the table has columns. Add one.", header)
    return ["", *cells]


def find_layout(grid: Grid) -> Layout:
    """The layout of a table that declares none."""
    rows = _without_remarks(grid.rows)
    some = _some(rows)
    if len(rows) < 2 or (width := usual_width(some)) < 2:
        raise grid.error("there is no table in it. It needs a header, and a row of values for each gene.")
    lower = [row for row in some[len(some) // 4 + 1 :] if row.width > 1] or some[-1:]
    # A hundred columns tell a header from values as well as all of them.
    columns = {at: [row.cell(at) for row in lower] for at in range(0, width, width // 100 + 1)}
    numeric = [
        at for at, cells in columns.items() if any(map(looks_numeric, cells)) and not _mostly_text(cells)
    ]
    if not numeric:
        raise grid.error("no column holds numbers. Is this the table of expression values?")
    leading = _header_rows(grid, some, width, numeric[1:] or numeric)
    header = max(leading, key=lambda row: (row.width >= width, len({row.cell(at) for at in numeric})))
    body = rows.take((rows.numbers > leading[-1].line) & (rows.texts != header.text))
    if not (filled := [row for row in _some(body) if row.width > 1]):
        raise grid.error("there are no values below the header.", header)
    descriptions = [row.cells for row in leading if row is not header and row.width > numeric[-1]]
    return Layout(grid, _aligned(grid, header, filled, width), body, descriptions)
