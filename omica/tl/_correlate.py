"""`tl.correlate`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._log import logger
from .._matrix import Transform
from .._stats.association import Covariate, adjusted
from .._stored import DEFAULT_KEY, Result, obs_table
from .._workers import Workers, start_workers
from ..get._select import Selection, select, with_components
from ._covariate_tests import Samples, test_observations
from ._covariates import NothingToRelate, Unusable, as_list, forced_kinds, grouping, read_covariates
from ._input import Default, source_as_fitted
from ._prepared_values import NotTheFittedValues, transform_to_fitted


def correlate(
    adata: AnnData,
    keys: str | Iterable[str] | None = None,
    *,
    components: Selection = None,
    method: Literal["pearson", "spearman"] = "pearson",
    sample_key: str | None = None,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    layer: str | Default | None = Default.AS_FITTED,
    gene_symbols: str | None = None,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Relate each source to columns of `obs`, or to genes.

    A numeric covariate gets a correlation. Any other gets a row per level, with the AUROC of that level
    against the rest and a two-sided Mann-Whitney test. A level with a single member gets no row. Missing
    values are left out per covariate.

    Parameters
    ----------
    keys
        Columns of `obs`, or genes. `None` takes all columns but the constant ones and IDs.
    method
        The correlation for numeric covariates.
    sample_key
        A column of `obs` that says which sample or donor each cell is from. A covariate of the sample is
        then tested on the samples' mean sources. One that varies within samples gets its effect in each
        sample, averaged, and a Wilcoxon signed-rank test over the samples.
    categorical, numeric
        Columns to treat so. By default whole numbers are groups if their name says so (`batch`, `donor`, …)
        or if they are integer codes such as 1, 2, 3.
    layer
        Where the expression of genes is read. It is prepared as it was for the fit.

    Returns
    -------
    A long frame, strongest first within each component, which is also stored (`get.correlations`):
    `component`, `covariate`, `level`, `effect`, `effect_type`, `score` (r, or 2·AUROC − 1),
    `variance_explained` (by the whole covariate), `n` (observations or samples tested), `n_level`, `pval`,
    and `pval_adj` (Benjamini-Hochberg over all rows).
    """
    result = Result(adata, key)
    chosen, method = select(result, components), one_of("method", method, ("pearson", "spearman"))
    if sample_key is not None and sample_key not in adata.obs:
        raise KeyError(f"sample_key={sample_key!r} is not a column of obs. It has {list(adata.obs.columns)}.")
    forced = forced_kinds(categorical, numeric)
    names = [name for name in adata.obs.columns if name != sample_key] if keys is None else as_list(keys)
    source = None if all(name in adata.obs for name in names) else source_as_fitted(result, adata, layer)

    def prepare() -> Transform | None:
        try:
            return source and transform_to_fitted(result, source, Workers(), check_all=False)  # type: ignore[return-value]
        except NotTheFittedValues:
            return None

    read = read_covariates(adata, names, forced, source, gene_symbols, prepare)
    samples = None if sample_key is None else Samples(grouping(sample_key, obs_table(adata)[sample_key]))
    if samples is not None:
        read = [samples.checked(item) if isinstance(item, Covariate) else item for item in read]
    covariates = [item for item in read if isinstance(item, Covariate)]
    if reasons := "; ".join(str(item) for item in read if isinstance(item, Unusable)):
        if keys is not None:
            raise ValueError(f"{reasons}. Leave it out of keys, or list it in numeric= or categorical=.")
        logger.info("left out: %s", reasons)
    if not covariates or not len(chosen):
        raise NothingToRelate(
            "There is nothing to relate: no usable column of obs, or no component. Add or name some."
        )

    sources = result.sources if components is None else result.sources[:, chosen]
    with start_workers(n_jobs) as workers:
        test = test_observations if samples is None else samples.test
        frame = pd.concat(test(sources, covariates, method, workers), ignore_index=True)
    frame["component"] = result.table.index[chosen[frame["component"]]]
    frame["pval_adj"] = adjusted(frame["pval"].to_numpy())
    position = result.table.index.get_indexer(pd.Index(frame["component"]))
    frame = frame.iloc[np.lexsort((-frame["score"], -frame["score"].abs().round(12), position))]
    result.store_table("correlations", frame, [*(item.name for item in covariates), *as_list(sample_key)])
    return with_components(result, frame)
