"""FastICA as a scikit-learn transformer."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._fit import fit_once
from ._log import warn_not_converged
from ._matrix import as_matrix, float_dtype, unmasked
from ._prepare.standardize import standardize
from ._solve.settings import resolve_settings
from ._workers import start_workers


def _without_mask(X: Any) -> Any:
    """scikit-learn would drop the mask, and keep the values under it."""
    return unmasked(X) if np.ma.isMaskedArray(X) else X


class FastICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """One run of FastICA as a scikit-learn transformer. It also takes sparse input.

    The other arguments are those of `fastica`.

    Parameters
    ----------
    n_components
        The number of components, or `None` for as many as the data's rank.
    fun_args
        Keyword arguments for a callable `fun`. As in scikit-learn, `{"alpha": …}` also sets `alpha`.

    Attributes
    ----------
    components_
        The unmixing matrix, k × p.
    mixing_
        The signatures, p × k.
    whitening_
        The whitening matrix, k × p.
    mean_
        The feature means.
    n_iter_
        Iterations taken; under deflation, by the slowest component.
    converged_
        Whether the run converged.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "symmetric",
        fun: Any = "logcosh",
        alpha: float = 1.0,
        fun_args: dict[str, Any] | None = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        w_init: np.ndarray | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.fun = fun
        self.alpha = alpha
        self.fun_args = fun_args
        self.tol = tol
        self.max_iter = max_iter
        self.w_init = w_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the sources."""
        fun_args = self.fun_args or {}
        settings = resolve_settings(
            self.n_components,
            algorithm=self.algorithm,
            fun=functools.partial(self.fun, **fun_args) if callable(self.fun) else self.fun,
            alpha=fun_args.get("alpha", self.alpha),
            tol=self.tol,
            max_iter=self.max_iter,
            random_state=self.random_state,
            w_init=self.w_init,
            allow_custom=True,
            count_name="n_components",
        )
        X = validate_data(
            self,
            _without_mask(X),
            accept_sparse=("csr", "csc"),
            ensure_min_samples=2,
            ensure_all_finite=False,
        )
        with start_workers(self.n_jobs) as workers:
            data = standardize(
                as_matrix(X, workers), workers, gene_names=getattr(self, "feature_names_in_", None)
            )
            components, run = fit_once(data, settings, "n_components")
            sources = components.sources(workers)
        self.components_ = components.unmixing.T.astype(data.dtype)
        self.mixing_ = components.signatures.astype(data.dtype)
        self.whitening_ = components.whitening.matrix.T.astype(data.dtype)
        self.mean_ = data.moments.mean
        self.n_iter_, self.converged_ = run.n_iter, bool(run.converged.all())
        self._n_features_out = sources.shape[1]
        if not self.converged_:
            warn_not_converged(settings.max_iter)
        return sources

    def fit(self, X: Any, y: Any = None) -> FastICA:
        """Fit to `X`, observations × features."""
        self.fit_transform(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The sources of new observations."""
        check_is_fitted(self)
        X = validate_data(self, _without_mask(X), accept_sparse=("csr", "csc"), reset=False)
        with start_workers(self.n_jobs) as workers:
            return as_matrix(X, workers).product(
                self.mean_, self.components_.T.astype(float), float_dtype(X.dtype)
            )

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The data that the sources `X` stand for."""
        check_is_fitted(self)
        mixed = check_array(X, dtype=[np.float64, np.float32]) @ self.mixing_.T
        return mixed + self.mean_.astype(mixed.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
