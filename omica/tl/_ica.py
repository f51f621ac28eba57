"""`tl.ica`."""

from __future__ import annotations

import time
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _slots
from .._checks import one_of
from .._fit.model import Fit, fit
from .._fit.settings import Settings, resolve_settings
from .._fit.standardize import Standardized
from .._log import logger, warn_not_converged
from .._names import component_names, summarize_verdicts
from .._workers import start_workers
from ._input import Default, gene_mask, standardized_input


def ica(
    adata: AnnData,
    n_comps: int | None = None,
    *,
    layer: str | None = None,
    mask_var: Any = Default.HIGHLY_VARIABLE,
    scale: bool = False,
    independent: Literal["auto", "obs", "var"] = "auto",
    algorithm: Literal["symmetric", "parallel", "deflation"] = "symmetric",
    fun: Literal["logcosh", "exp", "cube", "skew"] = "logcosh",
    alpha: float = 1.0,
    n_runs: int = 10,
    resample: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    w_init: np.ndarray | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Independent component analysis, with a verdict on each component.

    Fits `(X − mean) / scale ≈ sources @ signatures.T`. Sources have unit variance, so a signature is the
    change in each gene per standard deviation of its source. Components are ordered by explained variance.

    Parameters
    ----------
    adata
        Observations × genes, normalised and on a log scale.
    n_comps
        The number of components. `None` chooses it.
    layer
        The layer to fit, or `None` for `X`.
    mask_var
        The genes to fit: a boolean array, a boolean column of `var`, or `None` for all.
    scale
        Divide each gene by its standard deviation. Sparse data stays sparse.
    independent
        `"obs"` makes the sources independent across observations, `"var"` makes the signatures independent
        across genes, and `"auto"` chooses.
    algorithm
        `"symmetric"` (or `"parallel"`) finds all components at once, `"deflation"` one after another.
    fun
        The contrast, which measures how far a source is from Gaussian.
    alpha
        The steepness of `"logcosh"`, from 1 to 2.
    n_runs
        Random starts to merge. One run is faster, but cannot show that a component is reliable.
    resample
        Give each run a bootstrap sample of the independent side (observations or genes): a stricter test.
    tol
        A run has converged when one more fixed-point step would change `|w_new · w|` by less than this.
    max_iter
        The most iterations of a run; under deflation, of each component.
    w_init
        A k × k start, one row per component, in whitened coordinates. It sets `n_comps` and implies one run.
    random_state
        Seeds the starts. The automatic choices do not depend on it.
    n_jobs
        Threads, or `None` for all cores. The result does not depend on it.
    key_added
        Store under this key in `obsm`, `varm` and `uns`.
    copy
        Return a copy with the result and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Sets `obsm["X_ica"]` (sources), `varm["ICs"]` (signatures, zero for genes outside
    the fit), `uns["ica"]`, and the per-gene entries `varm["ica_unmixing"]` and `var["ica_*"]`.
    """
    started = time.perf_counter()
    _slots.check_anndata(adata)
    keys = _slots.Keys.of(key_added)
    one_of("independent", independent, ("auto", "obs", "var"))
    settings = resolve_settings(
        n_comps,
        algorithm=algorithm,
        fun=fun,
        alpha=alpha,
        tol=tol,
        max_iter=max_iter,
        random_state=random_state,
        w_init=w_init,
        n_runs=n_runs,
        resample=resample,
    )
    mask, mask_column = gene_mask(adata, mask_var)
    with start_workers(n_jobs) as workers:
        data, counts = standardized_input(adata, layer, mask, scale, workers)
        found = fit(data, settings, independent)
    if not found.n_converged:
        warn_not_converged(settings.max_iter, settings.n_runs)

    def over_all_genes(values: np.ndarray, fill: float, dtype: Any) -> np.ndarray:
        out = np.full((adata.n_vars, *values.shape[1:]), fill, dtype)
        out[mask] = values
        return out

    fitted = over_all_genes(data.varies, False, bool)
    given = {"layer": layer, "mask_var": mask_column, "scale": bool(scale), "fun": fun, "alpha": float(alpha)}
    target = adata.copy() if copy else adata
    _slots.write(
        target,
        keys,
        sources=found.sources,
        signatures=over_all_genes(found.signatures, 0, data.dtype),
        unmixing=over_all_genes(found.unmixing, 0, data.dtype),
        genes={
            "fitted": fitted,
            "estimated": fitted.copy(),
            "mean": over_all_genes(data.moments.mean, np.nan, float),
            "scale": over_all_genes(data.scale, np.nan, float),
        },
        info=_describe(found, data, settings, given, counts),
    )
    logger.info(
        "%s; %d of %d runs converged (%.1f s)",
        summarize_verdicts(found.statistics["verdict"]),
        found.n_converged,
        settings.n_runs,
        time.perf_counter() - started,
    )
    return target if copy else None


def _describe(
    found: Fit, data: Standardized, settings: Settings, given: dict[str, Any], counts: bool
) -> dict:
    k = found.sources.shape[1]
    params = {
        **given,
        "n_comps": k,
        "independent": found.side,
        "algorithm": settings.algorithm,
        "n_runs": settings.n_runs,
        "resample": settings.resample,
        "tol": settings.tol,
        "max_iter": settings.max_iter,
        "w_init": settings.w_init,
        "random_state": settings.seed,
    }
    return {
        "params": {name: value for name, value in params.items() if value is not None},
        "choices": found.choices,
        "components": pd.DataFrame(found.statistics, index=component_names(k)),
        "trace": pd.DataFrame(found.central.trace),
        "converged": found.n_converged > 0,
        "n_runs_converged": found.n_converged,
        "n_iter": found.central.n_iter,
        "n_obs": data.n_obs,
        "n_genes": data.n_genes,
        "total_variance": float(data.variance.sum()),
        "raw_counts": counts,
        "projected": False,
    }
