"""Depth, plexes and control probes are no programs, and what only resembles them is."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import best_auroc, correlations, fit, recovery
from scipy import sparse
from simulations import depth_only_antibodies, depth_only_peaks, negative_binomial, proteins

import omica
from omica._assay.own import own_features
from omica._programs.bulk_cut import cut_below, peak_of


def closest(adata, truth):
    """The row of the component that follows `truth` best."""
    r = correlations(np.asarray(truth, float)[:, None], adata.obsm["X_ica"])[0]
    assert np.abs(r).max() > 0.7
    return omica.get.components(adata).iloc[np.abs(r).argmax()]


@pytest.mark.parametrize(
    ("draw", "values"), [(depth_only_peaks, "peaks"), (depth_only_antibodies(120, 1), "antibodies")]
)
def test_depth_is_mostly_technical(draw, values):
    found = []
    for seed in range(10):
        counts = draw(np.random.default_rng(seed))
        depth = np.log(np.asarray(counts.sum(axis=1)).ravel())
        found.append(closest(omica.tl.ica(ad.AnnData(counts), values=values, copy=True), depth)["verdict"])
    assert found.count("technical") >= 8


@pytest.mark.parametrize("depth_spread", [0, 0.3])
@pytest.mark.parametrize(
    ("values", "p", "level"), [("antibodies", 40, 2), ("peaks", 2000, -2.5), ("counts", 600, -1)]
)
def test_a_deeper_type_is_still_a_program(values, p, level, depth_spread):
    rng, deep = np.random.default_rng(0), np.arange(600) < 200
    rate = rng.lognormal(level, 1.2, p) * rng.lognormal(0, depth_spread, (600, 1))
    rate[deep] *= 3
    rate[deep, : p // 10] *= 8
    adata = ad.AnnData(negative_binomial(rng, rate, 0.1))
    omica.tl.ica(adata, values=values, observations="cells")
    assert best_auroc(deep, omica.get.sources(adata, "reliable"), either_sign=True) > 0.99


def test_real_cells_that_were_thinned_and_only_logged(real):
    adata, rng = real("zheng_sorted_pbmc"), np.random.default_rng(1)
    counts, kept = sparse.csr_matrix(adata.X), rng.uniform(0.1, 1, adata.n_obs)
    counts.data = rng.binomial(counts.data.astype(int), np.repeat(kept, np.diff(counts.indptr)))
    thinned = fit(counts.astype(np.float32).log1p())
    assert closest(thinned, np.log(np.asarray(counts.sum(axis=1)).ravel()))["verdict"] == "technical"
    is_b = adata.obs["celltype"].str.contains(r"\bB\b").to_numpy()
    assert best_auroc(is_b, omica.get.sources(thinned, "reliable")) > 0.95


@pytest.mark.parametrize("shift", [0, 0.5])
def test_plexes_are_a_batch_effect(shift):
    rng, plex = np.random.default_rng(0), np.arange(30) // 10
    values, sources, _ = proteins(rng, "none", n=30, p=1000, k=2)
    values += rng.normal(0, shift, (3, 1000))[plex]
    values[(rng.random((3, 1000)) < 0.15)[plex]] = np.nan
    adata = fit(values)
    table, found = omica.get.components(adata), omica.get.sources(adata)
    between = found.groupby(plex).transform("mean").var() / found.var()
    assert (between > 0.9).any() == bool(shift)
    assert table["reason"][between > 0.9].str.contains("batch effect").all()
    assert recovery(sources, omica.get.sources(adata, "reliable")).min() > 0.95


def test_groups_that_each_lack_proteins_are_no_plexes():
    values, group = proteins(np.random.default_rng(0), "low", n=24, p=1000, k=2)[0], np.arange(24) < 12
    values[group, :100] = values[~group, 100:200] = np.nan
    assert closest(fit(values), group)["verdict"] == "reliable"


@pytest.mark.parametrize(("name", "column"), [("tb_serum_tmt", "pool"), ("lens_tmt", "plex")])
def test_real_plexes(real, name, column):
    adata = omica.tl.ica(real(name), copy=True)
    found = omica.get.sources(adata)
    between = found.groupby(adata.obs[column], observed=True).transform("mean").var() / found.var()
    is_technical = omica.get.components(adata)["verdict"] == "technical"
    assert is_technical.iloc[0]
    assert is_technical.tolist() == (between > 0.8).tolist()


def test_controls_are_told_from_genes():
    controls = "POS_A NEG_H(0) AFFX-BioB-3_at ERCC-00002 Blank-12 BLANK_0006 NegPrb3 NegControlProbe_00022"
    genes = "NEGR1 POSTN ERCC1 ERCC-1 ercc-1 pos-1 neg-1 CTRL AFF1 BLNK blanks Negr1 POS5"
    own, sentence = own_features(pd.DataFrame(index=f"{controls} {genes}".split()))
    assert own.tolist() == [False] * 8 + [True] * 13
    assert sentence == "The 8 control probes and spike-ins were left out."
    declared = pd.DataFrame({"CodeClass": ["Endogenous", "Housekeeping", "Positive", "Negative"]})
    assert own_features(declared)[0].tolist() == [True, True, False, False]
    assert "decoy" not in own_features(pd.DataFrame({"Only identified by site": ["+", ""]}))[1]


def test_controls_change_nothing_unless_they_are_asked_for():
    rng, genes = np.random.default_rng(0), omica.datasets.three_processes(300, 100)
    spikes = rng.poisson(rng.lognormal(3, 1, (300, 1)), (300, 6))
    adata = ad.AnnData(np.c_[sparse.csr_matrix(genes.X).toarray(), spikes].astype(genes.X.dtype))
    adata.var_names = [*genes.var_names, *(f"POS_{letter}" for letter in "ABCDEF")]
    alone = omica.tl.ica(adata[:, :100].copy(), copy=True)
    np.testing.assert_allclose(omica.tl.ica(adata, copy=True).obsm["X_ica"], alone.obsm["X_ica"], atol=1e-3)
    assert omica.tl.ica(adata, mask_var=np.ones(106, bool), copy=True).var["ica_fitted"].all()


@pytest.mark.parametrize(("leaders", "size"), [([40, 7, 5], 3), ([40], 1), ([40, 30, 30, 7], 3)])
def test_a_dwarfing_gene_does_not_cut_off_the_next(leaders, size):
    z = np.r_[leaders, np.random.default_rng(0).normal(size=800).clip(-3.5, 3.5)]
    assert (np.abs(z) >= cut_below(peak_of(z))).sum() == size


def test_modules_of_a_panel(real):
    adata = omica.tl.ica(real("crc_nanostring"), copy=True)
    modules = omica.get.modules(adata, "reliable")
    assert not modules["gene"].str.match("POS_|NEG_").any()
    assert (modules.groupby("component", observed=True).size() > 2).mean() > 0.85
