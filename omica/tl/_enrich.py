"""`tl.enrich`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd
import scipy
from anndata import AnnData
from scipy import sparse

from .._checks import positive_integer
from .._files.gene_names import without_version
from .._files.gene_sets import GeneSets, file_names, read_gene_sets
from .._prepare.standardize import gene_level
from .._stats.association import adjusted
from .._stored import DEFAULT_KEY, Result, check_writable
from ..get._modules import modules
from ..get._select import Selection, gene_names, with_components

#: Mouse and human symbols agree by chance for well under 1% of genes.
_FEWEST_MATCHES = 0.02
#: In smaller bins, a real pathway would set its own expectation.
_GENES_PER_BIN, _MOST_BINS = 200, 50


def check_names_match(adata: AnnData, sets: Mapping[str, list[str]], gene_symbols: str | None) -> None:
    theirs, ours = (
        {without_version(gene) for genes in sets.values() for gene in genes},
        gene_names(adata, gene_symbols).map(without_version).unique(),
    )
    if not theirs:
        raise ValueError("The gene sets hold no genes.")

    def enough(names: Iterable[str], among: set[str]) -> bool:
        return len(among.intersection(map(without_version, names))) > _FEWEST_MATCHES * min(
            len(theirs), len(ours)
        )

    if enough(ours, theirs):
        return
    better = [column for column in adata.var if enough(gene_names(adata, column), theirs)]
    if better:
        way_out = f"Pass gene_symbols={better[0]!r}."
    elif enough(ours.str.upper(), {gene.upper() for gene in theirs}):
        way_out = "They differ in letter case, as mouse and human symbols do. Use sets for the same species."
    else:
        way_out = (
            "Use the same species and kind of identifier. "
            "io.add_gene_symbols takes a file that maps IDs to symbols."
        )
    raise ValueError(
        f"Hardly any gene names match ({len(theirs.intersection(ours))} of {len(theirs)}): the sets have "
        f"{sorted(theirs)[:3]}, the data has {list(ours[:3])}. {way_out}"
    )


def _membership(groups: Iterable[Iterable[str]], background: Mapping[str, int]) -> sparse.csr_array:
    members = [sorted({background[gene] for gene in genes if gene in background}) for genes in groups]
    indptr = np.cumsum([0, *map(len, members)])
    indices = np.array([at for genes in members for at in genes], dtype=int)
    return sparse.csr_array((np.ones(len(indices), int), indices, indptr), (len(members), len(background)))


def _bin_by_level(level: pd.Series) -> pd.Series:
    n_bins = int(np.clip(len(level) // _GENES_PER_BIN, 1, _MOST_BINS))
    return (level.rank(method="first") - 1) * n_bins // len(level)


def _expected_overlap(
    in_module: sparse.csr_array, in_set: sparse.csr_array, genes: pd.DataFrame
) -> np.ndarray:
    """If each module had drawn its genes at random, among genes of like expression.

    Fitted genes enter modules more easily than the others, even in noise, so they have bins of their own.
    """
    bins = genes.groupby("fitted")["level"].transform(_bin_by_level) + _MOST_BINS * genes["fitted"]
    in_bin = pd.get_dummies(bins).to_numpy(float)
    return (in_module @ in_bin / in_bin.sum(axis=0)) @ (in_set @ in_bin).T


def _test_sets(
    result: Result,
    estimated: np.ndarray,
    found: pd.DataFrame,
    sets: Mapping[str, list[str]],
    min_size: int,
    gene_symbols: str | None,
) -> pd.DataFrame | None:
    """The `found` modules against the `estimated` genes, if any set is large enough among those."""
    genes = result.genes
    level = gene_level(genes.mean[estimated], genes.std[estimated], genes.scale[estimated])
    by_name = (
        pd.DataFrame({"level": level, "fitted": genes.fitted[estimated]})
        .groupby(gene_names(result.gene_owner, gene_symbols)[estimated], sort=False)
        .max()
    )
    names = by_name.index
    background = {gene: at for at, gene in enumerate(names)}
    by_bare_id = {without_version(gene): gene for gene in names}
    as_in_data = (
        [gene if gene in background else by_bare_id.get(without_version(gene), gene) for gene in genes]
        for genes in sets.values()
    )
    in_set = _membership(as_in_data, background)
    tested = np.flatnonzero(in_set.sum(axis=1) >= min_size)
    if not len(tested):
        return None
    in_set, set_names = in_set[tested], np.array(list(sets), dtype=object)[tested]
    parts = found.groupby(["component", "direction"], observed=True)["gene"].unique()
    by_gene, shared = in_set.tocsc(), np.full((len(parts), len(tested)), "", dtype=object)
    for row, members in zip(shared, parts, strict=True):
        for gene in members:
            row[by_gene.indices[by_gene.indptr[background[gene]] : by_gene.indptr[background[gene] + 1]]] += (
                f", {gene}"
            )

    in_module = _membership(parts, background)
    frame = (
        parts.index.repeat(len(tested))
        .to_frame(index=False)
        .assign(
            gene_set=np.tile(set_names, len(parts)),
            overlap=(in_module @ in_set.T).toarray().ravel(),
            module_size=np.repeat(in_module.sum(axis=1), len(tested)),
            set_size=np.tile(in_set.sum(axis=1), len(parts)),
            background_size=len(names),
            expected=_expected_overlap(in_module, in_set, by_name).ravel(),
        )
    )
    frame["fold_enrichment"] = (frame["overlap"] / frame["expected"]).fillna(0)
    hits = frame[frame["overlap"] > 0]
    # The background in which a module and a set of these sizes would overlap by as much.
    like_genes = (hits["module_size"] * hits["set_size"] / hits["expected"]).round()
    counts = np.c_[hits["overlap"] - 1, like_genes, hits[["set_size", "module_size"]]]
    # Many tests share their counts with others.
    counts, inverse = np.unique(counts, axis=0, return_inverse=True)
    frame["pval"] = 1.0
    frame.loc[hits.index, "pval"] = scipy.stats.hypergeom.sf(*counts.T)[inverse.ravel()]
    frame["genes"] = [text[2:] for text in shared.ravel()]
    return frame


def enrich(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    components: Selection = None,
    method: Literal["z", "fdr", "imodulon"] | None = None,
    threshold: float | None = None,
    min_size: int = 2,
    read_from: str | PathLike | Sequence[str | PathLike] | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Over-representation of gene sets in the up and the down part of each module.

    Strongly expressed genes enter modules more easily, and many gene sets are made of them. So the expected
    overlap is that of genes of like expression, in up to 50 bins. The same holds for the fitted genes, so
    they are binned apart from the others. `pval = P(overlap ≥ observed)` under the hypergeometric
    distribution that has this mean. The background is the genes that have an estimate, since only they could
    enter a module. A repeated name counts once. In a MuData, each modality is tested on its own, and the
    rows have a `modality`.

    Parameters
    ----------
    gene_sets
        A GMT, GMX or long table, a dict of gene lists, or a long frame: see `io.read_gene_sets`.
        Ensembl IDs match without their version.
    method, threshold
        How modules are cut: see `get.modules`.
    min_size
        Test only sets with this many genes in the background.
    read_from
        For sets that were read beforehand: their files, which `get.methods` then names.

    Returns
    -------
    One row per test, most significant first within each component: `component`, `direction`, `gene_set`,
    `overlap`, `module_size`, `set_size`, `background_size`, `expected`, `fold_enrichment`, `pval`, `pval_adj`
    (Benjamini-Hochberg over all rows) and `genes`. Rows with an overlap are stored (`get.enrichment`).
    """
    check_writable(adata)
    result, sets = Result(adata, key), read_gene_sets(gene_sets)
    check_names_match(result.gene_owner, sets, gene_symbols)
    found = modules(adata, components, method=method, threshold=threshold, gene_symbols=gene_symbols, key=key)
    smallest, tables = positive_integer("min_size", min_size), []
    for code, name in enumerate(result.modalities or [""]):
        among = result.genes.estimated & (result.modality_of_genes == code)
        own = found[found["modality"] == name] if result.modalities else found
        if (
            among.any()
            and (tests := _test_sets(result, among, own, sets, smallest, gene_symbols)) is not None
        ):
            if result.modalities:
                tests.insert(1, "modality", name)
            tables.append(tests)
    if not tables:
        raise ValueError(
            f"No gene set has {min_size} genes among the {result.genes.estimated.sum()} with an estimate. "
            "Use larger sets, or a fit that gives every gene a weight."
        )
    frame = pd.concat([tests for tests in tables if len(tests)] or tables, ignore_index=True)
    frame.insert(frame.shape[1] - 1, "pval_adj", adjusted(frame["pval"].to_numpy()))
    frame = frame.sort_values(["component", "pval"], kind="stable").astype({"component": str})
    stored_cut = method is None and threshold is None
    arguments = {
        "method": method or result.record.module_method,
        "threshold": result.record.module_threshold if stored_cut else threshold,
        "min_size": smallest,
        "components": list(frame["component"].unique()) or None,
        "n_sets": frame["gene_set"].nunique(),
        "background_size": sum(int(tests["background_size"].iloc[0]) for tests in tables if len(tests)),
        "files": file_names(gene_sets if read_from is None else read_from) or None,
    }
    result.store(
        enrichment=frame[frame["overlap"] > 0].reset_index(drop=True),
        arguments=result.record.arguments | {"enrichment": arguments},
    )
    return with_components(result, frame)
