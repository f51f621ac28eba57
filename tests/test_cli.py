import gzip
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import recovery
from scipy import io, sparse

import omica
from omica._flags import with_flags
from omica.cli import build_parser, main

DATA = Path(__file__).parents[1] / "data"


def run(*arguments):
    return main(["run", *map(str, arguments)])


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def as_left_by_a_run(folder):
    ad.AnnData(np.eye(2), uns={"omica_run": {"input": "a.csv", "files": ["sources.csv"]}}).write_h5ad(
        folder / "result.h5ad"
    )
    (folder / "sources.csv").write_text("earlier")


def test_the_example_files_are_current(tmp_path):
    runpy.run_path(str(DATA / "make.py"))["main"](tmp_path)
    for path in tmp_path.iterdir():
        assert path.read_text() == (DATA / path.name).read_text()


def test_from_counts_to_a_report(tmp_path, capsys):
    files = "--samples", DATA / "cohort_a_samples.csv", "--gene-sets", DATA / "cohort_gene_sets.gmt"
    assert run(DATA / "cohort_a_counts.tsv", "-o", tmp_path, *files) == 0
    result, truth = ad.read_h5ad(tmp_path / "result.h5ad"), omica.datasets.bulk_cohorts()[0]
    assert recovery(truth.obsm["true_sources"], omica.get.sources(result, "reliable")).min() > 0.95
    np.testing.assert_allclose(pd.read_csv(tmp_path / "sources.csv", index_col=0), result.obsm["X_ica"])
    pathways = pd.read_csv(tmp_path / "pathways.csv").query("pval_adj < 1e-20")
    assert set(pathways["gene_set"]) == {"proliferation", "immune", "stroma", "interferon"}
    assert set(pd.read_csv(tmp_path / "covariates.csv").query("score > 0.9")["covariate"]) == {
        "batch",
        "grade",
    }
    assert "raw counts" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "MKI67" in capsys.readouterr().out


def test_the_demo(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path), "--n-comps", "4"]) == 0
    assert "NKG7" in capsys.readouterr().out
    assert ad.read_h5ad(tmp_path / "result.h5ad").obsm["X_ica"].shape == (700, 4)


@pytest.mark.parametrize(
    ("change", "kind", "expected"),
    [
        (lambda x: x, "auto", lambda x: x),
        (lambda x: 100 * (x - x.mean()), "auto", lambda x: x),
        (np.exp2, "auto", lambda x: np.log2(1 + x)),
        (np.exp2, "log", lambda x: x),
        (lambda x: np.exp2(x).round(), "linear", lambda x: np.log2(1 + x)),
        (lambda x: np.exp2(x) - 40, "auto", lambda x: np.log2(1 + x.clip(0) / -np.median(x[x < 0]))),
    ],
)
def test_only_linear_values_are_logged(change, kind, expected):
    values = change(np.random.default_rng(0).normal(8, 2, (20, 200)))
    adata = omica.tl.ica(ad.AnnData(values), 2, values=kind, copy=True)
    np.testing.assert_allclose(omica.pp.apply_preparation(adata, copy=True).X, expected(values))


def test_containers(tmp_path):
    adata = omica.datasets.sparse_counts(30, 20, 2)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata.write_zarr(tmp_path / "a.zarr")
    (folder := tmp_path / "10x").mkdir()
    with gzip.open(folder / "GSM1_matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, adata.X.T)
    (folder / "GSM1_barcodes.tsv").write_text("\n".join(adata.obs_names))
    (folder / "GSM1_features.tsv").write_text(
        "".join(f"E\t{name}\tGene Expression\n" for name in adata.var_names)
    )
    for name in ("a.h5ad", "a.zarr", "10x"):
        assert omica.io.read(tmp_path / name).to_df().to_dict() == adata.to_df().to_dict()


def test_real_10x_files_agree(data_folder):
    folder, file = (
        omica.io.read(data_folder / "formats" / name)
        for name in ("10x_v3_mtx", "filtered_feature_bc_matrix.h5")
    )
    assert folder.to_df().to_csv() == file.to_df().to_csv()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "no file"),
        (["broken.h5ad"], "cannot be read"),
        (["out/sources.csv"], "overwrite the input"),
        ([DATA / "cells_matrix.csv", "--n-comps", 999], "largest possible --n-comps"),
        ([DATA / "cells_matrix.csv", "--layer", "raw"], "no layer"),
        ([DATA / "cells_matrix.csv", "--covariates", "age"], "'age'"),
        (
            [DATA / "cells_matrix.csv", "--samples", DATA / "cohort_a_samples.csv"],
            "no column names the samples",
        ),
        ([DATA / "cells_matrix.csv", "--gene-sets", "yeast.gmt"], "Hardly any gene names match"),
    ],
)
def test_an_error_is_one_line_and_spoils_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    as_left_by_a_run(Path("out"))
    Path("broken.h5ad").write_text("broken")
    Path("yeast.gmt").write_text("set\t\tYAL001C\tYAL002W\tYAL003W\n")
    before = contents(Path("out"))
    assert run(*arguments, "-o", "out") == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("omica: error: ") and message in last
    assert contents(Path("out")) == before


