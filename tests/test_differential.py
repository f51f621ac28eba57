import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import fit, snapshot
from scipy import stats
from simulations import bulk_counts, experiment

import omica


@pytest.fixture
def study(fitted):
    rng = np.random.default_rng(0)
    donor = rng.integers(12, size=600)
    fitted.obs = pd.DataFrame(
        {
            "donor": [f"d{number}" for number in donor],
            "sick": np.where(donor < 5, "yes", "no"),
            "site": np.where(donor < 5, "north", "south"),
            "age": 20.5 + donor**2 % 17,
            "drug": rng.choice(["a", "b", "c", None], 600),
            "kind": rng.choice(["B", "T"], 600),
            "dose": rng.normal(size=600),
        },
        fitted.obs_names,
    )
    return fitted


def with_source(adata):
    return adata.obs.assign(y=omica.get.sources(adata)["IC1"].astype(float))


def assert_equals_ols(rows, formula, data, terms, n):
    model = smf.ols(formula, data).fit()
    rows = rows.query("component == 'IC1'").sort_values("level")
    expected = np.c_[model.params[terms], model.bse[terms], model.pvalues[terms]]
    np.testing.assert_allclose(rows[["effect", "se", "pval"]], expected, rtol=1e-6)
    assert set(rows["n"]) == {n}


def test_observations_equal_statsmodels(study):
    data = with_source(study)
    # The donor already tells the site, which must not cost a degree of freedom.
    table = omica.tl.differential(study, "drug", adjust_for=["dose", "donor", "site"], reference="b")
    term = "C(drug, Treatment('b'))"
    terms = [f"{term}[T.{level}]" for level in "ac"]
    assert_equals_ols(table, f"y ~ {term} + dose + donor", data, terms, data["drug"].count())
    np.testing.assert_allclose(table["pval_adj"], stats.false_discovery_control(table["pval"]))
    table = omica.tl.differential(study, "dose", adjust_for="kind")
    assert_equals_ols(table, "y ~ dose + kind", data, ["dose"], 600)
    assert set(table["level"]) == set(table["group"]) == {""}


def test_samples_and_pairs_equal_statsmodels_on_their_means(study):
    data = with_source(study).query("kind == 'T'")
    options = {"sample_key": "donor", "groupby": "kind"}
    table = omica.tl.differential(study, "sick", adjust_for=["age", "dose"], **options).query("group == 'T'")
    means = data.groupby(["donor", "sick"], as_index=False).mean(numeric_only=True)
    assert_equals_ols(table, "y ~ sick + age + dose", means, ["sick[T.yes]"], 12)
    table = omica.tl.differential(study, "drug", adjust_for=["age", "dose"], **options).query("group == 'T'")
    means = data.groupby(["donor", "drug"], as_index=False).mean(numeric_only=True)
    assert_equals_ols(table, "y ~ drug + donor + dose", means, ["drug[T.b]", "drug[T.c]"], 12)


def test_a_quantity_within_samples_is_a_test_of_their_slopes(study):
    study.obs["donor"], study.obs["dose"] = np.arange(600) // 100, np.tile([0, 0.5, 2, 10], 150)
    slopes = [
        stats.linregress(part["dose"], part["y"]).slope for _, part in with_source(study).groupby("donor")
    ]
    row = omica.tl.differential(study, "dose", sample_key="donor").query("component == 'IC1'").iloc[0]
    assert [row.effect, row.pval, row.n] == pytest.approx(
        [np.mean(slopes), stats.ttest_1samp(slopes, 0)[1], 6]
    )


def test_a_mislabelled_cell_does_not_make_a_study_paired(study):
    clean = omica.tl.differential(study, "sick", sample_key="donor")
    study.obs.loc[study.obs["sick"].eq("yes").idxmax(), "sick"] = "no"
    pd.testing.assert_frame_equal(omica.tl.differential(study, "sick", sample_key="donor"), clean)


@pytest.mark.parametrize(
    ("covariate", "options", "message"),
    [
        ("sick", {"adjust_for": ["age", "site"]}, "'sick' is confounded with 'site',"),
        ("age", {"adjust_for": "donor"}, "'age' is confounded with 'donor'"),
        ("sick", {"sample_key": "site"}, "2 samples leave no replicates.*'sick'"),
        ("sick", {"groupby": "site"}, "No level of 'site'.*'sick' has only one value"),
        ("sick", {"reference": "maybe"}, "Pass one of 'no', 'yes'"),
        ("dose", {"reference": 0}, "is a quantity"),
        ("sick", {"adjust_for": "sick"}, "Pass it once"),
        ("sick", {"adjust_for": "nope"}, "nope"),
        ("sick", {"groupby": "nope"}, "groupby='nope'"),
        ("sick", {"sample_key": "empty"}, "No observation has a value.*'empty'"),
        ("empty", {}, "'empty' is constant"),
        (["sick"], {}, "not a name"),
    ],
)
def test_what_cannot_be_estimated_is_refused(study, covariate, options, message):
    study.obs["empty"] = np.nan
    before = snapshot(study)
    with pytest.raises((KeyError, ValueError), match=message):
        omica.tl.differential(study, covariate, **options)
    assert snapshot(study) == before


def test_a_level_without_a_replicate_gets_no_p_value(study):
    study.obs.loc[study.obs["donor"] == "d0", "sick"] = "unsure"
    table = omica.tl.differential(study, "sick", sample_key="donor")
    assert table["pval"].isna().equals(table["level"] == "unsure")
    assert table["effect"].notna().all()


