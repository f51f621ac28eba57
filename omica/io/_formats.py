"""Formats that declare themselves, so that nothing about them has to be inferred."""

from __future__ import annotations

import re
from dataclasses import replace

import pandas as pd

from .._log import logger
from ._grid import Grid, Row
from ._headers import is_run_file
from ._layout import Layout, find_layout

#: MaxQuant's quantities, the most processed first. With named experiments, the bare channels are their sums.
_MAXQUANT = (
    r"LFQ intensity (.+)",
    r"Reporter intensity corrected (\d+ .+)",
    r"Reporter intensity corrected (\d+)",
    r"Intensity (.+)",
)


def layout_of(grid: Grid) -> Layout:
    declared = replace(grid, usual_decimal=".")
    for reader in (_gct, _geo, _mwtab, _olink):
        if len(grid.rows) > 2 and (layout := reader(declared)):
            return layout
    layout = find_layout(grid)
    for recognise in (_feature_counts, _maxquant, _dia_nn):
        if values := recognise(layout):
            return replace(layout, grid=declared, values=values, transposed=False)
    return layout


def _headed(
    grid: Grid, header: Row, body: list[Row], descriptions: list[list[str]], start: int = 1
) -> Layout:
    values = list(range(start, header.width))
    return Layout(grid, header.cells[: header.width], body, descriptions, values, transposed=False)


def _between(grid: Grid, start: str, end: str) -> list[Row]:
    """The rows between two marks, if the file has the first."""
    if not grid.rows[0].text.lstrip('"').startswith(("!", "#METABOLOMICS")):
        return []
    starts, ends = (
        [at for at, row in enumerate(grid.rows) if mark in row.text[: 2 * len(mark)]] for mark in (start, end)
    )
    if not starts:
        return []
    if len(starts) > 1:
        raise grid.error("it holds several tables. Save each on its own.", grid.rows[starts[1]])
    if not ends:
        raise grid.error("the table's closing line is missing, so the file is cut off. Download it again.")
    if ends[0] - starts[0] < 3:
        raise grid.error("its table has no values. Look for them among the study's supplementary files.")
    return grid.rows[starts[0] + 1 : ends[0]]


def _gct(grid: Grid) -> Layout | None:
    version, stated, header, *rows = grid.rows
    if version.cells[0] not in ("#1.2", "#1.3"):
        return None
    sizes = [int(size) for size in re.findall(r"\d+", stated.text)]
    if len(sizes) not in (2, 4):
        raise grid.error("a GCT file states its numbers of genes and samples here. Add them.", stated)
    n_genes, n_samples, n_annotations, n_descriptions = [*sizes, 1, 0][:4]
    start = header.width - n_samples
    layout = _headed(grid, header, rows[n_descriptions:], [row.cells for row in rows[:n_descriptions]], start)
    # GTEx has one column of text more than it states.
    extra_text = start > n_annotations + 1 and start - 1 not in layout.numeric
    if len(layout.body) != n_genes or not (start == n_annotations + 1 or extra_text):
        raise grid.error(
            f"it states {n_genes} genes and {n_samples} samples, but has {len(layout.body)} and "
            f"{header.width - n_annotations - 1}. Check that it is complete, or correct this line.",
            stated,
        )
    return layout


def _geo(grid: Grid) -> Layout | None:
    if not (rows := _between(grid, "!series_matrix_table_begin", "!series_matrix_table_end")):
        return None
    described: dict[str, list[str]] = {}
    for row in (row for row in grid.rows if row.line < rows[0].line):
        if field := re.match(r'"?!Sample_(title|source_name|characteristics)(_ch\d)?\b', row.text):
            for at in range(1, rows[0].width):
                name, colon, value = row.cell(at).partition(":")
                if not (colon and field[1] == "characteristics"):
                    name, value = field[1], row.cell(at)
                if value:
                    name = name.strip() + (" (ch2)" if field[2] == "_ch2" else "")
                    cells = described.setdefault(name, [name] + [""] * rows[0].width)
                    cells[at] = "; ".join(filter(None, [cells[at], value.strip()]))
    return _headed(grid, rows[0], rows[1:], list(described.values()))


