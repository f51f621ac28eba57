"""What sets the thresholds of the verdicts. Rewrites their tables in docs/trust.md."""

import functools
import itertools
from unittest import mock

import numpy as np
import pandas as pd
from common import QUICK, closest, each, from_tests, halves, ours, publish, raw, share, table

import omica
from omica._fit.noise import MARGIN, NoiseTest
from omica._names import REPLICATES, STABLE, STABLE_PROGRAM

SIMULATIONS = from_tests("simulations")
NULLS = [*SIMULATIONS.UNEQUAL_NULLS.values(), *((make, {}) for make in SIMULATIONS.PLAIN_NULLS.values())]
DATASETS = ["skcm"] if QUICK else ["kang_ifnb", "pbmc3k", "mixology", "skcm", "bladder"]


def above_noise(data, margin, **options):
    """The sources that pass the noise test, and are neither depth nor an outlier."""
    with mock.patch("omica._fit.evidence.NoiseTest", functools.partial(NoiseTest, margin=margin)):
        # One run is enough, since the noise test looks at neither stability nor replication.
        fit = ours(data, n_runs=1, n_jobs=1, **options)
    passed = ~omica.get.components(fit)["verdict"].isin(["noise", "technical", "outlier"])
    return fit.obsm["X_ica"][:, passed.to_numpy()]


def false_alarm(margin, make, options, seed):
    return above_noise(make(np.random.default_rng(seed)), margin, **options).size > 0


def detection(margin, changed, seed):
    values, group = SIMULATIONS.experiment(np.random.default_rng(seed), 3, changed=changed)
    sources = above_noise(values, margin)
    return sources.size > 0 and closest(group[:, None], sources)[0] > 0.9


def margins():
    null_draws, draws = (range(1), range(2)) if QUICK else (range(10), range(40))
    for margin in [0, MARGIN] if QUICK else sorted({-4, 0, 2, MARGIN, 16}):
        yield [
            f"**{margin:g}**" if margin == MARGIN else margin,
            share(each(false_alarm, [(margin, *null, seed) for null in NULLS for seed in null_draws])),
            *(share(each(detection, [(margin, changed, seed) for seed in draws])) for changed in (100, 25)),
        ]


def binned(components, statistic, edges, threshold):
    """Only the components whose verdict the threshold decides."""
    components = components[components["verdict"].isin(["reliable", "unstable"])]
    edges = sorted({*edges, threshold})
    bins = np.digitize(components[statistic], edges[1:-1])
    for at, (low, high) in enumerate(itertools.pairwise(edges)):
        start = f"**{low:g}**" if low == threshold else f"{low:g}"
        yield [f"{start} to {high:g}", share(components["found"][bins == at])]


def in_other_half():
    cases = [(raw(name), seed) for name in DATASETS for seed in range(1 if QUICK else 4)]
    return pd.concat(itertools.chain(*each(halves, cases)))


def reseeded(name):
    adata = raw(name)
    fits = [ours(adata, random_state=seed, n_jobs=1) for seed in range(2 if QUICK else 4)]
    return pd.concat(
        omica.get.components(one).assign(found=closest(one.obsm["X_ica"], other.obsm["X_ica"]) > 0.95)
        for one, other in itertools.permutations(fits, 2)
    )


if __name__ == "__main__":
    header = [
        "Margin",
        "Null fits with a source above the noise",
        "100 changed genes found",
        "25 changed genes found",
    ]
    publish("trust.md", "margin", table(header, margins()))
    rows = binned(in_other_half(), "replication", [0, 0.2, 0.5, 0.7, 1], REPLICATES)
    publish("trust.md", "replicates", table(["Replication", "Found in the other half"], rows))
    components = pd.concat(each(reseeded, [(name,) for name in DATASETS]))
    rows = binned(components, "stability", [0, 0.5, 0.7, STABLE_PROGRAM, 0.97, 1], STABLE)
    publish("trust.md", "stable", table(["Stability", "Back under another seed"], rows))
