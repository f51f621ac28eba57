"""What the tests on real data guard, on simulations, so that it is checked without that data too."""

import itertools

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import best_auroc, correlations, dense, fit, recovery, textbook_change
from scipy import sparse, special
from simulations import experiment

import omica
from omica import get, tl

PROGRAMS = ["B", "MONOCYTE", "T", "RESPONSE", "STRESS"]


@pytest.fixture(scope="module")
def counts():
    return omica.datasets.treatment_study(6, 100)


@pytest.fixture(scope="module")
def _cells(counts):
    adata = counts.copy()
    sc.pp.normalize_total(adata, target_sum=1e3)
    sc.pp.log1p(adata)
    return tl.ica(adata, copy=True)


@pytest.fixture
def cells(_cells):
    return _cells.copy()


def planted_sets(adata):
    return {name: list(adata.var_names[adata.var_names.str.startswith(f"{name}_")]) for name in PROGRAMS}


def assert_types_point_up(obs, sources):
    for _, members in pd.get_dummies(obs["cell_type"]).items():
        assert best_auroc(members, sources) > 0.98


def top_sets(adata, components=None):
    return get.top_genes(adata, components, 30).groupby("component", observed=True)["gene"].agg(set)


def test_types_point_up_and_the_response_is_its_gene_set(cells):
    assert_types_point_up(cells.obs, get.sources(cells, "reliable"))
    response = tl.correlate(cells, "condition", sample_key="donor").query("level == 'treated'")
    name = response.nlargest(1, "effect")["component"].item()
    hits = tl.enrich(cells, planted_sets(cells)).query("pval_adj < 0.05 and direction == 'up'")
    assert hits.loc[hits["component"] == name, "gene_set"].tolist() == ["RESPONSE"]
    assert top_sets(cells)[name] <= set(planted_sets(cells)["RESPONSE"])


@pytest.mark.parametrize("k", [6, 20])
def test_each_type_has_a_component_at_any_number(cells, k):
    tl.ica(cells, k)
    assert_types_point_up(cells.obs, cells.obsm["X_ica"])


def test_reliable_components_come_back_under_another_seed(cells):
    fits = [cells, *(tl.ica(cells, random_state=seed, copy=True) for seed in (1, 2))]
    for one, other in itertools.permutations(fits, 2):
        reliable = get.sources(one, "reliable")
        assert reliable.shape[1] >= 5
        assert correlations(reliable, other.obsm["X_ica"]).max(axis=1).min() > 0.95


def test_what_is_reliable_in_one_half_is_found_in_the_other(cells):
    first, second = (tl.ica(cells[start::2], copy=True) for start in (0, 1))
    for genes in top_sets(first, "reliable"):
        assert max(len(genes & theirs) for theirs in top_sets(second)) >= 6
    shared = tl.meta_components({"first": first, "second": second}, min_studies=2)
    assert shared["meta_component"].nunique() >= 5
    second.var_names = np.random.default_rng(0).permutation(second.var_names)
    assert not tl.match_components(first, second)["reciprocal"].any()


@pytest.mark.parametrize("scale", [False, True])
def test_shuffled_cells_with_rare_genes_have_nothing_reliable_and_no_gene_set(cells, scale):
    rng = np.random.default_rng(0)
    rare = 3.0 * (rng.random((cells.n_obs, 300)) < 0.003)
    values = dense(cells.X)
    values[:, -300:] = rare
    shuffled = ad.AnnData(sparse.csr_matrix(rng.permuted(values, axis=0)), var=cells.var[[]])
    for k in (None, 2, 10):
        tl.ica(shuffled, k, scale=scale, values="log")
        assert "reliable" not in set(get.components(shuffled)["verdict"])
    assert (tl.enrich(shuffled, planted_sets(cells))["pval_adj"] > 0.05).all()


def test_raw_cells_and_cpm_do_as_well_as_prepared_ones(counts, cells):
    truth = counts.obsm["true_sources"]
    wanted = recovery(truth, cells.obsm["X_ica"])
    for values in (counts.X, sparse.csr_matrix(counts.X.multiply(1e6 / counts.X.sum(axis=1)))):
        assert (recovery(truth, fit(values).obsm["X_ica"]) > wanted - 0.02).all()


def test_a_query_of_one_type_gets_its_own_sources(cells):
    for _, group in cells.obs.groupby("cell_type", observed=True):
        query = ad.AnnData(cells[group.index].X, var=cells.var[[]])
        tl.project(query, cells)
        np.testing.assert_allclose(query.obsm["X_ica"], cells[group.index].obsm["X_ica"], atol=1e-3)


