import inspect
import itertools
import re

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import planted
from matplotlib.text import Text

import omica
from omica import pl

PLOTS = {
    "overview": (),
    "scan": (),
    "convergence": (),
    "densities": (),
    "scatter": (),
    "embedding": (),
    "by_group": (1, "cluster"),
    "observations": (1,),
    "top_genes": (),
    "signatures": (),
    "covariates": (),
    "enrichment": (),
    "matches": (),
    "differential": (),
    "trend": (),
    "survival": (),
    "hazard_ratios": (),
    "meta_components": (),
    "variance_by_modality": (),
    "spatial": (),
    "usage": ("layer",),
    "recurrence": (),
}


@pytest.fixture(scope="module")
def _analysed(_fitted):
    adata = _fitted.copy()
    adata.var_names = [r"$\oops$", *adata.var_names[1:]]
    adata.obsm["X_umap"] = adata.obsm["X_ica"][:, :2].copy()
    omica.tl.scan_n_comps(adata, [2, 3, 4])
    omica.tl.label_components(adata, {1: "$a_$"})
    omica.tl.correlate(adata)
    omica.tl.differential(adata, "cluster")
    rng = np.random.default_rng(0)
    adata.obs["time"], adata.obs["event"] = rng.exponential(size=adata.n_obs), rng.random(adata.n_obs) < 0.7
    omica.tl.survival(adata, "time", "event")
    omica.tl.enrich(adata, adata.var.dropna().reset_index(names="gene")[["marker_of", "gene"]])
    return adata


@pytest.fixture
def adata(_analysed):
    plt.close("all")
    return _analysed.copy()


def labels(ticks):
    return [tick.get_text().replace(r"\$", "$") for tick in ticks]


@pytest.fixture(scope="module")
def _tissue():
    tissue = omica.tl.ica(omica.datasets.tissue_sections(2, 200), 3, n_runs=1, copy=True)
    return omica.tl.usage(tissue, components=[1, 2, 3], copy=True)


@pytest.fixture
def data(name, adata, request):
    """Three components, with all that the plot called `name` needs."""
    if name in ("spatial", "usage"):
        return request.getfixturevalue("_tissue").copy()
    if name == "trend":
        omica.tl.differential(adata, "immune")
    if name == "recurrence":
        omica.tl.recurrence(adata, "cluster")
    if name == "variance_by_modality":
        parts = {"first": ad.AnnData(adata.X[:, :100]), "$second": ad.AnnData(adata.X[:, 100:])}
        return omica.tl.ica(pytest.importorskip("mudata").MuData(parts), 3, n_runs=1, copy=True)
    return adata


def draw(name, data, **options):
    first = {"matches": [data, data], "meta_components": [dict.fromkeys("abc", data)]}.get(name, [data])
    return np.ravel(getattr(pl, name)(*first, *PLOTS[name], **options))


def printed_components(name, data):
    """Each text of the plot that starts with a component, in one line, by that component."""
    texts = {}
    for text in draw(name, data)[0].figure.findobj(Text):
        if found := re.match(r"IC\d+", text.get_text()):
            texts.setdefault(found[0], set()).add(" ".join(text.get_text().split()))
    # The scan and the iterations are of whole fits.
    count = {"scan": 0, "convergence": 0, "by_group": 1, "observations": 1, "scatter": 2}.get(name, 3)
    assert sorted(texts) == ["IC1", "IC2", "IC3"][:count]
    return texts


@pytest.mark.parametrize("name", pl.__all__)
def test_every_plot_shows_only_when_told(name, data, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    assert inspect.signature(getattr(pl, name)).parameters["show"].kind == inspect.Parameter.KEYWORD_ONLY
    default, hidden = draw(name, data), draw(name, data, show=False)
    assert not shown
    drawn = draw(name, data, show=True)
    assert shown == [drawn[0].figure]
    assert len(default) == len(hidden) == len(drawn) and hidden[0].has_data()


@pytest.mark.parametrize("name", pl.__all__)
def test_every_plot_prints_names_and_doubtful_verdicts(name, data):
    data.uns["ica"]["components"]["verdict"] = ["unstable", "reliable", "rare"]
    omica.tl.label_components(data, {1: "first", 2: "second", 3: "third"})
    expected = {"IC1": "IC1 first [unstable]", "IC2": "IC2 second", "IC3": "IC3 third [rare]"}
    for component, texts in printed_components(name, data).items():
        assert all(text.startswith(expected[component]) and "reliable" not in text for text in texts)


@pytest.mark.parametrize("name", pl.__all__)
def test_components_with_one_long_label_stay_distinct_and_inside_the_figure(name, data):
    label = "Interferon response of the activated classical monocytes, late after the second dose"
    omica.tl.label_components(data, dict.fromkeys([1, 2, 3], label))
    assert list(omica.get.components(data, label)["family"]) == [label] * 3
    texts = [text for own in printed_components(name, data).values() for text in own]
    assert len(set(texts)) == len(texts) and all("Interferon" in text for text in texts)
    figure = plt.gcf()
    figure.draw_without_rendering()
    for text in figure.findobj(Text):
        if text.get_visible() and "Interferon" in text.get_text():
            assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())


