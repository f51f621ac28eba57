"""The ways in which files name genes."""

from __future__ import annotations

import re

#: The column of `var` that has the names as written, where repeated ones were made unique.
ORIGINAL_NAME = "original_name"
SYMBOL_COLUMN = re.compile(
    r"(gene|hgnc|mgi|approved)?.?symbols?|(external.)?(gene|feature).?names?|genes", re.IGNORECASE
)
_ENSEMBL_ID = re.compile(r"(ENS[A-Z]*\d{6,})(\.\d+)?")


def without_version(gene: str) -> str:
    """Only Ensembl IDs lose it, since `AC004556.1` and `AC004556.3` are different genes."""
    match = _ENSEMBL_ID.fullmatch(gene)
    return match[1] if match else gene
