import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from helpers import STORAGE, fit, planted, recovery, snapshot, wide
from scipy import sparse
from threadpoolctl import threadpool_info

import omica
from omica._workers import start_workers

VALUES, SOURCES = planted()
CHANGES = {
    "constant genes": lambda x: np.c_[np.full(len(x), 0.1), x, np.zeros(len(x))],
    "duplicated genes": lambda x: np.c_[x, x[:, :20]],
    "tiny": lambda x: (x * 1e-12).astype(np.float32),
    "huge": lambda x: (x * 1e12).astype(np.float32),
    "around 10,000": lambda x: (x / x.std() + 1e4).astype(np.float32),
    "int16": lambda x: (x * 500).astype(np.int16),
    "large int64": lambda x: (x * 500).astype(np.int64) + 2**33,
    "uint8": lambda x: ((x - x.min()) / np.ptp(x) * 255).astype(np.uint8),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_right_result(storage, scale, change):
    adata = fit(STORAGE[storage](CHANGES[change](VALUES)), scale=scale)
    assert recovery(SOURCES, adata.obsm["X_ica"]).min() > 0.99
    assert omica.get.components(adata)["verdict"].tolist() == ["reliable"] * 4
    np.testing.assert_allclose(adata.obsm["X_ica"].mean(axis=0), 0, atol=1e-4)


def test_constant_genes_get_no_weight_across_genes():
    values, programs = wide()
    adata = fit(CHANGES["constant genes"](values), 4, independent="var")
    assert not adata.varm["ICs"][[0, -1]].any()
    assert recovery(programs, adata.varm["ICs"][1:-1]).min() > 0.98


def test_unsorted_repeated_and_read_only_sparse_entries():
    n, p = VALUES.shape
    parts = (
        np.c_[VALUES, VALUES][:, ::-1].ravel() / 2,
        np.tile(np.arange(p)[::-1], 2 * n),
        np.arange(n + 1) * 2 * p,
    )
    matrix = sparse.csr_matrix(parts, (n, p))
    frozen = VALUES.copy()
    for array in (matrix.data, matrix.indices, matrix.indptr, frozen):
        array.flags.writeable = False
    np.testing.assert_allclose(
        fit(matrix, 4, scale=True).obsm["X_ica"], fit(frozen, 4, scale=True).obsm["X_ica"], atol=1e-7
    )


@pytest.mark.parametrize("algorithm", ["symmetric", "deflation"])
@pytest.mark.parametrize("seed", range(5))
def test_cauchy_in_float32_with_cube(algorithm, seed):
    rng = np.random.default_rng(seed)
    sources = rng.standard_cauchy((20_000, 4))
    adata = fit((sources @ rng.normal(size=(4, 4))).astype(np.float32), 4, fun="cube", algorithm=algorithm)
    assert recovery(sources, adata.obsm["X_ica"]).min() > 0.99


def with_missing(values):
    values = values.copy()
    values[[1, 2], 7], values[0, 9] = np.nan, np.inf
    return values


@pytest.mark.parametrize("storage", ["dense", "csr"])
@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (with_missing(VALUES), {}, "infinite values, the first in gene '[79]'"),
        (planted(noise=0)[0], {"n_comps": 5}, "largest possible n_comps is 4"),
        (planted(noise=0)[0].astype(np.float32), {"n_comps": 500}, "largest possible n_comps is 4"),
        ((planted(300, 400, noise=0)[0] + 50).astype(np.float32), {"n_comps": 5}, "n_comps is 4"),
        (VALUES[:20], {"n_comps": 20}, "largest possible n_comps is 19"),
        (np.tile(VALUES[0], (30, 1)), {}, "All observations are alike"),
        (VALUES[:1], {}, "at least 2 observations"),
        (VALUES, {"mask_var": np.zeros(60, bool)}, "selects no genes"),
        (VALUES, {"mask_var": ["1", "2"]}, "True or False"),
        (VALUES, {"mask_var": "absent"}, "not a column"),
        (VALUES, {"layer": "absent"}, "no layer"),
        (VALUES, {"n_comps": 2.5}, "whole number"),
        (VALUES, {"fun": "tanh"}, "logcosh"),
        (VALUES, {"alpha": 3}, "1 to 2"),
        (VALUES, {"algorithm": "fast"}, "deflation"),
        (VALUES, {"independent": "genes"}, "'var'"),
        (VALUES, {"tol": 0}, "between 0 and 1"),
        (VALUES, {"n_jobs": 0}, "threads"),
        (VALUES, {"key_added": "a/b"}, "without '/'"),
        (VALUES, {"w_init": np.ones((3, 3))}, "independent rows"),
        (VALUES, {"w_init": np.eye(3), "n_comps": 4}, "4 × 4"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(storage, values, options, message):
    adata = ad.AnnData(STORAGE[storage](values))
    before = snapshot(adata)
    with pytest.raises((ValueError, KeyError), match=message):
        omica.tl.ica(adata, **options)
    assert snapshot(adata) == before


def test_counts_declared_as_logs_are_fitted_as_given():
    adata = omica.datasets.sparse_counts(500, 100, 3, density=0.5)
    omica.tl.ica(adata, 3, n_runs=1, values="log", scale=False, independent="obs")
    np.testing.assert_allclose(adata.obsm["X_ica"], omica.fastica(adata.X, 3).S, atol=1e-5)


def test_calls_from_several_threads_agree_and_restore_blas():
    expected = fit(VALUES, 4).obsm["X_ica"]
    limits = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: fit(VALUES, 4), range(8)):
            np.testing.assert_array_equal(found.obsm["X_ica"], expected)
    assert [pool["num_threads"] for pool in threadpool_info()] == limits


def test_a_failure_in_a_nested_task_reaches_the_caller():
    with start_workers(3) as workers, pytest.raises(ZeroDivisionError):
        workers.map(lambda i: workers.map(lambda j: 1 / (i * j - 12), range(5)), range(5))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork_from_an_install_with_no_writable_cache(tmp_path):
    package = shutil.copytree(
        Path(omica.__file__).parent, tmp_path / "omica", ignore=lambda *_: ["__pycache__"]
    )
    # Files where the folders would go keep even root from writing a cache.
    for blocked in (package / "_kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    script = """
import multiprocessing, numpy as np, omica
x = np.random.default_rng(0).laplace(size=(5000, 3))
def sources(_): return omica.fastica(x, 3, n_jobs=2).S
first = sources(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(omica.__file__, (pool.map(sources, [0])[0] == first).all())
"""
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | home, text=True, timeout=200
    )
    assert printed.split() == [str(package / "__init__.py"), "True"]
