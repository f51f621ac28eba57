import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from helpers import STORAGE, fit, planted, recovery
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import omica
from omica._fit import whitening
from omica._fit.eigen import top_eigenpairs
from omica._matrix import as_matrix, standardized
from omica._matrix.standardized import standardize
from omica._workers import start_workers


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("shape", [(900, 40), (900, 300), (30, 700), (250, 700)])
@pytest.mark.parametrize(("side", "scale"), [("obs", False), ("obs", True), ("var", False)])
def test_equals_the_svd(storage, shape, side, scale):
    values = np.maximum(planted(*shape, noise=2)[0], 0)
    with start_workers(2) as workers:
        data = standardize(as_matrix(STORAGE[storage](values), workers), workers)
        if scale:
            data = replace(data, scale=np.where(data.varies, values.std(axis=0), 1))
        found = whitening.whiten(data, 7, side)
    values = values[:, values.std(axis=0) > 0]
    centred = (values - values.mean(axis=0)) / (values.std(axis=0) if scale else 1)
    if side == "var":
        centred -= centred.mean(axis=1, keepdims=True)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    np.testing.assert_allclose(found.variances, spread[:7] ** 2 / shape[0], rtol=1e-8)
    np.testing.assert_allclose(np.abs(found.scores), np.abs(left[:, :7]) * np.sqrt(shape[0]), atol=1e-3)
    np.testing.assert_allclose(found.z.T @ found.z / len(found.z), np.eye(7), atol=1e-10)


@pytest.mark.parametrize(
    "spectrum", [np.linspace(1, 0.5, 400), np.r_[[5.0] * 12, [0] * 388], 0.8 ** np.arange(400)]
)
def test_lanczos_on_flat_tied_and_steep_spectra(spectrum):
    start = np.random.default_rng(0).standard_normal((400, 16))
    values, vectors = top_eigenpairs(lambda v: spectrum[:, None] * v, start, 20, 1e-8)
    np.testing.assert_allclose(values, spectrum[:20], atol=1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-10)


@pytest.mark.parametrize("storage", ["dense", "csr"])
@pytest.mark.parametrize("change", ["none", "offset", "tiny", "huge", "outlier"])
def test_the_float32_route_for_large_data_agrees_with_float64(monkeypatch, storage, change):
    values = planted(12_000, 150, noise=2)[0]
    values[0] *= 1e6 if change == "outlier" else 1
    values = values * {"tiny": 1e-12, "huge": 1e12}.get(change, 1) + 1e4 * (change == "offset")
    values, k = values.astype(np.float32), 4 + (change == "outlier")
    exact = fit(values, k, n_runs=1)
    monkeypatch.setattr(standardized, "SMALL", 0)
    found = fit(STORAGE[storage](values), k, n_runs=1)
    assert recovery(exact.obsm["X_ica"], found.obsm["X_ica"]).min() > 0.9999


@pytest.mark.parametrize("shape", [(20_000, 6000), (1000, 60_000)])
def test_sparse_input_is_never_dense_nor_genes_by_genes(shape):
    adata = omica.datasets.sparse_counts(*shape, 3, density=0.01)
    adata.X = sparse.csr_matrix(adata.X.log1p())
    tracemalloc.start()
    omica.tl.ica(adata, 3, scale=True, n_runs=1, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * min(shape[0] * shape[1], shape[1] ** 2)


def test_memory_does_not_grow_with_the_iterations():
    values = np.random.default_rng(0).standard_normal((20_000, 48), np.float32)

    def peak(max_iter):
        tracemalloc.start()
        with pytest.warns(ConvergenceWarning):
            fit(values, 48, n_runs=2, n_jobs=2, tol=1e-30, max_iter=max_iter)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(12)
    assert peak(200)[0] < 1.3 * peak(12)[0]
