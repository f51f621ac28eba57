"""Samples that were measured together, as told by their gaps.

The samples of a TMT plex share one run of the instrument, so a protein is found in all of them or in none.
Replicates that were measured one by one lack the same proteins only in part, however alike they are.
"""

from __future__ import annotations

import numpy as np
import scipy

from .._stats.vectors import unit_columns

#: Within a plex, gaps correlate at nearly 1. Between label-free replicates, they reach about 0.7.
_SAME_GAPS = 0.95
#: The most samples that are compared with each other. Isobaric studies are smaller.
_MOST_SAMPLES = 3000


def plexes_of(missing: np.ndarray) -> np.ndarray | None:
    """A number for each sample's plex, or `None` if the gaps show no plexes."""
    missing = missing.compress(missing.any(axis=0), axis=1)
    if len(missing) > _MOST_SAMPLES or not missing.size:
        return None
    patterns = unit_columns((missing - missing.mean(axis=0, dtype=np.float32)).T)
    plex = scipy.sparse.csgraph.connected_components(patterns.T @ patterns > _SAME_GAPS)[1]
    sizes = np.bincount(plex)
    shared = np.flatnonzero(sizes > 1)
    if len(shared) < 2 or sizes[shared].sum() <= len(plex) / 2:
        return None
    # Each run misses something. What only one group lacks may well be absent from its samples.
    lacked = np.array([missing[plex == number].mean(axis=0) > 0.5 for number in shared])
    if not (lacked & ~lacked.all(axis=0)).any(axis=1).all():
        return None
    # A sample with gaps of its own, such as a faint channel, joins the plex that it is most like.
    return (patterns.T @ patterns @ (plex[:, None] == shared) / sizes[shared]).argmax(axis=1)
