"""Which column of a sample sheet names the samples, and which row belongs to each."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._headers import heads_names, run_name


@functools.lru_cache(maxsize=1000)
def _loose(name: str) -> str:
    spelled = re.sub(r"[^\w+]+|_+", ".", run_name(name).casefold()).strip(".")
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


def _within(longer: Sequence[str], shorter: Sequence[str]) -> dict[int, int]:
    """Positions of names such as `ctl_1_count` and of the `ctl_1` in them, where they pair one to one."""
    # A bare number is part of too many names.
    wanted = {name: at for at, name in reversed(list(enumerate(shorter))) if re.search(r"[^\d.]", name)}
    pairs = {}
    for at, name in enumerate(longer):
        words = name.split(".")
        spans = itertools.combinations(range(len(words) + 1), 2)
        parts = {part for start, end in spans if (part := ".".join(words[start:end])) in wanted}
        if parts and all(part in max(parts, key=len) for part in parts):
            pairs[at] = wanted[max(parts, key=len)]
    return pairs if len(set(pairs.values())) == len(pairs) else {}


def _partial_positions(loose_names: Sequence[str], keys: Sequence[str]) -> np.ndarray:
    """As `_positions`, where one side adds to the names of the other. Most names must pair up."""
    found, loose_keys = np.full(len(loose_names), -1), list(map(_loose, keys))
    pairs = _within(loose_names, loose_keys) or {
        at: row for row, at in _within(loose_keys, loose_names).items()
    }
    if len(pairs) > max(1, min(len(loose_names), len(set(keys))) / 2):
        found[list(pairs)] = list(pairs.values())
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
            in_full = bool((rows >= 0).any())
            # Far more names than rows are cells or genes, and not worth the search.
            if not in_full and source is None and len(names) <= 20 * len(set(cells)):
                rows = _partial_positions(list(spellings[1]), cells)
            matched = int((rows[codes] >= 0).sum())
            numbered = all(cells[row].isdigit() for row in rows[rows >= 0])
            same_title = source is not None and title == _loose(str(source))
            if not matched or (numbered and source is not None and not same_title):
                continue
            says_so = heads_names(title) or title in ("no", "number")
            row_numbers, convincing = numbered and not title, not numbered or says_so or same_title
            plausible = (not row_numbers, 2 * matched > len(labels), convincing, matched)
            rank = (*plausible, in_full, says_so, source is None)
            yield Key(source, at, names, rows, rows[codes], rank)
