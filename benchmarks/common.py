"""Data, timing and reporting that the benchmarks share."""

import functools
import logging
import multiprocessing
import os
import platform
import re
import runpy
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import anndata as ad
import numpy as np
import psutil
from joblib import Parallel, cpu_count, delayed
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from threadpoolctl import threadpool_info

import omica

HERE = Path(__file__).parent
#: A small run, which shows that a script works and leaves the pages alone.
QUICK = "--quick" in sys.argv
logging.getLogger("omica").setLevel("ERROR")
warnings.simplefilter("ignore")


def simulated(n_obs, n_vars, n_sources, random_state=0):
    adata = omica.datasets.sparse_counts(n_obs, n_vars, n_sources, random_state=random_state)
    np.log1p(adata.X.data, out=adata.X.data)
    return adata


def from_tests(name):
    """A module of simulations that the tests use too. By path, since a benchmark may have the same name."""
    return SimpleNamespace(**runpy.run_path(str(HERE.parent / "tests" / f"{name}.py")))


def data_file(name):
    if "OMICA_DATA" not in os.environ:
        raise SystemExit("Set OMICA_DATA to the folder with the real datasets; see benchmarks/README.md.")
    return Path(os.environ["OMICA_DATA"]) / name


def raw(name):
    """The values as published, without the cells that have no type."""
    adata = ad.read_h5ad(data_file(f"{name}.h5ad"))
    return adata[adata.obs["cell_type"].notna()].copy() if "cell_type" in adata.obs else adata


@functools.cache
def _real(name, subset):
    adata = raw(name)
    if "cell_type" not in adata.obs:
        return adata
    import scanpy as sc

    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=subset)
    return adata


def real(name, subset=True):
    """Cells are normalised and logged. With `subset`, only their variable genes are kept."""
    return _real(name, subset).copy()


def ours(data, k=None, **options):
    return omica.tl.ica(data if isinstance(data, ad.AnnData) else ad.AnnData(data), k, copy=True, **options)


def auroc(group, sources, either_sign=False):
    """The AUROC of each column, from its ranks."""
    group = np.asarray(group, bool)
    inside, outside = group.sum(), (~group).sum()
    area = (rankdata(sources, axis=0)[group].mean(axis=0) - (inside + 1) / 2) / outside
    return np.maximum(area, 1 - area) if either_sign else area


def closest(these, others):
    """|r| of each column with the closest of the other columns."""
    return np.abs(np.corrcoef(these.T, others.T)[: these.shape[1], these.shape[1] :]).max(axis=1)


def each(function, cases):
    """`function(*case)` for each case, in one process per core. Small fits gain little from threads."""
    return Parallel(1 if QUICK else -1)(delayed(function)(*case) for case in cases)


def share(hits):
    hits = np.asarray(hits, bool)
    return f"{hits.sum():,} of {len(hits):,} ({hits.mean():.1%})" if len(hits) else "none"


def matched(truth, found):
    """|r| of each true column with its own found column, or 0 where it has none."""
    truth, found = np.asarray(truth[:50_000], float), np.asarray(found[:50_000], float)
    # A program without usage is constant.
    r = np.nan_to_num(np.abs(np.corrcoef(truth.T, found.T)[: truth.shape[1], truth.shape[1] :]))
    rows, columns = linear_sum_assignment(r, maximize=True)
    return np.bincount(rows, r[rows, columns], truth.shape[1])


def recipe(adata, k, n_runs=1, max_iter=200, **pca_options):
    """scanpy's PCA, then scikit-learn's FastICA: each run's fitted model, and the last one's sources."""
    import scanpy as sc
    from sklearn.decomposition import FastICA

    sc.pp.pca(adata, k, **pca_options)
    scores = np.asarray(adata.obsm.pop("X_pca"), np.float32)
    # The scores are uncorrelated, so scaling whitens them and spares FastICA an SVD.
    scores = (scores - scores.mean(axis=0, dtype=float).astype(np.float32)) / np.sqrt(
        adata.uns["pca"]["variance"], dtype=np.float32
    )
    models = [
        FastICA(whiten=False, max_iter=max_iter, random_state=seed).fit(scores) for seed in range(n_runs)
    ]
    return models, models[-1].transform(scores)


def timed(work, repeats=5, budget=15):
    """The shortest time and the last result. Repeats stop once they have used `budget` seconds."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def watched(work):
    """The time, the memory in use before and at the peak (bytes), and the result."""
    process, done = psutil.Process(), threading.Event()
    levels = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            levels.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        seconds, result = timed(work, 1)
    finally:
        done.set()
        watcher.join()
    return seconds, levels[0], max(levels), result


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def duration(seconds):
    return (
        f"{seconds * 1e3:.2g} ms"
        if seconds < 0.095
        else f"{seconds:.2f} s"
        if seconds < 10
        else f"{seconds:.0f} s"
    )


def machine(*peers):
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    names = ("numpy", "numba", "scanpy", "scikit-learn", *peers)
    return (
        f"{cpu_count()} cores of {named[1] if named else platform.processor()} "
        f"(OpenBLAS kernels: {', '.join(kernels)}), {psutil.virtual_memory().total / 1e9:.0f} GB; "
        f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in names)}."
    )


def table(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def publish(page, name, text):
    """Print the text, and put it between the page's markers of that name."""
    print(text, end="\n\n", flush=True)
    if QUICK:
        return
    path, start, end = HERE / page, f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, _, rest = path.read_text(encoding="utf-8").partition(start)
    path.write_text(f"{before}{start}{text}\n{rest[rest.index(end) :]}", encoding="utf-8")
