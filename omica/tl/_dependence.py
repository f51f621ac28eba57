"""`tl.dependence`."""

from __future__ import annotations

from typing import Literal

import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._programs.select import Selection, select
from .._stats.dependence import mutual_information
from .._stored import DEFAULT_KEY, Result


def dependence(
    adata: AnnData,
    components: Selection = None,
    *,
    across: Literal["obs", "var"] | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The mutual information left between each pair of components, in nats.

    `I(a, b) = H(a) + H(b) − H(a, b)`, from equally filled bins on at most 50,000 rows, less its small-sample
    bias. Independent sources give about 0. For scale, two Gaussians with r = 0.5 share 0.14.

    Parameters
    ----------
    across
        `"obs"` compares sources and `"var"` signatures. `None` takes the side that was made independent.

    Returns
    -------
    A symmetric frame of shape `(n_comps, n_comps)`, with zeros on the diagonal. Nothing is stored.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> information = omica.tl.dependence(adata)
    """
    result = Result(adata, key)
    chosen = select(result.model, components)
    side = one_of("across", across or result.model.params.independent, ("obs", "var"))
    values = (
        result.sources if side == "obs" else result.programs.genes.signatures[result.programs.genes.fitted]
    )
    names = result.model.table.index[chosen].rename("component")
    return pd.DataFrame(mutual_information(values[:, chosen]), names, names)
