"""Other tools' files and names, from reading to the report. All files are made up."""

import re
import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from omica import datasets, get, io, pl, tl
from omica.cli import main

SAMPLES = [f"S{number}" for number in range(8)]


def abundances(names):
    rng = np.random.default_rng(0)
    values = rng.lognormal(6, 2, (len(names), 1)) * rng.lognormal(0, 0.3, (len(names), len(SAMPLES)))
    return pd.DataFrame(values.round(2), names, SAMPLES)


@pytest.mark.parametrize("heading", ["# Pathway", "# Gene Family", "Pathway"])
def test_humanns_functions_are_read_once(tmp_path, heading):
    totals = abundances([f"PWY-{number}: a pathway" for number in range(40)])
    parts = [
        share * totals.rename(index=lambda name, taxon=taxon: f"{name}|{taxon}")
        for taxon, share in [("g__Alistipes.s__Alistipes_shahii", 0.6), ("unclassified", 0.3)]
    ]
    path = tmp_path / "pathabundance.tsv"
    pd.concat([totals, *parts]).sort_index().to_csv(path, sep="\t", index_label=heading)
    pd.testing.assert_frame_equal(
        io.read(path).to_df().T, totals.sort_index(), check_index_type=False, check_column_type=False
    )
    path.write_text("Our pathways\n" + pd.concat(parts).to_csv(sep="\t", index_label=heading))
    assert io.read(path).shape == (8, 80)


def test_a_remark_as_wide_as_the_table_does_not_replace_numbered_samples(tmp_path):
    table = abundances([f"G{number}" for number in range(40)]).set_axis(range(1, 9), axis=1)
    path = tmp_path / "table.csv"
    path.write_text("# Taken from,a,b,c,d,e,f,g,h\n" + table.to_csv(index_label="gene"))
    assert list(io.read(path).obs_names) == list("12345678")


def test_runs_that_diann_converted_are_named_without_both_endings(tmp_path):
    table = abundances([f"P{number}" for number in range(40)]).add_prefix("/runs/").add_suffix(".mzML.dia")
    table.to_csv(tmp_path / "report.pg_matrix.tsv", sep="\t", index_label="Protein.Group")
    assert list(io.read(tmp_path / "report.pg_matrix.tsv").obs_names) == SAMPLES


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_an_archive_is_called_one(tmp_path, kind):
    (tmp_path / "files").mkdir()
    with pytest.raises(ValueError, match="is an archive"):
        io.read(shutil.make_archive(tmp_path / "GSE1_RAW", kind, tmp_path / "files"))


def test_a_folder_of_samples_names_those_that_can_be_read(tmp_path):
    for folder in ("A/outs/filtered_feature_bc_matrix", "B", "logs"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "B" / "matrix.mtx.gz").touch()
    with pytest.raises(ValueError, match="but 'A', 'B' in it"):
        io.read(tmp_path)


def test_data_or_a_folder_in_place_of_programs_is_refused(tmp_path):
    ad.AnnData(np.ones((3, 3))).write_h5ad(tmp_path / "cells.h5ad")
    for path in (tmp_path, tmp_path / "cells.h5ad"):
        with pytest.raises(ValueError, match=r"Name the programs\.h5ad"):
            io.read_programs(path)


@pytest.fixture(scope="module")
def fitted():
    adata, _ = datasets.bulk_cohorts()
    tl.ica(adata, 3, n_runs=2)
    return adata


def test_scatter_shows_the_first_two_programs_whatever_their_names(fitted, tmp_path):
    get.signatures(fitted).set_axis(["T/NK", "IC1", "B"], axis=1).to_csv(tmp_path / "weights.csv")
    _, new = datasets.bulk_cohorts()
    tl.project(new, io.read_programs(tmp_path / "weights.csv"))
    ax = pl.scatter(new)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("T/NK [untested]", "IC1 [untested]")


def test_the_residual_of_a_projection_is_no_covariate(fitted, tmp_path):
    io.write_programs(fitted, tmp_path / "programs.h5ad")
    datasets.bulk_cohorts()[1].write_h5ad(tmp_path / "new.h5ad")
    data = tmp_path / "new.h5ad"
    # The second projection finds the first one's residual in the data.
    for folder in (tmp_path / "first", tmp_path / "second"):
        arguments = ["project", data, "--programs", tmp_path / "programs.h5ad", "-o", folder]
        assert main(list(map(str, arguments))) == 0
        tested = set(pd.read_csv(folder / "covariates.csv")["covariate"])
        assert "grade" in tested
        assert not tested & {"ica_residual", "ica_projected_residual"}
        data = folder / "result.h5ad"
    assert {"ica_residual", "ica_projected_residual"} <= set(ad.read_h5ad(data).obs)


def test_the_button_for_a_single_gene_is_not_in_the_plural(fitted, tmp_path):
    adata = fitted.copy()
    strongest, second = np.sort(get.top_genes(adata, "IC1", 2)["z"].abs())[::-1]
    tl.set_module_cut(adata, "z", float(strongest + second) / 2)
    io.write_report(adata, tmp_path / "report.html")
    buttons = re.findall(r'data-copy="\w+">([^<]*)', (tmp_path / "report.html").read_text("utf-8"))
    assert any(text.startswith("Copy the one") for text in buttons)
    assert not any(text.startswith("Copy all 1 ") for text in buttons)
