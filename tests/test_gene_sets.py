import gzip

import anndata as ad
import pandas as pd
import pytest

import omica
from omica.datasets._three_processes import MARKERS

SETS = {"A": ["X", "NA"], "B b": ["Y", "Z", "W"]}
LONG = "A,X\nA,NA\nB b,Y\nB b,Z\nB b,W\n"


def saved(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gmt", "A\t\tX,1.0\tNA,0.5\t\nB b\t\tY,1\tZ,-2e-3\tW,.5\n"),
        ("enrichr.txt", "A\t\tX\tNA\nB b\t\tY\tZ\tW\n"),
        ("a.gmx", "A\tB b\nabout\tna\nX\tY\nNA\tZ\n\tW\n"),
        ("a.GMX.gz", "My sets\n\nA\tB b\n\t\nX\tY\nNA\tZ\n\tW\n"),
        ("gmx.txt", "A\tB b\nna\tna\nX\tY\nNA\tZ\n\tW\n"),
        ("a.csv", "gene_set,gene\n" + LONG),
        ("a.csv", "\ufeffMy sets;\r\nProgram;Member\r\n" + LONG.replace(",", ";")),
        ("a.csv", LONG),
        ("a.tsv", "source\tGene symbol\tGene set\nx\tX\tA\nx\tNA\tA\nx\tY\tB b\nx\tZ\tB b\nx\tW\tB b\n"),
    ],
)
def test_every_form_gives_the_same_sets(tmp_path, name, text):
    assert omica.io.read_gene_sets(saved(tmp_path / name, text)) == SETS


def test_a_workbook_of_sets(tmp_path):
    pd.Series(SETS, name="gene").rename_axis("term").explode().reset_index().to_excel(tmp_path / "a.xlsx")
    assert omica.io.read_gene_sets(tmp_path / "a.xlsx") == SETS


def test_one_set_may_be_far_longer_than_the_others(tmp_path):
    genes = [f"G{number}" for number in range(20)]
    text = "Long set\tShort set\nna\tna\nX\tY\n" + "\n".join(genes)
    sets = omica.io.read_gene_sets(saved(tmp_path / "a.gmx", text))
    assert sets == {"Long set": ["X", *genes], "Short set": ["Y"]}


def test_a_repeated_name_loses_no_set(tmp_path):
    with pytest.warns(UserWarning, match="A-2"):
        sets = omica.io.read_gmt(saved(tmp_path / "a.gmt", "A\t\tX\nA\t\tY\nA-1\t\tZ\nA\t\tX\n"))
    assert sets == {"A": ["X"], "A-2": ["Y"], "A-1": ["Z"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,B\nX,Y\nZ,W\n", "not clear"),
        ("p\tq\tr\nA\tX\t1\nA\tY\t1\nA\tZ\t1\n", "not clear"),
        ("gene_set,gene\nA,X\n,Y\n", "line 3"),
        ("X\nY\n", "no gene sets"),
    ],
)
def test_unclear_sets_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        omica.io.read_gene_sets(saved(tmp_path / "a.txt", text))


@pytest.mark.parametrize(("ours", "theirs"), [(".1", ""), ("", ".7"), (".1", ".12")])
def test_ensembl_ids_match_without_their_version(fitted, ours, theirs):
    expected = omica.tl.enrich(fitted, MARKERS).drop(columns="genes")
    ids = {name: f"ENSG{at:011}" for at, name in enumerate(fitted.var_names)}
    fitted.var["id"] = [name + ours for name in ids.values()]
    sets = {name: [ids[gene] + theirs for gene in genes] for name, genes in MARKERS.items()}
    assert omica.tl.check_annotations(fitted, gene_sets=sets) == "id"
    pd.testing.assert_frame_equal(
        omica.tl.enrich(fitted, sets, gene_symbols="id").drop(columns="genes"), expected
    )


@pytest.mark.parametrize(
    "text",
    [
        "ENSG00000000002\tB\nENSG00000000001\tA\nENSG00000000003\tNA\n",
        "Gene name,Gene stable ID,Type\nB,ENSG00000000002.9,x\nA,ENSG00000000001.1,x\n,ENSG00000000003.1,x\n",
    ],
)
def test_a_file_maps_ids_to_symbols(tmp_path, text):
    adata = ad.AnnData(var=pd.DataFrame({"symbol": "own"}, [f"ENSG0000000000{at}.4" for at in (1, 2, 3)]))
    column = omica.io.add_gene_symbols(adata, saved(tmp_path / "map.txt", text))
    assert list(adata.var[column].dropna()) == ["A", "B"]
    assert list(adata.var["symbol"]) == ["own"] * 3
    with pytest.raises(ValueError, match="same species"):
        omica.io.add_gene_symbols(adata, saved(tmp_path / "map.txt", "ENSMUSG00000000001,Gnai3\n"))
