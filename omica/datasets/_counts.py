"""Sparse counts of any size, for benchmarks."""

from __future__ import annotations

import numpy as np
import pandas as pd
import scipy
from anndata import AnnData
from scipy import sparse

from .._checks import positive_integer


def sparse_counts(
    n_obs: int = 10_000,
    n_vars: int = 2000,
    n_sources: int = 10,
    *,
    density: float = 0.09,
    random_state: int = 0,
) -> AnnData:
    """Simulate UMI counts from independent programs, without ever holding the dense matrix.

    Counts are Poisson. A gene's rate is its baseline plus the programs that it belongs to, and each
    program's activity is gamma-distributed: near zero in most cells and high in a few.

    Parameters
    ----------
    n_obs, n_vars, n_sources
        Cells, genes and programs.
    density
        The share of values that are not zero.

    Returns
    -------
    Raw counts as float32 CSR in `X`, of shape `(n_obs, n_vars)`. The truth is in `obsm["true_sources"]`, of
    shape `(n_obs, n_sources)`, and in `varm["true_signatures"]`, of shape `(n_vars, n_sources)`.

    Examples
    --------
    >>> adata = omica.datasets.sparse_counts(1000, 500, 5)
    """
    for name, value in {"n_obs": n_obs, "n_vars": n_vars, "n_sources": n_sources}.items():
        positive_integer(name, value)
    if not 0 < density < 0.9:
        raise ValueError(f"density={density!r} is out of range. Pass a share between 0 and 0.9.")
    rng = np.random.default_rng(random_state)
    baseline = rng.lognormal(0, 1, n_vars)
    programs = rng.gamma(0.03, size=(n_sources, n_vars)).clip(max=1) + 1e-9
    programs *= rng.uniform(0.6, 1.4, (n_sources, 1)) / (n_sources * programs.sum(axis=1, keepdims=True))
    profiles = np.vstack([programs, 0.5 * baseline / baseline.sum()])
    activity = np.ones((n_obs, n_sources + 1), np.float32)
    activity[:, :-1] = rng.gamma(0.4, 1 / 0.4, (n_obs, n_sources))

    rates = activity[:300] @ profiles
    depth = scipy.optimize.brentq(lambda depth: -np.expm1(-depth * rates).mean() - density, 0, 1e3 * n_vars)
    cumulative = np.cumsum(profiles, axis=1) / profiles.sum(axis=1, keepdims=True)
    blocks = []
    for start in range(0, n_obs, 5000):
        # Drawing molecules instead of matrix entries costs only as much as the counts hold.
        molecules = rng.poisson(activity[start : start + 5000] * (depth * profiles.sum(axis=1)))
        cells = np.concatenate([np.repeat(np.arange(len(molecules), dtype=np.int32), n) for n in molecules.T])
        genes = np.concatenate(
            [
                np.searchsorted(edges[:-1], rng.random(n))
                for edges, n in zip(cumulative, molecules.sum(axis=0), strict=True)
            ],
            dtype=np.int32,
        )
        blocks.append(
            sparse.csr_matrix((np.ones(len(cells), np.float32), (cells, genes)), (len(molecules), n_vars))
        )
    return AnnData(
        sparse.vstack(blocks, format="csr"),
        obs=pd.DataFrame(index=[f"cell_{number}" for number in range(n_obs)]),
        var=pd.DataFrame(index=[f"gene_{number}" for number in range(n_vars)]),
        obsm={"true_sources": activity[:, :-1].copy()},
        varm={"true_signatures": (depth * programs.T).astype(np.float32)},
    )
