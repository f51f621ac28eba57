"""Folders and exports as instruments write them. The files in `cases/` are made up."""

import gzip
import json
import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import omica
from omica import io
from omica._limits import free_memory
from omica.cli import main

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    ("name", "shape", "sample", "feature"),
    [
        ("proteinGroups_plexes.txt", (12, 30), "1 plex1", "Z000"),
        ("taxa_then_age.csv", (20, 40), "S00", "d__Aa;p__Bb0;g__Cc0"),
        ("rare_taxa_last.csv", (18, 40), "S00", "k__Aa;g__Cc0"),
        ("sum_row.csv", (12, 60), "ctl_1", "Gn000"),
        ("flag_first.tsv", (12, 60), "Abundance: F1: Sample", "Z000"),
        ("filtered_cells.csv", (12, 60), "ctl_1", "Z000"),
        ("trimmed_rows.tsv", (12, 60), "ctl_1", "Z000"),
        ("with_reference.tsv", (12, 60), "ctl_1", "Z000"),
        ("combined_protein.tsv", (12, 40), "ctl_1", "Z000"),
        ("paired_profiles.tsv", (12, 20), "M0_R1.profile", "k__Aa|s__Bb000"),
        ("outs", (60, 60), "c0000-1", "Gn000"),
        ("geo", (80, 60), "c0000-1_GSM0000001_donor1", "Gn000"),
        ("geo/GSM0000001_donor1_matrix.mtx.gz", (40, 60), "c0000-1", "Gn000"),
    ],
)
def test_cases_are_read(name, shape, sample, feature):
    adata = io.read(CASES / name)
    assert (adata.shape, adata.obs_names[0], adata.var_names[0]) == (shape, sample, feature)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("raw_and_normalised.csv", "several quantities"), ("long_replicates.csv", "long form")],
)
def test_cases_are_refused_with_their_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        io.read(CASES / name)


def test_other_formats_name_the_way_in(tmp_path):
    (tmp_path / "cells.loom").touch()
    with pytest.raises(ValueError, match=r"anndata\.io\.read_loom"):
        io.read(tmp_path / "cells.loom")


def test_what_the_cases_say_beside_their_values():
    assert io.read(CASES / "outs").obsm["spatial"][1].tolist() == [703, 901]
    assert io.read(CASES / "geo").obs["sample"].value_counts().tolist() == [40, 40]
    assert io.read(CASES / "taxa_then_age.csv").obs["age"].iloc[0] == 49
    assert io.read(CASES / "combined_protein.tsv").X[0, 0] == 21090.3
    assert np.isnan(io.read(CASES / "filtered_cells.csv").X[3, 0])
    assert io.read(CASES / "counts.tsv", samples=CASES / "clinical.tsv").obs["AGE"].isna().sum() == 1
    assert list(map(len, io.read_gene_sets(CASES / "sets_nbsp.csv").values())) == [6, 6]
    with pytest.raises(ValueError, match="nested"):
        io.read_gene_sets(json.loads((CASES / "nested_sets.json").read_text()))


def test_a_folder_of_peaks_with_files_of_macos_and_one_of_xenium(tmp_path):
    counts = sparse.coo_array(np.arange(12).reshape(3, 4))
    for name in ("atac", "xenium/cell_feature_matrix"):
        (tmp_path / name).mkdir(parents=True)
        mmwrite(tmp_path / name / "matrix.mtx", counts)
        (tmp_path / name / "._matrix.mtx").write_bytes(b"\0")
        (tmp_path / name / "barcodes.tsv").write_text("a\nb\nc\nd\n")
    (tmp_path / "atac/peaks.bed").write_text("chr1\t100\t600\nchr1\t900\t1400\nchr2\t100\t600\n")
    assert io.read(tmp_path / "atac").var_names[1] == "chr1:900-1400"
    features = "1\tA\tGene Expression\n2\tB\tGene Expression\n3\tC\tNegative Control Probe\n"
    (tmp_path / "xenium/cell_feature_matrix/features.tsv").write_text(features)
    (tmp_path / "xenium/cells.csv.gz").write_bytes(
        gzip.compress(b"cell_id,x_centroid,y_centroid\nd,7,8\nc,5,6\nb,3,4\na,1,2\n")
    )
    adata = io.read(tmp_path / "xenium")
    assert list(adata.var_names) == ["A", "B"] and adata.obsm["spatial"][0].tolist() == [1, 2]


