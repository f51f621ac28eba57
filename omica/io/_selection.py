"""Which columns hold the values, and which way round: as told, as the evidence says, or refused."""

from __future__ import annotations

import fnmatch
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._log import logger, warn
from .._names import listed
from ._guess import choose_genes, choose_samples, side_with_levels
from ._headers import heads_genes, heads_samples, stem
from ._layout import Layout
from ._profiles import MIN_ROWS
from ._quantities import rival_quantities
from ._sample_sheet import SampleSheet


def named_columns(layout: Layout, wanted: Sequence[str]) -> list[int]:
    """The columns that names, patterns and ranges pick, in the table's order."""
    header, chosen = layout.header, set()
    for entry in map(str, wanted):
        first, _, last = entry.partition(":")
        if entry in header:
            found = [at for at, name in enumerate(header) if name == entry]
        elif first in header and last in header:
            found = list(range(header.index(first), header.index(last) + 1))
        else:
            found = [at for at, name in enumerate(header) if name and fnmatch.fnmatchcase(name, entry)]
        if not set(found) - {layout.names}:
            raise layout.grid.error(
                f"no column of values fits {entry!r} in columns=. It has {listed(header, 20)}."
            )
        chosen.update(found)
    if not chosen:
        raise ValueError("columns= is empty. Name the columns that hold the values, or leave it out.")
    return sorted(chosen - {layout.names})


