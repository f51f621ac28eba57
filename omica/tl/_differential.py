"""`tl.differential`."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd
from anndata import AnnData

from .._containers import check_writable
from .._log import logger
from .._names import On
from .._programs.select import with_verdicts
from .._stored import DEFAULT_KEY, Result
from .._study.covariates import as_list, forced_kinds
from .._study.design import SampleKey
from .._study.differential import Question, differences, read_question
from .._study.reading import design_of, tissue_of


def differential(
    adata: AnnData,
    covariate: str,
    *,
    adjust_for: str | Iterable[str] | None = None,
    interaction: str | None = None,
    sample_key: SampleKey = None,
    min_cells: int | None = None,
    groupby: str | None = None,
    reference: object = None,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    on: On = "sources",
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Test which components change with a covariate, by a linear model on each source.

    The model is `source ~ covariate + adjust_for`, fitted by least squares, with a two-sided t-test.
    Observations that lack a value in any of the columns are left out. Where a level or the reference has
    only one observation or sample, the effect gets no p-value. An effect that rests on few of the replicates
    must hold on ranks too. Batches that the fit centred are held constant, and a covariate that varies only
    between corrected batches is refused.

    Parameters
    ----------
    covariate
        A column of `obs`. Each of its levels is compared with the reference. A quantity gets one slope.
    adjust_for
        Columns of `obs` to hold constant, such as batch or age. With `sample_key` the model takes their
        mean in each sample, or the share of each level.
    interaction
        A second column. What is tested is then how the covariate's effect changes with it, against its first
        level.
    sample_key
        A column of `obs` that says which sample or donor each observation is from. The test is then on the
        samples' mean sources. A covariate that varies within samples is tested in pairs, in the samples
        that have more than one of its values. Cells need it, and their samples are weighted by their
        precision. `False` says that the cells themselves are the replicates, as in Perturb-seq.
    min_cells
        A sample, or one side of a pair, with fewer cells is left out. By default that is 3 for cells.
    groupby
        A column of `obs`, such as the cell type. Each of its levels gets its own model. One in which the
        effect cannot be estimated is left out, with a warning.
    reference
        The level to compare with. By default the first category, or the first in sorted order.
    categorical, numeric
        Columns to treat so. By default numbers are quantities, unless they are integer codes such as 1, 2, 3.
    on
        `"usage"` or `"smooth"` test what `tl.usage` or `tl.spatial` made of the sources.

    Returns
    -------
    A long frame, most significant first, which is also stored (`get.differential`): `component`, `group`
    (`""` without `groupby`), `level` and its `reference` (`""` for a quantity), `effect` (in standard
    deviations of the source, against the reference or per unit), its standard error `se`, `n` (observations
    or samples tested), the `n_cells` in those, `pval`, `pval_adj` (Benjamini-Hochberg over all rows),
    `pval_joint` and `pval_joint_adj` (an F-test of all levels together), and `verdict`.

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
    result = Result(adata, key)
    design = design_of(result, sample_key, min_cells)
    forced = forced_kinds(categorical, numeric)
    question = Question(covariate, as_list(adjust_for), interaction, groupby, reference, forced)
    comparison, groups = read_question(design, question)
    sources = pd.DataFrame(result.activity(on), columns=result.model.table.index, copy=False)
    frame = differences(sources, comparison, groups, tissue_of(result) if design.samples is None else None)

    incomplete = int((~comparison.complete).sum())
    if incomplete:
        logger.info(
            "Left out %d of %d observations, because they lack a value in a column that the test uses.",
            incomplete,
            adata.n_obs,
        )
    if untested := frame["pval"].isna().sum():
        logger.info(
            "%d rows have no p-value, because a level has only one observation or sample, or because the "
            "source is constant. A test needs at least two on each side.",
            untested,
        )
    weighted = design.cells and design.samples is not None
    result.store_table(
        "differential",
        frame,
        [*question.columns, *design.columns],
        on=on,
        covariate=covariate,
        adjust_for=[item.name for item in comparison.adjust_for] or None,
        interaction=interaction,
        sample_key=sample_key or None,
        min_cells=design.fewest_cells if weighted else None,
        groupby=groupby,
        reference=frame["reference"].iloc[0] or None,
        paired=comparison.paired,
        n_incomplete=incomplete,
    )
    return with_verdicts(result.model, frame)
