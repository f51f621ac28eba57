"""Missing values and intensities."""

import anndata as ad
import numpy as np
import pytest
from helpers import best_auroc, blocks, correlations, fit, recovery, snapshot
from scipy import sparse
from simulations import proteins
from sklearn.impute import KNNImputer

import omica


def verdicts(adata):
    return list(omica.get.components(adata)["verdict"])


@pytest.mark.parametrize("gaps", ["low", "random"])
def test_planted_programs_come_back_better_than_after_imputing(gaps):
    values, sources, signatures = proteins(np.random.default_rng(0), gaps)
    adata = fit(values)
    kept = adata.var["ica_fitted"].to_numpy()
    assert recovery(sources, omica.get.sources(adata, "reliable")).min() >= 0.98
    ours = recovery(signatures[kept], adata.varm["ICs"][kept]).mean()
    assert ours >= 0.88
    values = values[:, kept]
    for filled in (
        np.where(np.isnan(values), np.nanmean(values, axis=0), values),
        KNNImputer().fit_transform(values),
    ):
        assert ours > recovery(signatures[kept], fit(filled, 5).varm["ICs"]).mean()


@pytest.mark.parametrize("gaps", ["low", "random"])
@pytest.mark.parametrize("n", [12, 40])
def test_filled_values_are_no_evidence(gaps, n):
    def draw(rng):
        values = proteins(rng, "none", n=n, p=1000, k=0)[0] + rng.normal(0, 0.5, (n, 1))
        detected = values + rng.normal(0, 0.7, values.shape) if gaps == "low" else rng.random(values.shape)
        return np.where(detected < np.quantile(detected, 0.3), 0, 2**values)

    assert sum("reliable" in verdicts(fit(draw(np.random.default_rng(seed)))) for seed in range(8)) <= 1


@pytest.mark.parametrize("gaps", ["low", "none"])
def test_what_a_whole_group_lacks_is_the_finding(gaps):
    values, group = proteins(np.random.default_rng(0), gaps, n=24, p=1000, k=2)[0], np.arange(24) < 12
    values[:, :40] = np.where(group[:, None], np.random.default_rng(1).normal(28, 0.4, (24, 40)), np.nan)
    adata = fit(values)
    name = omica.get.sources(adata, "reliable").corrwith(adata.obs.assign(group=group)["group"]).idxmax()
    assert best_auroc(group, omica.get.sources(adata, name)) == 1
    assert set(omica.get.top_genes(adata, name, 40)["gene"]) == set(adata.var_names[:40])


def test_projecting_and_removing_keep_the_gaps():
    values, sources, _ = proteins(np.random.default_rng(0), "low", n=80, p=1000, k=3)
    intensities = np.nan_to_num(2**values) * np.random.default_rng(1).lognormal(0, 0.5, (80, 1))
    reference = fit(intensities[:60])
    new = omica.tl.project(ad.AnnData(sparse.csr_matrix(intensities[60:])), reference, copy=True)
    assert recovery(sources[60:], new.obsm["X_ica"]).min() > 0.97
    for adata, rows in ((reference, slice(60)), (new, slice(60, None))):
        omica.tl.remove_components(adata, 1)
        np.testing.assert_array_equal(np.isnan(adata.layers["ica_removed"]), np.isnan(values[rows]))
    np.testing.assert_array_equal(reference.X, intensities[:60])
    prepared = omica.pp.apply_preparation(reference, copy=True)
    again = omica.tl.project(ad.AnnData(prepared.X), prepared, copy=True)
    assert correlations(again.obsm["X_ica"], reference.obsm["X_ica"]).diagonal()[:3].min() > 0.99


