"""A single-cell study with donors, batches and a treatment."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import positive_integer

_CELL_TYPES = {"B cell": 0.25, "Monocyte": 0.3, "T cell": 0.45}
#: How far the treatment raises the response in each cell type.
_RESPONSES = np.array([0.0, 1.0, 0.5])
_PROGRAMS = [*_CELL_TYPES, "response", "stress"]
_N_GENES, _GENES_PER_PROGRAM = 800, 40


def treatment_study(n_donors: int = 8, cells_per_sample: int = 150, *, random_state: int = 0) -> AnnData:
    """Simulate blood cells of several donors, each with and without a treatment, in two batches.

    The treatment switches on a response: fully in monocytes, by half in T cells, and not in B cells. A stress
    program differs from sample to sample, but not with the treatment. Each donor is in one batch, and the
    second batch shifts a tenth of the genes.

    Parameters
    ----------
    n_donors, cells_per_sample
        Each donor gives a control sample and a treated one.

    Returns
    -------
    Raw counts in `X`, of shape `(2 * n_donors * cells_per_sample, 800)`, with `donor`, `batch`, `condition`
    and `cell_type` in `obs`. Genes are named after their program, and the programs' activities are in
    `obsm["true_sources"]`, of shape `(n_obs, 5)`.

    Examples
    --------
    >>> adata = omica.datasets.treatment_study(n_donors=4)
    """
    n_samples = 2 * positive_integer("n_donors", n_donors)
    sample = np.repeat(np.arange(n_samples), positive_integer("cells_per_sample", cells_per_sample))
    rng, n = np.random.default_rng(random_state), len(sample)
    donor, treated = np.divmod(sample, 2)
    batch, cell_type = donor % 2, rng.choice(len(_CELL_TYPES), n, p=list(_CELL_TYPES.values()))
    response = (
        treated * _RESPONSES[cell_type] * rng.lognormal(0, 0.2, n_donors)[donor] * rng.gamma(8, 1 / 8, n)
    )
    stress = rng.lognormal(-1, 0.6, n_samples)[sample] * rng.gamma(2, 1 / 2, n)
    activity = np.column_stack([np.eye(len(_CELL_TYPES))[cell_type], response, stress])

    program_of = np.arange(_N_GENES) // _GENES_PER_PROGRAM
    gains = (program_of == np.arange(len(_PROGRAMS))[:, None]) * rng.uniform(3, 9, _N_GENES)
    shift = rng.normal(0, 1, _N_GENES) * (rng.random(_N_GENES) < 0.1)
    rate = rng.lognormal(-1, 0.8, _N_GENES) * (1 + activity @ gains) * np.exp(np.outer(batch, shift))
    counts = rng.poisson(rate * rng.lognormal(0, 0.3, (n, 1)))

    prefixes = [name.split()[0].upper() for name in _PROGRAMS]
    genes = [f"{prefix}_{number + 1}" for prefix in prefixes for number in range(_GENES_PER_PROGRAM)]
    genes += [f"GENE_{number + 1}" for number in range(_N_GENES - len(genes))]
    columns = {
        "donor": (donor, [f"donor {number + 1}" for number in range(n_donors)]),
        "batch": (batch, ["first", "second"]),
        "condition": (treated, ["control", "treated"]),
        "cell_type": (cell_type, list(_CELL_TYPES)),
    }
    return AnnData(
        sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(
            {
                name: pd.Categorical.from_codes(codes, pd.Index(levels))
                for name, (codes, levels) in columns.items()
            },
            index=[f"cell_{number}" for number in range(n)],
        ),
        var=pd.DataFrame(index=genes),
        obsm={"true_sources": activity.astype(np.float32)},
    )