def test_imported_programs_that_differ_in_the_middle_stay_distinct(adata, tmp_path):
    names = [f"{'a long name ' * 6}{number} of the first atlas" for number in range(3)]
    omica.get.signatures(adata).set_axis(names, axis=1).to_csv(tmp_path / "weights.csv")
    new = omica.datasets.three_processes(600, 200)
    omica.tl.project(new, omica.io.read_programs(tmp_path / "weights.csv"))
    ax = pl.scatter(new)
    assert ax.get_xlabel() != ax.get_ylabel()
    assert len({panel.get_title() for panel in pl.densities(new)}) == 3


@pytest.mark.parametrize("name", pl.__all__)
def test_every_plot_draws_where_it_is_told(name, data):
    settings = dict(plt.rcParams)
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4))
    drawn = draw(name, data, ax=right)
    figure.canvas.draw()
    assert all(ax.figure is figure and ax.has_data() for ax in drawn)
    assert not left.has_data() and len(plt.get_fignums()) == 1
    assert {**plt.rcParams, "backend": 0} == {**settings, "backend": 0}


def test_what_is_drawn_is_the_result(adata):
    bars = pl.overview(adata)[0].patches
    np.testing.assert_allclose(
        [bar.get_height() for bar in bars], omica.get.components(adata)["variance_ratio"]
    )
    ax, top = pl.top_genes(adata, 2, 5)[0], omica.get.top_genes(adata, 2, 5).set_index("gene")["weight"]
    drawn = dict(zip(labels(ax.get_yticklabels()), [bar.get_width() for bar in ax.patches], strict=True))
    assert drawn == pytest.approx(top.to_dict())
    omica.tl.label_components(adata, {2: "immune"})
    points = pl.scatter(adata, "immune", 3, color="cluster").collections[0].get_offsets()
    assert sorted(map(tuple, points)) == sorted(map(tuple, adata.obsm["X_ica"][:, 1:]))
    ax, table = pl.covariates(adata), omica.get.correlations(adata).query("covariate == 'immune'")
    row = ax.images[0].get_array()[labels(ax.get_yticklabels()).index("immune")]
    np.testing.assert_allclose(row, table.sort_values("component")["score"])


def test_labels_do_not_overlap_with_100_components():
    adata = omica.tl.ica(ad.AnnData(planted(400, 150)[0]), 100, n_runs=1, tol=0.5, copy=True)
    for ax in (pl.overview(adata)[1], pl.signatures(adata), pl.matches(adata, adata)):
        ax.figure.canvas.draw()
        for ticks in (ax.get_xticklabels(), ax.get_yticklabels()):
            boxes = [tick.get_window_extent().padded(-1) for tick in ticks]
            assert not any(box.overlaps(following) for box, following in itertools.pairwise(boxes))
        assert len(ax.get_xticklabels()) == 100
    assert len(pl.densities(adata)) == 12
    plt.close("all")


def test_many_cells_are_thinned_but_keep_their_extremes(adata):
    many = adata[np.arange(200_000) % 600, :5].copy()
    many.obsm["X_ica"][77] = 50
    points = pl.scatter(many).collections[0].get_offsets()
    assert len(points) < 31_000 and points.max() == 50
    assert pl.embedding(many, 1)[0].images


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda a: pl.scatter(a, color="nope"), "not a column"),
        (lambda a: pl.embedding(a, basis="tsne"), "no embedding"),
        (lambda a: pl.densities(a, "noise"), "selects no component"),
        (lambda a: pl.by_group(a, "reliable", "cluster"), "selects 3"),
        (lambda a: pl.covariates(a, keys="nope"), "not tested"),
    ],
)
def test_a_refusal_leaves_no_figure(adata, plot, message):
    with pytest.raises((KeyError, ValueError), match=message):
        plot(adata)
    assert not plt.get_fignums()


def test_every_group_and_repeated_symbol_has_its_own_label(fitted):
    fitted.obs["arm"] = [
        f"patients of the second cohort, {at % 30}, before surgery" for at in range(fitted.n_obs)
    ]
    fitted.var["symbol"] = "TWIN"
    groups, genes = (
        omica.pl.by_group(fitted, 1, "arm"),
        omica.pl.top_genes(fitted, 1, gene_symbols="symbol")[0],
    )
    assert [len({label.get_text() for label in ax.get_yticklabels()}) for ax in (groups, genes)] == [30, 10]
