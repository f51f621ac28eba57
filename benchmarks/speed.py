"""omica against its peers, in one run and on the same threads. Rewrites the figures in speed.md."""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
import peers
from common import (
    HERE,
    duration,
    in_fresh_process,
    machine,
    matched,
    publish,
    raw,
    real,
    recipe,
    simulated,
    table,
    timed,
    watched,
)
from joblib import cpu_count
from sklearn.decomposition import PCA, FastICA

import omica
from omica._ica.contrasts import BuiltinContrast
from omica._ica.orthogonal import symmetric_orthogonalize
from omica._ica.passes import make_pass
from omica._matrix import as_matrix
from omica._workers import start_workers


class Race(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float
    our_quality: str
    their_quality: str


def fitted(adata, *arguments, **options):
    omica.tl.ica(adata, *arguments, **options)
    return adata.obsm["X_ica"]


def on_planted(work, adata, ours, contenders):
    """Each contender is a list of (seconds, sources) under its settings, of which the fastest counts."""

    def quality(sources):
        return f"r = {matched(adata.obsm['true_sources'], sources).mean():.3f}"

    for peer, results in contenders.items():
        if results := [result for result in results if result is not None]:
            seconds, sources = min(results, key=lambda result: result[0])
            yield Race(work, peer, ours[0], seconds, quality(ours[1]), quality(sources))


def recipes(adata, k, solvers):
    return [timed(lambda solver=solver: recipe(adata, k, svd_solver=solver)[1], 2, 4) for solver in solvers]


def large_data():
    adata = simulated(100_000, 2000, 30)
    best = {"the recipe": recipes(adata, 30, ["arpack", "covariance_eigh"])}
    ours = timed(lambda: fitted(adata, 30, n_runs=1))
    yield from on_planted("one run, 100,000 × 2,000 sparse, k = 30", adata, ours, best)
    yield from on_planted("the default call, same data", adata, timed(lambda: fitted(adata)), best)

    adata = simulated(100_000, 2000, 50)
    best = {"the recipe, k = 50": recipes(adata, 50, ["arpack"])}
    yield from on_planted("the default call, 50 programs", adata, timed(lambda: fitted(adata), 3), best)

    adata = simulated(500_000, 2000, 30)
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "cells.h5ad")
        backed = ad.read_h5ad(path, backed="r")
        ours, in_memory = (timed(lambda data=data: fitted(data), 3) for data in (backed, adata))
    yield from on_planted(
        "the default call, 500,000 cells backed", adata, ours, {"omica in memory": [in_memory]}
    )


def from_raw_counts():
    import scanpy as sc

    counts = omica.datasets.sparse_counts(100_000, 20_000, 30)

    def with_scanpy():
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        sc.pp.highly_variable_genes(adata, n_top_genes=2000)
        return recipe(adata, 30, svd_solver="arpack")[1]

    ours, theirs = timed(lambda: fitted(counts), 3), []
    for _ in range(2):
        adata = ad.AnnData(counts.X.copy())
        theirs.append(timed(with_scanpy, 1))
    work = "the default call, raw counts, 100,000 × 20,000"
    yield from on_planted(work, counts, ours, {"scanpy's preparation, then the recipe": theirs})


def against_nmf():
    from sklearn.decomposition import NMF

    def with_usage(adata):
        omica.tl.ica(adata)
        omica.tl.usage(adata)
        return adata.obsm["X_ica_usage"]

    for n in (3000, 100_000):
        adata = omica.datasets.sparse_counts(n, 2000, 30)
        model = NMF(30, init="nndsvda", solver="cd", random_state=0)
        theirs = timed(lambda model=model, adata=adata: model.fit_transform(adata.X), 1)
        ours = timed(lambda adata=adata: with_usage(adata), 2)
        yield from on_planted(
            f"`tl.ica` and `tl.usage`, {n:,} × 2,000", adata, ours, {"scikit-learn's NMF, k = 30": [theirs]}
        )


