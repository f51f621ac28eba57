"""What each chart shows, as plain values. charts.js draws them in the browser, at the width of the screen."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

Chart = dict[str, Any]

_MOST_GROUPS, _MOST_POINTS = 24, 400
#: Smaller groups are drawn point by point.
_BOX_FROM = 30


def short(values: Any) -> list[Any]:
    """Rounded to a thousandth of their range, to keep the page small. JSON has no NaN, so that is None."""
    values = np.asarray(values, float)
    is_known = np.isfinite(values)
    if not is_known.any():
        return [None] * len(values)
    reach = np.ptp(values[is_known]) or np.abs(values[is_known]).max() or 1
    rounded = values.round(3 - int(np.floor(np.log10(reach))))
    return [value if known else None for value, known in zip(rounded.tolist(), is_known, strict=True)]


def _range(values: Any) -> list[float]:
    return short([np.min(values), np.max(values)])


def row_of(card: dict[str, Any]) -> dict[str, str]:
    """The label of a component in a chart. One without a name is known by its genes."""
    label = card["title"]
    if label == card["name"]:
        label += " " + ", ".join(row["shown"][:16] + "↓" * (row["weight"] < 0) for row in card["leading"][:2])
    if card["verdict"] not in ("reliable", "untested"):
        label += f" ({card['verdict']})"
    return {"label": label, "link": card["name"]}


def grid(
    cards: list[dict[str, Any]],
    values: pd.DataFrame,
    x: str,
    legend: str,
    significant: Any = False,
    tips: Any = "",
    signed: bool = True,
) -> Chart | None:
    """`values` has a row for each of the cards. `significant` and `tips` have its shape."""
    if values.empty:
        return None
    numbers = values.to_numpy(float)
    largest = np.nanmax(np.abs(numbers), initial=0) or 1
    digits = int(np.clip(1 - np.floor(np.log10(largest * 1.01)), 0, 3))
    marks = np.broadcast_to(significant, numbers.shape).astype(int).tolist()
    notes = np.broadcast_to(tips, numbers.shape).tolist()
    rows = [
        row_of(card) | {"cells": list(zip(short(numbers[at]), marks[at], notes[at], strict=True))}
        for at, card in enumerate(cards)
    ]
    return {
        "kind": "grid",
        "wide": True,
        "rows": rows,
        "columns": [str(name) for name in values.columns],
        "x": x,
        "y": "component",
        "legend": legend,
        "range": short([-largest * signed, largest]),
        "digits": digits if signed else 0,
    }


def _rows(rows: list[dict], x: str, y: str, legend: dict[str, str], zero: float | None) -> Chart | None:
    """`legend` says what each colour means. `zero` is where a line is drawn."""
    rows = [row for row in rows if None not in row["values"]]
    if not rows:
        return None
    values = [value for row in rows for value in row["values"]]
    if zero is not None:
        values.append(zero)
    used = {"ink", *(row["colour"] for row in rows)}
    return {
        "kind": "rows",
        "wide": "link" in rows[0],
        "rows": rows,
        "x": x,
        "y": y,
        "zero": zero,
        "range": [min(values), max(values)],
        "legend": [{"colour": colour, "label": label} for colour, label in legend.items() if colour in used],
    }


def ranking(cards: list[dict[str, Any]], values: Any, x: str, legend: str) -> Chart | None:
    """A bar for each component."""
    rows = [
        row_of(card) | {"mark": "bar", "colour": "down", "values": [value]}
        for card, value in zip(cards, short(values), strict=True)
    ]
    return _rows(rows, x, "component", {"down": legend}, 0)


def weights(genes: list[dict[str, Any]], features: str) -> Chart | None:
    genes = sorted(genes, key=lambda gene: -gene["z"])
    rows = [
        {"label": gene["shown"], "mark": "bar", "colour": "up" if weight > 0 else "down", "values": [weight]}
        for gene, weight in zip(genes, short([gene["weight"] for gene in genes]), strict=True)
    ]
    return _rows(rows, "weight", features, {"up": "up", "down": "down"}, 0)


def intervals(rows: list[dict], x: str, y: str, ways: tuple[str, str], log: bool = False) -> Chart | None:
    """A forest plot. A row has three `values` and `is_significant`. `ways` name an effect up and down."""
    zero = 1 if log else 0
    drawn = []
    for row in rows:
        colour = "up" if row["values"][1] > zero else "down"
        values = [float(f"{value:.4g}") if np.isfinite(value) else None for value in row["values"]]
        drawn.append(row | {"mark": "interval", "values": values, "colour": colour})
        if not drawn[-1].pop("is_significant"):
            drawn[-1]["colour"] = "grey"
    chart = _rows(drawn, x, y, {"up": ways[0], "down": ways[1], "grey": "FDR above 0.05"}, zero)
    return chart and chart | {"log": log}


def groups_of(column: pd.Series) -> pd.Categorical:
    """The levels that occur, as text. Whole numbers are floats in a column that has gaps."""
    if column.dtype == object:
        column = column.astype("string")
    groups = pd.Categorical(column).remove_unused_categories()
    names = [
        str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in groups.categories
    ]
    return groups.rename_categories(names)


def by_group(source: np.ndarray, column: pd.Series, named_level: str) -> Chart | None:
    """Of too many groups, the named one and those at both ends are shown."""
    groups = groups_of(column)
    known = groups.codes >= 0
    by_code = pd.Series(source)[known].groupby(groups.codes[known])
    shown = np.arange(len(groups.categories))
    if len(shown) > _MOST_GROUPS:
        order, half = np.argsort(-by_code.median().to_numpy()), _MOST_GROUPS // 2
        kept = np.isin(order, [*order[:half], *order[-half:]]) | (groups.categories[order] == named_level)
        shown = order[kept]
    rows = []
    for code in shown:
        values = by_code.get_group(code).to_numpy()
        row: dict[str, Any] = {"label": f"{groups.categories[code]} ({len(values)})"}
        if len(values) < _BOX_FROM:
            row |= {"mark": "dots", "colour": "down", "values": short([np.median(values), *values])}
        else:
            quantiles = np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95])
            row |= {"mark": "box", "colour": "pale", "values": short(quantiles)}
        rows.append(row)
    legend = {"pale": "middle half, on a line over 90%", "down": "observations", "ink": "median"}
    chart = _rows(rows, "source", str(column.name)[:40], legend, None)
    return chart and chart | {"n_groups": len(groups.categories)}


def plane(series: list[dict[str, Any]], x: str, y: str) -> Chart:
    """Each series has a `mark`, a `colour`, a `label`, `x` and `y`."""
    heights = [value for one in series for value in one["y"]]
    if any(one["mark"] != "dots" for one in series):
        heights.append(0)
    return {
        "kind": "plane",
        "series": [one | {"x": short(one["x"]), "y": short(one["y"])} for one in series],
        "x": x,
        "y": y,
        "xRange": _range(np.concatenate([one["x"] for one in series])),
        "yRange": _range(heights),
    }


def histogram(source: np.ndarray) -> Chart:
    mean, spread = source.mean(), source.std() or 1.0
    counts, edges = np.histogram(source, int(np.clip(np.sqrt(len(source)) * 1.5, 8, 50)), density=True)
    xs = np.linspace(edges[0], edges[-1], 51)
    bell = np.exp(-(((xs - mean) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
    observed = {"mark": "columns", "colour": "pale", "label": "observations", "x": edges, "y": counts}
    gaussian = {"mark": "line", "colour": "ink", "dashed": True, "label": "Gaussian", "x": xs, "y": bell}
    return plane([observed, gaussian], "source", "density")


def scatter(source: np.ndarray, column: pd.Series) -> Chart:
    values = column.to_numpy(float, na_value=np.nan)
    known = np.flatnonzero(np.isfinite(values))
    rows = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
    label = "observations"
    if len(rows) < len(known):
        label = f"a random {len(rows)} of {len(known)} observations"
    dots = {"mark": "dots", "colour": "down", "label": label, "x": values[rows], "y": source[rows]}
    return plane([dots], str(column.name), "source")


def bars(source: np.ndarray, names: pd.Index) -> Chart:
    edges = np.arange(len(source) + 1) + 0.5
    columns = {"mark": "columns", "colour": "down", "label": "observations", "x": edges, "y": source}
    return plane([columns | {"names": list(map(str, names))}], "position in the data", "source")
