"""The stored result. No other part knows its keys in an AnnData, or the format version."""

from .keys import DEFAULT_KEY, SCAN_KEY, Keys, storable_key
from .record import TABLES, History, Procedure, Projection, Record, table_name
from .result import Result, programs_of, result_in_the_way, slots_for, write
from .scan import check_scan_key, read_scan, write_scan

__all__ = [
    "DEFAULT_KEY",
    "SCAN_KEY",
    "TABLES",
    "History",
    "Keys",
    "Procedure",
    "Projection",
    "Record",
    "Result",
    "check_scan_key",
    "programs_of",
    "read_scan",
    "result_in_the_way",
    "slots_for",
    "storable_key",
    "table_name",
    "write",
    "write_scan",
]
