"""The model stands on its own, and treats an AnnData and a MuData alike."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import correlations, snapshot
from mudata import MuData

import omica


def two_assays(n=90, seed=0):
    """Counts and logs that share three programs, of which the sources are returned too."""
    rng, design = np.random.default_rng(seed), np.random.default_rng(99)
    sources = rng.standard_normal((n, 3))
    effects = design.laplace(0, 0.3, (3, 500)) * (design.random((3, 500)) < 0.2) * 3
    rate = np.exp(design.normal(5, 1, 300) + 0.5 * sources @ effects[:, :300]) * rng.lognormal(0, 0.3, (n, 1))
    logs = design.normal(8, 1, 200) + sources @ effects[:, 300:] + rng.normal(0, 0.3, (n, 200))
    parts = {"rna": ad.AnnData(rng.poisson(rate).astype(np.float32)), "array": ad.AnnData(logs)}
    for name, part in parts.items():
        part.var_names = [f"{name}{number}" for number in range(part.n_vars)]
    return MuData(parts), sources


@pytest.fixture(scope="module")
def _joint():
    return omica.tl.ica(two_assays()[0], 3, copy=True)


@pytest.fixture
def joint(_joint):
    return _joint.copy()


def test_programs_score_as_their_fit_does_and_share_nothing_with_it():
    first, second = omica.datasets.bulk_cohorts()
    omica.tl.ica(first, 5)
    expected = omica.get.sources(omica.tl.project(second, first, copy=True))
    programs, some = omica.get.programs(first), omica.get.programs(first, ["IC4", "IC2"])
    first.varm["ICs"][:] = 0
    pd.testing.assert_frame_equal(omica.get.sources(omica.tl.project(second, programs, copy=True)), expected)
    found = omica.get.sources(omica.tl.project(second, some, copy=True))
    np.testing.assert_allclose(found, expected[["IC4", "IC2"]], atol=1e-3)
    assert list(found) == list(some.signatures) == ["IC4", "IC2"]


def test_a_mudata_gets_its_own_sources_back_in_any_order_of_modalities(joint):
    raw = two_assays()[0]
    query = MuData({"array": raw["array"][:, ::-1].copy(), "rna": raw["rna"]})
    omica.tl.project(query, joint)
    np.testing.assert_allclose(query.obsm["X_ica"], joint.obsm["X_ica"], atol=1e-3)
    assert set(omica.get.modules(query)["gene"]) == set(omica.get.modules(joint)["gene"])


@pytest.mark.parametrize("lacking", ["nothing", "some rows", "a modality"])
@pytest.mark.filterwarnings("ignore:Missing genes")
def test_new_samples_of_a_mudata_get_their_true_sources(joint, lacking):
    new, truth = two_assays(60, seed=1)
    parts = {"nothing": new.mod, "some rows": {"rna": new["rna"], "array": new["array"][:40].copy()}}
    query = MuData(dict(parts.get(lacking, {"array": new["array"]})))
    omica.tl.project(query, joint)
    assert np.abs(correlations(truth, query.obsm["X_ica"])).max(axis=1).min() > 0.95


def test_removal_takes_a_program_out_of_every_modality(joint):
    omica.tl.remove_components(joint, "IC1")
    prepared = omica.pp.apply_preparation(joint, copy=True)
    source = joint.obsm["X_ica"][:, :1]
    for name, part in joint.mod.items():
        assert np.abs(correlations(source, prepared[name].X)).max() > 0.9
        before, after = (
            np.abs(source.T @ values).max() for values in (prepared[name].X, part.layers["ica_removed"])
        )
        assert after < 0.1 * before
    again = omica.tl.remove_components(prepared, "IC1", key_added="again", copy=True)
    np.testing.assert_allclose(again["rna"].layers["again"], joint["rna"].layers["ica_removed"], atol=1e-3)


def test_a_changed_modality_is_named_and_nothing_is_removed(joint):
    joint["array"].X = joint["array"].X[::-1].copy()
    before = snapshot(joint["rna"])
    with pytest.raises(ValueError, match=r"'array'.*no longer gives"):
        omica.tl.remove_components(joint, "IC1")
    assert snapshot(joint["rna"]) == before


def test_fits_of_mudata_match_each_other_and_a_fit_of_one_modality(joint):
    other = omica.tl.ica(two_assays(seed=1)[0], 3, copy=True)
    alone = omica.tl.ica(two_assays(seed=2)[0]["array"], 3, copy=True)
    studies = {"joint": joint, "other": omica.get.programs(other), "alone": alone}
    shared = omica.tl.meta_components(studies)
    assert shared.groupby("meta_component", observed=True).size().tolist() == [3, 3, 3]
    assert shared["correlation"].min() > 0.9


def test_a_mudata_can_be_scanned():
    scan = omica.tl.scan_n_comps(two_assays()[0], [2, 3, 4])
    assert scan.loc[scan["suggested"], "n_comps"].item() == 3


def test_the_wrong_container_is_refused_with_the_way_out(joint):
    with pytest.raises(ValueError, match=r"MuData\(\{'rna': adata\}\)"):
        omica.tl.project(joint["rna"].copy(), joint)
    with pytest.raises(ValueError, match=r"mdata\['rna'\]"):
        omica.tl.project(two_assays()[0], omica.tl.ica(joint["rna"], 3, copy=True))


@pytest.mark.parametrize(("observations", "weighted"), [("auto", False), ("cells", True), ("samples", False)])
def test_observations_overrules_the_guess(observations, weighted):
    adata = omica.tl.ica(two_assays()[0]["rna"], 3, observations=observations, copy=True)
    assert adata.uns["ica"]["preparation"]["cells"] == weighted
    assert (adata.var["ica_scale"] != 1).any() == weighted


def test_a_gap_does_not_keep_a_gene_of_cells_from_being_chosen():
    counts = np.log1p(np.random.default_rng(0).poisson(0.5, (200, 300)).astype(float))
    counts[:, 0] = np.log1p(10.0 * (np.arange(200) < 10))
    counts[100, 0] = np.nan
    assert omica.tl.ica(ad.AnnData(counts), 2, n_top_genes=20, copy=True).var["ica_fitted"].iloc[0]


@pytest.mark.parametrize("count", [-5, True, 2e3])
def test_a_number_of_genes_must_be_a_count(count):
    with pytest.raises(ValueError, match="n_top_genes"):
        omica.tl.ica(two_assays()[0]["rna"], n_top_genes=count)
