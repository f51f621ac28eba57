"""Where a result lives in an AnnData. No other file knows these keys, or the format version."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

FORMAT_VERSION = 1
DEFAULT_KEY = "ica"
SCAN_KEY = "ica_scan"
#: What is stored in `var`, and its value for a gene that has none.
GENE_COLUMNS = {"fitted": False, "estimated": False, "mean": np.nan, "std": np.nan, "scale": np.nan}
#: Tables that later steps add to a result.
DERIVED = ("correlations", "enrichment")


@dataclass(frozen=True)
class Keys:
    uns: str
    sources: str
    signatures: str

    @classmethod
    def of(cls, key_added: str | None) -> Keys:
        if key_added is None:
            return cls(DEFAULT_KEY, "X_ica", "ICs")
        return cls(*[storable_key(key_added)] * 3)

    @property
    def unmixing(self) -> str:
        return f"{self.uns}_unmixing"

    @property
    def reliable(self) -> str:
        return f"{self.sources}_reliable"

    @property
    def removed(self) -> str:
        return f"{self.uns}_removed"

    def column(self, name: str) -> str:
        return f"{self.uns}_{name}"


def storable_key(key: Any) -> str:
    if not isinstance(key, str) or key in ("", ".", "..") or "/" in key:
        raise ValueError(f"key_added={key!r} cannot be saved in h5ad or zarr. Pass a name without '/'.")
    return key


def check_anndata(adata: Any) -> None:
    if not isinstance(adata, AnnData):
        raise ValueError(
            f"adata is a {type(adata).__name__}, not an AnnData. "
            "Wrap it with anndata.AnnData(X), or use omica.fastica on arrays."
        )
    # anndata's `read_lazy` leaves even the small tables on disk.
    if not isinstance(adata.var, pd.DataFrame):
        _detach(adata)
        adata.var = adata.var.to_memory()


def check_writable(adata: Any, copy: bool = False) -> None:
    check_anndata(adata)
    if adata.isbacked and adata.is_view:
        raise ValueError(
            "A view of a backed AnnData cannot take a result. Choose genes with mask_var=, load the view "
            "with .to_memory(), or open the file with anndata.experimental.read_lazy."
        )
    if adata.isbacked and copy:
        raise ValueError("A backed AnnData cannot be copied. Leave out copy=True; the file is not changed.")


def obs_table(adata: AnnData) -> pd.DataFrame:
    return adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()


def _loaded(entry: Any) -> Any:
    """An entry of `uns` in memory, where `read_lazy` has left parts on disk."""
    if hasattr(entry, "to_memory"):
        return entry.to_memory()
    if isinstance(entry, Mapping):
        return {name: _loaded(value) for name, value in entry.items()}
    return entry.compute() if hasattr(entry, "compute") else entry


def _is_result(entry: Any) -> bool:
    return isinstance(entry, Mapping) and {"format_version", "sources_key", "components"} <= set(entry)


def result_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if _is_result(entry)]


def _stored_keys(adata: AnnData, key: str) -> Keys:
    return Keys(key, str(adata.uns[key]["sources_key"]), str(adata.uns[key]["signatures_key"]))


def _detach(adata: AnnData) -> None:
    """Turn a view into an AnnData of its own, so that writing leaves its parent alone."""
    if adata.is_view:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ImplicitModificationWarning)
            adata.uns = dict(adata.uns)


def _storable(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Frames in a form that every supported anndata writes, and that later changes by the caller miss."""

    def convert(frame: pd.DataFrame) -> pd.DataFrame:
        text = [name for name, dtype in frame.dtypes.items() if pd.api.types.is_string_dtype(dtype)]
        frame = frame.astype(dict.fromkeys(text, object))
        return frame.set_axis(pd.Index(list(map(str, frame.index)), dtype=object))

    return {
        name: convert(value) if isinstance(value, pd.DataFrame) else value for name, value in entries.items()
    }


