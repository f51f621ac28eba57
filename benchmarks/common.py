"""Data, timing and reporting that the benchmarks share."""

import functools
import logging
import multiprocessing
import os
import platform
import re
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import anndata as ad
import numpy as np
import psutil
from joblib import cpu_count
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_info

import omica

DOCS = Path(__file__).parents[1] / "docs"
logging.getLogger("omica").setLevel("ERROR")
warnings.simplefilter("ignore")


def simulated(n_obs, n_vars, n_sources, random_state=0):
    adata = omica.datasets.sparse_counts(n_obs, n_vars, n_sources, random_state=random_state)
    np.log1p(adata.X.data, out=adata.X.data)
    return adata


@functools.cache
def _real(name):
    if "OMICA_DATA" not in os.environ:
        raise SystemExit("Set OMICA_DATA to the folder with the real datasets; see benchmarks/README.md.")
    adata = ad.read_h5ad(Path(os.environ["OMICA_DATA"]) / f"{name}.h5ad")
    if "cell_type" not in adata.obs:
        return adata
    import scanpy as sc

    adata = adata[adata.obs["cell_type"].notna()].copy()
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    return adata


def real(name):
    return _real(name).copy()


def matched(truth, found):
    """|r| of each true column with its own found column, or 0 where it has none."""
    truth, found = np.asarray(truth[:50_000], float), np.asarray(found[:50_000], float)
    r = np.abs(np.corrcoef(truth.T, found.T)[: truth.shape[1], truth.shape[1] :])
    rows, columns = linear_sum_assignment(r, maximize=True)
    return np.bincount(rows, r[rows, columns], truth.shape[1])


def recipe(adata, k, n_runs=1, **pca_options):
    """scanpy's PCA, then scikit-learn's FastICA: each run's fitted model, and the last one's sources."""
    import scanpy as sc
    from sklearn.decomposition import FastICA

    sc.pp.pca(adata, k, **pca_options)
    scores = np.asarray(adata.obsm.pop("X_pca"), np.float32)
    # The scores are uncorrelated, so scaling whitens them and spares FastICA an SVD.
    scores = (scores - scores.mean(axis=0, dtype=float).astype(np.float32)) / np.sqrt(
        adata.uns["pca"]["variance"], dtype=np.float32
    )
    models = [FastICA(whiten=False, random_state=seed).fit(scores) for seed in range(n_runs)]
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
        if seconds < 0.1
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
    path, start, end = DOCS / page, f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, _, rest = path.read_text(encoding="utf-8").partition(start)
    path.write_text(f"{before}{start}{text}\n{rest[rest.index(end) :]}", encoding="utf-8")
