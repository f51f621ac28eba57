"""Activities relative to controls, as compendia of many projects report them."""

from __future__ import annotations

import numpy as np
import pandas as pd


def control_means(
    values: np.ndarray, obs: pd.DataFrame, control: str | None, project: str | None
) -> np.ndarray:
    """For each observation, the mean of the controls in its project."""
    if control is None:
        raise ValueError("project= needs control=, a column of obs that is true for the controls.")
    for name in filter(None, [control, project]):
        if name not in obs:
            raise KeyError(f"{name!r} is not a column of obs. It has {list(obs.columns)}.")
    is_control = obs[control].isin([True]).to_numpy()
    if not is_control.any() or not obs[control].dropna().isin([True, False]).all():
        raise ValueError(
            f"obs[{control!r}] must be True for the controls and False for the others. "
            "Make such a column, as with adata.obs['condition'] == 'wild type'."
        )
    projects = np.zeros(len(obs)) if project is None else obs[project].to_numpy()
    means = pd.DataFrame(values[is_control]).groupby(projects[is_control]).mean()
    return means.reindex(projects).to_numpy()
