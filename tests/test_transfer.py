"""Projecting, removing and matching components."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from helpers import STORAGE, correlations, fit, planted, recovery, snapshot, wide
from scipy import sparse

import omica


def unfitted(adata):
    return ad.AnnData(adata.X.copy(), var=adata.var[[]])


@pytest.mark.parametrize("side", ["obs", "var"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("storage", ["dense", "csr"])
def test_projecting_the_training_data_returns_its_sources(side, scale, storage):
    values = STORAGE[storage](planted()[0] if side == "obs" else wide()[0])
    reference = fit(values, 4, independent=side, scale=scale, mask_var=np.arange(values.shape[1]) > 4)
    new = omica.tl.project(unfitted(reference)[:, ::-1], reference, copy=True)
    np.testing.assert_allclose(new.obsm["X_ica"], reference.obsm["X_ica"], atol=1e-8)
    assert new.uns["ica"]["projected"]
    assert omica.get.top_genes(new).equals(omica.get.top_genes(reference))
    one = omica.tl.project(unfitted(reference)[:1], reference, copy=True)
    np.testing.assert_allclose(one.obsm["X_ica"], reference.obsm["X_ica"][:1], atol=1e-8)


@pytest.mark.parametrize("subset", ["new", "reference"])
def test_held_out_cells_with_shuffled_and_missing_genes(subset, tmp_path):
    values, sources = planted(1600, 200)
    reference, new = fit(values[:1000]), ad.AnnData(values[1000:])
    omica.tl.correlate(reference, "0")
    genes = np.random.default_rng(0).permutation(200)[:160]
    new, reference = (new[:, genes].copy(), reference) if subset == "new" else (new, reference[:, genes])
    omica.tl.project(new, reference)
    assert recovery(sources[1000:], new.obsm["X_ica"]).min() >= 0.97
    np.testing.assert_allclose(new.obsm["X_ica"].std(axis=0), 1, atol=0.2)
    new.write_h5ad(tmp_path / "a.h5ad")
    assert ad.read_h5ad(tmp_path / "a.h5ad").uns["ica"]["projection"]["n_missing_genes"] == 40
    assert not omica.get.has(new, "correlations")


def renamed(adata, names):
    adata.var_names = names
    return adata


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_a_second_probe_of_a_gene_does_not_stop_a_projection(fitted):
    twice = unfitted(fitted)[:, [*range(200), 0, 1]].copy()
    omica.tl.project(twice, fitted)
    assert correlations(twice.obsm["X_ica"], fitted.obsm["X_ica"]).diagonal().min() > 0.999


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a[:, :10].copy(), "Only 10 of the 200"),
        (lambda a: renamed(a, "other_" + a.var_names), "Only 0"),
        (lambda a: ad.AnnData(np.round(2**a.X), var=a.var), "raw counts"),
        (lambda a: ad.AnnData(2**a.X, var=a.var), "other units"),
        (lambda a: sc.pp.scale(a, copy=True), "other units"),
        (lambda a: ad.AnnData(a.X * np.nan, var=a.var), "no value at all"),
    ],
)
def test_projection_refuses(fitted, change, message):
    new = change(unfitted(fitted))
    before = snapshot(new)
    with pytest.raises(ValueError, match=message):
        omica.tl.project(new, fitted)
    assert snapshot(new) == before


def test_projection_refuses_when_a_component_loses_its_genes():
    values, _ = planted(p=200)
    values[:, :10] += 5 * np.random.default_rng(1).exponential(size=(800, 1))
    reference = fit(values, 5)
    lost = omica.get.signatures(reference)[:10].mean().idxmax()
    with pytest.raises(ValueError, match=rf"carry most of .*{lost}"):
        omica.tl.project(ad.AnnData(values)[:, 10:], reference)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("scale", [False, True])
def test_removal_takes_just_that_component_from_every_gene(storage, scale):
    values, _ = planted()
    adata = fit(STORAGE[storage](values), 4, scale=scale, mask_var=np.arange(60) < 40)
    omica.tl.remove_components(adata, "IC2")
    source = adata.obsm["X_ica"][:, 1]
    np.testing.assert_allclose(
        adata.layers["ica_removed"], values - np.outer(source, source @ values / 800), atol=1e-8
    )
    omica.tl.remove_components(adata, [])
    np.testing.assert_array_equal(adata.layers["ica_removed"], values)


def test_removal_across_genes_and_after_projection():
    values, _ = wide()
    reference = fit(values, 4)
    new = omica.tl.project(unfitted(reference), reference, copy=True)
    expected = values - reference.obsm["X_ica"][:, [0, 2]] @ reference.varm["ICs"][:, [0, 2]].T
    for adata in (reference, new):
        np.testing.assert_allclose(
            omica.tl.remove_components(adata, [1, 3], copy=True).layers["ica_removed"], expected
        )


@pytest.mark.parametrize("change", [lambda a: sc.pp.scale(a, copy=True), lambda a: a[:, 20:].copy()])
def test_removal_refuses_changed_data(fitted, change):
    with pytest.raises(ValueError, match="no longer gives the stored sources"):
        omica.tl.remove_components(change(fitted), "IC1")


def test_removal_refuses_a_result_that_cannot_fit():
    huge = sparse.hstack([planted(1000)[0], sparse.csr_array((1000, 500_000))], format="csr")
    huge.resize((400_000, 500_060))
    adata = fit(huge, 2, mask_var=np.arange(500_060) < 60, n_runs=1)
    with pytest.raises(ValueError, match=r"needs 1600\.2 GB.*fewer genes"):
        omica.tl.remove_components(adata, "IC1")


def test_matching_uses_shared_genes_and_reciprocal_hits():
    values, _ = planted(1600, 200)
    first = fit(values[:800], 4, mask_var=np.arange(200) < 150, extend_signatures=False)
    second = fit(values[800:], 3, mask_var=np.arange(200) >= 30, scale=True, extend_signatures=False)
    r = correlations(
        first.varm["ICs"][30:150], (second.varm["ICs"] * values[800:].std(axis=0)[:, None])[30:150]
    )
    pairs = omica.tl.match_components(first, second[:, ::-1], all_pairs=True)
    np.testing.assert_allclose(pairs["correlation"], r.ravel())
    best = omica.tl.match_components(first, second)
    assert best["other_component"].tolist() == [f"IC{at + 1}" for at in np.abs(r).argmax(axis=1)]
    assert best["reciprocal"].sum() == 3
    assert (best.loc[best["reciprocal"], "pval_adj"] < 1e-10).all()
    assert set(best["n_genes"]) == {120}
    shuffled = renamed(second, np.random.default_rng(0).permutation(second.var_names))
    assert not omica.tl.match_components(first, shuffled)["reciprocal"].any()
    with pytest.raises(ValueError, match="share only 0 genes"):
        omica.tl.match_components(first, renamed(second, "x" + second.var_names))
