"""Usage: each observation's counts as shares of the programs, by a Poisson model that starts from ICA.

Spectra are learnt on a sample. Every observation then gets its shares from the spectra alone, so new
observations are scored exactly as the fitted ones were.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._assay.unlogged import check_amounts
from .._kernels.poisson import fit_shares, non_negative_solutions, observed_over_expected
from .._matrix import Matrix, as_matrix, as_sparse, take_genes
from .._matrix.base import ByRow
from .._matrix.dask import is_dask
from .._matrix.gpu import is_on_gpu
from .._matrix.sampling import rows_of_every_batch, sample_rows
from .._workers import Workers, slices
from .genes import GeneTable
from .identities import starting_shares

#: The observations that spectra are learnt on: a random sample, and the highest of each program.
_LEARNING_ROWS, _ROWS_PER_PROGRAM = 8000, 50
#: In samples, a program starts as absent below this quantile of its source.
_ABSENT_BELOW = 0.3
#: Steps only multiply, so every gene starts from at least this share of its mean.
_LEAST_RATE = 0.01
#: Steps for cells and for samples. On the few counts of a cell, longer runs only fit noise.
_LEARNING_STEPS = {True: 5, False: 30}
_SCORING_SWEEPS = {True: 3, False: 30}
#: Most programs are absent from a cell, so a share keeps half its size only at three standard errors.
_LOG_ODDS_ABSENT = 4.5
#: A smaller share is less than one count of a usual cell, and is given as 0.
_NEGLIGIBLE = 1e-4
#: In samples, the share that a program has at this quantile counts as part of everyone's baseline.
_BASELINE = 0.1
#: An activity gets counts of a gene outside the fit from this many times the gene's usual rate on.
_BEYOND_USUAL = 4
#: An identity is taken to be pure in those of its cells whose share is above this quantile. A lower one
#: makes shares sharper, but distorts those of cells between two states.
_PURER = 0.8
#: Rounds over the programs, after which non-negative least squares has all but settled.
_SWEEPS = 15
#: So many genes are worth a thread, and their spectra stay in its cache.
_GENES_PER_TASK = 512
#: A batch's factor for a gene is drawn toward 1 as if this many counts had shown that.
_PRIOR_COUNTS = 5


@dataclass(frozen=True)
class Start:
    """The programs that share the counts, as the fit or a projection left them."""

    #: Observations × all programs. It may be a Dask array.
    sources: Any
    #: The positions of those that share the counts.
    chosen: np.ndarray
    variance_ratio: np.ndarray
    cells: bool
    #: Each observation's batch, numbered from 0, if the sources are free of batch effects.
    batches: np.ndarray | None

    @functools.cached_property
    def rows(self) -> np.ndarray:
        """The observations to learn on."""
        n = len(self.sources)
        if n <= _LEARNING_ROWS:
            return np.arange(n)
        if is_dask(self.sources):
            highest = self.sources[:, self.chosen].argtopk(_ROWS_PER_PROGRAM, axis=0).compute()
        else:
            orders = (np.argpartition(self.sources[:, at], -_ROWS_PER_PROGRAM) for at in self.chosen)
            highest = [order[-_ROWS_PER_PROGRAM:].copy() for order in orders]
        if self.batches is None:
            return np.union1d(sample_rows(n, _LEARNING_ROWS), highest)
        return np.union1d(rows_of_every_batch(self.batches, _LEARNING_ROWS), highest)

    @functools.cached_property
    def shares_and_identities(self) -> tuple[np.ndarray, np.ndarray]:
        """The starting shares of the `rows`, and a mask of the programs that may hold what all have."""
        sources = np.asarray(self.sources[self.rows])[:, self.chosen]
        if self.cells:
            shares, is_identity = starting_shares(sources, self.variance_ratio[self.chosen])
            return _shares_of(shares, axis=1), is_identity
        rise = np.maximum(sources - np.quantile(sources, _ABSENT_BELOW, axis=0), 0)
        shares = rise + _LEAST_RATE * rise.mean(axis=0) + 1e-12
        return _shares_of(shares, axis=1), np.ones(len(self.chosen), bool)


def _shares_of(amounts: np.ndarray, axis: int) -> np.ndarray:
    totals = amounts.sum(axis=axis, keepdims=True, dtype=np.float64)
    return np.ascontiguousarray(amounts / np.maximum(totals, 1e-300), np.float32)


def _checked(rows: Any, workers: Workers) -> sparse.csr_array:
    counts = as_sparse(rows, workers).astype(np.float32, copy=False)
    check_amounts(counts.data)
    return counts


def _least_squares_spectra(counts: Matrix, usage: np.ndarray, workers: Workers) -> np.ndarray:
    """Non-negative, with each observation weighed as its depth deserves."""
    shares = _shares_of(usage, axis=1)
    gram = (shares.T @ usage).astype(np.float32)
    targets = counts.transposed_product(np.zeros(counts.shape[1]), shares)

    def of_genes(genes: slice) -> np.ndarray:
        return non_negative_solutions(gram, np.ascontiguousarray(targets[genes], np.float32), _SWEEPS)

    return np.vstack(workers.map(of_genes, slices(len(targets), _GENES_PER_TASK)))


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


def _like_their_cells(usage: np.ndarray, spectra: np.ndarray, is_identity: np.ndarray) -> np.ndarray:
    """Each identity's spectrum becomes the mix of identities that its purer cells have.

    Otherwise a spectrum can lie beyond all real cells, and every cell of a type needs some of another.
    """
    shares = _shares_of(usage[:, is_identity], axis=1)
    largest = shares.argmax(axis=1)
    mixes = np.eye(shares.shape[1], dtype=np.float32)
    for identity in np.unique(largest):
        own = shares[largest == identity]
        mixes[identity] = own[own[:, identity] >= np.quantile(own[:, identity], _PURER)].mean(axis=0)
    moved = spectra.copy()
    moved[:, is_identity] = spectra[:, is_identity] @ mixes.T
    return moved


def _first_spectra(counts: sparse.csr_array, usage: np.ndarray, workers: Workers) -> np.ndarray:
    spectra = _least_squares_spectra(as_matrix(counts, workers), usage, workers)
    return _shares_of(spectra + _LEAST_RATE * spectra.mean(axis=1, keepdims=True), axis=0)


def _batch_factors(counts: sparse.csr_array, start: Start, workers: Workers) -> np.ndarray:
    """Batches × genes: how many times as many counts a batch has as its programs explain.

    `counts` are those of the start's rows.
    """
    assert start.batches is not None
    batches = start.batches[start.rows]
    in_batch = sparse.csr_array((np.ones(len(batches), np.float32), (batches, np.arange(len(batches)))))
    usage = start.shares_and_identities[0] * counts.sum(axis=1)[:, None]
    observed = (in_batch @ counts).toarray()
    factors = np.ones(observed.shape, np.float32)
    # A batch's mix of types is no batch effect, so the spectra and the factors are found in turn.
    for _ in range(_LEARNING_STEPS[True]):
        corrected = _without_batches(counts, factors, batches)
        expected = (in_batch @ usage) @ _first_spectra(corrected, usage, workers).T
        expected *= observed.sum(axis=0) / np.maximum(expected.sum(axis=0), 1e-30)
        factors = (observed + _PRIOR_COUNTS) / (expected + _PRIOR_COUNTS)
    return factors


def _without_batches(counts: sparse.csr_array, factors: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    of_each_value = factors[np.repeat(batches, np.diff(counts.indptr)), counts.indices]
    return sparse.csr_array((counts.data / of_each_value, counts.indices, counts.indptr), counts.shape)


def _of_all_genes(counts: Matrix, usage: np.ndarray, is_identity: np.ndarray, workers: Workers) -> np.ndarray:
    """Spectra for this usage. An activity keeps of a gene only what is well beyond the usual."""
    spectra = _least_squares_spectra(counts, usage, workers)
    weights = _shares_of(usage.sum(axis=0), axis=0)
    usual = spectra @ weights
    spectra[:, ~is_identity] = np.maximum(spectra[:, ~is_identity] - _BEYOND_USUAL * usual[:, None], 0)
    # The identities take what the activities gave up.
    left = usual - spectra[:, ~is_identity] @ weights[~is_identity]
    held = spectra[:, is_identity] @ weights[is_identity]
    spectra[:, is_identity] *= np.divide(left, held, out=np.ones_like(left), where=held > 0)[:, None]
    return spectra


def learn_spectra(amounts: Matrix, genes: GeneTable, start: Start, workers: Workers) -> GeneTable:
    """The `genes` with spectra, which sum to 1 for each chosen program. The steps use the fitted genes."""
    fitted = genes.fitted
    all_counts = _checked(amounts.rows(start.rows), workers)
    every_gene = as_matrix(all_counts, workers)
    counts = take_genes(all_counts, fitted, workers)
    if start.batches is not None:
        counts = _without_batches(counts, _batch_factors(counts, start, workers), start.batches[start.rows])
    shares, is_identity = start.shares_and_identities
    usage = shares * counts.sum(axis=1)[:, None]
    spectra = _first_spectra(counts, usage, workers)
    for _ in range(_LEARNING_STEPS[start.cells]):
        usage, spectra = poisson_step(counts, usage, spectra, workers)
    whole = np.empty_like(spectra) if fitted.all() else _of_all_genes(every_gene, usage, is_identity, workers)
    whole[fitted] = spectra
    if start.cells:
        whole = _like_their_cells(usage, whole, is_identity)
    else:
        whole = _with_baseline(usage, whole)
    of_all_programs = np.zeros(genes.signatures.shape, np.float32)
    of_all_programs[:, start.chosen] = _shares_of(whole, axis=0)
    return replace(genes, spectra=of_all_programs, count_std=np.sqrt(every_gene.moments().variance))


def _shares_of_rows(
    rows: Any, spectra: np.ndarray, used: np.ndarray, totals: np.ndarray, batches: ByRow, cells: bool
) -> np.ndarray:
    steps = spectra, totals, batches.values, _SCORING_SWEEPS[cells], _LOG_ODDS_ABSENT if cells else -np.inf
    if is_on_gpu(rows):
        from .._kernels import poisson_gpu

        check_amounts(rows)
        found = poisson_gpu.fit_shares(rows, *steps)
    else:
        found = fit_shares(_checked(rows, Workers()), *steps)
    found[found < _NEGLIGIBLE * found.sum(axis=1, keepdims=True)] = 0
    shares = np.zeros_like(found, shape=(len(found), len(used)))
    shares[:, used] = found / found.sum(axis=1, keepdims=True)
    return shares


def score_usage(
    amounts: Matrix,
    spectra: np.ndarray,
    cells: bool,
    yields: np.ndarray | None = None,
    batches: np.ndarray | None = None,
    lazy: bool = False,
) -> Any:
    """Shares of each observation's whole library. `spectra` has the rows of the genes in `amounts`.

    A program whose spectrum is empty gets 0. `yields` are those of the `batches`, by program.
    """
    used = spectra.sum(axis=0) > 0
    spectra = np.ascontiguousarray(spectra[:, used], np.float32)
    if yields is None or batches is None:
        yields = np.ones((1, len(used)))
        batches = np.zeros(amounts.shape[0], np.int32)
    totals = np.ascontiguousarray(yields[:, used] * spectra.sum(axis=0, dtype=np.float64), np.float32)
    arguments = spectra, used, totals, ByRow(batches.astype(np.int32, copy=False)), cells
    if lazy:
        return amounts.lazy_map_rows(_shares_of_rows, len(used), *arguments)
    return amounts.map_rows(_shares_of_rows, *arguments)


def batch_yields(amounts: Matrix, spectra: np.ndarray, start: Start, workers: Workers) -> np.ndarray:
    """Batches × programs: how many times the usual counts a program yields in each batch of the `start`.

    That is all that the shares need of a batch's factors, since a gene's factor is the same for all programs.
    """
    if start.batches is None:
        return np.ones((1, spectra.shape[1]))
    factors = _batch_factors(_checked(amounts.rows(start.rows), workers), start, workers)
    usual = spectra.sum(axis=0, dtype=np.float64)
    return np.divide(factors @ spectra, usual, out=np.ones((len(factors), len(usual))), where=usual > 0)


def usage_of(
    amounts: Matrix, spectra: np.ndarray, start: Start, yields: np.ndarray, batches: np.ndarray | None
) -> Any:
    """`score_usage` for the programs that the `start` has chosen."""
    spectra = spectra * np.isin(np.arange(spectra.shape[1]), start.chosen)
    return score_usage(amounts, spectra, start.cells, yields, batches, is_dask(start.sources))
