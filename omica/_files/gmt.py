"""GMT files, with a gene set on each line, and GMX files, with one in each column."""

from __future__ import annotations

import itertools
import re
from os import PathLike

from .._log import warn
from .rows import Rows, split_at_tabs
from .text import existing, read_text

#: Enrichr writes `GENE,1.0`.
_WEIGHTED = re.compile(r"(.+?)\s*,\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def _genes(cells: list[str]) -> list[str]:
    genes = list(filter(None, cells))
    weighted = [match[1] for gene in genes if (match := _WEIGHTED.fullmatch(gene))]
    return list(dict.fromkeys(weighted if len(weighted) == len(genes) else genes))


def sets_in_rows(rows: Rows, file_name: str, unit: str = "line") -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    names, renamed = {cells[0] for cells in rows.values()}, []
    for number, (name, *rest) in rows.items():
        genes = _genes(rest[1:])
        lost_its_tabs = sets and not rest and len(name.split()) > 2
        if not (genes or lost_its_tabs):
            continue
        if not (name and genes):
            raise ValueError(
                f"{file_name}, {unit} {number}: expected a name, a description and genes, between tabs."
            )
        suffixed = (f"{name}-{count}" for count in itertools.count(1))
        for free in itertools.chain([name], (other for other in suffixed if other not in names)):
            if set(sets.setdefault(free, genes)) == set(genes):
                break
        if free != name:
            renamed.append(free)
    if not sets:
        raise ValueError(
            f"{file_name} has no gene sets. A GMT line is a name, a description and genes, separated by tabs."
        )
    if renamed:
        warn(f"In {file_name}, different gene sets share a name. The later ones get a suffix: {renamed[:5]}.")
    return sets


def sets_in_columns(rows: Rows, file_name: str) -> dict[str, list[str]]:
    numbers = list(rows)
    # A title has one cell, where the names below it have several.
    while len(numbers) > 1 and sum(map(bool, rows[numbers[0]])) == 1 and any(rows[numbers[1]][1:]):
        del numbers[0]
    lines = [rows[number] for number in numbers]
    if len(numbers) > 1 and numbers[1] > numbers[0] + 1 and not has_gmx_descriptions(lines[1]):
        # The row of descriptions was empty.
        lines.insert(1, [])
    columns = itertools.zip_longest(*lines, fillvalue="")
    return sets_in_rows(dict(enumerate(map(list, columns), 1)), file_name, "column")


def has_gmx_descriptions(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells if cell} == {"na"}


def read_gmt(path: str | PathLike) -> dict[str, list[str]]:
    """Gene sets from a GMT file, gzipped or not: on each line a name, a description and genes, between tabs.

    Enrichr's weights, as in `GENE,1.0`, are left out. A name that comes again with other genes gets the
    suffix `-1`, and a warning.

    Returns
    -------
    The genes of each set, in order and each once. Sets without genes are left out.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> omica.io.write_signatures(adata, "modules.gmt")
    >>> gene_sets = omica.io.read_gmt("modules.gmt")
    """
    file = existing(path)
    return sets_in_rows(split_at_tabs(read_text(file)), file.name)
