"""The biology that the default call finds."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import best_auroc, correlations, dense, fit, mixed, recovery, textbook_change, wide
from programs import programs
from scipy import sparse
from sklearn.metrics import average_precision_score

import omica

HALLMARK = "h.all.v7.0.symbols.gmt"


def best_component(adata, group):
    sources = omica.get.sources(adata)
    return max(sources, key=lambda name: best_auroc(group, sources[[name]]))


def test_planted_programs_and_their_genes_come_back():
    found = []
    for seed, strength in [(0, 1), (2, 0.3), (1, 0)]:
        adata = omica.tl.ica(programs(seed, strength), copy=True)
        r, modules = (
            correlations(adata.obsm["usage"], adata.obsm["X_ica"]),
            omica.get.modules(adata, direction="up"),
        )
        for member, row in zip(adata.varm["member"].T, r, strict=True):
            name = f"IC{row.argmax() + 1}"
            z = (
                omica.get.top_genes(adata, name, None)
                .set_index("gene")["z"]
                .reindex(adata.var_names)
                .fillna(0)
            )
            module = adata.var_names.isin(modules.query("component == @name")["gene"])
            found.append(
                [row.max(), average_precision_score(member, z), member[module].mean(), module[member].mean()]
            )
    assert (np.mean(found, axis=0) >= [0.87, 0.88, 0.85, 0.7]).all()


@pytest.fixture(scope="module")
def cells():
    return omica.tl.ica(programs(n=1200, p=2500, types=4, activities=1), copy=True)


def test_every_type_gets_a_program_although_they_add_up_to_one(cells):
    assert recovery(cells.obsm["usage"][:, :4], omica.get.sources(cells, "reliable")).min() > 0.9


def test_programs_fill_the_slots_with_the_same_meaning(cells):
    prepared = dense(omica.pp.apply_preparation(cells, copy=True).X).astype(float)
    known, fitted = cells.var["ica_estimated"].to_numpy(), cells.var["ica_fitted"].to_numpy()
    standard = ((prepared - cells.var["ica_mean"].values) / cells.var["ica_scale"].values)[:, known]
    sources = cells.obsm["X_ica"].astype(float)
    assert known.sum() > fitted.sum() == 2000
    np.testing.assert_allclose(sources.std(axis=0), 1, atol=1e-4)
    np.testing.assert_allclose(standard @ cells.varm["ica_unmixing"][known], sources, atol=1e-3)
    np.testing.assert_allclose(np.linalg.lstsq(sources, standard)[0].T, cells.varm["ICs"][known], atol=1e-3)
    residual = (standard - sources @ cells.varm["ICs"][known].T)[:, fitted[known]]
    explained = 1 - (residual**2).sum() / (standard[:, fitted[known]] ** 2).sum()
    assert omica.get.components(cells)["variance_ratio"].sum() == pytest.approx(explained, rel=1e-3)


@pytest.mark.parametrize("n_runs", [1, 10])
@pytest.mark.parametrize("side", ["obs", "var"])
def test_the_correlation_is_pearsons(cells, side, n_runs):
    adata = omica.tl.ica(cells, 5, independent=side, n_runs=n_runs, copy=True)
    top = omica.get.top_genes(adata, 2, by="correlation")
    values = dense(omica.pp.apply_preparation(adata, copy=True)[:, top["gene"]].X)
    np.testing.assert_allclose(top["correlation"], correlations(values, adata.obsm["X_ica"])[:, 1], atol=2e-3)
    assert top["correlation"].abs().is_monotonic_decreasing


def test_one_run_across_genes_is_a_fixed_point(cells):
    adata = omica.tl.ica(cells, 5, n_runs=1, copy=True)
    signatures = adata.varm["ICs"][adata.var["ica_fitted"]]
    assert textbook_change(signatures / signatures.std(axis=0)) < 1e-4


@pytest.mark.parametrize("noted", [True, False])
def test_cells_that_went_through_scale(cells, noted):
    adata = omica.pp.apply_preparation(cells, copy=True)[:, cells.var["ica_fitted"]].copy()
    sc.pp.scale(adata, max_value=10)
    adata.var = adata.var if noted else adata.var[[]]
    omica.tl.ica(adata)
    assert recovery(cells.obsm["usage"], omica.get.sources(adata, "reliable")).mean() > 0.9


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("n", [40, 499, 500, 1500])
def test_the_side_follows_the_loadings_and_not_the_shape(n, scale):
    rng = np.random.default_rng(n)
    sparse_loadings = rng.normal(size=(4, 1000)) * (rng.random((4, 1000)) < 0.1)
    values = rng.laplace(size=(n, 4)) @ sparse_loadings + rng.normal(size=(n, 1000))
    assert fit(values, 4, scale=scale, n_runs=1).uns["ica"]["params"]["independent"] == "var"
    if n > 40:
        even = mixed(rng.laplace(size=(n, 4)), 1000, rng)
        assert fit(even, 4, scale=scale, n_runs=1).uns["ica"]["params"]["independent"] == "obs"


def test_genes_of_unequal_size_do_not_pass_for_programs():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(1500, 4))
    counts = rng.poisson(np.exp(rng.normal(-2, 1.3, 1500) + sources @ rng.normal(0, 0.15, (4, 1500))))
    assert recovery(sources, fit(sparse.csr_matrix(counts)).obsm["X_ica"]).min() > 0.9


@pytest.mark.parametrize("k", [4, 15, 30])
def test_surplus_components_leave_a_contrast_whole(real, k):
    adata = real("kang_ifnb")
    omica.tl.ica(adata, 2 * k, independent="obs", scale=False)
    assert best_auroc(adata.obs["condition"] == "STIM", adata.obsm["X_ica"], either_sign=True) > 0.98


def test_a_contrast_with_subgroups_survives_across_observations():
    rng = np.random.default_rng(0)
    subgroup = rng.integers(12, size=1500)
    values = mixed(np.c_[8 * (subgroup < 6), 2 * np.eye(12)[subgroup]], 300, rng)
    assert recovery((subgroup < 6)[:, None], fit(values, 25, independent="obs").obsm["X_ica"]) > 0.97


def test_repeated_samples_give_the_same_number():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 59)) * 0.93 ** np.arange(59) @ rng.laplace(size=(59, 2000))
    once, twice = (fit(x, n_runs=1).obsm["X_ica"].shape[1] for x in (values, np.r_[values, values]))
    assert once == twice


def test_a_stored_cut_serves_every_table(tmp_path):
    adata = fit(wide()[0], 4)
    expected = omica.get.modules(adata, method="fdr", threshold=0.01)
    omica.tl.set_module_cut(adata, "fdr", 0.01)
    assert len(expected) and omica.get.modules(adata).equals(expected)
    written = omica.io.read_gmt(omica.io.write_signatures(adata, tmp_path / "a.gmt")[0])
    assert sum(map(len, written.values())) == len(expected)
    omica.tl.set_module_cut(adata)
    assert not omica.get.modules(adata).equals(expected)


def test_sets_that_share_only_a_level_are_no_hits(cells):
    rng, by_level = np.random.default_rng(0), cells.var.sort_values("ica_mean").index
    sets = {f"set {at}": list(rng.choice(by_level[-400:], 150, replace=False)) for at in range(50)}
    planted = list(cells.var_names[cells.varm["member"][:, 0]])
    hits = omica.tl.enrich(cells.copy(), sets | {"planted": planted}).query("pval_adj < 0.05")
    assert set(hits["gene_set"]) == {"planted"}


def test_stimulated_blood_cells(real_fit, data_folder):
    adata = real_fit("kang_ifnb")
    types, stimulated = pd.get_dummies(adata.obs["cell_type"]), adata.obs["condition"] == "STIM"
    aurocs = types.apply(best_auroc, sources=adata.obsm["X_ica"])
    assert aurocs.mean() >= 0.96 and aurocs[["Mk", "pDC", "Eryth"]].min() >= 0.95
    assert best_auroc(stimulated, adata.obsm["X_ica"]) >= 0.99
    top = omica.get.top_genes(adata, direction="up").groupby("component", observed=True)["gene"].agg(set)
    markers = omica.io.read_gmt(data_folder / "pbmc_markers.gmt").values()
    assert sum(max(len(genes & set(wanted)) for genes in top) for wanted in markers) >= 40
    interferon = best_component(adata, stimulated)
    assert {"ISG20", "IFI6", "MX1"} <= top[interferon]
    hits = omica.tl.enrich(adata, data_folder / HALLMARK).query("pval_adj < 0.05")
    first = hits.groupby("component", observed=True)["gene_set"].first()
    assert "INTERFERON" in first[interferon] and "HEME" in first[best_component(adata, types["Eryth"])]
    assert "INTERFERON" not in " ".join(
        hits[hits["component"] == best_component(adata, types["B"])]["gene_set"]
    )


def test_hallmark_finds_nothing_in_shuffled_cells_or_swapped_genes(real, real_fit, data_folder):
    rng, cells, sets = np.random.default_rng(0), real("kang_ifnb"), omica.io.read_gmt(data_folder / HALLMARK)
    shuffled = ad.AnnData(sparse.csr_matrix(rng.permuted(dense(cells.X), axis=0)), var=cells.var)
    omica.tl.ica(shuffled, 20)
    tests = omica.tl.enrich(shuffled, sets)
    assert (tests["pval_adj"] < 0.05).sum() <= 3
    # The fitted genes are rich in immune sets. A test that overlooks this has over 2% here.
    assert (tests["pval"] < 0.01).mean() <= 0.01
    adata = real_fit("kang_ifnb")
    by_level = adata.var.sort_values("ica_mean").index
    neighbours = np.concatenate([rng.permutation(part) for part in np.array_split(by_level, 25)])
    swap = dict(zip(by_level, neighbours, strict=True))
    swapped = {name: [swap[gene] for gene in genes if gene in swap] for name, genes in sets.items()}
    assert (omica.tl.enrich(adata, swapped)["pval_adj"] < 0.05).sum() <= 3


@pytest.mark.parametrize("k", [None, 10, 20, 50])
def test_each_cell_line_has_a_component(real_fit, k):
    adata = real_fit("mixology", k)
    for _, line in pd.get_dummies(adata.obs["cell_line"]).items():
        assert best_auroc(line, adata.obsm["X_ica"], either_sign=True) >= 0.97


@pytest.mark.parametrize(("options", "extra"), [({}, 0), ({"scale": True}, 0), ({}, 40)])
def test_the_immune_class_of_melanomas(real, options, extra):
    adata = real("skcm")
    rows = np.r_[: adata.n_obs, :extra]
    subtype = adata.obs["subtype"].iloc[rows]
    sources = fit(adata.X[rows], **options).obsm["X_ica"][subtype.notna()]
    assert best_auroc(subtype.dropna() == "immune", sources, either_sign=True) >= 0.95


@pytest.mark.parametrize("copies", [1, 2])
def test_imodulons_and_their_genes(real, real_fit, copies):
    truth = real("precise_ecoli")
    adata = real_fit("precise_ecoli") if copies == 1 else fit(np.vstack([truth.X] * copies))
    published = np.asarray(truth.varm["M_published"])
    r, modules = np.abs(correlations(published, adata.varm["ICs"])), omica.get.modules(adata)
    found = np.flatnonzero(r.max(axis=1) > 0.8)
    assert len(found) >= 85
    assert (omica.get.components(adata)["verdict"].iloc[r.argmax(axis=1)[found]] == "reliable").sum() >= 70
    f1 = []
    for at in found:
        ours = adata.var_names.isin(modules[modules["component"] == f"IC{r[at].argmax() + 1}"]["gene"])
        theirs = np.abs(published[:, at]) > np.asarray(truth.uns["imodulon_thresholds"])[at]
        f1.append(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()))
    assert np.mean(f1) >= 0.8
