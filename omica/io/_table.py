"""`io.read_table`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._assay.declared import DECLARED_ASSAY
from .._checks import one_of
from .._files.gene_names import ORIGINAL_NAME
from .._files.grid import matching, read_grid
from .._files.text import existing
from .._log import logger, warn
from .._names import listed
from ._body import as_numbers, find_decimal, parse_body, without_totals
from ._exports import export_of, without_decoys
from ._formats import layout_of
from ._headers import heads_genes, heads_names, run_name, storable
from ._layout import Layout
from ._lineages import is_stratum, of_one_rank
from ._odd_rows import label_rows, sum_rows
from ._sample_sheet import SampleSheet, typed_column
from ._selection import (
    infer_columns,
    named_columns,
    refuse_long_form,
    refuse_measured_names,
    sheet_names_rows,
)

#: Rows that the evidence rests on. A correlation over this many is known to about 0.05.
_ROWS_JUDGED = 400
#: Among very many columns, fewer rows must do.
_CELLS_JUDGED, _FEWEST_ROWS_JUDGED = 200_000, 100
_DATE = r"\d{1,2}[-. ]+(Mar|Sep|Dec|Oct)|\d{4}-\d\d-\d\d( 00:00:00)?"


def read_table(
    path: str | PathLike,
    *,
    samples: str | PathLike | None = None,
    columns: str | Sequence[str] | None = None,
    transpose: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> AnnData:
    """Read a table of genes × samples: CSV, TSV, xlsx, or a format that declares itself.

    Those are GCT, a GEO series matrix, and the output of featureCounts, MaxQuant, DIA-NN, FragPipe,
    Spectronaut, MetaPhlAn and QIIME.
    Text is UTF-8, gzipped or not. The samples are the columns that the sample sheet names, or else the one
    family of columns whose values behave alike. What is unclear is an error that names the option to pass.

    Parameters
    ----------
    samples
        A sample sheet to join by name: see `join_samples`.
    columns
        The columns that hold the values, as names, patterns (`"*_count"`) or ranges (`"first:last"`).
        These are the samples, or with `transpose=True` the genes.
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

    Examples
    --------
    >>> import omica
    >>> adata = omica.io.read_table("data/cohort_a_counts.tsv", samples="data/cohort_a_samples.csv")
    >>> some = omica.io.read_table("data/cohort_a_counts.tsv", columns=["A0*", "A20:A24"])
    """
    return table_of(layout_of(read_grid(existing(path), sheet)), samples, columns, transpose, decimal)


def table_of(
    layout: Layout,
    samples: str | PathLike | None,
    columns: str | Sequence[str] | None,
    transpose: bool | None,
    decimal: str | None,
) -> AnnData:
    """`read_table`, for a caller that knows more of the layout than the file declares."""
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    sample_sheet = None if samples is None else SampleSheet(samples)
    if columns is not None:
        layout.values = named_columns(layout, [columns] if isinstance(columns, str) else columns)
    decimal = decimal or find_decimal(layout)
    cells = without_totals(layout, parse_body(layout, decimal), decimal)
    cells = without_decoys(layout, cells)
    if layout.values is None or len(layout.values) == 1:
        refuse_long_form(layout, cells)
    if transpose is None and layout.transposed:
        transpose = True
    if transpose is None and sample_sheet is not None and not layout.declared:
        transpose = sheet_names_rows(layout, cells, sample_sheet)

    if transpose and layout.header[layout.names] and not heads_names(layout.header[layout.names]):
        refuse_measured_names(layout)
    chosen, values = _values(layout, cells, decimal, transpose, sample_sheet)
    by_row, by_column = _describe_rows(layout, cells, chosen), _describe_columns(layout, chosen)
    obs, var, values = (by_row, by_column, values.T) if transpose else (by_column, by_row, values)
    # On arrays with a subtracted background, that number can be a value like its neighbours.
    if layout.missing is not None and not ((values < layout.missing / 2) & (values != layout.missing)).any():
        values[values == layout.missing] = np.nan
    # Features that the caller has picked by name are all wanted.
    if not transpose or columns is None:
        kept = of_one_rank(var.index, values, layout.header[layout.names]) & ~is_stratum(var.index)
        if not kept.all():
            var, values = var[kept], values[:, kept]
        obs, var, values = _without_odd_rows(obs, var, values)
    if not obs.index.is_unique:
        repeated = listed(obs.index[obs.index.duplicated()].unique())
        raise layout.grid.error(f"sample names are repeated: {repeated}. Give each sample its own name.")
    adata = AnnData(np.ascontiguousarray(values), obs=obs, var=_unique_genes(var))
    if layout.assay is not None and columns is None:
        adata.uns[DECLARED_ASSAY] = layout.assay
    if sample_sheet is not None:
        sample_sheet.join(adata)
    return adata


def _values(
    layout: Layout, cells: pd.DataFrame, decimal: str, transposed: bool | None, sheet: SampleSheet | None
) -> tuple[list[int], np.ndarray]:
    """The columns that hold the values, and these as columns × rows."""
    grid, header, chosen = layout.grid, layout.header, layout.values
    if chosen is None:
        # Unnamed columns before the names number the rows.
        numeric = [
            at
            for at in layout.numeric
            if at != layout.names and (header[at] or (at > layout.names and cells[at].notna().any()))
        ]
        if not numeric:
            raise grid.error("no column holds numbers. Is this the table of expression values?")
        n_judged = np.clip(_CELLS_JUDGED // len(numeric), _FEWEST_ROWS_JUDGED, _ROWS_JUDGED)
        judged = cells.iloc[:: len(cells) // n_judged + 1]
        chosen = infer_columns(layout, numeric, as_numbers(judged, numeric, decimal)[0], transposed, sheet)
    if unnamed := [at + 1 for at in chosen if not header[at]]:
        raise grid.error(f"column {unnamed[0]} has values but no name. Name it, or delete it.")
    values, text_at = as_numbers(cells, chosen, decimal)
    if text_at:
        at = min(text_at, key=text_at.__getitem__)
        row = next(row for row in layout.body if row.line == text_at[at])
        if len(chosen) > 1 and list(text_at.values()).count(row.line) == len(chosen):
            raise grid.error(
                f"{row.cell(layout.names)!r} has text such as {row.cell(at)!r} in place of its values. "
                "If it belongs to the header, keep only the row that names the columns. Else delete it.",
                row,
            )
        raise grid.error(
            f"{cells.loc[text_at[at], at]!r} under {header[at]!r} is not a number with the decimal mark "
            f"{decimal!r}. Correct it, leave the cell empty, or leave the column out with columns=.",
            row,
        )
    return chosen, values


def _without_odd_rows(
    obs: pd.DataFrame, var: pd.DataFrame, values: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    labels, sums = label_rows(values), sum_rows(values)
    for at in np.flatnonzero(labels):
        logger.info("The row %r codes groups, so it was taken as a column of obs.", var.index[at])
        obs[storable(var.index[at], int(at), obs)] = values[:, at].astype(int)
    if sums.any():
        logger.info("Left out %s, which sum up the other features.", listed(var.index[sums]))
    kept = ~(labels | sums)
    return (obs, var, values) if kept.all() else (obs, var[kept], values[:, kept])


def _annotation(column: pd.Series) -> Any:
    if column.dtype.kind not in "iuf":
        return pd.Categorical([None if pd.isna(cell) else str(cell) or None for cell in column.tolist()])
    known = column.dropna()
    # Identifiers with gaps must not turn into 7157.0.
    with_gaps = 0 < len(known) < len(column) and (known.abs() < 2**53).all() and not (known % 1).any()
    return column.astype("Int64").array if with_gaps else column.to_numpy()


def _describe_rows(layout: Layout, cells: pd.DataFrame, chosen: list[int]) -> pd.DataFrame:
    header, annotations = layout.header, dict[str, Any]()
    for at in sorted(set(range(len(header))) - {*chosen, layout.names}):
        if header[at] or pd.notna(_annotation(cells[at])).any():
            annotations[storable(header[at], at, annotations)] = _annotation(cells[at])
    if annotations:
        logger.info("These columns were taken as annotations, not values: %s.", listed(annotations, 10))
    # Proteomics programs list each protein's genes. Genes are shown by a column that is called `symbol`.
    genes = next((name for name in annotations if re.fullmatch(r"(PG\.)?Genes?", name)), None)
    title = header[layout.names]
    if genes and "symbol" not in annotations and ("protein" in title.lower() or not heads_genes(title)):
        first = [cell.split(";")[0] if isinstance(cell, str) else None for cell in annotations[genes]]
        annotations["symbol"] = pd.Categorical(first)
    names = cells[layout.names].to_numpy(object, copy=True)
    unnamed = names == ""
    names[unnamed] = [f"line_{line}" for line in cells.index[unnamed]]
    return pd.DataFrame(annotations, pd.Index(names, dtype=object))


def _describe_columns(layout: Layout, chosen: list[int]) -> pd.DataFrame:
    export, names = export_of(layout.header), [layout.header[at] for at in chosen]
    if export is not None:
        names = export.sample_names(names)
    # STAR gives every alignment the same name, in a folder per sample.
    folders = [re.sub(r"(.*/)?(.+)/.+\.bam$", r"\2", name) for name in names]
    spellings = (list(map(run_name, names)), folders, names)
    frame = pd.DataFrame(index=pd.Index(max(spellings, key=lambda found: len(set(found))), dtype=object))
    for number, row in enumerate(layout.descriptions):
        cells = row + [""] * len(layout.header)
        # In a stacked header, a row's title stands right before its values.
        titles = [cells[layout.names], cells[0], *reversed(cells[: chosen[0]])]
        name = storable(next(filter(None, titles), ""), number, frame)
        frame[name] = typed_column(name, [cells[at] for at in chosen], layout.grid)
    return frame


def _unique_genes(var: pd.DataFrame) -> pd.DataFrame:
    from anndata.utils import make_index_unique

    names = var.index.tolist()
    if dates := matching(_DATE, names):
        warn(
            f"A spreadsheet has turned gene names into dates: {listed(dates)}. Restore them from the source."
        )
    if len(set(names)) == len(names):
        return var
    repeated = var.index[var.index.duplicated()].unique()
    logger.info("repeated gene names are all kept, with a suffix: %s", listed(repeated))
    return var.assign(**{ORIGINAL_NAME: pd.Categorical(var.index)}).set_axis(make_index_unique(var.index))
