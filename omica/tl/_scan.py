"""`tl.scan_n_comps`."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _stored
from .._assay.data import assemble, resolve_weighting
from .._assay.inputs import prepare_modalities, slots_to_fit
from .._checks import one_of, positive_integer
from .._containers import Default, check_writable
from .._fit.choose import LADDER, choose_n_comps
from .._fit.evidence import Evidence
from .._fit.steps import find_whitened, judge_components, resolve_side
from .._fit.whitening import whiten_exactly
from .._ica.settings import resolve_settings
from .._ica.shape import correlations
from .._log import logger, progress, warn
from .._names import VERDICTS, component_names
from .._workers import start_workers

#: What a component that is not reliable costs in the score, where a reliable one gains 1. Surplus
#: components do little harm, so the score only breaks ties toward the smaller fit.
_PENALTY = 0.1


class Fit(NamedTuple):
    sources: np.ndarray
    statistics: dict[str, np.ndarray]
    n_converged: int


def scan_n_comps(
    adata: AnnData,
    n_comps: Iterable[int] | int | None = None,
    *,
    values: str = "auto",
    observations: str = "auto",
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: Any = Default.HIGHLY_VARIABLE,
    n_top_genes: int | None = None,
    scale: bool | Literal["auto"] = "auto",
    independent: Literal["auto", "obs", "var"] = "auto",
    algorithm: Literal["symmetric", "parallel", "deflation"] = "symmetric",
    fun: Literal["logcosh", "exp", "cube", "skew"] = "logcosh",
    alpha: float = 1.0,
    n_runs: int = 10,
    resample: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    time_limit: float | None = 600,
    random_state: Any = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
) -> pd.DataFrame:
    """How the result changes with the number of components.

    All fits share one whitening of at most 20,000 observations. The other arguments are those of `tl.ica`.

    Parameters
    ----------
    n_comps
        The numbers to try. One number tries round numbers up to it. `None` goes up to the number
        that `tl.ica` would choose.
    time_limit
        Start no further fit after this many seconds, and warn. `None` sets no limit.
    key_added
        The key in `uns`, by default `"ica_scan"`.

    Returns
    -------
    One row per number: `n_comps`, `explained_variance`, `mean_stability`, `min_stability`, a count for each
    verdict, `n_runs_converged`, `score`, and `suggested`, true where the score is highest. It is also stored
    in `uns["ica_scan"]`, with the components of every fit: see `get.scan` and `get.scan_components`.

    References
    ----------
    Kairov et al. (2017). Determining the optimal number of independent components for reproducible
    transcriptomic data analysis. BMC Genomics 18, 712.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> summary = omica.tl.scan_n_comps(adata, [2, 3, 4])
    """
    check_writable(adata)
    key = _stored.check_scan_key(adata, key_added or _stored.SCAN_KEY)
    one_of("independent", independent, ("auto", "obs", "var"))
    ks = _numbers_to_try(n_comps)
    settings = resolve_settings(
        None,
        algorithm=algorithm,
        fun=fun,
        alpha=alpha,
        tol=tol,
        max_iter=max_iter,
        random_state=random_state,
        n_runs=n_runs,
        resample=resample,
    )
    if settings.n_runs < 2:
        raise ValueError("A scan compares runs. Pass n_runs of at least 2.")
    with start_workers(n_jobs) as workers:
        slots = slots_to_fit(adata, layer, use_raw)
        wishes = {
            "values": values,
            "observations": observations,
            "mask_var": mask_var,
            "n_top_genes": n_top_genes,
        }
        modalities = prepare_modalities(adata, slots, None, workers, **wishes)
        data = assemble(
            modalities, adata.n_obs, resolve_weighting(scale), workers, whitening=False
        ).standardized
        side, sample = resolve_side(data, independent)[0], Evidence(data).sample
        evidence = Evidence(sample)
        ks = ks or _numbers_to_try(choose_n_comps(evidence, side)[0]) or []
        whitening, fits, started = whiten_exactly(sample, ks[-1], side), [], time.perf_counter()
        with progress("trying numbers of components", "fits", total=len(ks)) as bar:
            for k in ks:
                found = find_whitened(sample, whitening.first(k), evidence, settings, {})
                sources = sample.product(found.components.unmixing)
                statistics = judge_components(found, sample, sources, settings)
                fits.append(Fit(sources, statistics, found.consensus.n_converged))
                bar.update()
                if time_limit is not None and time.perf_counter() - started > time_limit and k < ks[-1]:
                    warn(
                        f"The scan stopped after n_comps={k}, because its time was up. "
                        "Raise time_limit to try the larger numbers too."
                    )
                    break
    components = _component_table(fits)
    summary = _summary(fits, components)
    suggested, n_reliable = summary.loc[summary["suggested"], ["n_comps", "reliable"]].iloc[0].tolist()
    logger.info("The scan suggests n_comps=%d, which gives %d reliable components.", suggested, n_reliable)
    params = {
        "independent": side,
        "n_runs": settings.n_runs,
        "n_obs": sample.n_obs,
        "random_state": settings.seed,
    }
    _stored.write_scan(
        adata, key, {"summary": summary, "components": components, "suggested": suggested, "params": params}
    )
    return summary.copy()


def _numbers_to_try(n_comps: Iterable[int] | int | None) -> list[int] | None:
    if n_comps is None:
        return None
    if not isinstance(n_comps, Iterable):
        largest = positive_integer("n_comps", n_comps)
        return [*(k for k in LADDER if k < largest), largest]
    ks = sorted({positive_integer("n_comps", k) for k in n_comps})
    if not ks:
        raise ValueError("n_comps is empty. Pass the numbers to try, such as range(5, 55, 5).")
    return ks


def _component_table(fits: list[Fit]) -> pd.DataFrame:
    frames = []
    for found, following in zip(fits, [*fits[1:], None], strict=True):
        k = found.sources.shape[1]
        shown = {
            name: found.statistics[name] for name in ("variance_ratio", "stability", "replication", "verdict")
        }
        frame = pd.DataFrame(
            {"n_comps": k, "component": component_names(k), **shown, "becomes": "", "correlation": np.nan}
        )
        if following is not None:
            links = np.abs(correlations(found.sources, following.sources))
            frame["becomes"] = np.array(component_names(links.shape[1]))[links.argmax(axis=1)]
            frame["correlation"] = links.max(axis=1)
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _summary(fits: list[Fit], components: pd.DataFrame) -> pd.DataFrame:
    summary = components.groupby("n_comps").agg(
        explained_variance=("variance_ratio", "sum"),
        mean_stability=("stability", "mean"),
        min_stability=("stability", "min"),
    )
    counts = pd.crosstab(components["n_comps"], components["verdict"]).reindex(
        columns=[*VERDICTS], fill_value=0
    )
    score = counts["reliable"] - _PENALTY * (counts.index - counts["reliable"])
    converged = [found.n_converged for found in fits]
    return (
        summary.join(counts)
        .assign(n_runs_converged=converged, score=score, suggested=summary.index == score.idxmax())
        .reset_index()
    )
