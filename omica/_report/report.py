"""`io.write_report`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from anndata import AnnData

from .._files.staging import staged


def write_report(
    adata: AnnData,
    path: str | PathLike,
    components: str | int | Iterable[str | int] | None = None,
    *,
    title: str = "Independent components",
    notes: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
    basis: str | None = None,
    gene_symbols: str | None = None,
    key: str = "ica",
) -> Path:
    """Write one HTML file that needs no network: an overview, then a card per component.

    Readers can look up genes, sort the components, take their modules and copy the methods. The tables of
    `tl.correlate`, `tl.enrich`, `tl.differential` and `tl.survival` are shown where they are stored.

    Parameters
    ----------
    notes
        More lines for "What was run", such as `{"Preparation": "…"}`.
    files
        Files that lie beside the report, each with what it holds. The report links to them.
    basis
        The embedding to draw sources on. By default UMAP or t-SNE, and `spatial`, where `obsm` has them.

    Returns
    -------
    The path written.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> table = omica.tl.correlate(adata)
    >>> path = omica.io.write_report(adata, "report.html")
    """
    # The report draws, and matplotlib is slow to import.
    from .page import render

    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{target.name!r} is not the name of a web page. End it in .html.")
    with staged(target.parent) as scratch:
        page = render(
            adata, components, title, dict(notes or {}), dict(files or {}), basis, gene_symbols, key
        )
        (scratch / target.name).write_text(page, encoding="utf-8")
    return target
