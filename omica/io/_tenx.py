"""What 10x's pipelines write: Cell Ranger, Space Ranger and Xenium, and the same files as GEO holds them."""

from __future__ import annotations

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mminfo, mmread

from .._assay.own import of_one_type
from .._checks import check_memory
from .._files.damage import check_hdf5, decoding
from .._files.gene_names import ORIGINAL_NAME
from .._files.hdf5 import stored_bytes
from .._log import logger, warn
from ._tenx_files import MTX, Companions, MatrixFile, best_matrices, files_in, find_samples
from ._tenx_tissue import SECTION, with_tissue

_LESS_MEMORY = "Convert it to h5ad on a larger machine. That can be streamed."
#: The bytes that reading takes for each stored value: as parsed, and as kept.
_BYTES_PER_VALUE = 32


def read_tenx(path: Path) -> ad.AnnData:
    """A folder, an `.h5`, or a matrix file with its companions beside it."""
    samples = {name: _read_sample(matrix) for name, matrix in find_samples(path).items()}
    if len(samples) > 1:
        return _finished(_joined_samples(samples))
    return _finished(samples.popitem()[1])


def _read_sample(matrix: MatrixFile) -> ad.AnnData:
    path = matrix.path
    logger.info("Reading %s.", Path(path.parent.name, path.name))
    if path.is_dir():
        adata = _read_mtx_folder(matrix)
    elif MTX in path.name:
        adata = _read_mtx(path)
    else:
        adata = _read_h5(path)
    beside = Companions(matrix)
    _add_libraries(adata, beside)
    adata = with_tissue(adata, matrix, beside)
    if matrix.is_raw and "spatial" not in adata.obsm:
        warn(
            f"{path.name} has every barcode, also those of empty droplets or off the tissue. "
            "Use the filtered matrix, unless you go on to choose the cells yourself."
        )
    return adata


def _read_h5(path: Path) -> ad.AnnData:
    import scanpy as sc

    check_hdf5(path)
    with h5py.File(path) as file:
        groups = [name for name, part in file.items() if isinstance(part, h5py.Group)]
        matrices = [name for name in groups if "barcodes" in file[name] and "indptr" in file[name]]
        if not matrices:
            raise ValueError(
                f"{path.name} is an HDF5 file, but neither an AnnData nor a 10x matrix. "
                "Of 10x's files, name the one that ends in matrix.h5."
            )
        check_memory(2 * stored_bytes(file), f"Reading {path.name}", _LESS_MEMORY)
    with decoding(path.name):
        if "matrix" in matrices:
            return sc.read_10x_h5(path, gex_only=False)
        genomes = {genome: sc.read_10x_h5(path, genome=genome) for genome in matrices}
    return _joined_genomes(genomes)


def _read_mtx_folder(matrix: MatrixFile) -> ad.AnnData:
    folder = matrix.path
    inside = list(best_matrices(folder).values())
    if len(inside) > 1:
        raise ValueError(f"The folder {folder.name} holds several samples. Name that folder itself.")
    if inside:
        return _read_mtx(inside[0].path)
    if not matrix.genome_files:
        raise ValueError(f"The folder {folder.name} has no {MTX}. Put that file there.")
    return _joined_genomes({file.parent.name: _read_mtx(file) for file in matrix.genome_files})


def _read_names(matrix: Path, count: int, *names: str) -> pd.DataFrame:
    """From the file with the matrix's own prefix, or else the only one of its kind, which samples share."""
    prefix = matrix.name.rpartition(MTX)[0]
    files = files_in(matrix.parent, *(f"*{name}*" for name in names))
    own = [file for file in files if file.name.startswith(tuple(prefix + name for name in names))]
    if not own and len(files) != 1:
        raise ValueError(f"{matrix.name} needs {prefix}{names[0]} beside it. Put that file there.")
    file = (own or files)[0]
    with decoding(file.name):
        table = pd.read_csv(file, sep="\t", header=None, dtype=str, keep_default_na=False)
    if len(table) != count:
        raise ValueError(
            f"{file.name} has {len(table):,} lines, but {matrix.name} needs {count:,}. It must be this "
            "matrix's own list, whole and without a header, and the matrix must be features × barcodes."
        )
    return table


