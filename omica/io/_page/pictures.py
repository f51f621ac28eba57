"""The report's figures, as data URLs. They bypass pyplot, so no window opens and none is left behind."""

from __future__ import annotations

import base64
import io
from typing import Any

from anndata import AnnData
from matplotlib.figure import Figure

from ... import get, pl
from ..._stored import is_mudata, obs_table
from ...pl._style import obs_column, styled

_DPI = 130
_MOST_BARS = 100


def _data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="webp", dpi=_DPI, pil_kwargs={"quality": 88, "method": 1})
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"


@styled
def overview_pictures(adata: AnnData, names: list[str], key: str) -> dict[str, str]:
    figure = Figure((min(4 + 0.2 * len(names), 11), 3.6), layout="constrained")
    pl.overview(adata, names, key=key, ax=figure.subplots(2))
    pictures = {"Explained variance and stability of each component": _data_url(figure)}
    if is_mudata(adata):
        figure = Figure(
            (min(3 + 0.36 * len(names), 14), max(0.8 + 0.36 * len(adata.mod), 2)), layout="constrained"
        )
        pl.variance_by_modality(adata, names, key=key, ax=figure.subplots())
        pictures["The percentage of each modality's variance that each component explains"] = _data_url(
            figure
        )
    if get.has(adata, "correlations", key=key) and len(table := get.correlations(adata, names, key=key)):
        rows = min(len(table.drop_duplicates(["covariate", "level"])), 40)
        figure = Figure((min(4.5 + 0.22 * len(names), 14), max(1 + 0.17 * rows, 2.6)), layout="constrained")
        pl.covariates(adata, names, max_rows=40, key=key, ax=figure.subplots())
        pictures["Components against covariates; a dot marks an FDR of at most 0.05"] = _data_url(figure)
    return pictures


@styled
def card_picture(
    adata: AnnData, name: str, covariate: str | None, basis: str | None, gene_symbols: str | None, key: str
) -> str:
    """Top genes and the density; then what there is of the leading covariate, samples and an embedding."""
    panels: list[tuple[float, Any]] = [
        (1, lambda ax: pl.top_genes(adata, name, 12, gene_symbols=gene_symbols, key=key, ax=ax)),
        (1, lambda ax: pl.densities(adata, name, key=key, ax=ax)),
    ]
    if covariate is not None and covariate in obs_table(adata):
        tested = get.correlations(adata, name, key=key)
        if (tested.loc[tested["covariate"] == covariate, "effect_type"] == "auroc").any():
            panels.append((1.3, lambda ax: pl.by_group(adata, name, covariate, key=key, ax=ax)))
        elif (column := obs_column(adata, covariate)).dtype.kind in "iuf":
            panels.append((1.3, lambda ax: pl.scatter(adata, column, name, key=key, ax=ax)))
    elif adata.n_obs <= _MOST_BARS:
        panels.append((3.8, lambda ax: pl.observations(adata, name, key=key, ax=ax)))
    if basis is not None:
        panels.append((1.3, lambda ax: pl.embedding(adata, name, basis=basis, key=key, ax=ax)))
    widths = [width for width, _ in panels]
    figure = Figure((min(2.6 * sum(widths), 12), 2.8), layout="constrained")
    for (_, draw), ax in zip(panels, figure.subplots(1, len(panels), width_ratios=widths), strict=True):
        draw(ax)
        ax.set_title("")
    return _data_url(figure)
