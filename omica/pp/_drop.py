"""`pp.drop_unusable`."""

from __future__ import annotations

from anndata import AnnData

from .._assay.look import Look, peek
from .._containers import MuData, check_anndata, is_mudata, parts_of, slot_of
from .._log import logger
from .._matrix import as_matrix
from .._names import listed
from .._workers import start_workers


def _drop_in_modalities(mdata: MuData, missing: bool, n_jobs: int | None) -> MuData:
    kept = {name: drop_unusable(adata, missing=missing, n_jobs=n_jobs) for name, adata in mdata.mod.items()}
    if all(adata is mdata.mod[name] for name, adata in kept.items()):
        return mdata
    smaller = mdata.copy()
    for name, adata in kept.items():
        if adata is not mdata.mod[name]:
            smaller.mod[name] = adata
    smaller.update()
    return smaller


def drop_unusable(adata: AnnData, *, missing: bool = False, n_jobs: int | None = None) -> AnnData:
    """Leave out observations that hold nothing, such as empty droplets or a failed library.

    In a MuData, an observation is left out of the modalities in which it is empty.

    Parameters
    ----------
    missing
        Also leave out every gene that has a missing value.

    Returns
    -------
    A copy without them, or `adata` itself if there is nothing to leave out.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> adata.X[0] = 0  # A failed library.
    >>> adata = omica.pp.drop_unusable(adata)
    """
    check_anndata(adata)
    if is_mudata(adata):
        return _drop_in_modalities(adata, missing, n_jobs)
    values = slot_of(parts_of(adata)[0]).values
    with start_workers(n_jobs) as workers:
        matrix = as_matrix(values, workers, in_tiles=True)
        empty = (matrix.row_sums() == 0) & (Look(peek(values, workers)).negative_share == 0)
        broken = matrix.count_nonfinite() > 0 if missing else None
    if empty.all():
        raise ValueError("Every observation is empty. Check that this is the matrix of values.")
    if adata.isbacked and (empty.any() or (broken is not None and broken.any())):
        raise ValueError("Nothing can be left out of a backed file. Load it with .to_memory() first.")
    if broken is not None and broken.any():
        if broken.all():
            raise ValueError(
                "Every gene has a missing value, so none would be left. Keep them: tl.ica can fill the gaps "
                "of a dense matrix in memory."
            )
        logger.info("Left out %s genes with missing values.", f"{broken.sum():,}")
        adata = adata[:, ~broken].copy()
    if empty.any():
        logger.info("Left out %d empty observations: %s.", empty.sum(), listed(adata.obs_names[empty], 3))
        adata = adata[~empty].copy()
    return adata
