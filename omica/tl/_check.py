"""`tl.check_annotations`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from anndata import AnnData

from .._stored import check_anndata
from ..get._modules import check_cut
from ..get._select import gene_names
from ..io._gene_sets import GeneSets, read_gene_sets
from ..io._table import ORIGINAL_NAME
from ._covariates import Unusable, as_list, forced_kinds, read_covariates
from ._enrich import check_names_match

_SYMBOL_COLUMN = re.compile(r"(gene|hgnc|mgi)?.?symbols?|(external.)?(gene|feature).?names?", re.IGNORECASE)


def _symbol_column(adata: AnnData, sets: dict[str, list[str]]) -> str | None:
    if sets:
        known = {gene for genes in sets.values() for gene in genes}
        columns = [None, *(name for name, column in adata.var.items() if column.dtype.kind not in "fb")]
        return max(columns, key=lambda column: gene_names(adata, column).isin(known).sum())
    named = [name for name in adata.var if _SYMBOL_COLUMN.fullmatch(name) or name == ORIGINAL_NAME]
    return next(iter(named), None)


def check_annotations(
    adata: AnnData,
    *,
    covariates: Iterable[str] | None = None,
    categorical: Iterable[str] | None = None,
    numeric: Iterable[str] | None = None,
    sample_key: str | None = None,
    gene_sets: GeneSets | None = None,
    gene_symbols: str | None = None,
    module_cut: tuple[str, float | None] = ("z", None),
) -> str | None:
    """Refuse, before a long fit, the covariates and gene sets that later steps would refuse.

    The arguments are those of `tl.correlate`, `tl.enrich` and `tl.set_module_cut`.

    Returns
    -------
    What to pass as `gene_symbols`: the given column of `var`, or else the one that matches the gene sets
    best, or else one of symbols. `None` stands for `var_names`.
    """
    check_anndata(adata)
    check_cut(*module_cut)
    sets = read_gene_sets(gene_sets) if gene_sets is not None else {}
    symbols = gene_symbols or _symbol_column(adata, sets)
    gene_names(adata, symbols)
    if sets:
        check_names_match(adata, sets, symbols)
    named, forced = as_list(covariates), forced_kinds(categorical, numeric)
    read = read_covariates(adata, [*named, *forced, *as_list(sample_key)], forced, None, symbols)
    for item in read[: len(named)]:
        if isinstance(item, Unusable):
            raise ValueError(f"{item}. Leave it out of the covariates.")
    return symbols
