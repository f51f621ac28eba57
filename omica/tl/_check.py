"""`tl.check_annotations`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .._assay.inputs import kind_of_observations
from .._containers import check_anndata, obs_table, var_table
from .._files.gene_names import ORIGINAL_NAME, SYMBOL_COLUMN, without_version
from .._files.gene_sets import GeneSets, read_gene_sets
from .._files.text import existing
from .._naming.vocabulary import is_vocabulary, read_vocabulary
from .._programs.enrichment import check_names_match
from .._programs.modules import check_cut
from .._programs.select import gene_names
from .._space.sections import LibraryKey, tissue_of
from .._study.contrasts import Contrast
from .._study.covariate_tests import checked
from .._study.covariates import Unusable, as_list, expand_entries, forced_kinds, read_covariates
from .._study.design import Design, SampleKey
from .._study.differential import Differences, Question
from .._study.follow_up import read_follow_up
from .._study.significance import Scale


def _symbol_column(var: pd.DataFrame, sets: dict[str, list[str]]) -> str | None:
    if sets:
        known = {without_version(gene) for genes in sets.values() for gene in genes}
        columns = [None, *(name for name, column in var.items() if column.dtype.kind not in "fb")]
        return max(columns, key=lambda column: gene_names(var, column).map(without_version).isin(known).sum())
    named = [name for name in var if SYMBOL_COLUMN.fullmatch(str(name)) or name == ORIGINAL_NAME]
    return next(iter(named), None)


def check_annotations(
    adata: AnnData,
    *,
    covariates: Iterable[str] | None = None,
    categorical: Iterable[str] | None = None,
    numeric: Iterable[str] | None = None,
    sample_key: SampleKey = None,
    min_cells: int | None = None,
    batch_key: str | None = None,
    keep: str | None = None,
    values: str | Mapping[str, str] = "auto",
    observations: str = "auto",
    gene_sets: GeneSets | None = None,
    gene_symbols: str | None = None,
    module_cut: tuple[str, float | None] = ("z", None),
    differential: str | None = None,
    survival: tuple[str, str] | None = None,
    adjust_for: str | Iterable[str] | None = None,
    interaction: str | None = None,
    groupby: str | None = None,
    reference: object = None,
    contrast: Contrast = None,
    trend: bool = False,
    strata: str | Iterable[str] | None = None,
    library_key: LibraryKey = None,
) -> str | None:
    """Refuse, before a long fit, the covariates, designs and gene sets that later steps would refuse.

    The arguments are those of `tl.ica`, `tl.correlate`, `tl.differential`, `tl.enrich`, `tl.annotate` and
    `tl.set_module_cut`.

    Parameters
    ----------
    differential
        The covariate of `tl.differential`.
    survival
        The time and the event of `tl.survival`.

    Returns
    -------
    What to pass as `gene_symbols`: the given column of `var`, or else the one that matches the gene sets
    best, or else one of symbols. `None` stands for `var_names`. Nothing is stored.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.check_annotations(adata, differential="grade", adjust_for=["batch"])
    """
    check_anndata(adata)
    check_cut(*module_cut)
    sets = {}
    if is_vocabulary(gene_sets):
        read_vocabulary(existing(str(gene_sets)))
    elif gene_sets is not None:
        sets = read_gene_sets(gene_sets)
    features = var_table(adata)
    symbols = gene_symbols or _symbol_column(features, sets)
    gene_names(features, symbols)
    if sets:
        check_names_match(features, sets, symbols)
    named, forced = expand_entries(adata, as_list(covariates)), forced_kinds(categorical, numeric)
    read = read_covariates(adata, [*named, *forced, *as_list(sample_key or None)], forced, None, symbols)
    has_test = differential is not None or survival is not None
    kind = "samples"
    if has_test or "spatial" in adata.obsm:
        kind = kind_of_observations(adata, values, observations)
    design = Design(
        obs_table(adata), kind, sample_key, np.ones(adata.n_obs, bool), min_cells, batch_key, keep
    )
    for item in read[: len(named)]:
        if isinstance(reason := checked(design, item), Unusable):
            raise ValueError(f"{reason}. Leave it out of the covariates.")
    tissue_of(adata, design, library_key)
    held = as_list(adjust_for)
    if differential is not None:
        question = Question(differential, held, interaction, groupby, reference, contrast, trend, forced)
        # Whether a design can be estimated does not depend on the sources, so noise stands in for them.
        noise = pd.DataFrame(np.random.default_rng(0).normal(size=(adata.n_obs, 1)))
        Differences.read(design, question).table(noise, Scale(np.ones(1, bool)))
    if survival is not None:
        read_follow_up(design, *survival, held, as_list(categorical), as_list(numeric), as_list(strata))
    return symbols
