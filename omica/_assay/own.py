"""Which features of a matrix belong to its assay, and which only lie beside them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._files.decoys import is_decoy

#: 10x's types of features, and their assays. Of several types in one matrix, the first is fitted.
FEATURE_TYPES = {"Gene Expression": None, "Peaks": "peaks", "Antibody Capture": "antibodies"}


def type_to_fit(var: pd.DataFrame) -> str | None:
    present = set(var["feature_types"]) if "feature_types" in var else set()
    return next((name for name in FEATURE_TYPES if name in present), None)


def own_features(var: pd.DataFrame) -> tuple[np.ndarray, str]:
    """The features that belong to the assay, and a sentence on the others."""
    own, sentences = np.ones(len(var), bool), []
    fitted_type = type_to_fit(var)
    if fitted_type is not None and (var["feature_types"] != fitted_type).any():
        own = (var["feature_types"] == fitted_type).to_numpy(bool)
        others = ", ".join(map(str, var["feature_types"][~own].unique()))
        sentences.append(f"Only {fitted_type} was used, and not the {(~own).sum():,} features of {others}.")
    decoys = is_decoy(var)
    if decoys.any() and (own & ~decoys).any():
        own = own & ~decoys
        sentences.append(f"The {decoys.sum():,} decoys and contaminants were left out.")
    return own, " ".join(sentences)
