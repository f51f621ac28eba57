"""The report shows symbols, and its look-up finds every name and ID that the data has."""

import json
import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import omica
from omica.cli import main

HUMAN = [
    *("CD3E", "CD3D", "CD79A", "MS4A1", "LYZ", "NKG7", "GNLY", "PPBP"),
    *("PF4", "HBB", "MKI67", "TOP2A", "ISG15", "IFIT1", "COL1A1"),
]


def with_var(**columns):
    """The first 15 genes make a program."""
    rng = np.random.default_rng(0)
    values = rng.normal(rng.uniform(6, 12, 200), size=(40, 200))
    values += 3 * np.outer(rng.laplace(size=40), np.arange(200) < 15)
    return ad.AnnData(values, var=pd.DataFrame(columns, [f"b{at:04}" for at in range(200)]))


def fitted(adata):
    omica.tl.ica(adata, 2, n_runs=2, values="log")
    return adata


def padded(names, prefix):
    return [*names, *(f"{prefix}{at}" for at in range(len(names), 200))]


def index_of(path):
    return json.loads(re.search(r'id="gene-index"[^>]*>(.*?)</script>', path.read_text("utf-8"), re.S)[1])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    adata = with_var(
        gene_name=padded(["rpoS", "twin", "twin"], "yab"),
        uniprot=padded(["sp|P13445|RPOS_ECOLI"], "U"),
        entrez=[947210, np.nan, *range(1000, 1198)],
        start=range(5000, 5200),
        operon=[f"operon{at // 3}" for at in range(200)],
        product=[f"a long account of what the product of gene {at} is thought to do" for at in range(200)],
    )
    adata.var_names = ["b2741", *adata.var_names[1:3], "J3KNN7;Q7Z569", *adata.var_names[4:]]
    return omica.io.write_report(fitted(adata), tmp_path_factory.mktemp("lookup") / "report.html")


@pytest.fixture(scope="module")
def look_up(browser, report):
    page = browser.new_page()
    page.goto(report.as_uri())

    def answer(query):
        page.fill("#gene", query)
        return page.inner_text("#found")

    yield answer
    page.close()


@pytest.mark.parametrize(
    ("query", "genes"),
    [
        ("rpoS", ["b2741"]),
        ("B2741", ["b2741"]),
        ("twin", ["b0001", "b0002"]),
        ("Q7Z569", ["J3KNN7;Q7Z569"]),
        ("P13445", ["b2741"]),
        ("947210", ["b2741"]),
        ("twin [b0002]", ["b0002"]),
        ("twin [b0001], rpoS", ["b0001", "b2741"]),
    ],
)
def test_the_look_up_finds(look_up, query, genes):
    answer = look_up(query)
    assert re.findall(r"\((\S+)\) stands out in", answer) == genes and "not found" not in answer


def test_the_report_shows_symbols_unasked(report):
    cards = re.sub(r"<script.*?</script>", "", report.read_text("utf-8"), flags=re.S)
    assert "rpoS" in cards and "twin [b0002]" in cards


def test_the_index_holds_each_name_once_and_nothing_else(report):
    index = index_of(report)
    assert (index["names"][0], index["ids"][0]) == ("rpoS", "b2741")
    assert index["others"][:2] == ["sp|P13445|RPOS_ECOLI;947210", "U1"]


@pytest.mark.parametrize(
    ("columns", "shown"),
    [
        ({"anything": padded(HUMAN, "LINC"), "probe": padded([], "p")}, "anything"),
        ({"gene_name": padded([], "protein number "), "x": padded(HUMAN, "LINC")}, "x"),
        ({"probe": padded([], "p"), "gene_name": padded([], "yab")}, "gene_name"),
        ({"probe": padded([], "p")}, None),
    ],
)
def test_the_values_choose_the_symbols_and_else_the_heading(columns, shown):
    assert omica.get.settings(fitted(with_var(**columns)))["gene_symbols"] == shown


def test_a_run_shows_symbols_although_its_gene_sets_are_of_ids(tmp_path, capsys):
    adata = with_var(anything=padded(HUMAN, "LINC"))
    adata.write_h5ad(tmp_path / "data.h5ad")
    (tmp_path / "ids.gmt").write_text("\t".join(["set", "", *adata.var_names[:15]]))
    output = tmp_path / "out"
    main(["run", str(tmp_path / "data.h5ad"), "-o", str(output), "--gene-sets", str(tmp_path / "ids.gmt")])
    assert len(set(capsys.readouterr().out.split()) & set(HUMAN)) >= 8
    assert index_of(output / "report.html")["names"][:15] == HUMAN


def test_a_name_with_its_modality_is_found(browser, tmp_path):
    mudata = pytest.importorskip("mudata")
    data = mudata.MuData({"rna": with_var(), "protein": with_var()[:, :50].copy()})
    page = browser.new_page()
    page.goto(omica.io.write_report(fitted(data), tmp_path / "report.html").as_uri())
    for query in ("b0003 (protein)", "protein:b0003"):
        page.fill("#gene", query)
        answer = page.inner_text("#found")
        assert "(protein)" in answer and "(rna)" not in answer and "not found" not in answer
    page.close()
