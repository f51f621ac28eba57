"""Every assay, by the name that `values=` takes. A new one is a file here and an entry below."""

from ..base import Assay
from .antibodies import Antibodies
from .binary import Binary
from .compositions import Compositions
from .counts import Counts
from .cytometry import Cytometry
from .intensities import Intensities
from .linear import Linear, Proportions
from .logs import Betas, LogIntensities, Logs, Scaled
from .peaks import Peaks

ASSAYS: dict[str, Assay] = {
    assay.name: assay
    for assay in (
        Counts(),
        Linear(),
        Intensities(),
        Proportions(),
        Betas(),
        Logs(),
        Scaled(),
        LogIntensities(),
        Peaks(),
        Antibodies(),
        Cytometry(),
        Compositions(),
        Binary(),
    )
}
