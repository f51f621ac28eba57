"""Fits at several numbers of components from one whitening, and the best of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass

import numpy as np

from .._log import progress
from .consensus import find_consensus
from .noise import NoiseModel
from .settings import Settings
from .verdicts import Judged, judge
from .whitening import Whitening

LADDER = (2, 5, 10, 15, 20, 30, 40, 50, 70, 100, 130, 160, 200, 250, 300)
#: What a component that is not reliable costs, where a reliable one gains 1. Across observations, surplus
#: components break up real ones. Across genes they do little harm, and small modules need room.
PENALTY = {"obs": 0.5, "var": 0.2}
#: Across genes, components that single out one sample are the mark of too many.
OUTLIER_PENALTY = {"obs": 0.5, "var": 1.0}


@dataclass(frozen=True)
class Rung:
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
) -> Generator[Rung, None, None]:
    ks = list(ks)
    with progress("trying numbers of components", "fits", total=len(ks)) as bar:
        for k in ks:
            part = whitening.first(k)
            consensus = find_consensus(part, settings, noise.data.workers)
            yield Rung(judge(consensus, part, noise, settings.contrast), consensus.n_converged)
            bar.update()


def best_rung(rungs: list[Rung]) -> Rung:
    """Of equal scores, the most reliable components, and then the smallest k."""
    return max(rungs, key=lambda rung: (rung.score, rung.n_reliable, -rung.k))


def successors(smaller: Rung, larger: Rung) -> np.ndarray:
    """Correlations (k × larger k) on the independent side. The smaller space lies within the larger."""
    return smaller.judged.components.w @ larger.judged.components.w[:, : smaller.k].T
