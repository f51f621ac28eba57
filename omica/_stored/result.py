"""A result in an AnnData or a MuData: writing it, reading it, and adding to it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._assay.inputs import measured_rows
from .._checks import one_of
from .._containers import Default, Part, Slot, check_anndata, detach, obs_table, parts_of, slot_of, var_table
from .._containers.annotated import loaded
from .._containers.parts import for_each_part, places_of_features
from .._log import logger
from .._matrix.dask import is_dask
from .._names import listed
from .._programs.genes import GeneTable
from .._programs.model import Model, Programs
from .._programs.project import Query
from .._programs.remove import Scored
from .._programs.scoring import Origin, Scores
from .._programs.summary import summarised
from .digest import OBSERVATIONS, changed, digests
from .format import FEATURE_COLUMNS, check_version, read_record, record_entry
from .frames import long_frame, with_plain_numbers
from .keys import DEFAULT_KEY, Keys
from .migrate import migrated
from .record import TABLES, Record, kind_of
from .slots import Slots, erase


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


def _entry(record: Record, keys: Keys) -> dict[str, Any]:
    return {**record_entry(record), "sources_key": keys.sources, "signatures_key": keys.signatures}


def write(
    adata: AnnData,
    keys: Keys,
    record: Record,
    scores: Scores,
    inputs: dict[int, Slot],
    genes: GeneTable,
    n_jobs: int | None = 1,
) -> None:
    """Store a result in place of any whose slots it takes.

    `inputs` are the matrices that were scored, by the number of their modality. `genes` follows their
    columns.
    """
    places = places_of_features(list(inputs.values()), adata.n_vars)
    # `raw` keeps the genes that `var` lacks or loses, so their values must stay in the model.
    if not record.model.params.use_raw:
        record = replace(record, model=summarised(record.model, n_jobs))
    if record.model.modality_names:
        record = replace(record, feature_columns={name: getattr(genes, name) for name in FEATURE_COLUMNS})
    detach(adata)
    for earlier in _sharing_slots(adata, keys):
        erase(adata, earlier)
    Slots(adata, keys, len(record.model.table)).write(scores, inputs, record.history.fit_id, genes, places)
    adata.uns[keys.uns] = deepcopy(_entry(record, keys))


def _slot_as_fitted(model: Model, number: int, part: Part, layer: str | Default | None) -> Slot:
    if not isinstance(layer, Default):
        return slot_of(part, layer)
    fitted = model.modalities[number].layer
    use_raw = model.params.use_raw and part.adata.raw is not None
    return slot_of(part, fitted if fitted in part.adata.layers else None, use_raw)


def slots_for(model: Model, adata: AnnData, layer: Any) -> dict[int, Slot]:
    """The matrices that the model can score, by the number of their modality.

    By default each is the layer, or `raw`, that the model was fitted on if the data has it, and else `X`.
    """
    parts = parts_of(adata)
    numbers = {modality.name: number for number, modality in enumerate(model.modalities)}
    slots = {}
    for part, own_layer in zip(parts, for_each_part(parts, "layer", layer, Default.AS_FITTED), strict=True):
        if part.name in numbers:
            with part.named_in_errors():
                slot = _slot_as_fitted(model, numbers[part.name], part, own_layer)
            slots[numbers[part.name]] = measured_rows(slot)
    if slots:
        return slots
    if model.modality_names:
        raise ValueError(
            f"The fit is of the modalities {model.modality_names}. Pass a MuData that has some of them, "
            f"such as MuData({{{model.modality_names[0]!r}: adata}})."
        )
    raise ValueError(f"The fit is of an AnnData. Pass one modality, such as mdata[{parts[0].name!r}].")


class Result:
    """A stored result. The parts outside `uns` are checked when they are asked for."""

    def __init__(self, adata: AnnData, key: str = DEFAULT_KEY) -> None:
        check_anndata(adata)
        stored = {keys.uns: keys for keys in _result_keys(adata)}
        if key not in stored:
            way_out = "Run omica.tl.ica(adata) first"
            if stored:
                way_out = f"Pass key={' or '.join(map(repr, stored))}"
            raise KeyError(f"There is no ICA result under uns[{key!r}]. {way_out}.")
        entry = with_plain_numbers(loaded(adata.uns[key]))
        check_version(entry, key)
        self.adata = adata
        self.keys = stored[key]
        self.slots = Slots(adata, self.keys, len(entry["components"]))
        try:
            self.record = read_record(migrated(entry, self.slots))
        except (TypeError, KeyError) as error:
            raise ValueError(
                f"uns[{key!r}] is not a whole ICA result, as after joining two fits. Run omica.tl.ica again."
            ) from error

    @property
    def model(self) -> Model:
        return self.record.model

    @property
    def projected(self) -> bool:
        return self.record.projection is not None

    def check_one_fit(self) -> None:
        fit_ids = self.slots.fit_ids()
        if fit_ids is None:
            mixed = not self.projected and self.adata.n_obs > self.model.n_obs
        else:
            mixed = (fit_ids != self.record.history.fit_id).any()
        if mixed:
            raise ValueError(
                f"Not all rows of obsm[{self.keys.sources!r}] come from the fit in uns[{self.keys.uns!r}], "
                "as after joining two fits. Run omica.tl.ica on the joined data, or omica.tl.project."
            )

    @property
    def sources(self) -> np.ndarray:
        self.check_one_fit()
        return self.slots.sources()

    @property
    def sources_as_stored(self) -> Any:
        """Those of a fit with `lazy=True` stay a Dask array."""
        stored = self.adata.obsm.get(self.keys.sources)
        if not is_dask(stored):
            return self.sources
        self.check_one_fit()
        return stored

    def activity(self, on: str) -> np.ndarray:
        """The sources, or what a later step made of them."""
        if one_of("on", on, ("sources", "usage", "smooth")) == "sources":
            return self.sources
        slot, step = (self.keys.usage, "usage") if on == "usage" else (self.keys.smooth, "spatial")
        if slot not in self.adata.obsm:
            raise KeyError(f"There is no obsm[{slot!r}] yet. Run omica.tl.{step} first.")
        self.check_one_fit()
        if on == "smooth":
            self._check_positions()
        return self.slots.per_component("obsm", slot)

    def _check_positions(self) -> None:
        if self.slots.positions_changed():
            raise ValueError(
                "The positions in obsm['spatial'] have changed since the sources were smoothed and their "
                "patterns were tested. Run omica.tl.spatial again."
            )

    @property
    def activities(self) -> list[str]:
        """What `on=` can be."""
        slots = {"sources": self.keys.sources, "usage": self.keys.usage, "smooth": self.keys.smooth}
        return [name for name, slot in slots.items() if slot in self.adata.obsm]

    def store_activity(self, on: str, values: np.ndarray) -> None:
        """Tests of its earlier values are dropped."""
        for name, arguments in self.record.arguments.items():
            if arguments.get("on") == on:
                self.drop_table(name)
                logger.info(f"The stored {name} table tested the earlier {on} values, so it was removed.")
        self.store_in_obsm(self.keys.usage if on == "usage" else self.keys.smooth, values)

    def store_spectra(self, genes: GeneTable, slot: Slot) -> None:
        """`genes` follow the columns of the `slot`."""
        detach(self.adata)
        if slot.use_raw:
            self.store_in_model(all_genes=genes)
            genes = genes.take(slot.own_columns)
        self.adata.varm[self.keys.spectra] = genes.spectra
        self.adata.var[self.keys.column("count_std")] = genes.count_std

    @property
    def _in_raw(self) -> bool:
        """Whether the result's genes are those of `adata.raw`."""
        raw = self.adata.raw if self.model.params.use_raw else None
        return raw is not None and raw.n_vars == len(self.model.all_genes)

    @functools.cached_property
    def programs(self) -> Programs:
        """The model, on the genes that the data has now and under their present names."""
        model = self.model
        if self._in_raw:
            return model.named(self.adata.raw.var, model.all_genes)
        if self.record.feature_columns is not None:
            return model.named(var_table(self.adata), self.slots.features(self.record.feature_columns))
        if model.modality_names:
            return model.named(var_table(self.adata), model.all_genes.take(self.slots.places()))
        return model.named(self.adata.var, self.slots.genes(model.overlap, model.offsets))

    def gene_positions(self, slot: Slot) -> np.ndarray:
        """For each column of the matrix, its row among the genes of `programs`, or −1."""
        if slot.use_raw != self._in_raw:
            return self.programs.var.index.get_indexer(slot.var.index)
        if slot.use_raw:
            return np.arange(len(self.programs.genes))
        return slot.part.columns

    def _genes_of(self, slot: Slot) -> GeneTable:
        return self.programs.genes.take(self.gene_positions(slot))

    def queries(self, layer: Any = Default.AS_FITTED) -> list[Query]:
        """The matrix of each modality, with its genes."""
        slots = slots_for(self.model, self.adata, layer)
        queries = [Query(slot, number, self._genes_of(slot)) for number, slot in slots.items()]
        self.programs.check_can_score()
        return queries

    def scored(self, layer: Any = Default.AS_FITTED) -> list[Scored]:
        """The `queries`, with all that is recorded of their way to the sources."""
        matrices = []
        for query in self.queries(layer):
            origin, sources = self._origin(query.number, query.slot), self.sources[query.slot.part.rows]
            matrices.append(Scored(self.programs, query, origin, sources, self.projected))
        return matrices

    def _origin(self, number: int, slot: Slot) -> Origin:
        factor, check = self.slots.factor_and_check(number, slot.part.rows)
        if factor is None:
            return Origin(None, check)
        modality, projection = self.model.modalities[number], self.record.projection
        from_base = None if projection is None else projection.from_bases[number]
        return Origin(modality.assay.transform(modality.preparation.units, factor, from_base), check)

    def has(self, name: str) -> bool:
        return name in self.record.tables

    def tests(self, kind: str) -> list[str | None]:
        """The `key_added` of each stored table of this kind."""
        names = sorted(name for name in self.record.tables if kind_of(name) == kind)
        return [name.partition("_")[2] or None for name in names]

    def stored(self, name: str) -> pd.DataFrame:
        """The table that a step stored, or an error that names the step if there is none that is current."""
        step, others = TABLES[kind_of(name)], self.tests(kind_of(name))
        if not self.has(name):
            way_out = f"Pass test={' or '.join(map(repr, others))}" if others else f"Run omica.{step} first"
            raise KeyError(f"uns[{self.keys.uns!r}] has no {name!r} yet. {way_out}.")
        stale = []
        if name in self.record.inputs:
            stale = changed(self.record.inputs[name], self.sources, obs_table(self.adata))
        if stale:
            what = (
                "The observations or their sources"
                if OBSERVATIONS in stale
                else f"The values of {listed(stale)} in obs"
            )
            raise ValueError(
                f"{what} have changed since the table {name!r} was made. Run omica.{step} again."
            )
        if name == "spatial" or self.record.arguments.get(name, {}).get("on") == "smooth":
            self._check_positions()
        return long_frame(self.record.tables[name])

    def _store(self, **changes: Any) -> None:
        detach(self.adata)
        ours = _entry(self.record, self.keys)
        theirs = {name: value for name, value in self.adata.uns[self.keys.uns].items() if name not in ours}
        self.record = replace(self.record, **changes)
        self.adata.uns[self.keys.uns] = theirs | _entry(self.record, self.keys)

    def store_in_model(self, **changes: Any) -> None:
        self._store(model=replace(self.model, **changes))

    def store_module_cut(self, method: str, threshold: float | None) -> None:
        """Where it cuts is stored too, for the time when genes are dropped."""
        background = None
        if self.model.stand_in is not None:
            recut = replace(self.programs, module_method=method, module_threshold=threshold)
            background = summarised(recut).background
        self.store_in_model(module_method=method, module_threshold=threshold, background=background)

    def store_table(
        self, name: str, table: pd.DataFrame, columns: Iterable[str] | None, **arguments: Any
    ) -> None:
        """The table rests on the sources and these `columns` of `obs`, or for `None` on the model alone."""
        inputs = dict(self.record.inputs)
        if columns is not None:
            inputs[name] = digests(self.sources, obs_table(self.adata), columns)
        self._store(
            tables=self.record.tables | {name: table.reset_index(drop=True)},
            arguments=self.record.arguments | {name: arguments},
            inputs=inputs,
        )

    def drop_table(self, name: str) -> None:
        self._store(tables={other: table for other, table in self.record.tables.items() if other != name})

    def store_in_obsm(self, name: str, values: np.ndarray) -> None:
        detach(self.adata)
        self.adata.obsm[name] = values


def programs_of(fit: AnnData | Programs, key: str) -> Programs:
    """For the arguments that take either."""
    return fit if isinstance(fit, Programs) else Result(fit, key).programs
