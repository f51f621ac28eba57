"""Proteins and transcripts of the same samples."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import positive_integer

#: Each program, and whether it shows in the transcripts and in the proteins.
_PROGRAMS = {"response": (1, 1), "growth": (1, 1), "decay": (1, 0), "secretion": (0, 1)}
_N_GENES, _N_PROTEINS, _GENES_PER_PROGRAM = 1500, 1000, 50
_UNDETECTED, _WITHOUT_PROTEINS = 0.3, 0.1


def proteins_and_transcripts(n_samples: int = 80, *, random_state: int = 0) -> tuple[AnnData, AnnData]:
    """Simulate a protein table with gaps, and RNA-seq of the same samples.

    Two programs show in both: `response`, which a treatment switches on, and `growth`. `decay` shows only in
    the transcripts, and `secretion` only in the proteins. A tenth of the samples have no proteins measured.

    Returns
    -------
    Intensities of 1,000 proteins, of which the weakest 30% are written as 0 as MaxQuant does, and raw counts
    of 1,500 genes. Both have `obs["condition"]`, and the programs' activities in `obsm["true_sources"]`, of
    shape `(n_obs, 4)`. Genes are named after their program, and a protein has the name of its gene.

    Examples
    --------
    >>> proteins, rna = omica.datasets.proteins_and_transcripts()
    """
    rng, n = np.random.default_rng(random_state), positive_integer("n_samples", n_samples)
    treated = np.arange(n) % 2
    activity = rng.normal(size=(n, len(_PROGRAMS)))
    activity[:, 0] = 2 * treated - 1 + 0.3 * activity[:, 0]
    members = np.arange(_N_GENES) // _GENES_PER_PROGRAM == np.arange(len(_PROGRAMS))[:, None]
    gains = members * rng.uniform(0.5, 1.2, _N_GENES)
    in_rna, in_protein = ((activity * shown) @ gains for shown in np.array(list(_PROGRAMS.values())).T)

    rate = 2 ** (rng.normal(8, 1.5, _N_GENES) + in_rna + rng.normal(0, 0.4, (n, _N_GENES)))
    counts = rng.poisson(rate * rng.lognormal(0, 0.3, (n, 1)))
    shape = n, _N_PROTEINS
    logs = rng.normal(25, 2, _N_PROTEINS) + in_protein[:, :_N_PROTEINS] + rng.normal(0, 0.4, shape)
    logs += rng.normal(0, 0.3, (n, 1))
    signal = logs + rng.normal(0, 0.7, shape)
    intensities = np.where(signal < np.quantile(signal, _UNDETECTED), 0, 2**logs)

    genes = [f"{name.upper()}_{number + 1}" for name in _PROGRAMS for number in range(_GENES_PER_PROGRAM)]
    genes += [f"GENE_{number + 1}" for number in range(_N_GENES - len(genes))]
    condition = pd.Categorical.from_codes(treated, pd.Index(["control", "treated"]))
    obs = pd.DataFrame({"condition": condition}, [f"sample_{number + 1}" for number in range(n)])

    def layer(values: np.ndarray) -> AnnData:
        var = pd.DataFrame(index=genes[: values.shape[1]])
        return AnnData(values.astype(np.float32), obs.copy(), var, obsm={"true_sources": activity.copy()})

    return layer(intensities)[: n - int(_WITHOUT_PROTEINS * n)].copy(), layer(counts)
