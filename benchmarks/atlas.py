"""Fits from disk, against scanpy's Dask PCA and scikit-learn. Rewrites the figures in docs/atlas.md."""

import tempfile
from pathlib import Path

import anndata as ad
import h5py
from common import duration, in_fresh_process, machine, matched, publish, recipe, simulated, table, watched

import omica

GENES, K = 2000, 50


def _write(path, n):
    adata = simulated(n, GENES, K)
    adata.uns["truth"] = adata.obsm.pop("true_sources")[:20_000]
    adata.write_h5ad(path)


def _lazy(path):
    with h5py.File(path) as file:
        return ad.AnnData(ad.experimental.read_elem_lazy(file["X"], chunks=(20_000, -1)))


def _measure(path, way, n_runs):
    def work(path):
        adata = ad.read_h5ad(path, backed="r") if way == "backed" else _lazy(path)
        if way == "recipe":
            return recipe(adata, K, svd_solver="covariance_eigh")[1]
        omica.tl.ica(adata, K, n_runs=n_runs)
        return adata.obsm["X_ica"]

    # Compiling and importing are not timed.
    work(path.with_name("5000.h5ad"))
    seconds, _, peak, sources = watched(lambda: work(path))
    with h5py.File(path) as file:
        return seconds, peak, matched(file["uns/truth"][:], sources[:20_000]).mean()


def main():
    ways = {
        "omica, backed, one run": ("backed", 1),
        "omica, backed, 10 runs": ("backed", 10),
        "omica, Dask, one run": ("dask", 1),
        "scanpy's Dask PCA, then scikit-learn": ("recipe", 1),
    }
    sizes, found = (100_000, 1_000_000, 2_000_000), {}
    with tempfile.TemporaryDirectory() as folder:
        for n in (5000, *sizes):
            in_fresh_process(_write, path := Path(folder) / f"{n}.h5ad", n)
            for name, way in ways.items() if n in sizes else []:
                if n < sizes[-1] or way[0] == "backed":
                    found[n, name] = in_fresh_process(_measure, path, *way)
                    print(n, name, found[n, name], flush=True)
    peer, rows = list(ways)[-1], []
    for (n, name), (seconds, peak, quality) in found.items():
        ratio = f"{found[n, peer][0] / seconds:.1f}×" if (n, peer) in found else ""
        growth = f"{seconds / found[sizes[0], name][0]:.1f}×"
        rows.append(
            [f"{n:,}", name, duration(seconds), growth, ratio, f"{peak / 1e9:.2f} GB", f"{quality:.3f}"]
        )
    header = ["Cells", "Way", "Time", "Against 100,000", "Speed against the peer", "Peak memory", "r"]
    publish("atlas.md", "runs", table(header, rows))

    # A line through the first two sizes, checked on the third.
    def predicted(n, name, measure):
        low, high = (found[size, name][measure] for size in sizes[:2])
        return low + (high - low) * (n - sizes[0]) / (sizes[1] - sizes[0])

    one, ten = list(ways)[:2]
    rows = [
        [
            f"{n:,}, predicted",
            duration(predicted(n, one, 0)),
            duration(predicted(n, ten, 0)),
            f"{predicted(n, ten, 1) / 1e9:.1f} GB",
        ]
        for n in (sizes[-1], 10**7, 10**8)
    ]
    last = [found[sizes[-1], name] for name in (one, ten)]
    rows.insert(
        1,
        [
            f"{sizes[-1]:,}, measured",
            duration(last[0][0]),
            duration(last[1][0]),
            f"{last[1][1] / 1e9:.1f} GB",
        ],
    )
    publish("atlas.md", "model", table(["Cells", "One run", "10 runs", "Peak memory"], rows))
    publish("atlas.md", "machine", machine("anndata", "dask"))


if __name__ == "__main__":
    main()
