"""The report answers the study's question, and its numbers are those of the run."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from simulations import proteins

import omica
from omica import get, tl


@pytest.fixture(scope="module")
def study():
    """The response is tested in each type. One type has no treated cells, and ten cells have no donor."""
    adata = omica.datasets.treatment_study(8, 60)
    adata.var_names = adata.var_names.str.replace("RESPONSE_1$", "LOC284889 /// MIF", regex=True)
    tl.ica(adata)
    tl.usage(adata)
    obs = adata.obs
    obs["cell_type"] = obs["cell_type"].cat.add_categories("rare")
    obs.loc[obs.index[obs["condition"] == "control"][::20], "cell_type"] = "rare"
    obs.loc[obs.index[:10], "donor"] = np.nan
    tl.correlate(adata, ["cell_type", "batch"], sample_key=False)
    tl.differential(adata, "condition", sample_key="donor", groupby="cell_type")
    return adata


@pytest.fixture(scope="module")
def cohort():
    adata = tl.ica(omica.datasets.bulk_cohorts()[0], 8, copy=True)
    rng = np.random.default_rng(0)
    adata.obs["months"] = rng.exponential(20 / np.exp(adata.obsm["X_ica"][:, 2]))
    adata.obs["died"] = rng.random(60) < 0.8
    adata.obs.loc[adata.obs_names[:4], "months"] = np.nan
    tl.survival(adata, "months", "died")
    return adata


@pytest.fixture
def opened(browser, tmp_path):
    page = browser.new_page(offline=True)
    page.set_default_timeout(10_000)

    def open_report(adata):
        page.goto(omica.io.write_report(adata, tmp_path / "report.html").as_uri())
        page.add_style_tag(content=".card { content-visibility: visible !important }")
        return page

    yield open_report
    page.close()


def led_by(adata, prefix):
    weights = get.signatures(adata)
    return weights[weights.index.str.startswith(prefix)].mean().idxmax()


def test_it_opens_with_the_finding_and_lists_the_reliable_programs_first(opened, study):
    page = opened(study)
    assert page.locator("section").first.get_attribute("id") == "findings"
    finding = page.locator("#findings li").first.inner_text()
    assert "differs by condition" in finding and f"led by {led_by(study, 'RESPONSE')} (" in finding
    is_reliable = [text == "reliable" for text in page.locator("#overview .verdict").all_inner_texts()]
    assert is_reliable[0] and is_reliable == sorted(is_reliable, reverse=True)


def test_the_grid_has_every_significant_result_and_marks_what_was_not_tested(opened, study):
    page, table, name = opened(study), get.differential(study), led_by(study, "RESPONSE")
    assert page.locator("#differential td.significant").count() == (table["pval_adj"] <= 0.05).sum()
    row = page.locator("#differential tr", has=page.get_by_role("link", name=name, exact=True))
    assert "reliable" in row.inner_text() and "RESPONSE_" in row.inner_text()
    types = page.locator("#differential thead th").all_inner_texts()
    shown = dict(zip(types, row.locator("td").all_inner_texts(), strict=True))
    assert shown.pop("rare") == "–"
    effects = table[table["component"] == name].set_index("group")["effect"]
    assert {group: float(text) for group, text in shown.items()} == pytest.approx(
        effects.to_dict(), abs=0.051
    )
    note = page.locator("#differential .note").first.inner_text()
    assert "10 observations lack a value" in note and "8 values of donor, which is its n" in note
    card = page.locator(f"#{name}")
    assert card.locator("svg.interval").count() == 3
    assert f"{get.usage(study)[name].mean():.1%} of the counts" in card.inner_text()


def test_the_batch_warning_is_on_the_batch_alone(opened, study):
    page = opened(study)
    warned = {card.get_attribute("id") for card in page.locator(".card", has_text="may be a batch").all()}
    follows = get.sources(study).corrwith(study.obs["batch"].cat.codes).abs()
    assert follows.idxmax() in warned and led_by(study, "RESPONSE") not in warned
    assert (follows[list(warned)] > 0.2).all()


def test_a_gene_is_found_inside_a_joined_name_and_ranks_as_in_the_table(opened, study):
    page, name = opened(study), led_by(study, "RESPONSE")
    rank = get.modules(study, name).set_index("gene").loc["LOC284889 /// MIF", "rank"]
    page.get_by_label("Look up a gene").fill("mif")
    assert f"{name} reliable up, rank {rank} of" in page.locator("#found").inner_text()
    page.get_by_label("Filter the components").fill("mif")
    shown = {row.get_attribute("data-component") for row in page.locator("#overview tbody tr:visible").all()}
    assert shown == set(get.modules(study).query("gene == 'LOC284889 /// MIF'")["component"])


def test_survival_has_a_forest_plot_and_curves_with_the_numbers_at_risk(opened, cohort):
    page, best = opened(cohort), get.survival(cohort).iloc[0]
    first = page.locator("#survival tr").nth(1)
    for text in (
        "IC3",
        f"{best['hazard_ratio']:.2f}",
        f"{best['ci_low']:.2f} to",
        f"{best['n_events']} of 56",
    ):
        assert text in first.inner_text()
    start = float(re.match(r"M([\d.]+)", first.locator("path").last.get_attribute("d"))[1])
    assert start > 50
    known = cohort[cohort.obs["months"].notna()]
    source, months = known.obsm["X_ica"][:, 2], known.obs["months"]
    high = months[source > np.median(source)]
    at_risk = [str((high >= time).sum()) for time in np.linspace(0, months.max(), 5)]
    assert page.locator("#IC3 .axis.high span").all_inner_texts() == at_risk


def test_print_leaves_out_the_cards_of_noise_and_repeats_headings(opened, cohort):
    page, verdicts = opened(cohort), get.components(cohort)["verdict"]
    page.emulate_media(media="print")
    assert "noise" in set(verdicts)
    assert page.locator(".card:visible").count() == (~verdicts.isin(["noise", "outlier"])).sum()
    assert (
        page.locator("#overview thead").evaluate("head => getComputedStyle(head).display").endswith("group")
    )


def test_the_numbers_in_the_methods_are_those_of_the_run(study, cohort):
    text, verdicts = get.methods(study), get.components(study)["verdict"]
    for part in (
        f"{study.n_obs} observations and {study.var['ica_fitted'].sum()} genes",
        f"a total of {np.median(study.X.sum(axis=1).A1):,.0f}",
        f"to find {len(verdicts)} components",
        f"{(verdicts == 'reliable').sum()} were reliable",
        "without 10 observations that lacked a value",
    ):
        assert part in text
    events = cohort.obs.dropna(subset="months")["died"].sum()
    assert f"the 56 subjects with complete values, who had {events} events" in get.methods(cohort)


def test_the_methods_give_the_share_of_the_fitted_values_that_was_estimated():
    values = proteins(np.random.default_rng(0), "low", n=20, p=500)[0]
    adata = tl.ica(ad.AnnData(values, var=pd.DataFrame(index=[f"P{at}" for at in range(500)])), 3, copy=True)
    share = np.isnan(values[:, adata.var["ica_fitted"]]).mean()
    text = get.methods(adata)
    assert f"{share:.1%} were missing" in text and share < np.isnan(values).mean() - 0.03
    assert not re.search(r"look like|\bPass\b|\bSet\b|\w+=", text)
