"""Tables and dicts in the forms that `uns` can save."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def storable(entry: Any) -> Any:
    """An entry in a form that every supported anndata writes. What is `None` is left out."""
    if isinstance(entry, pd.DataFrame):
        frame = entry.set_axis(pd.Index(list(map(str, entry.index)), dtype=object))
        # `astype` would take the frame apart column by column, in ten times the time.
        for at, dtype in enumerate(entry.dtypes):
            if isinstance(dtype, pd.StringDtype):
                frame.isetitem(at, frame.iloc[:, at].astype(object))
        return frame
    if isinstance(entry, Mapping):
        return {name: storable(value) for name, value in entry.items() if value is not None}
    return entry


def long_frame(stored: Any) -> pd.DataFrame:
    """A copy whose text has the dtype that this pandas gives to text, however it was stored."""
    frame = pd.DataFrame(stored).reset_index(drop=True)
    # On a whole frame, pandas 3 infers nothing for text columns that lie in one block.
    return pd.DataFrame({name: column.infer_objects() for name, column in frame.items()}, frame.index)


def with_plain_numbers(entry: Any) -> Any:
    """Files give single numbers back as NumPy's."""
    if isinstance(entry, Mapping):
        return {name: with_plain_numbers(value) for name, value in entry.items()}
    if isinstance(entry, np.generic | np.ndarray) and entry.ndim == 0:
        return entry.item()
    return entry
