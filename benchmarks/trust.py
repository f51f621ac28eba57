"""How far the verdicts can be believed. Rewrites the rates in docs/trust.md."""

import itertools

import numpy as np
import pandas as pd
from common import (
    QUICK,
    auroc,
    closest,
    each,
    from_tests,
    halves,
    is_reliable,
    machine,
    matched,
    ours,
    publish,
    raw,
    real,
    share,
    table,
    top_sets,
)
from scipy import sparse
from sklearn.decomposition import FastICA

import omica

SIMULATIONS = from_tests("simulations")
DRAWS, SEEDS, SPLITS = (range(1), range(2), range(1)) if QUICK else (range(40), range(10), range(3))


def theirs(values, fit):
    """scikit-learn's sources and signatures, with omica's number of components, side and iterations."""
    params = fit.uns["ica"]["params"]
    across_genes, values = params["independent"] == "var", np.asarray(values, float)
    values = (values - values.mean(axis=0)).T if across_genes else values
    model = FastICA(int(params["n_comps"]), max_iter=1000, random_state=0)
    found = model.fit_transform(values), model.mixing_
    return found[::-1] if across_genes else found


def counts(fit):
    return ", ".join(
        f"{n} {verdict}" for verdict, n in omica.get.components(fit)["verdict"].value_counts().items() if n
    )


def mixed(sources, n_genes, rng):
    return sources @ rng.standard_normal((sources.shape[1], n_genes)) + rng.standard_normal(
        (len(sources), n_genes)
    )


def planted():
    rng = np.random.default_rng(0)

    def lowest_r(truth, rows=slice(None)):
        return lambda found: f"r ≥ {matched(truth[rows], found[rows]).min():.3f}"

    def row(name, values, figure, k=None, signatures=False):
        fit = ours(values, k)
        found, good = fit.varm["ICs"] if signatures else fit.obsm["X_ica"], is_reliable(fit)
        of_reliable = figure(found[:, good]) if good.any() else "none"
        return [name, counts(fit), of_reliable, figure(found), figure(theirs(values, fit)[signatures])]

    for shape in [(1000, 500), (300, 3000)]:
        adata = omica.datasets.three_processes(*shape)
        truth = adata.obs.iloc[:, :3].to_numpy()
        yield row("three processes, {:,} × {:,}".format(*shape), adata.X, lowest_r(truth))
    five = rng.laplace(size=(800, 5))
    values = mixed(five, 200, rng)
    for k in (6, 10):
        yield row(f"5 Laplace sources, `n_comps={k}`", values, lowest_r(five), k)
    values[0] *= 300
    yield row("5 sources, one sample 300 times too large", values, lowest_r(five, slice(1, None)))
    six = np.c_[rng.laplace(size=(1000, 3)), rng.normal(size=(1000, 3))]
    yield row("3 Laplace and 3 Gaussian sources", mixed(six, 200, rng), lowest_r(six[:, :3]))

    values, rare = mixed(rng.laplace(size=(3000, 5)), 500, rng), np.arange(3000) < 30
    values[:30, :25] += 4
    yield row(
        "1% of 3,000 cells shifted in 25 genes",
        values,
        lambda found: f"AUROC {auroc(rare, found, either_sign=True).max():.3f}",
    )
    programs = rng.laplace(size=(20_000, 5))
    values = (
        rng.standard_normal((40, 5)) @ programs.T
        + rng.normal(8, 2, 20_000)
        + rng.normal(0, 0.5, (40, 20_000))
    )
    yield row("40 samples × 20,000 genes (signatures)", values, lowest_r(programs), signatures=True)


def loading_only(rng):
    """Intensities of samples that differ only in how much was loaded."""
    return rng.lognormal(12, 1.5, 300) * rng.lognormal(0, 0.5, (24, 1)) * rng.lognormal(0, 0.15, (24, 300))


def any_reliable(make, options, seed):
    return is_reliable(ours(make(np.random.default_rng(seed)), n_jobs=1, **options)).any()


def nulls():
    unequal = SIMULATIONS.UNEQUAL_NULLS | {
        "intensities that differ only in loading, 24 × 300": (loading_only, {})
    }
    for name, (make, options) in unequal.items():
        yield [
            name,
            "defaults" if not options else "as stated",
            share(each(any_reliable, [(make, options, seed) for seed in DRAWS])),
        ]
    cells = real("pbmc3k").X
    settings = [{"k": k, "scale": scale} for k in (None, 1, 3, 10, 20) for scale in (False, True)]
    plain = {name: (make, 10) for name, make in SIMULATIONS.PLAIN_NULLS.items()}
    # Fewer draws for each setting, because these fits are by far the largest.
    plain["`pbmc3k` with each gene shuffled"] = (
        lambda rng: sparse.csr_array(rng.permuted(cells.toarray(), axis=0)),
        4,
    )
    for name, (make, draws) in plain.items():
        cases = [
            (make, options, seed) for seed, options in enumerate(settings[:1] if QUICK else settings * draws)
        ]
        yield [name, "ten settings", share(each(any_reliable, cases))]


