import anndata as ad
import numpy as np
import pandas as pd
import pytest
from saved_figures import save, texts

import omica

MARKUP = '</script><img src=x onerror="document.title=1">'
LONG = "patients_of_the_second_cohort_{}_who_were_treated_before_surgery"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A fit with awkward names and covariates, in which IC3 is left untested."""
    adata = omica.datasets.bulk_cohorts()[0]
    adata.X[:, 0] = 0
    omica.tl.ica(adata, 6)
    second, fourth = omica.get.sources(adata, [2, 4]).to_numpy().T
    top = omica.get.top_genes(adata, 1, 3, direction="up")["gene"]
    symbols = dict(zip(top, [MARKUP, "TWIN", "TWIN"], strict=True))
    adata.var["symbol"] = [symbols.get(name, name) for name in adata.var_names]
    adata.obs_names = [f"<b>{name}" for name in adata.obs_names]
    high = fourth > np.median(fourth)
    adata.obs = adata.obs[["batch"]].assign(
        paper=np.where(high, "10.1000/a", "10.1000/b"),
        arm=np.where(high, LONG.format("A"), LONG.format("B")),
        arm_again=np.where(high, "x", "y"),
        medium=np.where(second > np.quantile(second, 0.1), "usual", "rare"),
        site=adata.obs["batch"].astype(str) + " site",
    )
    adata.obsm["X_umap"], adata.obsm["spatial"] = np.random.default_rng(0).normal(size=(2, adata.n_obs, 2))
    omica.tl.label_components(adata, {1: "</h2> & co"})
    sets = tmp_path_factory.mktemp("sets") / "ours.gmt"
    sets.write_text(
        "\t".join(["<i>set", "", *omica.get.top_genes(adata, 1, 20, gene_symbols="symbol")["gene"]])
    )
    omica.tl.correlate(adata, components=[1, 2, 4, 5, 6], library_key=False)
    omica.tl.enrich(adata, sets, components=[1, 2], gene_symbols="symbol")
    return adata


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    folder = omica.io.write_results(
        study, tmp_path_factory.mktemp("out"), title="<Ours>", gene_symbols="symbol"
    )
    return folder / "report.html"


@pytest.fixture
def page(browser, report):
    page, requests, errors = (
        browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"]),
        [],
        [],
    )
    page.set_default_timeout(10_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not errors and {url for url in requests if not url.startswith("data:")} == {report.as_uri()}


def look_up(page, text):
    page.get_by_label("Look up a gene").fill(text)
    return page.locator("#found").inner_text()


def test_users_text_stays_text(page):
    assert "stands out in" in look_up(page, MARKUP) and "not found" in look_up(page, "<b>")
    assert page.title() == "<Ours>" and page.locator("b, i, img").count() == 0
    for text in (MARKUP, "</h2> & co", "<b>", "<i>set"):
        assert text in page.locator("#IC1").text_content()


def test_the_look_up_tells_four_answers_apart(page, study):
    in_modules = set(omica.get.modules(study)["gene"])
    assert "in no component" in look_up(page, next(n for n in study.var_names[1:] if n not in in_modules))
    assert "not measured" in look_up(page, study.var_names[0])
    assert "not found" in look_up(page, "nonesuch")
    twins = look_up(page, "twin")
    rows = omica.get.modules(study, "IC1", gene_symbols="symbol").query("gene == 'TWIN'")
    assert len(rows) == 2 and all(f"up, rank {rank} of" in twins for rank in rows["rank"])
    assert all(name in twins for name in study.var_names[study.var["symbol"] == "TWIN"])


def test_the_overview_sorts_and_filters_and_is_returned_to(page, study):
    shown = page.locator("#overview tbody tr:visible td:first-child")
    page.get_by_role("button", name="Confidence").click()
    page.get_by_role("button", name="Confidence").click()
    confidence = omica.get.components(study)["confidence"]
    in_order = confidence[[text.split()[0] for text in shown.all_inner_texts()]]
    assert len(in_order) == 6 and in_order.is_monotonic_increasing
    page.get_by_label("Filter the components").fill("twin")
    assert shown.count() == 1 and "1 of 6" in page.locator("#count").inner_text()
    link = page.locator('#components svg a[href="#IC2"] text').first
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    assert 0 <= round(page.locator("#IC2").bounding_box()["y"]) < 100
    page.locator("#IC2 .back").click()
    page.wait_for_url(lambda url: "#" not in url)
    assert page.evaluate("scrollY") == place and shown.count() == 1


def test_the_filter_finds_names_and_flags(page, study):
    table = omica.get.components(study)
    assert (table["flags"] == "cell cycle").any()
    for name, row in table.iterrows():
        for words in filter(None, [row["name"], row["flags"]]):
            page.get_by_label("Filter the components").fill(words)
            assert page.locator(f'#overview [data-component="{name}"]').is_visible()
            assert page.locator("#overview tbody tr:visible").count() < 6


def test_back_returns_to_the_readers_place_every_time(page):
    def go_and_return(link):
        link.scroll_into_view_if_needed()
        place = page.evaluate("scrollY")
        link.click()
        assert abs(page.locator("#IC2").bounding_box()["y"]) < 100
        page.locator("#IC2 .back").click()
        page.wait_for_function("place => Math.abs(scrollY - place) < 2", arg=place)

    in_table, in_figure = (page.locator(f'{part} a[href="#IC2"]').first for part in ("#overview", ".opening"))
    go_and_return(in_table)
    # The reader scrolls away from a card, and follows another link to it.
    in_table.click()
    go_and_return(in_figure.locator("text").first)
    page.get_by_role("link", name="Methods").click()
    go_and_return(in_table)
    place = page.evaluate("scrollY")
    page.go_forward()
    page.reload()
    page.locator("#IC2 .back").click()
    page.wait_for_function("place => Math.abs(scrollY - place) < 2", arg=place)


def test_saved_figures_keep_users_text_as_text(page):
    figures = [save(page, figure) for figure in page.locator("#IC1 figure, .opening").all()]
    assert MARKUP in texts(figures[1], "title")
    assert "IC1 </h2> & co" in texts(figures[0], "title")


def test_a_module_is_copied_and_downloaded_whole(page, study):
    module = omica.get.modules(study, 1, gene_symbols="symbol")
    up = module.loc[module["direction"] == "up", "gene"].tolist()
    page.locator("#IC1").get_by_role("button", name=f"Copy all {len(up)} up genes").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == up
    with page.expect_download() as download:
        page.locator("#IC1").get_by_role("button", name="Download").click()
    assert pd.read_csv(download.value.path())["id"].tolist() == module["var_name"].tolist()
    sizes = omica.get.modules(study, direction="up")["component"].value_counts()
    assert f"the first 15 of {sizes.max()}" in page.locator(f"#{sizes.idxmax()}").text_content()


def test_it_claims_what_was_tested_and_names_what_tells(page, report):
    first, second, third, fourth = (page.locator(f"#IC{number}").text_content() for number in (1, 2, 3, 4))
    assert f"arm: {LONG.format('A')}" in fourth and "10.1000" not in fourth and "arm_again" not in fourth
    assert f"{LONG.format('B')} (30)" in fourth and first.count("TWIN [") >= 2
    assert "medium: rare" in second and "medium: usual" not in second
    assert "not tested against covariates" in third and "no test of gene sets" in third
    overview = page.locator("#components").inner_text()
    assert "site is confounded with batch" in overview
    # The site explains all that the batch does.
    assert "batch explains" not in overview
    assert page.locator("#IC1 .map").count() == 2
    assert {*page.locator("#files dt").all_inner_texts(), report.name} == {
        path.name for path in report.parent.iterdir()
    }


@pytest.mark.parametrize(
    ("width", "media"), [(1200, "screen"), (360, "screen"), (390, "screen"), (688, "print")]
)
def test_nothing_is_cut_off_or_tiny(page, width, media):
    """688 pixels are what A4 leaves between its margins."""
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.add_style_tag(content=".card { content-visibility: visible !important }")
    assert not page.evaluate("""[...document.querySelectorAll("section *")].filter(element => {
        const box = element.getBoundingClientRect();
        const cutOff = box.right > element.closest("section").getBoundingClientRect().right + 1;
        return box.width && (cutOff || parseFloat(getComputedStyle(element).fontSize) < 10);
    }).map(element => element.outerHTML.slice(0, 80))""")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_verdicts_differ_without_colour(page):
    names = ["reliable", "unstable", "technical", "gaussian", "outlier", "untested"]
    looks = page.evaluate(
        """names => names.map(name => {
        const badge = document.querySelector(".verdict");
        badge.className = `verdict ${name}`;
        const style = getComputedStyle(badge);
        return [style.borderStyle, style.borderRadius, style.fontWeight].join();
    })""",
        names,
    )
    assert len(set(looks)) == 6


def test_the_methods_say_what_was_run(study, report):
    text = omica.get.methods(ad.read_h5ad(report.with_name("result.h5ad")))
    assert text == omica.get.methods(study) and "Cox" not in text
    for part in ("from ours.gmt", "of 2 modules", "1,199 genes with", "test on ranks", "Hyvärinen A (1999)"):
        assert part in text


def test_the_methods_follow_the_design_and_the_cut():
    adata = omica.datasets.treatment_study(4, 40)
    omica.tl.ica(adata, 4, n_runs=2)
    omica.tl.correlate(adata, "condition", sample_key="donor")
    omica.tl.enrich(adata, {"all": adata.var_names}, threshold=2.5, read_from=["folder/sets.gmt"])
    text = omica.get.methods(adata)
    assert "Each donor counted once" in text and "at least 2.5" in text and "from sets.gmt" in text


def test_a_bare_single_run_can_be_reported(fitted, tmp_path):
    omica.tl.ica(fitted, 1, n_runs=1, key_added="one")
    page = omica.io.write_report(fitted, tmp_path / "new" / "r.html", key="one").read_text(encoding="utf-8")
    assert "one run" in page and "Pathways" not in page and "Persistence: not tested" in page


def test_covariates_without_any_link_can_be_reported(fitted, tmp_path):
    fitted.obs["coin"] = np.arange(fitted.n_obs) % 2 == 0
    omica.tl.correlate(fitted, "coin", components=1)
    for component, text in [(1, "none has a clear link"), (2, "not tested against")]:
        assert text in omica.io.write_report(fitted, tmp_path / "r.html", component).read_text(
            encoding="utf-8"
        )
