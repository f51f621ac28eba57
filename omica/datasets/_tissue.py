"""Simulated sections of a layered tissue."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import positive_integer

_LAYERS = ("outer", "middle", "inner")
_N_GENES, _GENES_PER_PROGRAM = 300, 30
#: Layers change their genes a little, and the scattered immune cells change theirs a lot.
_GAINS = (1.0, 1.0, 1.0, 8.0)
_IMMUNE_SHARE = 0.1


def tissue_sections(n_sections: int = 2, cells_per_section: int = 1500, *, random_state: int = 0) -> AnnData:
    """Simulate sections with three faint layers, and immune cells that are scattered over all of them.

    The sections share their coordinates, and every second one lies upside down.

    Returns
    -------
    Raw counts in `X`, of shape `(n_sections * cells_per_section, 300)`, with positions in `obsm["spatial"]`,
    and `section`, `layer` and `immune` in `obs`. Genes are named after their program.

    Examples
    --------
    >>> adata = omica.datasets.tissue_sections()
    """
    sections = np.arange(positive_integer("n_sections", n_sections))
    section = np.repeat(sections, positive_integer("cells_per_section", cells_per_section))
    rng, n = np.random.default_rng(random_state), len(section)
    x, y = rng.random((2, n))
    depth = np.where(section % 2, 1 - y, y) + 0.08 * np.sin(6 * x)
    layer = np.digitize(depth, [1 / 3, 2 / 3])
    immune = rng.random(n) < _IMMUNE_SHARE

    program_of = np.arange(_N_GENES) // _GENES_PER_PROGRAM
    gains = (program_of == np.arange(len(_GAINS))[:, None]) * np.array(_GAINS)[:, None]
    base = rng.lognormal(-1.3, 0.5, _N_GENES)
    counts = []
    for rows in np.array_split(np.arange(n), n // 20_000 + 1):
        activity = np.c_[np.eye(len(_LAYERS))[layer[rows]], immune[rows]]
        rate = base * (1 + activity @ gains) * rng.lognormal(0, 0.3, (len(rows), 1))
        counts.append(sparse.csr_matrix(rng.poisson(rate), dtype=np.float32))

    prefixes = [*(name.upper() for name in _LAYERS), "IMMUNE"]
    genes = [f"{prefix}_{number + 1}" for prefix in prefixes for number in range(_GENES_PER_PROGRAM)]
    genes += [f"GENE_{number + 1}" for number in range(_N_GENES - len(genes))]
    columns = {
        "section": pd.Categorical.from_codes(section, pd.Index([f"section {at + 1}" for at in sections])),
        "layer": pd.Categorical.from_codes(layer, pd.Index(_LAYERS)),
        "immune": immune,
    }
    return AnnData(
        sparse.vstack(counts, format="csr"),
        obs=pd.DataFrame(columns, index=[f"cell_{number}" for number in range(n)]),
        var=pd.DataFrame(index=genes),
        obsm={"spatial": np.c_[1200 * x, 1000 * y]},
    )