def vouched_for(fit, group):
    """Whether the component that tells the group apart best is reliable, and the best reliable AUROC."""
    areas = auroc(group, fit.obsm["X_ica"], either_sign=True)
    best = areas[is_reliable(fit)].max(initial=0.5)
    return best == areas.max(), best


def small_experiment(per_group, seed):
    values, group = SIMULATIONS.experiment(np.random.default_rng(seed), per_group)
    return vouched_for(ours(values, n_jobs=1), group)


def contrasts_of(adata, groups, seed):
    fit = ours(adata, random_state=seed, n_jobs=1)
    return [vouched_for(fit, group) for group in groups]


def contrasts():
    def row(name, results):
        reliable, areas = np.reshape(results, (-1, 2)).T
        return [name, share(reliable), f"{areas.min():.3f}"]

    for n in (3, 6):
        results = each(small_experiment, [(n, seed) for seed in DRAWS])
        yield row(f"{n} against {n} samples, 100 of 12,000 genes changed fourfold", results)
    myeloid = ["CD14+ Monocyte", "Dendritic"]
    for name, adata, column, groups in [
        ("dexamethasone in `airway`", raw("airway"), "dex", [["treated"]]),
        ("sex in `skcm`", raw("skcm"), "sex", [["MALE"]]),
        ("myeloid cells in the demo", omica.datasets.pbmc68k_reduced(), "bulk_labels", [myeloid]),
        ("stimulation in `kang_ifnb`", real("kang_ifnb", subset=False), "condition", [["STIM"]]),
        (
            "each of five lines in `mixology`",
            raw("mixology"),
            "cell_line",
            [["A549"], ["H838"], ["H1975"], ["H2228"], ["HCC827"]],
        ),
    ]:
        masks = [adata.obs[column].isin(group).to_numpy() for group in groups]
        yield row(name, each(contrasts_of, [(adata, masks, seed) for seed in SEEDS[: 1 if QUICK else None]]))


def seeded(adata, seed):
    fit = ours(adata, random_state=seed, n_jobs=1)
    return fit.obsm["X_ica"], is_reliable(fit)


def comes_back():
    cases = {
        f"`{name}`": real(name, subset=False)
        for name in ("skcm", "bladder", "kang_ifnb", "pbmc3k")[: 1 if QUICK else None]
    }
    if not QUICK:
        cases |= {f"`{name}`, raw counts": raw(name) for name in ("kang_ifnb", "pbmc3k")}
    for name, adata in cases.items():
        fits = each(seeded, [(adata, seed) for seed in SEEDS[:4]])
        back = [closest(a, b)[good] > 0.95 for (a, good), (b, _) in itertools.permutations(fits, 2)]
        parts = list(itertools.chain(*each(halves, [(adata, seed) for seed in SPLITS])))
        every = pd.concat(parts)
        reliable = every["verdict"] == "reliable"
        yield [
            name,
            f"{min(good.sum() for _, good in fits)} of {len(fits[0][1])}",
            share(np.concatenate(back)),
            min((part["verdict"] == "reliable").sum() for part in parts),
            share(every["found"][reliable]),
            share(every["found"][~reliable]),
        ]


def hard_cases():
    for name in ("kang_ifnb", "pbmc3k")[: 1 if QUICK else None]:
        adata = real(name, subset=False)
        fit = ours(adata, scale=True)
        rare = set(adata.var_names[np.asarray((adata.X > 0).sum(axis=0)).ravel() <= 10])
        tops = list(itertools.compress(top_sets(fit, 5), is_reliable(fit)))
        # The genes are named, so that the reader can tell a real rare type from a spike.
        spikes = [f" ({', '.join(sorted(genes))})" for genes in tops if genes <= rare]
        yield [
            f"`{name}` with `scale=True`: reliable, with its top five genes each in at most ten cells",
            f"{len(spikes)} of {len(tops)}{''.join(spikes)}",
        ]
    ecoli = raw("precise_ecoli")
    fit, published = ours(ecoli, 20 if QUICK else None), ecoli.varm["M_published"]
    for label, kept in {"a component": slice(None), "a reliable component": is_reliable(fit)}.items():
        found = matched(published, fit.varm["ICs"][:, kept]) > 0.8
        yield [f"`precise_ecoli`: published iModulons that match {label}, r > 0.8", share(found)]


if __name__ == "__main__":
    for name, header, rows in [
        ("nulls", ["Data", "Arguments", "Fits with a reliable component"], nulls),
        ("contrasts", ["Contrast", "Its best component is reliable", "Lowest AUROC"], contrasts),
        (
            "back",
            [
                "Data",
                "Reliable",
                "Back under another seed",
                "Reliable in a half",
                "Found in the other half",
                "The rest, found there",
            ],
            comes_back,
        ),
        ("hard", ["Case", "omica"], hard_cases),
        ("planted", ["Data", "Verdicts", "omica, reliable", "omica, all", "scikit-learn, all"], planted),
    ]:
        publish("trust.md", name, table(header, rows()))
    publish("trust.md", "machine", machine())
