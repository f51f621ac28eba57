import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import omica

HOSTILE = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None and not os.environ.get("OMICA_NEEDS_BROWSER"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1200, 400])
def test_the_report_in_a_browser(browser, fitted, tmp_path, width):
    adata = fitted[:90].copy()
    top = omica.get.top_genes(adata, 1, 1)["gene"][0]
    adata.var_names = adata.var_names.where(adata.var_names != top, HOSTILE)
    adata.obs_names = [f"<b>{name}" for name in adata.obs_names]
    omica.tl.label_components(adata, {1: "</h2> & co"})
    omica.tl.correlate(adata)
    omica.tl.enrich(adata, {"<i>set": omica.get.top_genes(adata, 1, 8)["gene"]})
    path = omica.io.write_report(adata, tmp_path / "report.html", title="<Ours>")

    page, requests, errors = browser.new_page(offline=True, viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not errors and page.title() == "<Ours>"
    assert page.locator(".card").count() == 3 and page.locator("b, i, script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    card = page.locator("#IC1").inner_text()
    for text in (HOSTILE, "</h2> & co", "<b>cell_", "<i>set", "comes back in both halves of the data"):
        assert text in card
    page.get_by_role("link", name="IC3").click()
    assert 0 <= round(page.locator("#IC3").bounding_box()["y"]) < 800


def test_a_bare_single_run_can_be_reported(fitted, tmp_path):
    omica.tl.ica(fitted, 1, n_runs=1, key_added="one")
    page = omica.io.write_report(fitted, tmp_path / "new" / "r.html", key="one").read_text(encoding="utf-8")
    assert "one run cannot show" in page and "Pathways" not in page and "stability nan" not in page
