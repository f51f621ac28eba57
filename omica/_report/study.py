"""The answers to the study's own question: differences, survival, and the findings in a few lines."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .covariates import FDR

Cards = dict[str, dict[str, Any]]

#: More rows than this, on a card or in the findings, cannot be taken in at once.
_CARD_ROWS, _NAMED = 15, 3
#: Times at which the numbers at risk are given.
_RISK_TIMES = 5


def _tests(adata: AnnData, name: Any, cards: Cards, key: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = getattr(get, name)(adata, list(cards), key=key).astype({"component": str})
    arguments = get.settings(adata, key=key)["arguments"][name]
    hits = table[table["pval_adj"] <= FDR].sort_values("pval", kind="stable")["component"]
    trusted = [name for name in hits.unique() if cards[name]["verdict"] == "reliable"]
    shown = [name for name, card in cards.items() if card["verdict"] != "noise" or name in set(hits)]
    return table, {
        "arguments": arguments | {"adjust_for": list(arguments.get("adjust_for", []))},
        "n_tests": int(table["pval"].notna().sum()),
        "n_significant": len(hits),
        "n_components": hits.nunique(),
        "leading": [cards[name] for name in (trusted or hits.unique())[:_NAMED]],
        "n_hidden": len(cards) - len(shown),
        "cards": [cards[name] for name in dict.fromkeys([*hits, *shown])],
    }


def differences(adata: AnnData, obs: pd.DataFrame, cards: Cards, key: str) -> dict[str, Any] | None:
    """A grid of components × groups and levels. Each card gets its own row of it."""
    if not get.has(adata, "differential", key=key):
        return None
    table, summary = _tests(adata, "differential", cards, key)
    groupby = summary["arguments"].get("groupby")
    groups = sorted(
        {
            *table["group"],
            *(
                map(str, obs[groupby].dropna().unique())
                if groupby in obs and obs[groupby].dtype.kind != "f"
                else ()
            ),
        }
    )
    levels = sorted(set(table["level"]))
    columns = [(group, level) for group in groups for level in levels]
    labels = [
        ": ".join(filter(None, [group, level if len(levels) > 1 or not group else ""])) or "all"
        for group, level in columns
    ]
    rows = {(row["component"], row["group"], row["level"]): row for row in table.to_dict("records")}
    largest = table["effect"].abs().max()
    for name, card in cards.items():
        card["grid"] = [rows.get((name, *column)) for column in columns]
        own = [row | {"shown": label} for label, row in zip(labels, card["grid"], strict=True) if row]
        own.sort(key=lambda row: np.nan_to_num(row["pval"], nan=2))
        card["differences"] = own[:_CARD_ROWS]
        card["n_differences"] = len(own)
        card["reach"] = (
            max((abs(row["effect"]) + 2 * np.nan_to_num(row["se"]) for row in own), default=0) or 1
        )
    return summary | {"columns": labels, "largest": largest or 1, "n": (table["n"].min(), table["n"].max())}


def _curve(rows: pd.DataFrame, end: float) -> dict[str, Any]:
    events = rows[rows["event"]]
    # Finer steps could not be seen.
    corners = pd.DataFrame(
        {"x": (100 * events["time"] / end * 4).round() / 4, "y": 100 - 100 * events["share"]}
    )
    corners = corners.drop_duplicates("x", keep="last")
    steps = "".join(f"H{x:g}V{y:.1f}" for x, y in corners.to_numpy().tolist())
    return {
        "path": f"M0 0{steps}H{100 * rows['time'].max() / end:.1f}",
        "at_risk": [int((rows["time"] >= time).sum()) for time in np.linspace(0, end, _RISK_TIMES)],
    }


def survival(adata: AnnData, cards: Cards, key: str) -> dict[str, Any] | None:
    """A forest plot. Each card gets its hazard ratio and its curves."""
    if not get.has(adata, "survival", key=key):
        return None
    table, summary = _tests(adata, "survival", cards, key)
    reach = np.nanmax(np.r_[0.1, np.abs(np.log(table[["ci_low", "ci_high"]].to_numpy(float))).ravel()])
    curves = get.survival_curves(adata, list(cards), key=key)
    end = curves["time"].max() or 1
    for row in table.dropna(subset="pval").to_dict("records"):
        own = curves[curves["component"] == row["component"]]
        cards[row["component"]]["survival"] = row | {
            "places": (50 + 50 * np.log([row["ci_low"], row["hazard_ratio"], row["ci_high"]]) / reach).round(
                1
            ),
            "curves": {group: _curve(rows, end) for group, rows in own.groupby("group", sort=False)},
            "times": np.linspace(0, end, _RISK_TIMES),
        }
    return summary
