"""The exports of counting, proteomics and microbiome programs, which name their own columns of values."""

from __future__ import annotations

import re
from dataclasses import dataclass

import pandas as pd

from .._files.decoys import is_decoy, is_only_site
from .._log import logger
from ._layout import Layout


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

    def columns(self, layout: Layout) -> list[int]:
        header = layout.header
        if self.unless and _fitting(self.unless, header):
            return []
        start = max(_fitting(self.after, header), default=-1) if self.after else -1
        for quantity in self.quantities:
            found = [at for at in _fitting(quantity, header) if at > start]
            # A quantity that was switched off keeps its columns, with nothing or zeros in them.
            is_filled = any(re.search("[1-9]", "".join(layout.columns[at])) for at in found)
            if is_filled or len(self.quantities) == 1:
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
    ),
    # MaxQuant without labels.
    Export(
        "Protein IDs|Majority protein IDs|Leading proteins|Reverse|Potential contaminant",
        (r"LFQ intensity (.+)", _WHOLE + r"Intensity (.+)", r"iBAQ (?!peptides)(.+)"),
        "intensities",
        unless="Intensity H",
        names=("Protein IDs",),
    ),
    # FragPipe's TMT-Integrator, whose values are logs. `RefInt_*` is the reference of each plex.
    Export("ReferenceIntensity", ("(?!RefD?Int_)(.+)",), None, after="ReferenceIntensity"),
    # FragPipe without labels.
    Export(
        r".+ (Spectral Count|Max ?LFQ Intensity)",
        (
            r"(.+) Max ?LFQ Intensity",
            r"(.+) Razor Intensity",
            r"(.+)(?<! Unique)(?<! Total)(?<!LFQ)(?<! Razor) Intensity",
        ),
        "intensities",
        names=("Index", "Peptide Sequence", "Sequence", "Protein"),
    ),
    # Spectronaut's pivot report.
    Export(
        r".+\.(PG|PEP|EG|FG|PTM)\..*(Quantity|MaxLFQ).*",
        tuple(
            _SPECTRONAUT_RUN + quantity
            for quantity in (
                r"PTM\.Quantity",
                r"EG\.TotalQuantity.*",
                r"FG\.Quantity",
                r"PEP\.Quantity",
                r"PEP\.MS2Quantity",
                r"PEP\.MS1Quantity",
                r"PG\.Quantity",
                r"PG\.MS2Quantity",
                r"PG\.MS1Quantity",
            )
        ),
        "intensities",
        names=("PTM.CollapseKey", "EG.PrecursorId", "PEP.StrippedSequence", "PG.ProteinGroups"),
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


def without_decoys(layout: Layout, cells: pd.DataFrame) -> pd.DataFrame:
    if export_of(layout.header) is None:
        return cells
    features = cells.iloc[:, : len(layout.header)].set_axis(layout.header, axis=1)
    marked = is_decoy(features.set_axis(cells[layout.names])) | is_only_site(features)
    if not marked.any():
        return cells
    if marked.all():
        raise layout.grid.error("every row is marked as a decoy or contaminant. Check the search's database.")
    logger.info("Left out %d rows that are marked as decoys, contaminants or mere sites.", marked.sum())
    return cells[~marked]
