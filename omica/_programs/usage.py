"""Usage: each observation's counts as shares of the programs, by a Poisson model that starts from ICA.

Spectra are learnt on a sample. Every observation then gets its shares from the spectra alone, so new
observations are scored exactly as the fitted ones were.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.poisson import fit_shares, observed_over_expected
from .._matrix import Matrix, as_matrix, take_genes
from .._matrix.dask import is_dask
from .._matrix.sampling import sample_rows
from .._workers import Workers, slices
from .genes import GeneTable

#: The observations that spectra are learnt on: a random sample, and the highest of each program.
_LEARNING_ROWS, _ROWS_PER_PROGRAM = 8000, 50
#: A program starts as absent below this quantile of its source, and rises above it with this power.
_ABSENT_BELOW, _POWER = 0.3, 1.5
#: Steps only multiply, so every share and every gene starts from at least this share of its mean.
_LEAST_SHARE, _LEAST_RATE = 0.05, 0.01
#: Steps for cells and for samples. On the few counts of a cell, longer runs only fit noise.
_LEARNING_STEPS = {True: 5, False: 30}
_SCORING_STEPS = {True: 14, False: 100}
#: A share fades to zero below this part of an even share.
_NEGLIGIBLE = {True: 0.06, False: 0.01}
#: The share that a program has at this quantile counts as part of every observation's baseline.
_BASELINE = 0.1
#: Rounds over the programs, after which non-negative least squares has all but settled.
_SWEEPS = 15


def _shares_of(amounts: np.ndarray, axis: int) -> np.ndarray:
    totals = amounts.sum(axis=axis, keepdims=True, dtype=np.float64)
    return np.ascontiguousarray(amounts / np.maximum(totals, 1e-300), np.float32)


def _checked(rows: Any) -> sparse.csr_array:
    counts = sparse.csr_array(rows, dtype=np.float32)
    if counts.nnz and not (counts.data.min() >= 0 and np.isfinite(counts.data.max())):
        raise ValueError("Some values are negative, missing or infinite. Pass the layer= that holds counts.")
    return counts


def _learning_rows(sources: Any) -> np.ndarray:
    n = len(sources)
    if n <= _LEARNING_ROWS:
        return np.arange(n)
    if is_dask(sources):
        highest = sources.argtopk(_ROWS_PER_PROGRAM, axis=0).compute()
    else:
        highest = [np.argpartition(source, -_ROWS_PER_PROGRAM)[-_ROWS_PER_PROGRAM:] for source in sources.T]
    return np.union1d(sample_rows(n, _LEARNING_ROWS), highest)


def _starting_shares(sources: np.ndarray) -> np.ndarray:
    rise = np.maximum(sources - np.quantile(sources, _ABSENT_BELOW, axis=0), 0) ** _POWER
    return _shares_of(rise + _LEAST_SHARE * rise.mean(axis=0) + 1e-12, axis=1)


def _least_squares_spectra(counts: Matrix, usage: np.ndarray) -> np.ndarray:
    """Non-negative, with each observation weighed as its depth deserves."""
    shares = _shares_of(usage, axis=1)
    gram = shares.T @ usage
    targets = counts.transposed_product(np.zeros(counts.shape[1]), shares).T
    spectra = np.zeros(targets.shape, np.float32)
    for _ in range(_SWEEPS):
        for program, row in enumerate(gram):
            change = (targets[program] - row @ spectra) / max(row[program], 1e-30)
            spectra[program] = np.maximum(spectra[program] + change, 0)
    return spectra.T


def _ratios(counts: sparse.csr_array, usage: np.ndarray, spectra: np.ndarray, workers: Workers) -> Matrix:
    out = np.empty_like(counts.data)

    def of_rows(rows: slice) -> None:
        indptr = counts.indptr[rows.start : rows.stop + 1]
        observed_over_expected(indptr, counts.indices, counts.data, usage[rows], spectra, out)

    workers.map(of_rows, slices(counts.shape[0], 512))
    return as_matrix(sparse.csr_array((out, counts.indices, counts.indptr), counts.shape), workers)


def poisson_step(
    counts: sparse.csr_array, usage: np.ndarray, spectra: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Each count is divided among the programs that expect it, and those parts are summed both ways."""
    ratios = _ratios(counts, usage, spectra, workers)
    origin = np.zeros(len(spectra))
    by_observation = usage * ratios.product(origin, spectra)
    by_gene = spectra * ratios.transposed_product(origin, usage)
    return by_observation.astype(np.float32), _shares_of(by_gene, axis=0)


def _with_baseline(usage: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The same model, with the shares that nearly all observations have moved into every spectrum.

    A spectrum is then that of a real observation, and a program that is absent has a share of 0.
    """
    baseline = np.quantile(_shares_of(usage, axis=1), _BASELINE, axis=0)
    return (1 - baseline.sum()) * spectra + (spectra @ baseline)[:, None]


def learn_spectra(
    amounts: Matrix, genes: GeneTable, sources: Any, cells: bool, workers: Workers
) -> GeneTable:
    """The `genes` with spectra, whose columns sum to 1. The steps rest on the fitted genes."""
    fitted = genes.fitted
    rows = _learning_rows(sources)
    all_counts = _checked(amounts.rows(rows))
    counts = take_genes(all_counts, fitted, workers)
    usage = _starting_shares(np.asarray(sources[rows])) * counts.sum(axis=1)[:, None]
    spectra = _least_squares_spectra(as_matrix(counts, workers), usage)
    spectra = _shares_of(spectra + _LEAST_RATE * spectra.mean(axis=1, keepdims=True), axis=0)
    for _ in range(_LEARNING_STEPS[cells]):
        usage, spectra = poisson_step(counts, usage, spectra, workers)
    every_gene = as_matrix(all_counts, workers)
    whole = np.empty_like(spectra) if fitted.all() else _least_squares_spectra(every_gene, usage)
    whole[fitted] = spectra
    whole = _with_baseline(usage, whole)
    return replace(genes, spectra=_shares_of(whole, axis=0), count_std=np.sqrt(every_gene.moments().variance))


def _shares_of_rows(rows: Any, spectra: np.ndarray, covered: np.ndarray, cells: bool) -> np.ndarray:
    counts = _checked(rows)
    k = spectra.shape[1]
    out = np.empty((counts.shape[0], k), np.float32)
    longest = int(np.diff(counts.indptr).max(initial=0))
    fit_shares(
        counts.indptr,
        counts.indices,
        counts.data,
        spectra,
        longest,
        _SCORING_STEPS[cells],
        _NEGLIGIBLE[cells] / k,
        out,
    )
    out /= covered
    return out / out.sum(axis=1, keepdims=True)


def score_usage(amounts: Matrix, spectra: np.ndarray, cells: bool, lazy: bool = False) -> Any:
    """Shares of each observation's whole library. `spectra` has the rows of the genes in `amounts`."""
    covered = spectra.sum(axis=0, dtype=np.float64)
    arguments = _shares_of(spectra, axis=0), np.where(covered > 0, covered, np.inf).astype(np.float32), cells
    if lazy:
        return amounts.lazy_map_rows(_shares_of_rows, spectra.shape[1], *arguments)
    return amounts.map_rows(_shares_of_rows, *arguments)
