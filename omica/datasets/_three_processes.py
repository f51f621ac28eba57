"""Cells driven by immune activity, metabolism and the cell cycle."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

MARKERS = {
    "immune": ["CD69", "IFNG", "GZMB", "TNF", "IL2RA", "PRF1", "CCL5", "NKG7", "CXCL10", "ISG15"],
    "metabolism": ["LDHA", "PKM", "ENO1", "GAPDH", "HK2", "PGK1", "ALDOA", "SLC2A1", "PFKP", "TPI1"],
    "cell_cycle": ["MKI67", "TOP2A", "CDK1", "CCNB1", "PCNA", "MCM2", "BIRC5", "UBE2C", "CCNA2", "AURKB"],
}
#: Each cluster's level of immune activity and of metabolism: 0 low, 1 moderate, 2 high.
_CLUSTERS = {
    "immune high": (2, 0),
    "metabolism high": (0, 2),
    "both moderate": (1, 1),
    "both high": (2, 2),
    "both low": (0, 0),
}


def three_processes(
    n_obs: int = 1000, n_vars: int = 500, *, noise: float = 1.0, random_state: int = 0
) -> AnnData:
    """Simulate log expression of cells in five clusters, where every gene mixes three processes.

    Immune activity is exponential. Metabolism is bell-shaped within a cluster. The cell cycle is on or off
    at random. The clusters have high immune activity and low metabolism, the reverse, both moderate, both
    high, and both low.

    Parameters
    ----------
    n_obs, n_vars
        Cells and genes. The first 30 genes are markers, ten for each process.
    noise
        The standard deviation of the Gaussian noise on every value.

    Returns
    -------
    Log expression in `X`, of shape `(n_obs, n_vars)`. The truth is in `obs["immune"]`, `obs["metabolism"]`,
    `obs["cell_cycle"]` (0 or 1) and `obs["cluster"]`; in `varm["true_signatures"]`, of shape `(n_vars, 3)`
    and per standard deviation of those three; and in `var["marker_of"]`.

    Examples
    --------
    >>> adata = omica.datasets.three_processes(noise=0.5)
    """
    markers = [gene for genes in MARKERS.values() for gene in genes]
    if n_obs < 20 or n_vars < len(markers):
        raise ValueError(f"The simulation needs at least 20 cells and {len(markers)} genes.")
    rng = np.random.default_rng(random_state)
    cluster = rng.permutation(n_obs) % len(_CLUSTERS)
    immune_level, metabolic_level = np.array(list(_CLUSTERS.values()))[cluster].T
    # The levels are the lowest 40%, middle 20% and highest 40% of one exponential distribution.
    cuts = np.array([0, 0.4, 0.6, 1])
    truth = pd.DataFrame(
        {
            "immune": -np.log1p(-rng.uniform(cuts[immune_level], cuts[immune_level + 1])),
            "metabolism": rng.normal(1.0 + metabolic_level, 0.3),
            "cell_cycle": (rng.random(n_obs) < 0.4).astype(float),
        },
        index=[f"cell_{number:04d}" for number in range(1, n_obs + 1)],
    )
    # A shared part makes the signatures overlap, as real ones do. That is what PCA cannot undo.
    signatures = 0.35 * rng.standard_normal((n_vars, 3)) + 0.25 * rng.standard_normal((n_vars, 1))
    process = np.repeat(np.arange(3), 10)
    signatures[: len(markers)] *= 0.4
    signatures[np.arange(len(markers)), process] = rng.uniform(1.3, 1.7, len(markers))
    sources = ((truth - truth.mean()) / truth.std(ddof=0)).to_numpy()
    values = rng.uniform(6, 10, n_vars) + sources @ signatures.T + rng.normal(0, noise, (n_obs, n_vars))
    others = n_vars - len(markers)
    return AnnData(
        values.astype(np.float32),
        obs=truth.assign(cluster=pd.Categorical.from_codes(cluster, pd.Index(list(_CLUSTERS)))),
        var=pd.DataFrame(
            {"marker_of": pd.Categorical.from_codes([*process, *[-1] * others], pd.Index(list(MARKERS)))},
            index=[*markers, *(f"GENE{number:04d}" for number in range(1, others + 1))],
        ),
        varm={"true_signatures": signatures},
    )
