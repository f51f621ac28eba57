"""From an AnnData and scanpy's arguments to the matrix that is fitted."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import issparse

from .._judge.choose import choosing_rows
from .._log import warn
from .._matrix import Matrix
from .._prepare.standardize import SAMPLE_ROWS, Standardized, sample_rows, standardize
from .._slots import Result
from .._workers import Workers


class Default(Enum):
    HIGHLY_VARIABLE = "highly_variable, if present"
    AS_FITTED = "as fitted"

    def __repr__(self) -> str:
        return f"<{self.value}>"


def fitted_layer(result: Result, adata: AnnData, layer: str | Default | None) -> str | None:
    if not isinstance(layer, Default):
        return layer
    fitted = result.params.get("layer")
    return str(fitted) if fitted is not None and fitted in adata.layers else None


def layer_of(adata: AnnData, layer: str | None) -> Any:
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise KeyError(f"There is no layer {layer!r}. Pass one of {layers}, or None for X.")
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise ValueError(f"adata.X is empty. Pass layer=, one of {layers}.")
    return values


def gene_mask(adata: AnnData, mask_var: Any) -> tuple[np.ndarray, str | None]:
    """The mask, and the `var` column that it comes from."""
    if mask_var is Default.HIGHLY_VARIABLE:
        mask_var = "highly_variable" if "highly_variable" in adata.var else None
    if mask_var is None:
        return np.ones(adata.n_vars, bool), None
    column = mask_var if isinstance(mask_var, str) else None
    if column is not None:
        if column not in adata.var:
            raise KeyError(f"mask_var={column!r} is not a column of var. It has {list(adata.var.columns)}.")
        mask_var = adata.var[column]
    if isinstance(mask_var, pd.Series) and not mask_var.index.equals(adata.var_names):
        named = mask_var.index.is_unique and adata.var_names.isin(mask_var.index).all()
        mask_var = mask_var[adata.var_names] if named else mask_var
    mask = np.array(np.asarray(mask_var).tolist())
    if mask.dtype != bool or mask.shape != (adata.n_vars,):
        raise ValueError(
            f"mask_var must hold True or False for each of the {adata.n_vars} genes, but has shape "
            f"{mask.shape} and dtype {mask.dtype}. For a list of names, pass adata.var_names.isin(names)."
        )
    if not mask.any():
        source = "mask_var" if column is None else f"var[{column!r}]"
        raise ValueError(f"{source} selects no genes. Select some, or pass mask_var=None for all.")
    return mask, column


def describe_values(rows: Any) -> str:
    """Whether some rows hold `"counts"`, or other `"non-negative"` or `"signed"` values."""
    values = rows.data if issparse(rows) else np.ravel(rows)
    if values.min(initial=0) < 0:
        return "signed"
    # Large floats are whole numbers only because they have no digits left.
    return "counts" if 2 < values.max(initial=0) < 1e9 and (values % 1 == 0).all() else "non-negative"


def standardized_input(
    matrix: Matrix, gene_names: pd.Index, scale: bool, workers: Workers, *, choosing: bool, whitening: bool
) -> tuple[Standardized, str]:
    """The matrix to fit, and what kind of values it holds. The flags say what will be done with it."""
    n, p = matrix.shape
    matrix.plan_first_pass(sample_rows(n, choosing_rows(p) if choosing else SAMPLE_ROWS), whitening=whitening)
    data = standardize(matrix, workers, scale=bool(scale), gene_names=list(gene_names))
    kind = describe_values(data.rows(50))
    if kind == "counts":
        warn(
            "The matrix looks like raw counts. It is fitted as given, so depth and the most abundant genes "
            "will dominate. To normalise it, first run sc.pp.normalize_total(adata) and sc.pp.log1p(adata)."
        )
    return data, kind
