"""One run on a plain array, with the fields of R's fastICA."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ._fit import fit_once
from ._log import warn_not_converged
from ._matrix import as_matrix, unmasked
from ._prepare.standardize import finite_moments, standardize
from ._solve.settings import resolve_settings
from ._workers import Workers, start_workers


@dataclass(frozen=True, eq=False)
class FastICAResult:
    """What `fastica` returns. `S = X @ K @ W` and `X ≈ S @ A`.

    Attributes
    ----------
    K
        The whitening matrix, p × k.
    W
        The rotation, k × k, with one column per component.
    A
        The mixing matrix, k × p, with one signature per row.
    S
        The sources, n × k, each with mean 0 and variance 1.
    mean
        The column means that were taken off.
    n_iter
        Iterations taken; under deflation, by the slowest component.
    converged
        Whether one more fixed-point step would move no component by more than `tol`.
    trace
        One row per iteration.
    """

    K: np.ndarray
    W: np.ndarray
    A: np.ndarray
    S: np.ndarray
    mean: np.ndarray
    n_iter: int
    converged: bool
    trace: pd.DataFrame
    _centred: Any

    @property
    def X(self) -> np.ndarray:
        """The centred data. For sparse input it is made dense only here, on request."""
        if issparse(self._centred):
            return (self._centred.toarray() - self.mean).astype(self.S.dtype)
        return self._centred

    def __repr__(self) -> str:
        (n, k), p = self.S.shape, len(self.K)
        return f"FastICAResult({n} × {p}, {k} components, converged={self.converged}, n_iter={self.n_iter})"


def _standardize_rows(values: Any, workers: Workers) -> np.ndarray:
    if issparse(values):
        raise ValueError("row_norm=True would make the sparse matrix dense. Pass X.toarray() if it fits.")
    finite_moments(as_matrix(values, workers))
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = centred.std(axis=1, ddof=1, keepdims=True) if values.shape[1] > 1 else np.zeros(1)
    if not spread.all():
        raise ValueError(f"row_norm=True cannot scale row {int(np.argmin(spread))}, which is flat. Drop it.")
    return (centred / spread).astype(values.dtype if values.dtype == np.float32 else np.float64)


def fastica(
    X: Any,
    n_comp: int,
    *,
    algorithm: str = "symmetric",
    fun: Any = "logcosh",
    alpha: float = 1.0,
    row_norm: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    w_init: np.ndarray | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> FastICAResult:
    """One run of FastICA on an array, with sources independent across its rows.

    The other arguments are those of `tl.ica`.

    Parameters
    ----------
    X
        Observations × features, dense or sparse.
    n_comp
        The number of components.
    fun
        `"logcosh"`, `"exp"`, `"cube"`, `"skew"`, or your own contrast as elementwise NumPy functions:
        `(g, g′)`, `(G, g, g′)`, or one function that returns `g(u), g′(u)`, as scikit-learn takes it.
    row_norm
        Give each row mean 0 and standard deviation 1 before anything else.
    w_init
        A k × k start, one row per component. `result.W.T` starts from an earlier result.

    Returns
    -------
    A `FastICAResult`, with components ordered by explained variance.
    """
    if n_comp is None and w_init is None:
        raise ValueError("fastica needs n_comp. To have the number chosen, use omica.tl.ica.")
    settings = resolve_settings(
        n_comp,
        algorithm=algorithm,
        fun=fun,
        alpha=alpha,
        tol=tol,
        max_iter=max_iter,
        random_state=random_state,
        w_init=w_init,
        allow_custom=True,
        count_name="n_comp",
    )
    names = getattr(X, "columns", None)
    values = X if issparse(X) else unmasked(X)
    if values.ndim != 2:
        raise ValueError(f"X has shape {values.shape}. It must be a matrix, observations × features.")
    with start_workers(n_jobs) as workers:
        if row_norm:
            values = _standardize_rows(values, workers)
        data = standardize(as_matrix(values, workers), workers, gene_names=names)
        components, run = fit_once(data, settings, "n_comp")
        sources = components.sources(workers)
    if not run.converged.all():
        warn_not_converged(settings.max_iter)
    mean, dtype = data.moments.mean, data.dtype
    return FastICAResult(
        K=components.whitening.matrix.astype(dtype),
        W=components.w.T.astype(dtype),
        A=components.signatures.T.astype(dtype),
        S=sources,
        mean=mean,
        n_iter=run.n_iter,
        converged=bool(run.converged.all()),
        trace=pd.DataFrame(run.trace),
        _centred=values if issparse(values) else np.subtract(values, mean, out=np.empty(values.shape, dtype)),
    )
