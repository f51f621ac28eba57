"""The stored result. No other part knows its keys in an AnnData, or the format version."""

from .container import check_anndata, check_writable, obs_table
from .keys import DEFAULT_KEY, SCAN_KEY, Keys, storable_key
from .modalities import MuData, features_of, is_mudata, refuse_mudata
from .record import TABLES, GeneTable, Params, Projection, Record
from .result import Result, result_in_the_way, write
from .scan import check_scan_key, read_scan, write_scan

__all__ = [
    "DEFAULT_KEY",
    "SCAN_KEY",
    "TABLES",
    "GeneTable",
    "Keys",
    "MuData",
    "Params",
    "Projection",
    "Record",
    "Result",
    "check_anndata",
    "check_scan_key",
    "check_writable",
    "features_of",
    "is_mudata",
    "obs_table",
    "read_scan",
    "refuse_mudata",
    "result_in_the_way",
    "storable_key",
    "write",
    "write_scan",
]
