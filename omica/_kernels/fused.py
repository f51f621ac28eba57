"""The fused fixed-point pass: projection, nonlinearity and accumulation on one tile at a time.

Whitened data is held as tiles of shape (k, TILE), with observations along the vectors and zeros after
the last one. Both products work on 4 × 3 registers, which is what AVX2 has room for.
"""

from __future__ import annotations

import math

import numpy as np

from .jit import helper, kernel
from .simd import (
    absolute,
    add_lane_sums,
    copysign,
    exp2,
    lane_product,
    lane_sum,
    lanes,
    load,
    prefetch,
    splat,
    store,
)

#: Observations in 3 registers of any width. Callers round `n` up to a multiple of it.
STRIP = 48
TILE = 8 * STRIP
#: Rows of W in a block.
ROWS = 4
#: Rows of W whose projections stay in the first cache together.
GROUP = 8
LOGCOSH, EXP, CUBE, SKEW = range(4)
_LOG2_E = 1 / math.log(2)


@helper
def _project(w: np.ndarray, z: np.ndarray, width: int, y: np.ndarray) -> None:
    """y[:len(w)] = w @ z, for the first `width` observations."""
    step = lanes(z)
    for t in range(0, width, 3 * step):
        for i in range(0, len(w), ROWS):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(z, 0)
            for j in range(z.shape[0]):
                z0, z1, z2 = load(z, (j, t)), load(z, (j, t + step)), load(z, (j, t + 2 * step))
                a, b, c, d = w[i, j], w[i + 1, j], w[i + 2, j], w[i + 3, j]
                a0, a1, a2 = a0 + a * z0, a1 + a * z1, a2 + a * z2
                b0, b1, b2 = b0 + b * z0, b1 + b * z1, b2 + b * z2
                c0, c1, c2 = c0 + c * z0, c1 + c * z1, c2 + c * z2
                d0, d1, d2 = d0 + d * z0, d1 + d * z1, d2 + d * z2
            _store_three(y, i, t, a0, a1, a2)
            _store_three(y, i + 1, t, b0, b1, b2)
            _store_three(y, i + 2, t, c0, c1, c2)
            _store_three(y, i + 3, t, d0, d1, d2)


@helper
def _store_three(y: np.ndarray, row: int, t: int, v0: object, v1: object, v2: object) -> None:
    store(y, (row, t), v0)
    store(y, (row, t + lanes(y)), v1)
    store(y, (row, t + 2 * lanes(y)), v2)


@helper
def _accumulate(y: np.ndarray, z: np.ndarray, width: int, out: np.ndarray, first: int) -> None:
    """out[:, first:first + len(y)] += z @ y.T, with up to 2 rows of scrap after the last."""
    last = z.shape[0] - 1
    for j in range(0, last + 1, 3):
        j1, j2 = min(j + 1, last), min(j + 2, last)
        for i in range(0, len(y), ROWS):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(z, 0)
            for t in range(0, width, lanes(z)):
                z0, z1, z2 = load(z, (j, t)), load(z, (j1, t)), load(z, (j2, t))
                a = load(y, (i, t))
                a0, a1, a2 = a0 + a * z0, a1 + a * z1, a2 + a * z2
                b = load(y, (i + 1, t))
                b0, b1, b2 = b0 + b * z0, b1 + b * z1, b2 + b * z2
                c = load(y, (i + 2, t))
                c0, c1, c2 = c0 + c * z0, c1 + c * z1, c2 + c * z2
                d = load(y, (i + 3, t))
                d0, d1, d2 = d0 + d * z0, d1 + d * z1, d2 + d * z2
            add_lane_sums(out, (j, first + i), (a0, b0, c0, d0))
            add_lane_sums(out, (j + 1, first + i), (a1, b1, c1, d1))
            add_lane_sums(out, (j + 2, first + i), (a2, b2, c2, d2))


