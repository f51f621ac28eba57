"""Every number of the methods text is held to a record of the run that omica did not store."""

import re
from contextlib import contextmanager
from importlib.metadata import version

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy

import omica
from omica import get, tl
from omica._fit import runs, sides, steps
from omica._ica import starts
from omica._naming import choice, evidence
from omica._programs import bulk_cut, halves
from omica._study import recurrence

NUMBER = re.compile(r"(?<![\w.])\d+(?:[,.]\d+)*(?:e-\d+)?")


@contextmanager
def watching():
    """The size and tolerance of each call of the solver, for the `main` runs and for those on the `rest`."""
    calls, stage = {"main": [], "rest": [], None: []}, [None]
    solve = starts.solve

    def watched_solve(data, start, algorithm, tol, *others):
        run = solve(data, start, algorithm, tol, *others)
        calls[stage[0]].append({"size": len(start), "tol": tol, "converged": run.converged.all()})
        return run

    def in_stage(name, function):
        def staged(*arguments):
            stage[0] = name
            found = function(*arguments)
            stage[0] = None
            return found

        return staged

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(starts, "solve", watched_solve)
        patch.setattr(steps, "_make_runs", in_stage("main", steps._make_runs))
        patch.setattr(sides, "restart", in_stage("rest", sides.restart))
        # These repeat some runs, which would count twice.
        patch.setattr(runs, "keep_contrasts", lambda found, *others: found)
        patch.setattr(runs, "isolate_lone_gaussian", lambda run, *others: run)
        yield calls


def fit(adata, *arguments, **options):
    with watching() as calls:
        tl.ica(adata, *arguments, n_jobs=1, **options)
    return {stage: pd.DataFrame(calls[stage]) for stage in ("main", "rest")}


def of_any_fit(adata, calls):
    main, table = calls["main"], get.components(adata)
    (tolerance,) = set(main["tol"])
    n_fitted = adata.var["ica_fitted"].sum()
    claims = [
        f"used {adata.n_obs:,} observations and {n_fitted:,} ",
        f"omica {omica.__version__}, using FastICA (Hyvärinen 1999",
        f"contrast, tolerance {tolerance:g}",
        f"to find {adata.obsm['X_ica'].shape[1]} components",
        f"Of the components, {(table['verdict'] == 'reliable').sum()} w",
        f"NumPy {np.__version__}, SciPy {scipy.__version__} and anndata {version('anndata')}",
    ]
    if len(main) > 1:
        claims += [
            f"Of the {len(main)} runs, {main['converged'].sum()} converged",
            f"a confidence of at least {get.settings(adata)['needed']['confidence']}.",
        ]
    if main["size"].nunique() > 1:
        claims += [
            f"{len(main)} runs, on a ladder of {main['size'].nunique()} rungs from {main['size'].min()} to "
            f"{main['size'].max()} components",
            f"fits of up to {main['size'].max()} components",
        ]
    rest, n_of_rest = calls["rest"], (table["independent"] == "obs").sum()
    if len(rest) and n_of_rest:
        claims += [
            f"Of the components, {n_of_rest} came from the signal",
            f"across observations in {len(rest)} runs from random starts (tolerance {rest['tol'].max():g})",
        ]
    n_extended = adata.var["ica_estimated"].sum() - n_fitted
    if n_extended:
        claims.append(f"Another {n_extended:,} ")
    return claims


def of_samples(adata):
    start, rise = bulk_cut.cut_below(0), bulk_cut.cut_below(101) - bulk_cut.cut_below(100)
    return [
        f"at least {start:g}, plus {rise:.0%} of what",
        f"had on average beyond {start:g}",
        f"{len(get.outliers(adata)) or 'none'} stood apart",
    ]


def of_cells(adata):
    """The added variance is solved from the divisors, and the cut is the one that gives the same modules."""
    var = adata.var[adata.var["ica_fitted"]]
    variance = var["ica_std"] ** 2
    added = np.median(var["ica_scale"] ** 2 - variance) / variance.mean()
    cut = next(
        z for z in (2, 2.5, 3, 3.5, 4, 5) if get.modules(adata, threshold=z).equals(get.modules(adata))
    )
    return [f"divided by √(their variance + {added:.2g} × the mean", f"z-score of at least {cut:g}."]


