"""Which column of a sample sheet names the samples, and which row belongs to each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

_NAMES_SAMPLES = re.compile(r"(sample|donor|patient|subject|individual|cell)?\.?(id|name|no|number)?")


def alignment_stem(name: str) -> str:
    """featureCounts names each sample by the path of its alignment."""
    return re.sub(r"(.*[/\\])?(.+)\.(bam|sam|cram)$", r"\2", name)


def _loose(name: str) -> str:
    spelled = re.sub(r"[^\w+]+|_+", ".", alignment_stem(name).casefold()).strip(".")
    return re.sub(r"^x?0*(?=\d)", "", spelled)


def _positions(names: pd.Index, loose_names: pd.Index, keys: Sequence[str]) -> np.ndarray:
    """Each name's row among the keys, or −1."""
    theirs, found = pd.Index(keys, dtype=object), np.full(len(names), -1)
    for spell, ours in ((str, names), (_loose, loose_names)):
        left, right = np.flatnonzero(found < 0), np.flatnonzero(~theirs.isin(theirs[found[found >= 0]]))
        wanted, offered = ours[left], theirs[right].map(spell)
        single = ~offered.duplicated(keep="first" if spell is str else False) & (offered != "")
        at = np.r_[right[single], -1][offered[single].get_indexer(wanted)]
        found[left] = np.where(wanted.duplicated(keep=False) & (spell is _loose), -1, at)
    return found


@dataclass(frozen=True)
class Key:
    """One way to join a sheet."""

    #: The column of `obs`, or `None` for the observations' names.
    source: str | None
    #: The sheet's column.
    column: int
    #: The distinct names in the source, and each one's row in the sheet or −1.
    names: pd.Index
    rows: np.ndarray
    #: Each observation's row, or −1.
    per_observation: np.ndarray
    #: Higher is more plausible.
    rank: tuple


def find_keys(
    sources: Mapping[str | None, pd.Index], header: Sequence[str], columns: Sequence[Sequence[str]]
) -> Iterator[Key]:
    """Each source and column that share names. Numbers match by chance, so their headers must agree."""
    for source, labels in sources.items():
        codes, names = labels.factorize()
        spellings = [pd.Index(list(map(spell, names)), dtype=object) for spell in (str, _loose)]
        for at, (title, cells) in enumerate(zip(map(_loose, header), columns, strict=True)):
            if source is not None and len(set(cells)) < len(cells):
                continue
            rows = _positions(spellings[0], spellings[1], cells)
            matched = int((rows[codes] >= 0).sum())
            numbered = all(cells[row].isdigit() for row in rows[rows >= 0])
            same_title = source is not None and title == _loose(str(source))
            if not matched or (numbered and source is not None and not same_title):
                continue
            says_so = bool(title and _NAMES_SAMPLES.fullmatch(title))
            row_numbers, convincing = numbered and not title, not numbered or says_so or same_title
            rank = (not row_numbers, 2 * matched > len(labels), convincing, matched, says_so, source is None)
            yield Key(source, at, names, rows, rows[codes], rank)
