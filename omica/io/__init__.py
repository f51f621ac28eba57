"""Reading and writing files."""

from ._gmt import read_gmt
from ._report import write_report
from ._sample_sheet import join_samples
from ._signatures import write_signatures
from ._table import read_table

__all__ = ["join_samples", "read_gmt", "read_table", "write_report", "write_signatures"]
