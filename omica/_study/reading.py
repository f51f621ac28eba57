"""The design of the study behind a stored result."""

from __future__ import annotations

import numpy as np

from .._containers import obs_table
from .._stored import Result
from .design import Correction, Design, SampleKey
from .tissue import Tissue


def design_of(result: Result, sample_key: SampleKey, min_cells: int | None = None) -> Design:
    model, projection = result.model, result.record.projection
    batch_key = model.params.batch_key if projection is None else projection.batch_key
    correction = None
    if batch_key is not None and model.alignment is not None:
        keep = model.params.keep if projection is None else None
        correction = Correction(batch_key, model.alignment.only_centres, keep)
    return Design(obs_table(result.adata), model.cells, sample_key, correction, min_cells)


def tissue_of(result: Result) -> Tissue | None:
    """Where the observations have positions. Sections that `tl.spatial` was not told of are taken as one."""
    positions = np.asarray(result.adata.obsm.get("spatial", []))
    if positions.ndim != 2 or positions.dtype.kind not in "iuf":
        return None
    library_key = result.record.arguments.get("spatial", {}).get("library_key")
    obs = obs_table(result.adata)
    sections = obs[library_key].factorize()[0] if library_key in obs else np.zeros(len(obs), int)
    return Tissue(positions.astype(float), sections)
