"""`tl.ica`."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _stored
from .._assay.data import assemble, resolve_weighting
from .._assay.inputs import prepare_modalities, slots_to_fit
from .._checks import one_of
from .._containers import Default, MuData, Slot, check_writable
from .._containers.batches import named_batches
from .._containers.parts import places_of_features
from .._fit.space import choose_space
from .._fit.steps import check_fit_memory
from .._ica.settings import Settings, resolve_settings
from .._log import logger, warn_not_converged
from .._matrix.dask import is_dask
from .._names import summarize_verdicts
from .._naming.steps import named_fit
from .._programs.build import Request, fit
from .._programs.select import summarize_names
from .._study.batches import batches_to_fit, confounded_columns, kept_profiles, read_embedding
from .._workers import Workers, start_workers

#: Before the number is chosen, there must be room for this many.
_FEW_COMPONENTS = 5


def ica(
    adata: AnnData | MuData,
    n_comps: int | None = None,
    *,
    values: str | Mapping[str, str] = "auto",
    observations: str | Mapping[str, str] = "auto",
    layer: str | Mapping[str, str | None] | None = None,
    use_raw: bool = False,
    mask_var: Any = Default.HIGHLY_VARIABLE,
    n_top_genes: int | Mapping[str, int | None] | None = None,
    scale: bool | Literal["auto"] = "auto",
    batch_key: str | None = None,
    keep: str | None = None,
    use_rep: str | None = None,
    independent: Literal["auto", "obs", "var"] = "auto",
    algorithm: Literal["symmetric", "parallel", "deflation"] = "symmetric",
    fun: Literal["logcosh", "exp", "cube", "skew"] = "logcosh",
    alpha: float = 1.0,
    n_runs: int = 10,
    resample: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    w_init: np.ndarray | None = None,
    extend_signatures: bool = True,
    lazy: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | MuData | None:
    """Independent component analysis, with a confidence, a verdict and a name for each component.

    Fits `(prepared X − mean) / scale ≈ sources @ signatures.T`. Sources have unit variance, so a
    signature is the change in each gene per standard deviation of its source. Components are ordered by
    explained variance. Those that human or mouse genes identify are named, as by `tl.annotate`, and point
    the way of their name.

    Parameters
    ----------
    adata
        Observations × genes. The matrix may be dense or sparse, and in memory, in a backed h5ad, in zarr or
        in a Dask array. It is never changed. A dense matrix in memory may have missing values.
        The modalities of a MuData are fitted together, and samples may lack some of them. Each is prepared
        on its own, and weighted so that its features have a mean variance of 1. `values`,
        `observations`, `layer`, `mask_var` and `n_top_genes` may then be dicts by modality.
    n_comps
        The number of components. `None` fits a ladder of many numbers, and keeps the programs that are
        worth reading. Across observations, or for one run, it takes as many as there are principal
        components above the noise.
    values
        The assay. `"counts"` are scaled by their size and logged. `"linear"` values and `"proportions"` are
        logged. `"intensities"` are brought to one level and logged, and in them and in `"log_intensities"`
        a zero is missing. `"peaks"` get TF-IDF, `"antibodies"` a centred log ratio, `"cytometry"` an
        arcsinh, and `"compositions"` logs of their shares. `"log"`, `"betas"`, `"scaled"` and `"binary"`
        values are fitted as they are. `"auto"` goes by what the data declares, and else by how the values
        behave.
    observations
        `"cells"` for single cells and spots, or `"samples"` for bulk data. `"auto"` goes by their zeros,
        their number and their positions. Where these leave it open, they are fitted as samples, and tests
        ask for `sample_key`.
    layer
        The layer to fit, or `None` for `X`.
    use_raw
        Fit `adata.raw`. Tables of genes then cover all the genes of `raw`.
    mask_var
        The genes to fit: a boolean array, a boolean column of `var`, or `None` for all. By default those
        marked `highly_variable`. Where none are, the 2,000 most variable genes of single cells, the genes
        with enough counts in bulk RNA-seq, and otherwise all.
    n_top_genes
        Fit this many of the most variable genes instead, or all for 0.
    scale
        `True` divides each gene by its standard deviation, and `False` leaves it. `"auto"` leaves bulk data,
        but for Pareto scaling of metabolites, and divides the genes of single cells by √(their variance +
        1.2 × the mean variance).
    batch_key
        A column of `obs`. The components are then those that its batches share. Cells are aligned type by
        type, so batches may differ in composition. Batches of bulk samples are centred.
    keep
        A column of `obs`, such as the condition, whose effect is to stay in the sources although the batches
        differ in it. It serves drawing. Tests need none, and after it they refuse a covariate that varies
        only between batches.
    use_rep
        An embedding in `obsm`, as from Harmony, scVI or LSI, within which to find the sources. Signatures
        are still over the genes.
    independent
        `"obs"` makes the sources independent across observations, `"var"` makes the signatures independent
        across genes, and `"auto"` chooses for each component.
    algorithm
        `"symmetric"` (or `"parallel"`) finds all components at once, `"deflation"` one after another.
    fun
        The contrast, which measures how far a source is from Gaussian.
    alpha
        The steepness of `"logcosh"`, from 1 to 2.
    n_runs
        Random starts to merge for a fixed number of components. A ladder has one run for each rung. One
        run is the plain method: an exact fixed point, which is not refined and gets no confidence.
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
    lazy
        For a Dask array: leave the sources lazy, so that the workers compute them when they are used or
        written. Their statistics, and the weights of genes outside the fit, then come from a sample.
    random_state
        Seeds the random starts of `n_comps=k` and of `n_runs=1`, and the samples of `resample=True`. The
        default fit does not depend on it.
    n_jobs
        Threads, or `None` for all cores. The result does not depend on it.
    key_added
        Store under this key in `obsm`, `varm` and `uns`.
    copy
        Return a copy with the result and leave `adata` as it is.

    Returns
    -------
    `None`, or with `copy=True` the copy. These slots are set, and `omica.get` reads them as labelled frames:

    `obsm["X_ica"]`, shape `(n_obs, n_comps)`
        The sources: how active each component is in each observation.
    `varm["ICs"]`, shape `(n_vars, n_comps)`
        The signatures, with zeros for genes that have no estimate.
    `varm["ica_unmixing"]`, shape `(n_vars, n_comps)`
        The weights that turn the prepared, centred and scaled values into sources.
    `varm["ica_covariances"]`, shape `(n_vars, n_comps)`
        The covariance of each centred and scaled gene with each source.
    `var["ica_*"]`, each of shape `(n_vars,)`
        Among them, whether the gene was `fitted` and `estimated`, and its `mean`, `std` and `scale`.
    `obsm["ica_origin"]`, shape `(n_obs, 3)`
        Which fit each observation belongs to, and how it was scaled.
    `obsm["ica_outliers"]`, shape `(n_obs, 3)`
        For bulk samples, what `get.outliers` reads.
    `uns["ica"]`
        The table of `get.components`, the arguments, the preparation and the reason for each automatic
        choice.

    References
    ----------
    Hyvärinen (1999). Fast and robust fixed-point algorithms for independent component analysis. IEEE
    Transactions on Neural Networks 10, 626–634.

    Ablin, Cardoso and Gramfort (2018). Faster ICA under orthogonal constraint. ICASSP 2018.

    Himberg, Hyvärinen and Esposito (2004). Validating the independent components of neuroimaging time series
    via clustering and visualization. NeuroImage 22, 1214–1222.

    Examples
    --------
    >>> adata = omica.datasets.pbmc68k_reduced()
    >>> omica.tl.ica(adata)
    >>> verdicts = omica.get.components(adata)
    >>> genes = omica.get.top_genes(adata, "reliable")
    """
    started = time.perf_counter()
    check_writable(adata, copy)
    keys = _stored.Keys.of(key_added)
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
    request = Request(
        settings=settings,
        fun=fun,
        alpha=float(alpha),
        independent=independent,
        scale=resolve_weighting(scale),
        extend_signatures=bool(extend_signatures),
        lazy=lazy,
        batch_key=batch_key,
        keep=keep,
        use_rep=use_rep,
    )
    if batch_key is not None and use_rep is not None:
        raise ValueError("batch_key and use_rep both say how to treat batches. Pass only one of them.")
    if keep is not None and batch_key is None:
        raise ValueError("keep= names what batch_key must not remove. Pass batch_key too, or leave it out.")
    if lazy and (batch_key or use_rep):
        raise ValueError("batch_key and use_rep need all the sources in memory. Leave out lazy=True.")
    slots = slots_to_fit(adata, layer, use_raw)
    batches = None if batch_key is None else batches_to_fit(adata, batch_key)
    names = None if batch_key is None else named_batches(adata, batch_key)[1]
    embedding = None if use_rep is None else read_embedding(adata, use_rep, settings.n_comps)
    confounding = "" if batches is None else confounded_columns(adata, str(batch_key), batches, keep)
    kept = None if keep is None or batches is None else kept_profiles(adata, keep, batches)

    with start_workers(n_jobs) as workers:
        _check_before_work(adata, slots, settings, lazy, workers)
        modalities = prepare_modalities(
            adata,
            slots,
            batches,
            workers,
            values=values,
            observations=observations,
            mask_var=mask_var,
            n_top_genes=n_top_genes,
        )
        data = assemble(modalities, adata.n_obs, request.scale, workers)
        space = choose_space(data.standardized, batches, kept, embedding, settings.n_comps)
        found = named_fit(fit(data, space, request, names), data.modalities)

    record = _stored.Record(found.model, _stored.History.of(found, confounding))
    if not record.history.n_runs_converged:
        warn_not_converged(settings.max_iter, found.model.params.n_runs)
    target = adata.copy() if copy else adata
    _stored.write(target, keys, record, found.scores, dict(enumerate(slots)), found.model.all_genes, n_jobs)
    logger.info("%s", summarize_names(found.model))
    logger.info(
        "%s; %d of %d runs converged (%.1f s)",
        summarize_verdicts(found.model.table["verdict"]),
        record.history.n_runs_converged,
        found.model.params.n_runs,
        time.perf_counter() - started,
    )
    return target if copy else None


def _check_before_work(
    adata: AnnData | MuData, slots: list[Slot], settings: Settings, lazy: bool, workers: Workers
) -> None:
    # This refuses names in `raw` that cannot be matched.
    places_of_features(slots, adata.n_vars)
    if not lazy:
        check_fit_memory(slots[0].values, settings.n_comps or _FEW_COMPONENTS, settings, workers)
    elif slots[0].part.name or not is_dask(slots[0].values):
        raise ValueError(
            "lazy=True needs a Dask array. Leave it out, or open the matrix with read_elem_lazy."
        )
