"""How search engines mark the rows that are no proteins of the sample."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

#: Columns in which `+` or True marks such a row.
_FLAG = r"(?i)(is[ _.]?)?(reverse|decoy|(potential[ _.])?contaminant)"
_SITE_FLAG = r"(?i)(is[ _.]?)?only[ _.](identified[ _.])?by[ _.]site"
#: Columns that name the row's own protein, as against others that share its peptides.
_PROTEIN = r"(?i)(PG\.)?protein([ _.]?(groups?|accessions?)| ?ids?)?|accession"
_TAG = re.compile(
    # MaxQuant lists minor members of a group too, so only the leading one counts.
    r"^(REV__|CON__|DECOY_|rev_(sp|tr|contam_\w+)\|)"
    # DIA-NN's, FragPipe's and the universal library's, also as in `P02768;cRAP-P02768` or `sp|Cont_P02769`.
    r"|(^|[;|])((?i:cRAP[-_]|contam_)|Cont_)"
)


def _tagged(names: pd.Index | pd.Series) -> np.ndarray:
    texts = list(map(str, names.tolist()))
    # Every tag has an underscore or a hyphen, and most names have neither.
    return np.array([("_" in text or "-" in text) and _TAG.search(text) is not None for text in texts], bool)


def _flagged(features: pd.DataFrame, flag: str) -> np.ndarray:
    columns = [at for at, heading in enumerate(features.columns) if re.fullmatch(flag, str(heading))]
    marks = np.zeros(len(features), bool)
    for at in columns:
        marks |= features.iloc[:, at].astype(object).isin(["+", True, "True"]).to_numpy()
    return marks


def is_only_site(features: pd.DataFrame) -> np.ndarray:
    """Marks the proteins that were identified only by a modified peptide."""
    return _flagged(features, _SITE_FLAG)


def is_decoy(features: pd.DataFrame) -> np.ndarray:
    """Marks decoys and contaminants, by the features' names and annotations."""
    marks = _tagged(features.index) | _flagged(features, _FLAG)
    for at, heading in enumerate(map(str, features.columns)):
        if re.fullmatch(_PROTEIN, heading):
            marks |= _tagged(features.iloc[:, at])
    return marks
