"""Taking batch effects out of points, where batches may hold different kinds of cells.

The points are softly clustered, and within each cluster every batch is moved to the common mean. That is the
idea of Harmony (Korsunsky et al. 2019), but nothing here forces a cluster to hold all batches, so a type that
some batches lack stays what it is. Placing a new batch among fixed clusters is the idea of Symphony (Kang et
al. 2021). With one cluster, each batch is simply centred.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

#: How fast membership falls with 1 − the cosine to a cluster's centre. From 10 to 20, results are alike.
_SHARPNESS = 15.0
#: A batch needs about this many members in a cluster to be moved there by more than its overall shift.
_PRIOR_MEMBERS = 5.0
_ROUNDS = 12
#: Fewer new observations cannot show a shift of their own.
_FEWEST_TO_SHIFT = 3
#: The first shift of a batch rests on this many of its points, and on this many neighbours of each.
_MATCHED, _NEIGHBOURS = 300, 5


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-30)


def _memberships(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    closeness = _unit(points) @ _unit(means).T
    weights = np.exp(_SHARPNESS * (closeness - closeness.max(axis=1, keepdims=True)))
    return weights / weights.sum(axis=1, keepdims=True)


def _shifts(sums: np.ndarray, sizes: np.ndarray, means: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """A batch's shift in each cluster, drawn toward `overall` where it has few members."""
    return (sums - sizes[..., None] * means + _PRIOR_MEMBERS * overall) / (sizes[..., None] + _PRIOR_MEMBERS)


@dataclass(frozen=True)
class Alignment:
    #: Clusters × dimensions, free of batch effects.
    means: np.ndarray
    #: Batches × clusters × dimensions.
    shifts: np.ndarray
    #: Batches × dimensions: each batch's shift over all clusters.
    overall: np.ndarray

    def _moved(
        self, points: np.ndarray, shifts: np.ndarray, overall: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A point's clusters depend on where it is moved to, so the two are found in turn."""
        moved = points - overall
        for _ in range(4):
            members = _memberships(moved, self.means)
            moved = points - members @ shifts
        return moved, members

    def mapped(self, matrix: np.ndarray) -> Alignment:
        """For the points times `matrix`."""
        return Alignment(self.means @ matrix, self.shifts @ matrix, self.overall @ matrix)

    def centred_on(self, center: np.ndarray) -> Alignment:
        return Alignment(self.means - center, self.shifts + center, self.overall + center)

    def known_batch(self, points: np.ndarray, batch: int) -> np.ndarray:
        return self._moved(points, self.shifts[batch], self.overall[batch])[0]

    def new_batch(self, points: np.ndarray) -> np.ndarray:
        """Start as the known batch that fits best. Each cluster has its own mean, so types stay apart."""
        starts = [*zip(self.shifts, self.overall, strict=True), (0 * self.shifts[0], 0 * self.overall[0])]

        def misfit(start: tuple[np.ndarray, np.ndarray]) -> float:
            moved, members = self._moved(points[:: len(points) // 500 + 1], *start)
            return float(((moved - members @ self.means) ** 2).sum())

        shifts, overall = first_shifts, first_overall = min(starts, key=misfit)
        if len(points) < _FEWEST_TO_SHIFT:
            return self._moved(points, shifts, overall)[0]
        # One cluster has no identity to keep, so a batch of samples is simply centred.
        prior = _PRIOR_MEMBERS if len(self.means) > 1 else 0
        for _ in range(_ROUNDS // 3):
            members = self._moved(points, shifts, overall)[1]
            sizes = members.sum(axis=0)
            left = members.T @ points - sizes[:, None] * (self.means + first_shifts)
            further = left.sum(axis=0) / (len(points) + prior)
            own = (left - sizes[:, None] * further) / (sizes[:, None] + _PRIOR_MEMBERS)
            shifts, overall = first_shifts + further + own, first_overall + further
        return self._moved(points, shifts, overall)[0]


def _first_means(points: np.ndarray, n_clusters: int) -> np.ndarray:
    """Points that lie far apart in angle, so that rare types get a cluster too. No seed is needed."""
    unit = _unit(points)
    chosen = [int(np.linalg.norm(points, axis=1).argmax())]
    nearest = unit @ unit[chosen[0]]
    for _ in range(n_clusters - 1):
        chosen.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, unit @ unit[chosen[-1]])
    return points[chosen]


def _align_from(points: np.ndarray, in_batch: Any, overall: np.ndarray, n_clusters: int) -> Alignment:
    counts, rows = in_batch.sum(axis=1), np.split(in_batch.indices, in_batch.indptr[1:-1])
    moved = points - in_batch.T @ overall
    means = _first_means(moved, n_clusters)
    for _ in range(_ROUNDS if n_clusters > 1 else 1):
        for _ in range(2):
            members = _memberships(moved, means)
            means = members.T @ moved / (members.sum(axis=0)[:, None] + 1e-9)
        sizes, sums = in_batch @ members, np.array([members[own].T @ points[own] for own in rows])
        # Clusters and batches as two factors: a batch's mix of types is then no part of its shift.
        for _ in range(20):
            means = (sums.sum(axis=0) - sizes.T @ overall) / (sizes.sum(axis=0)[:, None] + 1e-9)
            overall = (sums.sum(axis=1) - sizes @ means) / counts[:, None]
        shifts = _shifts(sums, sizes, means, overall[:, None])
        for own, of_batch in zip(rows, shifts, strict=True):
            moved[own] = points[own] - members[own] @ of_batch
    return Alignment(means, shifts, overall)


def _pairs_of_mutual_neighbours(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far each point lies from the other that is nearest to it, where that is mutual."""
    distances = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)
    near_to_point = distances <= np.sort(distances, axis=1)[:, [min(_NEIGHBOURS, len(others)) - 1]]
    near_to_other = distances <= np.sort(distances, axis=0)[min(_NEIGHBOURS, len(points)) - 1]
    own, other = np.nonzero(near_to_point & near_to_other)
    return points[own] - others[other]


def _first_shifts(points: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """From mutual nearest neighbours (Haghverdi et al. 2018), which do not mind a batch's mix of types."""
    shifts, placed = np.zeros((batches.max() + 1, points.shape[1])), points[:0]
    for batch in np.argsort(-np.bincount(batches), kind="stable"):
        own = points[batches == batch]
        own = own[:: len(own) // _MATCHED + 1]
        for _ in range(4 if len(placed) else 0):
            shifts[batch] += _pairs_of_mutual_neighbours(own - shifts[batch], placed).mean(axis=0)
        placed = np.vstack([placed, own - shifts[batch]])
        placed = placed[np.linspace(0, len(placed) - 1, min(len(placed), 2 * _MATCHED)).astype(int)]
    return shifts - shifts[batches].mean(axis=0)


def align(points: np.ndarray, batches: np.ndarray, n_clusters: int) -> Alignment:
    """`batches` numbers them from 0."""
    n = len(points)
    in_batch = sparse.csr_array((np.ones(n), (batches, np.arange(n))))
    start = (
        _first_shifts(points, batches) if n_clusters > 1 else np.zeros((in_batch.shape[0], points.shape[1]))
    )
    return _align_from(points, in_batch, start, n_clusters)