@pytest.fixture
def cohort(tmp_path):
    """A file of tumours, in which proliferation goes with the grade and shortens life."""
    adata, rng = omica.datasets.bulk_cohorts()[0], np.random.default_rng(0)
    adata.obs["months"] = rng.exponential(np.exp(-adata.obsm["true_sources"]["proliferation"]))
    adata.obs["status"] = rng.choice(["dead", "alive"], adata.n_obs, p=[0.8, 0.2])
    adata.obs["site"] = adata.obs["batch"]
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "cohort.h5ad")
    return tmp_path / "cohort.h5ad"


def test_a_study_is_tested_and_exported(cohort, tmp_path):
    design = "--differential grade --reference low --groupby batch --adjust-for age --survival months status"
    assert run(cohort, "-o", tmp_path, "--n-comps", 5, "--batch-key", "batch", *design.split()) == 0
    result = ad.read_h5ad(tmp_path / "result.h5ad")
    program = omica.get.signatures(result).loc["MKI67"].idxmax()
    changes, hazards = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col=0).loc[program]
        for name in ("differential", "survival")
    )
    assert set(changes["group"]) == {"first", "second"} and set(changes["level"]) == {"high"}
    assert changes["effect"].min() > 1 and hazards["ci_low"] > 1
    assert {"months", "status"} <= set(result.obs) - set(omica.get.correlations(result)["covariate"])
    assert {"Differential", "Survival"} <= set(pd.ExcelFile(tmp_path / "supplement.xlsx").sheet_names)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Differences by grade" in report and "Cox regression of months" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--differential stage", "'stage'"),
        ("--differential grade --reference medium", "not a level"),
        ("--differential grade --groupby grade", "Pass it once"),
        ("--differential site --adjust-for batch", "confounded with 'batch'"),
        ("--differential site --groupby batch", "No level of 'batch'"),
        ("--survival months grade", "not clear which had the event"),
        ("--survival status months", "Name the time before the event"),
    ],
)
def test_a_bad_design_is_refused_before_the_fit(cohort, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.delattr(omica.tl, "ica")
    assert run(cohort, "-o", tmp_path / "out", *options.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", ["--groupby type", "--reference a", "--adjust-for age", "--survival t e --covariates t"]
)
def test_options_that_do_not_go_together_are_wrong_usage(options):
    with pytest.raises(SystemExit, match="2"):
        run("nowhere.h5ad", "-o", "out", *options.split())


def test_a_stopped_run_spoils_nothing(tmp_path):
    as_left_by_a_run(tmp_path)
    before = contents(tmp_path)
    command = [
        sys.executable,
        "-m",
        "omica",
        "run",
        DATA / "cells_matrix.csv",
        "-o",
        tmp_path,
        "--n-comps",
        "20",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob(".omica-*/sources.csv")):
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass numeric=['a b'] or transpose=True.", "Pass --numeric 'a b' or --transpose."),
        ("Leave it out of keys (see tl.ica).", "Leave it out of --covariates (see omica run)."),
        ("It has ['the n_comps used', \"Bob's n_runs too\"].", None),
        ("Name it with sheet=, or decimal=','.", "Name it with --sheet, or --decimal ','."),
        ("n_comps=9 is too many. Lower n_comps.", "--n-comps 9 is too many. Lower --n-comps."),
        ("Pass values='log' or stream=False.", "Pass --values 'log' or --no-stream."),
        ("A gene's values in 'n_comps' of n_comps.csv have tol=1.", None),
    ],
)
def test_messages_name_flags(message, expected):
    options = vars(build_parser().parse_args(["run", "in", "-o", "out"]))
    assert with_flags(message, options) == (expected or message)


