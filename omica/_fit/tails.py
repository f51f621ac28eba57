"""Programs that only raise genes, from the tails of signatures.

Cell types exclude each other, so m types span only m − 1 directions, and ICA gives one type no component:
its markers are the down genes of the others. Taking each long tail as a program brings that type back,
and frees each source from the noise of the many genes that have nothing to do with it.
"""

from __future__ import annotations

import numpy as np

from .._stats.robust import robust_z
from .._stats.vectors import unit_columns

#: A weight keeps half of its size at this robust z-score. From 2 to 5, the results are much the same.
_HALF_AT = 2.0
#: The variance of a Gaussian tail after that shrinking. A down tail needs twice that to be a program.
_GAUSSIAN_TAIL = 0.0727
#: A tail that has less of its own than this share repeats programs that were already taken.
_OWN_SHARE = 0.5
#: Against the other tail. Smaller ones would add more noise to a source than they add contrast.
_LARGE_TAIL = 0.15
#: Programs that share genes would otherwise take each other's noise, with a minus sign. From 0.3 to 1,
#: the results are much the same.
_RIDGE = 1.0
#: Where sources nearly coincide, a regression splits their genes by chance. This makes them share instead.
SHARING_RIDGE = 0.15


def shrunk(signatures: np.ndarray) -> np.ndarray:
    """As z-scores, from which the weak weights are shrunk away."""
    z = robust_z(signatures, signatures)
    squares = z * z
    return z * squares / (squares + _HALF_AT**2)


def tails(signatures: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """The up tails and then the down tails of the `shrunk` signatures."""
    kept = np.zeros_like(signatures)
    kept[varies] = shrunk(signatures[varies])
    return np.c_[np.maximum(kept, 0), np.maximum(-kept, 0)]


def long_tails(signatures: np.ndarray, every: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Each signature's longer tail, and the other if it is long too, as centred columns of unit length.

    Also gives the signature that each comes from.
    """
    k = signatures.shape[1]
    both = tails(signatures, np.ones(len(signatures), bool))
    length = both.var(axis=0)
    is_long = every | (length >= np.roll(length, k)) | (length > 2 * _GAUSSIAN_TAIL)
    return unit_columns(both[:, is_long], centred=True), np.flatnonzero(is_long) % k


def choose_tails(signatures: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """A 2k × k matrix that makes k programs of the `tails`: 1 for each one's own tail, −1 for a second."""
    k, candidates = signatures.shape[1], tails(signatures, varies)[varies]
    eligible = (np.arange(2 * k) < k) | (candidates.var(axis=0) > 2 * _GAUSSIAN_TAIL)
    # Between z-scores, which favour small programs, and weights, which favour large ones.
    size = np.sqrt(np.median(np.abs(signatures[varies]), axis=0))
    centred = (candidates - candidates.mean(axis=0)) * np.tile(size / max(size.max(), 1e-300) + 1e-6, 2)
    # Take the tail with the most of its own, subtract it from the others, and repeat. `left` holds the
    # products of what remains of the tails, and `whole` their sizes at the start.
    left = centred.T @ centred
    whole, recipe = left.diagonal().copy(), np.zeros((2 * k, k))
    for program in range(k):
        own = left.diagonal()
        merit = np.where(eligible & (own > _OWN_SHARE * whole), own, own * 1e-6)
        best = int(np.argmax(np.where(recipe.any(axis=1), -1, merit)))
        recipe[best, program] = 1
        left = left - np.outer(left[best], left[best]) / max(left[best, best], 1e-300)
    # A large tail that found no room stays with its signature's other tail, or its contrast would be lost.
    chosen, own = recipe.argmax(axis=0), left.diagonal()
    other = (chosen + k) % (2 * k)
    stays = eligible[other] & (
        own[other] > np.maximum(_OWN_SHARE * whole[other], _LARGE_TAIL * whole[chosen])
    )
    recipe[other[stays], np.flatnonzero(stays)] = -1
    return recipe


def program_unmixing(programs: np.ndarray, varies: np.ndarray, doubt: np.ndarray | float = 1.0) -> np.ndarray:
    """Weights that give each observation's use of the programs, whatever its mean over all genes.

    Where programs overlap, one with more `doubt` takes less from the others.
    """
    centred = (programs - programs[varies].mean(axis=0)) * varies[:, None]
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return np.linalg.solve(centred.T @ centred + _RIDGE * doubt * np.eye(programs.shape[1]), centred.T).T
