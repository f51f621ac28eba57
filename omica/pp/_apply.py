"""`pp.apply_preparation`."""

from __future__ import annotations

from anndata import AnnData

from .._matrix import transform_whole
from .._stored import DEFAULT_KEY, Result, check_writable, refuse_mudata
from .._workers import start_workers
from ..tl._input import Default, source_as_fitted
from ..tl._prepared_values import in_genes_of, transform_to_fitted


def apply_preparation(
    adata: AnnData, *, n_jobs: int | None = None, key: str = DEFAULT_KEY, copy: bool = False
) -> AnnData | None:
    """Replace `X` by the values that were fitted, so that scanpy's plots and tests can use them.

    Values that are prepared already stay as they are. Sparse data stays sparse, and a Dask array lazy.

    Returns
    -------
    `None`, or with `copy=True` the copy. Sets `X`, of shape `(n_obs, n_vars)`, and `uns["log1p"]` if omica
    took a logarithm.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> logged = omica.pp.apply_preparation(adata, copy=True)
    """
    refuse_mudata(adata, "pp.apply_preparation")
    check_writable(adata, copy)
    if adata.isbacked:
        raise ValueError("Replacing X would change the backed file. Load it with .to_memory() first.")
    result = Result(adata, key)
    source = source_as_fitted(result, adata, Default.AS_FITTED)
    with start_workers(n_jobs) as workers:
        transform = transform_to_fitted(result, source, workers, check_all=False)
    prepared = transform_whole(in_genes_of(source, result)[0], transform)
    target = adata.copy() if copy else adata
    Result(target, key).store_values(prepared, None if transform is None else transform.to_base)
    return target if copy else None
