"""The threads share the work, and change no bit of the result."""

import threading
import time

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulations import proteins

import omica
from omica._matrix import dense, disk
from omica._workers import start_workers

#: Only a test that is about to fail waits so long.
PATIENCE = 60


def test_a_caller_that_waits_helps_with_the_work_of_the_other_thread():
    both_outside, both_inside = threading.Barrier(2), threading.Barrier(2)
    caller = threading.current_thread()

    def outer(_):
        both_outside.wait(PATIENCE)
        if threading.current_thread() is not caller:
            return workers.map(lambda _: both_inside.wait(PATIENCE), range(2))
        return []

    with start_workers(2) as workers:
        arrivals = workers.map(outer, range(2))
    assert sorted(max(arrivals, key=len)) == [0, 1]


def test_no_more_items_run_at_once_than_were_allowed():
    threads = set()

    def task(_):
        threads.add(threading.get_ident())
        time.sleep(0.002)

    with start_workers(6) as workers:
        workers.map(task, range(40), at_once=2)
    assert len(threads) <= 2


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.recursive(st.integers(), lambda inner: st.lists(inner, max_size=5), max_leaves=40), st.integers(1, 6)
)
def test_nested_maps_keep_their_order(tree, n_jobs):
    def copied(node):
        return workers.map(copied, node) if isinstance(node, list) else node

    with start_workers(n_jobs) as workers:
        assert copied(tree) == tree


def cells(_):
    return omica.datasets.sparse_counts(1500, 2400, 5, density=0.1)


def dense_cells(folder):
    return ad.AnnData(cells(folder).X.toarray().astype(np.uint16))


def backed_cells(folder):
    if not (folder / "cells.h5ad").exists():
        cells(folder).write_h5ad(folder / "cells.h5ad")
    return ad.read_h5ad(folder / "cells.h5ad", backed="r")


def samples_with_gaps(_):
    return ad.AnnData(proteins(np.random.default_rng(0), "low", 40, 900)[0])


@pytest.mark.parametrize("make", [cells, dense_cells, backed_cells, samples_with_gaps])
def test_the_default_call_gives_the_same_bits_whatever_the_threads(make, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "TILE_VALUES", 20_000)
    monkeypatch.setattr(dense, "_TILE_VALUES", 4000)
    first, other = make(tmp_path), make(tmp_path)
    for adata, n_jobs in [(first, 1), (other, 7)]:
        omica.tl.ica(adata, n_jobs=n_jobs)
        if make is not samples_with_gaps:
            omica.tl.usage(adata, n_jobs=n_jobs)
    for slot in first.obsm:
        np.testing.assert_array_equal(other.obsm[slot], first.obsm[slot])
    np.testing.assert_array_equal(other.varm["ICs"], first.varm["ICs"])
    pd.testing.assert_frame_equal(omica.get.components(other), omica.get.components(first), check_exact=True)
