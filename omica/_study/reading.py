"""The design of the study behind a stored result."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._containers import Default, obs_table
from .._log import logger
from .._stored import Result, slots_for
from .design import Design, SampleKey


def _rows_with_values(values: Any) -> np.ndarray:
    """A row of zeros is empty too, unless zero is the middle of the scale."""
    if sparse.issparse(values):
        return sparse.csr_matrix(values).getnnz(axis=1) > 0
    if not isinstance(values, np.ndarray):
        # Only matrices in memory can have gaps.
        return np.ones(values.shape[0], bool)
    highest = np.fmax.reduce(values, axis=1)
    if (highest == 0).any() and not (values < 0).any():
        return highest > 0
    return ~np.isnan(highest)


def _measured(result: Result) -> np.ndarray:
    """A mask of the observations whose sources come from any value."""
    adata, model, projection = result.adata, result.model, result.record.projection
    measured = np.ones(adata.n_obs, bool)
    if not model.modality_names:
        # Counts were scaled by 0 where there were none, which shows even after genes were dropped.
        measured &= result.slots.factor_and_check(0, slice(None))[0] != 0
        if adata.X is None:
            return measured
    n_scored = model.n_genes if projection is None else projection.n_shared_genes
    if result.programs.genes.fitted.sum() < n_scored:
        return measured
    has_values = np.zeros(adata.n_obs, bool)
    for slot in slots_for(model, adata, Default.AS_FITTED).values():
        has_values[slot.part.rows] |= _rows_with_values(slot.values)
    return measured & has_values


def batch_key_of(result: Result) -> str | None:
    batch_key, projection = result.model.params.batch_key, result.record.projection
    if projection is None:
        return batch_key
    batch_key = projection.batch_key or batch_key
    return batch_key if batch_key in obs_table(result.adata) else None


def design_of(result: Result, sample_key: SampleKey, min_cells: int | None = None) -> Design:
    obs, batch_key = obs_table(result.adata), batch_key_of(result)
    keep = result.model.params.keep if result.record.projection is None else None
    measured = _measured(result)
    if not measured.all():
        logger.info("%d observations are empty, and were left out of the test.", (~measured).sum())
    return Design(obs, result.model.observations, sample_key, measured, min_cells, batch_key, keep)
