"""Top eigenpairs of a symmetric operator that is known only by its products (block Lanczos)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]

_MAX_STEPS = 500
#: An eigenvalue within this ratio of the first that is left out has no vector of its own: other observations
#: would give another mixture. So under a loose tolerance, it needs only this many times that tolerance.
_NEAR_TIE, _TIE_SLACK = 1.15, 4
LOOSE_TOL = 0.02


def _new_directions(block: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many orthonormal rows as `block` has, orthogonal to `basis` and spanning what `block` adds."""
    for _ in range(8):
        block = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-300)
        block -= (block @ basis.T) @ basis
        sizes, axes = np.linalg.eigh(block @ block.T)
        lost = sizes < max(sizes[-1] * 1e-14, 1e-26)
        block = (axes / np.sqrt(np.where(lost, 1, sizes))).T @ block
        if sizes[0] > 1e-3:
            break
        block[lost] = rng.standard_normal((lost.sum(), block.shape[1]))
    return block


def _descending_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return values[::-1], vectors[:, ::-1]


def all_eigenpairs(apply: Operator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Every eigenpair, largest first, from the operator's whole matrix."""
    identity = np.eye(size)
    return _descending_eigh(np.hstack([apply(identity[:, i : i + 128]) for i in range(0, size, 128)]))


def top_eigenpairs(
    apply: Operator, start: np.ndarray, k: int, tol: float, n_exact: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `k` largest eigenvalues and their vectors (columns), to `|Av − λv| ≤ tol λ`.

    The search begins in the span of `start`, and grows by as many vectors at each step. With `n_exact`,
    only that many of the first must reach the tolerance.
    """
    size, width = start.shape
    capacity = min(size, 2 * k + 6 * width)
    basis = np.empty((capacity, size))
    projected = np.empty((capacity, capacity))
    rng = np.random.default_rng(0)
    block, used = start.T, 0
    for _ in range(_MAX_STEPS):
        new = slice(used, min(used + len(block), capacity))
        basis[new] = _new_directions(block[: new.stop - used], basis[:used], rng)
        images = apply(basis[new].T).T
        used = new.stop
        projected[new, :used] = images @ basis[:used].T
        projected[:used, new] = projected[new, :used].T
        block = images - projected[new, :used] @ basis[:used]
        if used < k:
            continue
        values, axes = _descending_eigh(projected[:used, :used])
        # Only the newest images reach outside the basis, so they alone give the residuals.
        residuals = np.sqrt(np.abs(((block @ block.T @ axes[new, :k]) * axes[new, :k]).sum(axis=0)))
        tied = (values[:k] < _NEAR_TIE * values[k]) & (tol >= LOOSE_TOL) if used > k else False
        allowed = np.where(tied, _TIE_SLACK * tol, tol) * values[:k] + 1e-14 * values[0]
        if used == size or (residuals <= allowed)[:n_exact].all():
            return values[:k], basis[:used].T @ axes[:, :k]
        if used + width > capacity and capacity < size:
            kept = np.ascontiguousarray(axes[:, : k + width].T)
            basis[: len(kept)] = kept @ basis[:used]
            used = len(kept)
            projected[:used, :used] = np.diag(values[:used])
    raise ValueError(
        f"The principal components did not converge in {_MAX_STEPS} steps. Ask for another number of "
        "components, or convert the matrix to float64."
    )
