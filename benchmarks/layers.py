"""Missing values and several layers: omica beside simple fills, and beside MOFA."""

import contextlib
import io

import anndata as ad
import mudata
import numpy as np
from common import QUICK, auroc, duration, from_tests, matched, ours, publish, raw, table, timed
from mofapy2.run.entry_point import entry_point
from sklearn.impute import KNNImputer

import omica

proteins = from_tests("simulations").proteins
GAPS = {"below detection": "low", "at random": "random"}
SEEDS = range(1 if QUICK else 3)


def mofa(views, k):
    """Factors and weights. The defaults of mofapy2, with views scaled alike and its fast convergence."""
    with contextlib.redirect_stdout(io.StringIO()):
        model = entry_point()
        model.set_data_options(scale_views=True)
        model.set_data_matrix([[view.astype(float)] for view in views], likelihoods=["gaussian"] * len(views))
        model.set_model_options(factors=k)
        model.set_train_options(iter=10 if QUICK else 1000, convergence_mode="fast", seed=1, quiet=True)
        model.build()
        model.run()
    nodes = model.model.nodes
    return nodes["Z"].getExpectation(), np.vstack(nodes["W"].getExpectation())


def by_omica(values, k=5):
    fit = ours(values, k, values="log")
    return fit.obsm["X_ica"], fit.varm["ICs"]


def gene_means(values):
    return np.where(np.isnan(values), np.nanmean(values, axis=0), values)


def down_shifted(values):
    """As is the custom with Perseus: 1.8 standard deviations below each sample's mean, and 0.3 wide."""
    mean, spread = np.nanmean(values, axis=1)[:, None], np.nanstd(values, axis=1)[:, None]
    drawn = mean + spread * np.random.default_rng(0).normal(-1.8, 0.3, values.shape)
    return np.where(np.isnan(values), drawn, values)


METHODS = {
    "omica": by_omica,
    "MOFA": lambda values: mofa([values], 5),
    "gene means, then omica": lambda values: by_omica(gene_means(values)),
    "10 nearest proteins, then omica": lambda values: by_omica(
        KNNImputer(n_neighbors=10).fit_transform(values.T).T
    ),
    "a down-shifted draw, then omica": lambda values: by_omica(down_shifted(values)),
}


def recovery(method, gaps, seed):
    values, sources, signatures = proteins(np.random.default_rng(seed), gaps)
    # No method can say anything about a protein that is hardly ever seen.
    seen = (~np.isnan(values)).sum(axis=0) >= 3
    seconds, found = timed(lambda: method(values[:, seen]), 3, budget=1)
    return matched(sources, found[0]).mean(), matched(signatures[seen], found[1]).mean(), seconds


def planted():
    for label, gaps in GAPS.items():
        for name, method in METHODS.items():
            sources, signatures, seconds = np.mean([recovery(method, gaps, seed) for seed in SEEDS], axis=0)
            yield [label, name, f"{sources:.3f}", f"{signatures:.3f}", duration(seconds)]


def explained(view, sources):
    """The share of the measured values' variance that a regression on the sources explains."""
    measured = ~np.isnan(view).all(axis=1)
    centred, design = (part[measured] - part[measured].mean(axis=0) for part in (view, sources))
    return ((design @ np.linalg.lstsq(design, centred)[0]) ** 2).sum() / (centred**2).sum()


def tumour_rows(label, layers, with_mofa):
    mdata, basal = mudata.MuData(layers), layers["mirna"].obs["cluster"] == "1_basal"
    views = [adata.X for adata in layers.values()]
    seconds, fit = timed(lambda: omica.tl.ica(mdata, values="log", copy=True), 3, budget=3)
    k = fit.obsm["X_ica"].shape[1]
    results = {f"omica, which chose {k}": (seconds, fit.obsm["X_ica"])}
    # MOFA is given the number that is usual for it.
    seconds, fit = timed(lambda: omica.tl.ica(mdata, 15, values="log", copy=True), 3, budget=3)
    results["omica, 15"] = seconds, fit.obsm["X_ica"]
    if with_mofa:
        results["MOFA, 15"] = timed(lambda: mofa(views, 15)[0], 1)
    for name, (seconds, sources) in results.items():
        shares = ", ".join(f"{explained(view, sources):.0%}" for view in views)
        yield [label, name, shares, f"{auroc(basal, sources, either_sign=True).max():.3f}", duration(seconds)]


def tumours():
    layers = {name: raw(f"brca348_{name}") for name in ("expression", "methylation", "mirna")}
    larger, fewer = layers["mirna"].copy(), layers["expression"].copy()
    larger.X *= 1000
    fewer.X[::5] = np.nan
    yield from tumour_rows("as published", layers, True)
    yield from tumour_rows("miRNA times 1,000", layers | {"mirna": larger}, False)
    yield from tumour_rows("a fifth without expression", layers | {"expression": fewer}, True)


def cost_of_gaps():
    n, p = (200, 2000) if QUICK else (1000, 10_000)
    times = {}
    for label, gaps in {"none": "none", **GAPS}.items():
        adata = ad.AnnData(proteins(np.random.default_rng(0), gaps, n, p)[0].astype(np.float32))
        times[label] = timed(lambda adata=adata: ours(adata), 2, budget=8)[0]
        yield [f"{n:,} × {p:,}", label, duration(times[label]), f"{times[label] / times['none']:.1f}"]


if __name__ == "__main__":
    for name, header, rows in [
        ("gaps", ["Gaps", "Method", "Sources, r", "Signatures, r", "Time"], planted),
        (
            "tumours",
            ["Data", "Method and components", "Variance explained", "Basal-like, AUROC", "Time"],
            tumours,
        ),
        ("cost", ["Size", "Gaps", "Default call", "Times the complete matrix"], cost_of_gaps),
    ]:
        publish("speed.md" if name == "cost" else "quality.md", name, table(header, rows()))
