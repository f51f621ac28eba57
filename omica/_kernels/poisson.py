"""Steps of Poisson factorisation, `counts ≈ usage @ spectra.T`, over the stored values of CSR rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .jit import summing_helper, summing_kernel

#: Keeps a count that no program expects from dividing by zero.
_TINY = np.float32(1e-20)
#: One step takes a share at most this part of the way to 1, and leaves a gene this part of its expectation.
_LONGEST_STEP, _LEAST_LEFT = 0.8, np.float32(1e-3)
#: Keeps the square of a count that nothing explains yet within range.
_MOST_EXCESS = np.float32(1e6)
#: The first sweep starts far from the answer, so it leaves each share at least this part of itself. So do
#: all sweeps for the largest share.
_LEAST_KEPT = 0.2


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


@summing_kernel
def non_negative_solutions(gram: np.ndarray, targets: np.ndarray, sweeps: int) -> np.ndarray:
    """Genes × programs: each gene's least squares, by coordinate descent on all genes at once."""
    n_genes, k = targets.shape
    solutions, left = np.zeros((k, n_genes), np.float32), np.empty(n_genes, np.float32)
    for _ in range(sweeps):
        for program in range(k):
            for gene in range(n_genes):
                left[gene] = targets[gene, program]
            for other in range(k):
                overlap = gram[program, other]
                for gene in range(n_genes):
                    left[gene] -= overlap * solutions[other, gene]
            size = max(gram[program, program], _TINY)
            for gene in range(n_genes):
                solutions[program, gene] = max(solutions[program, gene] + left[gene] / size, np.float32(0))
    return solutions.T


@summing_helper
def shares_of_row(
    values: np.ndarray,
    genes: np.ndarray,
    spectra: np.ndarray,
    scale: np.ndarray,
    sweeps: int,
    log_odds_absent: float,
    scratch: tuple[np.ndarray, np.ndarray],
    shares: np.ndarray,
) -> None:
    """One row's shares of `spectra`, by Newton's steps on one program at a time. The GPU runs this too.

    `scale` has what each spectrum sums to. A share is multiplied by the chance that its program is present,
    given `log_odds_absent` before the row was seen.
    """
    own, expected = scratch
    count = len(values)
    k = len(shares)
    # However the row was scaled, its smallest value stands for one count.
    one_count = np.float32(math.inf)
    for at in range(count):
        if values[at] > 0:
            one_count = min(one_count, values[at])
        for program in range(k):
            own[program, at] = spectra[np.uint64(genes[at]), program] / scale[program] + _TINY
    for at in range(count):
        expected[at] = 0
    for program in range(k):
        shares[program] = 1 / k
        for at in range(count):
            expected[at] += shares[program] * own[program, at]
    if one_count == math.inf:
        return
    for sweep in range(sweeps):
        # Some program must be present, however few the counts.
        largest = 0
        for program in range(k):
            if shares[program] > shares[largest]:
                largest = program
        for program in range(k):
            share = shares[program]
            rest = np.float32(0)
            for other in range(k):
                rest += shares[other] * (other != program)
            if rest < 1e-4:
                continue
            slope = np.float32(0)
            information = _TINY
            for at in range(count):
                excess = min(own[program, at] / expected[at] - np.float32(1), _MOST_EXCESS)
                slope += values[at] * excess
                information += values[at] * excess * excess
            best = max(share + rest * slope / information, 0)
            if sweep == 0 or program == largest:
                best = max(best, _LEAST_KEPT * share)
            else:
                z_squared = (best / rest) ** 2 * information / one_count
                best /= 1 + math.exp(log_odds_absent - z_squared / 2)
            step = np.float32(min((best - share) / rest, _LONGEST_STEP))
            if step == 0:
                continue
            for at in range(count):
                moved = expected[at] + step * (own[program, at] - expected[at])
                expected[at] = max(moved, max(_LEAST_LEFT * expected[at], _TINY))
            for other in range(k):
                shares[other] *= 1 - step
            shares[program] = min(best, share + _LONGEST_STEP * rest)
    for program in range(k):
        shares[program] /= scale[program]


@summing_kernel
def _each_row(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    spectra: np.ndarray,
    totals: np.ndarray,
    batches: np.ndarray,
    sweeps: int,
    log_odds_absent: float,
    own: np.ndarray,
    expected: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        values = data[indptr[i] : indptr[i + 1]]
        genes = indices[indptr[i] : indptr[i + 1]]
        shares_of_row(
            values, genes, spectra, totals[batches[i]], sweeps, log_odds_absent, (own, expected), out[i]
        )


def fit_shares(
    counts: Any, spectra: np.ndarray, totals: np.ndarray, batches: np.ndarray, sweeps: int, log_odds: float
) -> np.ndarray:
    """The shares of CSR rows, at any sum. `totals[batch]` has what each spectrum sums to in that batch."""
    k = spectra.shape[1]
    longest = np.diff(counts.indptr).max(initial=0)
    own, expected = np.empty((k, longest), np.float32), np.empty(longest, np.float32)
    out = np.empty((counts.shape[0], k), np.float32)
    _each_row(
        counts.indptr,
        counts.indices,
        counts.data,
        spectra,
        totals,
        batches,
        sweeps,
        log_odds,
        own,
        expected,
        out,
    )
    return out
