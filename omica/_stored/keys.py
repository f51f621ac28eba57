"""The names of a result's slots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

DEFAULT_KEY = "ica"
SCAN_KEY = "ica_scan"


@dataclass(frozen=True)
class Keys:
    uns: str
    sources: str
    signatures: str

    @classmethod
    def of(cls, key_added: str | None) -> Keys:
        if key_added is None:
            return cls(DEFAULT_KEY, "X_ica", "ICs")
        return cls(*[storable_key(key_added)] * 3)

    @property
    def unmixing(self) -> str:
        return f"{self.uns}_unmixing"

    @property
    def covariances(self) -> str:
        return f"{self.uns}_covariances"

    @property
    def origin(self) -> str:
        return f"{self.uns}_origin"

    @property
    def shifts(self) -> str:
        return f"{self.uns}_shifts"

    @property
    def outliers(self) -> str:
        return f"{self.uns}_outliers"

    @property
    def reliable(self) -> str:
        return f"{self.sources}_reliable"

    @property
    def usage(self) -> str:
        return f"{self.sources}_usage"

    @property
    def spectra(self) -> str:
        return f"{self.uns}_spectra"

    @property
    def batch_axes(self) -> str:
        return f"{self.uns}_batch_axes"

    @property
    def smooth(self) -> str:
        return f"{self.sources}_smooth"

    @property
    def positions(self) -> str:
        return f"{self.uns}_positions"

    @property
    def removed(self) -> str:
        return f"{self.uns}_removed"

    def column(self, name: str) -> str:
        return f"{self.uns}_{name}"


def storable_key(key: Any) -> str:
    if not isinstance(key, str) or key in ("", ".", "..") or "/" in key:
        raise ValueError(f"key_added={key!r} cannot be saved in h5ad or zarr. Pass a name without '/'.")
    return key
