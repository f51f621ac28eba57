"""Planted data, and checks that share no code with omica."""

import hashlib
from collections.abc import Mapping

import anndata as ad
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata.abc import CSCDataset, CSRDataset
from anndata.experimental import read_elem_lazy, read_lazy
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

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


def blocks(values, chunks, storage):
    return da.from_array(values, chunks).map_blocks(storage, meta=storage(values[:0, :0]))


def saved(folder, values, suffix, **slots):
    adata, path = ad.AnnData(values, **slots), folder / f"data.{suffix}"
    # Turning text into categories would make the stored annotations differ from those in memory.
    getattr(adata, f"write_{suffix}")(path, convert_strings_to_categoricals=False)
    return path


def uneven(length, shares):
    """Chunk sizes for an axis of any length. The first has one element, and a share of 0 gives none."""
    first = min(length, 1)
    cuts = np.cumsum([0, *shares]) * (length - first) // sum(shares)
    return (first, *map(int, np.diff(cuts)))


def _in_blocks(by_rows, by_columns):
    def opener(_, values, form, **slots):
        rows = uneven(values.shape[0], (0, 250, 37, 412, 0, 200)) if by_rows else -1
        columns = uneven(values.shape[1], (59, 0, 1, 89)) if by_columns else -1
        return ad.AnnData(blocks(values, (rows, columns), form), **slots)

    return opener


def _from_zarr(read):
    def opener(folder, values, form, **slots):
        stored = zarr.open_group(saved(folder, form(values), "zarr"), mode="r")["X"]
        return ad.AnnData(read(stored), **slots)

    return opener


#: Each takes a folder for its files, dense values, a function from STORAGE, and `obs=` or `var=`.
OPENERS = {
    "memory": lambda _, x, form, **slots: ad.AnnData(form(x.copy()), **slots),
    "backed": lambda folder, x, form, **slots: ad.read_h5ad(saved(folder, form(x), "h5ad", **slots), "r"),
    "zarr": _from_zarr(lambda x: x if isinstance(x, zarr.Array) else ad.io.sparse_dataset(x)),
    "read_lazy": lambda folder, x, form, **slots: read_lazy(saved(folder, form(x), "zarr", **slots)),
    "read_elem_lazy": _from_zarr(read_elem_lazy),
    "rows": _in_blocks(by_rows=True, by_columns=False),
    "columns": _in_blocks(by_rows=False, by_columns=True),
    "grid": _in_blocks(by_rows=True, by_columns=True),
}


def _lazy_identity(value):
    """What names an array that is not in memory, or None. A backed X is a new object at every access."""
    if isinstance(value, da.Array):
        return value.name
    if isinstance(value, CSRDataset | CSCDataset):
        value = value.group
    if isinstance(value, h5py.Dataset | h5py.Group):
        return value.file.filename, value.name
    if isinstance(value, zarr.Array | zarr.Group):
        return str(value.store_path)
    return None


def _fingerprint(value):
    """Plain values that are equal when the contents are. Bytes and reprs let NaN equal itself."""
    if (identity := _lazy_identity(value)) is not None:
        return "lazy", identity
    if hasattr(value, "to_memory"):
        return "lazy table", id(value), list(value.columns)
    if isinstance(value, pd.DataFrame):
        return _fingerprint(value.index), [(name, _fingerprint(column)) for name, column in value.items()]
    if isinstance(value, pd.Series):
        return _fingerprint(value.index), _fingerprint(value.array)
    if isinstance(value, pd.Categorical):
        return _fingerprint(value.categories), _fingerprint(value.codes), value.ordered
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return str(value.dtype), _fingerprint(np.asarray(value))
    if isinstance(value, Mapping):
        return {name: _fingerprint(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_fingerprint(entry) for entry in value]
    if sparse.issparse(value):
        # SciPy sorts indices in place as it works, which changes no value.
        rows = value.tocsr(copy=True)
        rows.sum_duplicates()
        return value.format, value.shape, _fingerprint([rows.data, rows.indices, rows.indptr])
    if isinstance(value, np.ma.MaskedArray):
        return _fingerprint([value.data, np.ma.getmaskarray(value)])
    if isinstance(value, np.ndarray):
        content = repr(_fingerprint(value.tolist())).encode() if value.dtype.hasobject else value.tobytes()
        return str(value.dtype), value.shape, hashlib.sha256(content).hexdigest()
    return repr(value)


def snapshot(adata):
    """What must stay the same when a call fails. Arrays on disk or in Dask are named, and never read."""
    names = ("X", "obs", "var", "layers", "obsm", "varm", "obsp", "varp", "uns")
    slots = {name: getattr(adata, name) for name in names}
    if adata.raw is not None:
        slots["raw"] = {name: getattr(adata.raw, name) for name in ("X", "var", "varm")}
    return _fingerprint(slots)


def best_auroc(group, sources, either_sign=False):
    """Of the component that tells the group from the rest best."""
    group, ranks = np.asarray(group, bool), rankdata(sources, axis=0)
    aurocs = (ranks[group].mean(axis=0) - (group.sum() + 1) / 2) / (~group).sum()
    return np.maximum(aurocs, (1 - aurocs) * either_sign).max()
