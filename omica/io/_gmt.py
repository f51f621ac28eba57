"""GMT files: one gene set per line."""

from __future__ import annotations

from os import PathLike

from ._files import existing, read_text


def read_gmt(path: str | PathLike) -> dict[str, list[str]]:
    """Gene sets from a GMT file, gzipped or not: on each line a name, a description and genes, between tabs.

    Returns
    -------
    The genes of each set, in order and each once. Sets without genes are left out.
    """
    file = existing(path)
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(read_text(file).split("\n"), 1):
        # Spreadsheets put quotes around cells.
        name, *rest = (cell.strip().strip('"').strip() for cell in line.split("\t"))
        genes = list(dict.fromkeys(filter(None, rest[1:])))
        if name.startswith("#") or not (genes or (sets and not rest and len(name.split()) > 2)):
            continue
        if not (name and genes):
            raise ValueError(
                f"{file.name}, line {number}: expected a name, a description and genes, between tabs."
            )
        if set(sets.setdefault(name, genes)) != set(genes):
            raise ValueError(
                f"{file.name}, line {number}: {name!r} comes again with other genes. Rename one."
            )
    if not sets:
        raise ValueError(
            f"{file.name} has no gene sets. A GMT line is a name, a description and genes, separated by tabs."
        )
    return sets
