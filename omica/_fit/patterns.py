"""What a program is recognised by, in another run or in another half of the data. There are two kinds.

Most programs are whole components, whose sign is open. In single cells they are the tails of signatures: cell
types exclude each other, so m types span only m − 1 directions, and ICA gives one type no component. Its
markers are the down genes of the others. Taking each tail as a program brings that type back, and frees
each source from the noise of the many genes that have nothing to do with it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from .._stats.robust import robust_z
from .._stats.vectors import unit_columns
from .._workers import Workers
from .rotation import Rotation
from .whitening import Whitening

#: A weight keeps half of its size at this robust z-score. From 2 to 5, the results are much the same.
_HALF_AT = 2.0
#: So many genes give the unit of those z-scores to within a few percent.
_GENES_FOR_SPREAD = 4000
#: Programs that share genes would otherwise take each other's noise, with a minus sign. A program's ridge
#: weight is this over its persistence, so a plain cell type has about 1, and a doubtful program gives way.
_RIDGE = 10.0


def shrunk(signatures: np.ndarray) -> np.ndarray:
    """As z-scores, from which the weak weights are shrunk away."""
    z = robust_z(signatures, signatures[:: len(signatures) // _GENES_FOR_SPREAD + 1])
    squares = z * z
    z *= squares
    squares += _HALF_AT**2
    return np.divide(z, squares, out=z)


class Patterns(ABC):
    """Patterns are columns of unit length. Their products are their correlations."""

    #: Whether a pattern and its negative are two things.
    signed: bool

    def __init__(self, whitening: Whitening) -> None:
        self.whitening = whitening

    @abstractmethod
    def of_components(self, rows: np.ndarray) -> np.ndarray:
        """The patterns of these rows of a rotation, in their order. Each row gives as many as the others."""

    @abstractmethod
    def coordinates(self, patterns: np.ndarray) -> np.ndarray:
        """On the principal axes."""

    @abstractmethod
    def signatures(self, patterns: np.ndarray) -> np.ndarray:
        """Over all genes, at any length."""

    @abstractmethod
    def pointing_up(self, patterns: np.ndarray, workers: Workers) -> np.ndarray: ...

    @abstractmethod
    def unmixing(self, patterns: np.ndarray, persistence: np.ndarray) -> np.ndarray:
        """The weights over all genes that give the sources. Where two overlap, the less persistent yields."""

    @abstractmethod
    def comparable(self, patterns: np.ndarray) -> np.ndarray:
        """Over the varying genes, in the form that `versions` gives."""

    @abstractmethod
    def versions(self, signatures: np.ndarray) -> np.ndarray:
        """All that a pattern can match among another fit's signatures, over the varying genes."""


class WholeComponents(Patterns):
    """A pattern is a row of a rotation of the whitening, on either side."""

    signed = False

    def of_components(self, rows: np.ndarray) -> np.ndarray:
        return unit_columns(rows.T)

    def coordinates(self, patterns: np.ndarray) -> np.ndarray:
        return patterns

    def signatures(self, patterns: np.ndarray) -> np.ndarray:
        return Rotation(self.whitening, patterns.T).signatures

    def pointing_up(self, patterns: np.ndarray, workers: Workers) -> np.ndarray:
        return patterns * Rotation(self.whitening, patterns.T).upward_signs(workers)

    def unmixing(self, patterns: np.ndarray, persistence: np.ndarray) -> np.ndarray:
        left, _, right = np.linalg.svd(patterns * persistence, full_matrices=False)
        return Rotation(self.whitening, (left @ right).T).unmixing

    def comparable(self, patterns: np.ndarray) -> np.ndarray:
        return self.versions(self.signatures(patterns)[self.whitening.varies])

    def versions(self, signatures: np.ndarray) -> np.ndarray:
        # The weak weights are noise, so agreement is asked only of those that make the program.
        return unit_columns(shrunk(signatures), centred=True)


class Tails(Patterns):
    """A pattern is a centred tail of a signature, over the varying genes."""

    signed = True

    def __init__(self, whitening: Whitening) -> None:
        super().__init__(whitening)
        self._axes = whitening.axes[whitening.varies].astype(np.float32)

    def of_components(self, rows: np.ndarray) -> np.ndarray:
        tails = self.versions(self._axes @ rows.T.astype(np.float32))
        parents = np.tile(np.arange(len(rows)), 2)
        return tails[:, np.argsort(parents, kind="stable")]

    def coordinates(self, patterns: np.ndarray) -> np.ndarray:
        return self._axes.T @ patterns

    def signatures(self, patterns: np.ndarray) -> np.ndarray:
        varies = self.whitening.varies
        whole = np.zeros((len(varies), patterns.shape[1]))
        whole[varies] = patterns
        return whole

    def pointing_up(self, patterns: np.ndarray, workers: Workers) -> np.ndarray:
        return patterns

    def unmixing(self, patterns: np.ndarray, persistence: np.ndarray) -> np.ndarray:
        tails = self.signatures(patterns)
        return tails @ np.linalg.inv(tails.T @ tails + np.diag(_RIDGE / persistence))

    def comparable(self, patterns: np.ndarray) -> np.ndarray:
        return patterns

    def versions(self, signatures: np.ndarray) -> np.ndarray:
        """The up tails and then the down tails."""
        kept = shrunk(signatures)
        return unit_columns(np.c_[np.maximum(kept, 0), np.maximum(-kept, 0)], centred=True)
