"""`get.outliers`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._fit.noise import FEW_GENES
from .._fit.outliers import FEWEST_SAMPLES, MOST_SAMPLES
from .._stored import DEFAULT_KEY, Result


def _why_unchecked(result: Result) -> str:
    if result.projected:
        column = result.keys.column("residual")
        return f"A projection does not check its samples. obs[{column!r}] shows how well each is described."
    if any(modality.preparation.cells for modality in result.model.modalities):
        return "Only bulk samples are checked, and these are cells. Fit their sums from omica.pp.pseudobulk."
    return (
        f"This result has no check of its samples. omica.tl.ica makes one from version 0.4 on, for "
        f"{FEWEST_SAMPLES} to {MOST_SAMPLES:,} different samples with at least {FEW_GENES} features."
    )


def _reason(residual: float, component: str) -> str:
    reason = f"The other samples leave {residual:.1f} times as much of it unexplained as is usual"
    if component:
        return f"{reason}, and it has {component} to itself."
    return f"{reason}."


def outliers(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """The bulk samples that stand apart from the rest of the fit, the furthest first.

    `tl.ica` predicts each sample from all the others. A sample is listed if what is left of it is far beyond
    the spread of the rest, and if that is either 1.5 times the usual or the sample has a component to itself.
    Samples that resemble each other, as a small treated group does, are not listed.

    Cells, projections and results from before version 0.4 have no such check, and raise a `ValueError`.
    `get.has(adata, "outliers")` tells whether there is one.

    Returns
    -------
    A frame indexed by `obs_names`, which is empty if no sample stands apart.

    `residual`
        The root mean square error of the prediction, as a multiple of what is usual at the sample's depth.
    `component`
        The component that the sample has to itself, or `""`.
    `reason`
        Both, in words.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata)
    >>> to_check = omica.get.outliers(adata)
    """
    result = Result(adata, key)
    found = result.slots.outliers()
    if found is None:
        raise ValueError(_why_unchecked(result))
    result.check_one_fit()
    residuals = found.residual[found.stands_apart]
    components = [
        result.model.table.index[at] if at >= 0 else "" for at in found.component[found.stands_apart]
    ]
    table = pd.DataFrame(
        {"residual": residuals, "component": components, "reason": list(map(_reason, residuals, components))},
        adata.obs_names[found.stands_apart],
    )
    return table.astype({"component": str, "reason": str}).sort_values("residual", ascending=False)