def later_steps():
    """Each against the default fit of the same data."""
    cells, tissue = (
        omica.datasets.sparse_counts(100_000, 2000, 30),
        omica.datasets.tissue_sections(10, 100_000),
    )
    rows = []
    for name, adata, step in [
        ("`tl.usage`, 100,000 × 2,000", cells, omica.tl.usage),
        (
            "`tl.spatial`, 1,000,000 cells in 10 sections",
            tissue,
            functools.partial(omica.tl.spatial, library_key="section"),
        ),
    ]:
        fit = timed(functools.partial(fitted, adata), 2)[0]
        seconds, before, peak, _ = watched(functools.partial(step, adata))
        rows.append([name, duration(seconds), f"{seconds / fit:.1f}", f"{(peak - before) / 1e6:,.0f} MB"])
    return table(["Step", "Time", "Times the fit", "Added at the peak"], rows)


def against_r():
    adata = simulated(10_000, 1000, 10)
    adata.X = adata.X.toarray().astype(np.float64)
    in_r = {"R's fastICA": [peers.r_fastica(adata.X, 10, method) for method in "CR"]}
    ours = timed(lambda: omica.fastica(adata.X, 10).S)
    yield from on_planted("one run, 10,000 × 1,000 dense, k = 10", adata, ours, in_r)


def one_step():
    n, k, steps = 100_000, 50, 20
    z = np.random.default_rng(0).standard_normal((n, k), np.float32)
    square, w = np.ones((3000, 3000), np.float32), np.eye(k)
    rate = 2 * 3000**3 / timed(lambda: square @ square, 10)[0]
    model = FastICA(whiten=False, max_iter=steps, tol=0, w_init=w.astype(np.float32))
    theirs = timed(lambda: model.fit(z))[0] / steps
    with start_workers(None) as workers:
        data = make_pass(z, BuiltinContrast("logcosh"), z.dtype, workers)

        def step():
            means = data(w)
            return symmetric_orthogonalize(means.weighted - means.slope[:, None] * w)

        ours = timed(step, 500)[0]
    shares = (
        f"{4 * n * k * k / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s" for seconds in (ours, theirs)
    )
    yield Race("one step, 100,000 × 50, float32", "scikit-learn", ours, theirs, *shares)


def many_runs(max_iter):
    cells = real("kang_ifnb")
    ours = timed(lambda: fitted(cells, 30, independent="obs", scale=False))[0]
    theirs, (models, _) = timed(lambda: recipe(cells, 30, 10, max_iter=max_iter), 3)
    converged = cells.uns["ica"]["n_runs_converged"], sum(model.n_iter_ < model.max_iter for model in models)
    work, peer = "10 runs across cells, kang_ifnb, k = 30", f"the recipe, up to {max_iter:,} iterations"
    yield Race(work, peer, ours, theirs, *(f"{n} converged" for n in converged))


def threads():
    cases = {
        "100,000 × 2,000 sparse": simulated(100_000, 2000, 30),
        "raw counts, 100,000 × 20,000": omica.datasets.sparse_counts(100_000, 20_000, 30),
        "kang_ifnb": raw("kang_ifnb"),
        "precise_ecoli": raw("precise_ecoli"),
    }
    rows = []
    for name, adata in cases.items():
        # In turn, so that a drift of the machine's speed falls on both alike.
        rounds = [
            [timed(functools.partial(fitted, adata, n_jobs=n_jobs), 1)[0] for n_jobs in (1, 2)]
            for _ in range(5)
        ]
        one, two = np.min(rounds, axis=0)
        rows.append([name, duration(one), duration(two), f"{one / two:.1f}×"])
    return table(["The default call", "One thread", "Two threads", "Gain"], rows)


def compendium():
    from robustica import RobustICA

    ecoli = real("precise_ecoli")

    def found(signatures):
        return f"{(matched(ecoli.varm['M_published'], signatures) > 0.8).sum()} iModulons"

    genes = np.ascontiguousarray((ecoli.X - ecoli.X.mean(axis=0)).T, np.float32)
    ours = timed(lambda: fitted(ecoli), 2, 6)[0]
    robust = RobustICA(200, robust_runs=20, n_jobs=cpu_count(), random_state=0, verbose=False)
    for peer, result in {
        "robustica": timed(lambda: robust.fit_transform(genes)[0], 1),
        "stabilized-ica": peers.stabilized_ica(genes.T, 200, 20, cpu_count()),
    }.items():
        if result is not None:
            yield Race(
                "the default call, precise_ecoli",
                f"{peer}, 20 runs, k = 200",
                ours,
                result[0],
                found(ecoli.varm["ICs"]),
                found(result[1]),
            )


