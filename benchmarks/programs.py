"""Gene programs, beside consensus NMF's. Rewrites the figures in docs/programs.md."""

from dataclasses import dataclass

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, auroc, data_file, duration, from_tests, machine, ours, publish, raw, table, timed
from peers import consensus_nmf
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score

import omica

DRAWS = [(0, 1), (2, 0.3), (1, 0)]
#: Above the number of labelled types, to leave cNMF room for states and batches.
CNMF_K = {"kang_ifnb": 20, "pbmc3k": 15, "mixology": 10}
ALONE = "–"


@dataclass
class Found:
    seconds: float
    usages: np.ndarray
    #: Genes × programs, by the score that the method ranks its own top genes by.
    scores: pd.DataFrame
    fit: ad.AnnData | None = None

    def most_in_top(self, genes):
        """The most of these genes that one program has in its top 20."""
        return max(self.scores[column].nlargest(20).index.isin(genes).sum() for column in self.scores)

    def auroc(self, group, either_sign=False):
        return auroc(group, self.usages, either_sign).max()

    @property
    def cost(self):
        return f"{duration(self.seconds)}, k = {self.usages.shape[1]}"


def by_omica(adata, k=None, **options):
    seconds, fit = timed(lambda: ours(adata, k, **options), 1)
    z = omica.get.top_genes(fit, n_genes=None).pivot(index="gene", columns="component", values="z")
    scores = z.reindex(index=adata.var_names, columns=omica.get.components(fit).index).fillna(0)
    return Found(seconds, fit.obsm["X_ica"], scores, fit)


def both(adata, k):
    return by_omica(adata), Found(*consensus_nmf(adata, k, 4 if QUICK else 20))


def cells(name):
    adata = raw(name)
    if not QUICK:
        return adata
    return adata[
        adata.obs.groupby(adata.obs.get("cell_type", adata.obs.get("cell_line"))).cumcount() < 15
    ].copy()


def paired(truth, found):
    """Each true column's own found column, and their r."""
    r = np.corrcoef(truth.T, found.T)[: truth.shape[1], truth.shape[1] :]
    rows, columns = linear_sum_assignment(r, maximize=True)
    return rows, columns, r[rows, columns]


def recovery(adata, found):
    """Means over the planted programs. One that has no component of its own counts as 0."""
    member = adata.varm["member"]
    rows, columns, r = paired(adata.obsm["usage"], found.usages)
    pairs = list(zip(member.T[rows], found.scores.columns[columns], strict=True))
    figures = [r, [average_precision_score(genes, found.scores[name]) for genes, name in pairs]]
    if found.fit is not None:
        up = omica.get.modules(found.fit, direction="up")
        modules = [
            (genes, adata.var_names.isin(up["gene"][up["component"] == name])) for genes, name in pairs
        ]
        figures.append([(genes & module).sum() / max(module.sum(), 1) for genes, module in modules])
        figures.append([(genes & module).sum() / genes.sum() for genes, module in modules])
    return np.sum(figures, axis=1) / member.shape[1]


def simulation():
    programs = from_tests("programs").programs
    draws = [programs(n=300)] if QUICK else [programs(*draw) for draw in DRAWS]
    runs = [both(adata, adata.obsm["usage"].shape[1]) for adata in draws]
    mine, theirs = (
        np.array([recovery(adata, run[method]) for adata, run in zip(draws, runs, strict=True)]).T
        for method in (0, 1)
    )

    def shown(values):
        return f"{values.mean():.3f} ({', '.join(f'{value:.2f}' for value in values)})"

    yield ["simulation: r with the planted usage", shown(mine[0]), shown(theirs[0])]
    yield ["… average precision of each program's genes", shown(mine[1]), shown(theirs[1])]
    yield ["… precision of the modules' up genes", shown(mine[2]), ALONE]
    yield ["… recall of the modules' up genes", shown(mine[3]), ALONE]
    yield ["… time", *("; ".join(found.cost for found in method) for method in zip(*runs, strict=True))]


def blood(name):
    adata = cells(name)
    pair, kind = both(adata, CNMF_K[name]), adata.obs["cell_type"]
    cycle = data_file("regev_lab_cell_cycle_genes.txt").read_text().split()

    def row(label, figure, form=".3f"):
        return [label, *(format(figure(found), form) for found in pair)]

    yield row(
        f"`{name}`: mean AUROC of {kind.nunique()} cell types",
        lambda found: np.mean([found.auroc(kind == one) for one in kind.unique()]),
    )
    if name == "kang_ifnb":
        for label, group in {
            "platelets": kind == "Mk",
            "pDC": kind == "pDC",
            "erythrocytes": kind == "Eryth",
            "stimulated cells": adata.obs["condition"] == "STIM",
        }.items():
            yield row(f"… AUROC of {label}", lambda found, group=group: found.auroc(group))
        markers = [line.split("\t")[2:] for line in data_file("pbmc_markers.gmt").read_text().splitlines()]
        yield row(
            f"… markers in one program's top 20, of {sum(map(len, markers))}",
            lambda found: sum(map(found.most_in_top, markers)),
            "d",
        )
    yield row("… cell-cycle genes in one program's top 20", lambda found: found.most_in_top(cycle), "d")
    yield [
        "… the same with `scale=True, n_comps=60`",
        by_omica(adata, 60, scale=True).most_in_top(cycle),
        ALONE,
    ]
    yield ["… time", *(found.cost for found in pair)]


