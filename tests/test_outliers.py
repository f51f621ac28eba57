"""Samples that stand apart, against planted ones."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from simulations import cohort, proteins

import omica
from omica._fit.outliers import _prediction_errors
from omica.cli import main

BAD = "<b>last"


def samples(seed, n, **options):
    counts = cohort(np.random.default_rng(seed), n, **options)
    names = [f"sample {number}" for number in range(n - 1)] + [BAD]
    genes = [f"gene{number}" for number in range(counts.shape[1])]
    return ad.AnnData(counts, obs=pd.DataFrame(index=names), var=pd.DataFrame(index=genes))


def listed(data, **options):
    return list(omica.get.outliers(omica.tl.ica(data, 3, n_runs=1, copy=True, **options)).index)


@pytest.fixture(scope="module")
def fit():
    return omica.tl.ica(samples(0, 30, fault="contaminated"), copy=True)


@pytest.mark.parametrize("options", [{}, {"depth_spread": 0.7}, {"group": 2}, {"group": 3}], ids=str)
def test_clean_samples_and_small_groups_are_not_listed(options):
    lists = [listed(samples(seed, n, **options)) for n in (6, 12, 60) for seed in range(3)]
    assert sum(map(len, lists)) == 0


@pytest.mark.parametrize("fault", ["noisy", "contaminated", "shallow"])
def test_a_bad_sample_is_listed_alone(fault):
    assert [listed(samples(seed, 30, fault=fault)) for seed in range(3)] == [[BAD]] * 3


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_errors_are_those_of_a_regression_on_the_other_samples(shape):
    values = np.random.default_rng(0).normal(size=shape)
    centred = values - values.mean(axis=0)
    scaled = centred / np.sqrt(centred.var(axis=0) + centred.var(axis=0).mean())
    squares = np.linalg.svd(scaled, compute_uv=False) ** 2
    ridge = np.median(squares[squares > 1e-9])
    middle = scaled[1:].mean(axis=0)
    others = scaled[1:] - middle
    weights = np.linalg.solve(others @ others.T + ridge * np.eye(len(others)), others @ (scaled[0] - middle))
    contrast = np.r_[1, -weights - 1 / len(others)]
    assert np.allclose(_prediction_errors(values)[0], contrast @ centred / np.linalg.norm(contrast))


def test_a_component_of_its_own_is_named():
    adata = omica.tl.ica(samples(0, 12, fault="contaminated"), copy=True)
    row = omica.get.outliers(adata).loc[BAD]
    assert omica.get.sources(adata)[row["component"]].abs().idxmax() == BAD
    assert row["component"] in row["reason"]


def test_the_list_follows_the_samples(fit, tmp_path):
    fit[::-2].copy().write_h5ad(tmp_path / "half.h5ad")
    half = ad.read_h5ad(tmp_path / "half.h5ad")
    assert omica.get.outliers(half).to_dict() == omica.get.outliers(fit).to_dict()
    assert list(omica.get.outliers(half).index) == [BAD]
    assert omica.get.outliers(fit[:-1]).empty


def test_copies_neither_hide_a_bad_sample_nor_expose_good_ones():
    adata = samples(0, 20, fault="noisy")
    again = ad.concat([adata[5:], adata], keys=["copy", "first"], index_unique=" ")
    assert sorted(listed(again)) == [f"{BAD} copy", f"{BAD} first"]


def test_batches_are_not_listed():
    adata = samples(0, 30, group=10, fault="noisy")
    adata.obs["batch"] = np.where(np.arange(30) < 10, "one", "other")
    assert listed(adata, batch_key="batch") == [BAD]


@pytest.mark.parametrize("gaps", ["low", "random"])
def test_gaps_do_not_count(gaps):
    rng = np.random.default_rng(0)
    values = proteins(rng, gaps, n=30, p=800)[0]
    values[0, rng.random(800) < 0.6] = np.nan
    values[7] += rng.normal(0, 1, 800)
    assert listed(ad.AnnData(values)) == ["7"]


@pytest.mark.filterwarnings("ignore:::mudata")
def test_a_sample_that_lacks_a_modality_is_not_listed():
    mudata = pytest.importorskip("mudata")
    rna = samples(0, 30, p=600, fault="noisy")
    protein = ad.AnnData(proteins(np.random.default_rng(1), "none", n=30, p=200)[0], obs=rna.obs)
    assert listed(mudata.MuData({"rna": rna[3:].copy(), "protein": protein[:-4][::-1].copy()})) == [BAD]


def test_what_was_not_checked_says_so(fit):
    cells = omica.tl.ica(omica.datasets.pbmc68k_reduced(), 3, n_runs=1, copy=True)
    projected = fit.copy()
    omica.tl.project(projected, fit)
    earlier = fit.copy()
    del earlier.obsm["ica_outliers"]
    for adata, cause in [(cells, "these are cells"), (projected, "ica_residual"), (earlier, "version 0.4")]:
        assert not omica.get.has(adata, "outliers")
        with pytest.raises(ValueError, match=cause):
            omica.get.outliers(adata)


def test_most_listed_yeast_replicates_are_the_authors_bad_ones(real):
    yeast = real("yeast_snf2_48reps")
    quality = yeast.obs.loc[listed(yeast), "quality"]
    assert (quality == "bad").sum() > (quality == "good").sum()


def test_the_log_counts_them(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("omica"), "propagate", True)
    with caplog.at_level("INFO", "omica"):
        listed(samples(0, 30, fault="noisy"))
    assert "stand apart from the rest: 1" in caplog.text


def test_the_command_names_them(tmp_path, capsys):
    samples(0, 30, p=600, fault="noisy").write_h5ad(tmp_path / "counts.h5ad")
    main(["run", str(tmp_path / "counts.h5ad"), "-o", str(tmp_path / "out")])
    assert f"in outliers.csv: {BAD}" in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "out/outliers.csv")["observation"]) == [BAD]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;last" in page.partition('id="outliers"')[2].partition("</li>")[0]


@pytest.mark.parametrize("reads", [100, 1000])
def test_a_library_that_all_but_failed_is_listed(reads):
    adata = samples(0, 40)
    adata.X[-1] = np.random.default_rng(0).poisson(adata.X[-1] * reads / adata.X[-1].sum())
    assert listed(adata) == [BAD]
