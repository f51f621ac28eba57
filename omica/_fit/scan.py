"""The components of each rung of a ladder, and which of the fit's programs they are."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from .._ica.settings import Settings
from .._ica.shape import correlations, standard_scores
from .._log import progress, warn
from .._matrix.standardized import Standardized
from .._names import VERDICTS, component_names
from .._workers import Workers
from .patterns import Tails, WholeComponents
from .pool import Candidates
from .rotation import Rotation
from .runs import Runs, climb, rungs, step_for
from .steps import Decomposition, decompose
from .whitening import max_rank, whiten, whiten_exactly

#: By default a scan stops here, since the cost of a rung grows with the square of its number.
_MOST = 250
#: A component is a version of a program from this correlation on.
_SAME_PROGRAM = 0.8
#: What a component that is not reliable costs in the score, where a reliable one gains 1. Surplus
#: components do little harm, so the score only breaks ties toward the smaller fit.
_PENALTY = 0.1


def _ladder(
    sample: Standardized,
    found: Decomposition,
    wanted: list[int] | int | None,
    settings: Settings,
    time_limit: float | None,
) -> Runs:
    if wanted is None:
        whitening = whiten(
            sample, min(max_rank(sample, found.runs.whitening.side), _MOST), found.runs.whitening.side
        )
    else:
        whitening = whiten_exactly(sample, int(np.max(wanted)), found.runs.whitening.side)
    sizes = wanted if isinstance(wanted, list) else rungs(whitening.k, step_for(sample))[:-1]
    runs = []
    started = time.perf_counter()
    with progress("trying numbers of components", "fits", total=len(sizes)) as bar:
        for k in sizes:
            rung = climb(whitening, [k], settings, sample.workers)
            runs += rung.each
            bar.update()
            if time_limit is not None and time.perf_counter() - started > time_limit and k < sizes[-1]:
                warn(
                    f"The scan stopped after n_comps={k}, because its time was up. "
                    "Raise time_limit to try the larger numbers too."
                )
                break
    return replace(rung, each=runs)


def _programs_shown(rotation: Rotation, found: Decomposition) -> tuple[np.ndarray, np.ndarray]:
    """For each component, the fit's closest program, and their correlation."""
    k = len(rotation.w)
    varies = rotation.whitening.varies
    kind = Tails(rotation.whitening) if found.components.one_sided else WholeComponents(rotation.whitening)
    programs = kind.versions(found.components.signatures[varies])[:, : len(found.table)]
    r = kind.versions(rotation.signatures[varies]).T @ programs
    closeness = (r if kind.signed else np.abs(r)).reshape(-1, k, len(found.table)).max(axis=0)
    return closeness.argmax(axis=1), closeness.max(axis=1)


def _rung_table(
    rotation: Rotation, found: Decomposition, fit: pd.DataFrame, total_variance: float
) -> pd.DataFrame:
    k = len(rotation.w)
    closest, r = _programs_shown(rotation, found)
    # Two components that share a program between them are not both that program.
    is_program = (r >= _SAME_PROGRAM) & (r == pd.Series(r).groupby(closest).transform("max").to_numpy())
    sample = found.pilot.sample
    strength = found.pilot.noise.strength(
        standard_scores(sample.product(rotation.signatures, sample.product_dtype))
    )
    above_noise = strength.signal_to_noise > 1
    return pd.DataFrame(
        {
            "n_comps": k,
            "component": component_names(k),
            "variance_ratio": rotation.variances / total_variance,
            "replication": np.where(is_program, fit["replication"].iloc[closest], np.nan),
            "program": np.where(is_program, fit.index[closest], ""),
            "verdict": np.where(
                is_program, fit["verdict"].iloc[closest], np.where(above_noise, "unstable", "noise")
            ),
            "becomes": "",
            "correlation": np.nan,
        }
    )


def _stability(ladder: Runs, workers: Workers) -> np.ndarray:
    """Each component's correlation with its closest match on any other rung."""
    if len(ladder.each) < 2:
        return np.full(len(ladder.run_of_row), np.nan)
    candidates = Candidates(ladder, WholeComponents(ladder.whitening), workers)
    r = np.abs(candidates.matches(candidates.patterns).r)
    r[np.arange(len(r)), ladder.run_of_row] = 0
    return r.max(axis=1).clip(max=1).astype(np.float64)


def _summary(components: pd.DataFrame, ladder: Runs) -> pd.DataFrame:
    summary = components.groupby("n_comps").agg(
        explained_variance=("variance_ratio", "sum"),
        mean_stability=("stability", "mean"),
        min_stability=("stability", "min"),
    )
    counts = pd.crosstab(components["n_comps"], components["verdict"]).reindex(
        columns=[*VERDICTS], fill_value=0
    )
    score = counts["reliable"] - _PENALTY * (counts.index - counts["reliable"])
    converged = [int(run.converged.all()) for run in ladder.each]
    summary = summary.join(counts).assign(n_runs_converged=converged, score=score)
    return summary.assign(suggested=summary.index == score.idxmax()).reset_index()


def scan(
    sample: Standardized,
    settings: Settings,
    independent: str,
    wanted: list[int] | int | None,
    time_limit: float | None,
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The summary of each rung, its components, and the side. `sample` is its own subsample."""
    found = decompose(sample, settings, independent, lazy=False)
    fit = found.table.set_axis(component_names(len(found.table)))
    ladder = _ladder(sample, found, wanted, settings, time_limit)
    whitening = ladder.whitening
    rotations = [Rotation(whitening.first(len(run.w)), run.w).arranged(sample.workers) for run in ladder.each]
    tables = [_rung_table(rotation, found, fit, sample.variance.sum()) for rotation in rotations]
    sources = [rotation.sources(sample.workers) for rotation in rotations]
    for table, own, following in zip(tables, sources, sources[1:], strict=False):
        links = np.abs(correlations(own, following))
        table["becomes"] = np.array(component_names(links.shape[1]))[links.argmax(axis=1)]
        table["correlation"] = links.max(axis=1)
    components = pd.concat(tables, ignore_index=True)
    arranged = Runs(
        whitening,
        [replace(run, w=rotation.w) for run, rotation in zip(ladder.each, rotations, strict=True)],
        on_ladder=True,
        tol=ladder.tol,
        seed=ladder.seed,
    )
    components.insert(3, "stability", _stability(arranged, sample.workers))
    return _summary(components, ladder), components, found.runs.whitening.side
