"""The alignment of batches, beside Harmony. Writes quality.md."""

import anndata as ad
import numpy as np
import peers
import scanpy as sc
from common import QUICK, data_file, duration, ours, publish, table, timed
from sklearn.neighbors import NearestNeighbors

from omica._fit.alignment import align
from omica._fit.space import cluster_count

#: The columns of each dataset's batches and types, and the layer of logs where `X` lacks the library sizes.
DATASETS = {
    "pbmc_3chemistries": ("batch", "cell_type_broad", "lognorm"),
    "mixology": ("batch", "cell_line", None),
    "interneurons_two_studies": ("study", "cell_type", None),
    "mesc_culture_batches": ("batch", "culture", None),
    "kang_ifnb": ("donor", "cell_type", None),
    "onek1k": ("donor", "cell_type", None),
    "starmap_mpfc": ("section", "cell_type", None),
}
N_NEIGHBOURS, N_PCS = 15, 50


def neighbours(points):
    return NearestNeighbors(n_neighbors=N_NEIGHBOURS).fit(points).kneighbors(return_distance=False)


def mixing(points, batches, types):
    """Among each type's cells, the neighbours from other batches, as a share of what chance would give."""
    found = by_chance = 0
    for own in (types == kind for kind in np.unique(types)):
        if own.sum() > N_NEIGHBOURS:
            batch = batches[own]
            found += (batch[neighbours(points[own])] != batch[:, None]).mean(axis=1).sum()
            by_chance += ((len(batch) - np.bincount(batch)[batch]) / (len(batch) - 1)).sum()
    return found / by_chance


def purity(points, types):
    """For each type, the share of its cells' neighbours that are of that type."""
    same = (types[neighbours(points)] == types[:, None]).mean(axis=1)
    return [same[types == kind].mean() for kind in np.unique(types) if (types == kind).sum() > N_NEIGHBOURS]


def scores(points, batches, types):
    if all(len(set(batches[types == kind])) == 1 for kind in np.unique(types)):
        # Each study has labels of its own, which say nothing of the cells of another.
        within = [purity(points[batches == batch], types[batches == batch]) for batch in np.unique(batches)]
        return mixing(points, batches, np.zeros_like(types)), np.concatenate(within).mean()
    return mixing(points, batches, types), np.mean(purity(points, types))


def scanpy_pca(adata, batch_key, layer):
    adata = ad.AnnData(adata.layers[layer] if layer else adata.X, adata.obs).copy()
    adata.X = adata.X.astype(np.float32)
    sc.pp.filter_genes(adata, min_cells=3)
    if layer is None:
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    if adata.n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, batch_key=batch_key, subset=True)
    sc.pp.scale(adata, max_value=10)
    return sc.pp.pca(adata.X, N_PCS)


def aligned(points, batches):
    """The step of `tl.ica` that Harmony could take the place of."""
    alignment = align(points, batches, cluster_count(len(points)))[0]
    moved = np.empty_like(points)
    for batch in np.unique(batches):
        moved[batches == batch] = alignment.known_batch(points[batches == batch], batch, None)
    return moved


def compare(name, batch_key, type_key, layer):
    """The two scores of each embedding, and the four times."""
    adata = ad.read_h5ad(data_file(f"{name}.h5ad"))
    adata = adata[adata.obs[[batch_key, type_key]].notna().all(axis=1)].copy()
    batches, types = (adata.obs[column].factorize()[0] for column in (batch_key, type_key))
    plain = ours(adata, layer=layer).obsm["X_ica"]
    fit_time, fit = timed(lambda: ours(adata, layer=layer, batch_key=batch_key), 3)
    pca_time, pca = timed(lambda: scanpy_pca(adata, batch_key, layer), 3)
    our_time, by_us = timed(lambda: aligned(pca, batches), 3)
    their_time, by_them = timed(lambda: peers.harmony(pca, batches), 3)
    embeddings = [plain, fit.obsm["X_ica"], peers.harmony(plain, batches), pca, by_us, by_them]
    times = [our_time, their_time, fit_time, pca_time + their_time]
    return [scores(points, batches, types) for points in embeddings], times


def with_mean(rows):
    return {**rows, "**mean**": np.mean(list(rows.values()), axis=0)}.items()


if __name__ == "__main__":
    quality, speed = {}, {}
    for name, design in list(DATASETS.items())[: 1 if QUICK else None]:
        quality[f"`{name}`"], speed[f"`{name}`"] = compare(name, *design)
    header = ["Mixing / types", "Sources", "With `batch_key`", "Sources, Harmony"]
    header += ["PCA", "PCA, omica's alignment", "PCA, Harmony"]
    rows = [[name, *(f"{a:.2f} / {b:.2f}" for a, b in pairs)] for name, pairs in with_mean(quality)]
    publish("quality.md", "harmony", table(header, rows))
    header = ["Time", "omica's alignment", "Harmony", "The whole `tl.ica`", "scanpy's steps and Harmony"]
    rows = [[name, *map(duration, times)] for name, times in with_mean(speed)]
    publish("quality.md", "harmony-time", table(header, rows))
