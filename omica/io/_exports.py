"""The exports of proteomics and microbiome programs, which name their own columns of values."""

from __future__ import annotations

import re
from dataclasses import dataclass

import pandas as pd

from .._log import logger
from ._layout import Layout

_TAXON = re.compile(r"[dk]__|Unassigned")


@dataclass(frozen=True)
class Export:
    #: A header of this form shows the program.
    mark: str
    #: Its quantities, the most fitting first. Each has the sample's name in brackets.
    quantities: tuple[str, ...]
    assay: str
    #: The columns in which `+` marks a row that is no protein of the sample.
    flags: tuple[str, ...] = ()

    def columns(self, header: list[str]) -> list[int]:
        families = (
            [at for at, name in enumerate(header) if re.fullmatch(kind, name)] for kind in self.quantities
        )
        return next(filter(None, families), [])

    def sample_names(self, names: list[str]) -> list[str]:
        for kind in self.quantities:
            if all(re.fullmatch(kind, name) for name in names):
                return [re.sub(f"^{kind}$", r"\1", name) for name in names]
        return names


#: Tables of sites repeat each sample as `___1` to `___3`, by the number of modifications on the peptide.
_WHOLE = r"(?!.*___\d$)"
#: Where there are channels, MaxQuant's other quantities are sums over each plex.
MAXQUANT = Export(
    "Protein IDs|Majority protein IDs|Reverse|Potential contaminant",
    tuple(
        _WHOLE + quantity
        for quantity in (
            r"Reporter intensity corrected (\d+ .+)",
            r"Reporter intensity corrected (\d+)",
            r"Reporter intensity (\d+ .+)",
            r"Reporter intensity (\d+)",
            r"LFQ intensity (.+)",
            r"Intensity (.+)",
            r"iBAQ (?!peptides)(.+)",
        )
    ),
    "intensities",
    flags=("Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site"),
)
FRAGPIPE = Export(
    r".+ (Spectral Count|MaxLFQ Intensity)",
    (r"(.+) MaxLFQ Intensity", r"(.+)(?<! Unique)(?<! Total) Intensity"),
    "intensities",
)
SPECTRONAUT = Export(
    r"\[\d+\] .+\.(PG|PEP|EG)\..+",
    tuple(
        rf"\[\d+\] (.+?)(?:\.(?:raw|d|htrms|wiff|mzML))?\.{quantity}"
        for quantity in (r"EG\.TotalQuantity.*", r"PEP\.Quantity", r"PG\.Quantity")
    ),
    "intensities",
)
METAPHLAN = Export(
    "#?clade_name",
    (r"(?!#?clade_name$|NCBI_tax_id$|clade_taxid$|additional_species$)(.+)",),
    "compositions",
)
QIIME = Export("#OTU ID", (r"(?!#OTU ID$|(?i:taxonomy|ConsensusLineage)$)(.+)",), "compositions")


def export_of(layout: Layout) -> Export | None:
    for export in (MAXQUANT, FRAGPIPE, SPECTRONAUT, METAPHLAN, QIIME):
        if any(re.fullmatch(export.mark, name) for name in layout.header):
            return export
    return None


def declared_columns(layout: Layout) -> list[int]:
    """The columns of values, or none if the table is no known export."""
    header, export = layout.header, export_of(layout)
    if "ReferenceIntensity" in header:
        # FragPipe's TMT-Integrator puts the samples last.
        return list(range(header.index("ReferenceIntensity") + 1, len(header)))
    if export is None:
        return []
    columns = export.columns(header)
    if export is MAXQUANT:
        has_channels = any(name.startswith("Reporter intensity") for name in header)
        # With labels, or with channels only as `___1`, the other quantities only look like samples.
        if "Intensity H" in header or (has_channels and not any("Reporter" in header[at] for at in columns)):
            return []
    return columns


def taxon_columns(layout: Layout) -> list[int]:
    """QIIME 2's bar plots export samples in rows, with taxa first and the metadata after them."""
    taxa = [at for at, name in enumerate(layout.header) if _TAXON.match(name)]
    return taxa if 2 * len(taxa) > len(layout.header) else []


def wanted_rows(layout: Layout, cells: pd.DataFrame) -> pd.DataFrame:
    """Without decoys and contaminants, and without the higher ranks that sum up MetaPhlAn's species."""
    export, names = export_of(layout), cells[layout.names]
    if export is None:
        return cells
    if export is METAPHLAN:
        return _of_one_rank(cells, names)
    marks = [at for at, name in enumerate(layout.header) if name in export.flags]
    marked = cells[marks].isin(["+"]).any(axis=1) | names.str.startswith(("REV__", "CON__", "contam_"))
    if marked.any():
        logger.info("Left out %d rows that are marked as decoys, contaminants or mere sites.", marked.sum())
    return cells[~marked]


def _of_one_rank(cells: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    ranks = names.str.extract(r"(?:^|\|)(\w)__[^|]*$")[0]
    if ranks.nunique() < 2:
        return cells
    rank = next((rank for rank in "sgfocp" if rank in set(ranks)), ranks.dropna().iloc[-1])
    logger.info(
        "The ranks repeat each other, so only the %d rows of %s__ were read.", (ranks == rank).sum(), rank
    )
    return cells[ranks == rank]
