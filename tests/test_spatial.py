import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import snapshot
from PIL import Image
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph

import omica
from omica import get, pl, tl
from omica.cli import main


@pytest.fixture(scope="module")
def _tissue():
    return tl.ica(omica.datasets.tissue_sections(), copy=True)


@pytest.fixture
def tissue(_tissue):
    return _tissue.copy()


def best_auroc(members, activities):
    return max(abs(roc_auc_score(members, column) - 0.5) + 0.5 for column in activities.T)


def test_layers_gain_from_smoothing_and_scattered_cells_lose_nothing(tissue):
    tl.spatial(tissue, library_key="section")
    smooth, plain = tissue.obsm["X_ica_smooth"], tissue.obsm["X_ica"]
    for layer in ("outer", "inner"):
        members = tissue.obs["layer"] == layer
        assert best_auroc(members, smooth) > max(0.98, best_auroc(members, plain))
    assert best_auroc(tissue.obs["immune"], smooth) == best_auroc(tissue.obs["immune"], plain)


@pytest.mark.parametrize("own_graph", [False, True])
def test_morans_i_equals_scanpys_within_each_section(tissue, own_graph):
    positions = tissue.obsm["spatial"]
    if own_graph:
        tissue.obsp["spatial_connectivities"] = sparse.csr_matrix(kneighbors_graph(positions, 30))
    table = tl.spatial(tissue, library_key="section").query("library == 'section 2'").sort_values("component")
    rows = np.flatnonzero(tissue.obs["section"] == "section 2")
    graph = (
        tissue.obsp["spatial_connectivities"][rows][:, rows]
        if own_graph
        else kneighbors_graph(positions[rows], 6)
    )
    graph = sparse.csr_matrix(graph.multiply(1 / graph.sum(axis=1)))
    np.testing.assert_allclose(
        table["morans_i"], sc.metrics.morans_i(graph, tissue.obsm["X_ica"][rows].T), atol=1e-5
    )


def test_shuffled_positions_show_nothing(tissue):
    hits = []
    for seed in range(20):
        tissue.obsm["spatial"] = np.random.default_rng(seed).permutation(tissue.obsm["spatial"])
        hits.append((tl.spatial(tissue, library_key="section")["pval_adj"] <= 0.05).any())
        assert hits[-1] or np.array_equal(tissue.obsm["X_ica_smooth"], tissue.obsm["X_ica"])
    assert sum(hits) <= 2


@pytest.mark.parametrize("on_a_grid", [False, True])
def test_sections_that_overlap_are_refused_with_their_column(tissue, on_a_grid):
    if on_a_grid:
        tissue.obsm["spatial"] = np.tile(np.c_[np.divmod(np.arange(1500), 50)], (2, 1))
        tissue = tissue[np.random.default_rng(0).permutation(3000)].copy()
    before = snapshot(tissue)
    with pytest.raises(ValueError, match=r"could part them are 'section'\."):
        tl.spatial(tissue)
    assert snapshot(tissue) == before
    assert set(tl.spatial(tissue[tissue.obs["section"] == "section 1"].copy())["n"]) == {1500}


def test_missing_positions_are_left_out(tissue):
    tissue.obsm["spatial"][:10] = np.nan
    assert set(tl.spatial(tissue, library_key="section")["n"]) == {1490, 1500}
    np.testing.assert_array_equal(tissue.obsm["X_ica_smooth"][:10], tissue.obsm["X_ica"][:10])


def test_random_patches_are_not_significant_but_the_scattered_type_is(tissue):
    one = tissue[:1500].copy()
    hits = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        centres = rng.permutation(one.obsm["spatial"])[:12]
        patch = np.linalg.norm(one.obsm["spatial"][:, None] - centres, axis=2).argmin(axis=1)
        one.obs["region"] = rng.permutation(12)[patch] < 6
        tables = [test(one, "region", sample_key=False) for test in (tl.correlate, tl.differential)]
        hits.append([(table["pval_adj"] <= 0.05).any() for table in tables])
    assert np.mean(hits, axis=0).max() <= 0.07
    assert tl.correlate(one, "immune", sample_key=False)["pval_adj"].min() < 1e-20


def test_each_section_gets_its_own_undistorted_panel(tissue):
    image = {"images": {"hires": np.ones((100, 120, 3))}, "scalefactors": {"tissue_hires_scalef": 0.1}}
    tissue.uns["spatial"] = {"section 1": image}
    first, second = pl.embedding(tissue, "IC1", basis="spatial")
    assert [len(axis.collections[0].get_offsets()) for axis in (first, second)] == [1500, 1500]
    assert first.collections[0].get_clim() == second.collections[0].get_clim()
    assert first.get_aspect() == 1 and list(first.images[0].get_extent()) == [0, 1200, 1000, 0]
    assert get.positions(tissue)["library"].tolist() == tissue.obs["section"].tolist()


