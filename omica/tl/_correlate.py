"""`tl.correlate`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._containers import Default, check_writable, is_mudata, obs_table
from .._log import logger
from .._matrix import Transform
from .._programs.remove import NotTheFittedValues
from .._programs.select import Selection, select, with_components
from .._stats.multiple import adjusted
from .._stored import DEFAULT_KEY, Result
from .._study.association import MOST_FOR_T_TEST, Covariate
from .._study.covariate_tests import Samples, test_observations
from .._study.covariates import (
    NothingToRelate,
    Unusable,
    as_list,
    expand_entries,
    forced_kinds,
    read_covariates,
)
from .._study.samples import read_grouping
from .._workers import Workers, start_workers

#: The adjusted p-value up to which a row counts as significant, as in the plot and the report.
_FDR = 0.05
#: A group this small reaches an extreme AUROC easily. It is "very few" only in a study over five times its
#: size, since in 3 against 3 it is half of all there is.
_VERY_FEW, _SMALL_SHARE = 5, 0.2


def correlate(
    adata: AnnData,
    keys: str | Iterable[str] | None = None,
    *,
    components: Selection = None,
    exclude: str | Iterable[str] | None = None,
    method: Literal["pearson", "spearman"] = "pearson",
    sample_key: str | None = None,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    layer: str | Default | None = Default.AS_FITTED,
    gene_symbols: str | None = None,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Relate each source to columns of `obs` or `obsm`, or to genes.

    A numeric covariate gets a correlation. Any other gets a row per level, with the AUROC of that level
    against the rest and a two-sided test: Mann-Whitney's, or up to 30 observations or samples Student's
    t-test. A level with a single member gets no row. Missing values are left out per covariate.

    Parameters
    ----------
    keys
        Columns of `obs`, genes, columns of `obsm`, or genes that only `raw` has, looked up in that order.
        `"protein:CD4"` is a column of the frame `obsm["protein"]`, `"X_pca:0"` one of an array, and
        `"protein"` stands for all its columns. `None` takes all columns of `obs` but constants and IDs.
        In a MuData, a modality's column of `obs` is `"rna:age"`, or `"age"` unless the modalities disagree.
    exclude
        Columns that `keys=None` leaves out, such as a censored time.
    method
        The correlation for numeric covariates.
    sample_key
        A column of `obs` that says which sample or donor each cell is from. A covariate of the sample is
        then tested on the samples' mean sources. One that varies within samples gets its effect in each
        sample, averaged, and a t-test over the samples of how far the source moves in each.
    categorical, numeric
        Columns to treat so. By default numbers are quantities, unless they are integer codes such as 1, 2, 3.
    layer
        Where the expression of genes is read. It is prepared as it was for the fit. A gene that only `raw`
        has is taken as it is stored there.

    Returns
    -------
    A long frame, which is also stored (`get.correlations`). Within each component the significant rows
    come first, strongest first but with groups of very few last, and the others follow by p-value:
    `component`, `covariate`, `level`, `effect`, `effect_type`, `score` (r, or 2·AUROC − 1),
    `variance_explained` (by the whole covariate), `n` (observations or samples tested), `n_level`, `pval`,
    and `pval_adj` (Benjamini-Hochberg over all rows).

    References
    ----------
    Mann and Whitney (1947). On a test of whether one of two random variables is stochastically larger than
    the other. Annals of Mathematical Statistics 18, 50–60.

    Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to
    multiple testing. Journal of the Royal Statistical Society B 57, 289–300.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> table = omica.tl.correlate(adata, ["grade", "age"])
    """
    check_writable(adata)
    result = Result(adata, key)
    chosen, method = select(result.model, components), one_of("method", method, ("pearson", "spearman"))
    samples = (
        None if sample_key is None else Samples(read_grouping(obs_table(adata), "sample_key", sample_key))
    )
    forced = forced_kinds(categorical, numeric)
    left_out = [*as_list(sample_key), *as_list(exclude)]
    if is_mudata(adata):
        left_out += [name.partition(":")[2] for name in left_out]
    usual = [name for name in obs_table(adata, aliases=False) if name not in left_out]
    names = usual if keys is None else as_list(keys)
    named, names = set() if keys is None else set(names), expand_entries(adata, names)
    no_genes = all(name in adata.obs or str(name).partition(":")[0] in adata.obsm for name in names)
    matrix = None if no_genes or is_mudata(adata) else result.scored(layer)[0]

    def prepare() -> Transform | None:
        try:
            return None if matrix is None else matrix.transform(Workers())
        except NotTheFittedValues:
            return None

    read = read_covariates(
        adata, names, forced, None if matrix is None else matrix.query.slot, gene_symbols, prepare
    )
    if samples is not None:
        read = [samples.checked(item) if isinstance(item, Covariate) else item for item in read]
    covariates = [item for item in read if isinstance(item, Covariate)]
    unusable = {name: str(item) for name, item in zip(names, read, strict=True) if isinstance(item, Unusable)}
    if reasons := "; ".join(reason for name, reason in unusable.items() if name in named):
        raise ValueError(f"{reasons}. Leave it out of keys, or list it in numeric= or categorical=.")
    if unusable:
        logger.info("These columns cannot be tested, and were left out: %s.", "; ".join(unusable.values()))
    if not covariates or not len(chosen):
        raise NothingToRelate(
            "There is nothing to relate: either no column of obs can be tested, or no component was chosen. "
            "Add a column that differs between observations, or choose other components."
        )

    sources = result.sources if components is None else result.sources[:, chosen]
    with start_workers(n_jobs) as workers:
        test = test_observations if samples is None else samples.test
        frame = pd.concat(test(sources, covariates, method, workers), ignore_index=True)
    frame["component"] = result.model.table.index[chosen[frame["component"]]]
    frame["pval_adj"] = adjusted(frame["pval"].to_numpy())
    position = result.model.table.index.get_indexer(pd.Index(frame["component"]))
    frame = frame.iloc[_ranking(frame, position)]
    result.store_table(
        "correlations",
        frame,
        [*(item.name for item in covariates), *as_list(sample_key)],
        sample_key=sample_key,
        most_for_t_test=MOST_FOR_T_TEST,
    )
    return with_components(result.model, frame)


def _ranking(frame: pd.DataFrame, position: np.ndarray) -> np.ndarray:
    significant, smaller = (
        frame["pval_adj"] <= _FDR,
        np.minimum(frame["n_level"], frame["n"] - frame["n_level"]),
    )
    very_few = (smaller > 0) & (smaller <= _VERY_FEW) & (smaller < _SMALL_SHARE * frame["n"])
    # Rounded, so that the two levels of a pair tie, and the one in which the source is high comes first.
    weakness = np.where(significant, -frame["score"].abs(), frame["pval"]).round(12)
    return np.lexsort((-frame["score"], weakness, significant & very_few, ~significant, position))
