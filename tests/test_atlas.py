import os
import signal
import statistics
import time
from collections import Counter
from pathlib import Path

import anndata as ad
import dask
import dask.array as da
import distributed
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.experimental import read_lazy
from helpers import OPENERS, STORAGE, blocks, dense, fit, planted, recovery, saved, snapshot, wide
from scipy import sparse

import omica
from omica._matrix import blocked, disk, sampling, standardized
from omica.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr")
COUNTS = np.maximum(3 * planted(900, 150, noise=2)[0] - 12, 0).astype(np.int16)
MASK = np.arange(150) % 7 > 0
ROWS, COLUMNS = (1, 0, 250, 37, 412, 0, 200), (60, 0, 1, 89)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(disk, "TILE_VALUES", 8000)


@pytest.fixture(scope="module")
def expected():
    adata = fit(COUNTS, 4, mask_var=MASK, scale=True, extend_signatures=True)
    omica.tl.remove_components(adata, 2)
    return adata


def test_every_storage_gives_the_result_in_memory(stored_as, expected):
    adata = stored_as(COUNTS)
    omica.tl.ica(adata, 4, mask_var=MASK, scale=True, extend_signatures=True)
    np.testing.assert_allclose(adata.obsm["X_ica"], expected.obsm["X_ica"], atol=1e-3)
    np.testing.assert_allclose(adata.varm["ICs"], expected.varm["ICs"], atol=1e-4)
    omica.tl.remove_components(adata, 2)
    assert isinstance(adata.layers["ica_removed"], da.Array) == isinstance(adata.X, da.Array)
    np.testing.assert_allclose(adata.layers["ica_removed"], expected.layers["ica_removed"], atol=0.01)
    omica.tl.project(adata, expected, key_added="projected")
    np.testing.assert_allclose(adata.obsm["projected"], expected.obsm["X_ica"], atol=1e-3)
    found, wanted = (omica.tl.correlate(data, ["90", "3"])["effect"] for data in (adata, expected.copy()))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("storage", ["dense", "csr"])
@pytest.mark.parametrize("route", ["gram", "too many genes", "columns"])
@pytest.mark.parametrize("change", ["none", "offset", "outlier"])
def test_the_routes_for_large_data(monkeypatch, storage, route, change):
    monkeypatch.setattr(disk, "TILE_VALUES", 200_000)
    values = planted(21_000, 200, noise=2)[0]
    values = values + 1e4 if change == "offset" else np.maximum(values - 5, 0)
    values[0] *= 1e5 if change == "outlier" else 1
    values, k = values.astype(np.float32), 4 + (change == "outlier")
    exact = fit(values, k, n_runs=1)
    monkeypatch.setattr(standardized, "SMALL", 0)
    monkeypatch.setattr(blocked, "SMALL", 0)
    monkeypatch.setattr(blocked, "GRAM_GENES", 10 if route == "too many genes" else 200)
    found = fit(blocks(values, (-1, 80) if route == "columns" else (4000, -1), STORAGE[storage]), k, n_runs=1)
    assert recovery(exact.obsm["X_ica"], found.obsm["X_ica"]).min() > 0.9999