def test_the_command_line_finds_the_sections(tmp_path):
    omica.datasets.tissue_sections(cells_per_section=600).write_h5ad(tmp_path / "tissue.h5ad")
    assert main(["run", str(tmp_path / "tissue.h5ad"), "-o", str(tmp_path / "out")]) == 0
    assert set(pd.read_csv(tmp_path / "out/spatial.csv")["library"]) == {"section 1", "section 2"}
    assert "The strongest patterns in space" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_flag_of_cellxgene_is_no_section(tissue):
    entry = {"images": {"hires": np.ones((100, 120, 3))}, "scalefactors": {"tissue_hires_scalef": 0.1}}
    tissue.uns["spatial"] = {"is_single": True, "slide": entry}
    image, scale = get.tissue_image(tissue)
    assert image.shape == (100, 120, 3) and scale == 0.1


def test_sections_that_uns_lists_are_told_apart_in_any_order(tissue):
    tissue = tissue[np.random.default_rng(0).permutation(3000)].copy()
    tissue.uns["spatial"] = {"section 1": {}, "section 2": {}}
    with pytest.raises(ValueError, match=r"could part them are 'section'\."):
        tl.spatial(tissue)


def test_the_report_keeps_opposite_gradients_apart_and_lays_them_over_the_tissue(tissue, tmp_path):
    def decoded(url):
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url))).convert("RGBA"), float)

    # The tissue is red in its upper half.
    image = np.ones((100, 120, 3))
    image[:50, :, 1:] = 0
    tissue.uns["spatial"] = {
        "section 2": {"images": {"hires": image}, "scalefactors": {"tissue_hires_scalef": 0.1}}
    }
    tl.spatial(tissue, library_key="section")
    outer = get.sources(tissue).corrwith(tissue.obs["layer"] == "outer").idxmax()
    omica.io.write_report(tissue, tmp_path / "report.html", components=outer)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")

    first, second = map(decoded, re.findall(r'"data:image/png;base64,([^"]+)"', page))
    for panel, is_on_top in ((first, True), (second, False)):
        green = np.ma.masked_where(panel[..., 3] == 0, panel[..., 1])
        upper, lower = (half.mean() for half in np.array_split(green, 2))
        assert (upper > lower + 30) if is_on_top else (lower > upper + 30)
        height, width = (np.ptp(along) for along in np.nonzero(panel[..., 3]))
        assert width / height == pytest.approx(1.2, abs=0.03)
    none, url = json.loads(re.search(r'id="tissue-images"[^>]*>([^<]+)', page)[1])
    url = url.removeprefix("data:image/jpeg;base64,")
    middle = len(decoded(url)) // 2
    assert not none and decoded(url)[[middle - 8, middle + 8], middle, 1] == pytest.approx([0, 255], abs=20)


def test_what_rests_on_positions_is_refused_once_they_change(tissue, tmp_path):
    tl.spatial(tissue, library_key="section")
    tl.correlate(tissue, "layer", on="smooth")
    tissue.obsm["spatial"] = tissue.obsm["spatial"][::-1]
    for call in (
        get.spatial,
        get.correlations,
        pl.spatial,
        lambda adata: get.sources(adata[:100], on="smooth"),
        lambda adata: omica.io.write_report(adata, tmp_path / "a.html"),
    ):
        with pytest.raises(ValueError, match=r"positions .* have changed.*tl\.spatial again"):
            call(tissue)
    pl.spatial(tissue, 1, on="sources")
    table = tl.spatial(tissue, library_key="section")
    assert get.spatial(tissue).to_csv(index=False) == table.to_csv(index=False)


def test_saving_reordering_and_subsetting_change_no_position(tissue, tmp_path):
    tissue.obsm["spatial"][0] = np.nan
    table = tl.spatial(tissue, library_key="section")
    tissue[::-1].write_h5ad(tmp_path / "a.h5ad")
    again = omica.io.read(tmp_path / "a.h5ad")
    again.obsm["spatial"] = again.obsm["spatial"].astype(np.float32)
    assert get.spatial(again).to_csv(index=False) == table.to_csv(index=False)
    np.testing.assert_array_equal(get.sources(tissue[:100], on="smooth"), tissue.obsm["X_ica_smooth"][:100])
