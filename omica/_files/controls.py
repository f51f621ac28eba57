"""How platforms name the probes that measure the assay itself, and nothing in the sample."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

#: Each matches a whole name, so that no gene's symbol can pass for one.
_CONTROL = re.compile(
    # nCounter, with or without the concentration, and GeoMx
    r"(POS|NEG)_[A-H](\(.*\))?|NegProbe([-_].+)?"
    # CosMx
    r"|(NegPrb|Negative|SystemControl|FalseCode)\d+"
    # Xenium and MERFISH
    r"|(NegControlProbe|NegControlCodeword|UnassignedCodeword|DeprecatedCodeword|Blank)[-_]\d+"
    # Affymetrix, and spike-ins
    r"|AFFX-.+|ERCC[-_]\d{5}",
    re.IGNORECASE,
)
#: The column in which nCounter's files declare a probe's class, and the classes of controls.
_CLASS, _CONTROL_CLASSES = r"(?i)code[ _.]?class", ["Positive", "Negative"]
#: What a cytometer records beside the markers.
_NO_MARKER = r"(?i)(FSC|SSC)([-_. ].*)?|Time|(Event|Cell)[_ ]length"


def is_time_or_scatter(features: pd.DataFrame) -> np.ndarray:
    return np.asarray(features.index.astype(str).str.fullmatch(_NO_MARKER), bool)


def is_control(features: pd.DataFrame) -> np.ndarray:
    """Marks control probes and spike-ins, by the features' names and their declared class."""
    marks = np.array([_CONTROL.fullmatch(str(name)) is not None for name in features.index.tolist()], bool)
    for at, heading in enumerate(map(str, features.columns)):
        if re.fullmatch(_CLASS, heading):
            marks |= features.iloc[:, at].isin(_CONTROL_CLASSES).to_numpy(bool)
    return marks
