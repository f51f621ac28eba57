"""Reading and writing files."""

from ._gmt import read_gmt
from ._signatures import write_signatures

__all__ = ["read_gmt", "write_signatures"]
