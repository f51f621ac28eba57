"""MuData's own ways: how its modalities line up, and their annotations as single tables."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

#: mudata is optional, so its class cannot be named.
MuData: TypeAlias = Any


def is_mudata(data: Any) -> bool:
    # Whoever holds a MuData has imported the package.
    return isinstance(data, getattr(sys.modules.get("mudata"), "MuData", ()))


def places_in(mdata: MuData, modality: str, axis: str) -> np.ndarray:
    """For each entry of the MuData's `obs` or `var`, its place in the modality, or −1."""
    joint, own = getattr(mdata, axis).index, getattr(mdata.mod[modality], axis).index
    if axis == "obs" and own.is_unique:
        return own.get_indexer(joint)
    places = np.ravel(getattr(mdata, f"{axis}map").get(modality, np.zeros(len(joint)))).astype(int) - 1
    held = places >= 0
    if held.sum() != len(own) or not own[places[held]].equals(joint[held]):
        raise out_of_date(modality)
    return places


def out_of_date(modality: str) -> ValueError:
    return ValueError(
        f"The modality {modality!r} has changed since the MuData was put together. Call mdata.update() first."
    )


def _aligned(mdata: MuData, modality: str, axis: str) -> pd.DataFrame:
    own = getattr(mdata.mod[modality], axis).reset_index(drop=True)
    return own.reindex(places_in(mdata, modality, axis)).reset_index(drop=True)


def _merged(versions: list[pd.Series]) -> pd.Series | None:
    """One column from those that have the same name, unless they contradict each other."""
    merged, *others = sorted(versions, key=lambda column: -column.count())
    for other in others:
        both = merged.notna() & other.notna()
        if (merged[both].astype(object) != other[both].astype(object)).any():
            return None
        if (merged.isna() & other.notna()).any():
            merged = merged.astype(object).where(merged.notna(), other.astype(object)).infer_objects()
    return merged


def joint_table(mdata: MuData, axis: str, *, aliases: bool = True) -> pd.DataFrame:
    """The MuData's `obs` or `var`, with the columns of its modalities.

    Those are called `modality:column`, and also `column` where the modalities agree and the name is free.
    Without `aliases`, a column that has the short name does not get the long one too.
    """
    given = getattr(mdata, axis)
    columns = dict(given.reset_index(drop=True).items())
    versions: dict[str, dict[str, pd.Series]] = {}
    for modality in mdata.mod:
        for name, column in _aligned(mdata, modality, axis).items():
            versions.setdefault(str(name), {})[f"{modality}:{name}"] = column
    for name, by_long_name in versions.items():
        merged = _merged([*([columns[name]] if name in columns else []), *by_long_name.values()])
        columns |= by_long_name
        if merged is not None:
            columns[name] = merged
            columns = {key: value for key, value in columns.items() if aliases or key not in by_long_name}
    return pd.DataFrame(columns, pd.RangeIndex(len(given))).set_axis(given.index)
