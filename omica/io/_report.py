"""`io.write_report`."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from anndata import AnnData

from .._stored import DEFAULT_KEY
from ..get._select import Selection
from ._staging import staged


def write_report(
    adata: AnnData,
    path: str | PathLike,
    components: Selection = None,
    *,
    title: str = "Independent components",
    notes: Mapping[str, str] | None = None,
    basis: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> Path:
    """Write one HTML file that needs no network: an overview, then a card per component.

    Covariates and pathways are shown if `tl.correlate` and `tl.enrich` have been run.

    Parameters
    ----------
    notes
        More lines for the overview, such as `{"Preparation": "…"}`.
    basis
        The embedding to draw sources on. By default UMAP or t-SNE, where `obsm` has one.

    Returns
    -------
    The path written.
    """
    # The report draws, and seaborn takes a second to import.
    from ._page import render

    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{target.name!r} is not the name of a web page. End it in .html.")
    with staged(target.parent) as scratch:
        page = render(adata, components, title, dict(notes or {}), basis, gene_symbols, key)
        (scratch / target.name).write_text(page, encoding="utf-8")
    return target
