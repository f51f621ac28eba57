"""What a search for components gives: `pooled.py` makes it from a ladder, and `fixed.py` from one number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._ica.solver import Run
from .components import Components
from .noise import Strength
from .rotation import Rotation


@dataclass(frozen=True)
class Search:
    """Components, and what the search saw of each. The arrays follow the components."""

    components: Components
    #: Varying genes × components: what each is recognised by in another fit.
    patterns: np.ndarray
    strength: Strength
    #: NaN after a single run.
    persistence: np.ndarray
    #: The most that the persistence could be.
    n_rungs: int
    stability: np.ndarray
    #: The fewest components at which it was found.
    first_rung: np.ndarray
    converged: np.ndarray
    #: Whether it cannot be told from other Gaussian sources.
    gaussian: np.ndarray
    #: The run whose iterations are stored.
    traced: Run
    n_runs: int
    n_converged: int
    #: The largest number of components that was fitted.
    top: int
    #: Set if the sources are just this rotation of the scores of all observations.
    whitened: Rotation | None = None
