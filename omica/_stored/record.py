"""What `uns` holds of a result, as typed records, and how earlier formats become the current one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .._prepare.record import Preparation
from .._stats.alignment import Alignment
from .container import long_frame

FORMAT_VERSION = 2
#: The tables that later steps add to a result, and the call that makes each.
TABLES = {
    "correlations": "tl.correlate",
    "enrichment": "tl.enrich",
    "differential": "tl.differential",
    "survival": "tl.survival",
}
#: What is stored in `var`, and its value for a gene that has none.
GENE_COLUMNS = {
    "fitted": False,
    "estimated": False,
    "mean": np.nan,
    "std": np.nan,
    "scale": np.nan,
    "unlogged_mean": 0.0,
    "observed": 1.0,
}

Typed = TypeVar("Typed")


@dataclass(frozen=True)
class GeneTable:
    """All that a result has for each gene. Means and spreads are those of the prepared values."""

    signatures: np.ndarray
    unmixing: np.ndarray
    #: In the fit: chosen, and not constant.
    fitted: np.ndarray
    #: With weights, from the fit or from a regression on its sources.
    estimated: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    scale: np.ndarray
    #: A rough mean with the logarithm undone, or 0. It tells what share of a library some genes have.
    unlogged_mean: np.ndarray
    #: The share of its values that were measured.
    observed: np.ndarray

    def take(self, positions: np.ndarray) -> GeneTable:
        """The genes at `positions`, where −1 stands for a gene that the table lacks."""

        def taken(name: str) -> np.ndarray:
            values = getattr(self, name)[positions]
            values[positions < 0] = GENE_COLUMNS.get(name, 0)
            return values

        return GeneTable(**{part.name: taken(part.name) for part in fields(self)})


@dataclass(frozen=True)
class Params:
    """The arguments of `tl.ica`, as resolved."""

    n_comps: int
    independent: str
    scale: bool | str
    algorithm: str
    fun: str
    alpha: float
    n_runs: int
    resample: bool
    tol: float
    max_iter: int
    extend_signatures: bool
    random_state: int
    values: str
    use_raw: bool
    layer: str | None = None
    mask_var: str | None = None
    w_init: np.ndarray | None = None
    batch_key: str | None = None
    use_rep: str | None = None

    def scale_of_others(
        self, std: np.ndarray, fitted_std: np.ndarray, fitted_scale: np.ndarray
    ) -> np.ndarray:
        """What genes outside the fit are divided by, given what the fitted ones were."""
        if (fitted_scale == 1).all():
            return np.ones(len(std))
        added = max(float(np.median(fitted_scale**2 - fitted_std**2)), 0) if self.scale == "auto" else 0
        return np.where(std > 0, np.sqrt(std**2 + added), 1)


@dataclass(frozen=True)
class Projection:
    n_shared_genes: int
    n_missing_genes: int
    #: The logarithm that was undone, to convert the new data.
    from_base: float | None = None
    had_gaps: bool = False


@dataclass(frozen=True)
class Record:
    params: Params
    preparation: Preparation
    #: The reason for each automatic choice.
    choices: dict[str, str]
    components: pd.DataFrame
    trace: pd.DataFrame
    converged: bool
    n_runs_converged: int
    n_iter: int
    n_obs: int
    n_genes: int
    #: Whether the values that were fitted are `"counts"`, `"non-negative"` or `"signed"`.
    values: str
    unmixing_norms: np.ndarray
    omica_version: str
    #: What was halved to test replication: `"observations"`, or `"genes"` where those were too few.
    halved: str | None = None
    #: The correlations of the sources, and what was taken off each signature to give it mean zero.
    overlap: np.ndarray | None = None
    offsets: np.ndarray | None = None
    #: Whether the sources come from programs that only raise genes.
    one_sided: bool = False
    #: How the batches were moved, in the space of the sources, and which groupings went with them.
    alignment: Alignment | None = None
    confounding: str = ""
    #: Tells this fit's sources from another's, after two AnnData were joined.
    fit_id: int = 0
    #: Every gene as it was at the fit, so that dropping some does not change the scores of the others.
    all_genes: GeneTable | None = None
    #: For a MuData, a row for each modality, in the order in which `all_genes` holds their features.
    modalities: pd.DataFrame | None = None
    variance_by_modality: np.ndarray | None = None
    projected: bool = False
    projection: Projection | None = None
    #: How modules are cut unless a call says otherwise.
    module_method: str = "z"
    module_threshold: float | None = None
    labels: dict[str, str] | None = None
    correlations: pd.DataFrame | None = None
    enrichment: pd.DataFrame | None = None
    differential: pd.DataFrame | None = None
    survival: pd.DataFrame | None = None
    #: For each table, the arguments that made it.
    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: For each table that rests on the observations, a digest of what it was computed from.
    inputs: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def centred_signatures(self) -> bool:
        return self.params.independent == "var" and not self.one_sided


_NESTED = {
    "params": Params,
    "preparation": Preparation,
    "all_genes": GeneTable,
    "projection": Projection,
    "alignment": Alignment,
}


def _typed(kind: type[Typed], entries: Mapping[str, Any]) -> Typed:
    def value_of(name: str) -> Any:
        value = entries[name]
        if kind is Record and name in _NESTED:
            return _typed(_NESTED[name], value)
        if kind is Record and name == "components":
            return long_frame(value).set_axis(pd.Index(list(map(str, value.index))))
        # Files give numbers back as NumPy's.
        return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value

    return kind(**{part.name: value_of(part.name) for part in fields(kind) if part.name in entries})  # type: ignore[arg-type]


def check_version(entry: Mapping[str, Any], key: str) -> None:
    if (version := entry["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"uns[{key!r}] has format version {version}, but this omica reads up to {FORMAT_VERSION}. "
            "Upgrade omica."
        )


def _from_version_1(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 fitted the values as they were given."""
    return {
        **entry,
        "params": {**entry["params"], "values": "log", "use_raw": False},
        "preparation": {"kind": "log", "declared": True},
    }


def read_record(entry: Mapping[str, Any], key: str) -> Record:
    check_version(entry, key)
    try:
        return _typed(Record, _from_version_1(entry) if entry["format_version"] == 1 else entry)
    except (TypeError, KeyError) as error:
        raise ValueError(
            f"uns[{key!r}] is not a whole ICA result, as after joining two fits. Run omica.tl.ica again."
        ) from error
