"""Data with nothing to find, and small experiments with one thing. Each takes a generator."""

import anndata as ad
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def unequal_noise(n, p, spread):
    return lambda rng: rng.normal(size=(n, p)) * rng.lognormal(0, spread, (n, 1))


def negative_binomial(rng, rate, dispersion):
    return rng.poisson(rate * rng.gamma(1 / dispersion, dispersion, rate.shape)).astype(np.float32)


def bulk_counts(n, p, *, dispersion_spread=0.0, depth_spread=0.0):
    def draw(rng):
        rate = rng.lognormal(4, 1.8, p) * rng.lognormal(0, depth_spread, (n, 1))
        return negative_binomial(rng, rate, 0.08 * rng.lognormal(0, dispersion_spread, (n, 1)))

    return draw


def depth_only_cells(rng, n=1000, p=1000):
    rate = rng.lognormal(-1.5, 1.5, p) * rng.lognormal(0, 0.6, (n, 1))
    return sparse.csr_matrix(rng.poisson(rate).astype(np.float32))


def logged(counts):
    return sparse.csr_matrix(counts.multiply(1e4 / counts.sum(axis=1))).log1p()


def scaled(counts):
    import scanpy as sc

    return sc.pp.scale(ad.AnnData(logged(counts).toarray()), max_value=10, copy=True)


#: Each gives a matrix or an AnnData, and the arguments of `tl.ica`.
UNEQUAL_NULLS = {
    "Gaussian noise of unequal level, 1,000 × 200": (unequal_noise(1000, 200, 0.3), {}),
    "Gaussian noise of unequal level, 40 × 2,000": (unequal_noise(40, 2000, 0.4), {}),
    "bulk counts of unequal dispersion, 6 samples": (bulk_counts(6, 5000, dispersion_spread=0.5), {}),
    "bulk counts of unequal dispersion, 30 samples": (bulk_counts(30, 3000, dispersion_spread=0.5), {}),
    "bulk counts of unequal depth, 8 samples": (bulk_counts(8, 5000, depth_spread=0.7), {}),
    "bulk counts of unequal depth, 40 samples": (bulk_counts(40, 3000, depth_spread=0.7), {}),
    "cells that differ only in depth, raw": (depth_only_cells, {}),
    "the same, normalised and logged": (lambda rng: logged(depth_only_cells(rng)), {}),
    "the same, only logged": (lambda rng: depth_only_cells(rng).log1p(), {}),
    "the same, after `sc.pp.scale`": (lambda rng: scaled(depth_only_cells(rng)), {}),
    "the same, with `scale=True`": (depth_only_cells, {"scale": True}),
}
PLAIN_NULLS = {
    "Gaussian noise, 400 × 80": lambda rng: rng.normal(size=(400, 80)),
    "genes of unequal variance, 60 × 5,000": lambda rng: (
        rng.normal(size=(60, 5000)) * rng.lognormal(0, 1, 5000)
    ),
    "heavy tails, 200 × 30": lambda rng: rng.standard_t(2, size=(200, 30)),
    "sparse logs, 600 × 300": lambda rng: sparse.csr_array(
        np.log1p(rng.poisson(rng.lognormal(-3, 1.5, 300), (600, 300)))
    ),
}


def experiment(rng, per_group, dispersion=0.08, p=12_000, changed=100):
    """Counts of two groups, in which some genes change fourfold, and each sample's group."""
    group, effect = np.arange(2 * per_group) >= per_group, np.zeros(p)
    effect[:changed] = rng.choice([-1, 1], changed) * np.log(4)
    rate = rng.lognormal(4, 1.8, p) * np.exp(np.outer(group, effect)) * rng.lognormal(0, 0.2, (len(group), 1))
    return negative_binomial(rng, rate, dispersion), group


def as_anndata(data):
    return data if isinstance(data, ad.AnnData) else ad.AnnData(data)


def proteins(rng, gaps, n=60, p=2000, k=5, share=0.3):
    """Logs with planted programs and gaps that are `"low"`, `"random"` or `"none"`; sources; signatures."""
    sources = rng.normal(size=(n, k))
    signatures = rng.normal(0, 0.6, (p, k)) * (rng.random((p, k)) < 0.08)
    values = rng.normal(25, 2, p) + sources @ signatures.T + rng.normal(0, 0.4, (n, p))
    detected = {"low": values + rng.normal(0, 0.7, (n, p)), "random": rng.random((n, p))}.get(gaps)
    if detected is not None:
        values[detected < np.quantile(detected, share)] = np.nan
    return values, sources, signatures