@pytest.mark.parametrize("values", [planted(6000)[0], wide()[0]])
@pytest.mark.parametrize("n_comps", [None, 6])
def test_a_fit_reads_the_data_at_most_twice(values, n_comps):
    reads = Counter()

    def read(block, block_id):
        reads[block_id] += 1
        return block

    lazy = da.from_array(values, (len(values) // 10, -1)).map_blocks(read, meta=values[:0, :0])
    found, wanted = fit(lazy, n_comps), fit(values, n_comps)
    # A few blocks are read once more, for a first look at the values.
    assert set(reads.values()) <= {1, 2, 3} and (len(values) < 100 or sum(reads.values()) < 30)
    assert list(omica.get.components(found)["verdict"]) == list(omica.get.components(wanted)["verdict"])
    assert recovery(omica.get.sources(wanted, "reliable"), found.obsm["X_ica"]).min() > 0.9999


@pytest.mark.parametrize(("options", "besides"), [({}, 4), ({"extend_signatures": False}, 3)])
def test_a_file_of_counts_is_read_for_totals_moments_sources_and_other_genes(
    tmp_path, monkeypatch, options, besides
):
    monkeypatch.setattr(disk, "TILE_VALUES", 40_000)
    monkeypatch.setattr(sampling, "NESTED_ROWS", 5000)
    for module in (blocked, standardized):
        monkeypatch.setattr(module, "SMALL", 0)
    counts = omica.datasets.sparse_counts(6000, 500, 4, density=0.2)
    counts.write_h5ad(tmp_path / "counts.h5ad")
    backed = ad.read_h5ad(tmp_path / "counts.h5ad", backed="r")
    reads, steps = Counter(), []
    take, gram_product = disk._CsrRows.take, disk.DiskMatrix.gram_product
    monkeypatch.setattr(
        disk._CsrRows, "take", lambda self, rows: (reads.update([rows.start]), take(self, rows))[1]
    )
    monkeypatch.setattr(
        disk.DiskMatrix, "gram_product", lambda *given: (steps.append(1), gram_product(*given))[1]
    )
    omica.tl.ica(backed, n_top_genes=400, **options)
    # The first look at the values reads a few short runs of rows.
    assert statistics.mode(reads.values()) == besides + len(steps) and len(steps) <= 2
    omica.tl.ica(counts, n_top_genes=400, **options)
    assert recovery(omica.get.sources(counts, "reliable"), backed.obsm["X_ica"]).min() > 0.9999


@pytest.mark.parametrize(
    "dtypes", [("u4", "u4", "f4"), ("u8", "u8", "u2"), ("u2", "i8", "i4"), (">i4", ">i4", ">f4")]
)
def test_a_file_may_have_the_dtypes_of_another_program(tmp_path, expected, dtypes):
    ad.AnnData(sparse.csr_matrix(COUNTS)).write_h5ad(tmp_path / "other.h5ad")
    with h5py.File(tmp_path / "other.h5ad", "r+") as file:
        for name, dtype in zip(("indices", "indptr", "data"), dtypes, strict=True):
            file["X"][name] = file["X"].pop(name)[:].astype(dtype)
    backed = ad.read_h5ad(tmp_path / "other.h5ad", backed="r")
    omica.tl.ica(backed, 4, mask_var=MASK, scale=True)
    np.testing.assert_allclose(backed.obsm["X_ica"], expected.obsm["X_ica"], atol=1e-3)


def test_counts_that_are_stored_dense_give_the_result_of_sparse_ones():
    counts = omica.datasets.sparse_counts(1200, 2200, 4, density=0.1)
    stored_dense = ad.AnnData(counts.X.toarray().astype(np.uint16))
    for adata in (counts, stored_dense):
        omica.tl.ica(adata)
        omica.tl.usage(adata)
    assert isinstance(stored_dense.X, np.ndarray)
    for slot in ("X_ica", "X_ica_usage"):
        np.testing.assert_allclose(stored_dense.obsm[slot], counts.obsm[slot], atol=1e-3)


def test_after_scanpys_dask_preprocessing():
    eager = omica.datasets.sparse_counts(3000, 300, 4, density=0.3)
    lazy = ad.AnnData(blocks(dense(eager.X), (700, -1), sparse.csr_matrix))
    for adata in (eager, lazy):
        sc.pp.normalize_total(adata, target_sum=1e3)
        sc.pp.log1p(adata)
        sc.pp.highly_variable_genes(adata, n_top_genes=200)
        omica.tl.ica(adata, 4)
    assert recovery(eager.obsm["X_ica"], lazy.obsm["X_ica"]).min() > 0.9999


def test_a_stored_result_opens_lazily(fitted, tmp_path):
    table = omica.tl.correlate(fitted)
    fitted.write_zarr(tmp_path / "a.zarr")
    lazy = read_lazy(tmp_path / "a.zarr")
    assert omica.get.top_genes(lazy).to_csv() == omica.get.top_genes(fitted).to_csv()
    assert omica.get.correlations(lazy).to_csv() == omica.tl.correlate(lazy).to_csv() == table.to_csv()
    part = lazy[:300]
    omica.tl.ica(part, 2)
    assert part.obsm["X_ica"].shape == (300, 2) and lazy.obsm["X_ica"].shape == (600, 3)


def die_on_the_second_read(block, folder, block_id):
    reads = Path(folder) / f"{block_id[0]}.txt"
    with reads.open("a") as file:
        file.write(f"{os.getpid()}\n")
    if block_id[0] == 5 and len(reads.read_text().split()) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return block


def test_on_a_cluster_that_loses_a_worker(expected, tmp_path):
    lazy, options = blocks(COUNTS, (100, -1), sparse.csr_matrix), {"mask_var": MASK, "scale": True}
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, distributed.Client(cluster):
        whole = fit(lazy, 4, **options)
        wounded = fit(lazy.map_blocks(die_on_the_second_read, str(tmp_path), meta=lazy._meta), 4, **options)
    readers = (tmp_path / "5.txt").read_text().split()
    assert len(readers) >= 3 and readers[1] != readers[2] and str(os.getpid()) not in readers
    assert recovery(expected.obsm["X_ica"], whole.obsm["X_ica"]).min() > 0.9999
    np.testing.assert_array_equal(wounded.obsm["X_ica"], whole.obsm["X_ica"])


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("fails_at", [2, 12])
def test_a_failed_read_leaves_the_anndata_alone(tmp_path, monkeypatch, failure, fails_at):
    adata = OPENERS["backed"](tmp_path, COUNTS[:450], np.array)
    omica.tl.ica(adata, 2)
    before, countdown, read = snapshot(adata), iter(range(fails_at, -99, -1)), disk.DiskMatrix._read

    def failing(*arguments, **options):
        if not next(countdown):
            raise failure
        return read(*arguments, **options)

    monkeypatch.setattr(disk.DiskMatrix, "_read", failing)
    with pytest.raises(failure):
        omica.tl.ica(adata, 4)
    assert snapshot(adata) == before


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_an_interrupt_during_a_read_is_not_lost(tmp_path):
    earlier, caught = signal.signal(signal.SIGALRM, signal.default_int_handler), 0
    with h5py.File(tmp_path / "slow.h5", "w") as file:
        values = np.random.default_rng(0).poisson(1, 4_000_000)
        stored = file.create_dataset("values", data=values, compression="gzip", compression_opts=1)
        for _ in range(10):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.003)
                disk._range_of(stored, slice(0, len(values)))
                time.sleep(0.01)
            except KeyboardInterrupt:
                caught += 1
    signal.signal(signal.SIGALRM, earlier)
    assert caught >= 9


def test_refusals_come_before_any_reading(tmp_path, monkeypatch):
    backed = OPENERS["backed"](tmp_path, COUNTS, np.array)
    for adata, options, message in [
        (backed[:100], {}, "view of a backed"),
        (backed, {"copy": True}, "copied"),
    ]:
        with pytest.raises(ValueError, match=message):
            omica.tl.ica(adata, **options)
    memory = type("Memory", (), {"available": 1000})
    monkeypatch.setattr("psutil.virtual_memory", memory)
    with (
        dask.config.set(scheduler=pytest.fail),
        pytest.raises(ValueError, match=r"GB of memory.*tl\.project"),
    ):
        fit(da.from_array(COUNTS, 100))


def test_nan_in_a_block_is_named():
    values = COUNTS.astype(float)
    values[[5, 800], [70, 99]] = np.nan
    with pytest.raises(ValueError, match="2 NaN or infinite values, the first in gene '70'"):
        fit(blocks(values, (ROWS, COLUMNS), sparse.csr_matrix))


@pytest.mark.parametrize(("storage", "suffix"), [("csr", "h5ad"), ("csc", "zarr"), ("dense", "h5ad")])
def test_omica_run_streams(tmp_path, monkeypatch, storage, suffix):
    monkeypatch.setattr("omica.io.write_report", lambda *_, **__: None)
    path = saved(tmp_path, STORAGE[storage](COUNTS * (np.arange(900) != 3)[:, None]), suffix)
    for flag in ("--stream", "--no-stream"):
        assert (
            main(
                ["run", str(path), "-o", str(tmp_path / flag), flag, "--n-comps", "3", "--n-top-genes", "99"]
            )
            == 0
        )
    streamed, eager = (ad.read_h5ad(tmp_path / flag / "result.h5ad") for flag in ("--stream", "--no-stream"))
    pd.testing.assert_frame_equal(streamed.to_df(), eager.to_df())
    assert recovery(eager.obsm["X_ica"], streamed.obsm["X_ica"]).min() > 0.9999


@pytest.mark.parametrize("options", [{"n_comps": 12, "n_runs": 1}, {}])
def test_storage_does_not_change_the_result_of_large_data(tmp_path, monkeypatch, options):
    monkeypatch.setattr(disk, "TILE_VALUES", 2**20)
    values = omica.datasets.sparse_counts(30_000, 800, 12).X.log1p()
    in_memory = fit(values, **options)
    trusted = omica.get.sources(in_memory, ["untested" if options else "reliable"])
    assert trusted.shape[1] >= 12
    backed = ad.read_h5ad(saved(tmp_path, values, "h5ad"), "r")
    for adata in (backed, ad.AnnData(da.from_array(values, (7000, -1), asarray=False))):
        omica.tl.ica(adata, **options)
        assert recovery(trusted, adata.obsm["X_ica"]).min() > 0.9999
    backed.file.close()
