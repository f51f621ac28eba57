"""Small files of names, such as gene sets, as rows of text."""

from __future__ import annotations

import csv
import zipfile
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from .text import read_text

#: The cells of each line, by its number.
Rows: TypeAlias = dict[int, list[str]]


def split_at_tabs(text: str) -> Rows:
    # Spreadsheets put quotes around cells, but a description may also hold a lone one.
    return _with_content(
        [[cell.strip().strip('"') for cell in line.split("\t")] for line in text.split("\n")]
    )


def _with_content(lines: list[list[str]]) -> Rows:
    stripped = ([cell.strip() for cell in cells] for cells in lines)
    return {
        number: cells
        for number, cells in enumerate(stripped, 1)
        if any(cells) and not cells[0].startswith("#")
    }


def _split(text: str) -> Rows:
    lines = [f"{line}\n" for line in text.split("\n")]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,"}
    # Names and descriptions often hold commas, and seldom tabs.
    counts["\t"] *= 2
    separator = max(counts, key=counts.__getitem__)
    try:
        return _with_content(list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)))
    except csv.Error:
        if separator != "\t":
            raise
        return split_at_tabs(text)


def read_rows(path: Path) -> Rows:
    """A workbook's first sheet, or text with tabs, commas or semicolons, without comments and empty lines."""
    try:
        if path.suffix.lower() == ".xlsx":
            sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False)
            return _with_content(sheet.to_numpy().tolist())
        return _split(read_text(path))
    except (csv.Error, zipfile.BadZipFile) as error:
        raise ValueError(f"{path.name} cannot be read as a table ({error}). Save it again.") from None