def _read_mtx(path: Path) -> ad.AnnData:
    with decoding(path.name):
        n_features, n_barcodes, n_values = mminfo(path)[:3]
    check_memory(_BYTES_PER_VALUE * n_values, f"Reading {path.name}", _LESS_MEMORY)
    cells = _read_names(path, n_barcodes, "barcodes.tsv")
    features = _read_names(path, n_features, "features.tsv", "genes.tsv", "peaks.bed")
    with decoding(path.name):
        counts = sparse.csr_matrix(mmread(path).T, dtype=np.float32)
    if features.shape[1] == 3 and features[2].str.isdecimal().all():
        peaks = features[0] + ":" + features[1] + "-" + features[2]
        features = pd.DataFrame({0: peaks, 1: peaks, 2: "Peaks"})
    var = pd.DataFrame({"gene_ids": features[0].to_numpy()}, features.iloc[:, :2].iloc[:, -1].to_numpy())
    if 2 in features:
        var["feature_types"] = features[2].to_numpy()
    return ad.AnnData(counts, obs=pd.DataFrame(index=cells[0].to_numpy()), var=var)


def _joined_genomes(genomes: dict[str, ad.AnnData]) -> ad.AnnData:
    """Before its version 3, Cell Ranger wrote a matrix for each genome, and later ones write them as one."""
    if len(genomes) == 1:
        return genomes.popitem()[1]
    joined = ad.concat(genomes, axis="var", join="outer", label="genome")
    logger.info("Joined the genes of %s. var['genome'] tells them apart.", " and ".join(genomes))
    if any(adata.n_obs < joined.n_obs for adata in genomes.values()):
        logger.info("A cell that one genome does not list has zeros for that genome's genes.")
    return joined


def _add_libraries(adata: ad.AnnData, beside: Companions) -> None:
    """`aggr` ends each barcode in the number of its sample's row in aggregation.csv."""
    files = beside.own(r"aggregation\.csv")
    if beside.folder.name == "count":
        files += files_in(beside.folder.parent, "aggregation.csv")
    ending = r"-(\d+)$" if files else r"^[ACGT]+-(\d+)$"
    numbers = pd.to_numeric(adata.obs_names.str.extract(ending, expand=False))
    if numbers.isna().any() or numbers.nunique() < 2:
        return
    if not files:
        adata.obs["sample"] = pd.Categorical(numbers).rename_categories(str)
        return
    with decoding(files[0].name):
        sheet = pd.read_csv(files[0], dtype=str, keep_default_na=False)
    names = sheet.filter(["sample_id", "library_id"])
    if names.empty or numbers.max() > len(names):
        raise ValueError(
            f"The barcodes are of {numbers.max()} samples, but {files[0].name} gives no sample_id or "
            "library_id for some. Use the file that aggr wrote, or move this one away."
        )
    adata.obs["sample"] = pd.Categorical(names.iloc[numbers - 1, 0])
    logger.info("obs['sample'] has the names from %s.", files[0].name)


def _sections(name: str, adata: ad.AnnData) -> dict[str, dict]:
    """Fills `obs["sample"]`, and gives the entry of `uns["spatial"]` for each of its values."""
    images = adata.uns.get("spatial", {})
    if "sample" not in adata.obs:
        adata.obs["sample"] = name
        return {name: images.get(SECTION, {})}
    libraries = adata.obs["sample"].cat.categories
    adata.obs["sample"] = name + "_" + adata.obs["sample"].astype(str)
    return {f"{name}_{library}": images.get(library, {}) for library in libraries}


def _joined_samples(samples: dict[str, ad.AnnData]) -> ad.AnnData:
    """On the features that all samples have."""
    unplaced = [name for name, adata in samples.items() if "spatial" not in adata.obsm]
    if 0 < len(unplaced) < len(samples):
        warn(f"There are no positions for {', '.join(unplaced)}, so the maps leave that out.")
        for name in unplaced:
            samples[name].obsm["spatial"] = np.full((samples[name].n_obs, 2), np.nan)
    sections: dict[str, dict] = {}
    for name, adata in samples.items():
        sections |= _sections(name, adata)
        adata.var["name"] = adata.var_names
        adata.var_names = pd.Index(adata.var["gene_ids"].to_numpy())
        adata.var_names_make_unique()
    joined = ad.concat(samples, index_unique="_", merge="first")
    if not joined.n_vars:
        raise ValueError(f"{', '.join(samples)} have no feature in common. Name one sample's matrix.")
    joined.var_names = pd.Index(joined.var.pop("name").to_numpy())
    joined.obs["sample"] = pd.Categorical(joined.obs["sample"], list(sections))
    if "spatial" in joined.obsm:
        joined.uns["spatial"] = sections
    logger.info(
        "Joined %d samples on %d features. obs['sample'] tells them apart.", len(samples), joined.n_vars
    )
    return joined


def _finished(adata: ad.AnnData) -> ad.AnnData:
    """With one type of features. 10x names genes by their symbols, some of which repeat."""
    own, left_out = of_one_type(adata.var)
    if not own.all():
        logger.info("%s", left_out)
        adata = adata[:, own].copy()
    if not adata.var_names.is_unique:
        adata.var[ORIGINAL_NAME] = pd.Categorical(adata.var_names)
        adata.var_names_make_unique()
    return adata
