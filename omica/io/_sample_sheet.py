"""Sample sheets, joined by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._containers import check_writable, obs_table
from .._files.grid import Grid, read_grid
from .._files.numbers import decimal_mark, is_missing, looks_numeric, parse_number
from .._files.text import existing
from .._log import logger, warn
from .._names import listed
from ._keys import Key, find_keys
from ._sheet_layout import Reading, readings_of

#: A file's name, or the accession of a sequencing run.
_RUN = re.compile(r".+\.(?i:f(ast)?q|bam|cram|raw|mzml|d|wiff|cel|idat)(\.gz|\.bz2)?|[SED]RR\d+")


def join_samples(adata: AnnData, path: str | PathLike) -> None:
    """Add the columns of a sample sheet (CSV, TSV or xlsx, a row or a column per sample) to `obs`.

    The sheet's column that names most samples is the key. Names are matched with `obs_names`, or else with
    a column of `obs`, such as each cell's donor. Where it is unambiguous, letter case, punctuation and the
    `X` that R puts before a digit do not count. Unmatched names are reported in a warning; such samples stay,
    with missing values. A column that `obs` has with other values is added as `<name>_sheet`.

    Examples
    --------
    >>> import omica
    >>> adata = omica.io.read_table("data/cohort_a_counts.tsv")
    >>> omica.io.join_samples(adata, "data/cohort_a_samples.csv")
    """
    check_writable(adata)
    SampleSheet(path).join(adata)


def typed_column(name: str, cells: Sequence[str], grid: Grid) -> Any:
    """Numbers if all cells are, else categories."""
    known = [cell for cell in cells if not is_missing(cell)]
    text = [cell for cell in known if not looks_numeric(cell)]
    # Codes such as 007 are names.
    if not text and not any(re.fullmatch(r"0\d+", cell) for cell in known):
        try:
            mark = decimal_mark(known, grid.separator, grid.usual_decimal)
        except ValueError as problem:
            raise grid.error(f"under {name!r}, {problem}") from None
        numbers = np.array([parse_number(cell, mark) for cell in cells], float)
        whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
        return numbers.astype(np.int64) if whole else numbers
    if text and len(set(known) - set(text)) > 4 * len(set(text)):
        warn(f"{grid.name}: {name!r} is taken as groups, not numbers, because of {listed(set(text))}.")
    # Among words, "-" and "null" are groups: no treatment, or a knock-out.
    levels = pd.Index(
        sorted({*known, *({"-", "–", "null", "Null", "filtered", "Filtered"} & set(cells))}, key=_natural),
        dtype=object,
    )
    plain = levels.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(alike := levels[plain.duplicated(keep=False)]):
        warn(f"{grid.name}: {name!r} has groups spelled almost alike: {listed(alike)}. They stay apart.")
    return pd.Categorical.from_codes(levels.get_indexer(pd.Index(cells, dtype=object)), levels)


def _natural(text: str) -> list:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", text))]


def _names_runs(header: str, cells: pd.Series) -> bool:
    return bool(re.match("(?i)lane|run", header)) or all(map(_RUN.fullmatch, filter(None, cells)))


class SampleSheet:
    def __init__(self, path: str | PathLike) -> None:
        self.grid = read_grid(existing(path))
        self.readings = readings_of(self.grid)

    def _keys(self, sources: dict[str | None, pd.Index]) -> tuple[Reading, list[Key]]:
        """The reading that names most samples, and its keys with the best first."""
        found = []
        for reading in self.readings:
            keys = find_keys(sources, reading.header, reading.columns)
            found.append((reading, sorted(keys, key=lambda key: key.rank, reverse=True)))
        return max(found, key=lambda pair: pair[1][0].rank[:4] if pair[1] else ())

    def lists(self, names: Sequence[str]) -> np.ndarray:
        """Marks the names that the sheet has."""
        keys = self._keys({None: pd.Index(names, dtype=object)})[1]
        return keys[0].per_observation >= 0 if keys else np.zeros(len(names), bool)

    def _best_key(self, adata: AnnData) -> tuple[Reading, Key]:
        most_levels = 10 * max(len(reading.columns[0]) for reading in self.readings)
        reading, keys = self._keys(
            {None: adata.obs_names.astype(str)}
            | {
                name: pd.Index(column.astype(object).map(str))
                for name, column in obs_table(adata).items()
                if column.dtype.kind not in "fb" and column.nunique() <= most_levels
            }
        )
        if not keys:
            raise self.grid.error(
                f"no column names the samples. The data has {listed(adata.obs_names, 3)}; the sheet starts "
                f"with {listed(reading.columns[0], 3)}. Use the same names in both, with the header of obs."
            )
        best = keys[0]
        for other in keys[1:]:
            if other.rank == best.rank and (other.per_observation != best.per_observation).any():
                both = " and ".join(repr(reading.names[key.column]) for key in (best, other))
                raise self.grid.error(f"both {both} could name the samples. Head the right one 'sample'.")
        if reading.header[best.column] in best.names[best.rows < 0]:
            raise self.grid.error("it starts with a sample. Add a header that names the columns.")
        return reading, best

    def join(self, adata: AnnData) -> None:
        reading, key = self._best_key(adata)
        self._add(adata, reading, key)
        names, found, cells = key.names, key.rows, pd.Index(reading.columns[key.column], dtype=object)
        if len(absent := names[found < 0]):
            warn(
                f"{self.grid.name} has no row for {len(absent)} of the {len(names)} samples: "
                f"{listed(absent)}."
            )
        if len(surplus := cells[~cells.isin(cells[found[found >= 0]]) & (cells != "")].unique()):
            warn(f"{self.grid.name} lists {len(surplus)} that the data does not have: {listed(surplus)}.")
        where = "" if key.source is None else f", to obs[{key.source!r}]"
        respelled = ((name, cells[row]) for name, row in zip(names, found, strict=True) if row >= 0)
        example = next(
            (f", such as {ours!r} with {theirs!r}" for ours, theirs in respelled if ours != theirs), ""
        )
        column = reading.names[key.column]
        logger.info("Joined %d samples by the column %r%s%s.", (found >= 0).sum(), column, where, example)

    def _columns_of_runs(self, reading: Reading, key: int, used: np.ndarray) -> list[int]:
        """Where a sample has a row for each file, the columns that describe the files. Others must agree."""
        rows = pd.DataFrame(dict(enumerate(reading.columns)))
        rows = rows[rows[key].isin(rows[key].iloc[used]) & rows[key].duplicated(keep=False)]
        differs = rows.groupby(key).nunique() > 1
        varying = [at for at in differs if differs[at].any()]
        left_out = {at for at in varying if _names_runs(reading.header[at], rows[at])}
        if left_out and len(differs) > 1:
            # What differs in each of several samples, such as the number of reads, belongs to the files too.
            left_out |= {at for at in varying if differs[at].all()}
        if conflicts := [at for at in varying if at not in left_out]:
            raise self.grid.error(
                f"{listed(differs.index[differs[conflicts[0]]])} has several rows that differ in "
                f"{reading.names[conflicts[0]]!r}. Keep one row per sample."
            )
        if names := [reading.names[at] for at in varying]:
            logger.info("Left out the columns that differ between a sample's files: %s.", listed(names))
        return varying

    def _add(self, adata: AnnData, reading: Reading, key: Key) -> None:
        position = key.per_observation
        used = np.unique(position[position >= 0])
        left_out = {key.column, *self._columns_of_runs(reading, key.column, used)}
        obs, added = obs_table(adata), {}
        for at, (name, cells) in enumerate(zip(reading.names, reading.columns, strict=True)):
            # An unnamed first column numbers the rows.
            if at in left_out or not (reading.header[at] or (at and any(cells))):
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
