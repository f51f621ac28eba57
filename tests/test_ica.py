import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import PROCESSES, STORAGE, correlations, fit, planted, recovery, wide
from scipy import stats

import omica


@pytest.mark.parametrize("seed", range(3))
def test_three_processes_come_back_where_pca_mixes_them(seed):
    adata = omica.datasets.three_processes(random_state=seed)
    omica.tl.ica(adata, 3, n_runs=1)
    assert correlations(adata.obs[PROCESSES], adata.obsm["X_ica"]).max(axis=1).min() >= 0.98
    assert recovery(adata.varm["true_signatures"], adata.varm["ICs"]).min() > 0.97
    assert recovery(adata.obs[PROCESSES], sc.pp.pca(adata.X, 3)).max() < 0.95


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("side", ["obs", "var"])
def test_both_sides_fill_the_slots_with_one_meaning(scale, side):
    values = planted()[0] if side == "obs" else wide()[0]
    adata = fit(values, 4, scale=scale, independent=side)
    sources, signatures, table = adata.obsm["X_ica"], adata.varm["ICs"], omica.get.components(adata)
    standard = (values - values.mean(axis=0)) / (values.std(axis=0) if scale else 1)
    np.testing.assert_allclose(sources.std(axis=0), 1)
    np.testing.assert_allclose(standard @ adata.varm["ica_unmixing"], sources, atol=1e-8)
    np.testing.assert_allclose(
        (values - adata.var["ica_mean"].values) / adata.var["ica_scale"].values, standard
    )
    explained = 1 - ((standard - sources @ signatures.T) ** 2).sum() / (standard**2).sum()
    assert table["variance_ratio"].sum() == pytest.approx(explained)
    assert explained > 0.9
    assert table["variance_ratio"].is_monotonic_decreasing
    np.testing.assert_allclose(table["skewness"], stats.skew(sources), atol=1e-8)
    np.testing.assert_allclose(table["kurtosis"], stats.kurtosis(sources), atol=1e-8)
    np.testing.assert_allclose(table["signature_kurtosis"], stats.kurtosis(signatures), atol=1e-8)
    np.testing.assert_allclose(
        table["negentropy"], (np.log(np.cosh(sources)).mean(0) - 0.3745672) ** 2, atol=1e-7
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_half_on_program_points_up(seed):
    rng = np.random.default_rng(seed)
    on = np.arange(600) < 330
    values = planted(600, 200, 2, seed)[0] + np.outer(on, 4.0 * (np.arange(200) < 15))
    for side, least in {"obs": 0.98, "var": 0.9}.items():
        sources = fit(values, 3, independent=side, random_state=rng).obsm["X_ica"]
        assert correlations(on[:, None], sources).max() > least


@pytest.mark.parametrize("side", ["obs", "var"])
def test_same_seed_same_bits_whatever_the_threads(side):
    values = (planted(9000, 150)[0] if side == "obs" else wide()[0]).astype(np.float32)
    first, *others = (fit(values, 6, independent=side, n_jobs=n_jobs) for n_jobs in (1, 1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.obsm["X_ica"], first.obsm["X_ica"])
        np.testing.assert_array_equal(other.varm["ICs"], first.varm["ICs"])


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("side", ["obs", "var"])
def test_gene_order_and_storage_change_nothing(storage, side):
    values = planted(p=200)[0] if side == "obs" else wide()[0]
    order = np.random.default_rng(0).permutation(values.shape[1])
    first = fit(values, 4, independent=side, n_runs=1)
    other = fit(STORAGE[storage](values[:, order]), 4, independent=side, n_runs=1)
    np.testing.assert_allclose(other.obsm["X_ica"], first.obsm["X_ica"], atol=1e-6)
    np.testing.assert_allclose(other.varm["ICs"], first.varm["ICs"][order], atol=1e-6)


@pytest.mark.parametrize("random_state", [0, None])
def test_input_and_global_random_state_stay_untouched(random_state):
    adata = ad.AnnData(planted()[0])
    values, state = adata.X.copy(), repr(np.random.get_state())  # noqa: NPY002
    assert omica.tl.ica(adata, scale=True, random_state=random_state) is None
    np.testing.assert_array_equal(adata.X, values)
    assert repr(np.random.get_state()) == state  # noqa: NPY002
    again = fit(values, scale=True, random_state=adata.uns["ica"]["params"]["random_state"])
    np.testing.assert_array_equal(again.obsm["X_ica"], adata.obsm["X_ica"])


def test_layer_mask_and_key_added():
    values, mask = planted()[0], np.arange(60) % 3 > 0
    adata = ad.AnnData(np.zeros_like(values), layers={"log": values})
    adata.var["highly_variable"] = mask
    omica.tl.ica(adata, 4, layer="log", key_added="mine", extend_signatures=False)
    np.testing.assert_allclose(adata.obsm["mine"], fit(values[:, mask], 4).obsm["X_ica"], atol=1e-9)
    assert not adata.varm["mine"][~mask].any()
    assert adata.uns["mine"]["params"]["mask_var"] == "highly_variable"
    assert set(omica.get.top_genes(adata, n_genes=None, key="mine")["gene"]) == set(adata.var_names[mask])
    with pytest.raises(KeyError, match="key='mine'"):
        omica.get.sources(adata)
    omica.tl.ica(adata, 4, layer="log", mask_var=None)
    assert adata.varm["ICs"].all()


@pytest.mark.filterwarnings("error")
def test_a_view_gets_the_result_and_its_parent_does_not(fitted):
    before = fitted.copy()
    view = fitted[:300]
    omica.tl.ica(view, 2)
    assert view.obsm["X_ica"].shape == (300, 2)
    assert len(omica.get.components(view)) == 2
    np.testing.assert_array_equal(fitted.obsm["X_ica"], before.obsm["X_ica"])
    pd.testing.assert_frame_equal(fitted.var, before.var)
    pd.testing.assert_frame_equal(omica.get.components(fitted), omica.get.components(before))


@pytest.mark.parametrize("key_added", [None, "ica", "X_ica"])
def test_a_refit_leaves_nothing_behind(fitted, key_added):
    omica.tl.keep_reliable(fitted)
    fresh = omica.datasets.three_processes(600, 200)
    for adata in (fitted, fresh):
        omica.tl.ica(adata, 2, key_added=key_added)
    for slot in ("obsm", "varm", "uns", "var"):
        assert set(getattr(fitted, slot)) == set(getattr(fresh, slot))


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize("options", [{}, {"w_init": np.eye(3), "algorithm": "deflation"}])
def test_result_survives_saving(fitted, tmp_path, suffix, options):
    omica.tl.ica(fitted, **options)
    omica.tl.scan_n_comps(fitted, [2, 3])
    getattr(fitted, f"write_{suffix}")(tmp_path / f"a.{suffix}")
    loaded = getattr(ad, f"read_{suffix}")(tmp_path / f"a.{suffix}")
    for name in ("sources", "signatures", "components", "top_genes", "trace", "scan", "scan_components"):
        read = getattr(omica.get, name)
        assert read(loaded).to_csv() == read(fitted).to_csv()


def test_result_works_in_scanpy(fitted):
    sc.pp.neighbors(fitted, use_rep=omica.tl.keep_reliable(fitted), method="gauss")
    sc.pp.neighbors(fitted, use_rep="X_ica", method="gauss")
    cells, neighbours = fitted.obsp["distances"].nonzero()
    cycling = fitted.obs["cell_cycle"].to_numpy()
    assert (cycling[cells] == cycling[neighbours]).mean() > 0.99
    points = sc.pl.embedding(fitted, basis="ica", show=False).collections[0].get_offsets()
    np.testing.assert_allclose(points, fitted.obsm["X_ica"][:, :2])


def test_top_genes_are_the_markers(fitted):
    top = omica.get.top_genes(fitted, n_genes=5, direction="up")
    processes = fitted.var.loc[top["gene"], "marker_of"].to_numpy().reshape(3, 5)
    assert sorted(set(row).pop() for row in processes if len(set(row)) == 1) == sorted(PROCESSES)
    assert top["rank"].tolist() == [1, 2, 3, 4, 5] * 3


def test_a_newer_format_is_refused(fitted):
    fitted.uns["ica"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        omica.get.sources(fitted)
