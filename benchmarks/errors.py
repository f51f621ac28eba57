"""Error rates and power of the tests, on real sources with random labels. Rewrites their table."""

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, each, ours, publish, raw, table

import omica

DRAWS = 5 if QUICK else 100
#: The effect that is planted in the first source to measure power, in its standard deviations.
EFFECT = 1.0


def slim(fit):
    """The result without its matrix, so that copies are cheap."""
    fit = fit[:, fit.var["ica_fitted"]][:, :50]
    return ad.AnnData(obs=fit.obs, var=fit.var, obsm=dict(fit.obsm), varm=dict(fit.varm), uns=dict(fit.uns))


def two_arms(fit, rng):
    donors = fit.obs["donor"].dropna().unique()
    return fit[fit.obs["donor"].notna()], lambda obs: obs["donor"].isin(
        rng.choice(donors, len(donors) // 2, False)
    )


def unequal_samples(fit, rng):
    fit = fit[rng.permutation(fit.n_obs)[:2100]].copy()
    fit.obs["sample"] = np.repeat(np.arange(12), [250] * 8 + [25] * 4).astype(str)
    fit.obs["class"] = np.where(fit.obs["cell_type"].str.contains("Mono|DC"), "myeloid", "other")
    return fit, lambda obs: obs["sample"].astype(int) >= 8


def shuffled_guides(fit, rng):
    guides = fit.obs["guide"].dropna().unique()
    return fit[fit.obs["guide"].notna()], lambda obs: obs["guide"].isin(rng.choice(guides, 4, False))


def few_donors(fit, rng):
    donors = fit.obs["donor"].dropna().unique()
    return fit[fit.obs["donor"].notna()], lambda obs: obs["donor"].isin(rng.choice(donors, 2, False))


def pairs(fit, rng):
    return fit, lambda obs: (np.arange(len(obs)) + rng.integers(2, size=len(obs) // 2).repeat(2)) % 2 == 0


def three_samples(fit, rng):
    return fit, lambda obs: rng.permutation(len(obs)) < 3


def mostly_zeros(fit, rng):
    return fit, lambda obs: (rng.permutation(len(obs)) < 0.02 * len(obs)) * rng.lognormal(0, 0.5, len(obs))


def outcomes(fit, draw, test, options, seed):
    """Whether a run without an effect has any hit, and whether a planted effect is found."""
    fit, label = draw(fit, np.random.default_rng(seed))
    fit = fit.copy()
    fit.obs["label"] = label(fit.obs)
    any_hit = (test(fit, "label", **options)["pval_adj"] <= 0.05).any()
    fit.obsm["X_ica"][:, 0] += EFFECT * fit.obs["label"].to_numpy(float)
    return any_hit, (test(fit, "label", **options).query("component == 'IC1'")["pval_adj"] <= 0.05).any()


def designs():
    cells, guides, tumours = (
        slim(ours(raw(name))) for name in ("kang_ifnb", "papalexi_eccite_crispr", "skcm")
    )
    paired = raw("skcm")[:40].copy()
    paired.obs = pd.DataFrame({"patient": (np.arange(40) // 2).astype(str)}, paired.obs_names)
    paired = slim(ours(paired, batch_key="patient"))
    by_sample = {"sample_key": "sample"}
    return [
        ("`kang_ifnb`: donors in two arms", cells, two_arms, {"sample_key": "donor"}),
        ("… without `sample_key`", cells, two_arms, {}),
        ("… two donors against the rest", cells, few_donors, {"sample_key": "donor"}),
        ("… 8 samples of 250 cells against 4 of 25", cells, unequal_samples, by_sample),
        ("… the same with `groupby`", cells, unequal_samples, by_sample | {"groupby": "class"}),
        (
            "`papalexi_eccite_crispr`: 4 guides against the rest",
            guides,
            shuffled_guides,
            {"sample_key": "guide"},
        ),
        ("`skcm`: 20 pairs, fitted with `batch_key`", paired, pairs, {}),
        ("… 3 samples against 469", tumours, three_samples, {}),
        ("… a covariate that is 98% zeros", tumours, mostly_zeros, {}),
    ]


def rates(fit, draw, test, options):
    needs_samples = test is omica.tl.differential and draw is two_arms and not options
    if needs_samples or (test is omica.tl.correlate and "groupby" in options):
        return ["refused" if needs_samples else "–", "–"]
    found = each(outcomes, [(fit, draw, test, options, seed) for seed in range(DRAWS)])
    return [f"{rate:.1%}" for rate in np.mean(found, axis=0)]


if __name__ == "__main__":
    rows = [
        [
            name,
            *rates(fit, draw, omica.tl.differential, options),
            *rates(fit, draw, omica.tl.correlate, options),
        ]
        for name, fit, draw, options in designs()
    ]
    header = ["Design", "`differential`: any hit", "power", "`correlate`: any hit", "power"]
    publish("quality.md", "errors", table(header, rows))
