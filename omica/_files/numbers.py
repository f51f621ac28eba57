"""Numbers as people write them: with either decimal mark, and perhaps in groups of thousands."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", ".", "–", "filtered"}
    # As cBioPortal writes them.
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
)
_OTHER = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f'’"
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
    )
    for mark, other in _OTHER.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _SPACES)})
    for mark, other in _OTHER.items()
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def looks_numeric(cell: str) -> bool:
    # The first test is only a short cut, for the plain numbers that most cells hold.
    return cell.replace(".", "", 1).isdecimal() or any(number.fullmatch(cell) for number in _NUMBER.values())


def parse_number(cell: str, decimal: str) -> float | None:
    """NaN for a missing value, and `None` for what is no number."""
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_PLAIN[decimal]))
    return math.nan if is_missing(cell) else None


def decimal_mark(cells: Iterable[str], separator: str, usual: str | None) -> str:
    """The mark that all the numbers fit. Where they fit both, or neither, an error shows one of them."""
    numbers = [cell for cell in dict.fromkeys(cells) if looks_numeric(cell)]
    against = {mark: next((c for c in numbers if not _NUMBER[mark].fullmatch(c)), None) for mark in _OTHER}
    fitting = [mark for mark, example in against.items() if example is None]
    if not fitting:
        raise ValueError(f"{against[',']!r} and {against['.']!r} have different decimal marks. Use only one.")
    if len(fitting) == 1:
        return fitting[0]
    marked = [cell for cell in numbers if "." in cell or "," in cell]
    if not marked:
        return "," if separator == ";" else "."
    # Every mark has three digits after it. Whole numbers among them suggest groups of thousands.
    mark = "," if "," in marked[0] else "."
    # Of many thousands, a tenth would end in 0. Rounded decimals are written without it.
    rounded = len(marked) >= 100 and not any(cell.endswith("0") for cell in marked)
    if rounded or set(numbers) <= {*marked, "0"} or mark == usual:
        return mark
    raise ValueError(f"{mark!r} in {marked[0]!r} may mark decimals or thousands. Save it without grouping.")
