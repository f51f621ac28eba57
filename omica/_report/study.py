"""The answers to the study's own question: differences, survival, and the findings in a few lines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from . import charts
from .covariates import FDR

Cards = dict[str, dict[str, Any]]

#: More rows than this, on a card or in the findings, cannot be taken in at once.
_CARD_ROWS, _NAMED = 15, 3
#: Times at which the numbers at risk are given.
_RISK_TIMES = 5
#: The interval of a hazard ratio can be endless, and is drawn up to this factor.
_WIDEST_RATIO = 1000


def _summary(table: pd.DataFrame, test: str | None, arguments: dict, cards: Cards) -> dict[str, Any]:
    hits = table[table["pval_adj"] <= FDR].sort_values("pval", kind="stable")["component"]
    tested = [name for name in cards if name in set(table["component"])]
    shown = [name for name in tested if cards[name]["verdict"] != "noise" or name in set(hits)]
    return {
        "test": test,
        "arguments": arguments | {"adjust_for": list(arguments.get("adjust_for", []))},
        "n_tests": int(table["pval"].notna().sum()),
        "n_significant": len(hits),
        "n_components": hits.nunique(),
        "n_hidden": len(tested) - len(shown),
        "cards": [cards[name] for name in dict.fromkeys([*hits, *shown])],
    }


def _findings(table: pd.DataFrame, directions: list[str], cards: Cards) -> list[dict[str, Any]]:
    """For each direction, which is a phrase, the significant components, with the reliable ones first."""
    table = table.assign(direction=directions).sort_values("pval", kind="stable")
    n_tests = table.groupby(["component", *table.columns.intersection(["level"])], observed=True)["pval"]
    table["n_tests"] = n_tests.transform("count")
    findings = []
    for direction, hits in table[table["pval_adj"] <= FDR].groupby("direction", sort=False):
        found = [
            {"card": cards[str(name)], "rows": rows.to_dict("records")}
            for name, rows in hits.groupby("component", sort=False)
        ]
        found.sort(key=lambda hit: hit["card"]["verdict"] != "reliable")
        findings.append({"direction": direction, "named": found[:_NAMED], "n": len(found)})
    return findings


def _direction(row: dict[str, Any], arguments: dict[str, Any]) -> str:
    way = "Higher" if row["effect"] > 0 else "Lower"
    if arguments.get("interaction"):
        return f"{way} effect of {arguments['covariate']} with {arguments['interaction']} ({row['level']})"
    if row.get("reference"):
        return f"{way} in {row['level']} than in {row['reference']}"
    if "contrast" in arguments:
        return f"{way} in the contrast {row['level']}"
    if row["level"] and not arguments.get("trend"):
        return f"{way} in {row['level']}"
    return f"{way} as {arguments['covariate']} rises"


def _size(effect: float, arguments: dict[str, Any]) -> str:
    if arguments.get("on") == "usage":
        return f"by a share of {abs(effect):.1%}"
    return f"by {abs(effect):.2g} SD"


def _effect_name(table: pd.DataFrame, arguments: dict[str, Any]) -> str:
    unit = "share" if arguments.get("on") == "usage" else "standard deviations"
    pairs = table.reindex(columns=["level", "reference"], fill_value="").drop_duplicates()
    level, reference = pairs.iloc[0]
    if not reference:
        return f"effect of {arguments['covariate']} ({unit})"
    return f"{level if len(pairs) == 1 else 'change'} against {reference} ({unit})"


def _each_test(adata: AnnData, kind: str, cards: Cards, key: str) -> Iterator[tuple[pd.DataFrame, dict]]:
    """The table and the summary of each stored test of this kind that has any of the cards."""
    for test, arguments in get.settings(adata, key=key)["tests"][kind].items():
        table = getattr(get, kind)(adata, list(cards), test=test, key=key).astype({"component": str})
        if len(table):
            yield table, _summary(table, test, arguments, cards)


def differences(adata: AnnData, obs: pd.DataFrame, cards: Cards, key: str) -> list[dict[str, Any]]:
    return [
        _grid(table, summary, obs, cards) for table, summary in _each_test(adata, "differential", cards, key)
    ]


def _grid(table: pd.DataFrame, summary: dict[str, Any], obs: pd.DataFrame, cards: Cards) -> dict[str, Any]:
    """Components × groups and levels. Each card gets its own row of it."""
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
    arguments = summary["arguments"]
    effect = _effect_name(table, arguments)
    grid = {name: [rows.get((name, *column)) for column in columns] for name in cards}
    for name in table["component"].unique():
        own = [row | {"shown": label} for label, row in zip(labels, grid[name], strict=True) if row]
        own.sort(key=lambda row: np.nan_to_num(row["pval"], nan=2))
        chart = charts.intervals(
            [_interval(row) for row in own[:_CARD_ROWS]],
            f"{effect}, ± 2 standard errors",
            groupby or arguments["covariate"],
            ("higher", "lower"),
        )
        shown = {"rows": own[:_CARD_ROWS], "n_rows": len(own), "chart": chart}
        cards[name].setdefault("differences", []).append(summary | shown)
    cells: list[list[dict]] = [
        [row if row and np.isfinite(row["pval"]) else {} for row in grid[card["name"]]]
        for card in summary["cards"]
    ]
    chart = charts.grid(
        summary["cards"],
        pd.DataFrame([[cell.get("effect", np.nan) for cell in row] for row in cells], columns=labels),
        groupby or arguments["covariate"],
        f"{effect}; bold at an FDR of 0.05",
        [[cell.get("pval_adj", 1) <= FDR for cell in row] for row in cells],
        [[_tip(cell) for cell in row] for row in cells],
    )
    directions = [_direction(row, arguments) for row in table.to_dict("records")]
    table = table.assign(size=[_size(effect, arguments) for effect in table["effect"]])
    n = table["n"].min(), table["n"].max()
    return summary | {"chart": chart, "findings": _findings(table, directions, cards), "n": n}


def _interval(row: dict[str, Any]) -> dict[str, Any]:
    values = row["effect"] + 2 * np.nan_to_num(row["se"]) * np.array([-1, 0, 1])
    return {"label": row["shown"], "values": values, "is_significant": row["pval_adj"] <= FDR}


def _tip(cell: dict[str, Any]) -> str:
    return f"FDR {cell['pval_adj']:.2g}, n = {cell['n']}" if cell else "not tested"


def _curves(curves: pd.DataFrame, times: np.ndarray, time_name: str) -> charts.Chart:
    series = []
    for group, rows in curves.groupby("group", sort=False):
        events = rows[rows["event"]]
        # Finer steps could not be seen.
        events = events[~(400 * events["time"] / times[-1]).round().duplicated(keep="last")]
        series.append(
            {
                "mark": "line",
                "stepped": True,
                "group": group,
                "label": f"{group} source",
                "colour": "up" if group == "high" else "down",
                "dashed": group != "high",
                "x": [0, *events["time"], rows["time"].max()],
                "y": [1, *events["share"], rows["share"].iloc[-1]],
                "atRisk": [int((rows["time"] >= time).sum()) for time in times],
            }
        )
    return charts.plane(series, time_name, "share without the event") | {"times": times.tolist()}


def _round_times(end: float) -> np.ndarray:
    power = 10 ** np.floor(np.log10(end / _RISK_TIMES))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= end / _RISK_TIMES)
    return step * np.arange(end // step + 1)


def survival(adata: AnnData, cards: Cards, key: str) -> list[dict[str, Any]]:
    """A forest plot for each test. Each card gets its hazard ratios and its curves."""
    forests = []
    for table, summary in _each_test(adata, "survival", cards, key):
        curves = get.survival_curves(adata, list(cards), test=summary["test"], key=key)
        times = _round_times(curves["time"].max() or 1)
        rows = {}
        for row in table.dropna(subset="pval").to_dict("records"):
            name = row["component"]
            chart = _curves(curves[curves["component"] == name], times, summary["arguments"]["time"])
            rows[name] = row | {"test": summary["test"], "chart": chart}
            cards[name].setdefault("survival", []).append(rows[name])
        forest = charts.intervals(
            [_ratio(card, rows[card["name"]]) for card in summary["cards"] if card["name"] in rows],
            "hazard ratio per standard deviation, with its 95% interval",
            "component",
            ("shorter survival", "longer survival"),
            log=True,
        )
        ways = np.where(table["hazard_ratio"] > 1, "Shorter", "Longer")
        findings = _findings(table, [f"{way} survival with more of" for way in ways], cards)
        forests.append(summary | {"rows": rows, "chart": forest, "findings": findings})
    return forests


def _ratio(card: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    values = np.clip([row["ci_low"], row["hazard_ratio"], row["ci_high"]], 1 / _WIDEST_RATIO, _WIDEST_RATIO)
    return charts.row_of(card) | {"values": values, "is_significant": row["pval_adj"] <= FDR}