def test_a_group_without_the_reference_is_left_out_aloud(study, caplog):
    study.obs.loc[study.obs["drug"].isin(["b", "c"]) & (study.obs["dose"] > 1), "kind"] = "rare"
    assert set(omica.tl.differential(study, "drug", groupby="kind")["group"]) == {"B", "T"}
    assert "In 'rare'" in caplog.text


@pytest.mark.parametrize("covariate", ["drug", "dose"])
@pytest.mark.parametrize("groupby", [None, "kind"])
def test_it_is_stored_and_drawn(study, tmp_path, covariate, groupby):
    table = omica.tl.differential(study, covariate, adjust_for="age", groupby=groupby)
    study.write_h5ad(tmp_path / "a.h5ad")
    loaded = ad.read_h5ad(tmp_path / "a.h5ad")
    assert omica.get.differential(loaded).to_csv() == table.to_csv()
    ax = omica.pl.differential(loaded)
    drawn = ax.images[0].get_array() if ax.images else ax.collections[-1].get_offsets()[:, 0]
    np.testing.assert_allclose(np.sort(np.ravel(drawn)), np.sort(table["effect"]))
    plt.close("all")
    loaded.obs["age"] += 1
    with pytest.raises(ValueError, match="'age' in obs have changed"):
        omica.get.differential(loaded)


def null_cells(rng, n_donors):
    """Donors differ in programs and in size, and so do a donor's two samples."""
    sample = np.repeat(np.arange(2 * n_donors), rng.integers(5, 30, 2 * n_donors))
    usage = rng.gamma(1, 1, (len(sample), 10)) * rng.lognormal(0, 0.5, (n_donors, 10))[sample // 2]
    usage *= rng.lognormal(0, 0.25, (2 * n_donors, 10))[sample]
    adata = fit(usage @ rng.gamma(0.2, 1, (10, 80)) + rng.normal(0, 0.5, (len(sample), 80)), 10, n_runs=1)
    adata.obs["donor"], adata.obs["sample"] = sample // 2, sample
    return adata


def false_positive_rates(n, seeds=3, draws=8):
    """The share of p < 0.05 where labels are drawn at random, on sources that tl.ica found."""
    pvals = {}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        cells = null_cells(rng, n)
        bulk = fit(bulk_counts(n, 500, dispersion_spread=0.5)(rng), min(n - 1, 10), n_runs=1)
        donor, sample = cells.obs["donor"].to_numpy(), cells.obs["sample"].to_numpy()
        for _ in range(draws):
            bulk.obs["label"] = label = rng.permutation(n) < n // 2
            cells.obs["label"], cells.obs["paired"] = (
                label[donor],
                (sample + rng.integers(2, size=n)[donor]) % 2 == 0,
            )
            designs = {"bulk": (bulk, "label", None), "donors": (cells, "label", "donor")}
            for design, (adata, name, key) in (designs | {"pairs": (cells, "paired", "donor")}).items():
                for test in (omica.tl.differential, omica.tl.correlate):
                    found = test(adata, name, sample_key=key).query("level == 'True'")["pval"]
                    pvals.setdefault((design, test.__name__), []).extend(found)
    return {name: np.mean(np.array(found) < 0.05) for name, found in pvals.items()}


def test_the_error_rate_holds_where_donors_differ():
    rates = pd.DataFrame([false_positive_rates(n) for n in (4, 12, 50)])
    # Over the three sizes a design has some 700 tests, so a true rate of 5% has a standard error of 0.8%.
    assert rates.mean().max() < 0.075
    assert 0.03 < rates.mean(axis=None) < 0.07


def test_three_against_three():
    found = []
    for seed in range(10):
        counts, group = experiment(np.random.default_rng(seed), 3)
        adata = fit(counts)
        adata.obs["treated"] = group
        tables = omica.tl.correlate(adata), omica.tl.differential(adata, "treated")
        found.append(all(table["pval_adj"].min() < 0.01 for table in tables))
    assert sum(found) >= 9


def test_the_simulated_study_responds_where_it_should():
    adata = omica.tl.ica(omica.datasets.treatment_study(), batch_key="batch", copy=True)
    response = omica.get.sources(adata).corrwith(pd.Series(adata.obsm["true_sources"][:, 3], adata.obs_names))
    table = omica.tl.differential(adata, "condition", sample_key="donor", groupby="cell_type")
    rows = table[table["component"] == response.idxmax()].set_index("group")
    assert rows.loc[["Monocyte", "T cell"], "pval_adj"].max() < 0.001
    assert (
        abs(rows.loc["B cell", "effect"])
        < 0.1
        < rows.loc["T cell", "effect"]
        < rows.loc["Monocyte", "effect"]
    )


def test_airway(real_fit):
    adata = real_fit("airway")
    for table in (
        omica.tl.correlate(adata).query("covariate == 'dex'"),
        omica.tl.correlate(adata, "dex", sample_key="celltype"),
        omica.tl.differential(adata, "dex"),
        omica.tl.differential(adata, "dex", sample_key="celltype"),
    ):
        assert table["pval_adj"].min() < 0.01


def test_kang_interferon_in_the_six_largest_types(real_fit):
    adata = real_fit("kang_ifnb")
    interferon = omica.get.signatures(adata).loc[["ISG15", "IFIT1", "IFIT3", "MX1"]].sum().idxmax()
    table = omica.tl.differential(adata, "condition", sample_key="donor", groupby="cell_type")
    rows = table[table["component"] == interferon].set_index("group")
    rows = rows.loc[adata.obs["cell_type"].value_counts().index[:6]]
    assert (rows["effect"] > 0).all()
    assert rows["pval_adj"].max() < 0.001
