"""Which row of an expression table is its header, and what each column holds."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ._grid import Grid, Row, usual_width
from ._numbers import is_missing, looks_numeric

_PREFIX = r"(gene|entrez|entrezgene|ncbi|ncbigene|ensembl|hgnc|probe|probeset|transcript|feature|protein)"
_IDENTIFIER = re.compile(rf"{_PREFIX}+s?(ids?|names?|symbols?)?|ids?|idref|name|symbol|sample(id|name)?")
#: Columns that describe genes, although they may hold numbers.
_ANNOTATION = re.compile(
    rf"{_PREFIX}?(chr|chrom|chromosome|seqnames|start|end|stop|strand|width|(effective|exon)?length"
    r"|description|(bio)?type|version)(name|position|bp|kb)?|.*gccontent|mz|retentiontime"
    r"|total|sum|mean|average|basemean|aveexpr|logcpm|log2?(fc|foldchange)|lfcse|(adj)?[pq](adj|val|value)|fdr"
)
#: Names that a sample or a gene could have too, with the annotations that give them away.
_COMPANIONS = {
    "stat|t|b|f|lr": re.compile("(adj)?p(adj|val|value)"),
    "gc": re.compile(".*length"),
    "rt": re.compile("mz"),
}


def _matches(pattern: re.Pattern, name: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _describes_genes(name: str, header: Row) -> bool:
    return (
        _matches(_ANNOTATION, name)
        or _matches(_IDENTIFIER, name)
        or any(
            re.fullmatch(short, name.lower()) and any(_matches(companion, other) for other in header.cells)
            for short, companion in _COMPANIONS.items()
        )
    )


@dataclass(frozen=True)
class Layout:
    #: A name for every column, and the line that they come from.
    header: Row
    #: Rows beside the header that describe the value columns, such as their group.
    descriptions: list[Row]
    #: The rows after this line hold the values.
    last_header_line: int
    names: int
    values: list[int]
    annotations: list[int]
    #: Some of the rows that hold values.
    sample: list[Row]


def is_remark(row: Row) -> bool:
    """GEO's metadata, or a comment. A header may start with '#' too, but it is wide."""
    first = row.cells[0]
    prose = first.startswith("# ") and not _matches(_IDENTIFIER, first)
    return first.startswith("!") or (first.startswith("#") and (row.width < 3 or prose))


def _holds_numbers(rows: list[Row], column: int) -> bool:
    known = [row.cell(column) for row in rows if not is_missing(row.cell(column))]
    return 2 * sum(map(looks_numeric, known)) >= len(known) > 0


def _has_text(row: Row, columns: list[int]) -> bool:
    cells = [row.cell(at) for at in columns if row.cell(at)]
    return 2 * sum(not (looks_numeric(cell) or is_missing(cell)) for cell in cells) > len(cells)


def _header(grid: Grid, rows: list[Row], width: int, numeric: list[int]) -> tuple[Row, list[Row]]:
    """The header, and all leading rows that are as wide as it."""
    start = next(at for at in range(width) if any(row.cell(at) for row in rows))
    wide = [row for row in rows if row.width >= width - 1 and 2 * sum(map(bool, row.cells)) >= width - start]
    end = next((at for at, row in enumerate(wide) if not _has_text(row, numeric)), len(wide))
    leading = wide[:end]
    if end < len(wide):
        # Samples may be numbered.
        corner = wide[end].cell(start)
        labels, below = ([row.cell(at) for at in numeric] for row in (wide[end], wide[-1]))
        numbering = len(set(labels)) == len(labels) > 2 and all(map(str.isdigit, labels))
        unlike_values = numbering and not any(map(str.isdigit, below))
        headed = not corner or _matches(_IDENTIFIER, corner) or len(wide[end].cells) < width
        if not leading and (headed or unlike_values):
            return wide[end], [wide[end]]
    if not leading:
        raise grid.error(
            "there is no header above these numbers. Add a row with 'gene' and the sample names.",
            wide[0] if wide else None,
        )
    header = max(leading, key=lambda row: (row.width >= width, len({row.cell(at) for at in numeric})))
    return header, leading


