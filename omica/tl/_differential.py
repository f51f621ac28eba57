"""`tl.differential`."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .._containers import check_writable
from .._log import logger
from .._names import On
from .._programs.select import Selection
from .._space.sections import LibraryKey, tissue_of
from .._stored import DEFAULT_KEY, Result, table_name
from .._study.activity import Activity
from .._study.contrasts import Contrast
from .._study.covariates import as_list, forced_kinds
from .._study.design import SampleKey
from .._study.differential import Differences, Question
from .._study.reading import design_of
from .._study.significance import Scale
from .._study.tables import store_test, with_adjusted


def differential(
    adata: AnnData,
    covariate: str,
    *,
    components: Selection = None,
    adjust_for: str | Iterable[str] | None = None,
    interaction: str | None = None,
    sample_key: SampleKey = None,
    library_key: LibraryKey = None,
    min_cells: int | None = None,
    groupby: str | None = None,
    reference: object = None,
    contrast: Contrast = None,
    trend: bool = False,
    ranks: bool = False,
    categorical: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    on: On = "sources",
    key: str = DEFAULT_KEY,
    key_added: str | None = None,
) -> pd.DataFrame:
    """Test which components change with a covariate, by a linear model on each source.

    The model is `source ~ covariate + adjust_for`, fitted by least squares, with a two-sided t-test.
    Observations that are empty, or lack a value in any of the columns, are left out. Where a level or the
    reference has only one replicate, the effect gets no p-value. An effect that rests on few of the
    replicates must hold on ranks too.

    After a fit with `batch_key`, the sources are tested without their correction, and the batch is held
    constant. If the covariate varies only between batches, the batches are its replicates.

    Parameters
    ----------
    covariate
        A column of `obs`. Each of its levels is compared with the reference. A quantity gets one slope.
    components
        Those to test. Fewer tests need a smaller adjustment.
    adjust_for
        Columns of `obs` to hold constant, such as batch or age. With `sample_key` the model takes their
        mean in each sample, or the share of each level.
    interaction
        A second column. What is tested is then how the covariate's effect changes with it, against its first
        level.
    sample_key
        A column of `obs` that says which sample or donor each observation is from. The test is then on the
        samples' mean sources. A covariate that varies within samples is tested in pairs, in the samples
        that have more than one of its values. Cells need it. Their samples are weighted by their precision,
        and the variances are moderated much as in limma. `False` says that the cells themselves are the
        replicates, as in Perturb-seq.
    library_key
        The column of sections, where observations with positions are the replicates. `False` says that
        there is one section.
    min_cells
        A sample, or one side of a pair, with fewer cells is left out. By default that is 3 for cells.
    groupby
        A column of `obs`, such as the cell type. Each of its levels gets its own model. One in which the
        effect cannot be estimated is left out, with a warning.
    reference
        The level to compare with. By default the first category, or the first in sorted order.
    contrast
        What to test in place of each level against the reference: a formula of levels such as
        `"(b + c) / 2 - a"`, their weights as in `{"b": 1, "a": -1}`, or a list of those. Two levels, as in
        `("b", "a")`, give the first against the second.
    trend
        Test one slope over the covariate's numbers, or per step of its ordered categories. `pl.trend` draws
        it.
    ranks
        Take the p-values from the ranks of the sources, which resist outliers.
    categorical, numeric
        Columns to treat so. By default numbers are quantities, unless they are integer codes such as 1, 2, 3.
    on
        `"usage"` or `"smooth"` test what `tl.usage` or `tl.spatial` made of the sources. Shares sum to 1, so
        one counts as changed only if it also changes by another factor than most programs do.
    key_added
        A name under which this table is stored beside others. Getters and plots take it as `test=`.

    Returns
    -------
    A long frame, most significant first, which is also stored (`get.differential`): `component`, `group`
    (`""` without `groupby`), `level` or contrast, its `reference` (`""` for a quantity or a contrast),
    `effect` (in standard deviations of the source, or as a share), its standard error `se`, `n` (observations
    or samples tested), the `n_cells` in those, `pval`, `pval_adj` (Benjamini-Hochberg), `pval_joint` and
    `pval_joint_adj` (an F-test of all levels or contrasts together), `verdict` and `flags`.

    References
    ----------
    Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression in
    microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, 3.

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
    result, name = Result(adata, key), table_name("differential", key_added)
    activity = Activity(result, on)
    activity.check_ranks(ranks)
    chosen = activity.chosen(components)
    design = design_of(result, sample_key, min_cells)
    forced = forced_kinds(categorical, numeric)
    held = as_list(adjust_for)
    question = Question(covariate, held, interaction, groupby, reference, contrast, trend, forced)
    differences = Differences.read(design, question)
    comparison = differences.comparison
    tissue = tissue_of(adata, design, library_key)

    values = pd.DataFrame(
        activity.tested(comparison.between_batches), None, result.model.table.index, copy=False
    )
    frame = differences.table(values, Scale(activity.trusted, ranks, activity.are_shares), tissue)
    frame = with_adjusted(frame[frame["component"].isin(chosen)], activity, ["group"])
    frame = frame.iloc[np.lexsort((-frame["effect"].abs(), frame["pval"]))]

    incomplete = int((design.measured & ~comparison.complete).sum())
    if incomplete:
        logger.info(
            "Left out %d of %d observations, because they lack a value in a column that the test uses.",
            incomplete,
            adata.n_obs,
        )
    if untested := frame["pval"].isna().sum():
        logger.info(
            "%d rows have no p-value, because a level has only one observation or sample, or because the "
            "program is constant or absent. A test needs at least two on each side.",
            untested,
        )
    return store_test(
        result,
        name,
        frame,
        [*question.columns, *design.columns, *as_list(library_key or None)],
        on=on,
        covariate=covariate,
        adjust_for=list(dict.fromkeys([*held, *comparison.held_batches])) or None,
        interaction=interaction,
        sample_key=comparison.samples and comparison.samples.name,
        library_key=library_key,
        min_cells=design.fewest_cells if comparison.of_cells else None,
        groupby=groupby,
        reference=differences.reference_name or None,
        contrast=list(differences.stated) or None,
        trend=trend or None,
        ranks=ranks,
        paired=bool(comparison.paired),
        batch_key=design.batches and design.batch_key,
        between_batches=comparison.between_batches,
        in_tissue=tissue is not None and comparison.samples is None,
        moderated=comparison.of_cells,
        n_incomplete=incomplete,
    )
