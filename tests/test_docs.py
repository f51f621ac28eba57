import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for name in ("docs", "vignettes", "data", "benchmarks") for page in (ROOT / name).glob("*.md")),
]


def test_the_reference_is_current():
    built = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    assert built == (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#\s]+\.(?:md|png|py))", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
