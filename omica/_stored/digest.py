"""Digests of what a table was computed from. They survive saving, and reordering the observations."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

#: The row of a digest that stands for the observations themselves.
OBSERVATIONS = ""
#: Any large odd number.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _bits(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return np.nan_to_num(column.to_numpy(np.float64, na_value=np.nan), nan=-1e300).view(np.uint64)
    codes, levels = column.factorize()
    return np.array([*(zlib.crc32(str(level).encode()) for level in levels), 0], np.uint64)[codes]


def digests(sources: np.ndarray, obs: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """One row for the observations, and one for each of the `columns` that `obs` has."""
    # An observation is known by its sources, since names may change or repeat.
    identity = pd.util.hash_array(np.ascontiguousarray(sources[:, 0], np.float32))
    for column in range(1, sources.shape[1]):
        identity *= _MIXER
        identity += sources[:, column].astype(np.float32).view(np.uint32)
    names = [name for name in dict.fromkeys(columns) if name in obs and name != OBSERVATIONS]
    hashes = [identity, *(pd.util.hash_array(identity ^ _bits(obs[name])) for name in names)]
    return pd.DataFrame(
        {"column": [OBSERVATIONS, *map(str, names)], "digest": [f"{part.sum():x}" for part in hashes]}
    )


def changed(stored: pd.DataFrame, sources: np.ndarray, obs: pd.DataFrame) -> list[str]:
    """The rows of `stored` that no longer hold. A column that is gone contradicts nothing."""
    then = dict(zip(stored["column"], stored["digest"], strict=True))
    now = digests(sources, obs, then)
    return [name for name, digest in zip(now["column"], now["digest"], strict=True) if then[name] != digest]
