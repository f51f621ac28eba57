"""Whether the observations are single cells, where the user has not said. Spots count as cells.

A test that takes cells for samples finds effects that are not there. So where the values leave it open, the
answer is "unclear": they are fitted as samples, and a test asks.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from .look import Look

Observations = Literal["cells", "samples", "unclear"]

#: With fewer observations, the fit of cells has too little to go by.
FEWEST_CELLS = 50
#: The `dropout` of most cells is above the first, and that of bulk samples under the second.
#: Between them lie deep cells, and the variable genes of unlike tissues.
DROPOUT_OF_CELLS, _DROPOUT_OF_SAMPLES = 0.1, 0.01
#: Few studies have more samples than this, and most have more cells.
_LARGEST_COHORT = 2000
#: Lost molecules stretch the logs of a strong gene this many times further down than up.
_LONG_LOWER_TAIL = 1.35
#: Studies of this many samples are sequenced deeper than to this median count.
_LARGEST_SHALLOW_COHORT, _SHALLOW = 250, 20


def _are_centred_cells(look: Look) -> bool:
    """Centring moves the zeros to each gene's lowest value, and regressing out a covariate near to it."""
    values = look.rows.toarray()
    values = values[:, np.ptp(values, axis=0) > 0]
    if not values.size:
        return False
    z = (values - values.mean(axis=0)) / values.std(axis=0)
    # A Gaussian has a quarter of its values beyond 0.7 on either side.
    lopsided = (z < -0.7).mean() < (z > 0.7).mean() / 2
    return bool(lopsided) or Look(values - values.min(axis=0)).dropout > DROPOUT_OF_CELLS


def _strong_genes_fall_far(look: Look, are_logs: bool) -> bool:
    low, middle, high = np.quantile(look.rows.toarray(), [0.1, 0.5, 0.9], axis=0)
    strong = (middle >= look.quantile(0.5)) & (high > middle)
    if not are_logs:
        low, middle, high = np.log(np.array([low, middle, high]) + look.quantile(0))
    return bool(
        strong.any() and np.median((middle - low)[strong] / (high - middle)[strong]) > _LONG_LOWER_TAIL
    )


def _are_shallow(look: Look) -> bool:
    counts = look if look.log_base is None else look.unlogged(look.log_base)
    return counts.quantile(0.5) < _SHALLOW * counts.one_count


def guess_observations(look: Look, n_obs: int, kind: str) -> Observations:
    """`kind` is the name of an assay that cells can have."""
    look = look.usual
    is_many = n_obs > _LARGEST_COHORT
    if look.negative_share:
        if n_obs >= FEWEST_CELLS and _are_centred_cells(look):
            return "cells"
        return "unclear" if is_many else "samples"
    if look.dropout > DROPOUT_OF_CELLS:
        return "cells" if n_obs >= FEWEST_CELLS else "unclear"
    are_shallow = _are_shallow(look)
    if kind == "counts" and (is_many or (are_shallow and n_obs >= _LARGEST_COHORT / 2)):
        return "cells"
    if are_shallow:
        return "unclear" if n_obs >= _LARGEST_SHALLOW_COHORT else "samples"
    has_dropout = look.dropout > _DROPOUT_OF_SAMPLES
    if has_dropout and _strong_genes_fall_far(look, kind == "log"):
        return "cells" if n_obs >= FEWEST_CELLS else "unclear"
    could_be_deep_cells = has_dropout and kind == "counts" and n_obs >= FEWEST_CELLS
    return "unclear" if is_many or could_be_deep_cells else "samples"
