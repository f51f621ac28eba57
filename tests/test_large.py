"""The routes that only data with more observations than the evidence takes."""

import anndata as ad
import dask
import numpy as np
import pytest
from helpers import blocks, correlations, recovery
from scipy import sparse

import omica
from omica._fit import eigen, whitening
from omica._matrix import base, blocked, memory, sampling, standardized, transform
from omica._matrix.sparse import take_columns
from omica._workers import Workers


@pytest.fixture
def counts(monkeypatch):
    monkeypatch.setattr(sampling, "NESTED_ROWS", 5000)
    for module in (base, blocked, standardized):
        monkeypatch.setattr(module, "SMALL", 0)
    for module in (memory, transform):
        monkeypatch.setattr(module, "KERNEL_FROM", 0)
    return omica.datasets.sparse_counts(12_000, 400, 4, density=0.2)


@pytest.mark.parametrize("n_runs", [1, 10])
def test_scores_of_a_sample_give_the_fit_of_all(counts, monkeypatch, tmp_path, n_runs):
    options = {"n_comps": 4, "n_runs": n_runs, "independent": "var", "n_top_genes": 300}
    counts.write_h5ad(tmp_path / "a.h5ad")
    in_memory, backed = (
        omica.tl.ica(counts, **options, copy=True),
        ad.read_h5ad(tmp_path / "a.h5ad", backed="r"),
    )
    omica.tl.ica(backed, **options)
    monkeypatch.setattr(whitening, "choosing_rows", lambda _: 10**9)
    monkeypatch.setattr(standardized, "SMALL", 1e9)
    exact = omica.tl.ica(counts, **options, copy=True)
    for adata in (in_memory, backed):
        assert recovery(exact.obsm["X_ica"], adata.obsm["X_ica"]).min() > 0.9999
        assert recovery(exact.varm["ICs"], adata.varm["ICs"]).min() > 0.999
        np.testing.assert_allclose(adata.obsm["X_ica"].std(axis=0), 1, atol=1e-3)
        assert list(omica.get.components(adata)["verdict"]) == list(omica.get.components(exact)["verdict"])
        omica.tl.remove_components(adata, 1)


@pytest.mark.parametrize("chunks", [(2500, -1), (-1, 150)])
@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_lazy_sources_are_left_to_the_workers(counts, tmp_path, chunks):
    expected = omica.tl.ica(counts, n_top_genes=300, copy=True)
    adata = ad.AnnData(blocks(counts.X.toarray(), chunks, sparse.csr_matrix), var=counts.var)
    omica.tl.ica(adata, n_top_genes=300, lazy=True)
    assert dask.is_dask_collection(adata.obsm["X_ica"])
    with dask.config.set(scheduler=pytest.fail):
        assert list(omica.get.components(adata)["verdict"][:4]) == ["reliable"] * 4
        assert len(omica.get.top_genes(adata))
    adata.write_zarr(tmp_path / "a.zarr")
    written = ad.read_zarr(tmp_path / "a.zarr")
    assert correlations(written.obsm["X_ica"], expected.obsm["X_ica"]).diagonal()[:4].min() > 0.999
    assert correlations(written.varm["ICs"], expected.varm["ICs"]).diagonal()[:4].min() > 0.99
    with pytest.raises(ValueError, match="needs a Dask array"):
        omica.tl.ica(counts, lazy=True)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_taking_columns_equals_scipy(share):
    rng = np.random.default_rng(0)
    matrix, mask = sparse.csr_array(rng.poisson(0.05, (300, 400)).astype(float)), rng.random(400) < share
    assert (take_columns(matrix, mask, Workers(2)) != matrix[:, np.flatnonzero(mask)]).nnz == 0


def test_looked_up_logs_equal_computed_ones(counts):
    values, factor = counts.X[:500].copy(), np.random.default_rng(0).lognormal(size=500)
    values.data[::7] *= 31.5
    expected = np.log1p(values.toarray() * factor[:, None])
    np.testing.assert_allclose(transform.Transform(None, factor, np.e)(values).toarray(), expected, rtol=1e-6)


def test_an_eigensolver_that_has_not_converged_says_so(monkeypatch):
    monkeypatch.setattr(eigen, "_MAX_STEPS", 3)
    start, spectrum = np.random.default_rng(0).standard_normal((400, 16)), np.linspace(1, 0.5, 400)
    with pytest.raises(ValueError, match="did not converge"):
        eigen.top_eigenpairs(lambda v: spectrum[:, None] * v, start, 20, 1e-8)


def test_usage_after_a_lazy_fit_is_left_to_the_workers_too(counts):
    adata = ad.AnnData(blocks(counts.X.toarray(), (2500, -1), sparse.csr_matrix), var=counts.var)
    omica.tl.ica(adata, 4, lazy=True)
    omica.tl.usage(adata)
    assert dask.is_dask_collection(adata.obsm["X_ica_usage"])
    omica.tl.ica(counts, 4)
    omica.tl.usage(counts)
    np.testing.assert_allclose(omica.get.usage(adata), omica.get.usage(counts), atol=0.01)
