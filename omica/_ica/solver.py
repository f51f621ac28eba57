"""FastICA's iteration, with a safeguard for where it stalls, cycles or stops on a saddle.

The textbook step is a Newton step that assumes independent sources. It is taken while it works. Then
L-BFGS with a line search climbs the same contrast, as in Picard-O (Ablin, Cardoso and Gramfort 2018).
Either way, only the textbook step decides whether a point has converged.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.quasi_newton import dot, lbfgs_direction, remember
from .._kernels.rotations import largest_change
from .passes import Pass
from .problems import AllRows, OneRow, Point, Problem

_FREE_STEPS = 10
#: Stop a little inside the tolerance, so that a check in another precision agrees.
_MARGIN = 0.85
_MEMORY = 10
_LARGEST_STEP = 0.5
_HALVINGS = 6
_SADDLE_ESCAPES = 8


class Step(NamedTuple):
    """One iteration, for the trace."""

    #: The row under deflation, counted from 1; 0 where all rows move at once.
    row: int
    iteration: int
    #: "fixed-point", "safeguard" or "restart".
    phase: str
    change: float
    contrast: float
    gradient: float


@dataclass(frozen=True)
class Run:
    w: np.ndarray
    #: Per row.
    converged: np.ndarray
    n_iter: int
    contrast: float
    trace: list[Step]


class _Search:
    def __init__(
        self, problem: Problem, tol: float, max_iter: int, row: int, tick: Callable[[], object]
    ) -> None:
        self.problem, self.tol, self.max_iter, self.row, self.tick = problem, tol, max_iter, row, tick
        self.trace: list[Step] = []

    @property
    def exhausted(self) -> bool:
        return len(self.trace) >= self.max_iter

    def _record(self, point: Point, phase: str, change: float) -> None:
        gradient = math.sqrt(dot(point.gradient, point.gradient))
        self.trace.append(Step(self.row, len(self.trace) + 1, phase, change, point.contrast, gradient))
        self.tick()

    def _textbook_step(self, point: Point) -> tuple[np.ndarray, float]:
        update = point.update
        # Whether all are zero. NumPy's `any` would give up the GIL.
        entries = update.ravel()
        if not dot(entries, entries):
            return point.w, 0.0
        w = self.problem.orthonormalize(update)
        return w, largest_change(w, point.w)

    def _iterate(self, w: np.ndarray) -> tuple[Point, float]:
        """Textbook steps, for as long as they close in quickly."""
        previous, data = np.inf, self.problem.data
        # With many components and few observations for each, these steps are dear and never close in.
        free_steps = 4 if data.k >= 100 and data.n < 50 * data.k else _FREE_STEPS
        for count in range(1, self.max_iter + 1):
            point = self.problem.at(w)
            w, change = self._textbook_step(point)
            self._record(point, "fixed-point", change)
            # The second small step in a row is the one after which a textbook solver would stop.
            settled = change < self.tol / 2 and previous < self.tol
            if settled or self.exhausted or (count >= free_steps and change > previous / 2):
                break
            previous = change
        return point, change

    def _line_search(self, point: Point, step: np.ndarray) -> Point | None:
        """Shorten `step`, in place, until it gains."""
        level = point.signs @ point.means.excess
        rounding = 4 * self.problem.data.eps * (point.contrast + np.sqrt(len(point.signs)))
        for _ in range(_HALVINGS):
            trial = self.problem.at(self.problem.move(point.w, step))
            gain = point.signs @ trial.means.excess - level
            promised = dot(point.gradient, step)
            if promised < 10 * rounding:
                # The contrast cannot resolve so small a gain, but the gradients can.
                gain = (promised + dot(trial.gradient, step)) / 2
            if gain > 1e-4 * promised > 0:
                return trial
            step *= 0.4
        return None

    def _climb(self, point: Point) -> tuple[Point, float]:
        """L-BFGS, until the point is fixed, or stationary without being fixed."""
        steps, drops = np.empty((2, _MEMORY, len(point.gradient)))
        count, check_below = 0, self.tol * _MARGIN
        while not self.exhausted:
            step = lbfgs_direction(point.gradient, point.curvature, steps, drops, count, _LARGEST_STEP)
            new = self._line_search(point, step)
            if new is None:
                if count == 0:
                    break
                count = 0
                continue
            if (new.signs != point.signs).any():
                count = 0
            else:
                count = remember(step, point.gradient, new.gradient, steps, drops, count)
            point = new
            if point.change >= check_below:
                self._record(point, "safeguard", point.change)
                continue
            change = self._textbook_step(point)[1]
            self._record(point, "safeguard", change)
            if change < self.tol * _MARGIN or check_below < self.tol / 100:
                return point, change
            check_below = point.change / 2
        return point, self._textbook_step(point)[1]

    def run(self, w: np.ndarray) -> tuple[Point, bool]:
        point, change = self._iterate(self.problem.orthonormalize(w))
        best: Point | None = None
        escapes, rng = 0, np.random.default_rng(0)
        while True:
            if change >= self.tol * _MARGIN:
                point, change = self._climb(point)
            if change < self.tol * (1 if self.exhausted else 0.9):
                if best is not None and point.contrast <= best.contrast:
                    return best, True
                best, escapes = point, escapes + 1
                if escapes > _SADDLE_ESCAPES or (start := self.problem.off_saddle(point)) is None:
                    return best, True
            else:
                # Stationary, yet the textbook step would reflect some near-Gaussian rows: shake those.
                w = self._textbook_step(point)[0]
                moved = 1 - np.abs((w * point.w).sum(axis=1, keepdims=True))
                start = self.problem.orthonormalize(w + moved * rng.standard_normal(w.shape) / len(w.T))
            if self.exhausted:
                return (point, False) if best is None else (best, True)
            point = self.problem.at(start)
            change = self._textbook_step(point)[1]
            self._record(point, "restart", change)


def solve(
    data: Pass,
    w_init: np.ndarray,
    algorithm: str,
    tol: float,
    max_iter: int,
    tick: Callable[[], object] = lambda: None,
) -> Run:
    """One run from `w_init`. Under deflation, `max_iter` holds for each row."""
    if algorithm == "symmetric":
        search = _Search(AllRows(data), tol, max_iter, 0, tick)
        point, converged = search.run(w_init)
        # A Newton-Schulz step removes what rounding has left in the rotations.
        w = 1.5 * point.w - 0.5 * (point.w @ point.w.T) @ point.w
        return Run(w, np.full(data.k, converged), len(search.trace), point.contrast, search.trace)
    w, done = np.zeros_like(w_init), np.zeros(data.k, bool)
    contrast, trace = 0.0, []
    for row in range(data.k):
        search = _Search(OneRow(data, w[:row]), tol, max_iter, row + 1, tick)
        point, done[row] = search.run(w_init[row : row + 1])
        w[row], contrast = point.w[0], contrast + point.contrast
        trace += search.trace
    # A row is only as settled as the earlier rows that it is held orthogonal to.
    return Run(w, np.logical_and.accumulate(done), max(step.iteration for step in trace), contrast, trace)
