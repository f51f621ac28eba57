"""The HTML report."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files as package_files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from anndata import AnnData

from ... import get
from ..._containers import obs_table
from ..._log import progress
from ..._names import REPLICATES, VERDICTS, stability_needed
from ..._programs.select import Selection
from ..._stored import Result
from . import charts, covariates
from .covariates import FDR
from .genes import Genes
from .maps import maps_of

_ROWS = 5
_NAMED_SAMPLES, _MOST_BARS = 300, 100
#: A test in each cell type gives hundreds of rows, which belong in the exported tables.
_TEST_ROWS = 30
#: Each of these is compared with every other grouping.
_CHECKED_FOR_CONFOUNDING = 10

Cards = dict[str, dict[str, Any]]


def render(
    adata: AnnData,
    components: Selection,
    title: str,
    notes: dict[str, str],
    files: dict[str, str],
    basis: str | None,
    gene_symbols: str | None,
    key: str,
) -> str:
    table = get.components(adata, components, key=key)
    if table.empty:
        raise ValueError(f"components={components!r} selects no component, so there is nothing to report.")
    result, names = Result(adata, key), list(table.index)
    genes = Genes(result, names, gene_symbols, key)
    cards = {
        name: {"name": name, "label": "", "replication": np.nan, **row, **genes.of(name)}
        for name, row in zip(names, table.to_dict("records"), strict=True)
    }
    links = _add_covariates(cards, result, key) if result.has("correlations") else None
    if result.has("enrichment"):
        _add_pathways(cards, result, key)
    if result.modalities:
        for name, shares in get.variance_by_modality(adata, names, key=key).iterrows():
            cards[str(name)]["shares"] = shares.to_dict()
    _add_charts(cards, adata, basis, key)
    script, style = (
        (package_files(__name__) / name).read_text(encoding="utf-8") for name in ("report.js", "report.css")
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html.j2").render(
        title=title,
        facts=notes | get.description(adata, key=key),
        methods=get.methods(adata, key=key).split("\n"),
        files=files,
        cards=list(cards.values()),
        n_fitted=len(result.table),
        halved=result.record.halved,
        modalities=result.modalities,
        links=links,
        has_pathways=result.has("enrichment"),
        differential=_leading_tests(result, "differential", names, key),
        survival=_leading_tests(result, "survival", names, key),
        verdicts=VERDICTS,
        needed={"replication": REPLICATES, "stability": stability_needed(result.record.one_sided)},
        gene_index=genes.index(),
        style=style,
        script=script,
        # The browser runs the script with this digest, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _leading_tests(result: Result, name: str, components: list[str], key: str) -> dict[str, Any] | None:
    """The most significant rows of a stored table, and the arguments that made it."""
    if not result.has(name):
        return None
    table = getattr(get, name)(result.adata, components, key=key).dropna(subset="pval")
    arguments = result.record.arguments[name]
    return {
        "rows": table.sort_values("pval", kind="stable")[:_TEST_ROWS].to_dict("records"),
        "n_tests": len(table),
        "n_significant": int((table["pval_adj"] <= FDR).sum()),
        "arguments": arguments | {"adjust_for": list(arguments.get("adjust_for", []))},
    }


def _records(table: pd.DataFrame) -> dict[str, list[dict]]:
    rows: dict[str, list[dict]] = {}
    for row in table.to_dict("records"):
        rows.setdefault(row["component"], []).append(row)
    return rows


def _add_covariates(cards: Cards, result: Result, key: str) -> dict[str, Any]:
    """Fill in each card's covariates. Returns what the overview says about them."""
    table = get.correlations(result.adata, list(cards), key=key)
    table = table.astype({"component": str, "covariate": str, "level": str})
    batches, notable = covariates.batch_columns(table, result.params.batch_key), covariates.notable(table)
    rows, batch_rows = _records(notable), _records(covariates.batch_links(table, batches))
    tested = set(table.dropna(subset="pval")["component"])
    for name, card in cards.items():
        card["covariates"], card["n_covariates"] = rows.get(name, [])[:_ROWS], len(rows.get(name, []))
        card["covariates_tested"], card["batch"] = name in tested, batch_rows.get(name, [None])[0]
    leading = list(notable.drop_duplicates("component")["covariate"].value_counts().index)
    studied = [result.record.arguments["differential"]["covariate"]] if result.has("differential") else []
    named = [*studied, *leading, *notable["covariate"], *table["covariate"].unique()]
    named = list(dict.fromkeys(named))[:_CHECKED_FOR_CONFOUNDING]
    return {
        "names": list(table["covariate"].unique()),
        "batches": batches,
        "confounded": covariates.confounded(obs_table(result.adata), table, named, batches),
        "heatmap": covariates.heatmap(table, notable, list(cards)),
    }


def _add_pathways(cards: Cards, result: Result, key: str) -> None:
    table = get.enrichment(result.adata, list(cards), key=key)
    if "modality" in table:
        table["gene_set"] += " (" + table["modality"] + ")"
    # Version 0.1 did not record what it tested, so only a stored row shows that.
    tested = set(result.record.arguments.get("enrichment", {}).get("components", table["component"]))
    hits = table[table["pval_adj"] <= FDR]
    rows = _records(hits.groupby(["component", "direction"], observed=True).head(_ROWS))
    counts = hits["component"].value_counts()
    for name, card in cards.items():
        found, way = rows.get(name, []), "up" if card["leading"][0]["weight"] > 0 else "down"
        card["pathways"], card["n_pathways"] = found[:_ROWS], counts.get(name, 0)
        card["pathway"] = next((row for row in found if row["direction"] == way), None)
        card["pathways_tested"] = name in tested


def _add_charts(cards: Cards, adata: AnnData, basis: str | None, key: str) -> None:
    sources, maps, obs = get.sources(adata, list(cards), key=key), maps_of(adata, basis), obs_table(adata)
    with progress("drawing the report", "components", len(cards)) as bar:
        for name, card in cards.items():
            source = sources[name].to_numpy(float)
            card["histogram"], card["maps"] = charts.histogram(source), [one.draw(source) for one in maps]
            leading = next(iter(card.get("covariates", [])), None)
            if leading is not None and leading["covariate"] in obs:
                column = obs[leading["covariate"]]
                if leading["effect_type"] == "auroc":
                    card["groups"] = charts.by_group(source, column, leading["level"])
                elif column.dtype.kind in "iuf":
                    card["scatter"] = charts.scatter(source, column)
            elif adata.n_obs <= _MOST_BARS:
                card["bars"] = charts.bars(source, adata.obs_names)
            if adata.n_obs <= _NAMED_SAMPLES:
                count = min(_ROWS, adata.n_obs // 2)
                card["highest"] = list(sources[name].nlargest(count).index)
                card["lowest"] = list(sources[name].nsmallest(count).index)
            bar.update()
