"""Programs and usage of single cells, beside cNMF's. Writes quality.md."""

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, data_file, duration, from_tests, machine, ours, publish, table, timed
from corpus import CORPUS, correlations, label_score
from peers import consensus_nmf
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score, normalized_mutual_info_score

import omica

#: Seeds that development did not use, and the strength of the programs. cNMF runs on the first three.
DRAWS = [(100 + at, (1, 0.3, 0)[at % 3]) for at in range(10)]
WITH_CNMF = 3
MANY_CELLS = 50_000
#: Sets of RNA counts with up to 8,000 cells. cNMF's k is a round number, and not tuned.
CNMF_K = {
    "kang_ifnb": 20,
    "pbmc3k": 15,
    "mixology": 10,
    "zheng_sorted_pbmc": 15,
    "starmap_mpfc": 20,
    "her2st_breast": 10,
    "onek1k": 12,
    "merfish_preoptic": 20,
    "st_olfactory_bulb": 10,
}
RESTARTS = 4 if QUICK else 20
SIMULATIONS = from_tests("programs")


def with_usage(adata):
    fit = ours(adata)
    omica.tl.usage(fit)
    return fit


def by_omica(adata):
    """Seconds, usages and gene scores, as `consensus_nmf` gives them."""
    seconds, fit = timed(lambda: with_usage(adata), 2)
    z = omica.get.top_genes(fit, n_genes=None).pivot(index="gene", columns="component", values="z")
    return seconds, fit.obsm["X_ica_usage"], z.reindex(adata.var_names).fillna(0)


def paired(truth, usages):
    """The planted programs, their own found ones, and the correlations of those."""
    r = correlations(truth, usages)
    rows, columns = linear_sum_assignment(r, maximize=True)
    return rows, columns, r[rows, columns]


def recovery(adata, seconds, usages, scores):
    """Means over the planted programs, and the time. One that has no program of its own counts as 0."""
    truth, member = adata.obsm["usage"], adata.varm["member"]
    rows, columns, r = paired(truth, usages)
    precisions = map(average_precision_score, member.T[rows], scores.to_numpy().T[columns])
    is_present = np.zeros(usages.shape, bool)
    is_present[:, columns] = truth[:, rows] > 0
    absent = (usages * ~is_present).sum(axis=1).mean()
    return r.sum() / member.shape[1], absent, sum(precisions) / member.shape[1], seconds


def simulation():
    def shown(figures):
        r, absent, precision, seconds = figures
        return [f"{r:.3f}", f"{absent:.1%}", f"{precision:.3f}", duration(seconds)]

    found = []
    for at, (seed, strength) in enumerate(DRAWS[:1] if QUICK else DRAWS):
        adata = SIMULATIONS.programs(seed, strength, n=300 if QUICK else 3000)
        found.append(recovery(adata, *by_omica(adata)))
        if at < WITH_CNMF:
            theirs = recovery(adata, *consensus_nmf(adata, 11, RESTARTS))
            yield [f"strength {strength}", *shown(found[-1]), *shown(theirs)]
    yield [f"mean of the {len(found[::3])} draws of strength 1", *shown(np.mean(found[::3], axis=0)), *"––––"]
    yield [f"mean of all {len(found)} draws", *shown(np.mean(found, axis=0)), *"––––"]
    adata = SIMULATIONS.programs(*DRAWS[0], n=600 if QUICK else MANY_CELLS)
    own, theirs = recovery(adata, *by_omica(adata)), recovery(adata, *consensus_nmf(adata, 11, RESTARTS))
    yield [f"strength 1, {adata.n_obs:,} cells", *shown(own), *shown(theirs)]


def graded_shares():
    adata = SIMULATIONS.between_states(100, n=300 if QUICK else 3000)
    truth = adata.obsm["usage"]
    is_between = truth.max(axis=1) < 1
    for tool, (_, usages, _) in {"omica": by_omica(adata), "cNMF": consensus_nmf(adata, 5, RESTARTS)}.items():
        rows, columns, _ = paired(truth, usages)
        planted = np.zeros(usages.shape)
        planted[:, columns] = truth[:, rows]
        misplaced = np.abs(usages - planted).sum(axis=1) / 2
        yield [tool, f"{misplaced[is_between].mean():.1%}", f"{misplaced[~is_between].mean():.1%}"]


def readable(usages, types):
    """The AUROC, the NMI of each cell's largest program with its type, and a type's own share."""
    known = types.notna().to_numpy()
    by_type = pd.DataFrame(usages[known]).groupby(types[known].to_numpy()).mean()
    information = normalized_mutual_info_score(types[known].astype(str), usages[known].argmax(axis=1))
    return label_score(usages, types, False), information, by_type.max(axis=1).mean()


def real_cells():
    def shown(name, figures):
        pairs = [f"{own:.3f}; {theirs:.3f}" for own, theirs in figures[:-1]]
        own, theirs = figures[-1]
        return [name, *pairs, f"{duration(own)}; {duration(theirs)}", f"{theirs / own:.0f}×"]

    every = []
    for name, k in list(CNMF_K.items())[-1 if QUICK else 0 :]:
        adata = ad.read_h5ad(data_file(f"{name}.h5ad"))
        types = adata.obs[CORPUS["cells"][name][0]]
        runs = by_omica(adata), consensus_nmf(adata, k, RESTARTS)
        every.append(np.transpose([[*readable(usages, types), seconds] for seconds, usages, _ in runs]))
        yield shown(f"`{name}`, k = {k}", every[-1])
    yield shown("**mean**", np.mean(every, axis=0))


if __name__ == "__main__":
    # The first fit compiles or loads the kernels, which should not count as time.
    with_usage(SIMULATIONS.programs(n=600))
    publish(
        "quality.md",
        "cells",
        table(["omica; cNMF", "AUROC", "NMI", "Own share", "Time", "Ratio"], real_cells()),
    )
    measures = ["absent", "precision", "time"]
    publish(
        "quality.md", "planted", table(["Draw", "omica: r", *measures, "cNMF: r", *measures], simulation())
    )
    header = ["Share that is misplaced", "Cells between two states", "Cells of one state"]
    publish("quality.md", "graded", table(header, graded_shares()))
    publish("quality.md", "machine", machine("cnmf"))
