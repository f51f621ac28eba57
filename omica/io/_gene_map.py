"""`io.add_gene_symbols`."""

from __future__ import annotations

from os import PathLike

import pandas as pd
from anndata import AnnData

from .._containers import var_table
from .._files.gene_names import SYMBOL_COLUMN, without_version
from .._files.rows import read_rows
from .._files.text import existing
from .._log import logger, warn


def _symbol_position(header: list[str], others: list[int], column: str | None, file_name: str) -> int:
    if column is not None:
        if column not in header:
            raise KeyError(f"gene_symbols={column!r} is not a column of {file_name}. It has {header}.")
        return header.index(column)
    named = [at for at in others if SYMBOL_COLUMN.fullmatch(header[at])]
    if not named and len(others) > 1:
        raise ValueError(
            f"It is not clear which column of {file_name} holds the symbols: it starts with {header}. "
            "Keep only the IDs and the symbols, or name the column with gene_symbols=."
        )
    return (named or others)[0]


def add_gene_symbols(adata: AnnData, path: str | PathLike, *, gene_symbols: str | None = None) -> str:
    """Add a column of symbols to `var`, from a file that maps IDs to symbols, such as a BioMart export.

    The file's column that holds most of the `var_names` is the key. Ensembl IDs match without their version.
    An ID with several symbols gets the first. A gene without one is still shown by its ID.

    Parameters
    ----------
    gene_symbols
        The file's column of symbols. By default it is the one named so, or the only one beside the IDs.

    Returns
    -------
    The new column, to pass as `gene_symbols`: `"symbol"`, or `"mapped_symbol"` if that name is taken.
    """
    file = existing(path)
    # Titles have a single cell.
    rows = [cells for cells in read_rows(file).values() if sum(map(bool, cells)) > 1]
    table = pd.DataFrame(rows).fillna("")
    if table.empty:
        raise ValueError(f"{file.name} needs two columns, one of gene IDs and one of their symbols.")
    ours = pd.Index([without_version(str(name)) for name in adata.var_names])
    found = {at: ours.isin(column.map(without_version)).sum() for at, column in table.items() if any(column)}
    key = max(found, key=found.__getitem__)
    if not found[key]:
        raise ValueError(
            f"No column of {file.name} has the data's genes, such as {list(adata.var_names[:3])}. "
            "Use a file for the same species and kind of identifier."
        )
    others = [at for at in found if at != key]
    at = _symbol_position(list(table.iloc[0]), others, gene_symbols, file.name)
    # R writes NA for a missing symbol. A header needs no removal, since it names no gene.
    pairs = pd.DataFrame({"id": table[key].map(without_version), "symbol": table[at]})
    pairs = pairs[pairs["id"].isin(ours) & ~pairs["symbol"].isin(["", "NA", "#N/A"])].drop_duplicates()
    if len(several := pairs.loc[pairs["id"].duplicated(), "id"].unique()):
        warn(
            f"{file.name} has several symbols for {len(several):,} IDs, as for {several[0]}. "
            "Each gets its first."
        )
    symbols = pairs.drop_duplicates("id").set_index("id")["symbol"].reindex(ours)
    name = "symbol"
    while name in var_table(adata):
        name = f"mapped_{name}"
    adata.var[name] = pd.Categorical(symbols.to_numpy())
    logger.info("%s gives symbols to %d of %d genes.", file.name, symbols.count(), len(ours))
    return name
