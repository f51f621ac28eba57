"""Fits from disk and on a cluster, against scanpy's Dask PCA and scikit-learn. Rewrites speed.md."""

import os
import signal
import tempfile
from pathlib import Path

import anndata as ad
import h5py
import zarr
from common import duration, in_fresh_process, matched, publish, recipe, simulated, table, watched

import omica

GENES, K, COMPARED = 2000, 50, 20_000
SIZES = (200_000, 1_000_000, 2_000_000)


def _write(path, n):
    adata = simulated(n, GENES, K)
    adata.uns["truth"] = adata.obsm.pop("true_sources")[:COMPARED]
    adata.write_h5ad(path)
    # Or the system would still be writing the file while it is timed.
    os.sync()


def _lazy(path):
    with h5py.File(path) as file:
        return ad.AnnData(ad.experimental.read_elem_lazy(file["X"], chunks=(20_000, -1)))


def _from_disk(path, way):
    def opened(path):
        return ad.read_h5ad(path, backed="r") if way == "backed" else _lazy(path)

    def work(adata):
        if way == "recipe":
            return recipe(adata, K, svd_solver="covariance_eigh")[1]
        omica.tl.ica(adata)
        return adata.obsm["X_ica"]

    # Compiling, importing and opening the file are not timed.
    work(opened(path.with_name("30000.h5ad")))
    adata = opened(path)
    seconds, _, peak, sources = watched(lambda: work(adata))
    with h5py.File(path) as file:
        return seconds, peak, matched(file["uns/truth"][:], sources[:COMPARED]).mean()


def _die_once(block, marker, block_id):
    if block_id[0] == 5 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return block


def _on_cluster(path):
    """The client's time and peak memory without the cell names, and the sources that the workers wrote."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        adata, store = _lazy(path), path.with_suffix(".zarr")
        adata.X = adata.X.map_blocks(_die_once, str(path.with_suffix(".killed")), meta=adata.X._meta)

        def work():
            omica.tl.ica(adata, lazy=True)
            omica.tl.usage(adata)
            for slot in ("X_ica", "X_ica_usage"):
                adata.obsm[slot].rechunk({0: 20_000}).to_zarr(store / slot)

        seconds, _, peak, _ = watched(work)
    assert path.with_suffix(".killed").exists()
    reliable = (omica.get.components(adata)["verdict"] == "reliable").to_numpy()
    return (
        seconds,
        peak - adata.obs_names.memory_usage(deep=True),
        zarr.open(store / "X_ica")[:COMPARED][:, reliable],
    )


def _in_memory(path):
    return omica.tl.ica(ad.read_h5ad(path), copy=True).obsm["X_ica"][:COMPARED]


def main():
    ways = {"omica, backed": "backed", "scanpy's Dask PCA, then scikit-learn": "recipe"}
    runs, cluster, backed = [], [], {}
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(_write, Path(folder) / "30000.h5ad", 30_000)
        for n in SIZES:
            in_fresh_process(_write, path := Path(folder) / f"{n}.h5ad", n)
            for name, way in ways.items():
                if way == "backed" or n == SIZES[1]:
                    seconds, peak, quality = in_fresh_process(_from_disk, path, way)
                    backed.setdefault(n, seconds)
                    slower = f"{seconds / backed[n]:.1f}×"
                    runs.append(
                        [f"{n:,}", name, duration(seconds), slower, f"{peak / 1e9:.2f} GB", f"{quality:.3f}"]
                    )
                    print(runs[-1], flush=True)
            if n != SIZES[1]:
                seconds, peak, sources = in_fresh_process(_on_cluster, path)
                same = matched(sources, in_fresh_process(_in_memory, path)).min()
                cluster.append([f"{n:,}", duration(seconds), f"{peak / 1e9:.2f} GB", f"{same:.4f}"])
                print(cluster[-1], flush=True)
            path.unlink()
    publish("speed.md", "runs", table(["Cells", "Way", "Time", "Against omica", "Peak memory", "r"], runs))
    header = ["Cells", "Time", "The client's peak, less the cell names", "Lowest r with the fit in memory"]
    publish("speed.md", "cluster", table(header, cluster))


if __name__ == "__main__":
    main()
