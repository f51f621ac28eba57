"""Which columns of `var` name the genes."""

from __future__ import annotations

import re

import pandas as pd

from .._files.gene_names import ORIGINAL_NAME, SYMBOL_COLUMN
from .panel import n_known
from .vocabulary import own_vocabulary

#: This many values of a column show what it holds.
_SAMPLED = 2000
#: Fewer known symbols can be chance, as among the genes of another species.
_FEWEST_KNOWN = 10
#: Names hardly repeat, unlike chromosomes, biotypes and operons.
_DISTINCT_SHARE = 0.8
#: A usual value of more characters is a description or a sequence.
_LONGEST_NAME = 40
#: Whole numbers do not show whether they are IDs or positions, so their heading has to say.
_NUMERIC_ID = re.compile(r"entrez.*|(.*[ _.]|gene)ids?", re.IGNORECASE)


def _is_declared(column: str) -> bool:
    return column == ORIGINAL_NAME or SYMBOL_COLUMN.fullmatch(column) is not None


def _text_columns(var: pd.DataFrame) -> list[str]:
    return [name for name, dtype in var.dtypes.items() if isinstance(name, str) and dtype.kind in "OU"]


def symbol_column(var: pd.DataFrame) -> str | None:
    """The column to show genes by, or `None` for `var_names`.

    The values tell human and mouse symbols. Where they leave a choice, the heading decides.
    """
    columns = _text_columns(var)
    if not columns:
        return None
    sample = var.iloc[:: max(len(var) // _SAMPLED, 1)]
    known: dict[str | None, int] = {None: n_known(list(map(str, sample.index)), own_vocabulary())}
    for column in columns:
        known[column] = n_known(list(map(str, sample[column])), own_vocabulary())
    most = max(known.values())
    if most < _FEWEST_KNOWN:
        return next(filter(_is_declared, columns), None)
    likely = [column for column, count in known.items() if count > most / 2]
    for candidate in likely:
        if candidate is not None and _is_declared(candidate):
            return candidate
    if None in likely:
        return None
    return max(likely, key=known.__getitem__)


def _holds_names(column: pd.Series) -> bool:
    values = column.dropna().head(_SAMPLED).astype(str)
    values = values[values != ""]
    if values.empty or values.nunique() < _DISTINCT_SHARE * len(values):
        return False
    first_of_joined = values.str.split(r";|///", regex=True).str[0]
    return bool(first_of_joined.str.len().median() <= _LONGEST_NAME)


def name_columns(var: pd.DataFrame) -> list[str]:
    """The columns that hold a name or an ID of each gene."""
    texts = [name for name in _text_columns(var) if _is_declared(name) or _holds_names(var[name])]
    numbers = [
        name
        for name, dtype in var.dtypes.items()
        if dtype.kind in "iuf" and _NUMERIC_ID.fullmatch(str(name)) and _holds_names(var[name])
    ]
    return [*texts, *map(str, numbers)]
