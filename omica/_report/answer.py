"""The figure that opens the report, and the summaries of shares and of space."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._names import TRUSTED
from . import charts, covariates
from .study import Cards

#: The opening figure fits on the first screen.
_OPENING_ROWS, _OPENING_COLUMNS = 15, 13
#: There, a program without a name displaces a named one only if it stands out this many times as much.
_NAME_COUNTS = 5
#: A column with more values names samples more likely than groups.
_MOST_GROUPS = 60
#: Enough observations to rank the groupings.
_ROWS_COMPARED = 5000


def _leading(cards: Cards) -> list[dict[str, Any]]:
    """The components that can be believed, the named ones first. Where none can, all of them."""
    trusted = [card for card in cards.values() if card["verdict"] in TRUSTED] or list(cards.values())
    return sorted(trusted, key=lambda card: card["title"] == card["name"])


def _has_a_finding(card: dict[str, Any]) -> bool:
    differences = [row for tests in card.get("differences", []) for row in tests["rows"]]
    return any(row["pval_adj"] <= covariates.FDR for row in [*differences, *card.get("survival", [])])


def _grouping(obs: pd.DataFrame, sources: pd.DataFrame, settings: dict, links: dict | None) -> str | None:
    """The groups within which the study was tested, or else those that explain most of the sources."""
    for arguments in settings["tests"]["differential"].values():
        if arguments.get("groupby") in obs:
            return arguments["groupby"]
    step = len(obs) // _ROWS_COMPARED + 1
    values = sources.to_numpy(float)[::step]
    tested = links["names"] if links else []
    batches = links["batches"] if links else [settings["batch_key"]]
    ranks = {}
    for name, column in obs[::step].select_dtypes(["category", "object", "string", "bool"]).items():
        codes, levels = column.astype("string").factorize()
        is_known = codes >= 0
        if name in batches or not 2 <= len(levels) <= min(_MOST_GROUPS, is_known.sum() / 2):
            continue
        if covariates.are_citations(levels):
            continue
        share = covariates.share_between(values[is_known], codes[is_known]) * is_known.mean()
        # Cell types tell a reader more than the numbered clusters, which fit a little better.
        has_words = not levels.str.fullmatch(r"[\d.,]+").all()
        ranks[name] = (name in tested, share * (1 if has_words else 0.5))
    return max(ranks, key=ranks.__getitem__, default=None)  # type: ignore[return-value]


def _means_grid(means: pd.DataFrame, cards: Cards, column: str, legend: str) -> charts.Chart | None:
    """Components that peak in the same group stand together."""
    means = means.iloc[np.argsort(means.to_numpy().argmax(axis=1), kind="stable")]
    signed = bool((means < 0).any(axis=None))
    return charts.grid([cards[name] for name in means.index], means, column, legend, signed=signed)


def answer(
    adata: AnnData, obs: pd.DataFrame, cards: Cards, links: dict[str, Any] | None, key: str
) -> dict[str, Any]:
    """The opening `chart`, and the `shares` of all programs where that chart lacks some."""
    with_usage = {name: card for name, card in cards.items() if "usage" in card}
    leading = _leading(with_usage or cards)
    shown = leading[:_OPENING_ROWS]
    names = [card["name"] for card in leading]
    column = _grouping(obs, get.sources(adata, names, key=key), get.settings(adata, key=key), links)
    found: dict[str, Any] = {"column": column, "n_shown": len(shown), "n": len(leading), "shares": None}
    if column is None:
        if with_usage:
            values, what = [card["usage"]["mean"] for card in shown], "mean share"
        else:
            values, what = [card["variance_ratio"] for card in shown], "variance explained"
        chart = charts.ranking(shown, 100 * np.array(values, float), f"{what} (%)", "in all observations")
        return found | {"chart": chart, "what": what}
    if with_usage:
        what, legend = "mean share", "mean share (%)"
        table = 100 * get.usage(adata, list(with_usage), key=key)
    else:
        what, legend = "mean source", "mean source (standard deviations)"
        table = get.sources(adata, names, against=column, key=key)
        table = (table - table.mean()) / table.std().replace(0, 1)
    groups = table.groupby(charts.groups_of(obs[column]), observed=True)
    means = groups.mean().T
    largest = means.columns.isin(groups.size().nlargest(_OPENING_COLUMNS).index)
    opening = means.loc[names, largest]
    is_named = np.array([card["title"] != card["name"] for card in leading])
    telling = opening.abs().max(axis=1) * np.where(is_named, _NAME_COUNTS, 1)
    telling[[_has_a_finding(card) for card in leading]] = np.inf
    opening = opening.loc[telling.sort_values(ascending=False, kind="stable").index[:_OPENING_ROWS]]
    if with_usage:
        for name, own in means.iterrows():
            cards[str(name)]["usage"]["peak"] = {"column": column, "group": own.idxmax(), "share": own.max()}
        if opening.shape != means.shape:
            found["shares"] = _means_grid(means, cards, column, legend)
    chart = _means_grid(opening, cards, column, legend)
    return found | {"chart": chart, "what": what, "n_groups": means.shape[1]}


def space(adata: AnnData, cards: Cards, key: str) -> dict[str, Any] | None:
    """The components by the strength of their pattern in the tissue. Each card gets its rank."""
    if not get.has(adata, "spatial", key=key):
        return None
    sections = get.spatial(adata, list(cards), key=key).groupby("component", observed=True)
    strengths = sections["morans_i"].median().dropna().sort_values(ascending=False)
    for rank, (name, strength) in enumerate(strengths.items(), 1):
        rows = sections.get_group(name)
        cards[str(name)]["spatial"] = {
            "morans_i": strength,
            "rank": rank,
            "of": len(strengths),
            "n": len(rows),
            "n_significant": (rows["pval_adj"] <= covariates.FDR).sum(),
            "is_smoothed": rows["steps"].any(),
        }
    ranked = [cards[name] for name in strengths.index]
    return {
        "leading": [card for card in ranked if card["spatial"]["n_significant"]][:3],
        "chart": charts.ranking(ranked, strengths, "Moran's I", "median over the sections"),
    }


def by_modality(adata: AnnData, cards: Cards, key: str) -> charts.Chart | None:
    """Each card gets its own shares."""
    shares = get.variance_by_modality(adata, list(cards), key=key).loc[list(cards)]
    for name, own in shares.iterrows():
        cards[str(name)]["shares"] = own.to_dict()
    chart = charts.grid(
        list(cards.values()), 100 * shares, "modality", "variance explained (%)", signed=False
    )
    return chart and chart | {"digits": 1}
