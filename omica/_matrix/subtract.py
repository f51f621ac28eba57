"""The matrix less a product of two thin factors, which is dense."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import check_memory
from .._workers import Workers, slices
from .base import float_dtype


def _result_dtype(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32) if dtype.kind in "iu" else float_dtype(dtype)


def check_dense_fits(values: Any) -> None:
    n, p = values.shape
    check_memory(
        n * p * _result_dtype(values.dtype).itemsize,
        f"The result, a dense {n} × {p} matrix,",
        "Keep fewer genes (but all fitted ones) or observations, or pass a Dask array for a lazy result.",
    )


def subtract_product(values: Any, left: np.ndarray, right: np.ndarray, workers: Workers) -> Any:
    """`values − left @ right.T`"""
    values = values.tocsr() if issparse(values) else values
    out = np.empty(values.shape, _result_dtype(values.dtype))

    def fill(rows: slice) -> None:
        block = values[rows]
        out[rows] = (block.toarray() if issparse(block) else block) - left[rows] @ right.T

    workers.map(fill, slices(len(out), 2**20 // max(out.shape[1], 1)))
    return out
