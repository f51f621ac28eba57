"""All that `uns` holds of a result: the model, how it was found, and the tables of later steps."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._assay.weights import went_through_scale
from .._matrix import Transform
from .._programs.build import Fit
from .._programs.genes import GeneTable
from .._programs.model import Model, Programs
from .._programs.new_batches import Moved
from .keys import storable_key

#: The tables that later steps add to a result, and the call that makes each.
TABLES = {
    "correlations": "tl.correlate",
    "enrichment": "tl.enrich",
    "differential": "tl.differential",
    "survival": "tl.survival",
    "spatial": "tl.spatial",
    "recurrence": "tl.recurrence",
}


def table_name(kind: str, test: str | None) -> str:
    """Where a table of one of the kinds in `TABLES` is stored, if it was given `key_added=test`."""
    return kind if test is None else f"{kind}_{storable_key(test)}"


def kind_of(name: str) -> str:
    return name.partition("_")[0]


@dataclass(frozen=True)
class Procedure:
    """What the fit did, where its arguments do not tell."""

    on_ladder: bool
    #: The number of components of each run.
    sizes: tuple[int, ...]
    #: What the solver was given. The seed is `None` if the fit does not depend on the user's.
    tol: float
    seed: int | None
    #: The components that come from the signal which the others leave.
    n_of_rest: int
    #: The runs on that rest.
    n_runs_of_rest: int
    #: The observations that the choices and the verdicts rest on.
    n_judged: int
    #: The plexes that the gaps showed, or 0.
    n_plexes: int
    #: The samples that stood apart, or `None` if they were not checked.
    n_apart: int | None
    #: For each modality, whether the user had scaled its features to unit variance.
    came_scaled: tuple[bool, ...]

    @classmethod
    def of(cls, fit: Fit) -> Procedure:
        runs, rest, sample = fit.found.runs, fit.found.rest, fit.found.pilot.sample
        genes, outliers = fit.model.all_genes, fit.scores.outliers
        came_scaled = []
        for number in range(len(fit.model.modalities)):
            spread = genes.std[genes.fitted & (genes.modality == number)]
            came_scaled.append(len(spread) > 0 and went_through_scale(spread))
        return cls(
            on_ladder=runs.on_ladder,
            sizes=tuple(runs.sizes.tolist()),
            tol=runs.tol,
            seed=runs.seed,
            n_of_rest=0 if rest is None else len(rest),
            n_runs_of_rest=0 if rest is None else len(rest.candidates.runs.each),
            n_judged=sample.n_obs,
            n_plexes=0 if sample.plex is None else len(np.unique(sample.plex)),
            n_apart=None if outliers is None else int(outliers.stands_apart.sum()),
            came_scaled=tuple(came_scaled),
        )


@dataclass(frozen=True)
class History:
    """How the model was found."""

    omica_version: str
    #: Tells this fit's sources from another's, after two AnnData were joined.
    fit_id: int
    #: The reason for each automatic choice.
    choices: dict[str, str]
    trace: pd.DataFrame
    n_iter: int
    n_runs_converged: int
    #: What was halved to test replication: `"observations"`, or `"genes"` where those were too few.
    halved: str | None
    #: Which groupings went with the batches, as a sentence.
    confounding: str
    #: Results of 0.3.0 and earlier lack it, and so do saved programs.
    procedure: Procedure | None = None

    @classmethod
    def of(cls, fit: Fit, confounding: str) -> History:
        runs = fit.found.runs
        traced = runs.each[-1]
        return cls(
            omica_version=__version__,
            fit_id=zlib.crc32(fit.model.all_genes.unmixing.tobytes()),
            choices=fit.found.choices,
            trace=pd.DataFrame(traced.trace),
            n_iter=traced.n_iter,
            n_runs_converged=runs.n_converged,
            halved=fit.found.halved,
            confounding=confounding,
            procedure=Procedure.of(fit),
        )

    @classmethod
    def unknown(cls, programs: Programs) -> History:
        """For a model that came without its AnnData."""
        fit_id = zlib.crc32(programs.genes.unmixing.tobytes())
        return cls(__version__, fit_id, {}, pd.DataFrame(), 0, 0, None, "")


@dataclass(frozen=True)
class Projection:
    n_shared_genes: int
    n_missing_genes: int
    #: For each modality, the base of the logarithm that was undone to convert the new data.
    from_bases: tuple[float | None, ...]
    #: The column whose batches were moved onto the reference.
    batch_key: str | None
    #: Whether those that the reference knows got the shifts of its fit, and whether the others were aligned.
    shifted_known: bool
    aligned_new: bool
    #: Whether the reference brought spectra, which `tl.usage` then keeps.
    has_spectra: bool
    #: Whether the new data was scored relative to itself.
    standardized: bool

    @classmethod
    def of(
        cls,
        model: Model,
        genes: GeneTable,
        transforms: dict[int, Transform | None],
        moved: Moved | None,
        standardized: bool,
    ) -> Projection:
        """`genes` follow the new data, and `transforms` are by the number of the modality."""
        bases: list[float | None] = [None] * len(model.modalities)
        for number, transform in transforms.items():
            bases[number] = None if transform is None else transform.from_base
        n_shared = int(genes.fitted.sum())
        return cls(
            n_shared_genes=n_shared,
            n_missing_genes=max(model.n_genes - n_shared, 0),
            from_bases=tuple(bases),
            batch_key=None if moved is None else moved.column,
            shifted_known=moved is not None and moved.known,
            aligned_new=moved is not None and moved.aligned,
            has_spectra=genes.spectra is not None,
            standardized=standardized,
        )


@dataclass(frozen=True)
class Record:
    model: Model
    history: History
    #: Set where the sources come from `tl.project`.
    projection: Projection | None = None
    #: Those that were made, by their `table_name`.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: For each table, the arguments that made it.
    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: For each table that rests on the observations, a digest of what it was computed from.
    inputs: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: What `var` holds in an AnnData. mudata replaces those columns by the ones of the modalities' own fits.
    feature_columns: dict[str, np.ndarray] | None = None
