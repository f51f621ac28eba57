"""Stored results as labelled frames."""

from ._frames import components, scan, scan_components, signatures, sources, trace
from ._top_genes import top_genes

__all__ = ["components", "scan", "scan_components", "signatures", "sources", "top_genes", "trace"]
