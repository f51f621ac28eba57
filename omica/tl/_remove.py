"""`tl.remove_components`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from .._log import warn
from .._matrix import Matrix, as_matrix, check_dense_fits, subtract_product
from .._stored import DEFAULT_KEY, GeneTable, Result, check_writable, refuse_mudata, storable_key
from .._whiten.regression import regress_genes
from .._workers import start_workers
from ..get._select import Selection, select
from ._input import Default, source_as_fitted
from ._prepared_values import in_genes_of, transform_to_fitted


def _weights(result: Result, genes: GeneTable, matrix: Matrix) -> np.ndarray:
    """Each gene's change per source, in the prepared units."""
    weights = np.where(genes.estimated[:, None], genes.signatures * genes.scale[:, None], 0)
    unseen = ~genes.estimated & np.isnan(genes.std)
    if unseen.any() and result.params.extend_signatures:
        if result.record.projected:
            warn(f"The reference has no weights for {unseen.sum():,} genes, so they are left as they are.")
    elif unseen.any():
        if result.adata.n_obs != result.record.n_obs and not result.record.projected:
            raise ValueError(
                "The genes outside the fit have no stored weights, and a part of the observations would give "
                "other ones. Remove the components before you subset, or fit with extend_signatures=True."
            )
        rest, fitted = regress_genes(matrix, result.sources), genes.fitted
        # Signatures across genes have mean zero. The other genes lose as much as the fitted ones did.
        offsets = (rest.slopes[fitted] / genes.scale[fitted, None]).mean(
            axis=0
        ) * result.record.centred_signatures
        scale = result.params.scale_of_others(rest.std, genes.std[fitted], genes.scale[fitted])
        weights[unseen & rest.estimated] = (rest.slopes - np.outer(scale, offsets))[unseen & rest.estimated]
    return weights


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
    """Subtract components and keep all the rest: `prepared X − sources @ (signatures · scale).T`.

    The values are prepared as they were for the fit, unless they are prepared already. Genes outside the fit
    lose the same components, with weights from a regression on all sources.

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
    `None`, or with `copy=True` the copy. Sets:

    `layers["ica_removed"]` (or `"<key>_removed"`), shape `(n_obs, n_vars)`
        The values without those components. They are dense, and in the prepared units: after a fit of raw
        counts, these are logs of normalised counts. For Dask input they are lazy.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> omica.tl.remove_components(adata, ["IC2"])
    >>> cleaned = adata.layers["ica_removed"]
    """
    refuse_mudata(adata, "tl.remove_components")
    check_writable(adata, copy)
    result = Result(adata, key)
    if components is None:
        raise ValueError("Name the components to remove, such as ['IC2', 'IC5'].")
    chosen, source = select(result, components), source_as_fitted(result, adata, layer)
    name = storable_key(key_added or result.keys.removed)
    if name == source.layer:
        raise ValueError(f"Writing layers[{name!r}] would overwrite the fitted data. Pass another key_added.")
    values, genes = in_genes_of(source, result)
    check_dense_fits(values)
    with start_workers(n_jobs) as workers:
        transform = transform_to_fitted(result, source, workers, check_all=True)
        weights = _weights(result, genes, as_matrix(values, workers, transform=transform, in_tiles=True))
        cleaned = subtract_product(values, transform, result.sources[:, chosen], weights[:, chosen], workers)
    target = adata.copy() if copy else adata
    Result(target, key).store_layer(name, cleaned)
    return target if copy else None
