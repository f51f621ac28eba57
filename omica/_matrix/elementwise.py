"""New matrices of the same shape, made block by block. For a Dask array they are lazy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import check_memory
from .._workers import Workers, slices
from .base import float_dtype
from .dask import is_dask
from .disk import DiskMatrix, is_on_disk
from .memory import dense_array


def _result_dtype(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32) if dtype.kind in "iu" else float_dtype(dtype)


def check_dense_fits(values: Any) -> None:
    n, p = values.shape
    check_memory(
        0 if is_dask(values) else n * p * _result_dtype(values.dtype).itemsize,
        f"The result, a dense {n} × {p} matrix,",
        "Keep fewer genes (but all fitted ones) or observations, or pass a Dask array for a lazy result.",
    )


def _subtract(block: Any, left: np.ndarray, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (dense_array(block) - left @ right.T).astype(dtype, copy=False)


def _chunked_like(thin: np.ndarray, sizes: tuple[int, ...]) -> Any:
    import dask.array

    return dask.array.from_array(thin, (sizes, -1), name=False)


def subtract_product(values: Any, left: np.ndarray, right: np.ndarray, workers: Workers) -> Any:
    """`values − left @ right.T`, which is dense."""
    dtype = _result_dtype(values.dtype)
    if is_dask(values):
        import dask.array

        left, right = map(_chunked_like, (left, right), values.chunks)
        pairs = values, "ij", left, "ik", right, "jk", dtype, None
        return dask.array.blockwise(
            _subtract, "ij", *pairs, concatenate=True, align_arrays=False, meta=np.empty((0, 0), dtype)
        )
    out = np.empty(values.shape, dtype)

    def fill(block: Any, rows: slice, columns: slice) -> None:
        block, target, thin = block.tocsr() if issparse(block) else block, out[rows, columns], left[rows]

        def of_part(part: slice) -> None:
            target[part] = _subtract(block[part], thin[part], right[columns], dtype)

        workers.map(of_part, slices(len(target), 2**20 // max(target.shape[1], 1)))

    if is_on_disk(values):
        for tile, block in DiskMatrix(values, workers).read():
            fill(block, tile.rows, tile.columns)
    else:
        fill(values, slice(None), slice(None))
    return out


def _map_block(block: Any, factors: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> Any:
    dtype = float_dtype(block.dtype)
    factors = factors.astype(dtype)
    if not issparse(block):
        return function(np.asarray(block) * factors).astype(dtype, copy=False)
    if block.format == "csc":
        per_value = factors[block.indices, 0]
    else:
        block = block.tocsr()
        per_value = np.repeat(factors[:, 0], np.diff(block.indptr))
    data = function(block.data * per_value).astype(dtype, copy=False)
    return type(block)((data, block.indices, block.indptr), block.shape)


def map_values(values: Any, function: Callable[[np.ndarray], np.ndarray], factors: Any = 1.0) -> Any:
    """`function(values · factors)`, with a factor for each row. The function must keep zeros zero."""
    factors = np.broadcast_to(factors, values.shape[0])[:, None]
    if not is_dask(values):
        return _map_block(values, factors, function)
    meta, thin = values._meta.astype(float_dtype(values.dtype)), _chunked_like(factors, values.chunks[0])
    return values.map_blocks(_map_block, thin, function, meta=meta, chunks=values.chunks)
