import re
import runpy
from pathlib import Path

import pytest

import omica

ROOT = Path(__file__).parents[1]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for name in ("docs", "vignettes", "data", "benchmarks") for page in (ROOT / name).glob("*.md")),
]


def test_the_site_has_every_page_and_every_public_name(tmp_path):
    runpy.run_path(str(ROOT / "docs" / "site" / "gather.py"))["gather"](tmp_path)
    sidebar = (tmp_path / "README.md").read_text(encoding="utf-8").splitlines()
    pages = {page.relative_to(ROOT).as_posix() for page in PAGES if page.parent != ROOT}
    assert pages <= set(sidebar)
    names = {"omica.fastica", "omica.FastICA"} | {f"omica.tl.{name}" for name in omica.tl.__all__}
    assert names <= {page.stem for page in (tmp_path / "api").iterdir()}
    assert "<!-- site:" not in (tmp_path / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#\s]+\.(?:md|png|py))", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
