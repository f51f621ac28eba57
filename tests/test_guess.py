"""The guess of an assay and of its observations errs to the safe side, whatever the units."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import best_auroc, blocks, dense, fit
from hypothesis import given, settings
from hypothesis import strategies as st
from test_kinds import named

import omica
from omica import get, pp, tl
from omica._assay.detect import guess_kind
from omica._assay.look import Look
from omica.cli import main


def sequenced(rng, n=30, p=1500):
    return rng.poisson(rng.lognormal(3, 2.5, p) * rng.gamma(10, 0.1, (n, p)) * rng.lognormal(0, 0.3, (n, 1)))


def fpkm(rng):
    counts = sequenced(rng)
    return 1e6 * counts / counts.sum(axis=1, keepdims=True) / rng.lognormal(0.5, 0.6, counts.shape[1])


def tpm(rng):
    values = fpkm(rng)
    return 1e6 * values / values.sum(axis=1, keepdims=True)


def intensities(rng):
    values = rng.lognormal(9, 2, 600) * rng.lognormal(0, 0.4, (20, 600))
    return values * (rng.random(values.shape) > 0.15)


def flow(rng, n=3000, p=20):
    """Four types with three bright markers each. Compensation leaves noise on both sides of zero."""
    kind = rng.integers(4, size=n)
    bright = np.arange(p) // 3 == kind[:, None]
    return bright * rng.lognormal(9, 0.8, (n, p)) + rng.normal(0, 150, (n, p)), kind


FORMS = [
    (sequenced, "counts"),
    (fpkm, "linear"),
    (tpm, "linear"),
    (intensities, "intensities"),
    (lambda rng: flow(rng)[0], "cytometry"),
]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(FORMS), st.integers(0, 10**6), st.sampled_from([1, 1e-3, 0.37, 7.3, 1000, 1e6]))
def test_the_assay_does_not_depend_on_the_unit(form, seed, factor):
    make, kind = form
    values = (make(np.random.default_rng(seed)) * factor).astype(np.float32)
    assert guess_kind(Look(values[:128]), len(values)) == kind


@pytest.mark.parametrize("make", [sequenced, fpkm, tpm, lambda rng: flow(rng)[0]])
def test_the_prepared_values_do_not_depend_on_the_unit(make):
    values = make(np.random.default_rng(0)).astype(float)
    first, *others = (pp.apply_preparation(fit(values * c, 2, n_runs=1), copy=True).X for c in (1, 1e3, 1e-3))
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-6)


def test_tpm_get_the_customary_logarithm():
    values = tpm(np.random.default_rng(0))
    prepared = pp.apply_preparation(fit(values, 2, n_runs=1), copy=True).X
    np.testing.assert_allclose(prepared, np.log2(1 + values), atol=1e-6)


def test_rounding_makes_no_counts():
    for decimals in (2, 3):
        assert guess_kind(Look(fpkm(np.random.default_rng(0)).round(decimals)), 30) == "linear"
    assert guess_kind(Look(intensities(np.random.default_rng(0)).round()), 20) == "intensities"


def test_contigs_are_no_peaks():
    adata = named(sequenced(np.random.default_rng(0), 60).astype("f4"), "contig_0_{}")
    assert tl.ica(adata, 2, n_runs=1, copy=True).uns["ica"]["params"]["values"] == "counts"


def test_cytometry_gets_an_arcsinh_with_a_stated_cofactor(tmp_path):
    values, kind = flow(np.random.default_rng(0))
    adata = fit(values)
    assert get.settings(adata)["cells"]
    cofactor = float(
        get.description(adata)["Preparation"].split("cofactor of ")[1].split(". ")[0].rstrip(".")
    )
    assert 50 < cofactor < 300
    prepared = pp.apply_preparation(adata, copy=True)
    np.testing.assert_allclose(prepared.X, np.arcsinh(values / cofactor), atol=1e-3)
    assert min(best_auroc(kind == one, get.sources(adata, "reliable")) for one in range(4)) > 0.99
    for again in (values[:50], prepared.X[:50], blocks(values[:50], (20, -1), np.array)):
        new = tl.project(ad.AnnData(again), adata, copy=True)
        np.testing.assert_allclose(new.obsm["X_ica"], adata.obsm["X_ica"][:50], atol=1e-5)
    ad.AnnData(values[:300]).write_h5ad(tmp_path / "few.h5ad")
    command = ["run", str(tmp_path / "few.h5ad"), "-o", str(tmp_path / "out")]
    assert main(command) != 0
    assert main([*command, "--values", "cytometry"]) == 0


def test_two_readings_are_named():
    with pytest.raises(ValueError, match="values='cytometry' or values='linear'"):
        fit(flow(np.random.default_rng(0), 200)[0])


def test_clipping_is_said():
    values = flow(np.random.default_rng(0), 200)[0]
    adata = tl.ica(ad.AnnData(values), 2, values="linear", copy=True)
    assert "became 0" in get.description(adata)["Preparation"]


def marker_panel(rng, n):
    """Deep counts of marker genes, with next to no zeros."""
    return rng.poisson(rng.lognormal(2.5, 0.5, 240) * rng.gamma(8, 1 / 8, (n, 240))).astype("f4")


@pytest.mark.parametrize("n", [600, 3000])
@pytest.mark.parametrize("change", [np.array, np.log1p])
def test_cells_with_few_zeros_are_never_counted_as_replicates(n, change):
    adata = fit(change(marker_panel(np.random.default_rng(0), n)), 2, n_runs=1)
    adata.obs["donor"] = pd.Categorical(np.arange(n) % 6)
    adata.obs["treated"] = np.arange(n) % 2 == 0
    for check in (tl.differential, lambda data, name: tl.check_annotations(data, differential=name)):
        with pytest.raises(ValueError, match=r"sample_key.*observations='samples'"):
            check(adata, "treated")
    assert tl.correlate(adata, "treated")["pval"].isna().all()
    assert tl.differential(adata, "treated", sample_key="donor")["pval"].notna().all()
    tl.ica(adata, 2, n_runs=1, observations="samples")
    assert tl.differential(adata, "treated")["pval"].notna().all()


def test_the_doubt_survives_saving(tmp_path):
    adata = fit(np.random.default_rng(0).laplace(size=(2500, 20)), 2, n_runs=1)
    adata.obs["treated"] = np.arange(2500) % 2 == 0
    adata.write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="not clear whether these observations are cells"):
        tl.differential(ad.read_h5ad(tmp_path / "a.h5ad"), "treated")


def test_metabolites_get_pareto_scaling():
    values = np.random.default_rng(0).normal(5, np.linspace(0.1, 1, 40), (60, 40))
    adata = tl.ica(named(values, "compound {} acid"), 2, n_runs=1, copy=True)
    np.testing.assert_allclose(adata.var["ica_scale"], np.sqrt(values.std(axis=0)))
    assert "Pareto" in get.methods(adata)
    assert (tl.ica(named(values), 2, n_runs=1, copy=True).var["ica_scale"] == 1).all()


def test_the_markers_of_sex_in_urine_lead_reliable_programs(real_fit):
    top = get.top_genes(real_fit("sacurine_metabolites"), "reliable", 3)
    assert {"Testosterone.glucuronide", "p.Anisic.acid"} <= set(top["gene"])


@pytest.mark.parametrize("name", ["mesc_culture_batches", "covid_cd8_flow"])
def test_real_cells_with_few_zeros_are_cells(real_fit, name):
    assert get.settings(real_fit(name))["cells"]


def test_real_tpm_in_another_unit(real):
    values = 2 ** dense(real("saci_imodulons").X).astype(float) - 1
    first, second = (omica.get.sources(fit(values * factor, 10, n_runs=1)) for factor in (1, 1000))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_time_and_scatter_are_no_markers(tmp_path):
    rng = np.random.default_rng(0)
    events = pd.DataFrame(flow(rng)[0]).add_prefix("CD").assign(Time=np.arange(3000) / 10)
    events.insert(0, "FSC-A", rng.normal(1e5, 2e4, 3000))
    events.to_csv(tmp_path / "unnamed.csv", index=False)
    with pytest.raises(ValueError, match="rows have no names"):
        omica.io.read_table(tmp_path / "unnamed.csv", transpose=True)
    events.to_csv(tmp_path / "events.csv")
    adata = tl.ica(omica.io.read_table(tmp_path / "events.csv", transpose=True), 2, n_runs=1, copy=True)
    assert list(adata.var_names[adata.var["ica_fitted"]]) == [f"CD{at}" for at in range(20)]


def test_a_small_linear_panel_is_logged():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        assert guess_kind(Look(np.exp(rng.normal(7, 0.5, 12) + rng.normal(0, 0.4, (60, 12)))), 60) == "linear"


def test_unlike_tissues_are_samples():
    rng = np.random.default_rng(0)
    silent = (rng.random((10, 3000)) < 0.08)[np.arange(100) // 10]
    adata = fit((sequenced(rng, 100, 3000) * 5 + rng.poisson(3, (100, 3000))) * ~silent, 2, n_runs=1)
    assert not get.settings(adata)["cells"]


def test_failed_libraries_do_not_decide():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(5, 1.5, 1000), (10, 1000))
    counts[:2] = rng.binomial(counts[:2], 0.0005)
    assert guess_kind(Look(counts), 10) == "counts"
