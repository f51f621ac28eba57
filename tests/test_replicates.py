"""What counts as a replicate, and that corrected values are never tested."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from formats import unpacked
from helpers import dense, snapshot
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from test_design import assert_error_rate_holds, hit_rate
from test_format3 import FOLDER

import omica
from omica import get, pl, tl

pytestmark = pytest.mark.filterwarnings("ignore:.*confounded")


def plain_scores(adata):
    """The formula of docs/slots.md on the prepared values, without any correction."""
    values = dense(omica.pp.apply_preparation(adata, copy=True).X)
    var, fitted = adata.var, adata.var["ica_fitted"].to_numpy()
    standard = (values - var["ica_mean"].to_numpy()) / var["ica_scale"].to_numpy()
    return standard[:, fitted] @ adata.varm["ica_unmixing"][fitted]


def response_of(adata):
    weights = get.signatures(adata)
    return weights[weights.index.str.startswith("RESPONSE")].mean().idxmax()


@pytest.fixture(scope="module")
def _patients():
    """Twelve donors of monocytes and others, each aligned as a batch. Half of them have the response."""
    adata = omica.datasets.treatment_study(12, 100)
    is_case = adata.obs["donor"].cat.codes >= 6
    adata = adata[is_case == (adata.obs["condition"] == "treated")].copy()
    tl.ica(adata, batch_key="donor")
    tl.usage(adata)
    return adata


@pytest.fixture
def patients(_patients):
    return _patients.copy()


@pytest.fixture(scope="module")
def _cohort():
    adata = omica.datasets.bulk_cohorts()[0]
    adata.obs = pd.DataFrame({"plate": (np.arange(60) // 5).astype(str)}, adata.obs_names)
    return tl.ica(adata, 4, batch_key="plate", copy=True)


@pytest.fixture
def cohort(_cohort):
    return _cohort.copy()


def test_cells_without_samples_get_effects_and_no_p_values(patients, caplog, tmp_path):
    table = tl.correlate(patients, ["cell_type", "condition"])
    assert table["effect"].max() > 0.99 and table[["pval", "pval_adj", "pval_joint"]].isna().all(axis=None)
    assert "could be samples are 'cell_type', 'donor'" in caplog.text
    for _, rows in table.groupby("component", observed=True):
        assert rows["score"].abs().round(9).is_monotonic_decreasing
    page = omica.io.write_report(patients, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "ranked by their size" in page and not re.search("It is (higher|lower)", page)
    assert "has its largest share in" in page
    del patients.obsm["X_ica_usage"]
    page = omica.io.write_report(patients, tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"It looks \w+ where cell_type is .+?, but that was not tested, and may be chance", page)
    assert "without a test" in get.methods(patients)


def test_untested_links_are_sized_on_cells_and_yield_to_a_test(patients, tmp_path):
    patients.obs["chance"] = patients.obs["donor"].cat.codes % 2 == 0
    source, chance = plain_scores(patients)[:, 0], patients.obs["chance"].to_numpy()
    auroc = stats.mannwhitneyu(source[chance], source[~chance]).statistic / 600**2
    row = tl.correlate(patients, "chance", components=1).set_index("level").loc["True"]
    assert row["effect"] == pytest.approx(auroc, abs=1e-3)
    tl.correlate(patients, "condition")
    tl.differential(patients, "condition", sample_key="donor")
    page = omica.io.write_report(patients, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "where condition is" not in page
    assert "The source by condition, batches not removed." in page


def test_figures_show_a_difference_between_batches(patients):
    response = response_of(patients)
    ax = pl.by_group(patients, response, "condition")
    medians = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "|"]
    plain = pd.DataFrame(plain_scores(patients), patients.obs_names, get.sources(patients).columns)
    expected = plain[response].groupby(patients.obs["condition"], observed=True).median()
    assert np.diff(medians) == pytest.approx(np.diff(expected), abs=0.01)
    assert ax.get_xlabel().endswith("batches not removed")
    for column in ("cell_type", "donor"):
        assert pl.by_group(patients, response, column).get_xlabel().endswith(", batches removed")


def test_usage_is_not_scored_anew_on_other_genes(patients):
    fewer = patients[:, : patients.n_vars // 2].copy()
    with pytest.raises(ValueError, match="lost fitted genes"):
        tl.differential(fewer, "condition", sample_key="donor", on="usage")
    assert pl.by_group(fewer, 1, "condition", on="usage").get_xlabel().endswith(", batches removed")


def test_two_levels_are_one_comparison(patients):
    table = tl.correlate(patients, "condition", sample_key="donor", on="usage")
    np.testing.assert_allclose(table["pval_joint"], table["pval"], rtol=1e-6)


def test_tested_groups_are_not_offered_as_their_own_samples(patients, caplog):
    patients.obs["cluster"] = patients.obs["cell_type"].cat.codes.astype(str)
    tl.correlate(patients, "cell_type")
    assert "'donor'" in caplog.text and "'cell_type'" not in caplog.text and "'cluster'" not in caplog.text


def test_a_trend_with_an_interaction(cohort, caplog):
    caplog.set_level("INFO", "omica")
    day = np.arange(60) % 15
    cohort.obs = cohort.obs.assign(day=day * 2.5, stage=day.astype(str), arm=np.arange(60) % 2 == 0)
    tl.differential(cohort, "day", trend=True, interaction="arm")
    assert "'stage'" not in caplog.text
    assert "FDR of the interaction" in pl.trend(cohort, 1)[0].get_title()


def test_refusals_name_their_cause(cohort):
    rng = np.random.default_rng(0)
    cohort.obs = cohort.obs.assign(time=rng.exponential(size=60), event=True, age=rng.normal(size=60))
    with pytest.raises(ValueError, match=r"its own 'age'.*adjust_for"):
        tl.survival(cohort, "time", "event", strata="age")
    with pytest.raises(ValueError, match="categorical='age'"):
        tl.differential(cohort, "age", contrast="28-15")
    with pytest.raises(ValueError, match="'plate' is the batch that the fit corrected"):
        tl.differential(cohort, "plate")


def test_no_other_column_changes_a_test(patients):
    alone = tl.correlate(patients, "cell_type", sample_key=False)
    patients.obs["leiden"] = patients.obs["cell_type"].astype(str) + (np.arange(1200) % 3).astype(str)
    pd.testing.assert_frame_equal(tl.correlate(patients, "cell_type", sample_key=False), alone)
    assert alone["pval_adj"].min() < 1e-50


def test_a_repeating_subject_is_named_in_bulk_data(fitted, caplog):
    caplog.set_level("INFO", "omica")
    fitted.obs["subject"] = (np.arange(600) // 3).astype(str)
    tl.differential(fitted, "immune", sample_key="subject")
    assert "repeat" not in caplog.text
    tl.differential(fitted, "immune")
    assert "the values of 'subject' repeat" in caplog.text


def test_cases_against_controls_after_aligning_the_donors(patients):
    response = response_of(patients)
    for on in ("sources", "usage"):
        first = tl.differential(patients, "condition", sample_key="donor", on=on).iloc[0]
        assert (first["component"], first["n"]) == (response, 12) and first["pval_adj"] < 1e-4
    row = tl.correlate(patients, "condition", components=response, sample_key=False).iloc[0]
    assert (row["counted"], row["n"], row["effect"]) == ("donor", 12, 1)

    def draw(rng):
        patients.obs["arm"] = (rng.permutation(12) < 6)[patients.obs["donor"].cat.codes]
        return patients

    assert_error_rate_holds(hit_rate(draw, [lambda a: tl.differential(a, "arm", sample_key="donor")]))


@pytest.mark.parametrize("way", ["fit", "subset", "without genes", "rescored", "projected", "smooth"])
def test_the_tested_values_are_those_of_the_uncorrected_genes(patients, way):
    patients.obs["y"] = plain_scores(patients)[:, int(response_of(patients)[2:]) - 1]
    component, on = response_of(patients), "sources"
    if way == "subset":
        patients = patients[np.random.default_rng(0).permutation(1200)[:700]].copy()
    elif way == "without genes":
        patients = patients[:, :5].copy()
    elif way == "rescored":
        del patients.obsm["ica_shifts"]
    elif way == "projected":
        patients = tl.project(ad.AnnData(patients.X, patients.obs, patients.var[[]]), patients, copy=True)
    elif way == "smooth":
        patients.obsm["spatial"], on = np.random.default_rng(0).random((1200, 2)), "smooth"
        tl.spatial(patients, library_key="donor")
    table = tl.differential(patients, "condition", components=component, sample_key="donor", on=on)
    means = patients.obs.groupby(["condition", "donor"], observed=True)["y"].mean()
    assert table["effect"].item() == pytest.approx(
        means["treated"].mean() - means["control"].mean(), rel=0.02
    )


def test_a_result_of_the_last_release_is_scored_anew(tmp_path):
    old = unpacked(FOLDER, "cells", tmp_path)
    old.obs["coin"] = np.random.default_rng(0).random(old.n_obs) < 0.5
    model = smf.ols("y ~ coin + batch", old.obs.assign(y=plain_scores(old)[:, 0])).fit()
    row = tl.differential(old, "coin", components=1, sample_key=False)
    assert row["pval"].item() == pytest.approx(model.pvalues["coin[T.True]"], rel=1e-3)
    old.X = old.X[::-1]
    with pytest.raises(ValueError, match="data was changed"):
        tl.differential(old, "coin", sample_key=False)


def test_conditions_that_were_projected_alone_keep_their_difference():
    study = omica.datasets.treatment_study(4, 100)
    fit = tl.ica(study, batch_key="donor", copy=True)
    parts = [
        tl.project(study[study.obs["condition"] == name], fit, copy=True) for name in ("control", "treated")
    ]
    joined = ad.concat(parts, merge="first", uns_merge="first")
    options = {"components": response_of(fit), "sample_key": "donor"}
    effects = [tl.differential(data, "condition", **options)["effect"].item() for data in (joined, fit)]
    assert effects[0] == pytest.approx(effects[1], rel=0.01)


def test_batches_are_held_constant_or_are_the_replicates(cohort):
    cohort.obs["within"], cohort.obs["between"] = np.arange(60) % 3 == 0, np.arange(60) < 25
    data = cohort.obs.assign(y=plain_scores(cohort)[:, 0])
    models = {
        "within": smf.ols("y ~ within + plate", data).fit(),
        "between": smf.ols("y ~ between", data.groupby(["plate", "between"], as_index=False).mean()).fit(),
    }
    for name, model in models.items():
        for test in (tl.differential, tl.correlate):
            row = test(cohort, name, components=1).iloc[0]
            assert [row["pval"], row["n"]] == pytest.approx(
                [model.pvalues[f"{name}[T.True]"], model.nobs], rel=1e-3
            )
    with pytest.raises(ValueError, match="those are its replicates, and 2 are too few"):
        tl.differential(cohort[20:30].copy(), "between")
    del cohort.obs["plate"]
    with pytest.raises(KeyError, match="batch_key='plate' is not a column"):
        tl.differential(cohort, "within")


def test_batches_are_strata_of_survival(cohort):
    rng = np.random.default_rng(0)
    cohort.obs = cohort.obs.assign(time=rng.exponential(size=60), event=rng.random(60) < 0.8)
    source, obs = stats.zscore(plain_scores(cohort)[:, :1]), cohort.obs
    model = PHReg(
        obs["time"], source, status=obs["event"], strata=obs["plate"].astype(int), ties="efron"
    ).fit()
    assert tl.survival(cohort, "time", "event", components=1)["pval"].item() == pytest.approx(
        model.pvalues[0], rel=1e-3
    )


def test_lanes_of_one_pool_use_up_no_replicates():
    adata = omica.datasets.treatment_study(6, 100)
    donor = adata.obs["donor"].cat.codes.to_numpy()
    adata.obs["arm"], adata.obs["pooled"] = donor % 3 == 0, donor < 3
    adata.obs["lane"] = (5 * (donor // 3) + np.random.default_rng(0).integers(5, size=1200)).astype(str)
    tl.ica(adata, 4, batch_key="lane", n_runs=1)
    assert tl.differential(adata, "arm", sample_key="donor")["pval"].notna().all()
    # The ten lanes hold only two pools.
    with pytest.raises(ValueError, match="2 are too few"):
        tl.differential(adata, "pooled", sample_key="donor")


def test_pools_of_which_one_is_mixed_after_keep():
    def draw(rng):
        values = rng.normal(size=(24, 100)) + rng.normal(size=(12, 100)).repeat(2, axis=0)
        adata = ad.AnnData(values)
        adata.obs["pool"], adata.obs["case"] = (np.arange(24) // 2).astype(str), np.arange(24) < 11
        return tl.ica(adata, 4, batch_key="pool", keep="case", n_runs=1, copy=True)

    assert_error_rate_holds(hit_rate(draw, [lambda a: tl.differential(a, "case")]))


def test_usage_with_a_condition_that_leans_to_one_batch():
    adata = omica.datasets.treatment_study(24, 25)
    tl.ica(adata, batch_key="batch")
    tl.usage(adata)

    def draw(rng):
        is_case = np.c_[rng.permutation(12) < 10, rng.permutation(12) < 2].ravel()
        adata.obs["case"] = is_case[adata.obs["donor"].cat.codes]
        return adata

    test = lambda a: tl.differential(a, "case", sample_key="donor", on="usage")  # noqa: E731
    assert_error_rate_holds(hit_rate(draw, [test]))


@pytest.mark.filterwarnings("ignore:15 observations have no value")
@pytest.mark.parametrize(("logged", "empty"), [(False, 0), (True, 0), (True, np.nan)])
def test_empty_samples_stay_out_of_every_test(logged, empty):
    adata = omica.datasets.bulk_cohorts()[0]
    adata.X = np.log1p(adata.X) if logged else adata.X
    adata.X[:15] = empty
    adata.obs["time"], adata.obs["died"] = np.arange(60.0) % 17 + 1, True
    tl.ica(adata, 3, n_runs=1)
    rest = adata[15:].copy()
    for test, arguments in [
        (tl.correlate, ["grade"]),
        (tl.differential, ["age"]),
        (tl.survival, ["time", "died"]),
    ]:
        table = test(adata, *arguments)
        assert set(table["n"]) == {45}
        pd.testing.assert_frame_equal(table, test(rest, *arguments))


def test_sections_are_stated_in_the_call_whatever_ran_before():
    tissue = tl.ica(omica.datasets.tissue_sections(), copy=True)
    tissue = tissue[np.random.default_rng(0).permutation(3000)].copy()
    stated = tl.correlate(tissue, "layer", sample_key=False, library_key="section")
    tl.spatial(tissue, library_key="section")
    pd.testing.assert_frame_equal(
        tl.correlate(tissue, "layer", sample_key=False, library_key="section"), stated
    )
    before = snapshot(tissue)
    for test in (tl.correlate, tl.differential):
        with pytest.raises(ValueError, match=r"could part them are 'section'\. Pass .* library_key"):
            test(tissue, "layer", sample_key=False)
    assert snapshot(tissue) == before


def test_an_auroc_stands_beside_the_p_value_of_its_own_comparison(fitted):
    """One group lies far out. That puts the middle group below the mean of the rest, but not below most."""
    few = fitted[:20].copy()
    few.obs = pd.DataFrame({"group": np.repeat([*"abcde"], 4)}, few.obs_names)
    source = np.repeat([0, 1, 2, 3, 30], 4) + np.random.default_rng(0).normal(0, 0.1, 20)
    few.obsm["X_ica"][:, 0] = source
    row = tl.correlate(few, components=1).set_index("level").loc["c"]
    assert row["effect"] == 0.5 and row["pval"] > 0.3 and row["pval_joint"] < 1e-10


def test_each_level_within_samples_is_paired_with_all_the_rest(fitted):
    rng = np.random.default_rng(0)
    fitted.obs = pd.DataFrame(
        {"donor": np.arange(600) % 7, "kind": rng.choice([*"abc"], 600)}, fitted.obs_names
    )
    table = tl.correlate(fitted, "kind", components=1, sample_key="donor").set_index("level")
    for level in "abc":
        means = (
            get.sources(fitted)["IC1"]
            .astype(float)
            .groupby([fitted.obs["kind"] == level, fitted.obs["donor"]])
            .mean()
        )
        assert table.loc[level, "pval"] == pytest.approx(
            stats.ttest_rel(means.loc[True], means.loc[False]).pvalue
        )


def test_metallothioneins_rise_with_panobinostat(real_fit):
    table = tl.differential(real_fit("gbm_panobinostat"), "condition", sample_key="patient")
    row = table.set_index("name").loc["Metallothioneins"]
    assert row["effect"] > 0.5 and row["pval"] < 0.01 and table["pval_adj"].min() < 0.05
