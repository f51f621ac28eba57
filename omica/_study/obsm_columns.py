"""Columns of `obsm`, by the names that `tl.correlate` takes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._containers.annotated import loaded


def _labels(entry: Any) -> list[str]:
    if hasattr(entry, "columns"):
        return list(map(str, entry.columns))
    return list(map(str, range(entry.shape[1]))) if len(entry.shape) == 2 else []


def names_in(adata: AnnData, entry: str) -> list[str]:
    return [f"{entry}:{label}" for label in _labels(adata.obsm[entry])]


def find_in_obsm(adata: AnnData, name: str) -> pd.Series | None:
    """The column `"entry:column"`. That of a frame is also found by its own name."""
    places = [
        (entry, at)
        for entry, values in adata.obsm.items()
        for at, label in enumerate(_labels(values))
        if name == f"{entry}:{label}" or (name == label and hasattr(values, "columns"))
    ]
    if not places:
        return None
    if len(places) > 1:
        full = [names_in(adata, entry)[at] for entry, at in places]
        raise ValueError(
            f"Several columns of obsm are called {name!r}: {full}. Pass a name that only one has."
        )
    entry, at = places[0]
    values = adata.obsm[entry]
    if hasattr(values, "columns"):
        return loaded(values).iloc[:, at]
    column = loaded((values.tocsr() if sparse.issparse(values) else values)[:, at : at + 1])
    return pd.Series(np.asarray(column.toarray() if sparse.issparse(column) else column).ravel())
