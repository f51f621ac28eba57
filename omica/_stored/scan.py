"""The stored scan over numbers of components."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from .._containers import check_anndata, detach
from .._containers.annotated import loaded
from .format import FORMAT_VERSION, check_version
from .frames import long_frame, storable
from .keys import storable_key
from .migrate import migrated_scan
from .result import is_result


def check_scan_key(adata: AnnData, key: str) -> str:
    if is_result(adata.uns.get(storable_key(key))):
        raise ValueError(f"uns[{key!r}] holds an ICA result. Pass another key_added for the scan.")
    return key


def write_scan(adata: AnnData, key: str, scan: Mapping[str, Any]) -> None:
    detach(adata)
    adata.uns[key] = {**storable(scan), "n_obs": adata.n_obs, "format_version": FORMAT_VERSION}


def read_scan(adata: AnnData, key: str, part: str) -> pd.DataFrame:
    check_anndata(adata)
    if not (isinstance(adata.uns.get(key), Mapping) and "suggested" in adata.uns[key]):
        raise KeyError(f"There is no scan under uns[{key!r}]. Run omica.tl.scan_n_comps(adata) first.")
    scan = loaded(adata.uns[key])
    check_version(scan, key)
    if (n_obs := scan.get("n_obs", adata.n_obs)) != adata.n_obs:
        raise ValueError(
            f"The scan was made on {n_obs:,} observations, and now there are {adata.n_obs:,}. "
            "Run omica.tl.scan_n_comps again."
        )
    return long_frame(migrated_scan(scan)[part])
