"""`tl.remove_components`."""

from __future__ import annotations

from anndata import AnnData

from .._containers import Default, MuData, check_writable, detach, parts_of
from .._matrix import check_dense_fits
from .._programs.select import Selection, select
from .._stored import DEFAULT_KEY, Result, storable_key
from .._workers import start_workers


def remove_components(
    adata: AnnData | MuData,
    components: Selection,
    *,
    layer: str | Default | None = Default.AS_FITTED,
    key_added: str | None = None,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
    copy: bool = False,
) -> AnnData | MuData | None:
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
        counts, these are logs of normalised counts. For Dask input they are lazy. In a MuData, each
        modality gets the layer.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> omica.tl.remove_components(adata, ["IC2"])
    >>> cleaned = adata.layers["ica_removed"]
    """
    check_writable(adata, copy)
    result = Result(adata, key)
    if components is None:
        raise ValueError("Name the components to remove, such as ['IC2', 'IC5'].")
    chosen = select(result.model, components)
    name = storable_key(key_added or result.keys.removed)
    matrices = result.scored(layer)
    for matrix in matrices:
        if name == matrix.query.slot.layer:
            raise ValueError(
                f"Writing layers[{name!r}] would overwrite the fitted data. Pass another key_added."
            )
        check_dense_fits(matrix.own_features()[0])
    cleaned = {}
    with start_workers(n_jobs) as workers:
        for matrix in matrices:
            slot = matrix.query.slot
            with slot.part.named_in_errors():
                cleaned[slot.part.name] = slot.with_all_rows(matrix.without(chosen, workers))
    target = adata.copy() if copy else adata
    for part in parts_of(target):
        if part.name in cleaned:
            detach(part.adata)
            part.adata.layers[name] = cleaned[part.name]
    return target if copy else None
