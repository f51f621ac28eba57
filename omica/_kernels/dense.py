"""Products of dense rows with a thin panel. BLAS spends half of such a product on repacking the rows."""

from __future__ import annotations

import numpy as np

from .jit import helper, kernel
from .simd import lanes, load, prefetch, store

#: Rows and columns of the scratch tile are a multiple of this.
BLOCK = 6


@helper
def _add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, rows: np.ndarray, coming: int) -> None:
    """out += left @ right, on 6 × 2 registers. Meanwhile, fetch as many values of `rows` from `coming` on."""
    for i in range(0, left.shape[0], BLOCK):
        for t in range(0, right.shape[1], 2 * lanes(right)):
            u = t + lanes(right)
            a0, b0, c0 = load(out, (i, t)), load(out, (i + 1, t)), load(out, (i + 2, t))
            a1, b1, c1 = load(out, (i, u)), load(out, (i + 1, u)), load(out, (i + 2, u))
            d0, e0, f0 = load(out, (i + 3, t)), load(out, (i + 4, t)), load(out, (i + 5, t))
            d1, e1, f1 = load(out, (i + 3, u)), load(out, (i + 4, u)), load(out, (i + 5, u))
            for j in range(left.shape[1]):
                prefetch(rows, (coming, i * left.shape[1] + BLOCK * j))
                r0, r1 = load(right, (j, t)), load(right, (j, u))
                a, b, c = left[i, j], left[i + 1, j], left[i + 2, j]
                a0, a1, b0, b1 = a0 + a * r0, a1 + a * r1, b0 + b * r0, b1 + b * r1
                c0, c1 = c0 + c * r0, c1 + c * r1
                d, e, f = left[i + 3, j], left[i + 4, j], left[i + 5, j]
                d0, d1, e0, e1 = d0 + d * r0, d1 + d * r1, e0 + e * r0, e1 + e * r1
                f0, f1 = f0 + f * r0, f1 + f * r1
            for row, first, second in (
                (0, a0, a1),
                (1, b0, b1),
                (2, c0, c1),
                (3, d0, d1),
                (4, e0, e1),
                (5, f0, f1),
            ):
                store(out, (i + row, t), first)
                store(out, (i + row, u), second)


@kernel
def products(
    rows: np.ndarray,
    origin: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
    scores: np.ndarray,
    gram: np.ndarray,
) -> None:
    """scores += (rows − origin) @ panel, and gram += (rows − origin).T @ scores unless `gram` is empty.

    `tile` is scratch that comes as zeros. The other arrays are padded to whole tiles.
    """
    for start in range(0, len(rows), len(tile)):
        for i in range(len(tile)):
            if start + i < len(rows):
                for j in range(rows.shape[1]):
                    tile[i, j] = rows[start + i, j] - origin[j]
            else:
                for j in range(rows.shape[1]):
                    tile[i, j] = 0
        part = scores[start : start + len(tile)]
        _add_product(tile, panel, part, rows, start + len(tile))
        if len(gram):
            _add_product(tile.T, part, gram, rows, start + len(tile))
