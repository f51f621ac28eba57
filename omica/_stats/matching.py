"""Whether two signatures agree more than chance and the level of their genes would make them."""

from __future__ import annotations

import numpy as np
import scipy

#: Genes in a group of peers. One loud gene that leads both signatures then gives p = 1/20 at best.
_PEERS = 20
#: Chernoff's bound holds at any tilt. These multiples of the best one for Gaussian weights reach heavy tails.
_TILTS = 2.0 ** np.arange(1, -11.5, -0.5)


def peer_groups(level: np.ndarray) -> np.ndarray:
    """Positions of genes, with a row for each group of like level. The few quietest are left over."""
    size = min(_PEERS, len(level))
    return np.argsort(level, kind="stable")[len(level) % size :].reshape(-1, size)


def _among_peers(weights: np.ndarray, peers: np.ndarray) -> np.ndarray:
    grouped = weights[peers]
    grouped = grouped - grouped.mean(axis=1, keepdims=True)
    return grouped / max(np.linalg.norm(grouped), 1e-300)


def agreement(first: np.ndarray, second: np.ndarray, peers: np.ndarray) -> tuple[float, float]:
    """The correlation of two signatures within groups of peers, and a one-sided p-value for it.

    Under the null, each gene draws its second weight from those of its peers. The p-value is Chernoff's upper
    bound on that tail, since a normal approximation fails for the few large weights of a signature.
    """
    first, second = _among_peers(first, peers), _among_peers(second, peers)
    r = float((first * second).sum())
    if r <= 0:
        return r, 1.0
    products = first[:, :, None] * second[:, None, :]
    variance = (products**2).mean(axis=2).sum()
    log_bound = 0.0
    for tilt in _TILTS * r / variance:
        cumulant = (scipy.special.logsumexp(tilt * products, axis=2) - np.log(peers.shape[1])).sum()
        bound = cumulant - tilt * r
        # The bound is convex in the tilt, so once it is useful and rises again, the best has been seen.
        if bound > log_bound and log_bound < 0:
            break
        log_bound = min(log_bound, bound)
    return min(r, 1.0), float(np.exp(log_bound))
