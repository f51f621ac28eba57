"""The prepared modalities as one matrix: centred, weighted, and without gaps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from .._checks import check_memory
from .._matrix import as_matrix, dense_array, float_dtype
from .._matrix.sampling import rows_for_choice
from .._matrix.standardized import Standardized, standardize
from .._workers import Workers
from .complete import Completed, check_fillable, complete
from .modality import Modality
from .weights import pareto_scale

#: The argument `scale` of `tl.ica`.
Weighting = bool | Literal["auto"]

#: The joined matrix, a modality on its way into it, and the squares that the noise test holds.
_COPIES = 3
#: Means that sum to less than this share of the spreads are those of centred values.
_NO_MEAN = 0.01


@dataclass(frozen=True)
class Data:
    """What is fitted. An AnnData has one modality, and a MuData may have several."""

    modalities: list[Modality]
    #: The chosen features of all modalities, side by side.
    standardized: Standardized
    #: What each modality was divided by, as part of each of its features' scale.
    weights: list[float]
    #: If there were gaps, how they were filled.
    completed: Completed | None

    @property
    def std(self) -> np.ndarray:
        """Of each chosen feature, with the noise that its filled values lack."""
        lacking = 0 if self.completed is None else self.completed.lacking_variance
        return np.sqrt(self.standardized.moments.variance + lacking)

    @property
    def blocks(self) -> list[slice]:
        """Each modality's columns in `standardized`."""
        return blocks_of([modality.mask.sum() for modality in self.modalities])


def blocks_of(widths: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *widths]))]


def is_centred(mean: np.ndarray, spread: np.ndarray) -> bool:
    return bool(np.abs(mean).sum() < _NO_MEAN * spread.sum())


def _noted_spread(modality: Modality) -> np.ndarray | None:
    """`sc.pp.scale` keeps each gene's earlier standard deviation in `var["std"]`."""
    if "std" not in modality.slot.var:
        return None
    noted = pd.to_numeric(modality.slot.var["std"], errors="coerce").to_numpy(float)
    return noted[modality.mask] if (noted > 0).all() else None


def _weighted(plain: Standardized, modality: Modality, weighting: Weighting) -> Standardized:
    data = replace(
        plain, cells=modality.preparation.cells, share_a_total=modality.preparation.units.total is not None
    )
    natural = modality.assay.natural_scale(data, _noted_spread(modality))
    spread = np.sqrt(data.moments.variance)
    if modality.preparation.metabolites:
        natural = pareto_scale(data)
    if weighting == "auto":
        scale = natural
    elif weighting:
        scale = np.where(data.varies, spread, 1.0)
    else:
        scale = data.scale
    data = replace(data, scale=scale, natural_scale=natural)
    if not is_centred(data.moments.mean, spread):
        return data
    # Centring erases the means. In cells, the spread then tells how strong a gene is. In bulk data, it
    # comes from the gene's programs more than from its level.
    level = spread / natural if data.cells else np.zeros(len(spread))
    return replace(data, level=level, level_is_mean=False)


def _of_small_groups(modalities: list[Modality], n_obs: int) -> tuple[np.ndarray | None, np.ndarray | None]:
    """For sums of cells: the borrowed share of each modality, and the chosen features' sampling noise."""
    if all(modality.mixed is None for modality in modalities):
        return None, None
    blocks = blocks_of([modality.mask.sum() for modality in modalities])
    borrowed = np.zeros((n_obs, len(modalities)))
    noise = np.zeros((n_obs, blocks[-1].stop))
    for number, modality in enumerate(modalities):
        if modality.mixed is not None:
            rows = modality.slot.part.rows
            borrowed[rows, number] = modality.mixed.borrowed
            noise[rows, blocks[number]] = modality.mixed.sampling_noise[:, modality.mask]
    return borrowed, noise


