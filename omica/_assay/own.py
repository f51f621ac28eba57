"""Which features of a matrix belong to its assay, and which only lie beside them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._files.controls import is_control, is_time_or_scatter
from .._files.decoys import is_decoy, is_only_site

#: 10x's types of features, and their assays. Of several types in one matrix, the first is fitted.
FEATURE_TYPES = {"Gene Expression": None, "Peaks": "peaks", "Antibody Capture": "antibodies"}


def type_to_fit(var: pd.DataFrame) -> str | None:
    present = set(var["feature_types"]) if "feature_types" in var else set()
    return next((name for name in FEATURE_TYPES if name in present), None)


def of_one_type(var: pd.DataFrame) -> tuple[np.ndarray, str]:
    """The features of the type that is fitted, and a sentence on the others."""
    fitted_type = type_to_fit(var)
    if fitted_type is None or (var["feature_types"] == fitted_type).all():
        return np.ones(len(var), bool), ""
    own = (var["feature_types"] == fitted_type).to_numpy(bool)
    others = ", ".join(map(str, var["feature_types"][~own].unique()))
    return own, f"Only {fitted_type} was used, and not the {(~own).sum():,} features of {others}."


def own_features(var: pd.DataFrame) -> tuple[np.ndarray, str]:
    """The features that belong to the assay, and a sentence on the others."""
    own, sentence = of_one_type(var)
    for called, marks in [
        ("decoys and contaminants", is_decoy(var)),
        ("proteins that were only identified by a modified site", is_only_site(var)),
        ("control probes and spike-ins", is_control(var)),
        ("channels of time and scatter", is_time_or_scatter(var)),
    ]:
        if (own & marks).any() and (own & ~marks).any():
            sentence += f" The {(own & marks).sum():,} {called} were left out."
            own = own & ~marks
    return own, sentence.strip()
