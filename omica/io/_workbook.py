"""A result as an Excel workbook."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from .. import get
from .._names import VERDICTS
from .._programs.select import Selection

_MOST_ROWS = 1_048_575
_SHEETS = {
    "Summary": "One row per component. Stability compares random starts, and replication halves of the data.",
    "Top genes": "Weight is a gene’s change per standard deviation of the source; z says how specific it is.",
    "Modalities": "The share of each modality's variance that each component explains.",
    "Covariates": "Effect is r, or the AUROC of a level against the rest. Score is r, or 2·AUROC − 1.",
    "Differential": "Effect is a source's change against the reference level, or its slope; se is its error.",
    "Survival": "The hazard ratio is per standard deviation of the source, with its 95% interval.",
    "Pathways": "Gene sets over-represented in a component's up or down genes, at an FDR of at most 0.05.",
}


def _add_sheet(book: Workbook, title: str, frame: pd.DataFrame) -> None:
    if len(frame) > _MOST_ROWS:
        raise ValueError(
            f"The sheet {title!r} would have {len(frame)} rows, too many for Excel. Pass components=."
        )
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{len(frame) + 1}"
    formats = ["0.00E+00" if name.startswith("pval") else "0.000" for name in frame.columns]
    for at, (name, column) in enumerate(frame.items(), 1):
        longest = 6 if column.dtype.kind == "f" else max(map(len, map(str, column[:1000])), default=0)
        sheet.column_dimensions[get_column_letter(at)].width = min(max(longest, len(str(name))) + 4, 110)

    def cell(value: Any, number_format: str = "", bold: bool = False) -> Any:
        if pd.isna(value) or value == "":
            return None
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value)
        if isinstance(value, str):
            # Neither a formula now, nor a date when someone edits the cell.
            made.data_type, made.number_format = "s", "@"
        elif isinstance(value, float):
            made.number_format = number_format
        if bold:
            made.font = Font(bold=True)
        return made

    sheet.append([cell(name, bold=True) for name in frame.columns])
    for row in frame.itertuples(index=False):
        sheet.append(list(map(cell, row, formats)))


def write_workbook(
    adata: AnnData, path: Path, components: Selection, n_genes: int | None, gene_symbols: str | None, key: str
) -> None:
    top = get.top_genes(adata, components, n_genes, gene_symbols=gene_symbols, key=key)
    shown = top.assign(gene=top["gene"] + " (" + top["modality"] + ")") if "modality" in top else top
    leading = shown[shown["rank"] <= 10].groupby("component", observed=True)["gene"].agg(", ".join)
    summary = get.components(adata, components, key=key).assign(top_genes=leading.rename(str)).reset_index()
    first = [name for name in ("component", "label", "verdict", "top_genes") if name in summary]
    sheets = {"Summary": summary[[*first, *summary.columns.drop(first)]], "Top genes": top}
    if "modality" in top:
        sheets["Modalities"] = get.variance_by_modality(adata, components, key=key).reset_index()
    if get.has(adata, "correlations", key=key):
        sheets["Covariates"] = get.correlations(adata, components, key=key)
    if get.has(adata, "differential", key=key):
        sheets["Differential"] = get.differential(adata, components, key=key)
    if get.has(adata, "survival", key=key):
        sheets["Survival"] = get.survival(adata, components, key=key)
    if get.has(adata, "enrichment", key=key):
        sheets["Pathways"] = get.enrichment(adata, components, key=key).query("pval_adj <= 0.05")
    notes = {title: _SHEETS[title] for title in sheets} | get.description(adata, key=key)
    notes |= {f"Verdict: {name}": meaning for name, meaning in VERDICTS.items()}
    sheets["About"] = pd.DataFrame({"item": list(notes), "description": list(notes.values())})
    book = Workbook(write_only=True)
    for title, frame in sheets.items():
        _add_sheet(book, title, frame)
    # If the disk fills up, a half-written zip file complains again when it is collected.
    book.save(content := BytesIO())
    path.write_bytes(content.getvalue())
