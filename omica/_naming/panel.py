"""Which of the data's genes belong to which entries of a vocabulary."""

from __future__ import annotations

import itertools
import re

import numpy as np
import pandas as pd
from scipy import sparse

from .._programs.gene_scores import GeneScores
from .._programs.select import gene_names
from .vocabulary import Vocabulary, plain_symbols

#: This many names of a column show whether it holds symbols.
_SAMPLED_NAMES = 1000
#: What parts a symbol from an ID, a genome or a place, as in `CD4|920`, `GRCh38_CD4` and `CD4 (920)`.
_BETWEEN_PARTS = re.compile(r"[\s_|:.,()\[\]]+")
#: In these assays, a high value does not mean that the gene is expressed.
_NOT_EXPRESSION = ("betas", "binary", "compositions")


def _part(name: str, position: int) -> str:
    """A name that has no such part stays whole."""
    parts = _BETWEEN_PARTS.split(name)
    return parts[position] if position < len(parts) else name


def n_known(names: list[str], vocabulary: Vocabulary) -> int:
    """How many different ones the vocabulary lists. Patterns are too loose to tell what a symbol is."""
    return len(vocabulary.entries_of_gene.keys() & plain_symbols(names))


def with_symbols(
    var: pd.DataFrame, vocabulary: Vocabulary, gene_symbols: str | None = None
) -> tuple[pd.DataFrame, str | None]:
    """`var` with compound names cut down to their symbols, and the column of these (`None` for `var_names`).

    The symbols are in that column, and that part of its names, where the vocabulary knows the most.
    """
    sample = var.iloc[:: max(len(var) // _SAMPLED_NAMES, 1)]
    columns = [None, *(name for name, dtype in var.dtypes.items() if dtype.kind in "OU")]
    known: dict[tuple[str | None, int | None], int] = {}
    for column in columns if gene_symbols is None else [gene_symbols]:
        names = gene_names(sample, column).tolist()
        known[column, None] = n_known(names, vocabulary)
        parted = [_BETWEEN_PARTS.split(name) for name in names]
        for at, parts in enumerate(itertools.zip_longest(*parted, fillvalue="")):
            known[column, at] = n_known(list(parts), vocabulary)
    column, position = max(known, key=known.__getitem__)
    if position is None:
        return var, column
    symbols = [_part(name, position) for name in gene_names(var, column).tolist()]
    if column is None:
        return var.set_axis(symbols), None
    return var.assign(**{column: symbols}), column


def symbols_of(genes: GeneScores, vocabulary: Vocabulary) -> list[str]:
    """Of the scored genes. Those that the vocabulary says nothing about have an empty one."""
    symbols = plain_symbols(genes.names.tolist())
    for number, modality in enumerate(genes.programs.modalities):
        if vocabulary.of_expression and modality.preparation.kind in _NOT_EXPRESSION:
            for at in np.flatnonzero(genes.modality == number):
                symbols[at] = ""
    return symbols


def _as_lines(symbols: list[str]) -> str:
    return "\n" + "\n".join(symbols) + "\n"


def membership(
    symbols: list[str], vocabulary: Vocabulary, wanted: list[str] | None = None
) -> sparse.csr_array:
    """Entries × symbols. To save time, a pattern is tried only if it matches one of any `wanted` symbols."""
    entries_of_gene = vocabulary.entries_of_gene
    listed = [at for at, symbol in enumerate(symbols) if symbol in entries_of_gene]
    rows = [entry for at in listed for entry in entries_of_gene[symbols[at]]]
    columns = [at for at in listed for _ in entries_of_gene[symbols[at]]]
    text = _as_lines(symbols)
    wanted_text = text if wanted is None else _as_lines(wanted)
    for number, entry in enumerate(vocabulary.entries.values()):
        if entry.pattern is None or not entry.pattern.search(wanted_text):
            continue
        line, start = 0, 0
        for match in entry.pattern.finditer(text):
            line += text.count("\n", start, match.start())
            start = match.start()
            rows.append(number)
            columns.append(line)
    shape = (len(vocabulary.entries), len(symbols))
    return sparse.csr_array((np.ones(len(rows), bool), (np.array(rows, int), np.array(columns, int))), shape)
