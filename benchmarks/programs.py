"""Programs and usage of single cells, beside cNMF's. Writes docs/quality.md."""

import numpy as np
from common import QUICK, duration, from_tests, machine, ours, publish, raw, table, timed
from corpus import CORPUS, correlations, label_score
from peers import consensus_nmf
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score

import omica

#: Seeds that development did not use, and the strength of the programs. cNMF runs on the first three.
DRAWS = [(100 + at, (1, 0.3, 0)[at % 3]) for at in range(10)]
WITH_CNMF = 3
#: The corpus's sets of RNA counts with up to 4,000 cells. cNMF's k is a round number, and not tuned.
CNMF_K = {
    "kang_ifnb": 20,
    "pbmc3k": 15,
    "mixology": 10,
    "zheng_sorted_pbmc": 15,
    "interneurons_two_studies": 20,
    "mesc_culture_batches": 10,
    "starmap_mpfc": 20,
    "her2st_breast": 10,
    "st_olfactory_bulb": 10,
}


def with_usage(adata, k=None):
    fit = ours(adata, k)
    omica.tl.usage(fit)
    return fit


def by_omica(adata, k=None):
    """Seconds, usages and gene scores, as `consensus_nmf` gives them."""
    seconds, fit = timed(lambda: with_usage(adata, k), 1)
    z = omica.get.top_genes(fit, n_genes=None).pivot(index="gene", columns="component", values="z")
    return seconds, fit.obsm["X_ica_usage"], z.reindex(adata.var_names).fillna(0)


def recovery(adata, seconds, usages, scores):
    """Means over the planted programs, and the time. One that has no program of its own counts as 0."""
    member = adata.varm["member"]
    r = correlations(adata.obsm["usage"], usages)
    rows, columns = linear_sum_assignment(r, maximize=True)
    precisions = map(average_precision_score, member.T[rows], scores.to_numpy().T[columns])
    return r[rows, columns].sum() / member.shape[1], sum(precisions) / member.shape[1], seconds


def simulation():
    def shown(figures):
        return [f"{figures[0]:.3f}", f"{figures[1]:.3f}", duration(figures[2])]

    found = []
    for at, (seed, strength) in enumerate(DRAWS[:1] if QUICK else DRAWS):
        adata = from_tests("programs").programs(seed, strength, n=300 if QUICK else 3000)
        found.append(recovery(adata, *by_omica(adata)))
        if at < WITH_CNMF:
            theirs = recovery(adata, *consensus_nmf(adata, 11, 4 if QUICK else 20))
            yield [f"strength {strength}", *shown(found[-1]), *shown(theirs)]
    yield [f"mean of {len(found)} draws of all strengths", *shown(np.mean(found, axis=0)), "–", "–", "–"]


def real_cells():
    def shown(name, figures):
        *scores, own, theirs = figures
        return [
            name,
            *(f"{score:.3f}" for score in scores),
            duration(own),
            duration(theirs),
            f"{theirs / own:.0f}×",
        ]

    every = []
    for name, k in list(CNMF_K.items())[-1 if QUICK else 0 :]:
        adata = raw(name)
        runs = by_omica(adata), by_omica(adata, k), consensus_nmf(adata, k, 4 if QUICK else 20)
        labels = adata.obs[CORPUS["cells"][name][0]]
        every.append([*(label_score(usages, labels, False) for _, usages, _ in runs), runs[0][0], runs[2][0]])
        yield shown(f"`{name}`, k = {k}", every[-1])
    yield shown("**mean**", np.mean(every, axis=0))


if __name__ == "__main__":
    # The first fit compiles or loads the kernels, which should not count as time.
    with_usage(from_tests("programs").programs(n=300))
    header = ["Data", "omica", "omica at cNMF's k", "cNMF", "omica's time", "cNMF's time", "Ratio"]
    publish("quality.md", "cells", table(header, real_cells()))
    header = ["Draw", "omica: r", "precision", "time", "cNMF: r", "precision", "time"]
    publish("quality.md", "planted", table(header, simulation()))
    publish("quality.md", "machine", machine("cnmf", "pybanksy", "mofapy2"))