def of_counts(adata):
    total = np.median(np.asarray(adata.X.sum(axis=1)))
    return [
        f"treated as raw counts, so each observation was scaled to a total of {total:,.0f} and log(1 + x)"
    ]


ADJUSTED = "(Benjamini and Hochberg 1995), and a false discovery rate of at most 0.05"


def assert_accounts_for_every_number(adata, claims):
    text = get.methods(adata).split("\n")[0]
    unexplained = text
    for claim in claims:
        assert claim in text
        unexplained = unexplained.replace(claim, " ")
    assert not NUMBER.findall(unexplained), unexplained
    return text


def test_a_ladder_of_cells_with_tests_usage_and_recurrence(tmp_path):
    adata = omica.datasets.treatment_study(4, 40)
    calls = fit(adata)
    related = tl.correlate(adata, "condition", sample_key="donor")
    tl.differential(adata, "condition", sample_key="donor", min_cells=7)
    tl.usage(adata)
    tl.recurrence(adata, "donor")
    claims = [
        f"The sources of {related['component'].nunique()} components",
        "(those with at least 7 cells)",
        "(Smyth 2004)",
        f"Usage of {get.usage(adata).any().sum()} of the components",
        f"its {halves.TOP_GENES} top genes",
        f"r ≥ {recurrence.LEAST_COHERENCE} ",
        f"(one-sided p < {scipy.stats.norm.sf(recurrence._SIGNIFICANT):.2f})",
        ADJUSTED,
    ]
    text = assert_accounts_for_every_number(
        adata, of_any_fit(adata, calls) + of_cells(adata) + of_counts(adata) + claims
    )
    assert len(calls["main"]) == calls["main"]["size"].nunique() + 1 and "seed" not in text
    adata.write_h5ad(tmp_path / "result.h5ad")
    assert get.methods(ad.read_h5ad(tmp_path / "result.h5ad")) == get.methods(adata)

    tl.correlate(adata, "condition", sample_key="donor", on="usage", key_added="shares")
    assert "over the mean shares of each donor" in get.methods(adata)


@pytest.mark.parametrize(
    "options",
    [{}, {"n_comps": 4, "n_runs": 3, "tol": 1e-5, "random_state": 7}, {"n_comps": 3, "n_runs": 1}],
    ids=["ladder", "fixed", "single"],
)
def test_samples(options):
    adata = ad.AnnData(np.log2(1.0 + omica.datasets.bulk_cohorts()[0].X))
    adata.X[0] += np.random.default_rng(0).normal(0, 3, adata.n_vars)
    calls = fit(adata, values="log", **options)
    adata.obs["months"] = np.arange(1.0, adata.n_obs + 1)
    adata.obs["died"] = np.arange(adata.n_obs) % 3 > 0
    tl.survival(adata, "months", "died")
    claims = ["(Cox 1972)", f"the {adata.n_obs} subjects", f"had {adata.obs['died'].sum()} events", ADJUSTED]
    if options:
        claims.append(f"seed {options.get('random_state', 0)})")
    assert len(get.outliers(adata)) > 0
    assert_accounts_for_every_number(adata, of_any_fit(adata, calls) + of_samples(adata) + claims)


def test_the_rest_that_is_rotated_anew():
    rng = np.random.default_rng(0)
    signatures = np.r_[3.0 * (np.arange(600) < 20)[None], 0.4 * rng.normal(size=(2, 600))]
    values = rng.laplace(size=(150, 3)) @ signatures + 0.5 * rng.normal(size=(150, 600))
    adata = ad.AnnData(values)
    calls = fit(adata, n_runs=4, values="log")
    assert len(calls["rest"]) == 4 and "rotated anew" in get.methods(adata)
    assert_accounts_for_every_number(adata, of_any_fit(adata, calls) + of_samples(adata))


