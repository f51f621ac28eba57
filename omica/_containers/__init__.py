"""The ways of AnnData and MuData. To the rest of omica, each is a list of parts, one for each modality."""

from .annotated import check_anndata, check_writable, detach, obs_table, var_table
from .multimodal import MuData, is_mudata
from .parts import Default, Part, Slot, parts_of, slot_of

__all__ = [
    "Default",
    "MuData",
    "Part",
    "Slot",
    "check_anndata",
    "check_writable",
    "detach",
    "is_mudata",
    "obs_table",
    "parts_of",
    "slot_of",
    "var_table",
]
