"""The report answers the study's question, and its numbers are those of the run."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from saved_figures import assert_all_are_whole, cells, save, texts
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

    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def open_report(adata, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(omica.io.write_report(adata, tmp_path / "report.html").as_uri())
        page.add_style_tag(content=".card { content-visibility: visible !important }")
        return page

    yield open_report
    page.close()
    assert not errors


def led_by(adata, prefix):
    weights = get.signatures(adata)
    return weights[weights.index.str.startswith(prefix)].mean().idxmax()


def test_it_opens_with_the_finding_and_lists_the_reliable_programs_first(opened, study):
    page = opened(study)
    assert page.locator("section").first.get_attribute("id") == "findings"
    finding = page.locator("#findings li").first.inner_text()
    assert f"Higher in treated than in control: {led_by(study, 'RESPONSE')} (" in finding
    is_reliable = [text == "reliable" for text in page.locator("#overview .verdict").all_inner_texts()]
    assert is_reliable[0] and is_reliable == sorted(is_reliable, reverse=True)


def test_the_grid_has_every_significant_result_and_marks_what_was_not_tested(opened, study):
    page, table, name = opened(study), get.differential(study), led_by(study, "RESPONSE")
    assert page.locator("#differential .significant").count() == (table["pval_adj"] <= 0.05).sum()
    shown = cells(save(page, page.locator("#differential figure")), name)
    assert shown.pop("rare") == "–"
    effects = table[table["component"] == name].set_index("group")["effect"]
    assert {group: float(text) for group, text in shown.items()} == pytest.approx(
        effects.to_dict(), abs=0.051
    )
    note = page.locator("#differential .note").first.inner_text()
    assert "10 observations lack a value" in note and "8 values of donor, which is its n" in note
    card = page.locator(f"#{name}")
    assert card.locator("svg .interval").count() == 3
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
    forest = page.locator("#survival svg")
    interval, one = (forest.locator(part).first.get_attribute("x1") for part in (".interval", ".zero"))
    assert float(interval) > float(one)
    assert "Shorter survival with more of: IC3" in page.locator("#findings").inner_text()
    known = cohort[cohort.obs["months"].notna()]
    source, months = known.obsm["X_ica"][:, 2], known.obs["months"]
    high = months[source > np.median(source)]
    curves = page.locator("#IC3 figure", has_text="Survival")
    times = [float(text) for text in curves.locator(".tick").all_text_contents()[-len(at_risk(curves)) :]]
    assert len(times) > 2 and at_risk(curves) == [str((high >= time).sum()) for time in times]
    assert_all_are_whole(page, "IC3")


def at_risk(curves):
    return curves.locator(".at-risk.high text").all_text_contents()


def test_the_direction_of_a_finding_follows_the_data(opened, cohort):
    adata = cohort.copy()
    adata.obs["months"] = 1 / adata.obs["months"]
    adata.obs["dose"] = -adata.obsm["X_ica"][:, 0] + np.random.default_rng(0).normal(size=60) / 2
    tl.survival(adata, "months", "died")
    tl.differential(adata, "dose")
    findings = opened(adata).locator("#findings").inner_text()
    assert "Longer survival with more of: IC3" in findings and "Lower as dose rises: IC1" in findings


@pytest.mark.parametrize("width", [1280, 390, 360])
def test_the_first_screen_has_the_shares_and_nothing_runs_off_it(opened, study, width):
    page = opened(study, width)
    box = page.locator(".opening svg").first.bounding_box()
    assert box["y"] + box["height"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.evaluate("""[...document.querySelectorAll("svg text")].filter(text => {
        const [own, all] = [text, text.closest("svg")].map(part => part.getBoundingClientRect());
        return own.left < all.left - 2 || own.right > Math.min(all.right + 2, innerWidth);
    }).map(text => text.textContent)""")
    name = led_by(study, "MONOCYTE")
    shown = {group: float(text) for group, text in cells(save(page, page.locator(".opening")), name).items()}
    shares = 100 * get.usage(study)[name].groupby(study.obs["cell_type"], observed=True).mean()
    assert shown == pytest.approx(shares.to_dict(), abs=0.55)


def test_a_long_table_keeps_its_headings_and_families_stand_together(opened, study):
    page = opened(study)
    page.set_viewport_size({"width": 1280, "height": 150})
    page.locator("#overview tbody tr").last.evaluate("row => row.scrollIntoView(false)")
    assert page.locator("#overview").bounding_box()["y"] < -50
    assert page.locator("#overview thead").bounding_box()["y"] == pytest.approx(0, abs=1)
    names = page.locator("#overview tbody tr").evaluate_all("rows => rows.map(row => row.dataset.component)")
    families = get.components(study).loc[names, "family"].astype(str)
    starts = families[families != families.shift()]
    assert starts[starts != ""].is_unique


def test_cell_types_are_not_confounded_with_their_clusters_but_a_design_is(opened):
    adata = omica.datasets.treatment_study(8, 60)
    tl.ica(adata)
    kinds = adata.obs["cell_type"].cat.codes
    source = get.sources(adata)[led_by(adata, "RESPONSE")]
    adata.obs["found"] = pd.Categorical(2 * kinds + ((kinds == 0) & (source > source.median())))
    adata.obs["plate"] = pd.Categorical(kinds == 0)
    adata.obs["clinic"] = pd.Categorical(adata.obs["donor"].cat.codes % 2)
    tl.correlate(adata, ["cell_type", "found", "plate", "clinic", "donor"], sample_key=False)
    warnings = opened(adata).locator("#components .caution li").all_inner_texts()
    assert not [text for text in warnings if text.startswith("cell_type") and "found" in text]
    assert "clinic is confounded with donor." in warnings
    assert [text for text in warnings if text.startswith("plate")]


def test_every_figure_of_cells_is_saved_whole_and_a_umap_points_up(opened, study):
    adata = study.copy()
    name = led_by(adata, "RESPONSE")
    source = get.sources(adata)[name].to_numpy()
    adata.obsm["X_umap"] = np.c_[np.random.default_rng(0).random(len(source)), source]
    tl.recurrence(adata, "batch")
    page = opened(adata)
    assert_all_are_whole(page, name)
    assert "The most recurrent by batch" in page.locator("#findings").inner_text()
    umap = save(page, page.locator(f"#{name} .map"))
    assert {"umap 1", "umap 2"} <= set(texts(umap, "text"))
    ticks = page.locator(f"#{name} .map svg > .tick[text-anchor=end]")
    values = [float(tick.text_content()) for tick in ticks.all()]
    heights = [-float(tick.get_attribute("y")) for tick in ticks.all()]
    assert (
        np.corrcoef(values, heights)[0, 1] > 0.99
        and source.min() - 1 < values[0] < values[-1] < source.max() + 1
    )


def test_tissue_ranks_its_patterns_and_is_saved_with_its_image(opened):
    adata = tl.ica(omica.datasets.tissue_sections(), copy=True)
    image = {"images": {"hires": np.full((100, 120, 3), 0.5)}, "scalefactors": {"tissue_hires_scalef": 0.1}}
    adata.uns["spatial"] = {"section 2": image}
    strengths = tl.spatial(adata, library_key="section").groupby("component")["morans_i"].median()
    page, name = opened(adata, 360), strengths.idxmax()
    assert re.search(f"in space: {name} .*?I {strengths.max():.2f}", page.locator("#findings").inner_text())
    assert "which ranks 1 of" in page.locator(f"#{name}").inner_text()
    saved = save(page, page.locator(f"#{name} .map"))
    assert [image.get("class") for image in saved.findall(".//{*}image")] == ["source", "tissue", "source"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert_all_are_whole(page, name)


def test_several_modalities_have_their_variance_in_a_figure(opened):
    mudata = pytest.importorskip("mudata")
    protein, rna = omica.datasets.proteins_and_transcripts()
    mdata = tl.ica(mudata.MuData({"rna": rna, "protein": protein}), 4, copy=True)
    page = opened(mdata, 360)
    shown = cells(save(page, page.locator("figure", has_text="in each modality")), "IC1")
    shares = 100 * get.variance_by_modality(mdata).loc["IC1"]
    assert {name: float(text) for name, text in shown.items()} == pytest.approx(shares.to_dict(), abs=0.06)
    assert_all_are_whole(page, "IC1")


def test_print_leaves_out_the_cards_of_noise_and_repeats_headings(opened, cohort):
    page, verdicts = opened(cohort), get.components(cohort)["verdict"]
    page.emulate_media(media="print")
    assert "noise" in set(verdicts)
    assert page.locator(".card:visible").count() == (~verdicts.isin(["noise", "outlier"])).sum()
    assert (
        page.locator("#overview thead").evaluate("head => getComputedStyle(head).display").endswith("group")
    )
    # As buttons, they would be blank on every sheet after the first.
    assert page.locator("th button").first.evaluate("name => getComputedStyle(name).display") == "contents"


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
