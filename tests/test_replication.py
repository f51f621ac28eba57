"""What `reliable` promises. benchmarks/trust.py measures the same with more draws."""

import numpy as np
import pandas as pd
import pytest
from helpers import best_auroc, correlations, fit, mixed, planted
from scipy import sparse
from simulations import TIED_NULLS, UNEQUAL_NULLS, as_anndata, experiment

import omica
from omica._kernels.noise_edge import noise_share


def verdicts(adata):
    return omica.get.components(adata)["verdict"]


@pytest.mark.parametrize(("n", "p", "spread"), [(50, 400, 0), (400, 50, 0), (30, 1000, 0.5), (300, 200, 0.3)])
def test_the_edge_of_the_noise_is_where_simulations_put_it(n, p, spread):
    rng = np.random.default_rng(0)
    variances = rng.lognormal(0, spread, p)
    spectra = np.linalg.svd(rng.normal(size=(200, n, p)) * np.sqrt(variances), compute_uv=False) ** 2
    shares = spectra[:, 0] / spectra.sum(axis=1)
    # The median of the Tracy-Widom law is −1.27.
    assert np.median(shares) == pytest.approx(noise_share(variances, n, p, -1.27), rel=0.02)
    assert np.mean(shares > noise_share(variances, n, p, 3)) <= 0.01


@pytest.mark.parametrize("name", UNEQUAL_NULLS | TIED_NULLS)
def test_data_without_programs_is_not_vouched_for(name):
    draw, options = (UNEQUAL_NULLS | TIED_NULLS)[name]
    for seed in range(5):
        adata = omica.tl.ica(as_anndata(draw(np.random.default_rng(seed))), **options, copy=True)
        assert not verdicts(adata).isin(["reliable", "rare"]).any()


def test_the_amount_loaded_is_technical_unless_it_is_taken_out(cases):
    loaded = omica.io.read_table(cases / "loading_only.tsv")
    assert "reliable" not in set(verdicts(omica.tl.ica(loaded, copy=True)))
    logs = np.log2(loaded.X)
    as_they_are = omica.tl.ica(as_anndata(logs), independent="obs", values="log", copy=True)
    assert verdicts(as_they_are).iloc[0] == "technical"
    assert abs(correlations(logs.mean(axis=1, keepdims=True), as_they_are.obsm["X_ica"])[0, 0]) > 0.99


def test_loud_genes_do_not_lift_the_noise_of_a_few_samples():
    rng = np.random.default_rng(0)
    draws = (rng.normal(size=(9, 3000)) * rng.lognormal(0, 0.7, 3000) for _ in range(40))
    found = [verdicts(fit(values, 1, n_runs=1, independent="var")).item() for values in draws]
    assert found.count("untested") <= 1


def test_depth_is_technical_and_a_type_with_more_rna_is_not():
    rng = np.random.default_rng(0)
    large = np.arange(1500) < 400
    rate = rng.lognormal(-1.5, 1.5, 1000) * rng.lognormal(0, 0.4, (1500, 1)) * (1 + 3 * large[:, None])
    assert verdicts(fit(sparse.csr_matrix(rng.poisson(rate)))).iloc[0] == "technical"
    rate[np.ix_(large, np.arange(40))] *= 5
    assert best_auroc(large, omica.get.sources(fit(sparse.csr_matrix(rng.poisson(rate))), "reliable")) > 0.98


@pytest.mark.parametrize("per_group", [3, 6])
def test_a_small_experiment_is_reliable_by_its_genes(per_group):
    passed = 0
    for seed in range(10):
        counts, group = experiment(np.random.default_rng(seed), per_group)
        adata = fit(counts)
        table = omica.get.components(adata).iloc[
            np.abs(correlations(group[:, None], adata.obsm["X_ica"])).argmax()
        ]
        passed += table["verdict"] == "reliable"
    assert passed >= 9
    assert table["replicated_in"] == "genes"
    assert "too few observations to halve" in omica.get.description(adata)["Replication"]


