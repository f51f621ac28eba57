"""How much of what is known the default call finds, and how much of it comes back. Writes quality.md."""

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, closest, data_file, each, ours, publish, table
from corpus import CORPUS, score

import omica

#: One observation in this many is dropped, to see which programs come back.
DROPPED = 50


def measure(group, name, columns):
    adata = ad.read_h5ad(data_file(f"{name}.h5ad"))
    fit = ours(adata, n_jobs=1)
    # Many true programs of a compendium are active in only a few samples.
    believed = ["reliable", "rare"] if group == "compendia" else ["reliable"]
    trusted = omica.get.components(fit)["verdict"].isin(believed).to_numpy()
    kept = np.sort(np.random.default_rng(11).permutation(adata.n_obs)[max(1, adata.n_obs // DROPPED) :])
    again = ours(adata[kept].copy(), n_jobs=1)
    return {
        "group": group,
        "name": f"`{name}`",
        "components": len(trusted),
        "trusted": trusted.sum(),
        "all": score(fit, group, columns, slice(None)),
        "of the trusted": score(fit, group, columns, trusted),
        "back": (closest(fit.obsm["X_ica"][kept], again.obsm["X_ica"])[trusted] > 0.9).mean(),
    }


def shown(frame, digits):
    for name, (components, trusted, *figures) in frame.iterrows():
        yield [
            name,
            f"{components:.{digits}f}",
            f"{trusted:.{digits}f}",
            *(f"{value:.3f}" for value in figures),
        ]


if __name__ == "__main__":
    cases = [(group, *dataset) for group, datasets in CORPUS.items() for dataset in datasets.items()]
    frame = pd.DataFrame(each(measure, cases[:1] if QUICK else cases)).set_index("name")
    header = ["Components", "Trusted", "Score of all", "Score of the trusted", "Back"]
    publish("quality.md", "means", table(["Mean over", *header], shown(frame.groupby("group").mean(), 1)))
    publish("quality.md", "datasets", table(["Data", *header], shown(frame.drop(columns="group"), 0)))
