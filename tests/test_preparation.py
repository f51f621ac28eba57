"""`tl.ica` takes values as users have them."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import best_auroc, dense, fit, recovery, snapshot
from programs import programs
from scipy import sparse

import omica

CELLS = programs(n=500, p=2400, types=3, activities=1).X.toarray()
BULK = omica.datasets.bulk_cohorts()[0].X.astype(float)


def scaled_to(counts, total):
    return counts / counts.sum(axis=1, keepdims=True) * total


def betas(rng):
    level = rng.choice([-3, 0, 2.5], 600, p=[0.55, 0.15, 0.3])
    return 1 / (1 + np.exp(-level - rng.normal(0, 0.5, (30, 600))))


def split_reads(counts, rng):
    return counts + (rng.random(counts.shape) < 0.6) * rng.random(counts.shape)


FORMS = {
    "counts of cells": ("counts", lambda _: CELLS),
    "counts of samples": ("counts", lambda _: BULK),
    "fractional counts": ("counts", lambda rng: split_reads(BULK, rng)),
    "counts, all fractional": ("counts", lambda rng: CELLS * rng.uniform(0.9, 1.1, CELLS.shape)),
    "CPM of cells": ("counts", lambda _: scaled_to(CELLS, 1e6)),
    "cells at a small total": ("counts", lambda _: scaled_to(CELLS, 300)),
    "TPM": ("linear", lambda rng: scaled_to(BULK * rng.lognormal(0, 1, 1200), 1e6)),
    "small linear values": ("linear", lambda _: BULK / BULK.max() * 25.5),
    "background subtracted": ("linear", lambda _: BULK * 1.01 - 60),
    "percentages": ("proportions", lambda _: scaled_to(BULK, 100)),
    "proportions": ("proportions", lambda _: scaled_to(BULK, 1)),
    "betas": ("betas", betas),
    "betas in whole percent": ("betas", lambda rng: (100 * betas(rng)).round()),
    "logged cells": ("log", lambda _: np.log1p(scaled_to(CELLS, 1e4))),
    "logged counts": ("log", lambda _: np.log2(1 + CELLS)),
    "logged samples": ("log", lambda _: np.log2(1 + BULK)),
    "rounded logs": ("log", lambda _: np.log2(1 + BULK).round()),
    "genotypes": ("log", lambda rng: rng.binomial(2, rng.uniform(0.1, 0.9, 300), (80, 300))),
    "centred linear values": ("scaled", lambda _: BULK - BULK.mean(axis=0)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_kind_is_told_by_the_values(form):
    kind, make = FORMS[form]
    for seed, dtype in enumerate([np.float32, np.float64]):
        values = make(np.random.default_rng(seed)).astype(dtype)
        assert fit(values, 2, n_runs=1).uns["ica"]["preparation"]["kind"] == kind


def test_two_likely_readings_are_refused():
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, 0.9, 3000) * rng.lognormal(0, 0.1, (20, 3000))
    adata = ad.AnnData(values / values.max() * 8)
    with pytest.raises(ValueError, match="values='log'"):
        omica.tl.ica(adata, 2)
    omica.tl.ica(adata, 2, values="linear")
    assert "declared" in omica.get.description(adata)["Preparation"]


@pytest.fixture(scope="module")
def by_scanpy():
    adata = ad.AnnData(sparse.csr_matrix(CELLS))
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def test_counts_are_prepared_as_scanpy_does_and_stay_as_they_are(stored_as, by_scanpy):
    adata, mask = stored_as(CELLS[:200, :300].astype(np.int16)), np.arange(300) % 3 > 0
    expected = ad.AnnData(CELLS[:200, :300].copy())
    sc.pp.normalize_total(expected)
    sc.pp.log1p(expected)
    for data in (adata, expected):
        omica.tl.ica(data, 3, mask_var=mask)
        omica.tl.remove_components(data, 1)
    assert recovery(expected.obsm["X_ica"], adata.obsm["X_ica"]).min() > 0.9999
    np.testing.assert_allclose(adata.layers["ica_removed"], expected.layers["ica_removed"], atol=0.01)
    assert adata.X.dtype == np.int16


def test_genes_are_chosen_as_scanpy_does(by_scanpy):
    adata = fit(sparse.csr_matrix(CELLS), 2, n_top_genes=500)
    expected = by_scanpy[:, (CELLS > 0).sum(axis=0) >= 3].copy()
    sc.pp.highly_variable_genes(expected, n_top_genes=500)
    assert adata.var["ica_fitted"][expected.var.query("highly_variable").index].mean() > 0.99


def test_applying_the_preparation_never_does_so_twice(by_scanpy):
    adata = fit(sparse.csc_matrix(CELLS), 3)
    removed = omica.tl.remove_components(adata, 2, copy=True).layers["ica_removed"]
    related = omica.tl.correlate(adata, "7")["effect"]
    for _ in range(2):
        omica.pp.apply_preparation(adata)
        assert sparse.issparse(adata.X)
        np.testing.assert_allclose(dense(adata.X), dense(by_scanpy.X), atol=1e-5)
        omica.tl.remove_components(adata, 2)
        np.testing.assert_allclose(adata.layers["ica_removed"], removed, atol=1e-5)
        np.testing.assert_allclose(omica.tl.correlate(adata, "7")["effect"], related, atol=1e-5)


@pytest.mark.parametrize(("values", "base"), [(BULK, np.e), (scaled_to(BULK, 1e6), 2)])
def test_the_base_of_the_logarithm_is_recorded_for_scanpy(values, base):
    adata = fit(values, 2)
    adata.uns["log1p"] = {"base": 10}
    omica.pp.apply_preparation(adata)
    assert adata.uns["log1p"] == {"base": base}
    np.testing.assert_allclose(scaled_to(base**adata.X - 1, 1), scaled_to(BULK, 1))


def test_raw_is_fitted_with_all_its_genes(tmp_path):
    expected, adata = fit(CELLS, 3), ad.AnnData(CELLS.copy())
    adata.raw = adata
    adata = sc.pp.scale(adata[:, 300:100:-1].copy(), copy=True)
    omica.tl.ica(adata, 3, use_raw=True)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    np.testing.assert_allclose(adata.obsm["X_ica"], expected.obsm["X_ica"], atol=1e-5)
    np.testing.assert_allclose(adata.varm["ICs"], expected.varm["ICs"][300:100:-1], atol=1e-5)
    assert list(omica.get.top_genes(adata)["gene"]) == list(omica.get.top_genes(expected)["gene"])
    for data in (adata, expected):
        omica.tl.remove_components(data, 1)
    np.testing.assert_allclose(
        adata.layers["ica_removed"], expected.layers["ica_removed"][:, 300:100:-1], atol=1e-4
    )
    new = omica.tl.project(ad.AnnData(CELLS[:50]), adata, copy=True)
    np.testing.assert_allclose(new.obsm["X_ica"], expected.obsm["X_ica"][:50], atol=1e-3)


def test_a_mask_counts_as_missing():
    values = np.ma.masked_array(np.log2(BULK + 1), np.eye(*BULK.shape, dtype=bool))
    np.testing.assert_array_equal(fit(values, 3).obsm["X_ica"], fit(values.filled(np.nan), 3).obsm["X_ica"])
    for call in (lambda: omica.fastica(values, 2), lambda: omica.FastICA(2).fit(values)):
        with pytest.raises(ValueError, match="60 NaN"):
            call()


def test_percentages_are_logged_and_scaled_values_are_not(cases):
    fractions = omica.tl.ica(omica.io.read_table(cases / "fractions.tsv"), copy=True)
    assert set(omica.get.top_genes(fractions, 1)["gene"]) == {f"F{at:03d}" for at in range(20)}
    pareto = omica.tl.ica(omica.io.read_table(cases / "pareto.tsv"), copy=True)
    assert (
        "centred or scaled values, so they were fitted as they are"
        in omica.get.description(pareto)["Preparation"]
    )


QUERIES = {
    "counts": lambda x: x,
    "CPM": lambda x: scaled_to(x, 1e6),
    "log 1e4": lambda x: np.log1p(scaled_to(x, 1e4)),
    "log CPM": lambda x: np.log1p(scaled_to(x, 1e6)),
    "log median": lambda x: np.log1p(scaled_to(x, np.median(x.sum(axis=1)))),
    "log2": lambda x: np.log2(1 + scaled_to(x, 1e4)),
    "log10": lambda x: np.log10(1 + scaled_to(x, 1e4)),
    "not normalised": np.log1p,
}


@pytest.mark.parametrize("counts", [CELLS, BULK], ids=["cells", "bulk"])
@pytest.mark.parametrize("given", ["counts", "log 1e4", "log2"])
def test_a_query_in_other_units_is_converted_or_refused(counts, given):
    reference = fit(QUERIES[given](counts).astype(np.float32), 3)
    for change in QUERIES.values():
        new = omica.tl.project(ad.AnnData(change(counts[:40]).astype(np.float32)), reference, copy=True)
        np.testing.assert_allclose(new.obsm["X_ica"], reference.obsm["X_ica"][:40], atol=2e-3)
    twice = ad.AnnData(np.log1p(QUERIES["log 1e4"](counts[:40])))
    before = snapshot(twice)
    with pytest.raises(ValueError, match="other units"):
        omica.tl.project(twice, reference)
    assert snapshot(twice) == before


@pytest.mark.parametrize("factor", [np.log(2), 1 / np.log(2), np.log10(2)])
def test_array_values_under_another_base_are_refused(factor):
    values = np.log2(BULK + 0.37)
    with pytest.raises(ValueError, match="other units"):
        omica.tl.project(ad.AnnData(values[:5] * factor), fit(values, 3))


def test_linear_values_are_projected_given_or_prepared():
    values = BULK * np.random.default_rng(0).lognormal(0, 1, 1200)
    reference = fit(values, 3)
    for new in (values, omica.pp.apply_preparation(reference, copy=True).X):
        found = omica.tl.project(ad.AnnData(new[:2]), reference, copy=True).obsm["X_ica"]
        np.testing.assert_allclose(found, reference.obsm["X_ica"][:2], atol=1e-6)


@pytest.mark.parametrize("name", ["kang_ifnb", "pbmc3k"])
def test_real_queries_of_one_type_pass_and_other_units_do_not_slip_through(real, real_fit, name):
    reference, cells = real_fit(name), real(name)
    variable = cells.var["highly_variable"].to_numpy()
    for _, group in cells.obs.groupby("cell_type", observed=True):
        for genes in (slice(None), variable):
            new = omica.tl.project(cells[group.index, genes], reference, copy=True)
            np.testing.assert_allclose(new.obsm["X_ica"], reference[group.index].obsm["X_ica"], atol=1e-3)
    linear = np.expm1(dense(cells.X[:200]))
    for values in (np.log1p(linear * 100), np.log1p(linear / 6), np.log1p(np.log1p(linear))):
        with pytest.raises(ValueError, match="other units"):
            omica.tl.project(ad.AnnData(values, var=cells.var)[:, variable], reference)


@pytest.mark.parametrize(
    ("name", "columns"), [("kang_ifnb", ["cell_type", "condition"]), ("pbmc3k", ["cell_type"])]
)
def test_raw_cells_and_cpm_do_as_well_as_prepared_ones(data_folder, real_fit, name, columns):
    prepared = real_fit(name)
    counts = dense(ad.read_h5ad(data_folder / f"{name}.h5ad")[prepared.obs_names].X)

    def aurocs(sources):
        groups = [
            pd.get_dummies(prepared.obs[column]).drop(columns="CTRL", errors="ignore") for column in columns
        ]
        return np.array([np.mean([best_auroc(table[level], sources) for level in table]) for table in groups])

    for values in (counts, scaled_to(counts, 1e6)):
        assert (
            aurocs(fit(sparse.csr_matrix(values)).obsm["X_ica"]) > aurocs(prepared.obsm["X_ica"]) - 0.02
        ).all()


def test_raw_samples_and_cpm_show_the_treatment(real):
    adata = real("airway")
    for values in (dense(adata.X), scaled_to(dense(adata.X), 1e6)):
        assert recovery(adata.obs[["dex"]] == adata.obs["dex"].iloc[0], fit(values).obsm["X_ica"]) > 0.95


def test_betas_keep_age(real):
    adata = real("brain_methylation27k")
    for values in (adata.X, (100 * adata.X).round()):
        found = fit(values)
        assert found.uns["ica"]["preparation"]["kind"] == "betas"
        assert recovery(adata.obs[["Age"]], found.obsm["X_ica"]) >= 0.75
