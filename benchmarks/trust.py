"""False verdicts on data without programs, and what the noise margin buys. Writes quality.md."""

from unittest import mock

import numpy as np
from common import QUICK, closest, each, from_tests, ours, publish, share, table

import omica
from omica._fit.noise import MARGIN

SIMULATIONS = from_tests("simulations")
NULLS = {
    **SIMULATIONS.UNEQUAL_NULLS,
    **{name: (make, {}) for name, make in SIMULATIONS.PLAIN_NULLS.items()},
    **SIMULATIONS.TIED_NULLS,
}
#: The tests use the seeds from 0 on.
SEEDS = range(100, 101 if QUICK else 110)


def vouched_for(make, options, seed):
    fit = ours(make(np.random.default_rng(seed)), n_jobs=1, **options)
    return omica.get.components(fit)["verdict"].isin(["reliable", "rare"]).any()


def nulls():
    hits = {name: each(vouched_for, [(*null, seed) for seed in SEEDS]) for name, null in NULLS.items()}
    yield from ([name, share(own)] for name, own in hits.items())
    yield ["**all**", share(np.concatenate(list(hits.values())))]


def above_noise(margin, changed, seed):
    """Whether a source passes the noise test, and whether one that does follows the groups."""
    values, group = SIMULATIONS.experiment(np.random.default_rng(seed), 3, changed=changed)
    with mock.patch("omica._fit.noise.MARGIN", margin):
        fit = ours(values, 2, n_runs=1, n_jobs=1)
    passed = ~omica.get.components(fit)["verdict"].isin(["noise", "technical", "outlier"]).to_numpy()
    return passed.any(), passed.any() and closest(group[:, None], fit.obsm["X_ica"][:, passed])[0] > 0.9


def margins():
    for margin in sorted({-4, 0, MARGIN, 4}):
        none, faint = (
            np.array(each(above_noise, [(margin, changed, seed) for seed in range(4 * len(SEEDS))]))
            for changed in (0, 25)
        )
        yield [f"**{margin:g}**" if margin == MARGIN else margin, share(none[:, 0]), share(faint[:, 1])]


if __name__ == "__main__":
    publish("quality.md", "nulls", table(["Data", "Fits with a reliable or rare component"], nulls()))
    header = ["Margin", "No gene changes: a false finding", "25 genes change: found"]
    publish("quality.md", "margin", table(header, margins()))
