"""The side of each program, its confidence, and what is worth reading."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import PROCESSES, best_auroc, correlations, fit, mixed, recovery, wide
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import programs
from scipy import sparse

import omica
from omica import get, tl
from omica._ica.starts import start_from_data


@pytest.mark.parametrize("shape", [(150, 1000), (300, 3000), (2000, 300)])
def test_three_sources_with_gaussian_weights_are_found_and_reliable(shape):
    for seed in range(7):
        sources = omica.datasets.three_processes(shape[0], 30, random_state=seed).obs[PROCESSES].to_numpy()
        adata = fit(mixed(sources / sources.std(axis=0), shape[1], np.random.default_rng(seed)))
        assert list(get.components(adata)["verdict"]) == ["reliable"] * 3
        assert recovery(sources, adata.obsm["X_ica"]).min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_each_program_gets_its_own_side(seed):
    rng = np.random.default_rng(seed)
    broad, narrow = rng.laplace(size=(400, 3)), rng.normal(size=(400, 4))
    markers = rng.normal(3, 0.5, (4, 1500)) * (rng.random((4, 1500)) < 0.03)
    adata = fit(mixed(0.3 * broad, 1500, rng) + narrow @ markers)
    table = get.components(adata, "reliable")
    for side, planted in {"obs": broad, "var": narrow}.items():
        own = get.sources(adata, table.index[table["independent"] == side])
        assert own.shape == planted.shape
        assert recovery(planted, own).min() > 0.95


def test_across_genes_alone_gaussian_weights_are_called_gaussian():
    rng = np.random.default_rng(0)
    table = get.components(fit(mixed(rng.laplace(size=(300, 3)), 1000, rng), independent="var"))
    assert list(table["verdict"]) == ["gaussian"] * 3


def test_scaled_cells_whose_markers_are_equally_strong_are_fitted_across_genes():
    rng = np.random.default_rng(0)
    kind = rng.integers(4, size=600)
    rate = 0.3 + 3.0 * (np.arange(500) // 40 == kind[:, None])
    adata = sc.AnnData(np.log1p(rng.poisson(rate)).astype(np.float32))
    sc.pp.scale(adata)
    tl.ica(adata, observations="cells")
    assert recovery(np.eye(4)[kind], get.sources(adata, "reliable")).min() > 0.95


@pytest.mark.parametrize("side", ["auto", "obs"])
def test_the_default_fit_needs_no_seed(side):
    values = wide(60, 1000)[0]
    first, second = (fit(values, independent=side, random_state=seed) for seed in (1, 2))
    np.testing.assert_array_equal(first.obsm["X_ica"], second.obsm["X_ica"])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 20))
def test_a_start_is_a_rotation_whatever_the_order_of_the_rows(seed, k):
    rng = np.random.default_rng(seed)
    z = rng.laplace(size=(150, k))
    start = start_from_data(z)
    np.testing.assert_allclose(start @ start.T, np.eye(k), atol=1e-8)
    np.testing.assert_allclose(start_from_data(rng.permutation(z)), start, atol=1e-8)


def test_single_genes_are_left_out_and_counted_in_the_log(caplog):
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=6000)
    rate = rng.lognormal(-0.7, 0.8, 300) * (1 + 8 * (np.arange(300) // 15 == kind[:, None]))
    rate[:, -25:] = rng.gamma(0.7, 6, (6000, 25))
    with caplog.at_level(logging.INFO, "omica"):
        adata = fit(sparse.csr_matrix(rng.poisson(rate)))
    assert adata.obsm["X_ica"].shape[1] <= 6
    for code in range(3):
        assert best_auroc(kind == code, get.sources(adata, "reliable")) > 0.98
    assert int(caplog.text.split("Left out ")[1].split()[0]) >= 20


def test_a_faint_program_of_few_genes_is_confirmed_by_held_out_cells():
    adata = tl.ica(programs(5, strength=0), copy=True)
    table = get.components(adata, "reliable")
    faint = get.sources(adata, table.index[table["signal_to_noise"] < 1])
    assert faint.shape[1] >= 1
    assert (correlations(faint, adata.obsm["usage"]).max(axis=1) > 0.6).all()


def test_confidence_is_a_chance_that_the_verdict_follows():
    adata = tl.ica(omica.datasets.pbmc68k_reduced(), 25, copy=True)
    table = get.components(adata)
    assert table["confidence"].between(0, 1).all()
    by_verdict = table.groupby("verdict")["confidence"]
    assert (
        by_verdict.min()["reliable"]
        >= get.settings(adata)["needed"]["confidence"]
        > by_verdict.max()["unstable"]
    )
    assert get.components(tl.ica(adata, 3, n_runs=1, copy=True))["confidence"].isna().all()


def test_rare_is_said_only_of_programs_that_few_observations_have(real_fit):
    for name in ("precise_ecoli", "skcm"):
        sources = get.sources(real_fit(name), "rare")
        assert (len(sources) / (sources**4).mean() < 8.5).all()


def test_confidence_is_calibrated_on_real_halves(real):
    rows = []
    for name in ("skcm", "expo_breast", "crc_nanostring", "zheng_sorted_pbmc"):
        adata = real(name)
        halves = [tl.ica(adata[start::2].copy(), copy=True) for start in (0, 1)]
        shared = halves[0].var["ica_fitted"] & halves[1].var["ica_fitted"]
        z = [
            get.top_genes(half, n_genes=None, by="weight")
            .pivot(index="gene", columns="component", values="z")
            .loc[shared.index[shared]]
            for half in halves
        ]
        r = np.abs(correlations(*(part**3 / (part**2 + 4) for part in z)))
        rows.append(get.components(halves[0]).assign(back=r.max(axis=1) > 0.4))
    table = pd.concat(rows)
    for _, own in table.groupby(table["confidence"] > 0.8):
        assert abs(own["confidence"].mean() - own["back"].mean()) < 0.15


@pytest.mark.parametrize("n_cells", [2000, 6000, 7811])
def test_more_cells_do_not_flood_the_result_with_single_genes(data_folder, n_cells):
    adata = sc.read_h5ad(data_folder / "onek1k.h5ad")
    adata = tl.ica(adata[np.random.default_rng(0).permutation(adata.n_obs)[:n_cells]].copy(), copy=True)
    assert 10 <= adata.obsm["X_ica"].shape[1] <= 45


@pytest.mark.parametrize(
    ("name", "markers"),
    [("merfish_preoptic", ["Selplg", "Myh11"]), ("onek1k", ["GNLY"])],
)
def test_types_with_few_markers_are_reliable(data_folder, name, markers):
    adata = tl.ica(sc.read_h5ad(data_folder / f"{name}.h5ad"), copy=True)
    top = get.top_genes(adata, "reliable", 1, gene_symbols="symbol" if "symbol" in adata.var else None)
    assert set(markers) <= set(top["gene"])


@pytest.mark.parametrize(
    ("n_genes", "n_markers", "n_types"),
    [(100, 10, 4), (100, 10, 5), (300, 40, 3), (300, 40, 4), (1000, 200, 3), (100, 30, 3), (40, 6, 6)],
)
def test_each_type_gets_a_program_where_markers_fill_the_panel(n_genes, n_markers, n_types):
    rng = np.random.default_rng(7)
    types = np.eye(n_types)[rng.choice(n_types, 1000)]
    is_marker = np.arange(n_genes) // n_markers == np.arange(n_types)[:, None]
    spectra = rng.lognormal(0, 1, n_genes) * (1 + 7 * is_marker)
    rates = types @ (spectra / spectra.sum(axis=1, keepdims=True))
    adata = ad.AnnData(rng.poisson(1.5 * n_genes * rates).astype(np.float32))
    tl.ica(adata)
    assert correlations(types, get.sources(adata, "reliable")).max(axis=1).min() > 0.85


def test_the_main_types_in_antibody_counts_are_reliable(data_folder):
    adata = tl.ica(ad.read_h5ad(data_folder / "kotliarov_adt87.h5ad"), copy=True)
    assert get.components(adata)["verdict"].iloc[:3].tolist() == ["reliable"] * 3
