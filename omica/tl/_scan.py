"""`tl.scan_n_comps`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from .. import _stored
from .._assay.data import assemble, resolve_weighting
from .._assay.inputs import prepare_modalities, slots_to_fit
from .._checks import one_of, positive_integer
from .._containers import Default, MuData, check_writable
from .._fit.scan import scan
from .._fit.subsample import draw_subsample
from .._fit.technical import with_depth_and_plex
from .._ica.settings import resolve_settings
from .._log import logger
from .._workers import start_workers


def scan_n_comps(
    adata: AnnData | MuData,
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
    """How programs appear and split as the number of components grows.

    It makes one run at each number, from a start that is taken from the data, on one whitening of at most
    20,000 observations. Each component is then compared with the programs that `tl.ica` finds by default,
    and a version of one gets that program's verdict. Any other is `unstable` or `noise`. The other arguments
    are those of `tl.ica`.

    Parameters
    ----------
    n_comps
        The numbers to try. One number takes the ladder of `tl.ica` up to it, and `None` up to the rank of
        the data or 250.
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
        data = assemble(modalities, adata.n_obs, resolve_weighting(scale), workers, whitening=False)
        sample = draw_subsample(with_depth_and_plex(data.standardized, data))
        summary, components, side = scan(sample, settings, independent, ks, time_limit)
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


def _numbers_to_try(n_comps: Iterable[int] | int | None) -> list[int] | int | None:
    if n_comps is None:
        return None
    if not isinstance(n_comps, Iterable):
        return positive_integer("n_comps", n_comps)
    ks = sorted({positive_integer("n_comps", k) for k in n_comps})
    if not ks:
        raise ValueError("n_comps is empty. Pass the numbers to try, such as range(5, 55, 5).")
    return ks