def test_what_only_one_observation_shows_does_not_replicate():
    values = planted(400, 300, 3, noise=1)[0]
    values[0, :40] += 12
    table = omica.get.components(fit(values, 4))
    assert (table["replication"][:3] > 0.9).all() and table["replication"].iloc[3] < 0.3
    assert set(table["replicated_in"]) == {"observations"}


CONTRASTS = {
    "kang_ifnb": lambda obs: pd.DataFrame(obs["condition"] == "STIM"),
    "skcm": lambda obs: pd.get_dummies(obs["sex"], drop_first=True),
    "airway": lambda obs: pd.get_dummies(obs["dex"], drop_first=True),
}


@pytest.mark.parametrize("name", CONTRASTS)
def test_plain_contrasts_are_reliable_under_each_seed(real, name):
    adata = real(name)
    for seed in range(3):
        omica.tl.ica(adata, random_state=seed)
        for _, group in CONTRASTS[name](adata.obs).items():
            assert best_auroc(group, omica.get.sources(adata, "reliable"), either_sign=True) > 0.97


def test_cell_lines_are_reliable_under_every_seed(real):
    adata = real("mixology")
    for seed in range(6):
        omica.tl.ica(adata, random_state=seed)
        reliable = omica.get.sources(adata, "reliable")
        for _, line in pd.get_dummies(adata.obs["cell_line"]).items():
            assert best_auroc(line, reliable, either_sign=True) > 0.97


def test_the_myeloid_contrast_of_the_demo_is_reliable():
    adata = omica.datasets.pbmc68k_reduced()
    myeloid = adata.obs["bulk_labels"].isin(["Dendritic", "CD14+ Monocyte"])
    for seed in range(5):
        omica.tl.ica(adata, random_state=seed)
        assert best_auroc(myeloid, omica.get.sources(adata, "reliable"), either_sign=True) > 0.95


MISSED = pytest.mark.xfail(strict=True, reason="83% come back, since reliable needs a confidence of only 0.5")


@pytest.mark.parametrize("name", ["kang_ifnb", "pbmc3k", pytest.param("skcm", marks=MISSED)])
def test_what_is_reliable_in_one_half_is_found_in_the_other(real, name):
    adata, found = real(name), []
    for seed in range(2):
        first = np.random.default_rng(seed).permutation(adata.n_obs) % 2 == 0
        halves = [omica.tl.ica(adata[mask], copy=True) for mask in (first, ~first)]
        tops = [
            omica.get.top_genes(half, n_genes=30).groupby("component", observed=True)["gene"].agg(set)
            for half in halves
        ]
        for half, own, other in zip(halves, tops, tops[::-1], strict=True):
            reliable = own[(verdicts(half) == "reliable").to_numpy()]
            assert len(reliable) >= 5
            found += [max(len(genes & theirs) for theirs in other) >= 6 for genes in reliable]
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize("name", ["kang_ifnb", "pbmc3k"])
def test_spikes_of_rare_genes_are_not_reliable(real, data_folder, name):
    adata = omica.tl.ica(real(name), scale=True, copy=True)
    cycling = (data_folder / "regev_lab_cell_cycle_genes.txt").read_text().split()
    for component, top in omica.get.top_genes(adata, "reliable", 5).groupby("component", observed=True):
        if ((adata[:, top["gene"]].X > 0).sum(axis=0) <= 10).all():
            highest = adata.obs["cell_type"][omica.get.sources(adata)[component].nlargest(5).index]
            assert highest.nunique() == 1 or top["gene"].isin(cycling).sum() >= 3


@pytest.mark.parametrize("p", [10, 30])
def test_sources_in_a_few_channels_are_reliable(p):
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        found += list(verdicts(fit(mixed(rng.laplace(size=(2000, 4)), p, rng, noise=0.1))))
    assert found == ["reliable"] * 32


def test_as_many_sources_as_channels_are_mostly_reliable():
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        found += list(verdicts(fit(mixed(rng.laplace(size=(2000, 4)), 4, rng, noise=0), 4)))
    assert found.count("reliable") >= 24 and "technical" not in found
