"""How far components can be believed, beside scikit-learn's. Rewrites the figures in docs/trust.md."""

import itertools

import anndata as ad
import numpy as np
from common import machine, matched, publish, real, table
from scipy import sparse
from sklearn.decomposition import FastICA
from sklearn.metrics import roc_auc_score

import omica

SEEDS = range(5)
CELL_TYPES = ["B", "NK", "CD14+ Mono", "FCGR3A+ Mono", "DC", "Platelet"]


def ours(values, k=None, **options):
    return omica.tl.ica(
        values if isinstance(values, ad.AnnData) else ad.AnnData(values), k, copy=True, **options
    )


def theirs(values, k, seed=0, across_genes=False):
    """Sources and signatures."""
    values = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    values = (values - values.mean(axis=0)).T if across_genes else values
    model = FastICA(k, whiten_solver="svd" if len(values) < values.shape[1] else "eigh", random_state=seed)
    found = model.fit_transform(values), model.mixing_
    return found[::-1] if across_genes else found


def reliable(fit):
    return omica.get.sources(fit, "reliable").to_numpy()


def counts(fit):
    return ", ".join(
        f"{n} {verdict}" for verdict, n in omica.get.components(fit)["verdict"].value_counts().items()
    )


def best_auroc(group, sources):
    return max(roc_auc_score(group, source) for source in sources.T)


def mixed(sources, n_genes, rng):
    return sources @ rng.standard_normal((sources.shape[1], n_genes)) + rng.standard_normal(
        (len(sources), n_genes)
    )


def planted():
    rng = np.random.default_rng(0)

    def row(name, values, truth, k=None, rows=slice(None)):
        fit = ours(values, k)
        found = fit.obsm["X_ica"], theirs(values, fit.obsm["X_ica"].shape[1])[0]
        lowest = [f"{matched(truth[rows], sources[rows]).min():.3f}" for sources in found]
        return [name, f"{counts(fit)}; r ≥ {lowest[0]}", f"r ≥ {lowest[1]}"]

    for shape in [(1000, 500), (300, 3000)]:
        adata = omica.datasets.three_processes(*shape)
        yield row("three processes, {:,} × {:,}".format(*shape), adata.X, adata.obs.iloc[:, :3].to_numpy())
    five = rng.laplace(size=(800, 5))
    values = mixed(five, 200, rng)
    for k in (6, 10):
        yield row(f"5 Laplace sources, `n_comps={k}`", values, five, k)
    values[0] *= 300
    yield row("5 sources, one sample 300 times too large", values, five, rows=slice(1, None))
    six = np.c_[rng.laplace(size=(1000, 3)), rng.normal(size=(1000, 3))]
    yield row("3 Laplace and 3 Gaussian sources", mixed(six, 200, rng), six[:, :3])

    values, rare = mixed(rng.laplace(size=(3000, 5)), 500, rng), np.arange(3000) < 30
    values[:30, :25] += 4
    fit = ours(values)
    other = theirs(values, fit.obsm["X_ica"].shape[1])[0]
    aurocs = best_auroc(rare, reliable(fit)), best_auroc(rare, np.c_[other, -other])
    yield [
        "1% of 3,000 cells shifted in 25 genes",
        f"{counts(fit)}; AUROC {aurocs[0]:.3f}",
        f"AUROC {aurocs[1]:.3f}",
    ]

    programs = rng.laplace(size=(20_000, 5))
    values = (
        rng.standard_normal((40, 5)) @ programs.T
        + rng.normal(8, 2, 20_000)
        + rng.normal(0, 0.5, (40, 20_000))
    )
    fit = ours(values)
    lowest = [matched(programs, signatures).min() for signatures in (fit.varm["ICs"], theirs(values, 5)[1])]
    yield [
        "40 samples × 20,000 genes (signatures)",
        f"{counts(fit)}; r ≥ {lowest[0]:.3f}",
        f"r ≥ {lowest[1]:.3f}",
    ]


