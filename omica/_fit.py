"""A whole fit: choices, whitening, consensus and verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._checks import check_memory
from ._judge.choose import choose_n_comps, choose_side
from ._judge.evidence import Evidence
from ._judge.replication import FEWEST_TO_HALVE
from ._judge.verdicts import judge
from ._log import logger, progress
from ._matrix import float_dtype
from ._prepare.standardize import Standardized
from ._solve.clear import isolate_lone_gaussian, keep_contrasts
from ._solve.consensus import Consensus, find_consensus
from ._solve.settings import Settings
from ._solve.solver import Run
from ._stats.shape import shape_of, standard_scores
from ._whiten.components import Components, Rotation, components_of
from ._whiten.whitening import Side, Whitening, whiten, whiten_exactly
from ._workers import Workers


@dataclass(frozen=True)
class Fit:
    side: Side
    components: Components
    #: One value per component for each statistic.
    statistics: dict[str, np.ndarray]
    #: What was halved to test replication: "observations" or "genes", or `None` after a single run.
    halved: str | None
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
    logger.info(
        "Chose independent=%r (components that are independent across %s), because %s.",
        side,
        "observations" if side == "obs" else "genes",
        choices["independent"],
    )
    return side


def _solve(whitening: Whitening, settings: Settings, workers: Workers) -> Consensus:
    z = whitening.z
    with progress(f"ICA, {settings.n_runs} × {whitening.k} components", "iterations") as bar:
        consensus = find_consensus(z, settings, workers, bar.update)
        if settings.n_runs == 1:
            return consensus
        if whitening.has_sources:
            consensus = keep_contrasts(consensus, z, settings, workers, bar.update)
    return isolate_lone_gaussian(consensus, z, whitening.variances, settings, workers)


def fit_once(data: Standardized, settings: Settings, count_name: str) -> tuple[Rotation, Run]:
    """One run across observations, without verdicts. Without a number of components, it takes all."""
    k = settings.n_comps
    whitening = whiten(data, data.n_genes, "obs") if k is None else whiten_exactly(data, k, "obs", count_name)
    run = _solve(whitening, settings, data.workers).central
    return Rotation(whitening, run.w).arranged(data.workers)[0], run


def fit_whitened(
    data: Standardized, whitening: Whitening, evidence: Evidence, settings: Settings, lazy: bool = False
) -> Fit:
    workers = data.workers
    consensus = _solve(whitening, settings, workers)
    rotation, order = Rotation(whitening, consensus.w).arranged(workers)
    components = components_of(rotation, data, evidence.sample, refine=settings.n_runs > 1, lazy=lazy)
    if isinstance(components.sources, np.ndarray):
        described, of_sample = components.sources, components.sources[evidence.rows]
    else:
        described = of_sample = standard_scores(evidence.sample.sources(components.unmixing))
    source = shape_of(described, settings.contrast, workers)
    signature = shape_of(standard_scores(components.signatures[data.varies]), settings.contrast, workers)
    judged = judge(
        rotation, components, consensus.reordered(order), of_sample, source.largest_share, evidence, settings
    )
    statistics = {
        "variance_ratio": components.variances / data.variance.sum(),
        "skewness": source.skewness,
        "kurtosis": source.kurtosis,
        "negentropy": source.excess**2,
        "signature_skewness": signature.skewness,
        "signature_kurtosis": signature.kurtosis,
        "signature_negentropy": signature.excess**2,
        "signal_to_noise": judged.signal_to_noise,
        "converged": judged.converged,
        "stability": judged.stability,
        "replication": judged.replication,
        "verdict": judged.verdict,
    }
    halved = "observations" if evidence.sample.n_obs >= FEWEST_TO_HALVE else "genes"
    tested = len(consensus.members) > 1
    return Fit(
        whitening.side,
        components,
        statistics,
        halved if tested else None,
        consensus.central,
        consensus.n_converged,
    )


def fit(
    data: Standardized, settings: Settings, independent: str, lazy: bool = False
) -> tuple[Fit, dict[str, str]]:
    """The fit, and the reason for each automatic choice."""
    choices: dict[str, str] = {}
    side, k, evidence = resolve_side(data, independent, choices), settings.n_comps, Evidence(data)
    if k is None:
        k, choices["n_comps"] = choose_n_comps(evidence, side)
        logger.info("Chose n_comps=%d, because %s. Set n_comps for more or fewer.", k, choices["n_comps"])
    if not lazy or side == "obs":
        check_fit_memory(data.matrix, k, settings, data.workers)
    return fit_whitened(
        data, whiten_exactly(data, k, side, sampled=evidence), evidence, settings, lazy
    ), choices
