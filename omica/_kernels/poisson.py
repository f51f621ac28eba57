"""Steps of Poisson factorisation, `counts ≈ usage @ spectra.T`, over the stored values of CSR rows."""

from __future__ import annotations

import numpy as np

from .jit import helper, summing_kernel

#: Keeps a count that no program expects from dividing by zero.
_TINY = np.float32(1e-20)
#: A falling share that is this far below negligible does not come back, and costs nothing from then on.
_GIVEN_UP = 0.01
#: Longer steps would overshoot.
_MOST_CARRIED = 2.0


@summing_kernel
def observed_over_expected(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    usage: np.ndarray,
    spectra: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            gene = np.uint64(indices[at])
            expected = _TINY
            for program in range(usage.shape[1]):
                expected += usage[i, program] * spectra[gene, program]
            out[at] = data[at] / expected


@helper
def _carried(last: float, growth: float) -> float:
    """Spectra are much alike, which makes plain steps short. So most of the last step is taken again.

    That holds only as far as the new `growth` points the same way, and up to eight times its size.
    """
    carried = np.sqrt(last * np.sqrt(last))
    limit = min(max(growth**8, 1 / _MOST_CARRIED), _MOST_CARRIED)
    return min(max(carried, min(limit, 1)), max(limit, 1))


@summing_kernel
def fit_shares(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    spectra: np.ndarray,
    longest: int,
    steps: int,
    negligible: float,
    out: np.ndarray,
) -> None:
    """Each row's shares of `spectra`, whose columns sum to 1. No row stores more than `longest` values.

    A row's part of the spectra is gathered once, and stays in the cache for all steps. Below `negligible`
    a share fades to zero, so the shares of a row can sum to a little under 1.
    """
    k = spectra.shape[1]
    own = np.empty((k, longest), np.float32)
    ratios = np.empty(longest, np.float32)
    momentum = np.ones(k, np.float32)
    for i in range(len(indptr) - 1):
        values = data[indptr[i] : indptr[i + 1]]
        genes = indices[indptr[i] : indptr[i + 1]]
        count = len(values)
        total = _TINY
        for at in range(count):
            total += values[at]
            for program in range(k):
                own[program, at] = spectra[np.uint64(genes[at]), program]
        shares = out[i]
        for program in range(k):
            shares[program] = 1 / k
            momentum[program] = 1
        if total <= _TINY:
            continue
        for _ in range(steps):
            for at in range(count):
                ratios[at] = _TINY
            for program in range(k):
                share = shares[program]
                if share > 0:
                    for at in range(count):
                        ratios[at] += share * own[program, at]
            for at in range(count):
                ratios[at] = values[at] / ratios[at]
            new_total = _TINY
            for program in range(k):
                if shares[program] > 0:
                    growth = np.float32(0)
                    for at in range(count):
                        growth += ratios[at] * own[program, at]
                    growth /= total
                    momentum[program] = growth * _carried(momentum[program], growth)
                    shares[program] *= momentum[program]
                    if growth < 1 and shares[program] < _GIVEN_UP * negligible:
                        shares[program] = 0
                    new_total += shares[program]
            for program in range(k):
                shares[program] /= new_total
        for program in range(k):
            shares[program] *= min(max(2 * shares[program] / negligible - 1, 0), 1)
