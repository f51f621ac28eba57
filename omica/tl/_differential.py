"""`tl.differential`."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .._containers import check_writable, obs_table
from .._log import logger
from .._programs.select import with_components
from .._stats.multiple import adjusted
from .._stored import DEFAULT_KEY, Result
from .._study.covariates import as_list, forced_kinds
from .._study.differential import read_study, test_groups, test_rows


def differential(
    adata: AnnData,
    covariate: str,
    *,
    adjust_for: str | Iterable[str] | None = None,
    sample_key: str | None = None,
    groupby: str | None = None,
    reference: object = None,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Test which components change with a covariate, by a linear model on each source.

    The model is `source ~ covariate + adjust_for`, fitted by least squares, with a two-sided t-test.
    Observations that lack a value in any of the columns are left out. Where a level or the reference has
    only one observation or sample, the effect gets no p-value.

    Parameters
    ----------
    covariate
        A column of `obs`. Each of its levels is compared with the reference. A quantity gets one slope.
    adjust_for
        Columns of `obs` to hold constant, such as batch or age. With `sample_key` the model takes their
        mean in each sample, or the share of each level.
    sample_key
        A column of `obs` that says which sample or donor each observation is from. The test is then on the
        samples' mean sources. A covariate that varies within samples is tested in pairs, in the samples
        that have more than one of its values.
    groupby
        A column of `obs`, such as the cell type. Each of its levels gets its own model. One in which the
        effect cannot be estimated is left out, with a warning.
    reference
        The level to compare with. By default the first category, or the first in sorted order.
    categorical, numeric
        Columns to treat so. By default numbers are quantities, unless they are integer codes such as 1, 2, 3.

    Returns
    -------
    A long frame, most significant first, which is also stored (`get.differential`): `component`, `group`
    (`""` without `groupby`), `level` (`""` for a quantity), `effect` (in standard deviations of the source,
    against the reference or per unit), its standard error `se`, `n` (observations or samples tested), `pval`,
    and `pval_adj` (Benjamini-Hochberg over all rows).

    References
    ----------
    Squair et al. (2021). Confronting false discoveries in single-cell differential expression. Nature
    Communications 12, 5692.

    Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to
    multiple testing. Journal of the Royal Statistical Society B 57, 289–300.

    Examples
    --------
    >>> adata = omica.datasets.treatment_study()
    >>> omica.tl.ica(adata, 5)
    >>> table = omica.tl.differential(adata, "condition", sample_key="donor", groupby="cell_type")
    """
    check_writable(adata)
    result, obs, others = Result(adata, key), obs_table(adata), as_list(adjust_for)
    if not isinstance(covariate, str):
        raise ValueError(f"covariate={covariate!r} is not a name. Pass one column, and others in adjust_for.")
    if covariate in (*others, sample_key, groupby):
        raise ValueError(
            f"{covariate!r} is the covariate, so it cannot also be adjust_for, sample_key or groupby. "
            "Pass it once."
        )
    study, groups, complete = read_study(
        obs, [covariate, *others], forced_kinds(categorical, numeric), sample_key, groupby, reference
    )
    if not complete.all():
        logger.info(
            "Left out %d of %d observations, because they lack a value in a column that the test uses.",
            (~complete).sum(),
            len(complete),
        )

    sources = pd.DataFrame(result.sources, columns=result.model.table.index, copy=False)
    if groups is None:
        frame = test_rows(sources, study, "", np.flatnonzero(complete))
    else:
        frame = test_groups(sources, study, groups, complete)
    if untested := frame["pval"].isna().sum():
        logger.info(
            "%d rows have no p-value, because a level has only one observation or sample, or because the "
            "source is constant. A test needs at least two on each side.",
            untested,
        )
    frame["pval_adj"] = adjusted(frame["pval"].to_numpy())
    frame = frame.iloc[np.lexsort((-frame["effect"].abs(), frame["pval"]))]
    result.store_table(
        "differential",
        frame,
        [covariate, *others, *as_list(sample_key), *as_list(groupby)],
        covariate=covariate,
        adjust_for=others or None,
        sample_key=sample_key,
        groupby=groupby,
        reference=study.covariate.levels[study.reference] if study.covariate.levels else None,
        paired=study.paired,
    )
    return with_components(result.model, frame)
