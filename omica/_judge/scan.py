"""Fits at several numbers of components from one whitening, and the best of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass

import numpy as np

from .._log import progress
from .._solve.consensus import find_consensus
from .._solve.settings import Settings
from .._whiten.whitening import Whitening
from .noise import NoiseModel
from .verdicts import Judged, judge

LADDER = (2, 5, 10, 15, 20, 30, 40, 50, 70, 100, 130, 160, 200, 250, 300)
#: What a component that is not reliable costs, where a reliable one gains 1. Across observations, surplus
#: components break up real ones. Across genes they do little harm, and small modules need room.
PENALTY = {"obs": 0.5, "var": 0.2}
#: Across genes, components that single out one sample are the mark of too many.
OUTLIER_PENALTY = {"obs": 0.5, "var": 1.0}


@dataclass(frozen=True)
class Trial:
    judged: Judged
    n_converged: int

    @property
    def k(self) -> int:
        return len(self.judged.verdict)

    @property
    def n_reliable(self) -> int:
        return int((self.judged.verdict == "reliable").sum())

    @property
    def score(self) -> float:
        side, outliers = self.judged.components.whitening.side, int((self.judged.verdict == "outlier").sum())
        others = self.k - self.n_reliable - outliers
        return self.n_reliable - OUTLIER_PENALTY[side] * outliers - PENALTY[side] * others


def scan(
    whitening: Whitening, noise: NoiseModel, ks: Iterable[int], settings: Settings
) -> Generator[Trial, None, None]:
    ks = list(ks)
    with progress("trying numbers of components", "fits", total=len(ks)) as bar:
        for k in ks:
            part = whitening.first(k)
            consensus = find_consensus(part, settings, noise.data.workers)
            yield Trial(judge(consensus, part, noise, settings.contrast), consensus.n_converged)
            bar.update()


def best_trial(trials: list[Trial]) -> Trial:
    """Of equal scores, the most reliable components, and then the smallest k."""
    return max(trials, key=lambda trial: (trial.score, trial.n_reliable, -trial.k))


def successors(smaller: Trial, larger: Trial) -> np.ndarray:
    """Correlations (k × larger k) on the independent side. The smaller space lies within the larger."""
    return smaller.judged.components.w @ larger.judged.components.w[:, : smaller.k].T
