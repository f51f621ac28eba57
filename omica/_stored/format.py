"""The stored format, key by key. docs/slots.md describes it.

Every key is spelt out here, so that renaming a field elsewhere cannot change what a file means.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._assay.preparation import Preparation, Units
from .._assay.units import Appearance
from .._fit.alignment import Alignment
from .._fit.known_batches import KnownBatches
from .._programs.background import Background
from .._programs.genes import NO_GENES, GeneTable
from .._programs.model import FittedModality, Model, Params
from .frames import long_frame, storable
from .record import TABLES, History, Procedure, Projection, Record, kind_of

FORMAT_VERSION = 4

Entry = Mapping[str, Any]

#: The keys of `params`, which are the arguments of `tl.ica`.
_PARAMS = (
    *("n_comps", "independent", "scale", "algorithm", "fun", "alpha", "n_runs", "resample", "tol"),
    *("max_iter", "extend_signatures", "random_state", "values", "use_raw", "layer", "mask_var", "w_init"),
    *("batch_key", "keep", "use_rep"),
)
#: The keys of a table of genes. The second kind are also columns of `var`.
GENE_MATRICES = ("signatures", "unmixing", "covariances")
GENE_COLUMNS = ("fitted", "estimated", "mean", "std", "scale", "unlogged_mean", "observed", "in_total")
FEATURE_COLUMNS = (*GENE_COLUMNS, "modality")
_GENE_KEYS = (*GENE_MATRICES, *FEATURE_COLUMNS)
_OPTIONAL = ("spectra", "count_std", "batch_axes", "support")
#: The single values of `procedure`.
_PROCEDURE = (
    *("on_ladder", "tol", "seed", "n_of_rest", "n_runs_of_rest"),
    *("n_judged", "n_plexes", "n_apart"),
)
_BACKGROUND = (
    *("digest", "n_extended", "n_features", "prior_variances", "centre", "spread", "peak"),
    *("fdr_thresholds", "fdr_cutoffs", "imodulon_thresholds", "imodulon_cutoffs"),
)


def check_version(entry: Entry, key: str) -> None:
    version = entry["format_version"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"uns[{key!r}] has format version {version}, but this omica reads up to {FORMAT_VERSION}. "
            "Upgrade omica."
        )


def _modality_entry(modality: FittedModality) -> Entry:
    preparation, appearance = modality.preparation, modality.appearance
    return {
        "kind": preparation.kind,
        "cells": preparation.cells,
        "may_be_cells": preparation.may_be_cells,
        "metabolites": preparation.metabolites,
        "steps": preparation.steps,
        "called": preparation.called,
        "done": preparation.done,
        "genes": preparation.genes,
        "gaps": preparation.gaps,
        "base": preparation.units.base,
        "total": preparation.units.total,
        "unit": preparation.units.unit,
        "form": appearance and appearance.form,
        "level_range": appearance and appearance.level_range,
    }


def _read_modality(name: str, entry: Entry, row: Entry) -> FittedModality:
    units = Units(base=entry.get("base"), total=entry.get("total"), unit=entry["unit"])
    appearance = None
    if "form" in entry:
        appearance = Appearance(form=entry["form"], level_range=entry.get("level_range"))
    return FittedModality(
        name=name,
        preparation=Preparation(
            kind=entry["kind"],
            units=units,
            cells=entry["cells"],
            steps=entry["steps"],
            genes=entry.get("genes", ""),
            gaps=entry.get("gaps", ""),
            may_be_cells=entry.get("may_be_cells", False),
            metabolites=entry.get("metabolites", False),
            called=entry.get("called", ""),
            done=entry.get("done", ""),
        ),
        appearance=appearance,
        layer=row.get("layer") or None,
        weight=float(row["weight"]),
        n_obs=int(row["n_obs"]),
        n_fitted=int(row["n_fitted"]),
    )


def _modalities_entry(model: Model) -> Entry:
    """An AnnData has one `preparation`. A MuData has one for each modality, and a table of those."""
    if not model.modality_names:
        preparation = _modality_entry(model.modalities[0])
        return {"preparation": preparation, "values": preparation["form"]}
    rows = [
        {
            "n_obs": modality.n_obs,
            "n_features": int(model.n_features[number]),
            "n_fitted": modality.n_fitted,
            "values": modality.preparation.kind,
            "layer": modality.layer or "",
            "weight": modality.weight,
            "preparation": modality.preparation.description,
        }
        for number, modality in enumerate(model.modalities)
    ]
    return {
        "preparation": {modality.name: _modality_entry(modality) for modality in model.modalities},
        "modalities": pd.DataFrame(rows, model.modality_names),
    }


def _read_modalities(entry: Entry) -> tuple[FittedModality, ...]:
    if "modalities" in entry:
        rows = entry["modalities"].to_dict("index")
        return tuple(_read_modality(name, entry["preparation"][name], row) for name, row in rows.items())
    layer = entry["params"].get("layer")
    row = {"layer": layer, "weight": 1.0, "n_obs": entry["n_obs"], "n_fitted": entry["n_genes"]}
    return (_read_modality("", entry["preparation"], row),)


def genes_entry(genes: GeneTable) -> Entry:
    return {name: getattr(genes, name) for name in (*_GENE_KEYS, *_OPTIONAL)}


def read_genes(entry: Entry) -> GeneTable:
    present = [name for name in _OPTIONAL if name in entry]
    return GeneTable(**{name: entry[name] for name in (*_GENE_KEYS, *present)})


def _alignment_entry(alignment: Alignment) -> Entry:
    return {"means": alignment.means, "shifts": alignment.shifts, "overall": alignment.overall}


def _read_alignment(entry: Entry) -> Alignment:
    return Alignment(means=entry["means"], shifts=entry["shifts"], overall=entry["overall"])


def _known_batches_entry(known: KnownBatches) -> Entry:
    clusters = _alignment_entry(known.clusters)
    return {"names": known.names, "clusters": clusters, "shifts": known.shifts, "yields": known.yields}


def _read_known_batches(entry: Entry) -> KnownBatches:
    return KnownBatches(
        names=np.asarray(entry["names"], object),
        clusters=_read_alignment(entry["clusters"]),
        shifts=entry["shifts"],
        yields=entry.get("yields"),
    )


def model_entry(model: Model) -> dict[str, Any]:
    background = model.stand_in
    return {
        "params": {name: getattr(model.params, name) for name in _PARAMS},
        **_modalities_entry(model),
        "components": model.table,
        "all_genes": genes_entry(model.all_genes) if background is None else None,
        "background": background and {name: getattr(background, name) for name in _BACKGROUND},
        "n_obs": model.n_obs,
        "n_genes": model.n_genes,
        "overlap": model.overlap,
        "offsets": model.offsets,
        "response": model.response,
        "unmixing_norms": model.unmixing_norms,
        "one_sided": model.one_sided,
        "alignment": model.alignment and _alignment_entry(model.alignment),
        "known_batches": model.known_batches and _known_batches_entry(model.known_batches),
        "usage_base": model.usage_base,
        "variance_by_modality": model.variance_by_modality,
        "module_method": model.module_method,
        "module_threshold": model.module_threshold,
        "labels": model.labels or None,
        "imported": model.imported,
    }


def read_model(entry: Entry) -> Model:
    alignment = _read_alignment(entry["alignment"]) if "alignment" in entry else None
    known_batches = _read_known_batches(entry["known_batches"]) if "known_batches" in entry else None
    if "all_genes" in entry:
        all_genes, background = read_genes(entry["all_genes"]), None
    else:
        all_genes = NO_GENES
        background = Background(**{name: entry["background"][name] for name in _BACKGROUND})
    names = pd.Index(list(map(str, entry["components"].index)))
    return Model(
        params=Params(**{name: entry["params"][name] for name in _PARAMS if name in entry["params"]}),
        modalities=_read_modalities(entry),
        table=long_frame(entry["components"]).set_axis(names),
        all_genes=all_genes,
        background=background,
        n_obs=entry["n_obs"],
        overlap=entry["overlap"],
        offsets=entry["offsets"],
        response=entry["response"],
        unmixing_norms=entry["unmixing_norms"],
        one_sided=entry["one_sided"],
        alignment=alignment,
        known_batches=known_batches,
        usage_base=entry.get("usage_base"),
        variance_by_modality=entry.get("variance_by_modality"),
        module_method=entry["module_method"],
        module_threshold=entry.get("module_threshold"),
        labels=dict(entry.get("labels", {})),
        imported=entry.get("imported"),
    )


def _procedure_entry(procedure: Procedure) -> Entry:
    return {
        **{name: getattr(procedure, name) for name in _PROCEDURE},
        "sizes": np.array(procedure.sizes),
        "came_scaled": np.array(procedure.came_scaled),
    }


def _read_procedure(entry: Entry) -> Procedure:
    return Procedure(
        **{name: entry.get(name) for name in _PROCEDURE},  # type: ignore[arg-type]
        sizes=tuple(map(int, entry["sizes"])),
        came_scaled=tuple(map(bool, entry["came_scaled"])),
    )


def record_entry(record: Record) -> dict[str, Any]:
    history, projection = record.history, record.projection
    entry = {
        "format_version": FORMAT_VERSION,
        **model_entry(record.model),
        "omica_version": history.omica_version,
        "fit_id": history.fit_id,
        "choices": history.choices,
        "trace": history.trace,
        "n_iter": history.n_iter,
        "converged": history.n_runs_converged > 0,
        "n_runs_converged": history.n_runs_converged,
        "halved": history.halved,
        "confounding": history.confounding,
        "procedure": history.procedure and _procedure_entry(history.procedure),
        "projected": projection is not None,
        "projection": projection
        and {
            "n_shared_genes": projection.n_shared_genes,
            "n_missing_genes": projection.n_missing_genes,
            "batch_key": projection.batch_key,
            "shifted_known": projection.shifted_known,
            "aligned_new": projection.aligned_new,
            "from_bases": np.array(projection.from_bases, float),
            "has_spectra": projection.has_spectra,
            "standardized": projection.standardized,
        },
        "feature_columns": record.feature_columns,
        **record.tables,
        "arguments": record.arguments,
        "inputs": record.inputs,
    }
    return storable(entry)


def read_record(entry: Entry) -> Record:
    history = History(
        omica_version=entry["omica_version"],
        fit_id=entry["fit_id"],
        choices=dict(entry.get("choices", {})),
        trace=entry["trace"],
        n_iter=entry["n_iter"],
        n_runs_converged=entry["n_runs_converged"],
        halved=entry.get("halved"),
        confounding=entry["confounding"],
        procedure=_read_procedure(entry["procedure"]) if "procedure" in entry else None,
    )
    projection = None
    if entry["projected"]:
        parts = entry["projection"]
        projection = Projection(
            n_shared_genes=parts["n_shared_genes"],
            n_missing_genes=parts["n_missing_genes"],
            batch_key=parts.get("batch_key"),
            shifted_known=parts.get("shifted_known", False),
            aligned_new=parts.get("aligned_new", parts.get("batch_key") is not None),
            from_bases=tuple(None if np.isnan(base) else float(base) for base in parts["from_bases"]),
            has_spectra=parts["has_spectra"],
            standardized=parts.get("standardized", False),
        )
    # `anndata.concat` drops empty dicts, so those may be absent.
    tables = {name: entry[name] for name in entry if kind_of(name) in TABLES}
    return Record(
        read_model(entry),
        history,
        projection,
        tables,
        dict(entry.get("arguments", {})),
        dict(entry.get("inputs", {})),
        entry.get("feature_columns"),
    )
