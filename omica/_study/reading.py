"""The design of the study behind a stored result."""

from __future__ import annotations

from .._containers import obs_table
from .._stored import Result
from .design import Correction, Design, SampleKey


def design_of(result: Result, sample_key: SampleKey, min_cells: int | None = None) -> Design:
    model, projection = result.model, result.record.projection
    batch_key = model.params.batch_key if projection is None else projection.batch_key
    correction = None
    if batch_key is not None and model.alignment is not None:
        keep = model.params.keep if projection is None else None
        correction = Correction(batch_key, model.alignment.only_centres, keep)
    return Design(obs_table(result.adata), model.cells, sample_key, correction, min_cells)
