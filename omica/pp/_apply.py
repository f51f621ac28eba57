"""`pp.apply_preparation`."""

from __future__ import annotations

from anndata import AnnData

from .._containers import MuData, check_writable, detach, parts_of
from .._matrix import transform_whole
from .._stored import DEFAULT_KEY, Result
from .._workers import start_workers


def apply_preparation(
    adata: AnnData | MuData, *, n_jobs: int | None = None, key: str = DEFAULT_KEY, copy: bool = False
) -> AnnData | MuData | None:
    """Replace `X` by the values that were fitted, so that scanpy's plots and tests can use them.

    Values that are prepared already stay as they are. Sparse data stays sparse, and a Dask array lazy.

    Returns
    -------
    `None`, or with `copy=True` the copy. Sets `X`, of shape `(n_obs, n_vars)`, and `uns["log1p"]` if omica
    took a logarithm. In a MuData, they are set in each modality.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> logged = omica.pp.apply_preparation(adata, copy=True)
    """
    check_writable(adata, copy)
    if adata.isbacked:
        raise ValueError("Replacing X would change the backed file. Load it with .to_memory() first.")
    prepared = {}
    with start_workers(n_jobs) as workers:
        for matrix in Result(adata, key).scored():
            slot, transform = matrix.query.slot, matrix.transform(workers)
            values = slot.with_all_rows(transform_whole(matrix.own_features()[0], transform))
            prepared[slot.part.name] = values, None if transform is None else transform.to_base
    target = adata.copy() if copy else adata
    for part in parts_of(target):
        if part.name in prepared:
            detach(part.adata)
            part.adata.X, base = prepared[part.name]
            if base is not None:
                # scanpy undoes the logarithm by this entry, for its fold changes.
                part.adata.uns["log1p"] = {"base": float(base)}
    return target if copy else None
