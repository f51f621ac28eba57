"""Data whose genes were measured in several ways."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._prepare.standardize import Standardized


@dataclass(frozen=True)
class Layered(Standardized):
    """A gene's level can be compared only with those of its own layer."""

    layers: tuple[slice, ...] = ()


def layer_of_genes(data: Standardized) -> np.ndarray:
    codes = np.zeros(len(data.varies), int)
    for code, layer in enumerate(data.layers if isinstance(data, Layered) else ()):
        codes[layer] = code
    return codes
