"""A fit as named steps. Each hands its result on, and changes none of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_memory
from .._ica.clear import isolate_lone_gaussian, keep_contrasts
from .._ica.consensus import Consensus, find_consensus
from .._ica.settings import Settings
from .._ica.shape import shape_of, standard_scores
from .._ica.solver import Run
from .._log import logger, progress
from .._matrix import float_dtype
from .._matrix.standardized import Standardized
from .._workers import Workers
from .choose import choose_n_comps, choose_side
from .components import Components, Rotation, components_of
from .evidence import Evidence
from .replication import FEWEST_TO_HALVE
from .verdicts import judge
from .whitening import Pilot, Side, Whitening, whiten, whiten_exactly


@dataclass(frozen=True)
class Found:
    side: Side
    #: The reason for each automatic choice.
    choices: dict[str, str]
    evidence: Evidence
    rotation: Rotation
    consensus: Consensus
    components: Components

    @property
    def halved(self) -> str | None:
        """What is halved to test replication: "observations" or "genes", or `None` after a single run."""
        if len(self.consensus.members) < 2:
            return None
        return "observations" if self.evidence.sample.n_obs >= FEWEST_TO_HALVE else "genes"


def check_fit_memory(matrix: Any, k: int, settings: Settings, workers: Workers) -> None:
    """The scores are held with their tiles, and later with the sources; also with any bootstrap samples."""
    n, p = matrix.shape
    k = min(k, n, p)
    copies = 2 + 3 * min(workers.count, settings.n_runs) * settings.resample
    check_memory(
        copies * n * k * float_dtype(matrix.dtype).itemsize,
        f"A fit of {n:,} observations with {k} components",
        "Fit a random subset and give the others their sources with tl.project, or ask for fewer components.",
    )


def resolve_side(data: Standardized, independent: str) -> tuple[Side, dict[str, str]]:
    if independent != "auto":
        return "obs" if independent == "obs" else "var", {}
    side, reason = choose_side(data)
    across = "observations" if side == "obs" else "genes"
    logger.info(
        "Chose independent=%r (components that are independent across %s), because %s.", side, across, reason
    )
    return side, {"independent": reason}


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


def find_whitened(
    data: Standardized, whitening: Whitening, evidence: Evidence, settings: Settings, choices: dict[str, str]
) -> Found:
    consensus = _solve(whitening, settings, data.workers)
    rotation, order = Rotation(whitening, consensus.w).arranged(data.workers)
    components = components_of(rotation, data, evidence.sample, refine=settings.n_runs > 1)
    return Found(whitening.side, choices, evidence, rotation, consensus.reordered(order), components)


def find_components(data: Standardized, settings: Settings, independent: str, lazy: bool) -> Found:
    side, choices = resolve_side(data, independent)
    evidence = Evidence(data)
    k, axes = settings.n_comps, None
    if k is None:
        k, reason, axes = choose_n_comps(evidence, side)
        logger.info("Chose n_comps=%d, because %s. Set n_comps for more or fewer.", k, reason)
        choices = {**choices, "n_comps": reason}
    if not lazy or side == "obs":
        check_fit_memory(data.matrix, k, settings, data.workers)
    whitening = whiten_exactly(data, k, side, sampled=Pilot(evidence.sample, axes))
    return find_whitened(data, whitening, evidence, settings, choices)


def judge_components(found: Found, data: Standardized, sources: Any, settings: Settings) -> dict[str, Any]:
    """One value for each component, for each statistic."""
    components, evidence, workers = found.components, found.evidence, data.workers
    if isinstance(sources, np.ndarray):
        described, of_sample = sources, sources[evidence.rows]
    else:
        described = of_sample = standard_scores(evidence.sample.product(components.unmixing))
    source = shape_of(described, settings.contrast, workers)
    signature = shape_of(standard_scores(components.signatures[data.varies]), settings.contrast, workers)
    judged = judge(
        found.rotation, components, found.consensus, of_sample, source.largest_share, evidence, settings
    )
    return {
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
