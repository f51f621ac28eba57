"""Collects the site's sources in one folder: the Markdown pages, the files they link to, and the API.

The pages keep their places relative to each other, so their links need no rewriting. What only Sphinx
understands is added to the copies, which keeps the originals readable in the repository.
"""

import argparse
import inspect
import re
import shutil
from pathlib import Path

import omica

ROOT = Path(__file__).parents[2].resolve()
PAGES = ["README.md", "CHANGELOG.md", "docs/*.md", "vignettes/*.md", "benchmarks/*.md", "data/*.md"]
MODULES = ["tl", "pp", "get", "pl", "io", "datasets"]
LINK = re.compile(r"\]\(([^)#\s:]+)[)#\s]")
OPTIONS = """
```{eval-rst}
.. argparse::
   :module: omica.cli
   :func: build_parser
   :prog: omica
   :path: run
   :nodefault:
```
"""


def toctree(entries, caption=None):
    lines = ["```{toctree}", ":hidden:", *([f":caption: {caption}"] if caption else []), "", *entries, "```"]
    return "\n" + "\n".join(lines) + "\n"


def navigation(pages):
    """The sidebar. Guides come in the order in which the README links to them, and the others follow."""
    reference = ["docs/reference.md", "docs/slots.md"]
    about = ["CHANGELOG.md", "docs/developing.md"]
    about += [page for page in pages if page.startswith(("benchmarks/", "data/"))]
    linked = LINK.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    # The README's table of pages is at its end, so the last mention of a page is the one that counts.
    place = {page: index for index, page in enumerate(linked)}
    guides = [page for page in pages if page.startswith("docs/") and page not in reference + about]
    sections = {
        "Vignettes": [page for page in pages if page.startswith("vignettes/")],
        "Guides": sorted(guides, key=lambda page: place.get(page, len(linked))),
        "Reference": reference,
        "About": about,
    }
    return "".join(toctree(entries, caption) for caption, entries in sections.items())


def write_api(folder, page, title, module, names):
    """An overview with a line for each name, and a page for each name."""
    overview = [title, "=" * len(title), "", f".. automodule:: {module.__name__}", ""]
    overview += [".. autosummary::", "   :signatures: none", "", *(f"   {name}" for name in names), ""]
    overview += [".. toctree::", "   :hidden:", ""]
    for name in names:
        full = f"{module.__name__}.{name}"
        is_class = inspect.isclass(getattr(module, name))
        entry = f".. autoclass:: {full}\n   :members:" if is_class else f".. autofunction:: {full}"
        (folder / f"{full}.rst").write_text(f"{full}\n{'=' * len(full)}\n\n{entry}\n", encoding="utf-8")
        overview.append(f"   {name} <{full}>")
    (folder / f"{page}.rst").write_text("\n".join(overview) + "\n", encoding="utf-8")


def gather(target):
    pages = [path for pattern in PAGES for path in sorted(ROOT.glob(pattern))]
    links = [page.parent / link for page in pages for link in LINK.findall(page.read_text(encoding="utf-8"))]
    for path in {*pages, *(link.resolve() for link in links if link.is_file())}:
        copy = target / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)

    (api := target / "api").mkdir(exist_ok=True)
    for name in MODULES:
        module = getattr(omica, name)
        write_api(api, name, module.__name__, module, module.__all__)
    write_api(api, "arrays", "Arrays", omica, [name for name in omica.__all__ if name not in MODULES])

    api_pages = [f"/api/{name}" for name in [*MODULES, "arrays"]]
    overview = "".join(f"- {{doc}}`{page}`\n" for page in api_pages) + toctree(api_pages)
    reference = target / "docs" / "reference.md"
    text = reference.read_text(encoding="utf-8")
    text = text.replace("<!-- site: functions -->", overview).replace("<!-- site: options -->", OPTIONS)
    reference.write_text(text, encoding="utf-8")
    with (target / "README.md").open("a", encoding="utf-8") as readme:
        readme.write(navigation([page.relative_to(ROOT).as_posix() for page in pages]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    gather(parser.parse_args().target)
