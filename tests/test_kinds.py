"""Each assay is recognised, and prepared as its field does it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from programs import programs
from scipy import sparse
from sklearn.metrics import roc_auc_score

import omica
from omica import get, tl


def named(values, pattern="g{}", **var):
    names = [pattern.format(at + 1000) for at in range(values.shape[1])]
    return ad.AnnData(values, var=pd.DataFrame(var, index=names))


def kind_of(adata, **options):
    fit = tl.ica(adata, 2, n_runs=1, tol=0.01, copy=True, **options)
    return fit.uns["ica"]["params"]["values"]


def planted(rng, n, p, spread, effect=1.5):
    """Logs in which each of three groups raises a tenth of the features."""
    group = np.arange(n) % 3
    raised = np.arange(p) % 10 == group[:, None]
    return rng.normal(0, spread, p) + effect * raised, group


def peaks(rng, binary=False):
    logs, group = planted(rng, 300, 2000, 0.7)
    counts = rng.poisson(0.08 * np.exp(logs) * rng.lognormal(0, 0.8, (300, 1)))
    return named(sparse.csr_matrix(counts > 0 if binary else counts, dtype="f4"), "chr1:{0}-{0}9"), group


def antibodies(rng):
    logs, group = planted(rng, 400, 60, 1.2, 2.5)
    return named(rng.poisson(5 * np.exp(logs) * rng.lognormal(0, 0.5, (400, 1))).astype("f4"), "CD{}"), group


def taxa(rng, shares=False):
    logs, group = planted(rng, 90, 300, 2.2, 3.5)
    amounts = np.exp(logs + rng.normal(0, 1, logs.shape)) * (rng.random(logs.shape) < 0.85)
    counts = rng.poisson(3000 * amounts / amounts.sum(axis=1, keepdims=True)).astype(float)
    if shares:
        return named(counts / counts.sum(axis=1, keepdims=True), "g__Genus{}"), group
    return named(counts, "ASV{}"), group


def mutations(rng):
    logs, group = planted(rng, 300, 120, 0.3, 2.5)
    return named((rng.random(logs.shape) < 0.04 * np.exp(logs)).astype("f4")), group


@pytest.mark.parametrize(
    ("make", "kind", "called"),
    [
        (peaks, "peaks", "peaks"),
        (lambda rng: peaks(rng, binary=True), "peaks", "peaks"),
        (antibodies, "antibodies", "proteins"),
        (taxa, "compositions", "taxa"),
        (lambda rng: taxa(rng, shares=True), "compositions", "taxa"),
        (mutations, "binary", "features"),
    ],
)
def test_each_assay_finds_its_groups_and_scores_them_again(make, kind, called):
    adata, group = make(np.random.default_rng(0))
    fit = tl.ica(adata, copy=True)
    assert fit.uns["ica"]["params"]["values"] == kind
    assert f"fitted {called}" in get.description(fit)["Data"]
    sources = get.sources(fit, "reliable").to_numpy()
    areas = [
        [abs(roc_auc_score(group == one, source) - 0.5) + 0.5 for source in sources.T] for one in range(3)
    ]
    assert np.sort(np.max(areas, axis=1))[1] > 0.95
    for again in (adata[:, ::-1].copy(), omica.pp.apply_preparation(fit, copy=True)):
        tl.project(again, get.programs(fit), key_added="again")
        np.testing.assert_allclose(again.obsm["again"], fit.obsm["X_ica"], atol=1e-3)


def test_antibodies_get_the_centred_log_ratio_and_none_is_dropped():
    adata = antibodies(np.random.default_rng(0))[0]
    expected = np.log1p(adata.X / np.exp(np.log1p(adata.X).mean(axis=1, keepdims=True)))
    tl.ica(adata, 2, n_runs=1)
    assert adata.var["ica_fitted"].all()
    np.testing.assert_allclose(omica.pp.apply_preparation(adata, copy=True).X, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_values_are_read_by_what_matters(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(9, 1.5, 400) + rng.normal(0, 0.4, (60, 400))
    missing = rng.random(logs.shape) < 0.2
    assert kind_of(named(np.where(missing, 0, np.exp(logs)))) == "intensities"
    assert kind_of(named(np.where(missing, np.nan, np.exp(logs).round()))) == "intensities"
    assert kind_of(named(np.where(missing, 0, logs + 8))) == "log_intensities"
    assert kind_of(named(rng.lognormal(0, 0.4, (20, 400)))) == "linear"
    molecules = rng.poisson(rng.lognormal(-0.3, 1, 400), (100, 400))
    assert kind_of(named(rng.poisson(rng.gamma(12 * molecules + 1e-9, 8)).astype(float))) == "counts"


@pytest.mark.parametrize("logged_rows", [slice(300, None), slice(50, 60), np.r_[:50, 60:600]])
def test_raw_cells_beside_logged_ones_are_refused(logged_rows):
    values = programs(n=600, p=500).X.toarray()
    values[logged_rows] = np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))[logged_rows]
    with pytest.raises(ValueError, match="raw counts and others logs"):
        tl.ica(named(values))


def test_unfiltered_droplets_are_refused():
    rng = np.random.default_rng(0)
    values = np.r_[rng.poisson(2, (100, 300)), rng.poisson(0.01, (1500, 300))]
    with pytest.raises(ValueError, match="empty droplets"):
        tl.ica(named(sparse.csr_matrix(values, dtype="f4")))


@pytest.mark.parametrize(
    "marks",
    [
        {"feature_types": ["Gene Expression"] * 600 + ["Antibody Capture"] * 5},
        {"reverse": [""] * 600 + ["+"] * 5},
    ],
)
def test_features_of_another_kind_change_nothing(marks):
    genes = programs(n=300, p=600, types=3, activities=0, depth=400).X.toarray()
    both = named(
        np.c_[genes, np.random.default_rng(0).lognormal(5, 1, (300, 5)).round()].astype("f4"), **marks
    )
    fit, alone = tl.ica(both, 3, copy=True), tl.ica(named(genes), 3, copy=True)
    np.testing.assert_allclose(fit.obsm["X_ica"], alone.obsm["X_ica"], atol=1e-3)
    assert not fit.var["ica_estimated"][600:].any()
    for again in (both, named(genes)):
        np.testing.assert_allclose(
            tl.project(again, fit, copy=True).obsm["X_ica"], fit.obsm["X_ica"], atol=1e-3
        )


def test_strong_genes_that_change_do_not_bias_the_others():
    rng = np.random.default_rng(0)
    rates = np.tile(np.sort(rng.lognormal(5, 1.5, 1000)), (12, 1))
    rates[6:, -100:] *= 6
    adata = named(rng.poisson(rates * rng.lognormal(0, 0.3, (12, 1))).astype(float))
    logs = omica.pp.apply_preparation(tl.ica(adata, 2, copy=True), copy=True).X
    assert abs(np.median(logs[6:, :900].mean(axis=0) - logs[:6, :900].mean(axis=0))) < 0.02


def test_genes_without_reads_do_not_drown_log_cpm():
    rng = np.random.default_rng(0)
    logs, group = planted(rng, 24, 1500, 1)
    counts = np.c_[rng.poisson(100 * np.exp(logs) * rng.lognormal(0, 0.5, (24, 1))), np.zeros((24, 4000))]
    fit = tl.ica(named(np.log2(1e6 * (counts + 0.5) / counts.sum(axis=1, keepdims=True))), copy=True)
    assert fit.var["ica_fitted"].sum() == 1500
    r = np.corrcoef(get.sources(fit, "reliable").T, np.eye(3)[group].T)[:-3, -3:]
    assert len(r) >= 2 and np.abs(r).max() > 0.9


def test_empty_samples_and_a_numeric_mask_do_not_stop_the_fit():
    logs = planted(np.random.default_rng(0), 30, 200, 1)[0] + np.random.default_rng(1).normal(
        8, 0.3, (30, 200)
    )
    logs[3] = np.nan
    adata = named(logs, highly_variable=np.arange(200) % 4 != 3)
    adata.var["highly_variable"] = adata.var["highly_variable"].astype(int)
    with pytest.warns(UserWarning, match="no value at all"):
        tl.ica(adata, 2)
    assert adata.var["ica_fitted"].sum() == 150 and np.abs(adata.obsm["X_ica"][3]).max() < 0.2
