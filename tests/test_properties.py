"""What must hold for any data: invariance and round trips."""

import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import STORAGE, fit, planted, recovery, wide
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import omica

K = 3
# A smaller seed is no simpler a case, so shrinking would only cost fits.
quick = settings(derandomize=True, max_examples=6, deadline=None, phases=[Phase.explicit, Phase.generate])
sides = pytest.mark.parametrize("side", ["obs", "var"])
seeds = st.integers(0, 2**16)
storages = st.sampled_from(list(STORAGE))


def signed(side, seed):
    """Data that is independent on that side, with so many negative values that it is fitted as it is."""
    if side == "obs":
        return planted(400, 40, K, seed)[0]
    values = wide(30, 600, K, seed)[0]
    return values - values.mean()


def assert_same_components(one, other, rows=slice(None), genes=slice(None)):
    for frame, order in ((omica.get.sources, rows), (omica.get.signatures, genes)):
        assert recovery(frame(one).iloc[order], frame(other)).min() > 0.999


@sides
@quick
@given(seed=seeds)
def test_the_order_of_observations_does_not_matter(side, seed):
    values = signed(side, seed)
    order = np.random.default_rng(seed).permutation(values.shape[0])
    assert_same_components(*(fit(x, K, independent=side) for x in (values, values[order])), rows=order)


@sides
@quick
@given(seed=seeds)
def test_the_order_of_genes_does_not_matter(side, seed):
    values = signed(side, seed)
    order = np.random.default_rng(seed).permutation(values.shape[1])
    assert_same_components(*(fit(x, K, independent=side) for x in (values, values[:, order])), genes=order)


@sides
@pytest.mark.parametrize("direction", [-1, 1], ids=["smaller", "larger"])
@quick
@given(seed=seeds, power=st.floats(0.5, 6))
def test_the_unit_of_signed_data_does_not_matter(side, direction, seed, power):
    values, factor = signed(side, seed), 10 ** (direction * power)
    assert_same_components(*(fit(x, K, independent=side) for x in (values, factor * values)))


@sides
@quick
@given(seed=seeds, scale=st.booleans(), label=st.text("abcβ/-", min_size=1, max_size=8))
def test_a_result_survives_h5ad(side, seed, scale, label):
    adata = fit(signed(side, seed), K, independent=side, scale=scale)
    adata.obs["covariate"] = np.random.default_rng(seed).standard_normal(adata.n_obs)
    omica.tl.label_components(adata, {"IC2": label})
    omica.tl.correlate(adata, "covariate")
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(Path(folder) / "fit.h5ad")
        again = ad.read_h5ad(Path(folder) / "fit.h5ad")
    for name in ("sources", "signatures", "components", "trace", "top_genes", "correlations"):
        frame = getattr(omica.get, name)
        pd.testing.assert_frame_equal(frame(again), frame(adata), check_exact=True, obj=name)


@sides
@quick
@given(seed=seeds, scale=st.booleans(), storage=storages)
def test_projecting_the_fitted_data_gives_the_stored_sources(side, seed, scale, storage):
    values = signed(side, seed)
    reference, query = fit(values, K, independent=side, scale=scale), ad.AnnData(STORAGE[storage](values))
    omica.tl.project(query, reference)
    np.testing.assert_allclose(omica.get.sources(query), omica.get.sources(reference), atol=1e-5)


@sides
@quick
@given(seed=seeds, scale=st.booleans(), storage=storages, chosen=st.sets(st.integers(1, K), min_size=1))
def test_what_is_removed_and_what_is_left_add_up_to_the_input(side, seed, scale, storage, chosen):
    values, chosen = signed(side, seed), sorted(chosen)
    adata = fit(STORAGE[storage](values), K, independent=side, scale=scale)
    omica.tl.remove_components(adata, chosen)
    removed = (
        omica.get.sources(adata, chosen) @ omica.get.signatures(adata, chosen).T * adata.var["ica_scale"]
    )
    np.testing.assert_allclose(adata.layers["ica_removed"] + removed, values, atol=1e-6)