def _long_frame(stored: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(stored).reset_index(drop=True).copy()


def _erase(adata: AnnData, keys: Keys) -> None:
    for slot, name in [
        (adata.obsm, keys.sources),
        (adata.obsm, keys.reliable),
        (adata.varm, keys.signatures),
        (adata.varm, keys.unmixing),
        (adata.uns, keys.uns),
    ]:
        slot.pop(name, None)
    for name in map(keys.column, GENE_COLUMNS):
        if name in adata.var:
            del adata.var[name]


def write(
    adata: AnnData,
    keys: Keys,
    *,
    sources: np.ndarray,
    signatures: np.ndarray,
    unmixing: np.ndarray,
    genes: Mapping[str, np.ndarray],
    info: Mapping[str, Any],
) -> None:
    """Store a result, in place of any whose slots it takes."""
    _detach(adata)
    for key in result_keys(adata):
        earlier = _stored_keys(adata, key)
        if key == keys.uns or earlier.sources == keys.sources or earlier.signatures == keys.signatures:
            _erase(adata, earlier)
    adata.obsm[keys.sources] = sources
    adata.varm[keys.signatures] = signatures
    adata.varm[keys.unmixing] = unmixing
    for name in GENE_COLUMNS:
        adata.var[keys.column(name)] = genes[name]
    adata.uns[keys.uns] = {
        **deepcopy(_storable(info)),
        "format_version": FORMAT_VERSION,
        "sources_key": keys.sources,
        "signatures_key": keys.signatures,
    }


def _check_version(adata: AnnData, key: str) -> None:
    if (version := adata.uns[key]["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"uns[{key!r}] has format version {version}, but this omica reads up to {FORMAT_VERSION}. "
            "Upgrade omica."
        )


def write_scan(adata: AnnData, key: str, scan: Mapping[str, Any]) -> None:
    _detach(adata)
    adata.uns[key] = {**_storable(scan), "format_version": FORMAT_VERSION}


def check_scan_key(adata: AnnData, key: str) -> str:
    if _is_result(adata.uns.get(storable_key(key))):
        raise ValueError(f"uns[{key!r}] holds an ICA result. Pass another key_added for the scan.")
    return key


def read_scan(adata: AnnData, key: str, part: str) -> pd.DataFrame:
    check_anndata(adata)
    if not (isinstance(adata.uns.get(key), Mapping) and "suggested" in adata.uns[key]):
        raise KeyError(f"There is no scan under uns[{key!r}]. Run omica.tl.scan_n_comps(adata) first.")
    _check_version(adata, key)
    return _long_frame(_loaded(adata.uns[key][part]))


class Result:
    """A stored result. Each part is checked when it is asked for."""

    def __init__(self, adata: AnnData, key: str = DEFAULT_KEY) -> None:
        check_anndata(adata)
        if not _is_result(adata.uns.get(key)):
            others = result_keys(adata)
            way_out = (
                f"Pass key={' or '.join(map(repr, others))}" if others else "Run omica.tl.ica(adata) first"
            )
            raise KeyError(f"There is no ICA result under uns[{key!r}]. {way_out}.")
        self.adata, self.keys = adata, _stored_keys(adata, key)
        _check_version(adata, key)
        self.info: Mapping[str, Any] = _loaded(adata.uns[key])

    @property
    def params(self) -> Mapping[str, Any]:
        return self.info["params"]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.info["components"])

    def _part(self, slot: str, name: str) -> np.ndarray:
        if name not in getattr(self.adata, slot):
            raise KeyError(f"{slot}[{name!r}] is missing from the ICA result. Run omica.tl.ica again.")
        values = np.asarray(getattr(self.adata, slot)[name])
        if slot != "var" and values.shape[1:] != (len(self.table),):
            raise ValueError(
                f"{slot}[{name!r}] has shape {values.shape}, but the ICA result has {len(self.table)} "
                "components. It was changed after the fit. Run omica.tl.ica again."
            )
        return values

    @property
    def sources(self) -> np.ndarray:
        return self._part("obsm", self.keys.sources)

    @property
    def signatures(self) -> np.ndarray:
        return self._part("varm", self.keys.signatures)

    @property
    def unmixing(self) -> np.ndarray:
        return self._part("varm", self.keys.unmixing)

    def per_gene(self, name: str) -> np.ndarray:
        values = self._part("var", self.keys.column(name))
        # An outer join with other data leaves NaN for the genes that it adds.
        return np.asarray(values == 1) if name in ("fitted", "estimated") else values.astype(np.float64)

    def stored(self, name: str, step: str) -> pd.DataFrame:
        """The long frame that a step stored, or an error that names that step."""
        if name not in self.info:
            raise KeyError(f"uns[{self.keys.uns!r}] has no {name!r} yet. Run omica.{step} first.")
        return _long_frame(self.info[name])

    def store(self, **entries: Any) -> None:
        _detach(self.adata)
        self.adata.uns[self.keys.uns] = self.info = {**self.info, **_storable(entries)}

    def store_reliable(self, sources: np.ndarray) -> str:
        _detach(self.adata)
        self.adata.obsm[self.keys.reliable] = sources
        return self.keys.reliable

    def store_layer(self, name: str, values: Any) -> None:
        _detach(self.adata)
        self.adata.layers[name] = values