def gradient_norm(sources):
    """Picard-O's measure: the largest entry of the skew part of the relative gradient."""
    y = np.asarray(sources, float)
    moments = np.tanh(y).T @ y / len(y)
    moments *= np.sign((1 - np.tanh(y) ** 2).mean(axis=0) - np.diag(moments))[:, None]
    return np.abs(moments - moments.T).max() / 2


def against_picard(name, k, seeds=range(5)):
    from picard import picard

    z = PCA(k, whiten=True, random_state=0).fit_transform(real(name).X.toarray())
    ours, fits = timed(lambda: [omica.fastica(z, k, tol=1e-8, random_state=seed).S for seed in seeds], 3)
    goals = list(map(gradient_norm, fits))

    def attempt(dtype, warm_up):
        values = np.ascontiguousarray(z.T, dtype)
        run = functools.partial(picard, values, ortho=True, whiten=False, max_iter=5000, fastica_it=warm_up)
        seconds, found = timed(lambda: [run(tol=goals[seed], random_state=seed)[2].T for seed in seeds], 2, 3)
        norm = np.median(list(map(gradient_norm, found)))
        return norm > 2 * np.median(goals), seconds, norm

    _, theirs, norm = min(
        attempt(dtype, warm_up) for dtype in (np.float32, np.float64) for warm_up in (None, 10)
    )
    norms = f"gradient {np.median(goals):.0e}", f"gradient {norm:.0e}"
    return Race(
        f"to the same gradient, {name}, k = {k}",
        "python-picard",
        ours / len(seeds),
        theirs / len(seeds),
        *norms,
    )


def _measure_fit(path, batches):
    adata = ad.read_h5ad(path)
    adata.obs["batch"] = pd.Categorical(np.arange(adata.n_obs) % max(batches, 1))
    options = {"batch_key": "batch" if batches else None, "mask_var": None}
    fitted(adata[:30_000].copy(), **options)
    seconds, before, peak, _ = watched(lambda: fitted(adata, **options))
    return adata.X.data.nbytes + adata.X.indices.nbytes, peak - before, seconds


def growth():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for n, p, batches in [
            (10**5, 2000, 0),
            (10**6, 2000, 0),
            (10**5, 20_000, 0),
            (10**5, 2000, 4),
            (10**5, 2000, 40),
        ]:
            simulated(n, p, 30).write_h5ad(path := Path(folder) / "cells.h5ad")
            size, added, seconds = in_fresh_process(_measure_fit, path, batches)
            megabytes = (f"{amount / 1e6:,.0f} MB" for amount in (size, added))
            rows.append([f"{n:,} × {p:,}", batches or "none", *megabytes, duration(seconds)])
    return table(["Cells × genes", "Batches", "Input", "Added at the peak", "Time"], rows)


def limits():
    """The main sparse pass, XᵀX times 32 columns, against what this machine can read and multiply."""
    values, square = simulated(500_000, 2000, 30).X, np.ones((3000, 3000), np.float32)
    arithmetic = 2 * 3000**3 / timed(lambda: square @ square, 10)[0]
    with start_workers(None) as workers:
        matrix, panel = as_matrix(values, workers), np.ones((2000, 32), np.float32)
        seconds = timed(lambda: matrix.gram_product(np.zeros(2000), panel))[0]
        parts = [part for array in (values.data, values.indices) for part in np.array_split(array, 8)]
        reading = timed(lambda: workers.map(np.max, parts))[0]
    rows = [
        [
            "memory",
            f"{8 * values.nnz / seconds / 1e9:.1f} GB/s",
            f"{8 * values.nnz / reading / 1e9:.0f} GB/s",
            f"{reading / seconds:.0%}",
        ],
        [
            "arithmetic",
            f"{128 * values.nnz / seconds / 1e9:.0f} GFLOP/s",
            f"{arithmetic / 1e9:.0f} GFLOP/s",
            f"{128 * values.nnz / seconds / arithmetic:.0%}",
        ],
    ]
    return table(["Limit", "The pass", "The machine", "Share"], rows)


