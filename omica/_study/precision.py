"""How precise each sample's mean is, from the variance within and between samples."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .linear_model import LinearModel


def weights_by_precision(
    sources: np.ndarray,
    codes: np.ndarray,
    means: np.ndarray,
    tested: sparse.csr_array,
    held: sparse.csr_array,
    blocks: np.ndarray,
) -> np.ndarray:
    """Replicates × sources: 1 / (the variance between replicates + that within them / their cells).

    `codes` gives the replicate of each row of `sources`, and `means` are the replicates' own. The variance
    between them is DerSimonian and Laird's estimate, from what the linear model leaves.
    """
    sizes = np.bincount(codes).astype(float)
    squares = np.einsum("ij,ij->j", sources, sources, dtype=np.float64) - sizes @ means**2
    within = np.maximum(squares, 0) / max(len(codes) - len(sizes), 1)
    model = LinearModel(tested, held, blocks, sizes)
    beyond_cells = sizes @ model.solve(means)[1] ** 2 - model.residual_df * within
    # The cells that the fitted terms leave, roughly: those terms follow the large replicates most.
    spent = (len(sizes) - model.residual_df) * (sizes @ sizes) / sizes.sum()
    cells_left = max(sizes.sum() - spent, model.residual_df * sizes.min())
    between = np.maximum(beyond_cells, 0) / cells_left
    return 1 / np.maximum(between + within / sizes[:, None], 1e-300)