def noise():
    cells = real("pbmc3k").X.toarray()
    for name, make in {
        "Gaussian noise, 400 × 80": lambda rng: rng.normal(size=(400, 80)),
        "noise with unequal variances, 60 × 5,000": lambda rng: (
            rng.normal(size=(60, 5000)) * rng.lognormal(0, 1, 5000)
        ),
        "`pbmc3k` with each gene shuffled": lambda rng: sparse.csr_array(rng.permuted(cells, axis=0)),
    }.items():
        settings = list(itertools.product([None, 1, 3, 10, 20], [False, True], range(10)))
        fits = (
            ours(make(np.random.default_rng(at)), k, scale=scale) for at, (k, scale, _) in enumerate(settings)
        )
        hits = sum(reliable(fit).size > 0 for fit in fits)
        yield [
            name,
            f"a reliable component in {hits} of {len(settings)} fits",
            "no verdict",
        ]


def share_back(pairs, level):
    back = np.concatenate([matched(first, second) > level for first, second in pairs if first.size])
    return f"{back.mean():.1%}"


def real_data():
    for name in ("pbmc3k", "kang_ifnb", "bladder"):
        adata = real(name)
        params = ours(adata).uns["ica"]["params"]
        k, across_genes = params["n_comps"], params["independent"] == "var"
        fits = [ours(adata, k, random_state=seed) for seed in SEEDS]
        others = [theirs(adata.X, k, seed, across_genes)[0] for seed in SEEDS]
        yield [f"`{name}`", counts(fits[0]), f"given omica's k = {k} and side"]
        pairs = ((reliable(a), b.obsm["X_ica"]) for a, b in itertools.permutations(fits, 2))
        yield [
            "… back under another seed, r > 0.95",
            share_back(pairs, 0.95),
            share_back(itertools.permutations(others, 2), 0.95),
        ]
        if name == "bladder":
            continue
        groups = (
            [adata.obs["cell_type"] == kind for kind in CELL_TYPES]
            if name == "pbmc3k"
            else [adata.obs["condition"] == "STIM"]
        )
        found = [fit.obsm["X_ica"] for fit in fits], [np.c_[other, -other] for other in others]
        lowest = (
            f"{min(best_auroc(group, sources) for group in groups for sources in runs):.3f}" for runs in found
        )
        yield [f"… lowest AUROC of {'six cell types' if name == 'pbmc3k' else 'stimulated cells'}", *lowest]
        yield from halves(adata, k)

    ecoli = real("precise_ecoli")
    for k in (None, 200):
        fit = ours(ecoli, k)
        size = fit.obsm["X_ica"].shape[1]
        found = [fit.varm["ICs"], *(theirs(ecoli.X, size, 0, side)[1] for side in (False, True))]
        hits = [(matched(ecoli.varm["M_published"], signatures) > 0.8).sum() for signatures in found]
        chosen = "the default" if k is None else "given"
        yield [
            f"`precise_ecoli`, k = {size} ({chosen}): of 92 iModulons, r > 0.8",
            hits[0],
            f"{hits[1]}; transposed, {hits[2]}",
        ]


def halves(adata, k):
    pairs = {"reliable": [], "other": [], "theirs": []}
    for seed in SEEDS:
        first = np.random.default_rng(seed).permutation(adata.n_obs) % 2 == 0
        parts = [adata[first].copy(), adata[~first].copy()]
        for one, other in itertools.permutations([ours(part, k) for part in parts]):
            good = (omica.get.components(one)["verdict"] == "reliable").to_numpy()
            pairs["reliable"].append((one.varm["ICs"][:, good], other.varm["ICs"]))
            pairs["other"].append((one.varm["ICs"][:, ~good], other.varm["ICs"]))
        pairs["theirs"].append([theirs(part.X, k)[1] for part in parts])
    good, rest, others = (share_back(found, 0.8) for found in pairs.values())
    yield [
        "… signature found in the other half of the cells, r > 0.8",
        f"{good} of the reliable, {rest} of the others",
        others,
    ]


if __name__ == "__main__":
    rows = [*planted(), *noise(), *real_data()]
    publish("trust.md", "figures", table(["Data", "omica", "scikit-learn"], rows))
    publish("trust.md", "machine", machine())
