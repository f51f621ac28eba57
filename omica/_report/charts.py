"""The shapes of the charts, from 0 to 100. The template draws them, so labels stay text and can wrap."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

_MOST_GROUPS, _MOST_POINTS = 24, 400
#: Smaller groups are drawn point by point.
_BOX_FROM = 30


def _percent(values: Any, low: float, high: float) -> np.ndarray:
    return (100 * (np.asarray(values, float) - low) / ((high - low) or 1)).round(1)


def _dots(xs: np.ndarray, ys: np.ndarray) -> str:
    return "".join(f"M{x:g} {y:g}h.01" for x, y in zip(xs, ys, strict=True))


def histogram(source: np.ndarray) -> dict[str, Any]:
    mean, spread = source.mean(), source.std() or 1.0
    counts, edges = np.histogram(source, int(np.clip(np.sqrt(len(source)) * 1.5, 8, 50)), density=True)
    grid = np.linspace(edges[0], edges[-1], 51)
    bell = np.exp(-(((grid - mean) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
    top, xs = max(counts.max(), bell.max()), _percent(edges, edges[0], edges[-1])
    steps = "".join(f"V{y:g}H{x:g}" for y, x in zip(_percent(counts, top, 0), xs[1:], strict=True))
    curve = " ".join(f"{2 * at},{y:g}" for at, y in enumerate(_percent(bell, top, 0)))
    return {"bars": f"M0 100{steps}V100Z", "bell": curve, "low": edges[0], "high": edges[-1]}


def _groups(column: pd.Series) -> pd.Categorical:
    """The levels that occur, as text. Whole numbers are floats in a column that has gaps."""
    if column.dtype == object:
        column = column.astype("string")
    groups = pd.Categorical(column).remove_unused_categories()
    names = [
        str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in groups.categories
    ]
    return groups.rename_categories(names)


def by_group(source: np.ndarray, column: pd.Series, named_level: str) -> dict[str, Any]:
    """Of too many groups, the named one and those at both ends are shown."""
    groups = _groups(column)
    low, high = source.min(), source.max()
    known = groups.codes >= 0
    by_code = pd.Series(_percent(source, low, high))[known].groupby(groups.codes[known])
    shown = np.arange(len(groups.categories))
    if len(shown) > _MOST_GROUPS:
        order, half = np.argsort(-by_code.median().to_numpy()), _MOST_GROUPS // 2
        kept = np.isin(order, [*order[:half], *order[-half:]]) | (groups.categories[order] == named_level)
        shown = order[kept]
    rows = []
    for code in shown:
        xs = by_code.get_group(code).to_numpy()
        dots = _dots(xs, 30 + np.arange(len(xs)) * 17 % 40) if len(xs) < _BOX_FROM else ""
        quantiles = np.quantile(xs, [0.05, 0.25, 0.5, 0.75, 0.95]).round(1)
        rows.append({"label": groups.categories[code], "n": len(xs), "dots": dots, "quantiles": quantiles})
    return {"name": column.name, "rows": rows, "n_groups": len(groups.categories), "low": low, "high": high}


def scatter(source: np.ndarray, column: pd.Series) -> dict[str, Any]:
    values = column.to_numpy(float, na_value=np.nan)
    known = np.flatnonzero(np.isfinite(values))
    rows = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
    xs, ys = values[rows], source[rows]
    return {
        "name": column.name,
        "dots": _dots(_percent(xs, xs.min(), xs.max()), _percent(ys, ys.max(), ys.min())),
        "low": xs.min(),
        "high": xs.max(),
        "n_shown": len(rows),
        "n": len(known),
    }


def bars(source: np.ndarray, names: pd.Index) -> list[dict[str, Any]]:
    top, bottom = max(source.max(), 0), min(source.min(), 0)
    zero, ends = _percent(0, top, bottom), _percent(source, top, bottom)
    return [
        {"name": name, "y": min(zero, end), "height": round(abs(zero - end), 1)}
        for name, end in zip(names, ends, strict=True)
    ]
