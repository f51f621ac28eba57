"""The samples that have each program."""

from __future__ import annotations

from typing import Any

from anndata import AnnData

from .. import get
from . import charts

#: A row of the table names this many samples. The others are in the file.
_NAMED = 12


def recurrence(adata: AnnData, cards: dict[str, dict[str, Any]], key: str) -> dict[str, Any] | None:
    """A row for each component that is not noise, the most widespread first."""
    if not get.has(adata, "recurrence", key=key):
        return None
    table = get.recurrence(adata, list(cards), key=key)
    rows = []
    for name, own in table[table["verdict"] != "noise"].groupby("component", observed=True):
        carriers = own[own["present"].fillna(False)].sort_values("strength", ascending=False)["sample"]
        unknown = own["present"].isna().sum()
        rows.append(
            {
                "card": cards[str(name)],
                "present": len(carriers),
                "absent": len(own) - len(carriers) - unknown,
                "unknown": unknown,
                "named": list(carriers[:_NAMED]),
            }
        )
    rows.sort(key=lambda row: -row["present"])
    sample_key = get.settings(adata, key=key)["arguments"]["recurrence"]["sample_key"]
    chart = charts.ranking(
        [row["card"] for row in rows],
        [row["present"] for row in rows],
        f"values of {sample_key}, of {table['sample'].nunique()}",
        "the program is present",
    )
    return {"rows": rows, "sample_key": sample_key, "chart": chart}