def refuse_long_form(layout: Layout, cells: pd.DataFrame) -> None:
    """In long form no column names the rows, but two that repeat do so together."""
    n_rows = len(cells)
    numeric = set(layout.numeric) - {layout.names}
    # Names that hardly repeat, beside many columns or several of measurements, are those of a wide table.
    some = cells.iloc[:: n_rows // 20_000 + 1]
    measured = (at for at in numeric if 2 * some[at].nunique() > len(some))
    is_wide = len(layout.header) > 20 or len(list(itertools.islice(measured, 2))) == 2
    if is_wide and 2 * len(set(cells[layout.names].tolist())) > n_rows:
        return
    levels = {at: cells[at].nunique() for at in range(min(len(layout.header), 30))}
    repeating = [at for at, count in levels.items() if 1 < count <= n_rows / 2]
    for pair in itertools.combinations(sorted(repeating, key=numeric.__contains__), 2):
        # Counts repeat too, so numbers must fill the whole grid to pass for names.
        room = n_rows * (1.1 if numeric & {*pair} else 10)
        if levels[pair[0]] * levels[pair[1]] <= room and cells.duplicated(list(pair)).mean() < 0.1:
            first, second = (layout.header[at] for at in pair)
            raise layout.grid.error(
                f"this looks like a table in long form, with a row for each {first!r} and {second!r}. "
                "Pivot it to genes × samples. If it is that already, name the samples with columns=."
            )
    if layout.names in repeating and len(numeric) == 1:
        raise layout.grid.error(
            "this looks like a table in long form, since its names repeat beside one column of numbers. "
            "Pivot it to genes × samples, with a column for each replicate."
        )


def _spelled(layout: Layout, columns: Sequence[int]) -> str:
    """As an entry of `columns=`, if they are neighbours."""
    names = [layout.header[at] for at in sorted(columns)]
    neighbours = len(names) > 2 and max(columns) - min(columns) == len(names) - 1
    return repr(f"{names[0]}:{names[-1]}") if neighbours else listed(names, 8)


def sheet_names_rows(layout: Layout, cells: pd.DataFrame, sheet: SampleSheet) -> bool | None:
    """`None` if it names neither the rows nor the columns."""
    # Weighted by their share of the names, since numbered genes match numbers in a sheet by chance.
    in_rows, in_columns = (
        sheet.lists(names).sum() ** 2 / len(names) for names in (list(cells[layout.names]), layout.header)
    )
    if in_rows > in_columns:
        logger.info("the sample sheet names the rows of %s, so they are the samples", layout.grid.name)
    return None if in_rows == in_columns else bool(in_rows > in_columns)


def refuse_measured_names(layout: Layout) -> None:
    """A feature may be named by its mass. But a sample is not, so that column holds values."""
    if layout.names in layout.numeric and any("." in cell for cell in layout.columns[layout.names]):
        raise layout.grid.error(
            f"its rows have no names, since {layout.header[layout.names]!r} holds measurements. Add a first "
            "column that names or numbers the rows, as R's write.csv and pandas' to_csv do."
        )


def refuse_other_way_round(layout: Layout, values: np.ndarray) -> None:
    title, side = layout.header[layout.names], side_with_levels(values)
    # A handful of columns beside fewer rows is just a small table.
    wide = len(values) > max(values.shape[1], MIN_ROWS)
    if side == "columns" and (wide or not heads_genes(title)):
        reason = "its columns differ in level more than its rows, as genes do"
    elif side is None and heads_samples(title):
        reason = f"its rows are headed {title!r}"
    elif side is None and wide and not heads_genes(title):
        reason = "it has more columns than rows"
    else:
        # With few columns, a table that has more rows is hardly ever one of genes in columns.
        if side is None and len(values) >= 10 and not heads_genes(title):
            warn(
                f"{layout.grid.name}: the values do not show which way round the table is, so the rows are "
                "taken as genes. Pass transpose=False to confirm that, or transpose=True if they are samples."
            )
        return
    rows = listed((row.cell(layout.names) for row in layout.sample[:3]), 3)
    raise layout.grid.error(
        f"the samples may be in its rows, because {reason}. Pass transpose=True if {rows} are samples, "
        "or transpose=False if they are genes."
    )


def infer_columns(
    layout: Layout, numeric: list[int], values: np.ndarray, transposed: bool | None, sheet: SampleSheet | None
) -> list[int]:
    """Those of the `numeric` columns that hold the values, which are given as columns × rows."""
    grid, columns = layout.grid, np.array(numeric)
    values = np.where(np.isinf(values), np.nan, values)
    if transposed:
        names = [layout.header[at] for at in columns]
        sure, unclear = choose_genes(names, values, np.diff(columns, prepend=-2) == 1)
    else:
        on_sheet = np.zeros(len(layout.header), bool) if sheet is None else sheet.lists(layout.header)
        keep = _one_quantity(layout, columns, values, on_sheet[columns])
        columns, values = columns[keep], values[keep]
        sure, unclear = choose_samples([layout.header[at] for at in columns], values, on_sheet[columns])
        if transposed is None:
            # More unclear columns than a table has annotations may be genes too.
            refuse_other_way_round(layout, values[sure | unclear if unclear.sum() > 10 else sure])
    chosen = columns[sure].tolist()
    if unclear.any() or not chosen:
        raise grid.error(
            f"it is unclear which columns are {'genes' if transposed else 'samples'}. Those that belong "
            f"together are {_spelled(layout, chosen) or 'none'}, and the doubt is about "
            f"{_spelled(layout, columns[unclear].tolist())}. Name the right ones with columns=, "
            "which takes names, patterns and ranges."
            + (" If the samples are in the rows, pass transpose=True." if transposed is None else "")
        )
    # A column that is named like the samples must not pass for an annotation because text has got into it.
    stems = {stem(layout.header[at]) for at in chosen}
    text = set(range(len(layout.header))) - {*numeric, layout.names}
    return sorted(chosen + [at for at in text if stem(layout.header[at]) in stems])


def _one_quantity(layout: Layout, columns: np.ndarray, values: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Marks the columns that remain once the sample sheet has chosen between several quantities."""
    rivals = rival_quantities([layout.header[at] for at in columns], values)
    if rivals and not named.any():
        offers = (repr(key) if key else _spelled(layout, list(columns[rivals[key]])) for key in rivals)
        raise layout.grid.error(
            f"it has several quantities for each sample: {'; '.join(offers)}. Choose one with columns=."
        )
    keep = np.ones(len(columns), bool)
    for members in rivals.values():
        keep[members] = named[members].any()
    return keep
