"""The fused fixed-point pass: projection, nonlinearity and accumulation on one tile at a time.

Whitened data is held as tiles of shape (k, TILE), with observations along the vectors and zeros after
the last one. Both products work on 4 × 3 registers, which is what AVX2 has room for.
"""

from __future__ import annotations

import math

import numpy as np

from .jit import helper, kernel
from .simd import absolute, add_lane_sums, copysign, exp2, lane_product, lane_sum, lanes, load, splat, store

#: Observations in a tile: a multiple of 3 registers of any width.
TILE = 384
#: Rows of W in a block. Callers pad W to a multiple of it.
ROWS = 4
LOGCOSH, EXP, CUBE, SKEW = range(4)
_LOG2_E = 1 / math.log(2)


@helper
def _project(w: np.ndarray, first: int, z: np.ndarray, y: np.ndarray, at: int) -> None:
    """y[at:at + 4] = w[first:first + 4] @ z"""
    step = lanes(z)
    for t in range(0, TILE, 3 * step):
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(z, 0)
        for j in range(z.shape[0]):
            z0, z1, z2 = load(z, (j, t)), load(z, (j, t + step)), load(z, (j, t + 2 * step))
            a, b, c, d = w[first, j], w[first + 1, j], w[first + 2, j], w[first + 3, j]
            a0, a1, a2 = a0 + a * z0, a1 + a * z1, a2 + a * z2
            b0, b1, b2 = b0 + b * z0, b1 + b * z1, b2 + b * z2
            c0, c1, c2 = c0 + c * z0, c1 + c * z1, c2 + c * z2
            d0, d1, d2 = d0 + d * z0, d1 + d * z1, d2 + d * z2
        _store_three(y, at, t, a0, a1, a2)
        _store_three(y, at + 1, t, b0, b1, b2)
        _store_three(y, at + 2, t, c0, c1, c2)
        _store_three(y, at + 3, t, d0, d1, d2)


@helper
def _store_three(y: np.ndarray, row: int, t: int, v0: object, v1: object, v2: object) -> None:
    store(y, (row, t), v0)
    store(y, (row, t + lanes(y)), v1)
    store(y, (row, t + 2 * lanes(y)), v2)


@helper
def _accumulate(y: np.ndarray, z: np.ndarray, out: np.ndarray, first: int) -> None:
    """out[:, first:first + 4] += z @ y[:4].T, with up to 2 rows of scrap after the last."""
    last = z.shape[0] - 1
    for j in range(0, last + 1, 3):
        j1, j2 = min(j + 1, last), min(j + 2, last)
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(z, 0)
        for t in range(0, TILE, lanes(z)):
            z0, z1, z2 = load(z, (j, t)), load(z, (j1, t)), load(z, (j2, t))
            a = load(y, (0, t))
            a0, a1, a2 = a0 + a * z0, a1 + a * z1, a2 + a * z2
            b = load(y, (1, t))
            b0, b1, b2 = b0 + b * z0, b1 + b * z1, b2 + b * z2
            c = load(y, (2, t))
            c0, c1, c2 = c0 + c * z0, c1 + c * z1, c2 + c * z2
            d = load(y, (3, t))
            d0, d1, d2 = d0 + d * z0, d1 + d * z1, d2 + d * z2
        add_lane_sums(out, (j, first), (a0, b0, c0, d0))
        add_lane_sums(out, (j + 1, first), (a1, b1, c1, d1))
        add_lane_sums(out, (j + 2, first), (a2, b2, c2, d2))


@helper
def _apply_contrast(y: np.ndarray, row: int, contrast: int, alpha: float) -> tuple[float, float]:
    """Replace y[row] by g(y[row]), and keep g′ in y[row + ROWS]. Return the sums of G − G(0) and of g′."""
    value = slope = splat(y, 0)
    if contrast == LOGCOSH:
        # log cosh u = |u| + log((1 + e) / 2) with e = exp(-2|u|); one log of the product serves the tile.
        product = splat(y, 1)
        for t in range(0, TILE, lanes(y)):
            u = load(y, (row, t))
            size = absolute(u)
            half = 0.5 + 0.5 * exp2(size * (-2 * _LOG2_E * alpha))
            tanh = 1.0 / half - 1.0
            derivative = 1.0 - tanh * tanh
            store(y, (row, t), copysign(tanh, u))
            store(y, (row + ROWS, t), derivative * alpha)
            value += size
            product *= half
            slope += derivative
        return lane_sum(value) + math.log(lane_product(product)) / alpha, lane_sum(slope) * alpha
    for t in range(0, TILE, lanes(y)):
        u = load(y, (row, t))
        square = u * u
        if contrast == EXP:
            bell = exp2(square * (-0.5 * _LOG2_E))
            primitive, g, derivative = 1.0 - bell, u * bell, bell - square * bell
        elif contrast == CUBE:
            primitive, g, derivative = 0.25 * square * square, square * u, 3.0 * square
        else:
            primitive, g, derivative = square * u * (1 / 3), square, 2.0 * u
        store(y, (row, t), g)
        store(y, (row + ROWS, t), derivative)
        value += primitive
        slope += derivative
    return float(lane_sum(value)), float(lane_sum(slope))


@kernel
def fixed_point_sums(
    tiles: np.ndarray, w: np.ndarray, contrast: int, alpha: float, y: np.ndarray, out: np.ndarray
) -> None:
    """For each row of `w`, add Σ g(y) z to `out[:k]`, Σ G(y) − G(0) to `out[-2]` and Σ g′(y) to `out[-1]`.

    `y` is scratch of shape (2 ROWS, TILE); `out` has k + 4 rows, and a column per row of `w`.
    """
    for tile in range(tiles.shape[0]):
        z = tiles[tile]
        for first in range(0, w.shape[0], ROWS):
            _project(w, first, z, y, np.intp(0))
            for row in range(ROWS):
                value, slope = _apply_contrast(y, row, contrast, alpha)
                out[-2, first + row] += value
                out[-1, first + row] += slope
            _accumulate(y, z, out, first)


@kernel
def curvature_sums(
    tiles: np.ndarray, w: np.ndarray, contrast: int, alpha: float, y: np.ndarray, out: np.ndarray
) -> None:
    """Add Σ g′(yᵢ) yⱼ² to `out[j, i]`. `y` is scratch of shape (2 ROWS + len(w), TILE)."""
    derivatives, squares = y[ROWS:], y[2 * ROWS :]
    for tile in range(tiles.shape[0]):
        z = tiles[tile]
        for first in range(0, w.shape[0], ROWS):
            _project(w, first, z, squares, first)
        for row in range(w.shape[0]):
            for t in range(0, TILE, lanes(y)):
                u = load(squares, (row, t))
                store(squares, (row, t), u * u)
        for first in range(0, w.shape[0], ROWS):
            _project(w, first, z, y, np.intp(0))
            for row in range(ROWS):
                _apply_contrast(y, row, contrast, alpha)
            _accumulate(derivatives, squares, out, first)
