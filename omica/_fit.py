"""A whole fit: choices, whitening, consensus and verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._checks import check_memory
from ._judge.choose import choose_n_comps, choose_side
from ._judge.noise import NoiseModel
from ._judge.verdicts import judge
from ._log import logger, progress
from ._matrix import float_dtype
from ._prepare.standardize import Standardized
from ._solve.consensus import Consensus, find_consensus
from ._solve.settings import Settings
from ._solve.solver import Run
from ._whiten.components import Components, Shape, shape_of, standard_scores, upward_signs
from ._whiten.whitening import Side, Whitening, whiten, whiten_exactly
from ._workers import Workers


@dataclass(frozen=True)
class Fit:
    side: Side
    sources: np.ndarray
    signatures: np.ndarray
    unmixing: np.ndarray
    #: One value per component for each statistic.
    statistics: dict[str, np.ndarray]
    #: The reason for each automatic choice.
    choices: dict[str, str]
    central: Run
    n_converged: int


def check_fit_memory(matrix: Any, k: int, settings: Settings, workers: Workers) -> None:
    """The scores are held with their tiles, and later with the sources; also with any bootstrap samples."""
    (n, p), copies = matrix.shape, 2 + 3 * min(workers.count, settings.n_runs) * settings.resample
    k = min(k, n, p)
    check_memory(
        copies * n * k * float_dtype(matrix.dtype).itemsize,
        f"A fit of {n:,} observations with {k} components",
        "Fit a random subset and give the others their sources with tl.project, or ask for fewer components.",
    )


def resolve_side(data: Standardized, independent: str, choices: dict[str, str]) -> Side:
    if independent != "auto":
        return "obs" if independent == "obs" else "var"
    side, choices["independent"] = choose_side(data)
    logger.info("independent=%r: %s", side, choices["independent"])
    return side


def orient(found: Components, settings: Settings, workers: Workers) -> tuple[np.ndarray, Shape, Shape]:
    """The signs that point the components up, and the shapes of their sources and signatures before that."""
    whitening = found.whitening
    source = shape_of(whitening.scores, settings.contrast, workers, found.score_weights)
    signature = shape_of(standard_scores(found.signatures[whitening.varies]), settings.contrast, workers)
    return upward_signs(whitening.side, source.skewness, signature.skewness), source, signature


def _run(whitening: Whitening, settings: Settings, workers: Workers) -> Consensus:
    with progress(f"ICA, {settings.n_runs} × {whitening.k} components", "iterations") as bar:
        return find_consensus(whitening, settings, workers, bar.update)


def fit_once(data: Standardized, settings: Settings, count_name: str) -> tuple[Components, Run]:
    """One run across observations, without verdicts. Without a number of components, it takes all."""
    k = settings.n_comps
    whitening = whiten(data, data.n_genes, "obs") if k is None else whiten_exactly(data, k, "obs", count_name)
    run = _run(whitening, settings, data.workers).central
    found = Components(whitening, run.w)
    return found.arranged(orient(found, settings, data.workers)[0], found.order()), run


def fit(data: Standardized, settings: Settings, independent: str) -> Fit:
    choices: dict[str, str] = {}
    side, k, workers = resolve_side(data, independent, choices), settings.n_comps, data.workers
    if k is None:
        k, choices["n_comps"] = choose_n_comps(data, side, settings)
        logger.info("n_comps=%d: %s", k, choices["n_comps"])
        check_fit_memory(data.matrix, k, settings, workers)
    whitening = whiten_exactly(data, k, side)
    consensus = _run(whitening, settings, workers)
    judged = judge(consensus, whitening, NoiseModel(data, whitening), settings.contrast)

    found = judged.components
    (signs, source, signature), order = orient(found, settings, workers), found.order()
    statistics = {
        "variance_ratio": found.variances / data.variance.sum(),
        "skewness": source.skewness * signs,
        "kurtosis": source.kurtosis,
        "negentropy": source.excess**2,
        "signature_skewness": signature.skewness * signs,
        "signature_kurtosis": signature.kurtosis,
        "signature_negentropy": signature.excess**2,
        "signal_to_noise": judged.strength,
        "converged": consensus.converged,
        "stability": judged.stability,
        "verdict": judged.verdict,
    }
    final = found.arranged(signs, order)
    return Fit(
        side=side,
        sources=final.sources(workers),
        signatures=final.signatures,
        unmixing=final.unmixing,
        statistics={name: values[order] for name, values in statistics.items()},
        choices=choices,
        central=consensus.central,
        n_converged=consensus.n_converged,
    )