def _single(
    modality: Modality,
    weighting: Weighting,
    workers: Workers,
    whitening: bool,
    borrowed: np.ndarray | None = None,
) -> Data:
    """The matrix stays where it is stored, unless it has gaps."""
    completed = None
    if modality.gapped is None:
        matrix = as_matrix(modality.slot.values, workers, modality.mask, modality.transform)
    else:
        completed = complete(modality.gapped, workers, borrowed=borrowed)
        matrix = completed.matrix(workers)
    matrix.plan_first_pass(rows_for_choice(*matrix.shape), whitening=whitening)
    plain = standardize(matrix, workers, list(modality.slot.var.index[modality.mask]))
    return Data([modality], _weighted(plain, modality, weighting), [1.0], completed)


def _root_mean_variance(data: Standardized) -> float:
    return float(np.sqrt(data.variance[data.varies].mean()))


def empty_table(n_obs: int, width: int, dtype: np.dtype) -> np.ndarray:
    """For modalities side by side. What an observation lacks stays NaN."""
    check_memory(
        _COPIES * n_obs * width * dtype.itemsize,
        f"Joining the modalities into a dense {n_obs:,} × {width:,} matrix",
        "Fit fewer features with n_top_genes=, or fewer observations.",
    )
    return np.full((n_obs, width), np.nan, dtype)


def _side_by_side(
    modalities: list[Modality],
    n_obs: int,
    weighting: Weighting,
    workers: Workers,
    borrowed: np.ndarray | None,
) -> Data:
    """Each modality is weighted so that its features have a mean variance of 1."""
    widths = [modality.mask.sum() for modality in modalities]
    blocks = blocks_of(widths)
    dtype = np.result_type(*(float_dtype(modality.peeked.dtype) for modality in modalities))
    values = empty_table(n_obs, sum(widths), dtype)
    weights, scales, natural_scales, levels = [], [], [], []
    levels_are_means = True
    for modality, block in zip(modalities, blocks, strict=True):
        with modality.slot.part.named_in_errors():
            own = _single(modality, weighting, workers, whitening=False).standardized
        weights.append(_root_mean_variance(own))
        scales.append(own.scale * weights[-1])
        natural_scales.append(own.natural_scale * _root_mean_variance(own.in_natural_scale()))
        levels.append(own.level)
        levels_are_means &= own.level_is_mean
        if modality.gapped is None:
            values[modality.slot.part.rows, block] = dense_array(own.rows(own.n_obs))
        else:
            values[modality.slot.part.rows, block] = modality.gapped

    completed = None
    if np.isnan(values.sum()) or borrowed is not None:
        check_fillable(values, [])
        completed = complete(values, workers, blocks, borrowed)
        matrix = completed.matrix(workers)
    else:
        matrix = as_matrix(values, workers)
    standardized = replace(
        standardize(matrix, workers),
        scale=np.concatenate(scales),
        natural_scale=np.concatenate(natural_scales),
        level=np.concatenate(levels),
        level_is_mean=levels_are_means,
        cells=any(modality.preparation.cells for modality in modalities),
        modality=np.repeat(np.arange(len(modalities)), widths),
    )
    return Data(modalities, standardized, weights, completed)


def assemble(
    modalities: list[Modality], n_obs: int, weighting: Weighting, workers: Workers, whitening: bool = True
) -> Data:
    """`whitening` says whether all observations will be whitened, which data on disk can prepare for."""
    is_the_whole = isinstance(modalities[0].slot.part.rows, slice)
    borrowed, sampling_noise = _of_small_groups(modalities, n_obs)
    if is_the_whole:
        data = _single(modalities[0], weighting, workers, whitening, borrowed)
    else:
        data = _side_by_side(modalities, n_obs, weighting, workers, borrowed)
    return replace(data, standardized=replace(data.standardized, sampling_noise=sampling_noise))


def resolve_weighting(scale: object) -> Weighting:
    if not isinstance(scale, str):
        return bool(scale)
    if scale != "auto":
        raise ValueError(f"scale={scale!r} is unknown. Pass 'auto', True or False.")
    return "auto"
