import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import omica
from omica.datasets._three_processes import MARKERS

PLAIN, FORMULAS = ["SEPT2", "2310009E13", "NA", "HLA-A", 'a,"b"', "#N/A"], ["=1+1", "+x", "-x", "@x"]


@pytest.fixture
def awkward(fitted):
    fitted.var["symbol"] = [*PLAIN, *FORMULAS, *fitted.var_names[10:]]
    omica.tl.label_components(fitted, {"IC1": "=first one"})
    return fitted


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("TSV", "\t")])
def test_tables_are_exact_and_start_no_formula(awkward, tmp_path, suffix, separator):
    [path] = omica.io.write_signatures(awkward, tmp_path / f"a.{suffix}", gene_symbols="symbol")
    table = pd.read_csv(path, sep=separator, index_col=0, keep_default_na=False, float_precision="round_trip")
    assert list(table.index[:10]) == [*PLAIN, *(f"'{name}" for name in FORMULAS)]
    assert list(table) == ["IC1 =first one", "IC2", "IC3"]
    np.testing.assert_array_equal(table, awkward.varm["ICs"])


def test_workbook_keeps_names_as_text(awkward, tmp_path):
    omica.tl.correlate(awkward)
    omica.tl.enrich(awkward, MARKERS)
    [path] = omica.io.write_signatures(awkward, tmp_path / "a.xlsx", n_genes=None, gene_symbols="symbol")
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Summary", "Top genes", "Covariates", "Pathways", "About"]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {*PLAIN, *FORMULAS, "=first one"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not {"f", "e", "d"} & {cell.data_type for cell in cells}
    top = pd.read_excel(path, "Top genes")
    np.testing.assert_allclose(
        top["weight"], omica.get.top_genes(awkward, n_genes=None)["weight"], rtol=1e-14
    )


def test_a_failed_write_leaves_the_earlier_file(fitted, tmp_path):
    [path] = omica.io.write_signatures(fitted, tmp_path / "a.rnk", "IC1")
    before = path.read_bytes()
    fitted.var_names = [*fitted.var_names[:-1], "a\tb"]
    for target, message in [(path, "tab"), (tmp_path / "a.txt", r"\.csv")]:
        with pytest.raises(ValueError, match=message):
            omica.io.write_signatures(fitted, target, "IC1")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_gseapy_reads_gmt_and_rnk(fitted, tmp_path):
    import gseapy

    omica.tl.ica(fitted, 3, mask_var=np.arange(200) < 150, extend_signatures=False)
    [gmt] = omica.io.write_signatures(fitted, tmp_path / "a.gmt", "reliable")
    ranks = omica.io.write_signatures(fitted, tmp_path / "a.rnk")
    assert [path.name for path in ranks] == ["a_IC1.rnk", "a_IC2.rnk", "a_IC3.rnk"]
    assert gseapy.read_gmt(str(gmt)) == omica.io.read_gmt(gmt) == omica.get.gene_sets(fitted)
    found = gseapy.prerank(str(ranks[1]), str(gmt), min_size=3, permutation_num=20, threads=1)
    assert len(found.ranking) == 150
    assert found.res2d.set_index("Term")["ES"].astype(float).idxmax() == "IC2_up"


def test_decoupler_reads_the_network_and_gmt(fitted, tmp_path):
    import decoupler

    [gmt] = omica.io.write_signatures(fitted, tmp_path / "a.gmt")
    assert decoupler.pp.read_gmt(str(gmt)).groupby("source")["target"].agg(
        list
    ).to_dict() == omica.get.gene_sets(fitted)
    centred = fitted.to_df() - fitted.to_df().mean()
    scores, _ = decoupler.mt.ulm(centred, omica.get.network(fitted, threshold=2), tmin=3)
    assert (scores.corrwith(omica.get.sources(fitted)) > 0.8).all()


@pytest.mark.parametrize(
    "text",
    [
        "A\tabout\tX\tNA\nB b\tna\tY\tZ\n",
        "\ufeffA\t\tX\tNA\t\t\r\n\r\n\t\t\r\nB b\t\tY\t Z \tY",
        'My sets\n# a\tb\tc\n"A"\t"a, 5" wide"\t"X"\tNA\rB b\t\tY\tZ\rEMPTY\t\t\r',
    ],
)
def test_gmt_as_people_save_it(tmp_path, text):
    (tmp_path / "a.gmt").write_bytes(text.encode())
    (tmp_path / "a.gmt.gz").write_bytes(gzip.compress(text.encode()))
    for path in tmp_path.iterdir():
        assert omica.io.read_gmt(path) == {"A": ["X", "NA"], "B b": ["Y", "Z"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A,x,X,Y", "tabs"),
        (b"A\t\tX\nA\t\tY", "line 2"),
        (b"A\t\tX\nB na X Y", "line 2"),
        (b"A\t\xe9\tX", "UTF-8"),
    ],
)
def test_unclear_gmt_is_refused(tmp_path, content, message):
    (tmp_path / "a.gmt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        omica.io.read_gmt(tmp_path / "a.gmt")
