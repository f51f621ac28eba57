"""Sphinx's settings. `make docs` builds the site from the pages that gather.py collects."""

import re
import shutil

import omica

project = "omica"
release = omica.__version__
root_doc = "README"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinxarg.ext",
]

# Headings get the anchors that GitHub gives them, so one link works in both places.
myst_heading_anchors = 4
# Typographic dashes would turn an option such as --seed into another word.
smartquotes = False

# The docstrings put code between single backticks, and describe what is returned in prose.
default_role = "code"
napoleon_google_docstring = False
napoleon_custom_sections = [("Returns", "notes_style")]
napoleon_use_ivar = True
autodoc_typehints = "none"
autosummary_generate = False
toc_object_entries = False

html_theme = "furo"
html_title = f"omica {release}"
html_show_copyright = False
html_copy_source = False

PUBLIC_NAME = re.compile(r"(?<![`:])`(?:omica\.)?((?:tl|pp|get|pl|io|datasets)\.\w+)`")


def link_public_names(app, what, name, obj, options, lines):
    lines[:] = [PUBLIC_NAME.sub(r":py:func:`\1 <omica.\1>`", line) for line in lines]


def make_the_readme_the_front_page(app, error):
    if error is None and app.builder.format == "html":
        shutil.copyfile(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("autodoc-process-docstring", link_public_names)
    app.connect("build-finished", make_the_readme_the_front_page)