def _name_column(grid: Grid, header: Row, body: list[Row], filled: list[int], numeric: list[int]) -> int:
    named = [at for at in filled if not _matches(_ANNOTATION, header.cell(at))] or filled
    first, text = named[0], [at for at in named if at not in numeric]
    cells = [row.cell(first) for row in body if row.width > first + 1]
    counts_rows = (
        cells[:1] in (["0"], ["1"])
        and cells[1:5] == [str(int(cells[0]) + at) for at in range(1, 5)][: len(cells) - 1]
    )
    if first in text or _matches(_IDENTIFIER, header.cell(first)):
        return first
    headed = [
        at for at in named if _matches(_IDENTIFIER, header.cell(at)) and all(row.cell(at) for row in body)
    ]
    if headed:
        return headed[0]
    if text and (header.cell(first) or counts_rows):
        return text[0]
    if not header.cell(first) or (all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)):
        return first
    if first != filled[0]:
        return filled[0]
    raise grid.error("no column holds gene names. Put them in the first column, headed 'gene'.", header)


def find_layout(grid: Grid, gct_sizes: list[int]) -> Layout:
    """`gct_sizes` are those that a GCT file states: rows, columns and, in 1.3, the annotations of each."""
    rows = grid.sample(lambda row: not is_remark(row))[bool(gct_sizes) :]
    if len(rows) < 2 or (width := usual_width(rows)) < 2:
        raise grid.error("there is no table in it. It needs a header, and a row of values for each gene.")
    body = [row for row in rows[len(rows) // 4 + 1 :] if row.width > 1] or rows[-1:]
    numeric = [at for at in range(width) if _holds_numbers(body, at)]
    if not numeric:
        raise grid.error("no column holds numbers. Is this the table of expression values?")
    header, leading = _header(grid, rows, width, numeric[1:] or numeric)
    if len(gct_sizes) == 4:
        header, leading = rows[0], rows[: 1 + gct_sizes[3]]
    body = [row for row in rows if row.line > leading[-1].line and row.width > 1]
    descriptions = [row for row in leading if row is not header and row.width >= width]
    filled = [at for at in range(width) if any(row.cell(at) for row in body)]
    if not filled:
        raise grid.error("there are no values below the header.", header)
    one_longer = all(len(row.cells) == len(header.cells) + 1 for row in body)
    if one_longer and header.width == width and any(row.width > width for row in body):
        width += 1
    elif (
        one_longer
        and header.width == width
        and header.cells[0]
        and not _matches(_IDENTIFIER, header.cells[0])
    ):
        raise grid.error(
            f"each row ends in an empty field that the header lacks, so {header.cells[0]!r} may head the "
            "gene names or the first sample. Make sure that the header starts with 'gene'.",
            header,
        )
    if header.width == width - 1 and header.cell(filled[0]):
        if _matches(_IDENTIFIER, header.cell(filled[0])) and filled[0] + 1 in numeric:
            raise grid.error("the header has fewer names than the table has columns. Add one.", header)
        # R leaves out the name of the first column.
        header = Row(header.line, ["", *header.cells])

    names = _name_column(grid, header, body, filled, numeric)
    named = [at for at in range(header.width) if at != names and header.cell(at)]
    values = [
        at
        for at in sorted({*named, *numeric} - {names})
        if (at in numeric or all(is_missing(row.cell(at)) for row in body))
        and not _describes_genes(header.cell(at), header)
        and (header.cell(at) or at > names)
    ]
    if gct_sizes:
        values = [at for at in values if at > names + [*gct_sizes, 1][2]]
    if not values:
        raise grid.error("every column looks like an annotation, and none like a sample.", header)
    if unnamed := [at + 1 for at in values if not header.cell(at)]:
        raise grid.error(f"column {unnamed[0]} has values but no name. Name it, or delete it.", header)
    annotations = sorted({*named, *(at for at in filled if at < names)} - {*values})
    return Layout(header, descriptions, leading[-1].line, names, values, annotations, body)
