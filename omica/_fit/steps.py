"""The fit, as one list of steps. Each hands its result on, and changes none of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_memory
from .._ica.settings import Settings
from .._log import logger
from .._matrix import float_dtype
from .._matrix.sampling import choosing_rows
from .._matrix.standardized import Standardized
from .._workers import ROWS_PER_TASK, Workers, slices
from .components import Components, from_weights, with_sources
from .measures import measure
from .noise import FAINT, Strength
from .patterns import Patterns, Tails, WholeComponents
from .pilot import Pilot
from .pool import Pool, pool_runs
from .programs import PooledPrograms
from .replication import halved
from .runs import Runs, climb, restart, rungs, step_for
from .sides import pilot_on_its_side, pool_the_rest, stands_out
from .strength import strength_of
from .subsample import draw_subsample
from .verdicts import FEWEST_KEPT, judge, worth_reading
from .whitening import WarmStart, Whitening, whiten, whiten_exactly


@dataclass(frozen=True)
class Decomposition:
    """The components, ordered by the variance that they explain, and how they were found."""

    components: Components
    #: Observations × components. `None` if they are to be computed later.
    sources: np.ndarray | None
    #: A row for each component, with its measures and its verdict.
    table: pd.DataFrame
    #: The reason for each automatic choice.
    choices: dict[str, str]
    pilot: Pilot
    runs: Runs
    #: The components that come from the signal which those of `runs` leave.
    rest: Pool | None

    @property
    def halved(self) -> str | None:
        """What was halved to test replication: "observations" or "genes", or `None` after a single run."""
        return halved(self.pilot.sample) if len(self.runs.each) > 1 else None


@dataclass(frozen=True)
class Plan:
    """Which runs to make."""

    #: The components of the largest run.
    size: int
    #: On a ladder, the data decide how many programs there are. Otherwise there are exactly `size`.
    on_ladder: bool


def decompose(data: Standardized, settings: Settings, independent: str, lazy: bool) -> Decomposition:
    data = _in_memory_if_small(data)
    sample = draw_subsample(data)
    pilot, reason_for_side = pilot_on_its_side(sample, data.matrix.max_rank, independent, settings)
    plan = _plan_runs(pilot, settings)
    whitening = _whiten_all(data, pilot, plan, settings, lazy)
    runs = _make_runs(whitening, plan, data, settings)
    pool = pool_runs(runs, _kind_of_patterns(runs, data), None if plan.on_ladder else plan.size, data.workers)
    programs, strength = _settle_sides(pool, pilot, plan, independent, settings)
    table = judge(measure(programs, strength, pilot, settings))
    if plan.on_ladder:
        kept = worth_reading(table)
        programs, table = programs.take(kept), table[kept]
    components, sources = _on_all_observations(programs, sample, data, lazy)
    order = np.argsort(-components.variances, kind="stable")
    components, table = components.take(order), table.iloc[order]
    if sources is not None:
        _reorder_columns(sources, order, data.workers)
    choices = _explain_choices(reason_for_side, pool, plan, len(table), settings)
    return Decomposition(components, sources, table, choices, pilot, runs, programs.rest)


def _in_memory_if_small(data: Standardized) -> Standardized:
    """Data on disk that is no larger than the subsample has been read by now."""
    if data.matrix.rows_are_exact and data.n_obs <= choosing_rows(len(data.varies)):
        return data.subsample(data.n_obs)
    return data


def _plan_runs(pilot: Pilot, settings: Settings) -> Plan:
    if settings.n_comps is not None:
        return Plan(settings.n_comps, on_ladder=False)
    if pilot.whitening.side == "var" and settings.n_runs > 1:
        return Plan(pilot.top, on_ladder=True)
    return Plan(int(np.clip(pilot.n_signal + pilot.n_outliers, 1, pilot.whitening.k)), on_ladder=False)


def _whiten_all(data: Standardized, pilot: Pilot, plan: Plan, settings: Settings, lazy: bool) -> Whitening:
    side = pilot.whitening.side
    if not lazy or side == "obs":
        check_fit_memory(data.matrix, plan.size, settings, data.workers)
    if not plan.on_ladder:
        return whiten_exactly(data, plan.size, side, sampled=WarmStart(pilot.sample, pilot.whitening))
    if pilot.sample is data:
        return pilot.whitening.first(plan.size)
    start = WarmStart(pilot.sample, pilot.whitening, max(pilot.n_signal, 1))
    return whiten(data, plan.size, side, rough=True, sampled=start)


def _make_runs(whitening: Whitening, plan: Plan, data: Standardized, settings: Settings) -> Runs:
    if plan.on_ladder:
        return climb(whitening, rungs(whitening.k, step_for(data)), settings, data.workers)
    return restart(whitening, settings, data.workers)


def _kind_of_patterns(runs: Runs, data: Standardized) -> Patterns:
    if data.cells and runs.whitening.side == "var" and len(runs.each) > 1:
        return Tails(runs.whitening)
    return WholeComponents(runs.whitening)


def _settle_sides(
    pool: Pool, pilot: Pilot, plan: Plan, independent: str, settings: Settings
) -> tuple[PooledPrograms, Strength]:
    """The programs that stand out in some genes stay, and the signal that they leave is rotated anew."""
    strength = strength_of(PooledPrograms(pool), pilot)
    if pool.side == "obs" or settings.n_runs == 1:
        return PooledPrograms(pool), strength
    stays = covering = stands_out(pool, pilot.sample)
    if plan.on_ladder:
        stays = stays & (strength.signal_to_noise > FAINT)
        # A faint program is mostly noise, and must not take a part of the signal away from the rest.
        covering = stays & (strength.signal_to_noise > 1)
    rest = pool_the_rest(pool.take(covering), pilot, "var" if independent == "var" else "obs", settings)
    if rest is not None:
        programs = PooledPrograms(pool.take(stays), rest)
        return programs, strength_of(programs, pilot)
    if not stays.any():
        stays[np.argsort(-strength.signal_to_noise)[:FEWEST_KEPT]] = True
    return PooledPrograms(pool.take(stays)), strength.take(stays)


def _on_all_observations(
    programs: PooledPrograms, sample: Standardized, data: Standardized, lazy: bool
) -> tuple[Components, np.ndarray | None]:
    unmixing = programs.unmixing(sample)
    if lazy:
        return from_weights(unmixing, data, programs.one_sided), None
    return with_sources(unmixing, data, programs.one_sided, data.source_dtype)


def _reorder_columns(sources: np.ndarray, order: np.ndarray, workers: Workers) -> None:
    """In place, since the sources are the largest array of a fit."""

    def reorder(rows: slice) -> None:
        sources[rows] = sources[rows].take(order, axis=1)

    workers.map(reorder, slices(len(sources), ROWS_PER_TASK))


def _explain_choices(
    reason_for_side: str, pool: Pool, plan: Plan, count: int, settings: Settings
) -> dict[str, str]:
    """Logs the reason for each automatic choice, and gives them."""
    choices = {}
    if reason_for_side:
        choices["independent"] = reason_for_side
        across = "observations" if pool.side == "obs" else "genes"
        logger.info(
            f"Chose independent={pool.side!r} (components that are independent across {across}), because "
            f"{reason_for_side}."
        )
    if settings.n_comps is not None:
        return choices
    choices["n_comps"] = "that many principal components stand above the noise"
    if plan.on_ladder:
        choices["n_comps"] = f"these are the programs that persist over fits of up to {plan.size} components"
    left_out = ""
    if len(pool) > count:
        left_out = (
            f" Left out {len(pool) - count} more, which are noise, single genes or unlikely to come back."
        )
    logger.info(
        f"Kept {count} components, because {choices['n_comps']}.{left_out} Set n_comps for a fixed number."
    )
    return choices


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