def _mwtab(grid: Grid) -> Layout | None:
    if not (rows := _between(grid, "_METABOLITE_DATA_START", "_METABOLITE_DATA_END")):
        return None
    header, *body = rows
    described: dict[str, list[str]] = {}
    if body[0].cells[0] == "Factors":
        for at, factors in enumerate(body.pop(0).cells[: header.width]):
            for name, value in re.findall(r"([^:|]+):([^|]*)", factors):
                described.setdefault(name.strip(), [name.strip()] + [""] * header.width)[at] = value.strip()
    return _headed(grid, header, body, list(described.values()))


def _olink(grid: Grid) -> Layout | None:
    """Olink's wide export has samples in rows, and facts about each assay above and below them."""
    is_assay = re.compile(r"OID\d{5}").fullmatch
    # Its row of identifiers is the sixth, but may have a title above it.
    found = [at for at, row in enumerate(grid.rows[:10]) if sum(map(bool, map(is_assay, row.cells))) > 1]
    if not found or not (headers := [row for row in grid.rows[: found[0]] if "Assay" in row.cells]):
        return None
    header, identifiers, label = headers[0], grid.rows[found[0]], headers[0].cells.index("Assay")
    above, below = grid.rows[: found[0] + 1], grid.rows[found[0] + 1 :]
    is_fact = re.compile(
        r"(?i)(Plate ?|Max ?)?LOD|Missing Data freq\.?|Normalization|Assay warning"
    ).fullmatch
    values = [at for at, cell in enumerate(identifiers.cells) if is_assay(cell)]
    facts = [row for row in above if row is not header and row.cell(values[1]) and row.cell(values[-1])]
    facts += [row for row in below if is_fact(row.cell(label))]
    body = [row for row in below if not is_fact(row.cell(label))]
    return Layout(grid, header.cells[: header.width], body, [row.cells for row in facts], values, True)


def _feature_counts(layout: Layout) -> list[int]:
    if layout.header[:6] != ["Geneid", "Chr", "Start", "End", "Strand", "Length"]:
        return []
    # Extra attributes stand before the alignments, and may be numbers.
    alignments = [at for at, name in enumerate(layout.header) if is_run_file(name)]
    return list(range(alignments[0], len(layout.header))) if alignments else []


def _is_maxquant(layout: Layout) -> bool:
    return bool(
        {"Protein IDs", "Majority protein IDs", "Reverse", "Potential contaminant"} & {*layout.header}
    )


def _maxquant(layout: Layout) -> list[int]:
    # In a labelled experiment, the totals of each label are named like samples.
    if not _is_maxquant(layout) or "Intensity H" in layout.header:
        return []
    families = (
        [at for at, name in enumerate(layout.header) if re.fullmatch(kind, name)] for kind in _MAXQUANT
    )
    return next(filter(None, families), [])


def _dia_nn(layout: Layout) -> list[int]:
    if not {"Protein.Group", "Genes"} & {*layout.header}:
        return []
    runs = [at for at, name in enumerate(layout.header) if is_run_file(name)]
    return list(range(runs[0], runs[-1] + 1)) if runs else []


def without_quantity(layout: Layout, names: list[str]) -> list[str]:
    """The sample names within MaxQuant's headers."""
    for kind in (*_MAXQUANT, r"iBAQ (.+)") if _is_maxquant(layout) else ():
        if all(re.fullmatch(kind, name) for name in names):
            return [re.sub(kind, r"\1", name) for name in names]
    return names


def real_proteins(layout: Layout, cells: pd.DataFrame) -> pd.DataFrame:
    """The rows that MaxQuant marks neither as decoys nor as contaminants."""
    if not _is_maxquant(layout):
        return cells
    marks = [
        at
        for at, name in enumerate(layout.header)
        if name in ("Reverse", "Potential contaminant", "Contaminant")
    ]
    marked = cells[marks].isin(["+"]).any(axis=1) | cells[layout.names].str.startswith(("REV__", "CON__"))
    if marked.any():
        logger.info("left out %d rows that MaxQuant marks as decoys or contaminants", marked.sum())
    return cells[~marked]
