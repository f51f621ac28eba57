"""New matrices of the same shape, made block by block. For a Dask array they are lazy."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._checks import check_memory
from .._workers import Workers, slices
from .base import float_dtype
from .dask import is_dask
from .disk import DiskMatrix, is_on_disk
from .gpu import refuse_on_gpu
from .memory import dense_array
from .transform import Transform, transformed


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


def subtract_product(
    values: Any, transform: Transform | None, left: np.ndarray, right: np.ndarray, workers: Workers
) -> Any:
    """`transform(values) − left @ right.T`, which is dense."""
    refuse_on_gpu(values, "Removing components")
    dtype = _result_dtype(values.dtype) if transform is None else float_dtype(values.dtype)
    if is_dask(values):
        import dask.array

        left, right = map(_chunked_like, (left, right), values.chunks)
        pairs = transform_whole(values, transform), "ij", left, "ik", right, "jk", dtype, None
        return dask.array.blockwise(
            _subtract, "ij", *pairs, concatenate=True, align_arrays=False, meta=np.empty((0, 0), dtype)
        )
    out = np.empty(values.shape, dtype)

    def fill(block: Any, rows: slice, columns: slice) -> None:
        block = block.tocsr() if sparse.issparse(block) else block
        target, thin = out[rows, columns], left[rows]

        def of_part(part: slice) -> None:
            target[part] = _subtract(block[part], thin[part], right[columns], dtype)

        workers.map(of_part, slices(len(target), 2**20 // max(target.shape[1], 1)))

    for tile, block in DiskMatrix(values, workers, transform=transform).read():
        fill(block, tile.rows, tile.columns)
    return out


def _transform_block(block: Any, factor: np.ndarray, steps: tuple[Any, Any, bool, bool]) -> Any:
    return Transform(steps[0], factor[:, 0], *steps[1:])(block)


def transform_whole(values: Any, transform: Transform | None) -> Any:
    """The transformed matrix, stored like `values`. What is on disk comes into memory."""
    if transform is None:
        return values
    refuse_on_gpu(values, "Preparing a copy")
    if not is_dask(values):
        if not is_on_disk(values):
            needed = values.size * float_dtype(values.dtype).itemsize
            check_memory(needed, "A prepared copy of the matrix", "Pass a Dask array, or stream=True.")
        return transformed(values[:] if is_on_disk(values) else values, transform)
    factor = _chunked_like(np.broadcast_to(transform.factor, values.shape[0])[:, None], values.chunks[0])
    meta = values._meta.astype(float_dtype(values.dtype))
    steps = transform.from_base, transform.to_base, transform.zeros_missing, transform.arcsinh
    return values.map_blocks(_transform_block, factor, steps=steps, meta=meta, chunks=values.chunks)
