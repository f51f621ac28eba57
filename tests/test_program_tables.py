"""Other tools' tables of programs, read and scored."""

import re
import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.decomposition import non_negative_factorization

from omica import get, io, tl
from omica.cli import main

CASES = Path(__file__).parent / "cases" / "programs"
CNMF = CASES / "cnmf"


def frame(name):
    return pd.read_csv(CASES / name, index_col=0, sep="," if name.endswith(".csv") else "\t")


@pytest.fixture
def cells():
    return ad.AnnData(frame("cells.csv").T.astype(float))


def project(data, programs, folder, *options):
    return main(["project", str(data), "--programs", str(programs), "-o", str(folder), *map(str, options)])


def correlations(found, truth):
    return np.array([np.corrcoef(found.iloc[:, at], truth.iloc[:, at])[0, 1] for at in range(truth.shape[1])])


@pytest.mark.parametrize("name", ["signature_entrez.csv", "signature_probe.tsv", "signature_total.csv"])
def test_annotations_and_totals_are_left_out(name):
    programs = io.read_programs(CASES / name)
    assert list(programs.table.index) == list(frame("signature.csv"))
    np.testing.assert_allclose(programs.genes.spectra, frame("signature.csv"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("weights_long.csv", "long form"),
        ("one_program.rnk", "no header"),
        ("run.spectra.df.npz", "npz archive"),
    ],
)
def test_what_is_no_table_of_programs_is_refused_with_its_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        io.read_programs(CASES / name)


def test_a_long_table_with_numbered_programs_is_refused(tmp_path):
    long = pd.read_csv(CASES / "weights_long.csv")
    long.assign(factor=long["factor"].str[-1]).to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(ValueError, match="long form"):
        io.read_programs(tmp_path / "long.csv")


def test_other_numbers_beside_the_programs_are_left_out_or_named(tmp_path):
    pure, path = frame("signature.csv"), tmp_path / "table.csv"
    rng = np.random.default_rng(0)
    for table in (pure.assign(average=pure.mean(axis=1)), pure.assign(bp=rng.integers(300, 900, len(pure)))):
        table.to_csv(path)
        assert list(io.read_programs(path).table.index) == list(pure)
    noise = rng.random(len(pure))
    for table in (pure.assign(odd=noise), pure.assign(odd=1e5 * noise).round().astype(int)):
        table.to_csv(path)
        with pytest.raises(ValueError, match=r"'odd'.*columns="):
            io.read_programs(path)
        assert list(io.read_programs(path, columns="type_*").table.index) == list(pure)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 7), st.booleans(), st.booleans(), st.booleans())
def test_any_table_comes_back_whole_either_way_round(tmp_path_factory, seed, k, signed, in_rows, numbered):
    rng = np.random.default_rng(seed)
    values = rng.laplace(size=(60, k)) if signed else rng.gamma(0.3, size=(60, k))
    values *= 10.0 ** rng.integers(-2, 3, k)
    names = (
        [str(at + 1) for at in range(k)] if numbered else ["B cell", "NK", "T/NK", "x", "DC", "Mono", "Pl"]
    )
    table = pd.DataFrame(values, ["A1BG", "IDS", *(f"G{at}" for at in range(58))], names[:k])
    path = tmp_path_factory.mktemp("table") / "programs.tsv"
    (table.T if in_rows else table).to_csv(path, sep="\t")
    programs = io.read_programs(path)
    assert (list(programs.var.index), list(programs.table.index)) == (list(table.index), list(table))
    np.testing.assert_allclose(programs.genes.signatures if signed else programs.genes.spectra, values)


def test_collinear_scores_follow_the_shares_and_have_variance_one(cells):
    tl.project(cells, io.read_programs(CASES / "run.gene_spectra_score.txt"))
    sources = get.sources(cells)
    assert correlations(sources, frame("cells_truth.csv")).min() > 0.95
    np.testing.assert_allclose(sources.std(ddof=0), 1, rtol=1e-4)
    np.testing.assert_allclose(sources.mean(), 0, atol=1e-4)
    assert 0.2 < get.components(cells)["variance_ratio"].sum() < 1


def test_weights_give_least_squares_even_beside_a_copy(tmp_path):
    rng = np.random.default_rng(0)
    weights = pd.DataFrame(rng.laplace(size=(200, 3)), [f"g{at}" for at in range(200)], [*"abc"])
    weights["b"] += 0.5 * weights["a"]
    values = rng.normal(size=(40, 3)) @ weights.T + rng.normal(size=(40, 200))
    expected = pd.DataFrame(np.linalg.lstsq(weights, values.T)[0].T)
    for table, least in [(weights, 1 - 1e-6), (weights.assign(copy=weights["a"]), 0.999)]:
        table.to_csv(tmp_path / "M.csv")
        adata = ad.AnnData(values.to_numpy(), var=weights[[]])
        tl.project(adata, io.read_programs(tmp_path / "M.csv"))
        assert correlations(get.sources(adata), expected).min() > least


