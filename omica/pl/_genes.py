"""Plots of signatures."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import get
from .._checks import positive_integer
from .._programs.gene_scores import By, GeneScores
from .._programs.select import Selection, select
from .._stored import DEFAULT_KEY, Result
from . import _style as style


def _labels(genes: Iterable[str], modalities: Iterable[str] | None) -> list[str]:
    if modalities is None:
        return style.distinct_texts(genes, 18)
    return style.distinct_texts(f"{gene} ({name})" for gene, name in zip(genes, modalities, strict=True))


@style.styled
def top_genes(
    adata: AnnData,
    components: Selection = None,
    n_genes: int = 10,
    *,
    by: By = "specificity",
    modality: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: style.Panels = None,
) -> np.ndarray:
    """The weights of the genes that `get.top_genes` ranks first, as bars. A panel per component.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> axes = omica.pl.top_genes(adata)
    """
    table = get.top_genes(
        adata, components, n_genes, by=by, modality=modality, gene_symbols=gene_symbols, key=key
    )
    # The bars stay as wide as a title, however long the genes' names are.
    width = 2.1 + style.LETTER * max(map(len, _labels(table["gene"], table.get("modality"))), default=0)
    names, axes = style.component_panels(
        adata, components, key, ax, width, 1 + style.LINE * table["rank"].max()
    )
    for name, axis in zip(names, axes, strict=True):
        genes = table[table["component"] == name].sort_values("z", ascending=False)
        colors = np.where(genes["weight"] > 0, style.RED, style.BLUE)
        axis.barh(np.arange(len(genes)), genes["weight"], color=colors, linewidth=0)
        axis.axvline(0, color=style.DARK, linewidth=0.7)
        axis.set(xlabel="weight", ylim=(len(genes) - 0.4, -0.6))
        axis.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axis.tick_params(axis="y", length=0)
        axis.spines["left"].set_visible(False)
        style.label_positions(axis, "y", _labels(genes["gene"], genes.get("modality")))
    return axes


@style.styled
def signatures(
    adata: AnnData,
    components: Selection = None,
    n_genes: int | None = None,
    *,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heatmap of each component's top genes in all the signatures, each relative to its largest z-score.

    Parameters
    ----------
    n_genes
        Genes per component. By default 1 to 8, for about 60 rows.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> ax = omica.pl.signatures(adata)
    """
    names = style.titles(adata, components, key)
    count = min(max(60 // len(names), 1), 8) if n_genes is None else positive_integer("n_genes", n_genes)
    genes = GeneScores(Result(adata, key).programs, gene_symbols=gene_symbols)
    z = pd.DataFrame(
        np.column_stack([genes.z(at) for at in select(genes.programs, names.index)]), genes.names
    )
    top = np.argsort(-z.abs().to_numpy(), axis=0, kind="stable")[:count].T.ravel()
    rows = list(dict.fromkeys(top))
    labels = _labels(genes.names[rows], genes.modality_names[rows] if genes.programs.modality_names else None)
    shown = (z / z.abs().max()).iloc[rows].set_axis(labels).set_axis(names.tolist(), axis=1)
    return style.heatmap(ax, shown, 1, "relative z-score")
