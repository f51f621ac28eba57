"""`get.settings`."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from anndata import AnnData

from .._names import CONFIDENT
from .._naming.columns import name_columns, symbol_column
from .._programs.preservation import PRESERVED
from .._stored import DEFAULT_KEY, TABLES, Result, table_name


def settings(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, Any]:
    """The settings that the stored tables have to be read with. `get.description` tells the rest in words.

    Returns
    -------
    A dict with these entries:

    - `modalities`: the names of the fitted modalities of a MuData, or an empty list.
    - `features`: what the features are called, such as `"genes"` or `"peaks"`.
    - `gene_symbols`: the column of `var` that the report shows genes by, or `None` for `var_names`.
    - `name_columns`: the columns of `var` that hold a name or an ID of each gene.
    - `cells`: whether the observations were fitted as single cells or spots.
    - `activities`: the values that `on=` can take now.
    - `batch_key`: the column of the batches that the fit corrected, or `None`.
    - `imported_from`: the table that the programs were read from, or `None` if omica fitted them.
    - `needed`: the `confidence` that a reliable component needs, and for a projection the `preservation`
      that a preserved one needs.
    - `arguments`: the recorded arguments of each stored test, under its name in `get.has`. Those that were
      `None` are left out.
    - `tests`: for each name in `get.has`, the arguments of all its tables, by `key_added` or `None`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> omica.tl.differential(adata, "grade")
    >>> reference = omica.get.settings(adata)["arguments"]["differential"]["reference"]
    """
    result = Result(adata, key)
    arguments = deepcopy(result.record.arguments)
    needed = {"confidence": CONFIDENT}
    if result.projected:
        needed["preservation"] = PRESERVED
    return {
        "modalities": result.model.modality_names,
        "features": result.model.features,
        "gene_symbols": symbol_column(result.programs.var),
        "name_columns": name_columns(result.programs.var),
        "cells": result.model.cells,
        "activities": result.activities,
        "batch_key": result.model.params.batch_key,
        "imported_from": result.model.imported_from,
        "needed": needed,
        "arguments": arguments,
        "tests": {
            kind: {test: arguments.get(table_name(kind, test), {}) for test in result.tests(kind)}
            for kind in TABLES
        },
    }
