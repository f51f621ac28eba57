"""Programs in a cohort from another platform, and their preservation. Writes quality.md."""

import functools

import numpy as np
from common import QUICK, auroc, ours, publish, raw, share, table

import omica

#: The reference, the new cohort, and the column of the new cohort's labels.
PAIRS = [
    ("crc_nanostring", "crc_tcga_counts", "cms"),
    ("crc_tcga_counts", "crc_nanostring", "CMS.class"),
    ("crc_gse17538_array", "crc_tcga_counts", "cms"),
    ("crc_gse17538_array", "crc_nanostring", "CMS.class"),
    ("crc_tcga_counts", "crc_gse17538_array", None),
    ("expo_breast", "nki_breast", "er"),
    ("nki_breast", "expo_breast", "er"),
]
N_SHUFFLES = 2 if QUICK else 20


@functools.cache
def cohort(name):
    adata = raw(name)
    return adata[adata.obs["Type"] == "Primary"].copy() if name == "crc_nanostring" else adata


@functools.cache
def fit(name):
    return ours(cohort(name))


def projected(adata, reference, standardize=True):
    return omica.tl.project(adata, fit(reference), gene_symbols="symbol", standardize=standardize, copy=True)


def best_auroc(adata, column):
    """The mean over the labels of the AUROC of the best component, in either direction."""
    known = adata[adata.obs[column].notna()]
    labels = known.obs[column]
    return np.mean([auroc(labels == label, known.obsm["X_ica"], True).max() for label in labels.unique()])


def is_preserved(adata):
    needed = omica.get.settings(adata)["needed"]["preservation"]
    return omica.get.components(adata)["preservation"] >= needed


def shuffled(adata, seed):
    adata = adata.copy()
    adata.var = adata.var.iloc[np.random.default_rng(seed).permutation(adata.n_vars)]
    return adata


def is_refused(adata, reference):
    try:
        projected(adata, reference, standardize=False)
    except ValueError as error:
        return "standardize=True" in str(error)
    return False


if __name__ == "__main__":
    rows, aurocs, all_real, all_by_chance = [], [], [], []
    for reference, name, column in PAIRS[: 1 if QUICK else None]:
        new = projected(cohort(name), reference)
        real = is_preserved(new)[omica.get.components(new, "reliable").index]
        by_chance = np.concatenate(
            [is_preserved(projected(shuffled(cohort(name), seed), reference)) for seed in range(N_SHUFFLES)]
        )
        all_real.extend(real)
        all_by_chance.extend(by_chance)
        scores = ["", ""]
        if column is not None:
            aurocs.append([best_auroc(new, column), best_auroc(fit(name), column)])
            scores = [f"{area:.3f}" for area in aurocs[-1]]
        n_genes = new.uns["ica"]["projection"]["n_shared_genes"]
        refused = "yes" if is_refused(cohort(name), reference) else "no"
        rows.append([f"`{reference}`", f"`{name}`", n_genes, refused, *scores, share(real), share(by_chance)])
    means = [f"{area:.3f}" for area in np.mean(aurocs, axis=0)]
    rows.append(["**mean, or all**", "", "", "", *means, share(all_real), share(all_by_chance)])
    header = ["Programs of", "New cohort", "Genes", "Refused by default", "AUROC", "AUROC of its own fit"]
    header += ["Reliable programs preserved", "Preserved with shuffled names"]
    publish("quality.md", "cohorts", table(header, rows))
