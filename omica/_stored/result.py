"""Writing a result into an AnnData, and reading it back."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._matrix import Transform
from .._names import listed
from .container import check_anndata, detach, loaded, long_frame, obs_table, storable
from .digest import OBSERVATIONS, changed, digests
from .keys import DEFAULT_KEY, Keys
from .modalities import features_of, is_mudata
from .record import FORMAT_VERSION, GENE_COLUMNS, TABLES, GeneTable, Params, Record, read_record


def is_result(entry: Any) -> bool:
    return isinstance(entry, Mapping) and {"format_version", "sources_key", "components"} <= set(entry)


def _result_keys(adata: AnnData) -> list[Keys]:
    return [
        Keys(key, str(entry["sources_key"]), str(entry["signatures_key"]))
        for key, entry in adata.uns.items()
        if is_result(entry)
    ]


def _sharing_slots(adata: AnnData, keys: Keys) -> list[Keys]:
    return [
        other
        for other in _result_keys(adata)
        if other.uns == keys.uns or other.sources == keys.sources or other.signatures == keys.signatures
    ]


def result_in_the_way(adata: AnnData, keys: Keys) -> Result | None:
    """A result that writing under `keys` would replace."""
    return next((Result(adata, other.uns) for other in _sharing_slots(adata, keys)), None)


def _erase(adata: AnnData, keys: Keys) -> None:
    for slot, names in [
        (adata.obsm, [keys.sources, keys.reliable, keys.origin]),
        (adata.varm, [keys.signatures, keys.unmixing, keys.origin]),
        (adata.uns, [keys.uns]),
        (adata.var, map(keys.column, GENE_COLUMNS)),
    ]:
        for name in filter(slot.__contains__, names):
            del slot[name]


def _entry(record: Record, keys: Keys) -> dict[str, Any]:
    slots = {"sources_key": keys.sources, "signatures_key": keys.signatures}
    return {**storable(record), **slots, "format_version": FORMAT_VERSION}


def write(
    adata: AnnData,
    keys: Keys,
    record: Record,
    sources: Any,
    genes: GeneTable,
    transform: Transform | None,
    plain_source: np.ndarray | float,
    places: np.ndarray | None = None,
) -> None:
    """Store a result in place of any whose slots it takes. `genes` follows `adata.var`.

    `plain_source` is the first source as the genes alone give it, where batches or gaps make it differ.
    `places` are the rows of `genes` in the record's `all_genes`.
    """
    detach(adata)
    for earlier in _sharing_slots(adata, keys):
        _erase(adata, earlier)
    if not record.projected:
        record = replace(record, fit_id=zlib.crc32(genes.unmixing.tobytes()))
    adata.obsm[keys.sources] = sources
    adata.obsm[keys.origin] = origin = np.full((len(sources), 3), record.fit_id, np.float64)
    origin[:, 1] = np.nan if transform is None else transform.factor
    origin[:, 2] = plain_source
    adata.varm[keys.signatures], adata.varm[keys.unmixing] = genes.signatures, genes.unmixing
    if places is not None and is_mudata(adata):
        adata.varm[keys.origin] = places[:, None].astype(np.float64)
    for name in GENE_COLUMNS:
        adata.var[keys.column(name)] = getattr(genes, name)
    adata.uns[keys.uns] = deepcopy(_entry(record, keys))


class Result:
    """A stored result. Each part is checked when it is asked for."""

    def __init__(self, adata: AnnData, key: str = DEFAULT_KEY) -> None:
        check_anndata(adata)
        stored = {keys.uns: keys for keys in _result_keys(adata)}
        if key not in stored:
            way_out = (
                f"Pass key={' or '.join(map(repr, stored))}" if stored else "Run omica.tl.ica(adata) first"
            )
            raise KeyError(f"There is no ICA result under uns[{key!r}]. {way_out}.")
        self.adata, self.keys = adata, stored[key]
        self.record = read_record(loaded(adata.uns[key]), key)

    @property
    def params(self) -> Params:
        return self.record.params

    @property
    def table(self) -> pd.DataFrame:
        return self.record.components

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
    def _origin(self) -> np.ndarray | None:
        """For each observation: its fit, the factor that it was scaled by, and its plain first source."""
        return np.asarray(self.adata.obsm[self.keys.origin]) if self.keys.origin in self.adata.obsm else None

    def check_one_fit(self) -> None:
        if (origin := self._origin) is not None:
            mixed = (origin[:, 0] != self.record.fit_id).any()
        else:
            mixed = not self.record.projected and self.adata.n_obs > self.record.n_obs
        if mixed:
            raise ValueError(
                f"Not all rows of obsm[{self.keys.sources!r}] come from the fit in uns[{self.keys.uns!r}], "
                "as after joining two fits. Run omica.tl.ica on the joined data, or omica.tl.project."
            )

    @property
    def sources(self) -> np.ndarray:
        self.check_one_fit()
        return self._part("obsm", self.keys.sources)

    @property
    def transform(self) -> Transform | None:
        """What was done to the values as they were given."""
        origin, projection, preparation = self._origin, self.record.projection, self.record.preparation
        if origin is None or np.isnan(origin[:, 1]).any():
            return None
        return Transform(
            None if projection is None else projection.from_base,
            origin[:, 1],
            preparation.base,
            preparation.kind == "intensities",
        )

    @property
    def plain_sources(self) -> np.ndarray:
        """The leading sources as `prepared X @ unmixing` gives them, with each gap at its gene's mean."""
        sources, origin, record = self.sources, self._origin, self.record
        gaps = record.preparation.gaps if record.projection is None else record.projection.had_gaps
        adjusted = gaps or self.params.batch_key or self.params.use_rep
        return origin[:, 2:] if adjusted and origin is not None else sources

    @property
    def in_raw(self) -> bool:
        """Whether the result's genes are those of `adata.raw`."""
        raw, whole = self.adata.raw if self.params.use_raw else None, self.record.all_genes
        return raw is not None and whole is not None and raw.n_vars == len(whole.mean)

    @functools.cached_property
    def gene_owner(self) -> Any:
        """What has the `var` and `var_names` that `genes` follows: the data itself, or its `raw`."""
        return self.adata.raw if self.in_raw else features_of(self.adata)

    @property
    def modalities(self) -> list[str]:
        """Empty, unless a MuData was fitted."""
        return [] if self.record.modalities is None else list(self.record.modalities.index)

    @property
    def _places(self) -> np.ndarray:
        """Each feature of a MuData as a row of the record's `all_genes`, or −1 if it was added since."""
        if self.keys.origin not in self.adata.varm:
            raise KeyError(
                f"varm[{self.keys.origin!r}] is missing from the ICA result. Run omica.tl.ica again."
            )
        return np.nan_to_num(np.ravel(self.adata.varm[self.keys.origin]), nan=-1).astype(int)

    @functools.cached_property
    def modality_of_all(self) -> np.ndarray:
        """The number of the modality of each of `all_genes`. An AnnData is one modality."""
        if self.record.modalities is None:
            return np.zeros(len(self.all_genes.mean), int)
        return np.repeat(np.arange(len(self.modalities)), self.record.modalities["n_features"])

    @functools.cached_property
    def modality_of_genes(self) -> np.ndarray:
        """The same for `genes`, with −1 for those that were added to a MuData after the fit."""
        if not self.modalities:
            return np.zeros(len(self.genes.mean), int)
        return np.r_[self.modality_of_all, -1][self._places]

    @functools.cached_property
    def genes(self) -> GeneTable:
        if self.in_raw and self.record.all_genes is not None:
            return self.record.all_genes
        if self.modalities and self.record.all_genes is not None:
            # mudata replaces the columns of its `var` by those of the modalities' own fits.
            return self.record.all_genes.take(self._places)
        columns = {}
        for name, absent in GENE_COLUMNS.items():
            if name in ("unlogged_mean", "observed") and self.keys.column(name) not in self.adata.var:
                # Version 1 did not store these.
                columns[name] = np.full(self.adata.n_vars, absent)
                continue
            values = self._part("var", self.keys.column(name))
            # An outer join with other data leaves NaN for the genes that it adds.
            columns[name] = np.asarray(values == 1) if absent is False else values.astype(np.float64)
        return GeneTable(
            self._part("varm", self.keys.signatures), self._part("varm", self.keys.unmixing), **columns
        )

    @property
    def all_genes(self) -> GeneTable:
        """The genes of the fit, with any that were dropped since."""
        whole = self.record.all_genes
        if whole is not None and self.modalities:
            return whole
        return self.genes if whole is None or whole.estimated.sum() <= self.genes.estimated.sum() else whole

    def has(self, name: str) -> bool:
        return getattr(self.record, name) is not None

    def stored(self, name: str) -> pd.DataFrame:
        """The table that a step stored, or an error that names the step if there is none that is current."""
        if not self.has(name):
            raise KeyError(f"uns[{self.keys.uns!r}] has no {name!r} yet. Run omica.{TABLES[name]} first.")
        stale = []
        if name in self.record.inputs:
            stale = changed(self.record.inputs[name], self.sources, obs_table(self.adata))
        elif name == "correlations":
            # Version 1 has no digests, so only the number of observations can tell.
            n, tested = len(self.sources), long_frame(self.record.correlations)["n"].max()
            same = n == tested or (n > tested if self.record.projected else n == self.record.n_obs)
            stale = [] if same else [OBSERVATIONS]
        if stale:
            what = "The observations" if OBSERVATIONS in stale else f"The values of {listed(stale)} in obs"
            raise ValueError(
                f"{what} have changed since the table {name!r} was made. Run omica.{TABLES[name]} again."
            )
        return long_frame(getattr(self.record, name))

    def store(self, **entries: Any) -> None:
        detach(self.adata)
        self.record = replace(self.record, **entries)
        kept = {name: value for name, value in self.adata.uns[self.keys.uns].items() if name not in entries}
        self.adata.uns[self.keys.uns] = kept | _entry(self.record, self.keys)

    def store_table(self, name: str, table: pd.DataFrame, columns: Iterable[str], **arguments: Any) -> None:
        """Store a table that rests on the sources and on these columns of `obs`."""
        inputs = self.record.inputs | {name: digests(self.sources, obs_table(self.adata), columns)}
        self.store(
            **{name: table.reset_index(drop=True)},
            inputs=inputs,
            arguments=self.record.arguments | {name: arguments},
        )

    def store_reliable(self, sources: np.ndarray) -> str:
        detach(self.adata)
        self.adata.obsm[self.keys.reliable] = sources
        return self.keys.reliable

    def store_values(self, values: Any, log_base: float | None) -> None:
        detach(self.adata)
        self.adata.X = values
        if log_base is not None:
            # scanpy undoes the logarithm by this entry, for its fold changes.
            self.adata.uns["log1p"] = {"base": float(log_base)}

    def store_layer(self, name: str, values: Any) -> None:
        detach(self.adata)
        self.adata.layers[name] = values
