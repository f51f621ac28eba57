"""Planted data, and checks that share no code with omica."""

import anndata as ad
import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

PROCESSES = ["immune", "metabolism", "cell_cycle"]
STORAGE = {"dense": np.array, "fortran": np.asfortranarray, "csr": sparse.csr_matrix, "csc": sparse.csc_array}
#: G, g and g′ of each contrast.
CONTRASTS = {
    "logcosh": (lambda u: np.logaddexp(u, -u) - np.log(2), np.tanh, lambda u: 1 - np.tanh(u) ** 2),
    "exp": (
        lambda u: -np.exp(-(u**2) / 2),
        lambda u: u * np.exp(-(u**2) / 2),
        lambda u: (1 - u**2) * np.exp(-(u**2) / 2),
    ),
    "cube": (lambda u: u**4 / 4, lambda u: u**3, lambda u: 3 * u**2),
    "skew": (lambda u: u**3 / 3, lambda u: u**2, lambda u: 2 * u),
}


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def correlations(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return np.corrcoef(a.T, b.T)[: a.shape[1], a.shape[1] :]


def recovery(truth, found):
    """|r| of each true column with its own found column."""
    r = np.abs(correlations(truth, found))
    assert r.shape[0] <= r.shape[1]
    return r[linear_sum_assignment(r, maximize=True)]


def mixed(sources, n_genes, rng, noise=1.0):
    loadings = rng.standard_normal((sources.shape[1], n_genes))
    return sources @ loadings + noise * rng.standard_normal((len(sources), n_genes))


def planted(n=800, p=60, k=4, seed=0, noise=0.3):
    """Skewed sources of distinct strengths, so that order and sign are well defined."""
    rng = np.random.default_rng(seed)
    sources = rng.exponential(size=(n, k))
    return mixed(sources * np.linspace(2, 1, k), p, rng, noise), sources


def wide(n=40, p=3000, k=4, seed=0):
    """Few samples, heavy-tailed programs and gene baselines."""
    rng = np.random.default_rng(seed)
    programs = rng.laplace(size=(p, k))
    values = rng.standard_normal((n, k)) @ programs.T + rng.normal(8, 2, p) + rng.normal(0, 0.5, (n, p))
    return values, programs


def fit(values, *args, **kwargs):
    import omica

    return omica.tl.ica(ad.AnnData(values), *args, **kwargs, copy=True)


def textbook_change(sources, fun="logcosh"):
    """How far one symmetric fixed-point step would move the white `sources`."""
    y = np.asarray(sources, float)
    _, g, slope = CONTRASTS[fun]
    left, _, right = np.linalg.svd(g(y).T @ y / len(y) - np.diag(slope(y).mean(axis=0)))
    return (1 - np.abs(np.diag(left @ right))).max()


def snapshot(adata):
    """What must stay the same when a call fails."""
    slots = (adata.obsm, adata.varm, adata.uns, adata.layers, adata.var, adata.obs)
    return [sorted(map(str, slot.keys())) for slot in slots], repr(dict(adata.uns))
