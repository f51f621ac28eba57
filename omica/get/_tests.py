"""The stored tables of `tl.correlate`, `tl.differential` and `tl.survival`."""

from __future__ import annotations

from typing import Literal

import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._programs.select import Selection
from .._stored import DEFAULT_KEY, Result, table_name
from .._study.tables import described
from ._frames import rows_of

_KINDS = ("correlations", "differential", "survival")


def _stored_test(
    adata: AnnData, kind: str, test: str | None, components: Selection, key: str
) -> pd.DataFrame:
    result = Result(adata, key)
    return described(result, rows_of(result, result.stored(table_name(kind, test)), components))


def correlations(
    adata: AnnData, components: Selection = None, *, test: str | None = None, key: str = DEFAULT_KEY
) -> pd.DataFrame:
    """The table that `tl.correlate` stored.

    Parameters
    ----------
    test
        The `key_added` of that call.

    Returns
    -------
    A row per component, covariate and level, with the columns of `tl.correlate`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> omica.tl.correlate(adata)
    >>> table = omica.get.correlations(adata, "IC1")
    """
    return _stored_test(adata, "correlations", test, components, key)


def differential(
    adata: AnnData, components: Selection = None, *, test: str | None = None, key: str = DEFAULT_KEY
) -> pd.DataFrame:
    """The table that `tl.differential` stored.

    Parameters
    ----------
    test
        The `key_added` of that call.

    Returns
    -------
    A row per component, group and level, with the columns of `tl.differential`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> omica.tl.differential(adata, "grade")
    >>> table = omica.get.differential(adata, "IC1")
    """
    return _stored_test(adata, "differential", test, components, key)


def survival(
    adata: AnnData, components: Selection = None, *, test: str | None = None, key: str = DEFAULT_KEY
) -> pd.DataFrame:
    """The table that `tl.survival` stored.

    Parameters
    ----------
    test
        The `key_added` of that call.

    Returns
    -------
    A row per component, with the columns of `tl.survival`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> adata.obs["months"] = range(1, 61)  # A made-up follow-up.
    >>> adata.obs["died"] = [True, True, False] * 20
    >>> omica.tl.survival(adata, "months", "died")
    >>> table = omica.get.survival(adata, "reliable")
    """
    return _stored_test(adata, "survival", test, components, key)


def tests(
    adata: AnnData,
    table: Literal["correlations", "differential", "survival"],
    components: Selection = None,
    *,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """All stored tables of one kind, one below the other.

    Returns
    -------
    Their rows. If any was stored with `key_added`, the first column, `test`, has that name, and is empty for
    the one without. If there is no such table, the frame is empty.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> omica.tl.differential(adata, "grade", key_added="grade")
    >>> omica.tl.differential(adata, "age", key_added="age")
    >>> both = omica.get.tests(adata, "differential")
    """
    result = Result(adata, key)
    names = result.tests(one_of("table", table, _KINDS))
    if not names:
        return pd.DataFrame(columns=["component"])
    frame = pd.concat({name or "": result.stored(table_name(table, name)) for name in names}, names=["test"])
    return described(result, rows_of(result, frame.reset_index("test", drop=not any(names)), components))
