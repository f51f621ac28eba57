import anndata as ad
import dask
import numpy as np
import pandas as pd
import pytest
from helpers import dense, snapshot
from scipy import sparse

ARRAYS = {
    "X": lambda adata: adata.X,
    "sparse layer": lambda adata: adata.layers["sparse"].data,
    "raw": lambda adata: adata.raw.X,
    "obsm": lambda adata: adata.obsm["values"],
    "varm": lambda adata: adata.varm["values"],
    "uns": lambda adata: adata.uns["outer"]["inner"][0],
}
TABLES = {
    "obs": lambda adata: adata.obs,
    "var": lambda adata: adata.var,
    "raw var": lambda adata: adata.raw.var,
    "uns": lambda adata: adata.uns["outer"]["table"],
}


def table(n):
    columns = {"number": np.r_[np.nan, 1:n], "text": [np.nan, *"a" * (n - 1)]}
    groups = pd.Categorical(columns["text"], categories=["a", "b"])
    return pd.DataFrame(columns | {"group": groups}, index=[f"name{at}" for at in range(n)])


@pytest.fixture
def adata():
    """Long enough that a repr would leave out the middle, and with NaN everywhere."""
    values = np.r_[np.nan, 1:10_000].reshape(100, 100)
    adata = ad.AnnData(
        values.copy(),
        obs=table(100),
        var=table(100),
        layers={"sparse": sparse.csr_matrix(values)},
        obsm={"values": values.copy()},
        varm={"values": values.copy()},
        uns={"outer": {"inner": [values.copy()], "table": table(100), "number": np.nan}},
    )
    adata.raw = adata.copy()
    return adata


def test_a_copy_has_the_same_snapshot(adata):
    assert snapshot(adata) == snapshot(adata.copy())


@pytest.mark.parametrize("slot", ARRAYS)
def test_a_snapshot_notices_one_value_in_an_array(adata, slot):
    before = snapshot(adata)
    ARRAYS[slot](adata).flat[5050] += 1e-9
    assert snapshot(adata) != before


@pytest.mark.parametrize("slot", TABLES)
@pytest.mark.parametrize(("column", "value"), [("number", np.nan), ("text", "b"), ("group", "b")])
def test_a_snapshot_notices_one_value_in_a_table(adata, slot, column, value):
    before = snapshot(adata)
    TABLES[slot](adata).loc["name50", column] = value
    assert snapshot(adata) != before


@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_a_snapshot_tells_stored_matrices_apart_without_computing(stored_as):
    one, other = stored_as(np.eye(4)), stored_as(2 * np.eye(4))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        assert snapshot(one) == snapshot(one)
        assert snapshot(one)["X"] != snapshot(other)["X"]


@pytest.mark.filterwarnings("ignore:Writing zarr")
@pytest.mark.parametrize("shape", [(1, 2), (30, 7)])
def test_every_storage_holds_what_it_was_given(stored_as, shape):
    values = np.random.default_rng(0).poisson(2.0, shape).astype(np.float32)
    obs, var = (table(n)[["number"]] for n in shape)
    adata = stored_as(values, obs=obs, var=var)
    np.testing.assert_array_equal(dense(dask.compute(adata.X[:])[0]), values)
    for found, names, given in ((adata.obs, adata.obs_names, obs), (adata.var, adata.var_names, var)):
        assert list(names) == list(given.index)
        np.testing.assert_array_equal(found["number"], given["number"])
