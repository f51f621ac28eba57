"""Plots.

Each takes `ax=` and returns the axes that it drew on: one `Axes`, or an array of them where there is a panel
per component or measure. For those, `ax` is a sequence with one `Axes` per panel, or a single one to divide.
Without `components=`, plots with a panel per component show the first 12. `show=True` calls `plt.show()`.

A component is drawn with its name and, unless it is reliable, its verdict: "IC7 Platelet [rare]".
"""

from ._associations import covariates, enrichment, matches
from ._cells import embedding, scatter
from ._diagnostics import convergence, overview, scan
from ._differential import differential
from ._distributions import by_group, densities, observations
from ._genes import signatures, top_genes
from ._meta import meta_components
from ._modalities import variance_by_modality
from ._recurrence import recurrence
from ._spatial import spatial
from ._survival import hazard_ratios, survival
from ._trend import trend
from ._usage import usage

__all__ = [
    "by_group",
    "convergence",
    "covariates",
    "densities",
    "differential",
    "embedding",
    "enrichment",
    "hazard_ratios",
    "matches",
    "meta_components",
    "observations",
    "overview",
    "recurrence",
    "scan",
    "scatter",
    "signatures",
    "spatial",
    "survival",
    "top_genes",
    "trend",
    "usage",
    "variance_by_modality",
]
