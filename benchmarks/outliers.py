"""Which samples `get.outliers` lists: in simulations, in yeast and in the corpus. Writes quality.md."""

import anndata as ad
import numpy as np
from common import QUICK, data_file, each, from_tests, ours, publish, table
from corpus import CORPUS

import omica

SIMULATIONS = from_tests("simulations")
CLEAN = {
    "clean": {},
    "clean, of very unequal depth": {"depth_spread": 0.7},
    "clean, of unequal dispersion": {"dispersion_spread": 0.3},
    "clean, three samples treated": {"group": 3},
}
FAULTS = {
    "one sample with added noise": "noisy",
    "one with a fifth of foreign RNA": "contaminated",
    "one with a fiftieth of the depth": "shallow",
    "one with 2% of genes 16 times as high": "own genes",
}
#: The number of samples, and of draws.
SIZES = {6: 1} if QUICK else {6: 20, 12: 20, 60: 10, 500: 2}
#: The rule was settled on the seeds from 0 on, which the tests use.
FIRST_SEED = 100


def listed_rows(n, options, seed):
    fit = ours(SIMULATIONS.cohort(np.random.default_rng(seed), n, **options), n_jobs=1)
    return set(omica.get.outliers(fit).index.astype(int))


def simulated():
    kinds = CLEAN | {name: {"fault": fault} for name, fault in FAULTS.items()}
    for name, options in kinds.items():
        cells = []
        for n, draws in SIZES.items():
            lists = each(listed_rows, [(n, options, FIRST_SEED + draw) for draw in range(draws)])
            bad = {n - 1} if name in FAULTS else set()
            found = sum(len(rows & bad) for rows in lists)
            false = sum(len(rows - bad) for rows in lists)
            cells.append(f"{found} of {draws}; {false} good" if bad else f"{false} good")
        yield [name, *cells]


def listed_in(name):
    """The annotations of all samples, and whether each is listed."""
    fit = ours(ad.read_h5ad(data_file(f"{name}.h5ad")), n_jobs=1)
    return fit.obs.assign(listed=fit.obs_names.isin(omica.get.outliers(fit).index))


def real():
    names = ["yeast_snf2_48reps"] if QUICK else list(CORPUS["cohorts"])
    cohorts = dict(zip(names, each(listed_in, [(name,) for name in names]), strict=True))
    yeast = cohorts.pop("yeast_snf2_48reps")
    is_bad = yeast["quality"] == "bad"
    bad, good = yeast.loc[is_bad, "listed"], yeast.loc[~is_bad, "listed"]
    counts = [f"`{name}` {obs['listed'].sum()} of {len(obs)}" for name, obs in cohorts.items()]
    return (
        f"In `yeast_snf2_48reps`, it lists {bad.sum()} of the {len(bad)} replicates that Schurch et al. call "
        f"bad, and {good.sum()} of the {len(good)} good ones.\n"
        f"The other cohorts have no such labels. It lists, in {', '.join(counts)}."
    )


if __name__ == "__main__":
    header = ["Samples listed", *(f"{n} samples, {draws} draws" for n, draws in SIZES.items())]
    publish("quality.md", "outliers", table(header, simulated()))
    publish("quality.md", "real outliers", real())
