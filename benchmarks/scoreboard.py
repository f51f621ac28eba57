"""How much of what is known the default call finds, and how much of it comes back. Writes docs/quality.md."""

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, closest, data_file, each, halves, is_reliable, ours, publish, share, table
from corpus import CORPUS, score

import omica

#: A half of fewer observations cannot be halved again for its own verdicts.
FEWEST_FOR_HALVES = 40
BINS = [0, 0.2, 0.35, 0.5, 0.7, 1]


def scores(fit, group, columns):
    # Many true programs of a compendium are active in only a few samples.
    believed = ["reliable", "rare"] if group == "compendia" else ["reliable"]
    trusted = omica.get.components(fit)["verdict"].isin(believed).to_numpy()
    return {
        "components": len(trusted),
        "trusted": trusted.sum(),
        "all": score(fit, group, columns, slice(None)),
        "of the trusted": score(fit, group, columns, trusted),
    }


def measure(group, name, columns):
    adata = ad.read_h5ad(data_file(f"{name}.h5ad"))
    fit, again = (ours(adata, random_state=seed, n_jobs=1) for seed in (11, 12))
    row = {"group": group, "name": f"`{name}`"}
    row |= pd.DataFrame([scores(one, group, columns) for one in (fit, again)]).mean().to_dict()
    back = closest(fit.obsm["X_ica"], again.obsm["X_ica"])[is_reliable(fit)]
    held_out = pd.concat(halves(adata, 11)) if adata.n_obs >= FEWEST_FOR_HALVES else None
    return row, back, held_out


def shown(frame, digits):
    for name, (components, trusted, *figures) in frame.iterrows():
        yield [
            name,
            f"{components:.{digits}f}",
            f"{trusted:.{digits}f}",
            *(f"{value:.3f}" for value in figures),
        ]


def coming_back(groups, backs, held_outs):
    for group in dict.fromkeys(groups):
        back = np.concatenate([one for one, own in zip(backs, groups, strict=True) if own == group])
        parts = pd.concat([one for one, own in zip(held_outs, groups, strict=True) if own == group])
        reliable = parts["verdict"] == "reliable"
        yield [
            group,
            share(back > 0.95),
            share(back > 0.9),
            share(parts["found"][reliable]),
            share(parts["found"][~reliable]),
        ]


if __name__ == "__main__":
    cases = [(group, *dataset) for group, datasets in CORPUS.items() for dataset in datasets.items()]
    rows, backs, held_outs = zip(*each(measure, cases[:1] if QUICK else cases), strict=True)
    frame = pd.DataFrame(rows).set_index("name")
    header = ["Components", "Trusted", "Score of all", "Score of the trusted"]
    publish("quality.md", "means", table(["Mean over", *header], shown(frame.groupby("group").mean(), 1)))
    publish("quality.md", "datasets", table(["Data", *header], shown(frame.drop(columns="group"), 0)))
    header = [
        "Data",
        "Another seed, r > 0.95",
        "… r > 0.9",
        "Found in the other half",
        "The rest, found there",
    ]
    publish("quality.md", "back", table(header, coming_back(list(frame["group"]), backs, held_outs)))
    judged = pd.concat(held_outs).query("verdict in ['reliable', 'unstable']")
    bins = judged.groupby(pd.cut(judged["replication"], BINS, include_lowest=True, labels=False))["found"]
    rows = [[f"{BINS[int(at)]:g} to {BINS[int(at) + 1]:g}", share(found)] for at, found in bins]
    publish("quality.md", "replicates", table(["Replication", "Found in the other half"], rows))