def test_sites_ranks_labels_and_gaps(tmp_path):
    values = np.random.default_rng(0).lognormal(12, 1, (8, 1)) * np.random.default_rng(1).lognormal(
        0, 0.1, (8, 4)
    )
    table = pd.DataFrame(values.round(1), [f"P{at}" for at in range(8)], [*"ABCD"])
    sites = pd.concat(
        [table.add_prefix("Intensity "), table.add_prefix("Intensity ").add_suffix("___1")], axis=1
    )
    sites.assign(Reverse="", Decoy=["+"] + [""] * 7).to_csv(
        tmp_path / "sites.txt", sep="\t", index_label="Protein"
    )
    np.testing.assert_allclose(io.read(tmp_path / "sites.txt").X, table[1:].T)

    clades = ["k__A", "k__A|g__B", *(f"k__A|g__B|s__{at}" for at in range(6))]
    table.set_axis(clades).to_csv(tmp_path / "merged.tsv", sep="\t", index_label="clade_name")
    assert list(io.read(tmp_path / "merged.tsv").var_names) == clades[2:]

    header, *rows = table.to_csv(index_label="gene").splitlines()
    (tmp_path / "labelled.csv").write_text("\n".join([header, "Label,0,0,1,1", *rows]))
    labelled = io.read(tmp_path / "labelled.csv")
    assert labelled.shape == (4, 8) and labelled.obs["Label"].tolist() == [0, 0, 1, 1]

    (tmp_path / "gaps.gct").write_text("#1.2\n2\t2\nName\tDescription\tA\tB\ng1\tx\t1.5\t-666\ng2\tx\t2\t3\n")
    assert np.isnan(io.read(tmp_path / "gaps.gct").X).tolist() == [[False, False], [True, False]]


def test_what_can_be_fitted_can_be_written(tmp_path):
    with pytest.warns(UserWarning, match="_index"):
        fit = omica.tl.ica(io.read(CASES / "raw_index_column.h5ad"), 2, copy=True)
        fit.uns["log1p"] = {"base": None}
        written = ad.read_h5ad(io.write_results(fit, tmp_path / "seurat") / "result.h5ad")
    assert written.raw.shape == fit.raw.shape and written.uns["log1p"] == {}


def test_a_lazy_anndata_can_be_written(tmp_path):
    pytest.importorskip("xarray")
    omica.datasets.three_processes(200, 60).write_h5ad(tmp_path / "cells.h5ad")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.h5ad")
    omica.tl.ica(lazy, 3)
    assert ad.read_h5ad(io.write_results(lazy, tmp_path / "out") / "result.h5ad").obsm["X_ica"].shape == (
        200,
        3,
    )


def test_a_mudata_in_zarr_is_run(tmp_path):
    mudata = pytest.importorskip("mudata")
    protein, rna = omica.datasets.proteins_and_transcripts()
    with ad.settings.override(allow_write_nullable_strings=True):
        mudata.MuData({"rna": rna, "protein": protein}).write_zarr(tmp_path / "layers.zarr")
    assert main(["run", str(tmp_path / "layers.zarr"), "--n-comps", "3", "-o", str(tmp_path / "out")]) == 0
    assert (tmp_path / "out/result.h5mu").exists()


