"""The HTML report."""

from __future__ import annotations

from typing import Any

import jinja2
import pandas as pd
from anndata import AnnData

from ... import get
from ..._log import progress
from ..._names import VERDICTS
from ..._stored import Result, is_mudata
from ...get._select import Selection
from .pictures import card_picture, overview_pictures

_FDR = 0.05
_GENES, _ROWS = 15, 5
#: With thousands of cells nearly everything is significant, so a covariate must also be this strong.
_NOTABLE_SCORE, _NOTABLE_VARIANCE = 0.3, 0.05
_NAMED_SAMPLES = 300
#: A test in each cell type gives hundreds of rows, which belong in the exported tables.
_TEST_ROWS = 30


def render(
    adata: AnnData,
    components: Selection,
    title: str,
    notes: dict[str, str],
    basis: str | None,
    gene_symbols: str | None,
    key: str,
) -> str:
    table = get.components(adata, components, key=key)
    if table.empty:
        raise ValueError(f"components={components!r} selects no component, so there is nothing to report.")
    basis = basis or next((name for name in ("umap", "tsne") if f"X_{name}" in adata.obsm), None)
    cards = []
    with progress("drawing the report", "components", len(table)) as bar:
        for name, row in table.iterrows():
            card = _card(adata, str(name), gene_symbols, key)
            leading = card["covariates"][0]["covariate"] if card["covariates"] else None
            picture = card_picture(adata, str(name), leading, basis, gene_symbols, key)
            cards.append({"label": "", **row.to_dict(), **card, "picture": picture})
            bar.update()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        title=title,
        facts=notes | get.description(adata, key=key),
        pictures=overview_pictures(adata, list(table.index), key),
        cards=cards,
        differential=_leading_tests(adata, "differential", list(table.index), key),
        survival=_leading_tests(adata, "survival", list(table.index), key),
        verdicts=VERDICTS,
        tested={name: get.has(adata, name, key=key) for name in ("correlations", "enrichment")},
    )


def _leading_tests(adata: AnnData, name: str, components: list[str], key: str) -> dict[str, Any] | None:
    """The most significant rows of a stored table, and the arguments that made it."""
    result = Result(adata, key)
    if not result.has(name):
        return None
    table = getattr(get, name)(adata, components, key=key).dropna(subset="pval")
    arguments = result.record.arguments[name]
    return {
        "rows": table.sort_values("pval", kind="stable")[:_TEST_ROWS].to_dict("records"),
        "n_tests": len(table),
        "n_significant": int((table["pval_adj"] <= _FDR).sum()),
        "arguments": arguments | {"adjust_for": list(arguments.get("adjust_for", []))},
    }


def _card(adata: AnnData, name: str, gene_symbols: str | None, key: str) -> dict[str, Any]:
    card: dict[str, Any] = {"name": name, "covariates": [], "pathways": [], "highest": [], "lowest": []}
    for direction in ("up", "down"):
        genes = get.top_genes(
            adata, name, 3 * _GENES, direction=direction, gene_symbols=gene_symbols, key=key
        )
        if "modality" in genes:
            genes["gene"] += " (" + genes["modality"] + ")"
        card[direction] = genes.drop_duplicates("gene")[:_GENES].to_dict("records")
    card["shares"] = (
        get.variance_by_modality(adata, name, key=key).iloc[0].to_dict() if is_mudata(adata) else {}
    )
    strongest = sorted(card["up"] + card["down"], key=lambda gene: -abs(gene["z"]))
    card["leading"] = strongest[:6]
    if get.has(adata, "correlations", key=key):
        card["covariates"] = _notable(get.correlations(adata, name, key=key)).to_dict("records")
    if get.has(adata, "enrichment", key=key):
        pathways = get.enrichment(adata, name, key=key)
        if "modality" in pathways:
            pathways["gene_set"] += " (" + pathways["modality"] + ")"
        card["pathways"] = pathways[pathways["pval_adj"] <= _FDR][:_ROWS].to_dict("records")
    if adata.n_obs <= _NAMED_SAMPLES:
        source, count = get.sources(adata, name, key=key)[name], min(_ROWS, adata.n_obs // 2)
        card["highest"], card["lowest"] = (
            list(source.nlargest(count).index),
            list(source.nsmallest(count).index),
        )
    return card


def _notable(table: pd.DataFrame) -> pd.DataFrame:
    """Strong and significant rows, with those first that say most about the component."""
    two_levels = table.groupby("covariate")["level"].transform("size") == 2
    mirrored = two_levels & (table["score"] < 0) & (table.groupby("covariate")["score"].transform("max") > 0)
    strong = (table["score"].abs() >= _NOTABLE_SCORE) & (table["variance_explained"] >= _NOTABLE_VARIANCE)
    table = table[(table["pval_adj"] <= _FDR) & strong & ~mirrored]
    # A level of a few members reaches a high AUROC by chance, so weigh it by its size.
    telling = table["score"] * (1 - 1 / table["n_level"] ** 0.5)
    # That a component is low in a group says less than that it is high in one.
    telling = telling.abs().where((telling > 0) | (table["level"] == ""), -telling * 0.8)
    return table.loc[telling.sort_values(ascending=False, kind="stable").index[:_ROWS]]
