"""Stored results as labelled frames."""

from ._activities import activities
from ._curves import survival_curves
from ._description import description
from ._frames import (
    components,
    enrichment,
    has,
    scan,
    scan_components,
    signatures,
    sources,
    spectra,
    trace,
    usage,
)
from ._methods import methods
from ._modalities import variance_by_modality
from ._modules import gene_sets, modules, network
from ._obs import obs
from ._outliers import outliers
from ._programs import programs
from ._recurrence import recurrence
from ._settings import settings
from ._spatial import positions, spatial, tissue_image
from ._tests import correlations, differential, survival, tests
from ._top_genes import top_genes

__all__ = [
    "activities",
    "components",
    "correlations",
    "description",
    "differential",
    "enrichment",
    "gene_sets",
    "has",
    "methods",
    "modules",
    "network",
    "obs",
    "outliers",
    "positions",
    "programs",
    "recurrence",
    "scan",
    "scan_components",
    "settings",
    "signatures",
    "sources",
    "spatial",
    "spectra",
    "survival",
    "survival_curves",
    "tests",
    "tissue_image",
    "top_genes",
    "trace",
    "usage",
    "variance_by_modality",
]
