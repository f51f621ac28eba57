"""One run of ICA at each of many numbers of components, all from one whitening.

Broad programs are clearest among a few components, and small ones appear only among many. A true program
comes back on several rungs of this ladder, and an accident of one fit does not.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .._ica.clear import isolate_lone_gaussian
from .._ica.consensus import find_consensus
from .._ica.settings import Settings
from .._ica.solver import Run
from .._log import progress
from .._matrix.standardized import Standardized
from .._workers import Workers
from .whitening import Whitening

#: Each rung has this many times the components of the one below. Programs of samples often hold only over
#: a narrow range, so their rungs lie closer than those of cells.
STEP_FOR_CELLS, STEP_FOR_SAMPLES = 1.2, 1.1
#: Runs are averaged over rungs, so each needs a little less precision than a fit that stands alone. At five
#: times this, the small programs of compendia are missed.
_ROUGH_TOL = 2e-4


def rungs(top: int, step: float, bottom: int = 1) -> list[int]:
    """Numbers of components. The top comes twice, so that what first appears there can come back too."""
    sizes = [top, top]
    while sizes[-1] > bottom:
        sizes.append(max(min(sizes[-1] - 1, round(sizes[-1] / step)), bottom))
    return sizes[::-1]


@dataclass(frozen=True)
class Ladder:
    whitening: Whitening
    #: One for each rung.
    runs: list[Run]

    @property
    def rows(self) -> np.ndarray:
        """The components of all rungs, as rows of a rotation of the whitening."""
        return np.vstack([np.pad(run.w, [(0, 0), (0, self.whitening.k - len(run.w))]) for run in self.runs])

    @property
    def rung(self) -> np.ndarray:
        """For each of `rows`, the number of its rung."""
        return np.repeat(np.arange(len(self.runs)), [len(run.w) for run in self.runs])

    @property
    def n_converged(self) -> int:
        return sum(bool(run.converged.all()) for run in self.runs)


def climb(whitening: Whitening, sizes: Iterable[int], settings: Settings, workers: Workers) -> Ladder:
    """Each run starts afresh, so that a program which comes back was found again, and not just kept."""
    z = whitening.z
    sizes = list(sizes)
    seeds = np.random.SeedSequence([settings.seed, *sizes]).generate_state(len(sizes))
    one_run = replace(settings, n_runs=1, w_init=None, tol=max(settings.tol, _ROUGH_TOL))

    def run_on(rung: int) -> Run:
        own = replace(one_run, seed=int(seeds[rung]))
        part = z[:, : sizes[rung]]
        found = find_consensus(part, own, workers, bar.update)
        if whitening.has_sources:
            found = isolate_lone_gaussian(found, part, whitening.variances[: sizes[rung]], own, workers)
        return replace(found.central, w=found.w)

    with progress(f"ICA with up to {max(sizes)} components", "iterations") as bar:
        # The largest go first, so that the threads finish together.
        runs = workers.map(run_on, reversed(range(len(sizes))))
    return Ladder(whitening, runs[::-1])


def step_for(data: Standardized) -> float:
    return STEP_FOR_CELLS if data.cells else STEP_FOR_SAMPLES
