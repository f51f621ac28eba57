"""A fit as named steps. Each hands its result on, and changes none of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_memory
from .._ica.settings import Settings
from .._ica.shape import shape_of, standard_scores
from .._ica.solver import Run
from .._log import logger
from .._matrix import float_dtype
from .._matrix.sampling import choosing_rows
from .._matrix.standardized import Standardized
from .._workers import Workers
from .evidence import Evidence
from .fixed import REACH, fixed, solve
from .outliers import carried_by_one_gene, carried_by_one_observation
from .pooled import pooled
from .replication import few_carriers, halved, replication
from .rotation import Rotation
from .search import Search
from .survey import Survey, choose_side, survey
from .verdicts import Measures, judge
from .whitening import GenesAlike, Pilot, Side, Whitening, whiten, whiten_exactly


@dataclass(frozen=True)
class Found:
    side: Side
    #: The reason for each automatic choice.
    choices: dict[str, str]
    evidence: Evidence
    survey: Survey
    search: Search

    @property
    def halved(self) -> str | None:
        """What is halved to test replication: "observations" or "genes", or `None` after a single run."""
        return None if np.isnan(self.search.persistence).all() else halved(self.evidence.sample)


def find_components(data: Standardized, settings: Settings, independent: str, lazy: bool) -> Found:
    if data.matrix.rows_are_exact and data.n_obs <= choosing_rows(len(data.varies)):
        # Data on disk that is no larger than the evidence is in memory by now.
        data = data.subsample(data.n_obs)
    evidence = Evidence(data)
    side, choices, surveyed = _side_and_survey(evidence, independent)
    pools = settings.n_comps is None and side == "var" and settings.n_runs > 1
    if pools:
        k = surveyed.top
        choices["n_comps"] = f"these are the programs that persist over fits of up to {k} components"
    elif settings.n_comps is None:
        k = int(np.clip(surveyed.n_signal + surveyed.n_outliers, 1, surveyed.whitening.k))
        choices["n_comps"] = "that many principal components stand above the noise"
    else:
        k = settings.n_comps
    if not lazy or side == "obs":
        check_fit_memory(data.matrix, k, settings, data.workers)

    if pools:
        search = pooled(data, _whiten_for_ladder(data, k, surveyed), surveyed, settings)
    else:
        whitening = _whiten_for_fixed(data, k, side, surveyed, settings)
        search = fixed(data, whitening, k, surveyed, evidence.rows, settings)
    if "n_comps" in choices:
        count = len(search.components.variances)
        logger.info(
            "Kept %d components, because %s. Set n_comps for a fixed number.", count, choices["n_comps"]
        )
    return Found(side, choices, evidence, surveyed, search)


def judge_components(found: Found, data: Standardized, sources: Any, settings: Settings) -> dict[str, Any]:
    """One value for each component, for each statistic."""
    search, evidence, workers = found.search, found.evidence, data.workers
    components = search.components
    if isinstance(sources, np.ndarray):
        of_sample = sources[evidence.rows]
    else:
        sources = of_sample = standard_scores(evidence.sample.product(components.unmixing))
    source = shape_of(sources, settings.contrast, workers)
    signature = shape_of(standard_scores(components.signatures[data.varies]), settings.contrast, workers)
    again = np.full(of_sample.shape[1], np.nan)
    if found.halved is not None:
        again = replication(evidence.sample, of_sample, search, found.side, data.varies, settings)
    measures = Measures(
        replication=again,
        one_observation=carried_by_one_observation(sources, source.largest_share),
        one_gene=carried_by_one_gene(components, data.variance),
        few_carriers=few_carriers(source.kurtosis, search.first_rung, len(of_sample)),
    )
    verdicts, reasons = judge(search, measures)
    return {
        "variance_ratio": components.variances / data.variance.sum(),
        "skewness": source.skewness,
        "kurtosis": source.kurtosis,
        "negentropy": source.excess**2,
        "signature_skewness": signature.skewness,
        "signature_kurtosis": signature.kurtosis,
        "signature_negentropy": signature.excess**2,
        "signal_to_noise": search.strength.signal_to_noise,
        "converged": search.converged,
        "stability": search.stability,
        "persistence": search.persistence,
        "replication": again,
        "verdict": verdicts,
        "reason": reasons,
    }


def _side_and_survey(evidence: Evidence, independent: str) -> tuple[Side, dict[str, str], Survey]:
    if independent != "auto":
        side: Side = "obs" if independent == "obs" else "var"
        return side, {}, survey(evidence, side)
    try:
        across_genes = survey(evidence, "var")
    except GenesAlike:
        return "obs", {"independent": "the genes do not differ from each other"}, survey(evidence, "obs")
    in_natural_scale = across_genes
    if not np.array_equal(evidence.sample.scale, evidence.sample.natural_scale):
        in_natural_scale = survey(Evidence(evidence.sample.in_natural_scale()), "var")
    side, reason = choose_side(in_natural_scale, evidence.sample.workers)
    across = "observations" if side == "obs" else "genes"
    logger.info(
        "Chose independent=%r (components that are independent across %s), because %s.", side, across, reason
    )
    return side, {"independent": reason}, across_genes if side == "var" else survey(evidence, "obs")


def _whiten_for_ladder(data: Standardized, top: int, surveyed: Survey) -> Whitening:
    if surveyed.sample is data:
        return surveyed.whitening.first(top)
    pilot = Pilot(surveyed.sample, surveyed.whitening, max(surveyed.n_signal, 1))
    return whiten(data, top, "var", rough=True, sampled=pilot)


def _whiten_for_fixed(
    data: Standardized, k: int, side: Side, surveyed: Survey, settings: Settings
) -> Whitening:
    """`k` components, and where several runs are tested, those that their ladder needs."""
    spare = 0 if settings.n_runs == 1 else round(k * (REACH - 1)) + 1
    return whiten_exactly(data, k, side, sampled=Pilot(surveyed.sample, surveyed.whitening), spare=spare)


def check_fit_memory(matrix: Any, k: int, settings: Settings, workers: Workers) -> None:
    """The scores are held with their tiles, and later with the sources; also with any bootstrap samples."""
    n, p = matrix.shape
    k = min(k, n, p)
    copies = 2
    if settings.resample:
        copies += 3 * min(workers.count, settings.n_runs)
    check_memory(
        copies * n * k * float_dtype(matrix.dtype).itemsize,
        f"A fit of {n:,} observations with {k} components",
        "Fit a random subset and give the others their sources with tl.project, or ask for fewer components.",
    )


def fit_once(data: Standardized, settings: Settings, count_name: str) -> tuple[Rotation, Run]:
    """One run across observations, without verdicts. Without a number of components, it takes all."""
    if settings.n_comps is None:
        whitening = whiten(data, data.n_genes, "obs")
    else:
        whitening = whiten_exactly(data, settings.n_comps, "obs", count_name)
    run = solve(whitening, settings, data.workers).central
    return Rotation(whitening, run.w).arranged(data.workers)[0], run
