"""The chance that another study of this size finds a program again."""

from __future__ import annotations

import numpy as np
import pandas as pd
import scipy

#: A logistic regression, which `make benchmark-confidence` fits on halves of real studies.
COEFFICIENTS = {
    "intercept": -5.9,
    "replication": 5.05,
    "log_persistence": 1.65,
    "log_signature_kurtosis_in_samples": 0.27,
    "log_source_kurtosis_if_genes_halved": -2.6,
}
#: Found from every start at one number of components, a program counts as if found on this many rungs.
RUNGS_FOR_ALL_STARTS = 10


def predictors(measures: pd.DataFrame, cells: bool, halved: str) -> pd.DataFrame:
    """`measures` has the columns of `get.components`."""
    log_signature_kurtosis = np.log(np.maximum(measures["signature_kurtosis"] + 3, 1))
    log_source_kurtosis = np.log(np.maximum(measures["kurtosis"] + 3, 1))
    return pd.DataFrame(
        {
            "intercept": 1.0,
            "replication": measures["replication"],
            "log_persistence": np.log(np.maximum(measures["persistence"], 1)),
            # In cells, a signature of few genes is no better sign, since single genes give one too.
            "log_signature_kurtosis_in_samples": log_signature_kurtosis * (not cells),
            # Halves of the genes cannot show that few samples have a program. Its source does.
            "log_source_kurtosis_if_genes_halved": log_source_kurtosis * (halved == "genes"),
        }
    )


def confidence(of_programs: pd.DataFrame) -> np.ndarray:
    """From their `predictors`."""
    return scipy.special.expit((of_programs @ pd.Series(COEFFICIENTS)).to_numpy())
