"""The HTML report."""

from __future__ import annotations

import base64
import functools
import hashlib
from collections.abc import Iterable
from importlib.resources import files as package_files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._log import progress
from .._names import VERDICTS, display_name
from . import answer, charts, covariates, study
from .covariates import FDR
from .genes import Genes
from .maps import Map, maps_of
from .recurrence import recurrence
from .study import Cards

#: A card's tables stay this short, so that it can be taken in at once.
_ROWS = 5
#: Among more observations, as among cells, the name of a single one says little.
_NAMED_SAMPLES = 300
#: More bars would be too thin to point at.
_MOST_BARS = 100
#: Each of these is compared with every other grouping.
_CHECKED_FOR_CONFOUNDING = 10
#: A program counts as a major one of a cell from this share on.
_MAJOR_SHARE = 0.2


def render(
    adata: AnnData,
    components: str | int | Iterable[str | int] | None,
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
    table = table.sort_values(
        "verdict", key=lambda verdicts: verdicts.map(list(VERDICTS).index), kind="stable"
    )
    # A family stands where its most trusted member would.
    families = table["family"].astype(str).where(table["family"] != "", table.index.to_series())
    table = table.iloc[np.argsort(families.factorize()[0], kind="stable")]
    names = list(table.index)
    every_name = get.components(adata, key=key).index
    settings = get.settings(adata, key=key)
    obs = get.obs(adata)
    genes = Genes(adata, names, gene_symbols, key)
    cards = {
        name: {
            "position": every_name.get_loc(name),
            "reason": "",
            "features": settings["features"],
            "replication": np.nan,
            "persistence": np.nan,
            "confidence": np.nan,
            **row,
            "name": name,
            "title": display_name(name, row["name"]),
            **genes.of(name),
        }
        for name, row in zip(names, table.to_dict("records"), strict=True)
    }
    links = None
    if settings["tests"]["correlations"]:
        links = _add_covariates(cards, adata, obs, key)
    has_pathways = get.has(adata, "enrichment", key=key)
    if has_pathways:
        _add_pathways(cards, adata, key)
    for family, members in table.groupby("family").groups.items():
        for name in members if family and len(members) > 1 else []:
            cards[name]["relatives"] = [other for other in members if other != name]
    if "usage" in settings["activities"]:
        usage = get.usage(adata, names, key=key)
        for name, shares in usage.loc[:, usage.any()].items():
            cards[str(name)]["usage"] = {
                "mean": shares.mean(),
                "major": (shares >= _MAJOR_SHARE).mean(),
                "from": _MAJOR_SHARE,
            }
    maps = maps_of(adata, basis, key)
    _add_charts(cards, adata, obs, maps, key)
    scripts = [package_files(__package__) / name for name in ("charts.js", "report.js")]
    script = "\n".join(path.read_text(encoding="utf-8") for path in scripts)
    style = (package_files(__package__) / "report.css").read_text(encoding="utf-8")
    differences = study.differences(adata, obs, cards, key)
    forests = study.survival(adata, cards, key)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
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
        outliers=get.outliers(adata, key=key) if get.has(adata, "outliers", key=key) else None,
        cards=list(cards.values()),
        n_fitted=len(every_name),
        imported_from=settings["imported_from"],
        halved=cards[names[0]].get("replicated_in"),
        modalities=answer.by_modality(adata, cards, key) if settings["modalities"] else None,
        answer=answer.answer(adata, obs, cards, links, key),
        space=answer.space(adata, cards, key),
        links=links,
        has_pathways=has_pathways,
        differences=differences,
        forests=forests,
        recurrence=recurrence(adata, cards, key),
        verdicts=VERDICTS,
        needed=settings["needed"],
        tissue_images=[panel.background for one in maps if one.is_tissue for panel in one.panels],
        gene_index=genes.index(),
        style=style,
        script=script,
        # The browser runs the script with this digest, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _records(table: pd.DataFrame) -> dict[str, list[dict]]:
    rows: dict[str, list[dict]] = {}
    for row in table.to_dict("records"):
        rows.setdefault(row["component"], []).append(row)
    return rows


def _add_covariates(cards: Cards, adata: AnnData, obs: pd.DataFrame, key: str) -> dict[str, Any]:
    """Fill in each card's covariates. Returns what the overview says about them."""
    table = get.tests(adata, "correlations", list(cards), key=key)
    table = table.astype({"component": str, "covariate": str, "level": str})
    settings = get.settings(adata, key=key)
    batches = covariates.batch_columns(table, settings["batch_key"])
    notable = covariates.notable(table)
    rows = _records(notable)
    sources = get.sources(adata, list(cards), key=key)
    batch_rows = _records(covariates.batch_links(table, batches, obs, sources))
    tested = set(table.dropna(subset="score")["component"])
    for name, card in cards.items():
        found = rows.get(name, [])
        card["covariates"] = found[:_ROWS]
        card["n_covariates"] = len(found)
        card["covariates_tested"] = name in tested
        card["batch"] = batch_rows.get(name, [None])[0]
    leading = list(notable.drop_duplicates("component")["covariate"].value_counts().index)
    studied = [arguments["covariate"] for arguments in settings["tests"]["differential"].values()]
    named = [*studied, *leading, *notable["covariate"], *table["covariate"].unique()]
    named = list(dict.fromkeys(named))[:_CHECKED_FOR_CONFOUNDING]
    samples = [own.get("sample_key") for tests in settings["tests"].values() for own in tests.values()]
    clusterings = covariates.Clusterings(obs, sources, settings["cells"], [*batches, *samples])
    return {
        "names": list(table["covariate"].unique()),
        "batches": batches,
        "studied": studied,
        "by_size": any(
            settings["cells"] and "sample_key" not in own
            for own in settings["tests"]["correlations"].values()
        )
        and table["pval"].isna().any(),
        "confounded": covariates.confounded(obs, table, named, batches, clusterings),
        "heatmap": covariates.heatmap(table, notable, cards),
    }


def _add_pathways(cards: Cards, adata: AnnData, key: str) -> None:
    table = get.enrichment(adata, list(cards), key=key)
    if "modality" in table:
        table["gene_set"] += " (" + table["modality"] + ")"
    arguments = get.settings(adata, key=key)["arguments"].get("enrichment", {})
    # Version 0.1 did not record what it tested, so only a stored row shows that.
    tested = set(arguments.get("components", table["component"]))
    hits = table[table["pval_adj"] <= FDR]
    rows = _records(hits.groupby(["component", "direction"], observed=True).head(_ROWS))
    counts = hits["component"].value_counts()
    for name, card in cards.items():
        found = rows.get(name, [])
        way = "up" if card["leading"][0]["weight"] > 0 else "down"
        card["pathways"] = found[:_ROWS]
        card["n_pathways"] = counts.get(name, 0)
        card["pathway"] = next((row for row in found if row["direction"] == way), None)
        card["all_pathways"] = hits.loc[hits["component"] == name, "gene_set"].tolist()
        card["pathways_tested"] = name in tested


def _add_charts(cards: Cards, adata: AnnData, obs: pd.DataFrame, maps: list[Map], key: str) -> None:
    sources = get.sources(adata, list(cards), key=key)
    on: Any = "smooth" if get.has(adata, "spatial", key=key) else "sources"
    in_tissue = get.sources(adata, list(cards), on=on, key=key)

    @functools.lru_cache(maxsize=4)
    def against(column: str) -> pd.DataFrame:
        return get.sources(adata, list(cards), against=column, key=key)

    with progress("drawing the report", "components", len(cards)) as bar:
        for name, card in cards.items():
            source = sources[name].to_numpy(float)
            card["weights"] = charts.weights(card["leading"], card["features"])
            card["histogram"] = charts.histogram(source)
            card["maps"] = [
                one.draw(in_tissue[name].to_numpy(float) if one.is_tissue else source) for one in maps
            ]
            leading = next(iter(card.get("covariates", [])), None)
            if leading is not None and leading["covariate"] in obs:
                column = obs[leading["covariate"]]
                compared = against(leading["covariate"])
                card["correction"] = compared.attrs.get("correction")
                source = compared[name].to_numpy(float)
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
