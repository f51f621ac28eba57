"""Writing frames that are safe to open in a spreadsheet."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import orjson
import pandas as pd

from .._workers import slices

#: So many cells are turned into text at a time, which bounds the memory.
_CELLS_AT_ONCE = 2**18


def _escape(value: Any) -> Any:
    starts_formula = isinstance(value, str) and (
        value.lstrip()[:1] in tuple("=+-@") or value[:1] in tuple("\t\r")
    )
    return f"'{value}" if starts_formula else value


def _quoted(rows: Iterable[Iterable[Any]], separator: str) -> list[str]:
    """A line for each row. With both characters as the end of a line, csv quotes a cell that has either."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, lineterminator="\r\n")
    writer.writerows(rows)
    return [line.removesuffix("\r\n") for line in lines]


def _cells(column: pd.Series) -> list[Any]:
    values = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else _escape(value) for value, is_missing in values]


def _numbers(frame: pd.DataFrame, separator: str) -> list[str]:
    """A line for each row of finite numbers. orjson prints them far faster than Python does."""
    values = np.ascontiguousarray(frame.to_numpy(np.float64))
    nested_lists = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return nested_lists[2:-2].replace(",", separator).split(f"]{separator}[")


def _n_labels(frame: pd.DataFrame) -> int:
    """The columns after so many hold only finite floats."""
    is_plain = [
        column.dtype.kind == "f" and np.isfinite(column.to_numpy(np.float64, na_value=np.nan)).all()
        for _, column in frame.items()
    ]
    return max((at + 1 for at, plain in enumerate(is_plain) if not plain), default=1)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """CSV or TSV, without the index. Text cannot start a formula, and numbers keep every digit."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    n_labels = _n_labels(frame)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(_quoted([map(_escape, frame.columns)], separator)[0] + "\n")
        for rows in slices(len(frame), _CELLS_AT_ONCE // frame.shape[1]):
            labels, numbers = frame.iloc[rows, :n_labels], frame.iloc[rows, n_labels:]
            lines = _quoted(zip(*(_cells(column) for _, column in labels.items()), strict=True), separator)
            if numbers.size:
                lines = list(map(separator.join, zip(lines, _numbers(numbers, separator), strict=True)))
            file.writelines(f"{line}\n" for line in lines)
