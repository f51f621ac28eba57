"""`io.read_gene_sets`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from ._gmt import read_gmt

GeneSets: TypeAlias = str | PathLike | Sequence[str | PathLike] | Mapping[str, Iterable[str]] | pd.DataFrame

_SET_COLUMNS = ("gene_set", "geneset", "source", "gs_name", "term", "pathway", "regulator")
_GENE_COLUMNS = ("gene", "target", "genesymbol", "gene_symbol", "symbol", "gene_id")


def _name(gene: object) -> str:
    """Entrez IDs come as floats from a column that has gaps."""
    return str(int(gene)) if isinstance(gene, float) and gene.is_integer() else str(gene).strip()


def _from_files(paths: Sequence[str | PathLike]) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for path in paths:
        for name, genes in read_gmt(path).items():
            sets[name if sets.get(name, genes) == genes else f"{name} ({Path(path).name})"] = genes
    return sets


def read_gene_sets(gene_sets: GeneSets) -> dict[str, list[str]]:
    """Gene sets from a GMT file or several, a dict of gene lists, or a long frame of sets and genes.

    Returns
    -------
    The genes of each set.
    """
    if isinstance(gene_sets, list | tuple) and all(isinstance(path, str | PathLike) for path in gene_sets):
        return _from_files(gene_sets)
    if isinstance(gene_sets, str | PathLike):
        return read_gmt(gene_sets)
    if isinstance(gene_sets, pd.DataFrame):
        columns = {str(column).lower(): column for column in gene_sets}
        gene = next((columns[name] for name in _GENE_COLUMNS if name in columns), None)
        others = [column for column in gene_sets if column != gene]
        if gene_sets.shape[1] < 2:
            raise ValueError("A frame of gene sets needs two columns, 'gene_set' and 'gene'.")
        group = next((columns[name] for name in _SET_COLUMNS if name in columns), others[0])
        gene = next(column for column in others if column != group) if gene is None else gene
        gene_sets = {str(name): genes for name, genes in gene_sets.groupby(group, observed=True)[gene]}
    if not isinstance(gene_sets, Mapping) or any(isinstance(genes, str) for genes in gene_sets.values()):
        raise ValueError("gene_sets must be a GMT path, a dict of gene lists, or a frame of sets and genes.")
    return {str(name): [_name(gene) for gene in genes if pd.notna(gene)] for name, genes in gene_sets.items()}
