"""Two cohorts of bulk tumour samples that share some programs."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

_MARKERS = {
    "proliferation": ["MKI67", "TOP2A", "CDK1", "CCNB1", "BIRC5", "UBE2C"],
    "immune": ["CD3E", "CD2", "PTPRC", "GZMK", "CCL5", "CD8A"],
    "stroma": ["COL1A1", "COL3A1", "DCN", "LUM", "FAP", "POSTN"],
    "interferon": ["ISG15", "IFIT1", "MX1", "OAS1", "IFI44L", "RSAD2"],
    "hypoxia": ["CA9", "VEGFA", "SLC2A1", "ADM", "NDRG1", "BNIP3"],
}
_GENES, _MODULE = 1200, 40
#: Each cohort's number of samples, and the program that does not vary in it.
_COHORTS = {"A": (60, "hypoxia"), "B": (48, "interferon")}


def bulk_cohorts(*, random_state: int = 0) -> tuple[AnnData, AnnData]:
    """Simulate RNA-seq counts of 1,200 genes in two cohorts of tumours, with 60 and 48 samples.

    Proliferation, immune cells and stroma vary in both, interferon only in the first, and hypoxia only in the
    second. Each program is a module of 40 genes with a Gaussian activity. Each cohort was sequenced in two
    batches, which differ in genes of their own. High-grade tumours proliferate more.

    Returns
    -------
    Both cohorts, of shapes `(60, 1200)` and `(48, 1200)`, with `obs["batch"]`, `obs["grade"]` and
    `obs["age"]`. The truth is in `var["module"]` and in two frames: `obsm["true_sources"]`, of shape `(n_obs,
    5)`, and `varm["true_signatures"]`, of shape `(1200, 5)`.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    """
    rng = np.random.default_rng(random_state)
    names = np.array([f"GENE{number:04d}" for number in range(1, _GENES + 1)], dtype=object)
    programs = pd.DataFrame(rng.normal(0, 0.03, (_GENES, len(_MARKERS))), columns=list(_MARKERS))
    module = np.full(_GENES, -1)
    for at, members in enumerate(rng.permutation(_GENES)[: len(_MARKERS) * _MODULE].reshape(-1, _MODULE)):
        programs.iloc[members, at] = np.sort(rng.uniform(0.3, 1.1, _MODULE))[::-1]
        names[members[:6]], module[members] = _MARKERS[programs.columns[at]], at
    var = pd.DataFrame({"module": pd.Categorical.from_codes(module, programs.columns)}, pd.Index(names))
    baseline = rng.normal(5.5, 1, _GENES)

    def cohort(name: str, n: int, silent: str) -> AnnData:
        batch, grade = np.arange(n) >= n // 2, rng.random(n) < 0.5
        signatures = (
            programs.drop(columns=silent).assign(batch=rng.laplace(0, 0.12, _GENES)).set_axis(var.index)
        )
        samples = pd.Index([f"{name}{number:02d}" for number in range(1, n + 1)])
        sources = pd.DataFrame(rng.standard_normal((n, signatures.shape[1])), samples, signatures.columns)
        sources["proliferation"] = 0.6 * sources["proliferation"] + 1.6 * (grade - 0.5)
        sources["batch"] = 2 * batch - 1.0
        log_rate = baseline + (sources @ signatures.T).to_numpy() + rng.normal(0, 0.2, (n, _GENES))
        counts = rng.poisson(np.exp(log_rate) * rng.uniform(0.6, 1.6, (n, 1)))
        obs = pd.DataFrame(
            {
                "batch": pd.Categorical(np.where(batch, "second", "first")),
                "grade": pd.Categorical(np.where(grade, "high", "low")),
                "age": rng.integers(35, 85, n),
            },
            samples,
        )
        truth = {"obsm": {"true_sources": sources}, "varm": {"true_signatures": signatures}}
        return AnnData(counts.astype(np.float32), obs=obs, var=var.copy(), **truth)

    first, second = (cohort(name, *design) for name, design in _COHORTS.items())
    return first, second