@pytest.mark.parametrize("depth", [0.2, 5, 2000])
@pytest.mark.parametrize("form", ["counts", "CPM", "TPM", "FPKM"])
def test_the_zeros_of_sequencing_are_never_filled(depth, form):
    rng = np.random.default_rng(0)
    counts = rng.poisson(depth * rng.lognormal(-2, 3, 3000).clip(max=300) * rng.lognormal(0, 0.3, (60, 3000)))
    by_length = counts / rng.lognormal(0.5, 0.6, 3000)
    totals = {"CPM": counts, "TPM": by_length, "FPKM": counts}.get(form)
    values = (
        counts
        if totals is None
        else (counts if form == "CPM" else by_length) / totals.sum(1, keepdims=True) * 1e6
    )
    preparation = fit(values, 2, n_runs=1).uns["ica"]["preparation"]
    assert preparation["kind"] in ("counts", "linear") and not preparation["gaps"]


def test_gaps_where_they_cannot_be_filled_are_refused():
    values = proteins(np.random.default_rng(0), "random", p=100)[0]
    for given, message in [
        (sparse.csr_matrix(values - np.nanmean(values)), "dense matrix in memory"),
        (np.where(np.eye(60, 100) > 0, -np.inf, values), "infinite"),
    ]:
        adata = ad.AnnData(given)
        before = snapshot(adata)
        with pytest.raises(ValueError, match=message):
            omica.tl.ica(adata)
        assert snapshot(adata) == before


def test_zeros_among_intensities_are_missing(cases):
    for name in ("lfq_zeros.tsv", "lfq_complete.tsv"):
        adata = omica.tl.ica(omica.io.read_table(cases / name), copy=True)
        assert verdicts(adata).count("reliable") == 1
        assert recovery((np.arange(24) > 11)[:, None], omica.get.sources(adata, "reliable")) > 0.99


def test_ubiquitin_binders(real):
    adata = omica.tl.ica(real("ubilength"), copy=True)
    with_zeros = omica.tl.ica(ad.AnnData(np.nan_to_num(adata.X), var=adata.var), copy=True)
    np.testing.assert_array_equal(with_zeros.obsm["X_ica"], adata.obsm["X_ica"])
    table = omica.tl.correlate(adata, "condition", components="reliable").query("pval_adj < 0.05")
    assert table["variance_explained"].max() >= 0.95
    modules = (
        omica.get.modules(adata, gene_symbols="symbol").groupby("component", observed=True)["gene"].agg(set)
    )
    for binders in ({"BRAP", "TNIP1", "RNF31"}, {"USP5", "USP3", "OTUB1"}):
        assert any(binders <= module for module in modules)


def test_metabolites_of_two_species(real):
    adata = omica.tl.ica(real("mtbls79"), copy=True)
    assert adata.var["ica_fitted"].all()
    animals = adata[adata.obs["Class"] != "QC"]
    assert best_auroc(animals.obs["Class"] == "C", animals.obsm["X_ica"], either_sign=True) == 1


def test_complete_intensities_may_stay_out_of_memory():
    values, sources, _ = proteins(np.random.default_rng(0), "none", p=500)
    assert recovery(sources, fit(blocks(2**values, (20, -1), np.array)).obsm["X_ica"]).min() > 0.97


@pytest.fixture(scope="module")
def many_cells():
    cells = omica.datasets.sparse_counts(2500, 300, 4, density=0.3)
    return omica.tl.ica(ad.AnnData(cells.X.toarray().astype(np.float32)), copy=True)


@pytest.mark.parametrize("row", [7, 1234])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "partly missing"), (-1, "partly negative")])
def test_usage_names_the_cause_wherever_the_value_lies(many_cells, row, value, cause):
    spoilt = ad.AnnData(many_cells.X.copy())
    spoilt.X[row, 7] = value
    omica.tl.ica(spoilt, values="counts" if np.isnan(value) else "scaled")
    with pytest.raises(omica.tl.NotAmounts, match=cause):
        omica.tl.usage(spoilt)


def test_one_gap_changes_only_its_own_row_of_a_projection(many_cells):
    new = ad.AnnData(many_cells.X.copy())
    new.X[1234, 7] = np.nan
    omica.tl.project(new, many_cells)
    found, right = new.obsm["X_ica"], many_cells.obsm["X_ica"]
    np.testing.assert_allclose(np.delete(found, 1234, axis=0), np.delete(right, 1234, axis=0), atol=1e-4)
    np.testing.assert_allclose(found[1234], right[1234], atol=0.2)
