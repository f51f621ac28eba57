"""Tools that compute on an AnnData."""

from ._dependence import dependence
from ._ica import ica
from ._keep_reliable import keep_reliable
from ._scan import scan_n_comps

__all__ = ["dependence", "ica", "keep_reliable", "scan_n_comps"]
