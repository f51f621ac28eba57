"""`tl.scan_n_comps`."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _stored
from .._checks import one_of, positive_integer
from .._fit import resolve_side
from .._judge.choose import candidates, choosing_sample, look_at_spectrum
from .._judge.noise import NoiseModel
from .._judge.scan import LADDER, Trial, best_trial, scan, successors
from .._log import logger, warn
from .._names import VERDICTS, component_names
from .._solve.settings import resolve_settings
from .._whiten.whitening import whiten_exactly
from .._workers import start_workers
from ._input import Default, prepare, source_of


def scan_n_comps(
    adata: AnnData,
    n_comps: Iterable[int] | int | None = None,
    *,
    values: str = "auto",
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: Any = Default.HIGHLY_VARIABLE,
    n_top_genes: int | None = None,
    scale: bool = False,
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
        The numbers to try. One number tries round numbers up to it. `None` goes up to the edge of the noise.
    time_limit
        Start no further fit after this many seconds, and warn. `None` sets no limit.
    key_added
        The key in `uns`, by default `"ica_scan"`.

    Returns
    -------
    One row per number: `n_comps`, `explained_variance`, `mean_stability`, `min_stability`, a count for each
    verdict, `n_runs_converged`, `score`, and `suggested`, true where the score is highest. It is also
    stored, with the components of every fit: see `get.scan` and `get.scan_components`.
    """
    _stored.check_writable(adata)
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
        prepared = prepare(adata, source_of(adata, layer, use_raw), values, mask_var, n_top_genes, workers)
        data = prepared.standardized(bool(scale), workers, choosing=True, whitening=False)
        side, sample = resolve_side(data, independent, {}), choosing_sample(data)
        if ks is None:
            whitening, noise, n_signal = look_at_spectrum(sample, side)
            ks = candidates(whitening, n_signal)
        else:
            whitening = whiten_exactly(sample, ks[-1], side)
            noise = NoiseModel(sample, whitening)
        trials, started = [], time.perf_counter()
        with closing(scan(whitening, noise, ks, settings)) as fits:
            for trial in fits:
                trials.append(trial)
                if time_limit is not None and time.perf_counter() - started > time_limit and trial.k < ks[-1]:
                    warn(f"The scan stopped after n_comps={trial.k}. Raise time_limit to go on.")
                    break
    components = _component_table(trials, sample.variance.sum())
    summary, suggested = _summary(trials, components), best_trial(trials)
    logger.info("suggested n_comps=%d, with %d reliable components", suggested.k, suggested.n_reliable)
    params = {
        "independent": side,
        "n_runs": settings.n_runs,
        "n_obs": sample.n_obs,
        "random_state": settings.seed,
    }
    _stored.write_scan(
        adata, key, {"summary": summary, "components": components, "suggested": suggested.k, "params": params}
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


def _component_table(trials: list[Trial], total_variance: float) -> pd.DataFrame:
    frames = []
    for trial, following in zip(trials, [*trials[1:], None], strict=True):
        found, order = trial.judged, trial.judged.components.order()
        frame = pd.DataFrame(
            {
                "n_comps": trial.k,
                "component": component_names(trial.k),
                "variance_ratio": found.components.variances[order] / total_variance,
                "stability": found.stability[order],
                "verdict": found.verdict[order],
                "becomes": "",
                "correlation": np.nan,
            }
        )
        if following is not None:
            links = np.abs(successors(trial, following))[order][:, following.judged.components.order()]
            frame["becomes"] = np.array(component_names(following.k))[links.argmax(axis=1)]
            frame["correlation"] = links.max(axis=1)
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _summary(trials: list[Trial], components: pd.DataFrame) -> pd.DataFrame:
    summary = components.groupby("n_comps").agg(
        explained_variance=("variance_ratio", "sum"),
        mean_stability=("stability", "mean"),
        min_stability=("stability", "min"),
    )
    counts = pd.crosstab(components["n_comps"], components["verdict"]).reindex(
        columns=[*VERDICTS], fill_value=0
    )
    return (
        summary.join(counts)
        .assign(
            n_runs_converged=[trial.n_converged for trial in trials],
            score=[trial.score for trial in trials],
            suggested=summary.index == best_trial(trials).k,
        )
        .reset_index()
    )
