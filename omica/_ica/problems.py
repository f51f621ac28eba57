"""What is optimised: all rows of W on the rotation group, or one row on a sphere.

Both maximise Σ sign · (mean G(y) − E G(ν)), whose stationary points are FastICA's fixed points.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._kernels.quasi_newton import pair_gradient
from .._kernels.rotations import fixed_point_update, rotate
from .orthogonal import gram_schmidt, symmetric_orthogonalize
from .passes import Means, Pass

_TURNS = np.deg2rad([15, 45, 75])
_COARSE_FROM = 64


@dataclass(frozen=True, slots=True)
class Point:
    """What one pass tells about `w`."""

    w: np.ndarray
    means: Means
    #: Whether each row seeks a maximum (+1) or a minimum (−1) of mean G.
    signs: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    #: A cheap estimate of how far the textbook step would move.
    change: float

    @property
    def contrast(self) -> float:
        return float(np.abs(self.means.excess).sum())

    @property
    def update(self) -> np.ndarray:
        """The textbook step before orthonormalising."""
        return fixed_point_update(self.w, self.means.pulls, self.means.slope)


class Problem(Protocol):
    data: Pass

    def at(self, w: np.ndarray) -> Point: ...

    def orthonormalize(self, w: np.ndarray) -> np.ndarray: ...

    def move(self, w: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Follow `step`, which has the coordinates of the gradient."""

    def off_saddle(self, point: Point) -> np.ndarray | None:
        """A better place to go on from, if `point` is no optimum."""


@functools.lru_cache(maxsize=64)
def _pairs_among(k: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(k, 1)


def _curvature_floor(data: Pass) -> float:
    """Sampling noise alone gives a direction about this much curvature."""
    return 0.5 / np.sqrt(data.n)


class AllRows:
    """Symmetric FastICA. A step is one angle for each pair of rows."""

    def __init__(self, data: Pass) -> None:
        self.data, self._floor = data, _curvature_floor(data)

    def at(self, w: np.ndarray) -> Point:
        means = self.data(w)
        return Point(w, means, *pair_gradient(w, means.pulls, means.slope, self._floor))

    def orthonormalize(self, w: np.ndarray) -> np.ndarray:
        return symmetric_orthogonalize(w)

    def move(self, w: np.ndarray, step: np.ndarray) -> np.ndarray:
        if len(w) < _COARSE_FROM or self.data.eps < 1e-10:
            return rotate(step, w, 1e-12)
        # Here the products weigh as much as the pass, so they take its precision.
        turned = rotate(step, w.astype(np.float32), 1e-6).astype(np.float64)
        return turned / np.sqrt(np.einsum("ij,ij->i", turned, turned))[:, None]

    def off_saddle(self, point: Point) -> np.ndarray | None:
        """Turn the pairs whose peak is much flatter than independent sources would make it."""
        w, signs = point.w, point.signs
        own = (point.means.weighted * w).sum(axis=1)
        bend = signs[:, None] * (own[:, None] - self.data.curvature(w))
        first, second = _pairs_among(len(w))
        sharpness = (bend + bend.T)[first, second] / point.curvature
        suspects = np.argsort(sharpness)[: min(max(len(w) // 3, 6), int((sharpness < 0.5).sum()))]
        if len(suspects) == 0:
            return None
        pairs = np.c_[first[suspects], second[suspects]]
        cos, sin = np.cos(_TURNS), np.sin(_TURNS)
        turned = np.einsum("abt,pbk->ptak", np.array([[cos, sin], [-sin, cos]]), w[pairs])
        excess = self.data(turned.reshape(-1, len(w))).excess.reshape(turned.shape[:3])
        before = np.abs(point.means.excess)[pairs].sum(axis=1)
        gains = np.abs(excess).sum(axis=2) - 1.001 * before[:, None]
        better, used = w.copy(), set[int]()
        for at in np.argsort(-gains.max(axis=1)):
            if gains[at].max() > 0 and used.isdisjoint(pairs[at]):
                better[pairs[at]] = turned[at, gains[at].argmax()]
                used.update(pairs[at])
        return better if used else None


class OneRow:
    """One row of deflationary FastICA, orthogonal to the `earlier` ones. A step is a tangent vector."""

    def __init__(self, data: Pass, earlier: np.ndarray) -> None:
        self.data, self.earlier, self._floor = data, earlier, _curvature_floor(data)

    def at(self, w: np.ndarray) -> Point:
        means = self.data(w)
        own = float(means.weighted[0] @ w[0])
        strength = own - float(means.slope[0])
        sign = 1.0 if strength > 0 else -1.0
        pull = means.weighted[0] - own * w[0]
        gradient = sign * (pull - self.earlier @ pull @ self.earlier)
        change = 1 - abs(strength) / max(float(np.hypot(strength, np.linalg.norm(gradient))), 1e-300)
        curvature = np.full(w.shape[1], max(abs(strength), self._floor))
        return Point(w, means, np.array([sign]), gradient, curvature, change)

    def orthonormalize(self, w: np.ndarray) -> np.ndarray:
        row = w[0].copy()
        if gram_schmidt(row, self.earlier) <= 1e-12 * np.linalg.norm(w):
            return self._free_directions(self.earlier)[:1].copy()
        return row[None]

    def move(self, w: np.ndarray, step: np.ndarray) -> np.ndarray:
        return self.orthonormalize(w + step)

    def _free_directions(self, rows: np.ndarray) -> np.ndarray:
        return np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :].T

    def off_saddle(self, point: Point) -> np.ndarray | None:
        """Turn toward the flattest direction, if it is much flatter than a source would make it."""
        free, nudge = self._free_directions(np.vstack([self.earlier, point.w])), self.data.eps ** (1 / 3)
        if len(free) == 0:
            return None
        slopes = (self.data(point.w + nudge * free).weighted - point.means.weighted) @ free.T / nudge
        own = float(point.means.weighted[0] @ point.w[0])
        sharpness, directions = np.linalg.eigh(point.signs[0] * (own * np.eye(len(free)) - slopes))
        if sharpness[0] >= 0.5 * point.curvature[0]:
            return None
        angles = np.r_[_TURNS, -_TURNS][:, None]
        turned = np.cos(angles) * point.w + np.sin(angles) * (directions[:, 0] @ free)
        excess = np.abs(self.data(turned).excess)
        return turned[excess.argmax()][None] if excess.max() > 1.001 * point.contrast else None
