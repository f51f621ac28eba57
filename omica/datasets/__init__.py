"""Simulated and bundled examples. None needs a download."""

from ._counts import sparse_counts
from ._pbmc import pbmc68k_reduced
from ._three_processes import three_processes

__all__ = ["pbmc68k_reduced", "sparse_counts", "three_processes"]
