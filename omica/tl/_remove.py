"""`tl.remove_components`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from .._matrix import as_matrix, check_dense_fits, subtract_product
from .._slots import DEFAULT_KEY, Result, check_writable, storable_key
from .._whiten.regression import regress_genes
from .._workers import Workers, slices, start_workers
from ..get._select import Selection, select
from ._input import Default, fitted_layer, layer_of


def _check_sources(result: Result, values: object, workers: Workers) -> None:
    fitted, stored = result.per_gene("fitted"), result.sources
    if fitted.any():
        unmixing = result.unmixing[fitted] / result.per_gene("scale")[fitted, None]
        matrix = as_matrix(values, workers, fitted)
        again = matrix.product(result.per_gene("mean")[fitted], unmixing, stored.dtype)
        if all(
            np.allclose(again[rows], stored[rows], rtol=1e-3, atol=0.01) for rows in slices(len(stored), 8192)
        ):
            return
    raise ValueError(
        "The data no longer gives the stored sources: it was scaled or otherwise changed, or lost fitted "
        "genes, after the fit. Pass the layer that holds the fitted values, or run omica.tl.ica again."
    )


def remove_components(
    adata: AnnData,
    components: Selection,
    *,
    layer: str | Default | None = Default.AS_FITTED,
    key_added: str | None = None,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Subtract components from the data and keep all the rest: `X − sources @ (signatures · scale).T`.

    Genes outside the fit lose the same components, with weights from a regression on all sources.

    Parameters
    ----------
    components
        What to remove. An empty list removes nothing.
    layer
        Where the fitted values are.
    key_added
        The layer to write.

    Returns
    -------
    `None`, or the copy. Sets `layers["ica_removed"]` (`"<key>_removed"`), dense and in the data's own units.
    For Dask input it is lazy.
    """
    check_writable(adata, copy)
    result = Result(adata, key)
    if components is None:
        raise ValueError("Name the components to remove, such as ['IC2', 'IC5'].")
    chosen, source_layer = select(result, components), fitted_layer(result, adata, layer)
    name, values = storable_key(key_added or result.keys.removed), layer_of(adata, source_layer)
    if name == source_layer:
        raise ValueError(f"Writing layers[{name!r}] would overwrite the fitted data. Pass another key_added.")
    check_dense_fits(values)
    fitted, side = result.per_gene("fitted"), result.params["independent"]
    with start_workers(n_jobs) as workers:
        _check_sources(result, values, workers)
        weights = result.signatures * result.per_gene("scale")[:, None]
        if not fitted.all() and len(chosen):
            rest = regress_genes(
                as_matrix(values, workers),
                result.sources,
                scale=bool(result.params["scale"]),
                centred_on=fitted if side == "var" else None,
            )
            weights[~fitted] = (rest.signatures * rest.scale[:, None])[~fitted]
        cleaned = subtract_product(values, result.sources[:, chosen], weights[:, chosen], workers)
    target = adata.copy() if copy else adata
    Result(target, key).store_layer(name, cleaned)
    return target if copy else None
