"""A change of units that can be applied to any block of a matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.sparse import log_scaled
from .base import float_dtype
from .memory import KERNEL_FROM, dense_array, take_genes


@dataclass(frozen=True)
class Transform:
    """`log(1 + factor · x)`, after undoing an earlier logarithm. Each of the three steps is optional."""

    #: The base of the logarithm to undo.
    from_base: float | None = None
    #: One number, or one for each observation.
    factor: float | np.ndarray = 1.0
    #: The base of the logarithm to take. Negative values become 0.
    to_base: float | None = None
    #: Zeros stand for values that were not detected. They become NaN, so the block becomes dense.
    zeros_missing: bool = False
    #: Take `arcsinh(factor · x)` in place of the logarithm.
    arcsinh: bool = False

    def of_rows(self, rows: slice | np.ndarray) -> Transform:
        return replace(self, factor=self.factor[rows]) if isinstance(self.factor, np.ndarray) else self

    def of_values(self, values: np.ndarray, factor: Any) -> np.ndarray:
        """`factor` is laid out like the values. Both may be on the GPU."""
        dtype = float_dtype(values.dtype)
        if self.from_base is not None:
            values = np.expm1(np.multiply(values, np.log(self.from_base), dtype=dtype))
        out = np.multiply(values, factor, dtype=dtype)
        if self.arcsinh:
            np.arcsinh(out, out=out)
        if self.to_base is not None:
            if out.size and not out.min() >= 0:
                # −inf must not pass for a zero.
                out[(out < 0) & np.isfinite(out)] = 0
            np.log1p(out, out=out)
            if self.to_base != np.e:
                out /= dtype.type(np.log(self.to_base))
        return out

    def _of_stored(self, block: Any) -> np.ndarray:
        if not isinstance(self.factor, np.ndarray):
            return self.of_values(block.data, self.factor)
        dtype, by_row = float_dtype(block.dtype), block.format == "csr"
        if by_row and block.nnz > KERNEL_FROM and (self.from_base, self.to_base) == (None, np.e):
            out = np.empty(block.nnz, dtype)
            log_scaled(
                block.indptr, block.data.astype(dtype, copy=False), np.ascontiguousarray(self.factor), out
            )
            return out
        factor = self.factor.astype(dtype)
        return self.of_values(
            block.data, np.repeat(factor, np.diff(block.indptr)) if by_row else factor[block.indices]
        )

    def __call__(self, block: Any) -> Any:
        block, factor = take_genes(block, None), self.factor
        if self.zeros_missing:
            block = dense_array(block)
            block = np.where(
                block == 0, float_dtype(block.dtype).type(np.nan), block.astype(float_dtype(block.dtype))
            )
        with np.errstate(invalid="ignore", over="ignore"):
            if not sparse.issparse(block):
                return self.of_values(block, np.reshape(factor, (-1, 1)).astype(float_dtype(block.dtype)))
            if not block.has_canonical_format:
                block = block.copy()
                block.sum_duplicates()
            out = type(block)((self._of_stored(block), block.indices, block.indptr), block.shape)
        out.has_canonical_format = True
        return out


def transformed(block: Any, transform: Transform | None, rows: slice | np.ndarray = slice(None)) -> Any:
    """`block` holds the `rows` of the matrix that `transform` was made for."""
    return block if transform is None else transform.of_rows(rows)(block)