def start_up():
    def seconds(setup, work, **environment):
        code = f"import time; {setup}; t = time.perf_counter(); {work}; print(time.perf_counter() - t)"
        output = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, check=True, env=os.environ | environment
        )
        return float(output.stdout)

    small = "import omica; a = omica.datasets.three_processes()"
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (seconds(small, "omica.tl.ica(a)", NUMBA_CACHE_DIR=cache) for _ in range(4))
    rows = [
        ["the first default fit of 1,000 × 500, with importing and compiling", duration(cold)],
        ["the same in later processes", duration(min(warm))],
    ]
    return table(["Step", "Time"], rows)


def covariates():
    from scipy import stats

    rng, adata = np.random.default_rng(0), simulated(2000, 200, 5)
    fitted(adata, 50, n_runs=1)
    adata = adata[np.arange(1_000_000) % 2000, :1].copy()
    adata.obsm["X_ica"] = sources = rng.standard_normal((adata.n_obs, 50), np.float32)
    adata.obs["level"] = pd.Categorical(codes := rng.integers(30, size=adata.n_obs))
    ours, found = timed(lambda: omica.tl.correlate(adata, "level", sample_key=False), 2)
    theirs, test = timed(
        lambda: stats.mannwhitneyu(sources[codes == 0, 0].astype(float), sources[codes != 0, 0]), 3
    )
    pval = found.query("component == 'IC1' and level == '0'")["pval"].item()
    work = "tl.correlate, 1,000,000 × 50, 30 levels"
    yield Race(
        work, "SciPy, one test × 1,500", ours, 1500 * theirs, f"p = {pval:.5f}", f"p = {test.pvalue:.5f}"
    )


def plot(races):
    import matplotlib.pyplot as plt
    from matplotlib.ticker import StrMethodFormatter

    figure, ax = plt.subplots(figsize=(8.5, 0.3 * len(races) + 0.8), layout="constrained")
    ratios = np.array([race.theirs / race.ours for race in races])
    bars = ax.barh([f"{race.work} · {race.peer}" for race in races], ratios - 1, left=1, color="#0072B2")
    ax.bar_label(bars, [f" {ratio:.1f}×" for ratio in ratios], fontsize=8)
    room_for_labels = (min(1, ratios.min() / 2.5), 2.5 * ratios.max())
    ax.set(xscale="log", xlabel="times as fast as the peer", xlim=room_for_labels)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.invert_yaxis()
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE / "speed.png", dpi=110)


def publish_races(name, *parts):
    races = []
    for race in itertools.chain(*parts):
        print(race, flush=True)
        races.append(race)
    rows = [
        [
            race.work,
            race.peer,
            f"{duration(race.ours)}, {race.our_quality}",
            f"{duration(race.theirs)}, {race.their_quality}",
            f"**{race.theirs / race.ours:.1f}×**",
        ]
        for race in races
    ]
    publish("speed.md", name, table(["Work", "Peer", "omica", "The peer", "Ratio"], rows))
    return races


def default_call():
    plot(publish_races("races", large_data(), from_raw_counts(), many_runs(200), against_nmf(), compendium()))
    publish("speed.md", "machine", machine("robustica", "python-picard", "dask"))
    publish("speed.md", "threads", threads())
    publish("speed.md", "start", start_up())
    publish("speed.md", "steps", later_steps())


def solver():
    picards = itertools.starmap(against_picard, itertools.product(("kang_ifnb",), (20, 50)))
    publish_races("solver", against_r(), one_step(), many_runs(1000), picards, covariates())
    publish("speed.md", "growth", growth())
    publish("speed.md", "limits", limits())


if __name__ == "__main__":
    parts = {"default": default_call, "solver": solver}
    for part in sys.argv[1:] or parts:
        parts[part]()
