"""Fits the model of `confidence`, and shows how well it is calibrated. Writes quality.md.

Each real dataset is split in two, and each half is fitted alone, as two studies of one size would be.
The coefficients that it prints belong in omica/_fit/confidence.py.
"""

import anndata as ad
import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import QUICK, data_file, each, ours, publish, table
from corpus import correlations

import omica
from omica._fit.confidence import predictors
from omica._fit.patterns import shrunk

#: A program has come back if the other half has its shrunk signature at this correlation.
COMES_BACK = 0.4
#: Each half is then a study of three against three.
FEWEST_OBSERVATIONS = 12
SPLITS = [11] if QUICK else [11, 12]


def in_two_studies(name, split):
    """A row for each component of either half: its predictors, its confidence, and whether it came back."""
    adata = ad.read_h5ad(data_file(name))
    if adata.n_obs < FEWEST_OBSERVATIONS:
        return None
    first = np.random.default_rng(split).permutation(adata.n_obs) % 2 == 0
    fits = [ours(adata[rows].copy(), n_jobs=1, extend_signatures=False) for rows in (first, ~first)]
    shared = fits[0].var["ica_fitted"].to_numpy() & fits[1].var["ica_fitted"].to_numpy()
    r = np.abs(correlations(*(shrunk(fit.varm["ICs"][shared]) for fit in fits)))
    parts = []
    for fit, closest in zip(fits, [r.max(axis=1), r.max(axis=0)], strict=True):
        found = omica.get.components(fit)
        own = predictors(found, omica.get.settings(fit)["cells"], found["replicated_in"].iloc[0])
        parts.append(own.assign(shipped=found["confidence"].to_numpy(), back=closest > COMES_BACK, data=name))
    return pd.concat(parts)


def fitted_to(rows):
    return sm.Logit(rows["back"], rows.drop(columns=["shipped", "back", "data"])).fit(disp=False)


def without_own_dataset(rows):
    """Each component's confidence by a model that has not seen its dataset."""
    confidence = pd.Series(np.nan, rows.index)
    for name, own in rows.groupby("data"):
        model = fitted_to(rows[rows["data"] != name])
        confidence[own.index] = model.predict(own[model.params.index])
    return confidence


def by_fifth(confidence, back):
    for fifth, own in back.groupby(np.minimum(confidence // 0.2, 4)):
        yield [
            f"{fifth / 5:g} to {(fifth + 1) / 5:g}",
            len(own),
            f"{confidence[own.index].mean():.2f}",
            f"{own.mean():.2f}",
        ]


if __name__ == "__main__":
    names = sorted(path.name for path in data_file("").glob("*.h5ad"))
    cases = [(name, split) for name in names[:: 3 if QUICK else 1] for split in SPLITS]
    rows = pd.concat(each(in_two_studies, cases), ignore_index=True)
    print(f"Fitted to {rows['data'].nunique()} datasets:", fitted_to(rows).params.round(2).to_dict())
    header = ["Confidence", "Components", "Mean confidence", "Share that came back"]
    print(
        "With the coefficients that omica has now:",
        table(header, by_fifth(rows["shipped"], rows["back"])),
        sep="\n",
    )
    publish("quality.md", "calibration", table(header, by_fifth(without_own_dataset(rows), rows["back"])))
