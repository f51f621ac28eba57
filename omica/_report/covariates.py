"""Which covariates to name for a component, and which of them cannot be told apart."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np
import pandas as pd

from . import charts

FDR = 0.05
#: With thousands of cells nearly everything is significant, so a covariate must also be this strong.
_NOTABLE_SCORE, _NOTABLE_VARIANCE = 0.3, 0.05
#: A level with this share of the observations says less than the few that it leaves out.
_NEARLY_ALL = 0.8
#: The share of one grouping that another must explain. With a batch, less is already a danger.
_CONFOUNDED, _CONFOUNDED_WITH_BATCH = 0.9, 0.5
#: Enough observations to know a share of variance to about 0.02.
_ROWS_REGRESSED = 3000
#: How much of the way from chance to certainty the sources must go in telling a cell's group.
_READ_FROM_SOURCES = 0.5
_HEATMAP_ROWS, _HEATMAP_COLUMNS = 40, 20
_CITATION_COLUMN = re.compile(r"(?<![a-z])(?:doi|pmid|pubmed|url)(?![a-z])", re.IGNORECASE)
_CITATION_VALUE = re.compile(r"\b10\.\d{4,9}/|https?://|doi\.org|^GSE\d+$")
_BATCH_COLUMN = re.compile(
    r"batch|(?<![a-z])(?:plate|lane|flowcell|chemistry|machine)(?![a-z])", re.IGNORECASE
)


def batch_columns(table: pd.DataFrame, batch_key: str | None) -> list[str]:
    return [name for name in table["covariate"].unique() if name == batch_key or _BATCH_COLUMN.search(name)]


def are_citations(levels: pd.Index) -> bool:
    return any(_CITATION_VALUE.search(level) for level in levels)


def _without_citations(table: pd.DataFrame) -> pd.DataFrame:
    """A DOI or an accession says where data were published, and nothing about them."""
    citations = table.loc[table["level"].str.contains(_CITATION_VALUE), "covariate"].unique()
    return table[~table["covariate"].isin(citations) & ~table["covariate"].str.contains(_CITATION_COLUMN)]


def _not_refuted(table: pd.DataFrame) -> pd.Series:
    """The significant rows, and those of covariates that got no test, which can only go by their size."""
    is_tested = (
        table.groupby([name for name in ("test", "covariate") if name in table])["pval"].transform("count")
        > 0
    )
    # Among several groups, two can stand out together although neither does against the rest.
    as_a_whole = table.get("pval_joint_adj", np.nan) <= FDR
    return (table["pval_adj"] <= FDR) | as_a_whole | ~is_tested


def notable(table: pd.DataFrame) -> pd.DataFrame:
    """Strong and significant rows, with those first that say most about their component."""
    table = _without_citations(table)
    n_levels = table.groupby("covariate")["level"].nunique()
    pairs = n_levels.index[n_levels == 2]
    # Quantities and paired tests have all that was tested as their level.
    share = (table["n_level"] / table["n"]).where(table["n_level"] < table["n"], 0)
    strong = (table["score"].abs() >= _NOTABLE_SCORE) & (table["variance_explained"] >= _NOTABLE_VARIANCE)
    table = table[_not_refuted(table) & strong & (share <= _NEARLY_ALL)]
    # A level of a few members reaches a high AUROC by chance, so weigh it by its size.
    telling = table["score"].abs() * (1 - 1 / table["n_level"] ** 0.5)
    # That a component is low in a group says less than that it is high in one.
    telling = telling.where((table["score"] > 0) | (table["level"] == ""), telling * 0.8)
    table = table.assign(telling=telling.round(9), strength=table["score"].abs().round(9))
    # Rounded, so that of two columns that say the same, the first is named.
    table = table.assign(explained=table["variance_explained"].round(6))
    table = table.sort_values(["telling", "explained"], ascending=False, kind="stable")
    # The other level of a pair, and a column that repeats another, split the observations in the same way.
    smaller_side = np.minimum(table["n_level"], table["n"] - table["n_level"])
    alike = table.groupby(["component", "strength", "n", smaller_side])
    repeats = (alike["covariate"].transform("first") != table["covariate"]) | table["covariate"].isin(pairs)
    return table[(alike.cumcount() == 0) | ~repeats]


def _explained_share(source: np.ndarray, columns: pd.DataFrame) -> float:
    """Adjusted R² of a regression on the columns, with a term for each level of those that are no numbers."""
    terms = pd.get_dummies(columns, dummy_na=True).astype(float)
    terms = (terms - terms.mean()).fillna(0).to_numpy()
    centred = source - source.mean()
    weights, _, rank, _ = np.linalg.lstsq(terms, centred)
    left = ((centred - terms @ weights) ** 2).sum() / max(len(source) - 1 - rank, 1)
    return 1 - left / max(centred.var(ddof=1), 1e-300)


def batch_links(
    table: pd.DataFrame, batches: list[str], obs: pd.DataFrame, sources: pd.DataFrame
) -> pd.DataFrame:
    """For each component, a batch that explains something beyond the best of the other covariates."""
    linked = _not_refuted(table) & (table["variance_explained"] >= _NOTABLE_VARIANCE)
    strongest = table[linked & table["covariate"].isin(obs.columns)].sort_values(
        "variance_explained", ascending=False
    )
    is_batch = strongest["covariate"].isin(batches)
    rivals = strongest[~is_batch].drop_duplicates("component").set_index("component")["covariate"]
    step = len(obs) // _ROWS_REGRESSED + 1

    def adds_something(row: pd.Series) -> bool:
        if row["component"] not in rivals:
            return True
        source = sources[row["component"]].to_numpy(float)[::step]
        both = obs[[rivals[row["component"]], row["covariate"]]][::step].astype(
            {row["covariate"]: "category"}
        )
        return (
            _explained_share(source, both) - _explained_share(source, both.iloc[:, :1]) >= _NOTABLE_VARIANCE
        )

    rows = strongest[is_batch].drop_duplicates("component")
    return rows[np.array([adds_something(row) for _, row in rows.iterrows()], bool)]


def _explained_by(predictor: np.ndarray, groups: np.ndarray) -> float:
    """Adjusted R² of the groups' indicators on the levels of the predictor."""
    counts = pd.crosstab(predictor, groups).to_numpy(float)
    n = counts.sum()
    sizes = counts.sum(axis=1)
    total = n - (counts.sum(axis=0) ** 2).sum() / n
    if total <= 0:
        return 0.0
    within = n - ((counts**2).sum(axis=1) / sizes).sum()
    return 1 - within / max(n - len(sizes), 1) / (total / (n - 1))


