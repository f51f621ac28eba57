"""What 10x's pipelines write: Cell Ranger, Space Ranger and Xenium, and the same files as GEO holds them."""

from __future__ import annotations

import glob
import json
import re
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mminfo, mmread

from .._assay.declared import own_features
from .._checks import check_memory
from .._files.gene_names import ORIGINAL_NAME
from .._files.hdf5 import stored_bytes
from .._log import logger

#: Where a pipeline's folder keeps its matrix, as a folder or with `.h5`. The filtered ones come first.
_MATRICES = (
    "filtered_feature_bc_matrix",
    "sample_filtered_feature_bc_matrix",
    "count/sample_filtered_feature_bc_matrix",
    "filtered_peak_bc_matrix",
    "cell_feature_matrix",
    "filtered_gene_bc_matrices/*",
    "raw_feature_bc_matrix",
)
_MATRIX = "matrix.mtx"
#: Of Visium HD's sizes of bins, this one holds about a cell.
_BINS = "binned_outputs/square_008um"
#: The name of a lone section in `uns["spatial"]`.
_SECTION = "section"
_LESS_MEMORY = "Convert it to h5ad on a larger machine. That can be streamed."
#: The bytes that reading takes for each stored value: as parsed, and as kept.
_BYTES_PER_VALUE = 32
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
    samples = {_prefix(path): _matrix_file(path)} if path.is_file() else _samples_in(path)
    return _finished(_joined(samples))


def _prefix(matrix: Path) -> str:
    """What GEO puts before the names of a sample's files."""
    return re.sub(rf"({_MATRIX}|(filtered_|raw_|cell_)?(feature|peak)_(bc_)?matrix).*", "", matrix.name)


def _samples_in(folder: Path) -> dict[str, ad.AnnData]:
    for inner in ("outs", _BINS):
        if (folder / inner).is_dir():
            folder = folder / inner
    if multiplexed := _files(folder, "per_sample_outs/*"):
        return {sample.name: _joined(_samples_in(sample)) for sample in multiplexed if sample.is_dir()}
    found = _files(folder, *(name + suffix for name in _MATRICES for suffix in (".h5", "")))
    if found and found[0].is_dir():
        files = _files(found[0], f"*{_MATRIX}*")
    else:
        files = found[:1] or _files(folder, f"*{_MATRIX}*") or _files(folder, "*_matrix.h5")
    if not files:
        raise NoMatrix(
            f"The folder {folder.name} holds no 10x matrix and is no zarr store. Name the folder that has "
            f"{_MATRIX}, a pipeline's outs, or a file."
        )
    samples: dict[str, ad.AnnData] = {}
    # Sorted by name, a sample's filtered matrix comes before its raw one.
    for file in files:
        prefix = _prefix(file) if len(files) > 1 or not found else ""
        if prefix not in samples:
            samples[prefix] = _matrix_file(file)
            _add_positions(samples[prefix], folder, prefix)
    return samples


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

        with h5py.File(path) as file:
            check_memory(2 * stored_bytes(file), f"Reading {path.name}", _LESS_MEMORY)
        return sc.read_10x_h5(path, gex_only=False)
    check_memory(_BYTES_PER_VALUE * mminfo(path)[2], f"Reading {path.name}", _LESS_MEMORY)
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


def _joined(samples: dict[str, ad.AnnData]) -> ad.AnnData:
    """On the features that all samples have."""
    if len(samples) == 1:
        return next(iter(samples.values()))
    samples = {name.rstrip("_.-"): adata for name, adata in samples.items()}
    images = {
        name: adata.uns["spatial"][_SECTION] for name, adata in samples.items() if "spatial" in adata.uns
    }
    for adata in samples.values():
        adata.var["name"] = adata.var_names
        adata.var_names = pd.Index(adata.var["gene_ids"].to_numpy())
    joined = ad.concat(samples, label="sample", index_unique="_", merge="first")
    joined.var_names = pd.Index(joined.var.pop("name").to_numpy())
    if images:
        joined.uns["spatial"] = images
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


def _read_spots(file: Path) -> pd.DataFrame:
    if file.suffix != ".parquet":
        return pd.read_csv(file, names=_SPOT_COLUMNS, dtype=str)
    try:
        return pd.read_parquet(file)
    except ImportError:
        raise NoMatrix(f"The positions are in {file.name}. To read that, install pyarrow.") from None


def _add_positions(adata: ad.AnnData, folder: Path, prefix: str) -> None:
    """Those of Space Ranger with its image, or of Xenium, where squidpy keeps them."""
    from PIL import Image

    def named(*patterns: str) -> list[Path]:
        places = (f"{place}{glob.escape(prefix)}" for place in ("spatial/", ""))
        return _files(folder, *(place + pattern for place in places for pattern in patterns))

    if files := named("tissue_positions*.csv*", "tissue_positions.parquet"):
        spots = _read_spots(files[0]).set_index("barcode").reindex(adata.obs_names)
        adata.obsm["spatial"] = spots[["pxl_col_in_fullres", "pxl_row_in_fullres"]].to_numpy(float)
    elif files := named("cells.csv*"):
        cells = pd.read_csv(files[0], dtype=str)
        if "x_centroid" in cells:
            cells = cells.set_index("cell_id").reindex(adata.obs_names)
            adata.obsm["spatial"] = cells[["x_centroid", "y_centroid"]].to_numpy(float)
    scales, images = named("scalefactors_json.json"), named("tissue_lowres_image.png")
    if scales and images:
        with Image.open(images[0]) as pixels:
            entry = {"images": {"lowres": np.asarray(pixels.convert("RGB"))}}
        adata.uns["spatial"] = {_SECTION: entry | {"scalefactors": json.loads(scales[0].read_bytes())}}
