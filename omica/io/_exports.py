"""The exports of counting, proteomics and microbiome programs, which name their own columns of values."""

from __future__ import annotations

import re
from dataclasses import dataclass

import pandas as pd

from .._log import logger

_TAXON = re.compile(r"[dk]__|Unassigned", re.IGNORECASE)


def _fitting(pattern: str, header: list[str]) -> list[int]:
    """The columns whose heading is of this form, in any letter case."""
    form = re.compile(pattern, re.IGNORECASE)
    return [at for at, name in enumerate(header) if form.fullmatch(name)]


@dataclass(frozen=True)
class Export:
    """Headings are regular expressions."""

    #: A header of this form shows the program.
    mark: str
    #: Its quantities, the most fitting first. Each has the sample's name in brackets.
    quantities: tuple[str, ...]
    assay: str | None
    #: The columns that name the rows, the finest first. Without any, they are found as in a plain table.
    names: tuple[str, ...] = ()
    #: The values come after this column.
    after: str | None = None
    #: Beside this column, the quantities only look like samples.
    unless: str | None = None
    #: The columns in which `+` marks a row that is no protein of the sample.
    flags: tuple[str, ...] = ()

    def columns(self, header: list[str]) -> list[int]:
        if self.unless and _fitting(self.unless, header):
            return []
        start = max(_fitting(self.after, header), default=-1) if self.after else -1
        for quantity in self.quantities:
            if found := [at for at in _fitting(quantity, header) if at > start]:
                return found
        return []

    def name_column(self, header: list[str]) -> int | None:
        return next((at for name in self.names for at in _fitting(name, header)), None)

    def sample_names(self, names: list[str]) -> list[str]:
        for quantity in self.quantities:
            if len(_fitting(quantity, names)) == len(names):
                return [re.sub(f"^{quantity}$", r"\1", name, flags=re.IGNORECASE) for name in names]
        return names


#: Tables of sites repeat each sample as `___1` to `___3`, by the number of modifications on the peptide.
_WHOLE = r"(?!.*___\d$)"
_MAXQUANT_FLAGS = ("Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site")
#: Spectronaut puts a number before each run, and the kind of quantity after it.
_SPECTRONAUT_RUN = r"(?:\[\d+\] )?(.+?)(?:\.(?:raw|d|htrms|wiff|mzML))?\."

#: The first whose mark fits is taken.
_EXPORTS = (
    # MaxQuant with reporter ions. Its other quantities are then sums over each plex.
    Export(
        r"Reporter intensity (corrected )?\d+.*",
        (
            _WHOLE + r"Reporter intensity corrected (\d+ .+)",
            r"Reporter intensity corrected (\d+)",
            _WHOLE + r"Reporter intensity (\d+ .+)",
            r"Reporter intensity (\d+)",
        ),
        "intensities",
        names=("Protein IDs",),
        flags=_MAXQUANT_FLAGS,
    ),
    # MaxQuant without labels.
    Export(
        "Protein IDs|Majority protein IDs|Leading proteins|Reverse|Potential contaminant",
        (r"LFQ intensity (.+)", _WHOLE + r"Intensity (.+)", r"iBAQ (?!peptides)(.+)"),
        "intensities",
        unless="Intensity H",
        names=("Protein IDs",),
        flags=_MAXQUANT_FLAGS,
    ),
    # FragPipe's TMT-Integrator, whose values are logs.
    Export("ReferenceIntensity", ("(.+)",), None, after="ReferenceIntensity"),
    # FragPipe without labels.
    Export(
        r".+ (Spectral Count|MaxLFQ Intensity)",
        (r"(.+) MaxLFQ Intensity", r"(.+) Razor Intensity", r"(.+)(?<! Unique)(?<! Total) Intensity"),
        "intensities",
        names=("Index", "Peptide Sequence", "Sequence", "Protein"),
    ),
    # Spectronaut's pivot report.
    Export(
        r".+\.(PG|PEP|EG)\..*(Quantity|MaxLFQ).*",
        tuple(
            _SPECTRONAUT_RUN + quantity
            for quantity in (
                r"EG\.TotalQuantity.*",
                r"PEP\.Quantity",
                r"PG\.Quantity",
                r"PG\.MS2Quantity",
                r"PG\.MS1Quantity",
            )
        ),
        "intensities",
        names=("EG.PrecursorId", "PEP.StrippedSequence", "PG.ProteinGroups"),
    ),
    # DIA-NN's matrices of precursors, proteins and genes.
    Export(
        r"Protein\.Group|Genes",
        (r"(.+\.(?:raw|d|dia|wiff|mzml|mzxml))",),
        "intensities",
        names=("Precursor.Id",),
    ),
    # featureCounts.
    Export("Geneid", (r"(.+\.(?:bam|sam|cram))",), None, after="Length"),
    # MetaPhlAn's merged table.
    Export(
        "#?clade_name",
        (r"(?!#?clade_name$|NCBI_tax_id$|clade_taxid$|additional_species$)(.+)",),
        "compositions",
    ),
    # QIIME's table, from `biom convert`.
    Export("#OTU ID", (r"(?!#OTU ID$|(?:taxonomy|ConsensusLineage)$)(.+)",), "compositions"),
)


def export_of(header: list[str]) -> Export | None:
    for export in _EXPORTS:
        if _fitting(export.mark, header):
            return export
    return None


def taxon_columns(header: list[str]) -> list[int]:
    """QIIME 2's bar plots export samples in rows, with taxa first and the metadata after them."""
    taxa = [at for at, name in enumerate(header) if _TAXON.match(name)]
    return taxa if 2 * len(taxa) > len(header) else []


def without_decoys(header: list[str], cells: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    export = export_of(header)
    if export is None or export.assay != "intensities":
        return cells
    marks = [at for flag in export.flags for at in _fitting(flag, header)]
    marked = cells[marks].isin(["+"]).any(axis=1) | names.str.startswith(("REV__", "CON__", "contam_"))
    if marked.any():
        logger.info("Left out %d rows that are marked as decoys, contaminants or mere sites.", marked.sum())
    return cells[~marked]


def of_one_rank(cells: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """In lineages such as MetaPhlAn's `k__A|p__B`, the higher ranks sum up the lower ones."""
    if not names[:100].str.contains(r"\|\w__").any():
        return cells
    ranks = names.str.extract(r"(?:^|\|)(\w)__[^|]*$")[0]
    parents = names.str.rpartition("|")[0]
    if ranks.nunique() < 2 or not parents.isin(set(names)).any():
        return cells
    rank = next((rank for rank in "sgfocp" if rank in set(ranks)), ranks.dropna().iloc[-1])
    logger.info(
        "The ranks repeat each other, so only the %d rows of %s__ were read.", (ranks == rank).sum(), rank
    )
    return cells[ranks == rank]