@pytest.mark.parametrize("k", [10, 40])
def test_every_fit_converges_far_beyond_the_signal(cells, k):
    for seed in range(3):
        tl.ica(cells, k, n_runs=1, independent="obs", random_state=seed)
        assert textbook_change(cells.obsm["X_ica"]) < 1e-4


@pytest.mark.parametrize("copies", [1, 2])
def test_the_regulons_of_a_compendium_are_its_modules(copies):
    rng = np.random.default_rng(0)
    regulons = np.split(rng.permutation(1500)[:300], np.cumsum(rng.integers(6, 20, 14)))[:-1]
    values = rng.normal(0, 0.3, (60, 1500))
    for genes in regulons:
        conditions = rng.normal(0, 0.3, 30) + 3 * (rng.permutation(30) < 4)
        values[:, genes] += np.outer(conditions.repeat(2), rng.uniform(0.7, 1.3, len(genes)))
    adata = fit(np.vstack([values - values.mean(axis=0)] * copies))
    sets = {f"regulon {at}": list(map(str, genes)) for at, genes in enumerate(regulons)}
    for method in ("z", "imodulon"):
        hits = tl.enrich(adata, sets, method=method).query("pval_adj < 1e-5")
        assert set(hits["gene_set"]) == set(sets)
    modules = get.modules(adata, ["reliable", "rare"]).groupby("component", observed=True)["gene"].agg(set)
    f1 = [
        max(2 * len(own & {*genes}) / (len(own) + len(genes)) for own in modules) for genes in sets.values()
    ]
    assert np.mean(f1) > 0.9


def test_a_paired_treatment_shows_in_counts_and_cpm():
    rng = np.random.default_rng(0)
    raw, treated = experiment(rng, 4, p=4000, changed=200)
    raw = rng.binomial(raw.astype(int), np.tile(rng.uniform(0.5, 1, (4, 4000)), (2, 1))).astype(float)
    for values in (raw, 1e6 * raw / raw.sum(axis=1, keepdims=True)):
        adata = fit(values)
        assert recovery(treated[:, None], get.sources(adata, "reliable")) > 0.95
        adata.obs = adata.obs.assign(treated=treated, line=list("abcd" * 2))
        assert tl.differential(adata, "treated", sample_key="line")["pval_adj"].min() < 0.01


def test_betas_keep_age_as_shares_and_as_percentages():
    rng = np.random.default_rng(0)
    age = rng.uniform(-1, 1, (30, 1))
    drift = rng.normal(0, 1, 3000) * (rng.random(3000) < 0.05)
    betas = special.expit(rng.choice([-2.5, 0, 2.5], 3000) + age * drift + rng.normal(0, 0.3, (30, 3000)))
    for values in (betas, (100 * betas).round()):
        adata = fit(values)
        assert adata.uns["ica"]["preparation"]["kind"] == "betas"
        assert recovery(age, get.sources(adata, "reliable")) > 0.95


def test_a_batch_is_named_and_removed_and_a_protective_program_is_found():
    adata = tl.ica(omica.datasets.bulk_cohorts()[0], copy=True)
    protective = get.signatures(adata).corrwith(adata.varm["true_signatures"].iloc[:, 0]).abs().idxmax()
    adata.obs["time"] = np.random.default_rng(0).exponential(np.exp(get.sources(adata)[protective]))
    adata.obs["event"] = True
    first = tl.survival(adata, "time", "event").iloc[0]
    assert first["component"] == protective and first["ci_low"] < np.exp(-1) < first["ci_high"]

    def by_batch(frame):
        return frame.groupby(adata.obs["batch"], observed=True).transform("mean").var().sum()

    tl.remove_components(adata, tl.correlate(adata, "batch")["component"].iloc[0])
    prepared = omica.pp.apply_preparation(adata, copy=True)
    assert by_batch(adata.to_df("ica_removed")) < 0.4 * by_batch(prepared.to_df())


def test_the_folder_and_the_h5_file_of_10x_agree(tmp_path, cases):
    folder = omica.io.read(cases.parents[1] / "cases/outs/filtered_feature_bc_matrix")
    columns = {"id": folder.var["gene_ids"], "name": folder.var_names, "genome": ["x"] * folder.n_vars}
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(folder.X, name).astype(np.int32)
        file["matrix/shape"], file["matrix/barcodes"] = (
            folder.shape[::-1],
            np.array(list(folder.obs_names), "S"),
        )
        for name, column in (columns | {"feature_type": folder.var["feature_types"]}).items():
            file[f"matrix/features/{name}"] = np.array(list(column), "S")
    assert omica.io.read(tmp_path / "matrix.h5").to_df().to_csv() == folder.to_df().to_csv()
