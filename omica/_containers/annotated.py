"""AnnData's own ways: views, and backed and lazy objects."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from .multimodal import is_mudata, joint_table


def check_anndata(adata: Any) -> None:
    """A MuData passes too."""
    if not (isinstance(adata, AnnData) or is_mudata(adata)):
        raise ValueError(
            f"adata is a {type(adata).__name__}, not an AnnData. "
            "Wrap it with anndata.AnnData(X), or use omica.fastica on arrays."
        )
    # anndata's `read_lazy` leaves even the small tables on disk.
    if not isinstance(adata.var, pd.DataFrame):
        detach(adata)
        adata.var = adata.var.to_memory()


def check_writable(adata: Any, copy: bool = False) -> None:
    check_anndata(adata)
    if is_mudata(adata) and adata.is_view and not copy:
        raise ValueError("A view of a MuData cannot take a result. Make it its own with .copy() first.")
    if adata.isbacked and adata.is_view:
        raise ValueError(
            "A view of a backed AnnData cannot take a result. Choose genes with mask_var=, load the view "
            "with .to_memory(), or open the file with anndata.experimental.read_lazy."
        )
    if adata.isbacked and copy:
        raise ValueError("A backed AnnData cannot be copied. Leave out copy=True; the file is not changed.")


def detach(adata: AnnData) -> None:
    """Turn a view into an AnnData of its own, so that writing leaves its parent alone."""
    if adata.is_view:
        if adata.isbacked or is_mudata(adata):
            check_writable(adata)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ImplicitModificationWarning)
            adata.uns = dict(adata.uns)


def obs_table(adata: AnnData, *, aliases: bool = True) -> pd.DataFrame:
    """For a MuData, with the columns of its modalities. Without `aliases`, each comes under one name only."""
    if is_mudata(adata):
        return joint_table(adata, "obs", aliases=aliases)
    return adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()


def loaded(entry: Any) -> Any:
    """An entry of `uns` in memory, where `read_lazy` has left parts on disk."""
    if hasattr(entry, "to_memory"):
        return entry.to_memory()
    if isinstance(entry, Mapping):
        return {name: loaded(value) for name, value in entry.items()}
    return entry.compute() if hasattr(entry, "compute") else entry


def var_table(adata: AnnData) -> pd.DataFrame:
    """For a MuData, with the columns of its modalities."""
    return joint_table(adata, "var") if is_mudata(adata) else adata.var
