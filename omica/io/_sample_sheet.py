"""Sample sheets, joined by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._log import logger, warn
from .._names import listed
from .._stored import obs_table
from ._files import existing
from ._grid import Grid, Row, read_grid, usual_width
from ._keys import Key, find_keys
from ._numbers import decimal_mark, is_missing, looks_numeric, parse_number


def join_samples(adata: AnnData, path: str | PathLike) -> None:
    """Add the columns of a sample sheet (CSV, TSV or xlsx, one row per sample) to `obs`.

    The sheet's column that names most samples is the key. Names are matched with `obs_names`, or else with
    a column of `obs`, such as each cell's donor. Where it is unambiguous, letter case, punctuation and the
    `X` that R puts before a digit do not count. Unmatched names are reported in a warning; such samples stay,
    with missing values. A column that `obs` has with other values is added as `<name>_sheet`.
    """
    SampleSheet(path).join(adata)


def typed_column(name: str, cells: Sequence[str], grid: Grid) -> Any:
    """Numbers if all cells are, else categories."""
    known = [cell for cell in cells if not is_missing(cell)]
    text = [cell for cell in known if not looks_numeric(cell)]
    # Codes such as 007 are names.
    if not text and not any(re.fullmatch(r"0\d+", cell) for cell in known):
        try:
            mark = decimal_mark(known, grid.separator)
        except ValueError as problem:
            raise grid.error(f"under {name!r}, {problem}") from None
        numbers = np.array([parse_number(cell, mark) for cell in cells], float)
        return (
            numbers.astype(np.int64)
            if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
            else numbers
        )
    if text and len(set(known) - set(text)) > max(4 * len(set(text)), 10):
        warn(f"{grid.name}: {name!r} is taken as groups, not numbers, because of {listed(set(text))}.")
    # Among words, "-" and "null" are groups: no treatment, or a knock-out.
    levels = pd.Index(
        sorted({*known, *({"-", "–", "null", "Null"} & set(cells))}, key=_natural), dtype=object
    )
    if len(alike := levels[levels.str.casefold().duplicated(keep=False)]):
        warn(f"{grid.name}: {name!r} has groups that differ only in case: {listed(alike)}. They stay apart.")
    return pd.Categorical.from_codes(levels.get_indexer(pd.Index(cells, dtype=object)), levels)


def _natural(text: str) -> list:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", text))]


class SampleSheet:
    def __init__(self, path: str | PathLike) -> None:
        self.grid = grid = read_grid(existing(path))
        rows = [row for row in grid.rows() if not row.cells[0].startswith("# ")]
        if len(rows) < 2 or (width := usual_width(rows)) < 2:
            raise grid.error("a sample sheet needs a header, a column of sample names and one more column.")
        start = next(at for at in range(width) if any(row.cell(at) for row in rows))
        rows = [Row(row.line, row.cells[start:]) for row in rows]
        width -= start
        header = next(
            (row for row in rows if sum(map(bool, row.cells)) >= width - 1 and row.width > 1), rows[0]
        )
        if len(rows[0].cells) == 1 == width - 1 and self._is_short(rows):
            header = rows[0]
        body = [row for row in rows if row.line > header.line and row.cells != header.cells]
        if header.width == width - 1:
            # R leaves out the name of the first column.
            header = Row(header.line, ["", *header.cells])
        if long := [row for row in body if row.width > header.width]:
            raise grid.error(
                "this row has more fields than the header. Quote values that hold separators.", long[0]
            )
        self.header = header
        self.names = [header.cell(at).replace("/", "_") or f"column_{at + 1}" for at in range(header.width)]
        if len(set(self.names)) < len(self.names):
            raise grid.error(f"column names are repeated in {self.names}. Rename them.", header)
        # A row that is simply there twice says nothing new.
        unique = dict.fromkeys(tuple(row.cell(at) for at in range(header.width)) for row in body)
        self.columns = list(zip(*unique, strict=True))
        if not self.columns:
            raise grid.error("there are no samples below the header.", header)

    @staticmethod
    def _is_short(rows: list[Row]) -> bool:
        """With one covariate, R's short header looks like a title. But the next row is like the others."""
        first, later = rows[1], rows[2:]
        stems = [re.sub(r"\d+", "0", row.cell(0)) for row in rows[1:]]
        recurs = stems[0] in stems[1:] or any(row.cell(1) == first.cell(1) for row in later)
        return first.line == rows[0].line + 1 and (recurs or looks_numeric(first.cell(1)))

    def _keys(self, sources: dict[str | None, pd.Index]) -> list[Key]:
        keys = find_keys(sources, self.header.cells[: len(self.columns)], self.columns)
        return sorted(keys, key=lambda key: key.rank, reverse=True)

    def count_matches(self, names: pd.Index) -> float:
        """Weighted by their share of the names, since numbered genes match numbers in a sheet by chance."""
        return max(
            ((key.rows >= 0).sum() ** 2 / len(names) for key in self._keys({None: names})[:1]), default=0
        )

    def _best_key(self, adata: AnnData) -> Key:
        keys = self._keys(
            {None: adata.obs_names.astype(str)}
            | {
                name: pd.Index(column.astype(object).map(str))
                for name, column in obs_table(adata).items()
                if column.dtype.kind not in "fb" and column.nunique() <= 10 * len(self.columns[0])
            }
        )
        if not keys:
            raise self.grid.error(
                f"no column names the samples. The data has {listed(adata.obs_names, 3)}; the sheet starts "
                f"with {listed(self.columns[0], 3)}. Use the same names in both, with the header of obs."
            )
        for other in keys[1:]:
            if other.rank == keys[0].rank and (other.per_observation != keys[0].per_observation).any():
                both = " and ".join(repr(self.names[key.column]) for key in (keys[0], other))
                raise self.grid.error(f"both {both} could name the samples. Head the right one 'sample'.")
        return keys[0]

    def join(self, adata: AnnData) -> None:
        best = self._best_key(adata)
        key, names, found = best.column, best.names, best.rows
        self._add(adata, key, best.per_observation)
        keys = pd.Index(self.columns[key], dtype=object)
        if len(absent := names[found < 0]):
            warn(
                f"{self.grid.name} has no row for {len(absent)} of the {len(names)} samples: "
                f"{listed(absent)}."
            )
        if len(surplus := keys[~keys.isin(keys[found[found >= 0]]) & (keys != "")]):
            warn(f"{self.grid.name} lists {len(surplus)} that the data does not have: {listed(surplus)}.")
        where = "" if best.source is None else f", to obs[{best.source!r}]"
        logger.info("joined %d samples by the column %r%s", (found >= 0).sum(), self.names[key], where)

    def _add(self, adata: AnnData, key: int, position: np.ndarray) -> None:
        keys, used = pd.Index(self.columns[key], dtype=object), np.unique(position[position >= 0])
        if len(twice := keys[keys.duplicated()].intersection(keys[used])):
            raise self.grid.error(f"{listed(twice)} has several rows that differ. Keep one row per sample.")
        obs, added = obs_table(adata), {}
        for at, (name, cells) in enumerate(zip(self.names, self.columns, strict=True)):
            if at == key or not self.header.cell(at):
                continue
            column = pd.Series(typed_column(name, [cells[row] for row in used], self.grid), used)
            if column.dtype.kind == "i" and (position < 0).any():
                column = column.astype("Int64")
            column = column.reindex(position).set_axis(adata.obs_names)
            if name not in obs:
                added[name] = column
            elif (obs[name].astype(str) != column.astype(str)).any():
                added[f"{name}_sheet"] = column
        for name, column in added.items():
            adata.obs[name] = (
                column.array if column.dtype.name in ("category", "Int64") else column.to_numpy()
            )
