"""Which sample each cell is from, and whether a covariate belongs to the sample or varies within it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._log import logger
from .association import Covariate
from .covariates import grouping

#: Up to this share of a sample's cells may be mislabelled. Demultiplexing errs in a few per cent, whereas a
#: second condition takes a good part of the cells.
_STRAY_SHARE = 0.05
#: From this many cells on, a single one may be mislabelled too. In fewer it may well be a repeated measure.
_CELLS_FOR_A_STRAY = 10


def read_grouping(obs: pd.DataFrame, argument: str, name: str) -> Covariate:
    if name not in obs:
        raise KeyError(f"{argument}={name!r} is not a column of obs. It has {list(obs.columns)}.")
    return grouping(name, obs[name])


def members_of(groups: Covariate) -> list[np.ndarray]:
    """The rows of each level."""
    rows = pd.Series(groups.values).groupby(groups.values).indices
    return [rows[code] for code in range(len(groups.levels or []))]


def per_sample(covariate: Covariate, members: list[np.ndarray], quiet: bool = False) -> Covariate | None:
    """The covariate with one value per sample, or `None` if more than stray cells differ within them."""
    values, present = np.zeros(len(members), covariate.values.dtype), np.zeros(len(members), bool)
    strays = 0
    for at, rows in enumerate(members):
        known = covariate.values[rows[covariate.present[rows]]]
        if not len(known):
            continue
        # A value that most cells share is their median.
        values[at], present[at] = np.partition(known, len(known) // 2)[len(known) // 2], True
        differing = np.count_nonzero(known != values[at])
        if differing > max(_STRAY_SHARE * len(known), len(known) >= _CELLS_FOR_A_STRAY):
            return None
        strays += int(differing)
    if strays and np.ptp(values[present]) == 0:
        # A rare cell type or gene: the few cells are all that there is to test.
        return None
    if strays and not quiet:
        logger.warning(
            "%r differs from the rest of the sample in %d of the cells. They may be mislabelled, so each "
            "sample was tested with the value that most of its cells have.",
            covariate.name,
            strays,
        )
    return Covariate(covariate.name, values, present, covariate.levels)


def varies_in(covariate: Covariate, members: list[np.ndarray]) -> np.ndarray:
    """For each sample, whether it has more than one value of the covariate."""
    known = (covariate.values[rows[covariate.present[rows]]] for rows in members)
    return np.array([len(values) > 0 and np.ptp(values) > 0 for values in known])


def constant_within(covariate: Covariate, groups: Covariate) -> bool:
    """But for mislabelled cells."""
    return per_sample(covariate, members_of(groups), quiet=True) is not None