def mixology():
    adata = cells("mixology")
    pair, line = both(adata, CNMF_K["mixology"]), adata.obs["cell_line"]

    def lowest(found):
        return min(found.auroc(line == one, either_sign=True) for one in line.unique())

    yield [
        "`mixology`: lowest AUROC of a cell line, either sign",
        *(f"{lowest(found):.3f}" for found in pair),
    ]
    sizes = [10] if QUICK else [10, 20, 30, 40, 50]
    yield [
        "… the lowest at `n_comps` of 10 to 50",
        f"{min(lowest(by_omica(adata, k)) for k in sizes):.3f}",
        ALONE,
    ]
    yield ["… time", *(found.cost for found in pair)]


def repeated(adata):
    return ad.concat([adata, adata], index_unique="-", merge="same")


def melanoma():
    adata = raw("skcm")
    for label, data, options in [
        ("`skcm`: the immune class, either sign", adata, {}),
        ("… with `scale=True`", adata, {"scale": True}),
        ("… with each sample twice", repeated(adata), {}),
    ][: 1 if QUICK else None]:
        found, known = by_omica(data, **options), data.obs["subtype"].notna().to_numpy()
        area = auroc(data.obs["subtype"][known] == "immune", found.usages[known], either_sign=True).max()
        yield [label, f"AUROC {area:.3f}", found.cost]


def imodulons():
    adata = raw("precise_ecoli")
    published = np.asarray(adata.varm["M_published"])
    member, n = np.abs(published) > np.asarray(adata.uns["imodulon_thresholds"]), published.shape[1]
    cases = {"`precise_ecoli`": adata} | ({} if QUICK else {"… with each sample twice": repeated(adata)})
    for label, data in cases.items():
        found = by_omica(data, 20 if QUICK else None)
        r = np.abs(np.corrcoef(published.T, found.fit.varm["ICs"].T)[:n, n:])
        modules, f1 = omica.get.modules(found.fit), []
        for row, column in zip(*linear_sum_assignment(r, maximize=True), strict=True):
            if r[row, column] > 0.8:
                genes = modules["gene"][modules["component"] == found.scores.columns[column]]
                module = adata.var_names.isin(genes)
                f1.append(2 * (module & member[:, row]).sum() / (module.sum() + member[:, row].sum()))
        yield [
            label,
            f"{len(f1)} of {n} iModulons; their modules have a mean F1 of {np.mean(f1):.2f}",
            found.cost,
        ]


def pathways():
    adata, rng = cells("kang_ifnb"), np.random.default_rng(0)
    lines = data_file("h.all.v7.0.symbols.gmt").read_text().splitlines()
    hallmark = {name.removeprefix("HALLMARK_"): genes for name, _, *genes in map(str.split, lines)}

    def hits(fit, sets):
        return omica.tl.enrich(fit, sets).query("pval_adj < 0.05")

    shuffled = ad.AnnData(sparse.csr_matrix(rng.permuted(adata.X.toarray(), axis=0)), var=adata.var[[]])
    yield ["hits with each gene shuffled over the cells", len(hits(ours(shuffled), hallmark))]
    fit = ours(adata)
    by_level = adata.var_names[np.argsort(np.asarray(adata.X.sum(axis=0)).ravel())].to_numpy()
    swap = {}
    for alike in np.array_split(by_level, len(by_level) // 100):
        swap.update(zip(alike, rng.permutation(alike), strict=True))
    swapped = {name: [swap[gene] for gene in genes if gene in swap] for name, genes in hallmark.items()}
    yield ["hits with the sets' genes swapped for genes of like expression", len(hits(fit, swapped))]
    found, names = hits(fit, hallmark), omica.get.components(fit).index
    yield ["hits with the true sets", len(found)]

    def sets_of(group):
        return found[found["component"] == names[auroc(group, fit.obsm["X_ica"]).argmax()]]["gene_set"]

    kind = adata.obs["cell_type"]
    yield [
        "top set of the stimulation's component",
        next(iter(sets_of(adata.obs["condition"] == "STIM")), "none"),
    ]
    yield ["top set of the erythrocytes' component", next(iter(sets_of(kind == "Eryth")), "none")]
    yield ["interferon hits of the B cells' component", sets_of(kind == "B").str.contains("INTERFERON").sum()]


if __name__ == "__main__":
    # The first fit compiles or loads the kernels, which should not count as time.
    ours(from_tests("programs").programs(n=300))
    rows = [*simulation(), *blood("kang_ifnb"), *([] if QUICK else blood("pbmc3k")), *mixology()]
    publish("programs.md", "cells", table(["Data", "omica", "cNMF"], rows))
    publish("programs.md", "bulk", table(["Data", "omica", "Time"], [*melanoma(), *imodulons()]))
    publish("programs.md", "pathways", table(["Hallmark on `kang_ifnb`", "omica"], pathways()))
    publish("programs.md", "machine", machine("cnmf"))
