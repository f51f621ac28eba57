"""Programs in tissue, beside BANKSY with PCA. Writes quality.md."""

import anndata as ad
import numpy as np
import peers
from common import QUICK, data_file, duration, ours, publish, table, timed
from corpus import label_score

import omica

#: The sections of each dataset, and its labels.
TISSUES = {
    "starmap_mpfc": ("section", ["layer", "cell_type"]),
    "her2st_breast": ("patient", ["region"]),
    "st_olfactory_bulb": (None, ["layer"]),
}
#: BANKSY's usual weights of the neighbours: for types of cells, and for domains.
WEIGHTS = (0.2, 0.8)


def smoothed(adata, library_key):
    fit = ours(adata, random_state=11)
    omica.tl.spatial(fit, library_key=library_key)
    return fit


def compare(name, adata, library_key, columns):
    """For each label: its name, the four scores and the two times."""
    seconds, fit = timed(lambda: smoothed(adata, library_key), 2)
    k = fit.obsm["X_ica"].shape[1]
    theirs = [timed(lambda w=w: peers.banksy(adata, library_key, k, w), 1) for w in WEIGHTS]
    activities = [fit.obsm["X_ica"], fit.obsm["X_ica_smooth"], *(scores for _, scores in theirs)]
    for column in columns:
        scores = [label_score(activity, adata.obs[column], True) for activity in activities]
        yield f"{name}: `{column}`", [*scores, seconds, min(time for time, _ in theirs)]


def row(name, figures):
    *scores, seconds, theirs = figures
    times = duration(seconds), duration(theirs), f"{theirs / seconds:.1f}×"
    return [name, *(f"{score:.3f}" for score in scores), *times]


if __name__ == "__main__":
    results = {}
    for name, design in list(TISSUES.items())[: 1 if QUICK else None]:
        results.update(compare(f"`{name}`", ad.read_h5ad(data_file(f"{name}.h5ad")), *design))
    results["**mean**"] = np.mean(list(results.values()), axis=0)
    n = 2000 if QUICK else 50_000
    simulated = omica.datasets.tissue_sections(2, n, random_state=11)
    results.update(compare(f"{2 * n:,} simulated cells", simulated, "section", ["layer"]))
    header = ["Labels", "Sources", "Smoothed", *(f"BANKSY, λ = {weight}" for weight in WEIGHTS)]
    header += ["omica's time", "BANKSY's time", "Ratio"]
    publish("quality.md", "tissue", table(header, [row(*result) for result in results.items()]))
