"""How much less a test within tissue knows than its number of spots says, since neighbours are alike."""

from __future__ import annotations

import itertools

import numpy as np
import scipy
from scipy import sparse

from .._matrix.sampling import sample_rows

#: The pairs of this many observations show how alike two are at each distance.
_SAMPLED = 1500
#: The classes of distance end at these shares of the pairs: fine where they are near, and likeness is high.
_ENDS = np.r_[0, np.geomspace(0.001, 0.1, 7), np.linspace(0.2, 1, 9)]
#: A correlation needs this many values to have a test.
_FEWEST_EFFECTIVE = 3


class Tissue:
    """The effective sample size of Clifford, Richardson and Hémon (1989)."""

    def __init__(self, positions: np.ndarray, sections: np.ndarray) -> None:
        self._rows = sample_rows(len(positions), _SAMPLED)
        first, second = np.triu_indices(len(self._rows), 1)
        distances = scipy.spatial.distance.pdist(positions[self._rows])
        own = sections[self._rows]
        pairs = np.flatnonzero((own[first] == own[second]) & np.isfinite(distances))
        pairs = pairs[np.argsort(distances[pairs])]
        shape = (len(self._rows),) * 2
        self._classes = [
            sparse.csr_array(
                (np.ones(end - start), (first[pairs[start:end]], second[pairs[start:end]])), shape
            )
            for start, end in itertools.pairwise(np.unique((_ENDS * len(pairs)).astype(int)))
        ]
        self._shares = np.array([of_class.nnz for of_class in self._classes]) / max(len(first), 1)

    def _likeness(self, values: np.ndarray) -> np.ndarray:
        """Classes × columns: the correlation of two observations. A missing value counts as the mean."""
        sampled = np.ma.masked_invalid(values[self._rows].astype(float))
        centred = (sampled - sampled.mean(axis=0)).filled(0)
        standard = centred / np.maximum(centred.std(axis=0), 1e-300)
        likeness = [(standard * (pairs @ standard)).sum(axis=0) / pairs.nnz for pairs in self._classes]
        return np.reshape(likeness, (-1, values.shape[1]))

    def inflation(self, sources: np.ndarray, predictors: np.ndarray) -> np.ndarray:
        """Sources × predictors: how many times larger the variance of an effect is than if all were apart."""
        shared = self._likeness(sources).T @ (self._shares[:, None] * self._likeness(predictors))
        return np.maximum(1 + (len(sources) - 1) * shared, 1)


def pval_in_tissue(t: np.ndarray, n: np.ndarray, inflation: np.ndarray) -> np.ndarray:
    """For a `t` that took `n` observations as independent."""
    freedom = np.maximum(n / inflation + 1, _FEWEST_EFFECTIVE) - 2
    return 2 * scipy.special.stdtr(freedom, -np.abs(t) * np.sqrt(freedom / np.maximum(n - 2, 1)))
