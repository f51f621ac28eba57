"""`tl.ica`."""

from __future__ import annotations

import time
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import __version__, _slots
from .._checks import one_of
from .._fit import Fit, check_fit_memory, fit
from .._log import logger, warn_not_converged
from .._matrix import as_matrix
from .._names import component_names, summarize_verdicts
from .._prepare.standardize import Standardized
from .._solve.settings import Settings, resolve_settings
from .._whiten.regression import regress_genes
from .._workers import start_workers
from ._input import Default, gene_mask, layer_of, standardized_input

#: Before the number is chosen, there must be room for this many.
_FEW_COMPONENTS = 5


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
    extend_signatures: bool = False,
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
        Observations × genes, normalised and on a log scale. The matrix may be dense or sparse, and in memory,
        in a backed h5ad, in zarr or in a Dask array.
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
    extend_signatures
        Also give weights to the genes that the mask leaves out, by regression on the sources.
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
    _slots.check_writable(adata, copy)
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
        matrix, k = as_matrix(layer_of(adata, layer), workers, mask), settings.n_comps
        check_fit_memory(matrix, k or _FEW_COMPONENTS, settings, workers)
        names = adata.var_names[mask]
        data, kind = standardized_input(matrix, names, scale, workers, choosing=k is None, whitening=True)
        found = fit(data, settings, independent)
        genes = {name: np.full(adata.n_vars, fill) for name, fill in _slots.GENE_COLUMNS.items()}
        signatures, unmixing = np.zeros((2, adata.n_vars, found.sources.shape[1]), data.dtype)
        genes["fitted"][mask] = data.varies
        if extend_signatures and not mask.all():
            everything = as_matrix(layer_of(adata, layer), workers)
            centred_on = genes["fitted"] if found.side == "var" else None
            rest = regress_genes(everything, found.sources, scale=bool(scale), centred_on=centred_on)
            genes.update(estimated=rest.estimated, mean=rest.mean, std=rest.std, scale=rest.scale)
            signatures[:] = rest.signatures
    if not found.n_converged:
        warn_not_converged(settings.max_iter, settings.n_runs)
    signatures[mask], unmixing[mask], genes["estimated"][mask] = found.signatures, found.unmixing, data.varies
    genes["mean"][mask], genes["std"][mask] = data.moments.mean, np.sqrt(data.moments.variance)
    genes["scale"][mask] = data.scale
    given = {
        "layer": layer,
        "mask_var": mask_column,
        "scale": bool(scale),
        "fun": fun,
        "alpha": float(alpha),
        "extend_signatures": bool(extend_signatures),
    }
    info = _describe(found, data, settings, given) | {"values": kind}
    target = adata.copy() if copy else adata
    _slots.write(
        target, keys, sources=found.sources, signatures=signatures, unmixing=unmixing, genes=genes, info=info
    )
    logger.info(
        "%s; %d of %d runs converged (%.1f s)",
        summarize_verdicts(found.statistics["verdict"]),
        found.n_converged,
        settings.n_runs,
        time.perf_counter() - started,
    )
    return target if copy else None


def _describe(found: Fit, data: Standardized, settings: Settings, given: dict[str, Any]) -> dict[str, Any]:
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
        "unmixing_norms": np.linalg.norm(found.unmixing, axis=0),
        "omica_version": __version__,
        "projected": False,
    }
