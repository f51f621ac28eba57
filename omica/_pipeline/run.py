"""From an AnnData to a folder of results."""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path

import anndata as ad
import pandas as pd

from .. import get, io, tl
from .._log import logger
from .._workers import start_workers
from ..get._select import gene_names
from ..io._files import existing, staged
from ..io._signatures import write_frame
from ..io._table import ORIGINAL_NAME
from ..tl._covariates import Unusable, forced_kinds, read_covariates
from ..tl._enrich import as_gene_sets, check_names_match
from .prepare import prepare

#: Every run writes all of these, so that none is left over from another.
OUTPUTS = (
    "result.h5ad",
    "report.html",
    "components.csv",
    "sources.csv",
    "signatures.csv",
    "top_genes.csv",
    "covariates.csv",
    "pathways.csv",
    "supplement.xlsx",
)
_SYMBOL_COLUMN = re.compile(r"(gene|hgnc|mgi)?.?symbols?|(external.)?(gene|feature).?names?", re.IGNORECASE)


def check_output(folder: Path, inputs: list[Path | None]) -> None:
    if any(parent.is_file() for parent in (folder, *folder.parents)):
        raise ValueError(f"{str(folder)!r} is a file, or lies inside one. Name a folder after -o.")
    targets = {(folder / name).resolve() for name in OUTPUTS}
    for path in map(existing, filter(None, inputs)):
        if path.resolve() in targets:
            raise ValueError(
                f"The results would overwrite the input {str(path)!r}. Name another folder after -o."
            )


def read_gene_sets(paths: list[Path]) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for path in paths:
        for name, genes in as_gene_sets(path).items():
            sets[name if sets.get(name, genes) == genes else f"{name} ({path.name})"] = genes
    return sets


def _symbol_column(adata: ad.AnnData, sets: dict[str, list[str]]) -> str | None:
    """The column of names that the gene sets use, or else one of symbols, which people can read."""
    if sets:
        known = {gene for genes in sets.values() for gene in genes}
        columns = [None, *(name for name, column in adata.var.items() if column.dtype.kind not in "fb")]
        return max(columns, key=lambda column: gene_names(adata, column).isin(known).sum())
    named = [name for name in adata.var if _SYMBOL_COLUMN.fullmatch(name) or name == ORIGINAL_NAME]
    return next(iter(named), None)


def _check_covariates(adata: ad.AnnData, options: Namespace, symbols: str | None) -> None:
    forced = forced_kinds(options.categorical, options.numeric)
    keys = [*(options.covariates or []), *forced, *filter(None, [options.sample_key])]
    read = read_covariates(adata, keys, forced, None, symbols)
    for item in read[: len(options.covariates or [])]:
        if isinstance(item, Unusable):
            raise ValueError(f"{item}. Leave it out of --covariates.")


def analyse(adata: ad.AnnData, name: str, sets: dict[str, list[str]], options: Namespace) -> str:
    """Fit, relate, and write every output or none. Returns a summary for the terminal."""
    symbols = options.gene_symbols or _symbol_column(adata, sets)
    gene_names(adata, symbols)
    if sets:
        check_names_match(adata, sets, symbols)
    _check_covariates(adata, options, symbols)
    with staged(options.output) as scratch:
        with start_workers(options.jobs) as workers:
            prepared = prepare(adata, options.values, options.n_top_genes, options.drop_missing, workers)
        adata = prepared.adata
        for step in prepared.steps:
            logger.info("%s", step)
        if options.values == "auto":
            logger.info("--values overrules how the values are taken, and --n-top-genes which genes are")
        tl.ica(
            adata,
            options.n_comps,
            mask_var=prepared.mask,
            scale=options.scale,
            independent=options.independent,
            n_runs=options.n_runs,
            random_state=options.seed,
            n_jobs=options.jobs,
        )
        notes = {"Input": name, "Preparation": " ".join(prepared.steps)}
        adata.uns["omica_run"] = {key.lower(): note for key, note in notes.items()}
        _relate(adata, sets, symbols, options)
        _write_tables(adata, scratch, symbols)
        io.write_report(
            adata, scratch / "report.html", title=f"Components of {name}", notes=notes, gene_symbols=symbols
        )
        with ad.settings.override(allow_write_nullable_strings=True):
            adata.write_h5ad(scratch / "result.h5ad")
    return _summary(adata, symbols, options.output)


def _relate(adata: ad.AnnData, sets: dict[str, list[str]], symbols: str | None, options: Namespace) -> None:
    try:
        tl.correlate(
            adata,
            options.covariates,
            sample_key=options.sample_key,
            categorical=options.categorical,
            numeric=options.numeric,
            gene_symbols=symbols,
            n_jobs=options.jobs,
        )
    except Unusable:
        logger.info("there are no covariates to relate the components to; --samples adds some")
    if sets:
        tl.enrich(adata, sets, gene_symbols=symbols)


def _write_tables(adata: ad.AnnData, folder: Path, symbols: str | None) -> None:
    empty = pd.DataFrame(columns=["component"])
    signatures = get.signatures(adata, estimated_only=True).reset_index()
    if symbols is not None:
        signatures.insert(
            1, "symbol", get.signatures(adata, 1, estimated_only=True, gene_symbols=symbols).index
        )
    tables = {
        "components": get.components(adata).reset_index(),
        "sources": get.sources(adata).rename_axis("observation").reset_index(),
        "signatures": signatures,
        "top_genes": get.top_genes(adata, n_genes=50, gene_symbols=symbols),
        "covariates": get.correlations(adata) if get.has(adata, "correlations") else empty,
        "pathways": get.enrichment(adata) if get.has(adata, "enrichment") else empty,
    }
    for name, table in tables.items():
        write_frame(table, folder / f"{name}.csv")
    io.write_signatures(adata, folder / "supplement.xlsx", gene_symbols=symbols)


def _summary(adata: ad.AnnData, symbols: str | None, folder: Path) -> str:
    top, lines = get.top_genes(adata, n_genes=8, gene_symbols=symbols), []
    top["shown"] = top["gene"].where(top["weight"] > 0, "-" + top["gene"])
    for name, row in get.components(adata).iterrows():
        genes = " ".join(top.loc[top["component"] == name, "shown"])
        lines.append(f"{name:<6}{row['verdict']:<9}{row['variance_ratio']:>6.1%}  {genes}")
    return "\n".join([*lines, f"Open {folder / 'report.html'}"])
