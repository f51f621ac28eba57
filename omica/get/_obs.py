"""`get.obs`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._containers import check_anndata, obs_table


def obs(adata: AnnData) -> pd.DataFrame:
    """The annotations of the observations, with every column that `tl` and `pl` can be given by name.

    For an AnnData, that is a copy of `adata.obs` in memory. A MuData adds the columns of its modalities, as
    `modality:column`, and also as `column` where the modalities agree.

    Returns
    -------
    A frame indexed by `obs_names`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> grades = omica.get.obs(adata)["grade"]
    """
    check_anndata(adata)
    return obs_table(adata).copy()
