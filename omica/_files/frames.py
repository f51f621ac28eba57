"""Writing frames that are safe to open in a spreadsheet."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def _escape(value: Any) -> Any:
    starts_formula = isinstance(value, str) and (
        value.lstrip()[:1] in tuple("=+-@") or value[:1] in tuple("\t\r")
    )
    return f"'{value}" if starts_formula else value


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """CSV or TSV, without the index. Text cannot start a formula, and numbers keep every digit."""
    columns = {
        _escape(name): column.astype(np.float64) if column.dtype.kind == "f" else column.map(_escape)
        for name, column in frame.items()
    }
    texts = [list(columns), *(column.unique() for column in columns.values() if column.dtype.kind == "O")]
    # Before Python 3.13, csv leaves a carriage return unquoted, and readers start a new row at it.
    has_return = any("\r" in str(cell) for cells in texts for cell in cells)
    pd.DataFrame(columns).to_csv(
        path,
        sep="\t" if path.suffix.lower() == ".tsv" else ",",
        index=False,
        quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
    )
