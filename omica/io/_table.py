"""`io.read_table`."""

from __future__ import annotations

import itertools
import re
from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._log import logger, warn
from .._names import listed
from ._files import existing
from ._grid import Grid, Row, read_grid
from ._keys import alignment_stem
from ._layout import Layout, find_layout, is_remark
from ._numbers import decimal_mark, looks_numeric, parse_number
from ._sample_sheet import SampleSheet, typed_column

#: The `var` column that keeps the names as written, where some are repeated.
ORIGINAL_NAME = "original_name"
#: Totals, and what HTSeq and STAR could not assign.
_NOT_A_GENE = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?:?)|Sum")
_DATE = re.compile(r"\d{1,2}[-. ]+(Mar|Sep|Dec|Oct)|\d{4}-\d\d-\d\d( 00:00:00)?")


def read_table(
    path: str | PathLike,
    *,
    samples: str | PathLike | None = None,
    transpose: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> AnnData:
    """Read a table of genes × samples: CSV, TSV, xlsx, GCT, a GEO series matrix or featureCounts' output.

    Text is UTF-8, gzipped or not. The separator, the decimal mark, the header and the annotation columns are
    found from the content. What is ambiguous is an error that names the cause.

    Parameters
    ----------
    samples
        A sample sheet to join by name: see `join_samples`.
    transpose
        Whether the rows are samples. By default they are genes, unless the sample sheet names them.
    decimal
        `"."` or `","`, for a table whose numbers could be read both ways.
    sheet
        The worksheet, where a workbook has several tables.

    Returns
    -------
    Samples × genes in float64, with NaN for missing values. Annotation columns are in `var`, and GEO's
    sample characteristics in `obs`. Repeated gene names get a suffix (`-1`), and `var["original_name"]`
    then holds the names as written.
    """
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    grid = read_grid(existing(path), sheet)
    sample_sheet = None if samples is None else SampleSheet(samples)
    top = list(itertools.islice(grid.rows(), 2))
    is_gct = len(top) == 2 and re.fullmatch(r"#1\.[23]", top[0].cells[0])
    gct_sizes = [int(cell) for cell in top[1].cells if cell.isdigit()] if is_gct else []
    layout = find_layout(grid, gct_sizes)
    values, rows, n_rows = _read_values(grid, layout, decimal)
    if gct_sizes and n_rows != gct_sizes[0]:
        warn(f"{grid.name} states {gct_sizes[0]} genes but has {n_rows}. Check that it is complete.")
    columns = _describe_columns(grid, layout)
    if transpose is None and sample_sheet is not None:
        transpose = sample_sheet.count_matches(rows.index) > sample_sheet.count_matches(columns.index)
        if transpose:
            logger.info("the sample sheet names the rows of %s, so they are the samples", grid.name)
    obs, var, values = (rows, columns, values) if transpose else (columns, rows, values.T)
    if not obs.index.is_unique:
        repeated = listed(obs.index[obs.index.duplicated()].unique())
        raise grid.error(f"sample names are repeated: {repeated}. Give each sample its own name.")
    adata = AnnData(np.ascontiguousarray(values), obs=obs, var=_unique_genes(var))
    if sample_sheet is not None:
        sample_sheet.join(adata)
    return adata


def _read_values(grid: Grid, layout: Layout, decimal: str | None) -> tuple[np.ndarray, pd.DataFrame, int]:
    """The values, the rows' names and annotations, and the number of rows that the file has."""
    header, columns = layout.header, layout.values
    try:
        cells = (row.cell(at) for row in layout.sample for at in columns[:: len(columns) // 200 + 1])
        decimal = decimal or decimal_mark(cells, grid.separator)
    except ValueError as problem:
        raise grid.error(str(problem)) from None
    values, skipped = np.empty((grid.n_lines, len(columns))), []
    texts: list[list[str]] = []
    for row in grid.rows():
        if row.line <= layout.last_header_line or is_remark(row) or row.cells == header.cells:
            continue
        name = row.cell(layout.names)
        has_values = (
            any(map(row.cell, columns)) if name else any(looks_numeric(row.cell(at)) for at in columns)
        )
        if _NOT_A_GENE.fullmatch(name) or not has_values:
            skipped.append(name or row.cells[row.width - 1])
            continue
        if len(row.cells) <= columns[-1] or row.width > header.width:
            raise grid.error(
                f"{name!r} has {row.width} fields, but the header has {header.width}. "
                "Is the file cut off, or is a separator inside a value not quoted?",
                row,
            )
        values[len(texts)] = _numbers(grid, layout, row, decimal)
        texts.append([name or f"line_{row.line}", *map(row.cell, layout.annotations)])
    if not texts:
        raise grid.error("there are no values below the header.", header)
    last = len(texts) - 1
    if last and not name and np.allclose(values[last], values[:last].sum(axis=0), rtol=1e-3):
        skipped.append(texts.pop()[0])
    if skipped:
        logger.info("left out rows that are totals or have no values: %s", listed(skipped))
    names, *annotations = zip(*texts, strict=True)
    frame = pd.DataFrame(index=pd.Index(names, dtype=object))
    for at, column in zip(layout.annotations, annotations, strict=True):
        frame[_free_name(frame, header.cell(at) or "row_name")] = pd.Categorical(
            [cell or None for cell in column]
        )
    if layout.annotations:
        logger.info("taken as annotations, not values: %s", listed(frame.columns, 10))
    return values[: len(texts)], frame, len(texts) + len(skipped)


def _numbers(grid: Grid, layout: Layout, row: Row, decimal: str) -> list[float]:
    cells = [row.cells[at] for at in layout.values]
    if decimal == "." or not any("." in cell for cell in cells):
        try:
            return list(map(float, cells if decimal == "." else [cell.replace(",", ".") for cell in cells]))
        except ValueError:
            pass
    numbers = []
    for at, cell in zip(layout.values, cells, strict=True):
        if (number := parse_number(cell, decimal)) is None:
            raise grid.error(
                f"{cell!r} under {layout.header.cell(at)!r} is not a number with the decimal mark "
                f"{decimal!r}. Correct it, or leave the cell empty.",
                row,
            )
        numbers.append(number)
    return numbers


def _free_name(frame: pd.DataFrame, name: str) -> str:
    name = name.replace("/", "_")
    return _free_name(frame, f"{name}_") if name in frame else name


def _describe_columns(grid: Grid, layout: Layout) -> pd.DataFrame:
    names = [layout.header.cell(at) for at in layout.values]
    # STAR gives every alignment the same name, in a folder per sample.
    folders = [re.sub(r"(.*/)?(.+)/.+\.bam$", r"\2", name) for name in names]
    spellings = (list(map(alignment_stem, names)), folders, names)
    frame = pd.DataFrame(index=pd.Index(max(spellings, key=lambda found: len(set(found))), dtype=object))
    described = {
        row.cell(layout.names) or f"line_{row.line}": [row.cell(at) for at in layout.values]
        for row in layout.descriptions
    }
    for row in itertools.takewhile(lambda row: row.line < layout.header.line, grid.rows()):
        field = re.fullmatch(r"!Sample_(title|source_name|characteristics)(_ch\d)?", row.cells[0])
        for sample, at in enumerate(layout.values if field else []):
            name, colon, value = row.cell(at).partition(":")
            if field and not (colon and field[1] == "characteristics"):
                name, value = field[1], row.cell(at)
            if value:
                name = name.strip() + (" (ch2)" if row.cells[0].endswith("ch2") else "")
                cells = described.setdefault(name, [""] * len(names))
                cells[sample] = "; ".join(filter(None, [cells[sample], value.strip()]))
    for name, cells in described.items():
        frame[_free_name(frame, name)] = typed_column(name, cells, grid)
    return frame


def _unique_genes(var: pd.DataFrame) -> pd.DataFrame:
    from anndata.utils import make_index_unique

    if dates := [name for name in var.index if _DATE.fullmatch(name)]:
        warn(
            f"A spreadsheet has turned gene names into dates: {listed(dates)}. Restore them from the source."
        )
    if var.index.is_unique:
        return var
    repeated = var.index[var.index.duplicated()].unique()
    logger.info("repeated gene names are all kept, with a suffix: %s", listed(repeated))
    return var.assign(**{ORIGINAL_NAME: pd.Categorical(var.index)}).set_axis(make_index_unique(var.index))
