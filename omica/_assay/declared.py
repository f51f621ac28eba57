"""What a file says about its own features. That goes before any guess from the values."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._containers import Slot
from .look import BEYOND_LOGS, Look
from .observations import DROPOUT_OF_CELLS
from .own import FEATURE_TYPES, type_to_fit

#: The entry of `uns` in which a reader notes the assay that a file's format declares.
DECLARED_ASSAY = "omica_assay"
#: The layer in which `pp.pseudobulk` keeps the sums of half of each group. It marks sums of cells.
HALF_OF_CELLS = "half_of_cells"
#: How the features of an assay are named, and the share of them that must be.
_NAMES = {
    "peaks": (r"[\w.]+[:_-]\d+[_-]\d{3,}$", 0.9),
    "compositions": (r"(.*[|;] ?)?[dkpcofgs]__|(?i:z?otu|asv)[_ ]?\d+$", 0.5),
    # The metal of a mass cytometer's channel, or a flow cytometer's area or height.
    "cytometry": (r".*([A-Z][a-z]?\d{2,3}Di|\b\d{2,3}[A-Z][a-z]?_.+|-[AH])$", 0.8),
    "antibodies": (r"(?i:(adt|prot|anti)[_.-])?(Hu\.|Ms\.)?CD\d+|.*(?i:totalseq)", 0.5),
}
#: Metabolites go by their chemical names, or by those of a database or of a peak table.
_METABOLITE = r"(?i).*(acid|ine|ate|ol|one|ose|ide)\b|HMDB\d+$|M\d+(\.\d+)?T\d+"
#: Enough names to judge by.
_NAMES_JUDGED = 500


def is_pseudobulk(slot: Slot) -> bool:
    return HALF_OF_CELLS in slot.part.adata.layers and not slot.use_raw


def _are_named(var: pd.DataFrame, pattern: str, share: float) -> bool:
    names = var.index[:: len(var) // _NAMES_JUDGED + 1].astype(str).astype(object)
    return bool(np.mean(names.str.match(pattern)) >= share)


def are_markers_of_cells(var: pd.DataFrame) -> bool:
    return any(_are_named(var, *_NAMES[kind]) for kind in ("antibodies", "cytometry"))


def are_metabolites(var: pd.DataFrame) -> bool:
    return _are_named(var, _METABOLITE, 0.5)


def declared_kind(var: pd.DataFrame, look: Look) -> str | None:
    """The assay that these features are of, if their values are still raw."""
    fitted_type = type_to_fit(var)
    by_name = (kind for kind in _NAMES if _are_named(var, *_NAMES[kind]))
    kind = next(by_name, None) if fitted_type is None else FEATURE_TYPES[fitted_type]
    if fitted_type is None and kind == "peaks" and look.dropout < DROPOUT_OF_CELLS:
        # Contigs and the peaks of bulk samples have such names too, and their counts are like those of genes.
        return None
    if kind == "cytometry":
        return kind if look.largest > BEYOND_LOGS else None
    are_counts = look.count_size is not None and not look.is_normalised_counts
    are_shares = kind == "compositions" and look.has_zeros and (look.largest <= 1 or look.shared_total)
    return kind if (are_counts or are_shares) and not look.negative_share else None


def declared_by_format(slot: Slot, look: Look) -> str | None:
    """The reader's note outlives the raw values, so they must still look raw."""
    kind = slot.part.adata.uns.get(DECLARED_ASSAY)
    is_raw = {
        "intensities": look.largest > BEYOND_LOGS,
        "compositions": look.is_whole or look.shared_total is not None,
    }
    return kind if is_raw.get(str(kind)) and not look.negative_share else None


def declared_log_base(slot: Slot, look: Look) -> float | None:
    """From scanpy's `uns["log1p"]`. That entry outlives the logs, so the values must be able to be logs."""
    entry = slot.part.adata.uns.get("log1p")
    if entry is None or slot.layer is not None or look.negative_share or look.largest > BEYOND_LOGS:
        return None
    if look.is_whole or look.is_normalised_counts:
        return None
    return float(entry.get("base") or np.e)