@pytest.mark.parametrize(
    ("name", "kind"), [("means_in_rows.csv", "spectra"), ("catalogue.tsv", "spectra_per_sd")]
)
def test_the_counts_tell_the_kind_whatever_the_name_and_orientation(cells, tmp_path, name, kind):
    declared = get.usage(tl.usage(cells, io.read_programs(CASES / name, kind=kind), copy=True))
    assert np.abs(declared.to_numpy() - frame("cells_truth.csv").to_numpy()).mean() < 0.025
    for other, table in {"a_tpm.csv": frame(name), "b.csv": frame(name), "c.csv": frame(name).T}.items():
        table.to_csv(tmp_path / other)
        found = get.usage(tl.usage(cells, io.read_programs(tmp_path / other), copy=True))
        np.testing.assert_allclose(found, declared, atol=1e-5)


def test_a_kind_that_the_counts_cannot_tell_is_asked_for(cells, tmp_path, capsys):
    halfway = frame("signature.csv").div(np.sqrt(cells.to_df().std()), axis=0)
    halfway.to_csv(tmp_path / "halfway.csv")
    with pytest.raises(ValueError, match="kind='spectra_per_sd'"):
        tl.usage(cells, io.read_programs(tmp_path / "halfway.csv"))
    assert not cells.obsm
    tl.project(cells, io.read_programs(tmp_path / "halfway.csv"))
    assert correlations(get.sources(cells), frame("cells_truth.csv")).min() > 0.9
    arguments = CASES / "cells.csv", tmp_path / "halfway.csv", tmp_path / "out"
    assert project(*arguments) == 1
    assert "--kind 'spectra'" in capsys.readouterr().err
    assert project(*arguments, "--kind", "spectra") == 0


def test_one_sample_gets_its_shares_and_stays_out_of_the_programs(tmp_path):
    assert project(CASES / "one_sample.csv", CASES / "signature.csv", tmp_path / "out") == 0
    shares = pd.read_csv(tmp_path / "out/usage.csv", index_col=0)
    np.testing.assert_allclose(shares, [[0.5, 0.3, 0.2, 0]], atol=0.005)
    saved = io.read_programs(tmp_path / "out/programs.h5ad")
    assert not (saved.genes.mean.any() or saved.genes.unlogged_mean.any())
    sample = io.read(CASES / "one_sample.csv")
    np.testing.assert_allclose(get.usage(tl.usage(sample, saved, copy=True)), shares, atol=1e-3)
    with pytest.raises(ValueError, match="several samples"):
        tl.usage(sample, io.read_programs(CASES / "catalogue.tsv"))


@pytest.mark.parametrize("depth", [2e3, 1e6, 1e10])
def test_one_sample_of_counts_has_shares_at_any_depth(depth):
    pure = frame("signature.csv")
    counts = np.random.default_rng(0).poisson(depth * (pure / pure.sum()) @ [0.1, 0.2, 0.3, 0.4])
    sample = ad.AnnData(counts[None].astype(float), var=pure[[]])
    tl.usage(sample, io.read_programs(CASES / "signature.csv"))
    spectra = (pure / pure.sum()).to_numpy().T
    best = non_negative_factorization(
        sample.X,
        H=spectra,
        n_components=4,
        update_H=False,
        solver="mu",
        beta_loss=1,
        tol=1e-12,
        max_iter=3000,
    )[0]
    np.testing.assert_allclose(get.usage(sample), best / best.sum(), atol=0.005)


@pytest.mark.parametrize("n", [1, 6])
def test_betas_are_mixtures_of_the_atlas_as_it_is(tmp_path, n):
    # The types differ in their overall methylation, so shares of the summed betas would be wrong.
    atlas = frame("beta_atlas.csv") * [1, 0.5, 1]
    atlas.to_csv(tmp_path / "atlas.csv")
    shares = np.random.default_rng(0).dirichlet([2, 2, 2], n)
    mixed = ad.AnnData(shares @ atlas.to_numpy().T, var=atlas[[]])
    tl.usage(mixed, io.read_programs(tmp_path / "atlas.csv"))
    np.testing.assert_allclose(get.usage(mixed), shares, atol=0.02)

    betas = io.read(CASES / "betas.csv")[:n].copy()
    tl.usage(betas, io.read_programs(CASES / "beta_atlas.csv"))
    expected = [nnls(frame("beta_atlas.csv").to_numpy(), row)[0] for row in betas.X]
    np.testing.assert_allclose(get.usage(betas), expected, atol=0.02)


