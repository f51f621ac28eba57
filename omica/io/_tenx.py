"""What 10x's pipelines write: Cell Ranger, Space Ranger and Xenium, and the same files as GEO holds them."""

from __future__ import annotations

import json
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from .._assay.declared import own_features
from .._files.gene_names import ORIGINAL_NAME
from .._log import logger

#: Where a pipeline's folder keeps its matrix, as a folder or with `.h5`. The filtered ones come first.
_MATRICES = (
    "filtered_feature_bc_matrix",
    "sample_filtered_feature_bc_matrix",
    "filtered_peak_bc_matrix",
    "cell_feature_matrix",
    "filtered_gene_bc_matrices/*",
    "raw_feature_bc_matrix",
)
_MATRIX = "matrix.mtx"
#: Space Ranger's columns. Before its version 2, the file has no header.
_SPOT_COLUMNS = ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]


class NoMatrix(ValueError):
    """The folder is fine, but holds nothing that can be read."""


def _files(folder: Path, *patterns: str) -> list[Path]:
    """Without the `._` files that macOS leaves beside copies."""
    return [
        file
        for pattern in patterns
        for file in sorted(folder.glob(pattern))
        if not file.name.startswith("._")
    ]


def read_tenx(path: Path) -> ad.AnnData:
    """A folder, an `.h5`, or a matrix file with its companions beside it."""
    if path.is_file():
        return _finished(_matrix_file(path))
    folder = path / "outs" if (path / "outs").is_dir() else path
    found = _files(folder, *(name + suffix for name in _MATRICES for suffix in (".h5", "")))
    if found and found[0].is_dir():
        files = _files(found[0], f"*{_MATRIX}*")
    else:
        files = found[:1] or _files(folder, f"*{_MATRIX}*") or _files(folder, "*feature_bc_matrix.h5")
    if not files:
        raise NoMatrix(
            f"The folder {path.name} holds no 10x matrix and is no zarr store. Name the folder that has "
            f"{_MATRIX}, a pipeline's outs, or a file."
        )
    adata = _finished(_matrix_file(files[0]) if len(files) == 1 else _samples_joined(files))
    _add_spots(adata, folder / "spatial")
    for file in _files(folder, "cells.csv*")[:1]:
        cells = pd.read_csv(file, dtype={"cell_id": str}).set_index("cell_id")
        adata.obsm["spatial"] = cells[["x_centroid", "y_centroid"]].reindex(adata.obs_names).to_numpy()
    return adata


def _companion(matrix: Path, *names: str) -> pd.DataFrame:
    """The file with the matrix's own prefix, or else the only one of its kind, which all samples share."""
    prefix = matrix.name.rpartition(_MATRIX)[0]
    files = _files(matrix.parent, *(f"*{name}*" for name in names))
    own = [file for file in files if file.name.startswith(tuple(prefix + name for name in names))]
    if not own and len(files) != 1:
        raise NoMatrix(f"{matrix.name} needs {prefix}{names[0]} beside it. Put that file there.")
    return pd.read_csv((own or files)[0], sep="\t", header=None, dtype=str, keep_default_na=False)


def _matrix_file(path: Path) -> ad.AnnData:
    if _MATRIX not in path.name:
        import scanpy as sc

        return sc.read_10x_h5(path, gex_only=False)
    counts = sparse.csr_matrix(mmread(path).T, dtype=np.float32)
    cells = _companion(path, "barcodes.tsv")
    features = _companion(path, "features.tsv", "genes.tsv", "peaks.bed")
    if features.shape[1] == 3 and features[2].str.isdecimal().all():
        peaks = features[0] + ":" + features[1] + "-" + features[2]
        features = pd.DataFrame({0: peaks, 1: peaks, 2: "Peaks"})
    var = pd.DataFrame({"gene_ids": features[0].to_numpy()}, features.iloc[:, :2].iloc[:, -1].to_numpy())
    if 2 in features:
        var["feature_types"] = features[2].to_numpy()
    return ad.AnnData(counts, obs=pd.DataFrame(index=cells[0].to_numpy()), var=var)


def _samples_joined(files: list[Path]) -> ad.AnnData:
    """On the features that all samples have. Each is named by the prefix of its files."""
    samples = {}
    for file in files:
        name = file.name.removesuffix(".gz").removesuffix(_MATRIX).removesuffix("_feature_bc_matrix.h5")
        adata = _matrix_file(file)
        adata.var["name"] = adata.var_names
        adata.var_names = pd.Index(adata.var["gene_ids"].to_numpy())
        samples[name.rstrip("_.-")] = adata
    joined = ad.concat(samples, label="sample", index_unique="_", merge="first")
    joined.var_names = pd.Index(joined.var.pop("name").to_numpy())
    logger.info(
        "Joined %d samples on %d features. obs['sample'] tells them apart.", len(samples), joined.n_vars
    )
    return joined


def _finished(adata: ad.AnnData) -> ad.AnnData:
    """With one type of features. 10x names genes by their symbols, some of which repeat."""
    own, left_out = own_features(adata.var)
    if not own.all():
        logger.info("%s", left_out)
        adata = adata[:, own].copy()
    if not adata.var_names.is_unique:
        adata.var[ORIGINAL_NAME] = pd.Categorical(adata.var_names)
        adata.var_names_make_unique()
    return adata


def _add_spots(adata: ad.AnnData, folder: Path) -> None:
    """Space Ranger's positions and image, where squidpy keeps them."""
    from PIL import Image

    for file in _files(folder, "tissue_positions*.csv*")[:1]:
        spots = pd.read_csv(file, names=_SPOT_COLUMNS, index_col="barcode", dtype=str).reindex(
            adata.obs_names
        )
        adata.obsm["spatial"] = spots[["pxl_col_in_fullres", "pxl_row_in_fullres"]].to_numpy(float)
    if _files(folder, "*.parquet") and "spatial" not in adata.obsm:
        logger.warning(
            "The positions are in a parquet file, which was not read. Put them in obsm['spatial']."
        )
    scales, image = folder / "scalefactors_json.json", folder / "tissue_lowres_image.png"
    if scales.exists() and image.exists():
        with Image.open(image) as pixels:
            images = {"lowres": np.asarray(pixels.convert("RGB"))}
        adata.uns["spatial"] = {
            "section": {"images": images, "scalefactors": json.loads(scales.read_bytes())}
        }