def test_slurms_memory_counts(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1000")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert free_memory() < 2000 * 2**20


VALUES = pd.DataFrame(
    (np.geomspace(1e4, 1e8, 8)[:, None] * np.random.default_rng(2).lognormal(0, 0.2, (8, 3))).round(1),
    [f"P{at}" for at in range(8)],
    ["a_1", "a_2", "b_1"],
)
LENGTHS = pd.DataFrame({"Length": range(900, 100, -100)}, VALUES.index)


def as_columns(form, values=VALUES):
    return values.set_axis([form.format(name, at + 1) for at, name in enumerate(values)], axis=1)


#: For each program: the heading of the rows' names, and the columns after them.
EXPORTS = {
    "FragPipe before IonQuant": (
        "Protein",
        [
            as_columns("{} Spectral Count", VALUES // 1e4),
            as_columns("{} Total Intensity", VALUES * 2),
            as_columns("{} Unique Intensity", VALUES / 2),
            as_columns("{} Razor Intensity"),
        ],
    ),
    "FragPipe's peptides": (
        "Peptide Sequence",
        [LENGTHS, as_columns("{} Spectral Count", VALUES // 1e4), as_columns("{} Intensity")],
    ),
    "TMT-Integrator": (
        "Index",
        [LENGTHS, VALUES.iloc[:, :1].set_axis(["ReferenceIntensity"], axis=1), VALUES],
    ),
    "Spectronaut": (
        "PG.ProteinGroups",
        [
            as_columns("[{1}] {0}.raw.PG.NrOfPrecursorsIdentified", VALUES // 1e4),
            as_columns("[{1}] {0}.raw.PG.Quantity"),
        ],
    ),
    "Spectronaut without numbers": ("PG.ProteinGroups", [LENGTHS, as_columns("{}.d.PG.MS2Quantity")]),
    "DIA-NN's genes": ("Genes", [LENGTHS.set_axis(["N.Sequences"], axis=1), as_columns("D:\\runs\\{}.raw")]),
    "QIIME": ("#OTU ID", [VALUES, pd.DataFrame({"taxonomy": "k__A; p__B"}, VALUES.index)]),
}


@pytest.mark.parametrize("program", EXPORTS)
def test_exports_give_their_one_quantity(program, tmp_path):
    title, parts = EXPORTS[program]
    pd.concat(parts, axis=1).to_csv(tmp_path / "export.tsv", sep="\t", index_label=title)
    adata = io.read(tmp_path / "export.tsv")
    assert (list(adata.obs_names), list(adata.var_names)) == (list(VALUES), list(VALUES.index))
    np.testing.assert_array_equal(adata.X, VALUES.T)
    (tmp_path / "upper.tsv").write_text((tmp_path / "export.tsv").read_text().upper())
    np.testing.assert_array_equal(io.read(tmp_path / "upper.tsv").X, VALUES.T)


def test_ranks_are_told_by_the_lineages_under_any_header(tmp_path):
    clades = ["k__A", "k__A|g__B", *(f"k__A|g__B|s__{at}" for at in range(6))]
    header, *rows = VALUES.set_axis(clades).to_csv(sep="\t", index_label="ID").splitlines()
    lines = [header, "#SampleID" + "\tMetaphlan2_Analysis" * 3, *rows]
    (tmp_path / "merged.txt").write_text("\n".join(lines))
    assert list(io.read(tmp_path / "merged.txt").var_names) == clades[2:]


def test_visium_samples_from_geo_keep_their_positions(tmp_path):
    for prefix in ("GSM1_left_", "GSM2_right_"):
        for file in (CASES / "outs").glob("*/*"):
            shutil.copy(file, tmp_path / f"{prefix}{file.name}")
    adata, one = io.read(tmp_path), io.read(CASES / "outs")
    assert list(adata.obs["sample"].cat.categories) == ["GSM1_left", "GSM2_right"]
    np.testing.assert_array_equal(adata.obsm["spatial"], np.tile(one.obsm["spatial"], (2, 1)))


def test_cell_ranger_multi_gives_each_sample(tmp_path):
    for name in ("left", "right"):
        target = tmp_path / "outs/per_sample_outs" / name / "count/sample_filtered_feature_bc_matrix"
        shutil.copytree(CASES / "outs/filtered_feature_bc_matrix", target)
    assert io.read(tmp_path).obs["sample"].value_counts().to_dict() == {"left": 60, "right": 60}


def test_visium_hd(tmp_path):
    pytest.importorskip("pyarrow")
    folder = shutil.copytree(CASES / "outs", tmp_path / "binned_outputs/square_008um")
    names = ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]
    listed = folder / "spatial/tissue_positions_list.csv"
    pd.read_csv(listed, names=names)[::-1].to_parquet(folder / "spatial/tissue_positions.parquet")
    listed.unlink()
    assert io.read(tmp_path).obsm["spatial"][1].tolist() == [703, 901]