@pytest.mark.parametrize(
    ("part", "held"),
    [
        ("gene_spectra_score", "as weights,"),
        ("gene_spectra_tpm", "as spectra,"),
        ("spectra", "divided by its standard deviation"),
        ("starcat_spectra", "divided by its standard deviation"),
    ],
)
def test_cnmfs_own_files_give_its_usage_and_a_true_report(tmp_path, part, held):
    (theirs,) = CNMF.glob(f"run.{part}.*.txt")
    path = shutil.copy(theirs, tmp_path / "renamed.txt")
    assert project(CNMF / "counts.csv.gz", path, tmp_path / "out") == 0
    truth = frame("cnmf/run.usages.k_4.dt_0_5.consensus.txt")
    truth = truth.div(truth.sum(axis=1), axis=0)
    assert correlations(pd.read_csv(tmp_path / "out/sources.csv", index_col=0), truth).min() > 0.8
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "read from renamed.txt" in report and held in report
    assert not re.search("FastICA|Independent component analysis|above the noise|No component is rel", report)
    if part != "gene_spectra_score":
        shares = pd.read_csv(tmp_path / "out/usage.csv", index_col=0)
        # In cells, a share that the counts do not call for fades to 0, which cNMF's do not.
        assert np.abs(shares.to_numpy() - truth.to_numpy()).mean() < 0.035


@pytest.mark.parametrize("part", ["usages", "overdispersed_genes", "starcat_spectra.*.df"])
def test_cnmfs_other_files_are_refused(tmp_path, capsys, part):
    (theirs,) = CNMF.glob(f"run.{part}.*")
    assert project(CNMF / "counts.csv.gz", theirs, tmp_path / "out") == 1
    assert re.search("has \\['cell0'|no table|npz archive", capsys.readouterr().err)


def test_a_number_is_a_position_and_any_name_works(cells, tmp_path, browser):
    names = ["T/NK 50%", "2", "noise", "<b>1</b>"]
    frame("signature.csv").set_axis(names, axis=1).to_csv(tmp_path / "odd.csv")
    tl.usage(cells, io.read_programs(tmp_path / "odd.csv"))
    assert list(get.sources(cells, [4, "2", 1, "noise"])) == [names[at] for at in (3, 1, 0, 2)]
    with pytest.raises(KeyError, match="1 to 4"):
        get.sources(cells, 5)
    assert len(io.write_signatures(cells, tmp_path / "ranks.rnk")) == 4
    tl.set_module_cut(cells, "z", 1)
    page = browser.new_page()
    page.goto((io.write_results(cells, tmp_path / "out") / "report.html").as_uri())
    page.fill("#gene", get.modules(cells, 1)["gene"].iloc[0])
    page.locator("#found a", has_text=names[0]).click()
    assert page.locator(".card:target h2").inner_text().startswith(names[0])


def test_the_advice_of_errors_can_be_followed_on_the_command_line(tmp_path, capsys):
    pure, counts = frame("signature.csv"), frame("cells.csv")
    renamed = pure.set_axis("x" + pure.index)
    pd.Series(pure.index, renamed.index).to_csv(tmp_path / "pairs.csv")
    betas = frame("betas.csv")
    betas.iloc[0, 0] = np.nan
    arrays = np.log2(pure @ frame("cells_truth.csv").T.iloc[:, :8] * np.linspace(1, 2, 8))
    journeys = [
        (counts, renamed, ["--orthologues", tmp_path / "pairs.csv"]),
        (counts.iloc[::6], pure, ["--min-coverage", 0.01]),
        (counts, pure.assign(p=np.random.default_rng(0).random(120)), ["--programs-columns", "type_*"]),
        (arrays, pure, ["--base", 2]),
        (betas, frame("beta_atlas.csv"), ["--drop-missing"]),
    ]
    for data, programs, advice in journeys:
        data.to_csv(tmp_path / "data.csv")
        programs.to_csv(tmp_path / "table.csv")
        arguments = tmp_path / "data.csv", tmp_path / "table.csv", tmp_path / "out", "--no-transpose"
        project(*arguments)
        assert advice[0] in capsys.readouterr().err
        assert project(*arguments, *advice) == 0
        assert len(pd.read_csv(tmp_path / "out/usage.csv")) == data.shape[1]


def test_rare_genes_do_not_lead_weights_that_are_for_z_scores():
    counts = io.read(CNMF / "counts.csv.gz")
    scores = frame("cnmf/run.gene_spectra_score.k_4.dt_0_5.txt")
    tl.project(counts, io.read_programs(CNMF / "run.gene_spectra_score.k_4.dt_0_5.txt"))
    for number, theirs in scores.iterrows():
        ours = get.top_genes(counts, number, 5, direction="up")["gene"]
        assert ours.isin(theirs.nlargest(7).index).all()


def test_programs_in_rows_are_never_named_by_a_genes_values(tmp_path):
    table, path = frame("catalogue.tsv"), tmp_path / "table.csv"
    table.assign(program=table.index).to_csv(path, index=False)
    assert list(io.read_programs(path).signatures) == list(table.index)
    table.to_csv(path, index=False)
    with pytest.raises(ValueError, match="no column names the programs"):
        io.read_programs(path)
