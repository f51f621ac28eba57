"""Reading columns of `obs`, and genes, as covariates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api import types

from .._log import logger
from .._matrix import Transform, gene_columns, transformed
from .._stats.association import Covariate
from .._stored import obs_table
from ..get._select import gene_names
from ._input import Source, source_of

#: A column of whole numbers with such a name numbers groups.
_GROUP_NAME = re.compile(
    r"(^|[^a-z])(batch|plate|lane|run|chip|flowcell|pool|library|site|cent(er|re)|cohort|study|donor|patient"
    r"|subject|individual|mouse|sample|rep|replicate|group|cluster|leiden|louvain|id)"
    r"[^a-z]*(id|no|nr|num|number)?[^a-z]*$"
)
_MOST_CODES = 50


class NothingToRelate(ValueError):
    """Raised by `tl.correlate` where no column of `obs` is usable."""


class Unusable(ValueError):
    """A column that says nothing about the components."""


def _numbers_groups(name: str, column: pd.Series, known: np.ndarray) -> bool:
    if (known % 1 != 0).any():
        return False
    if _GROUP_NAME.search(name.lower()):
        return True
    distinct = np.unique(known)
    consecutive = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    few_or_all = len(distinct) <= _MOST_CODES or len(distinct) == len(known)
    return bool(types.is_integer_dtype(column) and consecutive and few_or_all)


def grouping(name: str, column: pd.Series) -> Covariate:
    if column.dtype == object:
        column = column.astype("string")
    if types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")
    groups = pd.Categorical(column).remove_unused_categories()
    groups = groups.remove_categories([level for level in groups.categories if not str(level).strip()])
    return Covariate(name, groups.codes.astype(np.intp), groups.codes >= 0, list(map(str, groups.categories)))


def check_usable(covariate: Covariate, unit: str = "observation") -> Covariate:
    name, known = covariate.name, covariate.known
    if len(known) < 3 or known.min() == known.max():
        raise Unusable(f"{name!r} is constant, or known for fewer than 3 {unit}s")
    if covariate.levels is not None and np.count_nonzero(np.bincount(known)) > 0.9 * len(known):
        raise Unusable(f"{name!r} is an ID: nearly every {unit} has its own value")
    return covariate


def _from_column(name: str, column: pd.Series, forced: str | None) -> Covariate:
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "mMc" and forced != "categorical":
        raise Unusable(f"{name!r} has dtype {column.dtype}, which is neither a number nor a group")
    numeric = types.is_numeric_dtype(column) and not types.is_bool_dtype(column)
    if forced == "categorical" or not (numeric or forced == "numeric"):
        return grouping(name, column)
    try:
        values = column.astype("Float64").to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        raise ValueError(f"{name!r} is listed in numeric=, but holds values that are not numbers.") from None
    covariate = Covariate(name, values, np.isfinite(values))
    if forced is None and covariate.present.any() and _numbers_groups(name, column, covariate.known):
        groups = check_usable(grouping(name, column))
        logger.info("%r is taken as numbered groups; pass numeric=[%r] if it is a quantity", name, name)
        return groups
    return covariate


def as_list(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys([] if names is None else names))


def forced_kinds(
    categorical: str | Iterable[str] | None, numeric: str | Iterable[str] | None
) -> dict[str, str]:
    return dict.fromkeys(as_list(categorical), "categorical") | dict.fromkeys(as_list(numeric), "numeric")


def read_covariates(
    adata: AnnData,
    keys: list[str],
    forced: dict[str, str],
    source: Source | None,
    gene_symbols: str | None,
    prepare: Callable[[], Transform | None] = lambda: None,
) -> list[Covariate | Unusable]:
    """One entry per key. A column of `obs` goes before a gene of the same name."""
    owner = adata if source is None else source.owner
    symbols = gene_names(owner, gene_symbols)
    genes = {
        key: np.flatnonzero(symbols == key if key in symbols else owner.var_names == key)
        for key in keys
        if key not in adata.obs
    }
    if unknown := [
        *(key for key, at in genes.items() if not len(at)),
        *(set(forced) - set(adata.obs.columns)),
    ]:
        raise KeyError(f"Not a column of obs, nor a gene: {unknown}. obs has {list(adata.obs.columns)}.")
    if repeated := {key: list(owner.var_names[at]) for key, at in genes.items() if len(at) > 1}:
        raise ValueError(f"Several genes have the same name: {repeated}. Pass one of their var_names.")
    obs, expression = obs_table(adata), {}
    if genes:
        values = (source or source_of(adata, None)).values
        columns = transformed(gene_columns(values, np.concatenate(list(genes.values()))), prepare())
        expression = dict(zip(genes, columns.T, strict=True))

    def read(key: str) -> Covariate | Unusable:
        try:
            if key in expression:
                return check_usable(Covariate(key, expression[key], np.isfinite(expression[key])))
            return check_usable(_from_column(str(key), pd.Series(obs[key]), forced.get(key)))
        except Unusable as reason:
            return reason

    return [read(key) for key in keys]
