"""`get.variance_by_modality`."""

from __future__ import annotations

import pandas as pd

from .._containers import MuData
from .._programs.select import Selection, select
from .._stored import DEFAULT_KEY, Result


def variance_by_modality(
    mdata: MuData, components: Selection = None, *, key: str = DEFAULT_KEY
) -> pd.DataFrame:
    """Components × modalities: the share of each modality's variance that each component explains.

    A program that the modalities share has a share in several columns. Sources may correlate, so a share is
    the sum over the fitted features of weight × covariance with the source (Pratt's measure), and at least 0.
    A column then adds up to about what the fit explains of that modality.

    Returns
    -------
    A frame of shape `(n_comps, n_modalities)`.

    Examples
    --------
    >>> from mudata import MuData
    >>> proteins, rna = omica.datasets.proteins_and_transcripts()
    >>> mdata = MuData({"protein": proteins, "rna": rna})
    >>> omica.tl.ica(mdata, 4)
    >>> shares = omica.get.variance_by_modality(mdata)
    """
    result = Result(mdata, key)
    if not result.model.modality_names:
        raise ValueError("This fit has no modalities. See variance_ratio in get.components, or fit a MuData.")
    frame = pd.DataFrame(
        result.model.variance_by_modality,
        result.model.table.index.rename("component"),
        pd.Index(result.model.modality_names, name="modality"),
    )
    return frame.iloc[select(result.model, components)].copy()