def test_proteins_with_decoys_sites_and_plexes():
    rng = np.random.default_rng(0)
    values = 20 + rng.laplace(size=(24, 2)) @ rng.laplace(size=(2, 400)) / 4 + rng.normal(size=(24, 400)) / 4
    values[np.repeat(rng.random((4, 400)) < 0.1, 6, axis=0)] = np.nan
    var = pd.DataFrame({"Reverse": np.arange(400) < 5, "Only identified by site": np.arange(400) >= 392})
    adata = ad.AnnData(values, var=var.set_axis([f"P{at}" for at in range(400)]))
    calls = fit(adata, 2, n_runs=2, values="log", independent="obs")
    claims = [
        "The 5 decoys and contaminants",
        "The 8 proteins that were only identified by a modified site",
        f"{np.isnan(values[:, adata.var['ica_fitted']]).mean():.1%} were missing",
        "showed 4 plexes",
        "seed 0",
    ]
    assert_accounts_for_every_number(adata, of_any_fit(adata, calls) + of_samples(adata) + claims)


def test_named_cells_that_came_scaled():
    adata = omica.datasets.pbmc68k_reduced()
    adata.X = scipy.stats.zscore(scipy.sparse.csr_array(adata.X).toarray())
    tl.ica(adata, 6, n_runs=2, observations="cells")
    text = get.methods(adata)
    assert f"({(get.components(adata)['name'] != '').sum()} from omica's vocabulary)" in text
    assert f"their {evidence.TOP_GENES} most specific" in text
    assert f"p of at most {10.0**-choice._SIGNIFICANT}." in text
    assert "in place of their earlier scaling" in text


def test_spots_do_not_count_as_independent():
    adata = omica.datasets.bulk_cohorts()[0]
    tl.ica(adata, 3, n_runs=1)
    tl.correlate(adata, "grade")
    assert "counted as independent" in get.methods(adata) and "effective" not in get.methods(adata)
    adata.obsm["spatial"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    tl.correlate(adata, "grade", library_key=False)
    assert "counted as independent" not in get.methods(adata) and "effective" in get.methods(adata)


@pytest.mark.parametrize("scale", ["auto", True, False])
@pytest.mark.parametrize("kind", ["peaks", "binary", "cytometry"])
def test_the_stated_scaling_is_the_one_that_was_applied(kind, scale):
    rng = np.random.default_rng(0)
    values = (rng.random((300, 40)) < np.linspace(0.1, 0.5, 40)).astype(float)
    if kind == "cytometry":
        values = 50 * values + rng.normal(size=values.shape)
    adata = ad.AnnData(values)
    tl.ica(adata, 2, n_runs=1, values=kind, scale=scale, tol=0.01)
    mean, std = adata.var["ica_mean"], adata.var["ica_std"]
    divisors = {
        "were centred.": 1,
        "unit variance": std,
        "inverse document frequency": 1 / np.log1p(1 / mean.abs()),
        "√(their variance + 1.2 × the mean variance)": np.sqrt(std**2 + 1.2 * (std**2).mean()),
    }
    text = get.methods(adata)
    (stated,) = (divisor for words, divisor in divisors.items() if words in text)
    np.testing.assert_allclose(adata.var["ica_scale"], stated, rtol=1e-4)
    assert "IDF" not in text


def test_each_modality_has_its_own_scaling():
    mudata = pytest.importorskip("mudata")
    logs = omica.datasets.bulk_cohorts()[0][:, :200].copy()
    mutations = ad.AnnData((logs.X[:, :30] > np.median(logs.X[:, :30], axis=0)) * 1.0, obs=logs.obs[[]])
    data = mudata.MuData({"rna": logs, "dna": mutations})
    tl.ica(data, 2, n_runs=1)
    of_rna, of_dna = get.methods(data).split("The modality ")[1:]
    assert f"rna had {logs.n_obs} observations and 200 fitted" in of_rna and "were centred." in of_rna
    assert f"dna had {logs.n_obs} observations and 30 fitted" in of_dna and "√(their variance" in of_dna


def test_a_result_without_a_record_of_its_runs_claims_none():
    adata = omica.datasets.bulk_cohorts()[0]
    tl.ica(adata)
    del adata.uns["ica"]["procedure"]
    assert not re.search("tolerance|seed|rungs|starts|stood apart", get.methods(adata))