def share_between(sources: np.ndarray, codes: np.ndarray) -> float:
    """The mean adjusted R² of the sources on the groups."""
    within = ((sources - pd.DataFrame(sources).groupby(codes).transform("mean").to_numpy()) ** 2).sum(axis=0)
    within /= max(len(codes) - len(np.unique(codes)), 1)
    return float(np.mean(1 - within / np.maximum(sources.var(axis=0, ddof=1), 1e-300)))


class Clusterings:
    """The groupings of cells that can be read from their sources, as clusters and cell types can.

    Two of those agree because they describe the same expression, and not because of the study's design.
    """

    def __init__(self, obs: pd.DataFrame, sources: pd.DataFrame, are_cells: bool, design: list) -> None:
        """`design` has the columns that are known to be batches or samples."""
        step = len(obs) // _ROWS_REGRESSED + 1
        self._obs, self._sources = obs[::step], sources[::step].to_numpy(float)
        self._are_cells, self._design = are_cells, design
        self.has = functools.cache(self._has)

    def _has(self, name: str) -> bool:
        codes = self._obs[name].factorize()[0]
        if not self._are_cells or name in self._design or codes.max() < 1:
            return False
        sources, codes = self._sources[codes >= 0], codes[codes >= 0]
        centres = pd.DataFrame(sources).groupby(codes).mean().to_numpy()
        nearest = ((centres**2).sum(axis=1) - 2 * sources @ centres.T).argmin(axis=1)
        chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
        return (np.mean(nearest == codes) - chance) / (1 - chance) > _READ_FROM_SOURCES


def confounded(
    obs: pd.DataFrame, table: pd.DataFrame, named: list[str], batches: list[str], clusterings: Clusterings
) -> list[dict[str, Any]]:
    """For each `named` grouping, the other tested groupings that nearly determine it."""
    table = _without_citations(table)
    groupings = [name for name in table.loc[table["level"] != "", "covariate"].unique() if name in obs]
    codes = {name: obs[name].iloc[:: len(obs) // 20_000 + 1].factorize()[0] for name in groupings}

    def determines(other: str, name: str) -> bool:
        known = (codes[other] >= 0) & (codes[name] >= 0)
        limit = _CONFOUNDED_WITH_BATCH if other in batches else _CONFOUNDED
        if known.mean() <= 0.5 or _explained_by(codes[other][known], codes[name][known]) <= limit:
            return False
        return not (clusterings.has(name) and clusterings.has(other))

    found = (
        {"name": name, "others": [other for other in codes if other != name and determines(other, name)]}
        for name in dict.fromkeys(named)
        if name in codes
    )
    return [entry for entry in found if entry["others"]]


def heatmap(table: pd.DataFrame, named: pd.DataFrame, cards: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The components and levels of the `named` rows. Each component's first row has priority."""
    linked = set(named["component"])
    rows = [name for name in cards if name in linked][:_HEATMAP_ROWS]
    named = named[named["component"].isin(rows)]
    named = named.iloc[np.argsort(named.groupby("component").cumcount().to_numpy(), kind="stable")]
    levels = list(dict.fromkeys(zip(named["covariate"], named["level"], strict=True)))
    cells = {
        (row["component"], row["covariate"], row["level"]): row
        for row in table[table["component"].isin(rows)].dropna(subset="score").to_dict("records")
    }
    columns = sorted(levels[:_HEATMAP_COLUMNS])
    found = [[cells.get((name, *column), {}) for column in columns] for name in rows]
    labels = [f"{name}: {level}" if level else name for name, level in columns]
    scores = pd.DataFrame([[cell.get("score", np.nan) for cell in row] for row in found], columns=labels)
    significant = [[cell.get("pval_adj", 1) <= FDR for cell in row] for row in found]
    legend = "r, or 2·AUROC − 1; bold at an FDR of 0.05"
    chart = charts.grid([cards[name] for name in rows], scores, "covariate", legend, significant)
    return {
        "chart": chart and chart | {"digits": 1},
        "n_levels": len(table.drop_duplicates(["covariate", "level"])),
    }