@helper
def _apply_contrast(y: np.ndarray, row: int, width: int, contrast: int, alpha: float) -> tuple[float, float]:
    """Replace y[row] by g(y[row]), and keep g′ in y[row + GROUP]. Return the sums of G − G(0) and of g′."""
    value = slope = splat(y, 0)
    if contrast == LOGCOSH:
        # log cosh u = |u| + log((1 + e) / 2) with e = exp(-2|u|); one log of the product serves the tile.
        product = splat(y, 1)
        for t in range(0, width, lanes(y)):
            u = load(y, (row, t))
            size = absolute(u)
            half = 0.5 + 0.5 * exp2(size * (-2 * _LOG2_E * alpha))
            tanh = 1.0 / half - 1.0
            derivative = 1.0 - tanh * tanh
            store(y, (row, t), copysign(tanh, u))
            store(y, (row + GROUP, t), derivative * alpha)
            value += size
            product *= half
            slope += derivative
        return lane_sum(value) + math.log(lane_product(product)) / alpha, lane_sum(slope) * alpha
    for t in range(0, width, lanes(y)):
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
        store(y, (row + GROUP, t), derivative)
        value += primitive
        slope += derivative
    return float(lane_sum(value)), float(lane_sum(slope))


@helper
def _scratch(rows: int, like: np.ndarray) -> np.ndarray:
    """Rows of a tile's width, which start on a cache line."""
    raw = np.empty(rows * TILE + 64, like.dtype)
    start = (64 - np.int64(raw.ctypes.data) % 64) // raw.itemsize
    return raw[start : start + rows * TILE].reshape(rows, TILE)


@helper
def _padded(w: np.ndarray, like: np.ndarray) -> np.ndarray:
    """In the precision of the data, and in whole blocks of rows."""
    padded = np.zeros((-(-len(w) // ROWS) * ROWS, w.shape[1]), like.dtype)
    for i in range(w.shape[0]):
        for j in range(w.shape[1]):
            padded[i, j] = w[i, j]
    return padded


@helper
def _means(sums: np.ndarray, n_rows: int, n_all: int) -> np.ndarray:
    """Without the columns that only padded."""
    means = np.empty((len(sums), n_rows))
    for i in range(len(sums)):
        for j in range(n_rows):
            means[i, j] = sums[i, j] / n_all
    return means


@kernel
def fixed_point_means(
    tiles: np.ndarray, n: int, n_all: int, rows_of_w: np.ndarray, contrast: int, alpha: float
) -> np.ndarray:
    """What `n` of `n_all` observations add to the means, in a column for each row of W.

    The first k rows have g(y) z, and the last two G(y) − G(0) and g′(y).
    """
    w, y = _padded(rows_of_w, tiles), _scratch(2 * GROUP, tiles)
    sums = np.zeros((w.shape[1] + 4, len(w)))
    for tile in range(tiles.shape[0]):
        z, width = tiles[tile], min(TILE, n - tile * TILE)
        for first in range(0, w.shape[0], GROUP):
            rows = w[first : first + GROUP]
            _project(rows, z, width, y)
            for row in range(len(rows)):
                # The contrast leaves memory idle, so fetch a row of the next tile meanwhile.
                for t in range(0, TILE, 64 // z.itemsize):
                    prefetch(tiles, (tile + 1, first + row, t))
                value, slope = _apply_contrast(y, row, width, contrast, alpha)
                sums[-2, first + row] += value
                sums[-1, first + row] += slope
            _accumulate(y[: len(rows)], z, width, sums, first)
    return _means(sums, len(rows_of_w), n_all)


@kernel
def curvature_means(
    tiles: np.ndarray, n: int, n_all: int, rows_of_w: np.ndarray, contrast: int, alpha: float
) -> np.ndarray:
    """The same for g′(yᵢ) yⱼ², at `[j, i]`. Some rows of scrap follow."""
    w = _padded(rows_of_w, tiles)
    y, squares = _scratch(2 * GROUP, tiles), _scratch(len(w), tiles)
    sums = np.zeros((len(w) + 2, len(w)))
    for tile in range(tiles.shape[0]):
        z, width = tiles[tile], min(TILE, n - tile * TILE)
        _project(w, z, width, squares)
        for row in range(w.shape[0]):
            for t in range(0, width, lanes(y)):
                u = load(squares, (row, t))
                store(squares, (row, t), u * u)
        for first in range(0, w.shape[0], GROUP):
            rows = w[first : first + GROUP]
            _project(rows, z, width, y)
            for row in range(len(rows)):
                _apply_contrast(y, row, width, contrast, alpha)
            _accumulate(y[GROUP : GROUP + len(rows)], squares, width, sums, first)
    return _means(sums, len(rows_of_w), n_all)
