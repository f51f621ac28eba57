"""Cox's regression and Kaplan and Meier's curve, from statsmodels."""

from __future__ import annotations

import warnings

import numpy as np

#: On a standardised predictor, so large a standard error means that the likelihood has no maximum.
_RUNAWAY_ERROR = 100


def log_hazard(time: np.ndarray, event: np.ndarray, predictors: np.ndarray) -> tuple[float, float]:
    """The coefficient of the first predictor and its standard error, or NaN where there is no finite one."""
    from statsmodels.duration.hazard_regression import PHReg

    if np.linalg.matrix_rank(predictors) < predictors.shape[1]:
        return np.nan, np.nan
    # Efron's rule for ties is R's default, and far less biased than Breslow's where times are rounded.
    model = PHReg(time, predictors, status=event.astype(float), ties="efron")
    # Newton's steps can overshoot where a source has far outliers. BFGS is slower, but searches each line.
    for method in ("newton", "bfgs"):
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                fit = model.fit(method=method, maxiter=35 if method == "newton" else 200)
            except np.linalg.LinAlgError:
                continue
            # At the maximum, one more step would move the estimate by a tiny share of its error.
            settled = abs(model.score(fit.params)[0]) * fit.bse[0] < 1e-2
        if settled and fit.bse[0] < _RUNAWAY_ERROR:
            return float(fit.params[0]), float(fit.bse[0])
    return np.nan, np.nan


def kaplan_meier(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of the curve's steps, from 0 to the last follow-up, and the share without an event."""
    from statsmodels.duration.survfunc import SurvfuncRight

    with np.errstate(all="ignore"):
        curve = SurvfuncRight(time, event.astype(int))
    shares = np.r_[1, curve.surv_prob]
    return np.r_[0, curve.surv_times, time.max()], np.r_[shares, shares[-1]]
