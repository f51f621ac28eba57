"""Which bulk samples stand apart. Each is predicted from all the others, and judged by what is left.

The fit's own residual would not do: a bad sample takes a component for itself, and so leaves little.
The members of a small real group predict each other, so they do not stand apart.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from .._assay.data import Data
from .._log import logger
from .._matrix import dense_array
from .._matrix.sampling import INTERNAL_SEED
from .noise import FEW_GENES

#: Fewer samples do not show what is usual. More are not read into memory whole.
FEWEST_SAMPLES, MOST_SAMPLES = 5, 5000
#: Evenly spaced features are taken, up to this many values. That bounds the time.
_MOST_VALUES = 1e6
#: The log of an unusual residual lies this many standard deviations above the median.
_UNUSUAL = 5
#: It matters from this many times the usual residual on. Among close replicates, less can be unusual.
_LARGE = 1.5
#: A shallow library is expected to be noisier, but only down to the median depth divided by this.
_SHALLOWEST = 10
#: Directions with less than this share of the largest variance are rounding errors.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Outliers:
    """An entry for each observation."""

    stands_apart: np.ndarray
    #: As a multiple of what is usual at its depth. NaN for an observation without values.
    residual: np.ndarray
    #: The position of the largest component that it has to itself, or −1.
    component: np.ndarray


def _values_and_gaps(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """The fitted values in their natural scale, with gaps filled, and which of them were measured."""
    fitted = data.standardized
    columns = np.flatnonzero(fitted.varies)
    columns = columns[:: int(np.ceil(fitted.n_obs * len(columns) / _MOST_VALUES))]
    scale = fitted.natural_scale[columns].astype(np.float64)
    if data.completed is None:
        values = dense_array(fitted.rows(fitted.n_obs)[:, columns])
        return values / scale, np.ones(values.shape, bool)
    measured = np.zeros(fitted.matrix.shape, bool)
    for modality, block in zip(data.modalities, data.blocks, strict=True):
        measured[modality.slot.part.rows, block] = modality.gapped is None or ~np.isnan(modality.gapped)
    return data.completed.filled[:, columns] / scale, measured[:, columns]


def _shallowness(data: Data) -> np.ndarray:
    """What each sample was multiplied by to bring it to the common depth, relative to the median."""
    shallowness = np.ones(data.standardized.n_obs)
    for modality in data.modalities:
        if modality.transform is not None:
            factor = modality.transform.factor
            shallowness[modality.slot.part.rows] *= factor / np.median(factor)
    return np.minimum(shallowness, _SHALLOWEST)


def _principal_components(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their sums of squares, and their scores at unit length. The shorter side is the cheaper one."""
    is_wide = centred.shape[0] <= centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = squares > _ROUNDING * squares[-1]
    squares, vectors = squares[kept], vectors[:, kept]
    return squares, vectors if is_wide else centred @ vectors / np.sqrt(squares)


def _prediction_errors(values: np.ndarray) -> np.ndarray:
    """What a ridge regression on the other samples leaves of each, less the noise that they bring into it."""
    centred = values - values.mean(axis=0)
    variances = centred.var(axis=0)
    squares, scores = _principal_components(centred / np.sqrt(variances + variances.mean()))
    # The median component is noise, so with this ridge only what exceeds the noise is predicted.
    shrinkage = squares / (squares + np.median(squares))
    errors = centred - (scores * shrinkage) @ (scores.T @ centred)
    noise_left = 1 - 1 / len(values) - scores**2 @ (shrinkage * (2 - shrinkage))
    return errors / np.sqrt(np.maximum(noise_left, _ROUNDING))[:, None]


def _usual_at_depth(variances: np.ndarray, shallowness: np.ndarray) -> np.ndarray:
    """Counting noise grows with 1 / depth. The line goes through the medians of the deep and shallow half."""
    deep, shallow = np.array_split(np.argsort(shallowness), 2)
    rise = np.median(variances[shallow]) - np.median(variances[deep])
    run = np.median(shallowness[shallow]) - np.median(shallowness[deep])
    # It cannot be more than all of the noise.
    slope = np.clip(rise / max(run, _ROUNDING), 0, np.median(variances))
    return np.median(variances) + slope * np.maximum(shallowness - 1, 0)


def _residuals(values: np.ndarray, measured: np.ndarray, shallowness: np.ndarray) -> np.ndarray:
    """Each sample's root mean square error, with each feature in units of its error in the other samples."""
    errors = _prediction_errors(values)
    # A shift of all features is a matter of normalisation, which a few abundant ones can move.
    errors -= errors.mean(axis=1, keepdims=True, where=measured)
    squares = errors**2 * measured
    in_others = (squares.sum(axis=0) - squares) / np.maximum(measured.sum(axis=0) - 1, 1)
    # A feature can be quiet by chance, and must not then count for many.
    squares /= in_others + np.median(squares.sum(axis=1) / measured.sum(axis=1))
    # One wild value does not make a bad sample.
    variances = (squares.sum(axis=1) - squares.max(axis=1)) / measured.sum(axis=1)
    residuals = np.sqrt(variances / _usual_at_depth(variances, shallowness))
    return residuals / np.median(residuals)


def _unusual_from(residuals: np.ndarray) -> float:
    """The spread is that of the upper half, since residuals are skewed."""
    spread = np.log(np.quantile(residuals, 0.75)) / scipy.special.ndtri(0.75)
    return float(np.exp(_UNUSUAL * spread))


def find_outliers(data: Data, measures: pd.DataFrame, sources: Any) -> Outliers | None:
    """`measures` has a row for each of the `sources`. Gives `None` for data that cannot be checked."""
    fitted = data.standardized
    if fitted.cells or fitted.n_obs > MOST_SAMPLES or fitted.n_genes < FEW_GENES:
        return None
    values, measured = _values_and_gaps(data)
    rows = np.flatnonzero(measured.any(axis=1))
    # A copy would predict its sample perfectly. Only equal rows have equal random sums.
    sums = (values * np.random.default_rng(INTERNAL_SEED).standard_normal(values.shape[1])).sum(axis=1)
    _, distinct, copy_of = np.unique(sums[rows], return_index=True, return_inverse=True)
    if len(distinct) < FEWEST_SAMPLES:
        return None
    distinct = rows[distinct]
    of_distinct = _residuals(values[distinct], measured[distinct], _shallowness(data)[distinct])
    residual = np.full(fitted.n_obs, np.nan)
    residual[rows] = of_distinct[copy_of]

    component = np.full(fitted.n_obs, -1)
    matters = residual >= _LARGE
    for at in np.flatnonzero(measures["one_observation"])[::-1]:
        owners = sums == sums[np.abs(np.asarray(sources[:, at])).argmax()]
        component[owners] = at
        matters[owners] |= measures["signal_to_noise"].iloc[at] > 1
    return Outliers(matters & (residual > _unusual_from(of_distinct)), residual, component)


def log_outliers(outliers: Outliers | None) -> None:
    if outliers is not None and outliers.stands_apart.any():
        count = outliers.stands_apart.sum()
        logger.info(f"Samples that stand apart from the rest: {count}. omica.get.outliers lists them.")
