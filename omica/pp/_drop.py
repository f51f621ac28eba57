"""`pp.drop_unusable`."""

from __future__ import annotations

from anndata import AnnData

from .._log import logger
from .._matrix import as_matrix
from .._names import listed
from .._prepare.sample import Sample, peek
from .._stored import check_anndata
from .._workers import start_workers
from ..tl._input import source_of


def drop_unusable(adata: AnnData, *, missing: bool = False, n_jobs: int | None = None) -> AnnData:
    """Leave out observations that hold nothing, such as empty droplets or a failed library.

    Parameters
    ----------
    missing
        Also leave out every gene that has a missing value.

    Returns
    -------
    A copy without them, or `adata` itself if there is nothing to leave out.
    """
    check_anndata(adata)
    values = source_of(adata, None).values
    with start_workers(n_jobs) as workers:
        matrix = as_matrix(values, workers, in_tiles=True)
        empty = (matrix.row_sums() == 0) & (Sample(peek(values, workers)).negative_share == 0)
        broken = matrix.count_nonfinite() > 0 if missing else None
    if empty.all():
        raise ValueError("Every observation is empty. Check that this is the matrix of values.")
    if broken is not None and broken.any():
        if broken.all():
            raise ValueError("Every gene has a missing value, so none would be left.")
        logger.info("Left out %s genes with missing values.", f"{broken.sum():,}")
        adata = adata[:, ~broken].copy()
    if empty.any():
        logger.info("Left out %d empty observations: %s.", empty.sum(), listed(adata.obs_names[empty], 3))
        adata = adata[~empty].copy()
    return adata
