"""`tl.match_components`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._containers import MuData
from .._programs.feature_names import Orthologues
from .._programs.matching import match
from .._programs.model import Programs
from .._stored import DEFAULT_KEY, programs_of


def match_components(
    adata: AnnData | MuData | Programs,
    other: AnnData | MuData | Programs,
    *,
    all_pairs: bool = False,
    gene_symbols: str | None = None,
    orthologues: Orthologues = None,
    key: str = DEFAULT_KEY,
    other_key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Which components two fits share, by Pearson's r of their signatures.

    Only genes that have an estimate in both count, and genes of the same name are averaged. If just one fit
    was scaled, its signatures are first put back in the data's units.

    Even unrelated fits have best hits, and abundant genes have large weights in any fit. So a match must
    also hold among genes of like spread: with r of at least 0.2, and `pval_adj` of at most 0.01.
    Programs of single cells have a direction, and match only with a positive r.

    Parameters
    ----------
    other
        The other fit, or its `get.programs`. Two MuData are compared within the modalities of the same name.
        For two fits in one AnnData, pass it twice and set `other_key`.
    all_pairs
        Give every pair, instead of each component's best hit.
    gene_symbols
        A column of `var` to match by, in whichever of the two has it.
    orthologues
        For fits of two species: pairs of names, as in `tl.project`.

    Returns
    -------
    A frame with a row per component, or per pair with `all_pairs`: `component`, `other_component`,
    `correlation` (signed), `reciprocal` (each is the other's best hit by absolute correlation, and they match
    beyond chance), `n_genes`, and `pval_adj`. That is an upper bound, with Bonferroni's correction for all
    pairs, and is given only where each is the other's best hit. Nothing is stored.

    References
    ----------
    Cantini et al. (2019). Assessing reproducibility of matrix factorization methods in independent
    transcriptomes. Bioinformatics 35, 4307–4313.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> omica.tl.ica(second, 5)
    >>> matches = omica.tl.match_components(first, second)
    """
    return match(programs_of(adata, key), programs_of(other, other_key), gene_symbols, all_pairs, orthologues)
