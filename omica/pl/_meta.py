"""The programs that studies share."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get, tl
from .._names import display_name
from .._stored import DEFAULT_KEY, Result
from . import _style as style

#: Characters of a line in a cell.
_CELL_LINE = 20


@style.styled
def meta_components(
    studies: Mapping[str, AnnData],
    *,
    min_studies: int | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A row for each program that `tl.meta_components` finds, and a column for each study.

    A cell names the study's component, with a minus if it points the other way, and is darker the better it
    agrees with the others. A row has its name, and the top genes of its most typical member.

    Examples
    --------
    >>> import omica
    >>> adata, other = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> omica.tl.ica(other)
    >>> ax = omica.pl.meta_components({"first": adata, "second": other})
    """
    table = tl.meta_components(studies, min_studies=min_studies, gene_symbols=gene_symbols, key=key)
    if table.empty:
        return style.message_panel(ax, "No program is shared by enough studies")
    labels = []
    for name, members in table.groupby("meta_component", observed=True):
        typical = members.sort_values(["sign", "correlation"]).iloc[-1]
        adata = studies[typical["study"]]
        symbols = gene_symbols if gene_symbols in Result(adata, key).programs.var else None
        genes = get.top_genes(adata, typical["component"], 3, gene_symbols=symbols, key=key)["gene"]
        labels.append(style.text(f"{display_name(name, typical['meta_name'])}: {', '.join(genes)}", 72))
    names = style.distinct_texts(studies, 20)
    titles = {study: style.titles(adata, None, key) for study, adata in studies.items()}
    cells = [
        style.wrapped("−" * (row.sign < 0) + titles[row.study][row.component], _CELL_LINE)
        for row in table.itertuples()
    ]
    cell_width = 0.2 + style.LETTER * max(len(line) for cell in cells for line in cell.splitlines())
    cell_height = 0.12 + 0.12 * max(len(cell.splitlines()) for cell in cells)
    rows, columns = table["meta_component"].cat.codes, [list(studies).index(name) for name in table["study"]]
    r = np.full((len(labels), len(names)), np.nan)
    r[rows, columns] = table["correlation"]
    width = cell_width * len(names) + style.LETTER * max(map(len, labels)) + 1.2
    height = max(cell_height * len(labels), 1.7)
    ax = style.one_panel(ax, width, height + 0.4 + 0.07 * max(map(len, names)))
    image = ax.imshow(r, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for y, x, cell in zip(rows, columns, cells, strict=True):
        color = "white" if r[y, x] > 0.6 else style.DARK
        ax.text(x, y, cell, ha="center", va="center", color=color, fontsize=7.5)
    style.label_positions(ax, "x", names)
    style.label_positions(ax, "y", labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    style.color_bar(ax, image, "mean r with the others")
    return ax
