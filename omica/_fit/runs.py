"""The runs of FastICA, all from one whitening: a ladder of numbers of components, or several starts at one.

Broad programs are clearest among a few components, and small ones appear only among many. A true program
comes back in several runs, and an accident of one run does not.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._ica.settings import Settings
from .._ica.solver import Run
from .._ica.starts import random_runs, run_from, start_from_data
from .._ica.surplus import isolate_lone_gaussian, keep_contrasts
from .._log import progress
from .._matrix.sampling import INTERNAL_SEED
from .._matrix.standardized import Standardized
from .._workers import Workers
from .whitening import Whitening

#: Each rung has this many times the components of the one below. Programs of samples often hold only over
#: a narrow range, so their rungs lie closer than those of cells.
_STEP_FOR_CELLS, _STEP_FOR_SAMPLES = 1.2, 1.1
#: Runs are averaged over rungs, so each needs a little less precision than a fit that stands alone. At five
#: times this, the small programs of compendia are missed.
_ROUGH_TOL = 2e-4


@dataclass(frozen=True)
class Runs:
    whitening: Whitening
    #: The smallest first.
    each: list[Run]
    on_ladder: bool
    #: The tolerance that the solver was given.
    tol: float
    #: The user's seed, or `None` if the runs do not depend on it.
    seed: int | None

    @property
    def sizes(self) -> np.ndarray:
        return np.array([len(run.w) for run in self.each])

    @property
    def rows(self) -> np.ndarray:
        """The components of all runs, as rows of a rotation of the whitening."""
        return np.vstack([np.pad(run.w, [(0, 0), (0, self.whitening.k - len(run.w))]) for run in self.each])

    @property
    def run_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.each)), self.sizes)

    @property
    def row_converged(self) -> np.ndarray:
        return np.concatenate([run.converged for run in self.each])

    @property
    def n_converged(self) -> int:
        return sum(bool(run.converged.all()) for run in self.each)


def step_for(data: Standardized) -> float:
    return _STEP_FOR_CELLS if data.cells else _STEP_FOR_SAMPLES


def rungs(top: int, step: float) -> list[int]:
    """Numbers of components. The top comes twice, so that what first appears there can come back too."""
    sizes = [1]
    while sizes[-1] < top:
        sizes.append(min(max(sizes[-1] + 1, round(sizes[-1] * step)), top))
    return [*sizes, top]


def climb(whitening: Whitening, sizes: list[int], settings: Settings, workers: Workers) -> Runs:
    """One run for each size. None starts from another, so a program that comes back was found again."""
    z = whitening.z
    rough = replace(settings, tol=max(settings.tol, _ROUGH_TOL))

    def run_on(rung: int) -> Run:
        size = sizes[rung]
        part = z[:, :size]
        start = np.eye(size) if size in sizes[:rung] else start_from_data(part)
        # Only bootstrap samples use the seed.
        run = run_from(start, part, replace(rough, seed=settings.seed + rung), workers, bar.update)
        if whitening.side == "obs":
            run = isolate_lone_gaussian(run, part, whitening.variances[:size], settings, workers)
        return run

    with progress(f"ICA with up to {max(sizes)} components", "iterations") as bar:
        # The largest go first, so that the threads finish together.
        runs = workers.map(run_on, reversed(range(len(sizes))))
    seed = settings.seed if settings.resample else None
    return Runs(whitening, runs[::-1], on_ladder=True, tol=rough.tol, seed=seed)


def restart(whitening: Whitening, settings: Settings, workers: Workers) -> Runs:
    """`settings.n_runs` runs with all components of the whitening. A single one is left as it is."""
    z = whitening.z
    seed = settings.seed if settings.w_init is None else None
    if settings.n_comps is None and settings.n_runs > 1 and not settings.resample:
        # The default fit must not depend on a seed.
        settings = replace(settings, seed=INTERNAL_SEED)
        seed = None
    with progress(f"ICA, {settings.n_runs} × {whitening.k} components", "iterations") as bar:
        runs = random_runs(z, settings, workers, bar.update)
        if whitening.side == "obs" and len(runs) > 1:
            runs = keep_contrasts(runs, z, settings, workers, bar.update)
            runs = [isolate_lone_gaussian(run, z, whitening.variances, settings, workers) for run in runs]
    return Runs(whitening, runs, on_ladder=False, tol=settings.tol, seed=seed)