def test_a_gene_map_and_chosen_columns(tmp_path, capsys):
    table = pd.read_csv(DATA / "cohort_a_counts.tsv", sep="\t", index_col=0)
    ids = pd.Index([f"ENSG{at:011}" for at in range(len(table))], name="id")
    table.set_axis(ids + ".3").to_csv(tmp_path / "counts.csv")
    pd.Series(table.index, ids, name="symbol").to_csv(tmp_path / "map.csv")
    arguments = [tmp_path / "counts.csv", "-o", tmp_path, "--gene-sets", DATA / "cohort_gene_sets.gmt"]
    assert run(*arguments) == 1 and "--gene-map takes" in capsys.readouterr().err
    chosen = list(table.columns[:40])
    assert run(*arguments, "--gene-map", tmp_path / "map.csv", "--n-comps", 5, "--columns", *chosen) == 0
    assert list(pd.read_csv(tmp_path / "sources.csv")["observation"]) == chosen
    assert "proliferation" in set(pd.read_csv(tmp_path / "pathways.csv").query("pval_adj < 1e-9")["gene_set"])
    omica.io.check_results_folder(tmp_path)


@pytest.mark.parametrize(
    ("earlier_run", "own"), [(False, "covariates.csv"), (False, "result.h5ad"), (True, "survival.csv")]
)
def test_a_file_of_the_user_is_not_replaced(tmp_path, monkeypatch, capsys, earlier_run, own):
    if earlier_run:
        as_left_by_a_run(tmp_path)
        omica.io.check_results_folder(tmp_path)
    ad.AnnData(np.eye(2)).write_h5ad(tmp_path / own)
    before = contents(tmp_path)
    monkeypatch.delattr(omica.tl, "ica")
    assert run(DATA / "cells_matrix.csv", "-o", tmp_path) == 1
    assert f"would replace {own} in" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_full_disk_is_one_message(tmp_path):
    pytest.importorskip("resource")
    adata = omica.datasets.sparse_counts(60, 40, 2)
    adata.obsm["large"] = np.ones((60, 10_000))
    adata.write_h5ad(tmp_path / "a.h5ad")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))"
    program = f"{limit}; import sys, omica.cli; sys.exit(omica.cli.main())"
    command = [sys.executable, "-c", program, "run", "a.h5ad", "-o", "out", "--n-comps", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("omica: error: There is no room")
    assert contents(tmp_path / "out") == {}


@pytest.mark.skipif(zarr.__version__.startswith("2."), reason="writes format 3, which needs zarr 3")
@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
@pytest.mark.parametrize("codec", ["blosc", "zstd"])
def test_a_cut_off_chunk_is_one_message(tmp_path, capsys, codec, stream):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=3)
    compressor = zarr.codecs.BloscCodec() if codec == "blosc" else zarr.codecs.ZstdCodec()
    adata = ad.AnnData(np.random.default_rng(0).normal(size=(50, 40)))
    ad.io.write_elem(group, "/", adata, dataset_kwargs={"compressors": compressor})
    chunk = tmp_path / "a.zarr/X/c/0/0"
    chunk.write_bytes(chunk.read_bytes()[:-100])
    assert run(tmp_path / "a.zarr", "-o", tmp_path / "out", stream) == 1
    assert "a.zarr cannot be read" in capsys.readouterr().err.splitlines()[-1]


def test_repeated_10x_names_become_unique(tmp_path):
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_matrix(np.eye(3)))
    (tmp_path / "barcodes.tsv").write_text("a\nb\nc\n")
    (tmp_path / "genes.tsv").write_text("E1\tX\nE2\tY\nE3\tX\n")
    assert omica.io.read(tmp_path).var["original_name"].to_dict() == {"X": "X", "Y": "Y", "X-1": "X"}
