"""From a fit to the record that is stored."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .. import __version__
from .._fit import Fit
from .._names import component_names
from .._prepare.query import describe_values, level_range
from .._prepare.standardize import Standardized
from .._stored import GeneTable, Params, Record
from ._gene_table import fitted_genes, with_other_genes
from ._input import Prepared
from ._joined import Joined


def record_of(
    params: Params,
    prepared: Prepared | Joined,
    data: Standardized,
    found: Fit,
    choices: dict[str, str],
    batches: np.ndarray | None,
) -> tuple[Record, GeneTable]:
    preparation, modalities, shares = prepared.preparation, None, None
    if isinstance(prepared, Joined):
        genes, values = prepared.gene_table(params, found.components, batches), "signed"
        modalities, shares = prepared.summary(), prepared.variance_shares(found.components)
        params = replace(params, values="by modality")
    else:
        of_fitted = fitted_genes(data, found.components, prepared.completed)
        genes = with_other_genes(of_fitted, prepared, params, found.components, batches, data.workers)
        fitted_rows, fitted = prepared.rows[:, genes.fitted], genes.fitted
        levels = level_range(fitted_rows, genes.mean[fitted], genes.std[fitted])
        preparation, values = replace(preparation, level_range=levels), describe_values(fitted_rows)
    record = Record(
        params=params,
        preparation=preparation,
        choices=choices,
        components=pd.DataFrame(found.statistics, index=component_names(params.n_comps)),
        trace=pd.DataFrame(found.central.trace),
        converged=found.n_converged > 0,
        n_runs_converged=found.n_converged,
        n_iter=found.central.n_iter,
        n_obs=data.n_obs,
        n_genes=data.n_genes,
        values=values,
        unmixing_norms=np.linalg.norm(found.components.unmixing, axis=0),
        omica_version=__version__,
        halved=found.halved,
        overlap=found.components.overlap,
        offsets=found.components.offsets,
        one_sided=found.components.one_sided,
        all_genes=genes,
        modalities=modalities,
        variance_by_modality=shares,
    )
    return record, genes