def few_genes(p, n=2000):
    """Independent counts, which scaling to one total ties together."""
    return lambda rng: rng.poisson(rng.lognormal(1.5, 1.2, p), (n, p)).astype(np.float32)


def smoothed_spots(rng, n=1500, p=600):
    """Each spot is the mean of itself and its six nearest neighbours."""
    positions = rng.random((n, 2))
    logs = np.log1p(rng.poisson(rng.lognormal(-0.5, 1.2, p), (n, p)))
    nearest = KDTree(positions).query(positions, 7)[1]
    return ad.AnnData(logs[nearest].mean(axis=1).astype(np.float32), obsm={"spatial": positions})


def drawn_again(rng, n=300, p=1000, times=5):
    """Each cell comes several times, each time with a random half of its counts."""
    counts = np.repeat(rng.poisson(rng.lognormal(-0.7, 1.3, p), (n, p)), times, axis=0)
    return sparse.csr_matrix(rng.binomial(counts, 0.5).astype(np.float32))


def never_normalised(n, p, level, depth_spread):
    def draw(rng):
        rate = rng.lognormal(level, 1.8, p) * rng.lognormal(0, depth_spread, (n, 1))
        return np.log1p(negative_binomial(rng, rate, 0.1))

    return draw


def depth_only_peaks(rng, binary=False, n=500, p=2000):
    counts = rng.poisson(rng.lognormal(-2.5, 1.2, p) * rng.lognormal(0, 1, (n, 1)))
    return sparse.csr_matrix(counts > 0 if binary else counts, dtype=np.float32)


def depth_only_antibodies(p, background, n=1000):
    """The background is the same at any depth."""

    def draw(rng):
        rate = rng.lognormal(2, 1.5, p) * rng.lognormal(0, 0.8, (n, 1))
        return negative_binomial(rng, rate + background * rng.lognormal(1, 0.5, p), 0.1)

    return draw


def depth_only_taxa(rng, n=120, p=400):
    return negative_binomial(rng, rng.lognormal(1, 2.2, p) * rng.lognormal(0, 1, (n, 1)), 0.5)


UNEQUAL_NULLS |= {
    "peaks that differ only in depth": (depth_only_peaks, {"values": "peaks"}),
    "the same peaks, as 0 and 1": (lambda rng: depth_only_peaks(rng, binary=True), {"values": "peaks"}),
    "40 antibodies that differ only in depth": (depth_only_antibodies(40, 0), {"values": "antibodies"}),
    "taxa that differ only in depth": (depth_only_taxa, {"values": "compositions"}),
}

#: Data whose genes or observations depend on each other, though not through any program.
TIED_NULLS = {
    **{f"independent counts of {p} genes": (few_genes(p), {}) for p in (10, 20, 30)},
    "spots that were averaged with their neighbours": (smoothed_spots, {}),
    "cells that were drawn five times over and thinned": (drawn_again, {}),
    "logs of cells that were never normalised": (never_normalised(2000, 1500, -1.5, 0.9), {}),
    "logs of a panel that were never normalised": (never_normalised(2000, 200, 0, 0.9), {}),
    "logs of bulk counts that were never normalised": (never_normalised(60, 4000, 2.5, 0.9), {}),
}


def cohort(rng, n, *, p=2000, depth_spread=0.2, dispersion_spread=0.0, group=0, fault=None):
    """Counts with five programs. The first `group` samples are treated, and the last has the `fault`."""
    signatures = rng.normal(0, 0.6, (5, p)) * (rng.random((5, p)) < 0.05)
    logs = rng.normal(4.5, 1.5, p) + rng.normal(size=(n, 5)) @ signatures
    logs[:group] += rng.normal(0, 2, p) * (rng.random(p) < 0.2)
    if fault == "noisy":
        logs[-1] += rng.normal(0, 0.6, p)
    if fault == "contaminated":
        logs[-1] = np.logaddexp(logs[-1] + np.log(0.8), rng.normal(4.5, 1.5, p) + np.log(0.2))
    if fault == "own genes":
        logs[-1, : p // 50] += np.log(16)
    if fault == "shallow":
        logs[-1] -= np.log(50)
    rate = np.exp(logs) * rng.lognormal(0, depth_spread, (n, 1))
    return negative_binomial(rng, rate, 0.08 * rng.lognormal(0, dispersion_spread, (n, 1)))
