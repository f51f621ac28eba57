"""Every assay, by the name that `values=` takes. A new one is a file here and an entry below."""

from ..base import Assay
from .counts import Counts
from .intensities import Intensities
from .linear import Linear, Proportions
from .logs import Betas, Logs, Scaled

ASSAYS: dict[str, Assay] = {
    assay.name: assay
    for assay in (Counts(), Linear(), Intensities(), Proportions(), Betas(), Logs(), Scaled())
}
