"""Cox's regression, which equals that of statsmodels but is far faster, and Kaplan and Meier's curve."""

from __future__ import annotations

from typing import Any

import numpy as np

#: On a standardised predictor, so large a standard error means that the likelihood has no maximum.
_RUNAWAY_ERROR = 100
_MOST_STEPS, _MOST_HALVINGS = 50, 30
#: The fit has settled when a step moves no coefficient further than this.
_SETTLED = 1e-7


class _Likelihood:
    """Efron's rule for ties is R's default, and far less biased than Breslow's where times are rounded."""

    def __init__(self, time: np.ndarray, event: np.ndarray, predictors: np.ndarray) -> None:
        # Latest first, so that a running sum is over those still at risk.
        order = np.argsort(-time, kind="stable")
        self._predictors, self._event = predictors[order], event[order]
        _, self._starts, self._time_of = np.unique(-time[order], return_index=True, return_inverse=True)
        self._event_times = self._time_of[self._event]
        self._last_at_risk = np.r_[self._starts[1:], len(time)][self._event_times] - 1
        # Of events at one time, each next one counts the others as a little less at risk.
        earlier = np.arange(len(self._event_times)) - np.searchsorted(self._event_times, self._event_times)
        self._gone = earlier / np.bincount(self._event_times)[self._event_times]

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sums of the columns over those at risk."""
        at_risk = values.cumsum(axis=0)[self._last_at_risk]
        if self._gone.any():
            tied = np.add.reduceat(values * self._event[:, None], self._starts)
            at_risk -= self._gone[:, None] * tied[self._event_times]
        return at_risk

    def at(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log of the partial likelihood, its gradient, and the information."""
        x, n_times = self._predictors, len(self._starts)
        logs = x @ coefficients
        logs -= logs.max()
        hazards = np.exp(logs)
        totals = self._at_risk(hazards[:, None])
        means = self._at_risk(hazards[:, None] * x) / totals
        until = np.bincount(self._event_times, 1 / totals[:, 0], n_times)[::-1].cumsum()[::-1]
        spared = np.bincount(self._event_times, self._gone / totals[:, 0], n_times)
        expected = hazards * (until[self._time_of] - self._event * spared[self._time_of])
        information = x.T @ (x * expected[:, None]) - means.T @ means
        return logs[self._event].sum() - np.log(totals).sum(), (self._event - expected) @ x, information


def log_hazard(
    time: np.ndarray, event: np.ndarray, predictors: np.ndarray, strata: np.ndarray
) -> tuple[float, float]:
    """The coefficient of the first predictor and its standard error, or NaN where there is no finite one.

    Each of the `strata` has a baseline hazard of its own.
    """
    if np.linalg.matrix_rank(predictors.T @ predictors, hermitian=True) < predictors.shape[1]:
        return np.nan, np.nan
    members = [strata == stratum for stratum in np.unique(strata[event])]
    parts = [_Likelihood(time[own], event[own], predictors[own]) for own in members]

    def likelihood_at(coefficients: np.ndarray) -> list[Any]:
        return [sum(terms) for terms in zip(*(part.at(coefficients) for part in parts), strict=True)]

    coefficients = np.zeros(predictors.shape[1])
    with np.errstate(all="ignore"):
        level, gradient, information = likelihood_at(coefficients)
        for _ in range(_MOST_STEPS):
            # A level without any event runs off to minus infinity, which leaves the first coefficient sound.
            covariance = np.linalg.pinv(information, hermitian=True)
            step = covariance @ gradient
            if abs(step[0]) < _SETTLED and step @ gradient < _SETTLED:
                error = np.sqrt(covariance[0, 0])
                return (
                    (float(coefficients[0]), float(error)) if 0 < error < _RUNAWAY_ERROR else (np.nan, np.nan)
                )
            # Newton's steps can overshoot where a source has far outliers.
            for _ in range(_MOST_HALVINGS):
                trial = likelihood_at(coefficients + step)
                if np.isfinite(trial[2]).all() and trial[0] > level - _SETTLED:
                    break
                step /= 2
            else:
                break
            coefficients += step
            level, gradient, information = trial
    return np.nan, np.nan


def kaplan_meier(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of the curve's steps, from 0 to the last follow-up, and the share without an event."""
    from statsmodels.duration.survfunc import SurvfuncRight

    with np.errstate(all="ignore"):
        curve = SurvfuncRight(time, event.astype(int))
    shares = np.r_[1, curve.surv_prob]
    return np.r_[0, curve.surv_times, time.max()], np.r_[shares, shares[-1]]
