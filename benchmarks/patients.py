"""Programs that recur across simulated tumours, beside mpnmf. Writes quality.md and speed.md."""

import contextlib
import io
import tempfile
import time
import tracemalloc

import mpnmf
import numpy as np
import scanpy as sc
from common import QUICK, duration, machine, ours, publish, share, table

import omica

SEEDS = range(100, 101 if QUICK else 110)
#: mpnmf takes half a minute for each cohort.
PEER_SEEDS = SEEDS[:3]
#: Patients, and the cells of each.
COHORT = (12, 250)
ATLAS = (20, 2500) if QUICK else (200, 2500)
N_GENES = 50


def cpu_time(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def with_recurrence(adata):
    fit = ours(adata, batch_key="patient")
    omica.tl.recurrence(fit, "patient")
    return fit


def calls_and_truth(fit):
    """Planted programs × patients. Each program is judged by the component that follows it best."""
    truth = fit.uns["carriers"]
    r = np.corrcoef(fit.obsm["true_sources"].T, fit.obsm["X_ica"].T)[: len(truth), len(truth) :]
    best = omica.get.components(fit).index[np.abs(r).argmax(axis=1)]
    found = omica.get.recurrence(fit).astype({"component": str, "present": float})
    calls = found.pivot(index="component", columns="sample", values="present").loc[best, truth.columns]
    return calls.to_numpy(), truth.to_numpy()


def carriers(cells):
    cohorts = (omica.datasets.tumours(COHORT[0], cells, random_state=seed) for seed in SEEDS)
    calls, truth = np.concatenate([calls_and_truth(with_recurrence(adata)) for adata in cohorts], axis=1)
    return [cells, share((calls == truth).ravel()), *(found.sum() for found in mistakes(calls, truth))]


def mistakes(calls, truth):
    return np.isnan(calls), (calls == 1) & (truth == 0), (calls == 0) & (truth == 1)


def our_gene_lists(adata):
    """Of the programs that are present in several patients, which is what mpnmf reports."""
    fit = with_recurrence(adata)
    recurring = omica.get.components(fit).query("present_in > 1").index
    genes = omica.get.top_genes(fit, recurring, N_GENES)
    return list(genes.groupby("component", observed=True)["gene"].agg(list))


def mpnmf_gene_lists(adata, mode):
    """With the ranks 4 to 9 of Gavish et al., and otherwise its defaults."""
    adata = adata.copy()
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    patients = adata.obs["patient"].unique()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        runs = mpnmf.run(adata, range(4, 10), "patient", patients, mode=mode, savepath=folder)
        programs = mpnmf.cluster(mpnmf.refine(runs, savepath=folder), savepath=folder)
    return [list(genes) for _, genes in programs.items()]


def precisions(adata, gene_lists):
    """For each program of several patients, the share of its best list's genes that are its own."""
    carried = adata.uns["carriers"].sum(axis=1)
    program_of = adata.var["program"]
    return [
        max([(program_of[genes] == program).mean() for genes in gene_lists], default=0)
        for program in carried.index[carried > 1]
    ]


def genes_and_time(name, gene_lists):
    scores, times = [], []
    for seed in PEER_SEEDS:
        adata = omica.datasets.tumours(*COHORT, random_state=seed)
        seconds, lists = cpu_time(lambda adata=adata: gene_lists(adata))
        scores += precisions(adata, lists)
        times.append(seconds)
    found = np.array(scores)[np.array(scores) > 0.5]
    precision = f"{found.mean():.1%}" if len(found) else "–"
    return [name, f"{len(found)} of {len(scores)}", precision, duration(np.mean(times))]


def at_scale():
    adata = omica.datasets.tumours(*ATLAS)
    fit_time = cpu_time(lambda: omica.tl.ica(adata, batch_key="patient"))[0]
    own_time = cpu_time(lambda: omica.tl.recurrence(adata, "patient"))[0]
    tracemalloc.start()
    omica.tl.recurrence(adata, "patient")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = [f"{size / 1e6:,.0f} MB" for size in (peak, 4 * adata.n_obs * adata.n_vars)]
    times = [duration(fit_time), duration(own_time), f"{own_time / fit_time:.2f}"]
    return [f"{adata.n_obs:,} of {ATLAS[0]}", *times, *sizes]


if __name__ == "__main__":
    header = ["Cells of each patient", "Right", "Unknown", "Wrongly present", "Wrongly absent"]
    publish("quality.md", "carriers", table(header, [carriers(cells) for cells in (COHORT[1], 60)]))
    header = ["Cells and donors", "`tl.ica`", "`tl.recurrence`", "Ratio", "Its peak memory", "A dense copy"]
    publish("speed.md", "recurrence", table(header, [at_scale()]))
    rows = [
        genes_and_time("`tl.ica` and `tl.recurrence`", our_gene_lists),
        genes_and_time("mpnmf, variable genes", lambda adata: mpnmf_gene_lists(adata, "hvg")),
        genes_and_time("mpnmf, abundant genes", lambda adata: mpnmf_gene_lists(adata, "heg")),
    ]
    header = ["Method", "Shared programs found", "Their genes that are right", "CPU time"]
    publish("quality.md", "mpnmf", f"{table(header, rows)}\n\n{machine('mpnmf')}")
