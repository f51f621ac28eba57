"""A stored result is never shown as current when it is not."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import fit, planted, snapshot

import omica


def relabelled(adata):
    adata.obs["cluster"] = adata.obs["cluster"].to_numpy()[::-1]
    return adata


@pytest.mark.parametrize(
    "change", [lambda a: a[:300].copy(), relabelled, lambda a: a[[0, *range(599)]].copy()]
)
@pytest.mark.filterwarnings("ignore:Observation names")
def test_a_table_of_other_cells_or_covariates_is_refused(fitted, tmp_path, change):
    omica.tl.correlate(fitted)
    adata = change(fitted)
    for call in (
        omica.get.correlations,
        omica.pl.covariates,
        lambda a: omica.io.write_report(a, tmp_path / "a.html"),
    ):
        with pytest.raises(ValueError, match=r"tl\.correlate again"):
            call(adata)
    assert omica.tl.correlate(adata).equals(omica.get.correlations(adata))


def test_saving_and_reordering_leave_a_table_current(fitted, tmp_path):
    fitted.obs["text"], fitted.obs["flag"] = ["a", "b", None] * 200, np.arange(600) < 100
    table = omica.tl.correlate(fitted)
    fitted[::-1].write_h5ad(tmp_path / "a.h5ad")
    assert omica.get.correlations(ad.read_h5ad(tmp_path / "a.h5ad")).to_csv() == table.to_csv()


def test_a_subset_is_described_as_one_and_its_scan_is_refused(fitted):
    omica.tl.scan_n_comps(fitted, [2, 3])
    assert "Only 250 observations" in omica.get.description(fitted[:250])["Subset"]
    with pytest.raises(ValueError, match="scan_n_comps again"):
        omica.get.scan(fitted[:250])


@pytest.mark.parametrize("uns_merge", ["first", "same", None])
def test_two_fits_that_were_joined_are_refused(fitted, uns_merge):
    halves = [omica.tl.ica(half, 3, copy=True) for half in (fitted[:300], fitted[300:])]
    joined = ad.concat(halves, merge="first", uns_merge=uns_merge)[::2]
    for call in (omica.get.sources, omica.tl.correlate, omica.get.description):
        with pytest.raises((ValueError, KeyError), match=r"omica\.tl\.ica"):
            call(joined)


def test_a_reference_may_be_joined_with_its_projection(fitted):
    reference = omica.tl.ica(fitted[:300], 3, copy=True)
    new = omica.tl.project(ad.AnnData(fitted.X[300:], var=fitted.var[[]]), reference, copy=True)
    assert len(omica.get.sources(ad.concat([reference, new], merge="first", uns_merge="first"))) == 600


def test_projecting_keeps_a_fit_of_the_datas_own(fitted):
    own = omica.tl.ica(fitted[:200], 2, copy=True)
    omica.tl.label_components(own, {1: "mine"})
    sources = omica.get.sources(own, labelled=True)
    with pytest.warns(UserWarning, match="ica_projected"):
        omica.tl.project(own, fitted)
    pd.testing.assert_frame_equal(omica.get.sources(own, labelled=True), sources)
    np.testing.assert_allclose(
        omica.get.sources(own, key="ica_projected"), fitted.obsm["X_ica"][:200], atol=1e-3
    )
    before = snapshot(own)
    with pytest.raises(ValueError, match="another key_added"):
        omica.tl.project(own, fitted, key_added="ica")
    assert snapshot(own) == before


def test_removal_from_a_few_cells_gives_their_rows():
    values, mask = planted()[0], np.arange(60) < 40
    adata = fit(values, 4, mask_var=mask)
    whole, part = (omica.tl.remove_components(data, 2, copy=True) for data in (adata, adata[:30]))
    np.testing.assert_allclose(part.layers["ica_removed"], whole.layers["ica_removed"][:30])
    with pytest.raises(ValueError, match="extend_signatures=True"):
        omica.tl.remove_components(fit(values, 4, mask_var=mask, extend_signatures=False)[:30], 2)


@pytest.mark.parametrize("method", ["z", "fdr", "imodulon"])
def test_dropping_genes_leaves_the_others_their_scores(method):
    adata = omica.tl.ica(omica.datasets.bulk_cohorts()[0], copy=True)
    before = omica.get.modules(adata, method=method).drop(columns="rank")
    kept = adata.var_names[adata.var["module"].notna() | (np.arange(1200) < 30)]
    after = omica.get.modules(adata[:, kept], method=method).drop(columns="rank")
    assert len(after) > 100
    assert after.to_csv(index=False) == before[before["gene"].isin(kept)].to_csv(index=False)
