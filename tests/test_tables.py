import gzip

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import omica

GENES = ["NA", "TP53", "SEPT2", "2310009E13", "null", "MAX", "CD4", "ID1"]
SAMPLES = ["s1", "s2", "s3", "s4"]
CLEAN = pd.DataFrame(np.random.default_rng(0).normal(5, 4, (8, 4)).round(2), GENES, SAMPLES).rename_axis(
    "gene"
)
CLEAN.iloc[1, 1] = 1234.5
SHEET = pd.DataFrame({"sample": SAMPLES, "group": list("aabb"), "dose": [0.5, 1, 2.25, 4]})


def save(folder, text, name="table.csv"):
    path = folder / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return path


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def annotated():
    frame = CLEAN.assign(note=["a, b"] * 8)
    frame.insert(0, "Entrez ID", range(100, 108))
    frame.insert(1, "Chromosome", [1, 2, 3, 4, 5, 6, 7, "X"])
    return frame


SAVED = {
    "clean": CLEAN.to_csv(),
    "tabs": CLEAN.to_csv(sep="\t"),
    "decimal commas": CLEAN.to_csv(sep=";", decimal=","),
    "decimal commas, quoted": CLEAN.to_csv(decimal=","),
    "decimal commas, R's header": CLEAN.to_csv(sep=";", decimal=",", index_label=False, float_format="%.2f"),
    "BOM and CRLF": "\ufeff" + CLEAN.to_csv(lineterminator="\r\n"),
    "R's write.table": CLEAN.to_csv(sep=" ", index_label=False, quoting=2),
    "R's header": CLEAN.to_csv(sep="\t", index_label=False),
    "empty corner": CLEAN.rename_axis(None).to_csv(),
    "title": "Expression, second run\n\n" + CLEAN.to_csv(),
    "padded title, R's header": "Run 2,,,,\n" + CLEAN.to_csv(index_label=False),
    "comments": "# made by a tool, v1, a, b, c\n" + CLEAN.to_csv().replace("gene", "#gene"),
    "empty rows": "\n,,,,\n" + CLEAN.to_csv().replace("\nMAX", "\n\n,,,,\nMAX") + ",,,,\n\n",
    "empty columns": each_line(CLEAN.to_csv(), lambda line: f",{line},,"),
    "annotations": annotated().to_csv(),
    "row numbers": CLEAN.reset_index().to_csv(),
    "genes last": CLEAN.assign(symbol=GENES).to_csv(index=False),
    "totals and a footnote": CLEAN.to_csv() + "Total,1,2,3,4\nSource: our lab\n",
    "unnamed total": CLEAN.to_csv() + "," + ",".join(map(str, CLEAN.sum())),
    "thousands": CLEAN.to_csv(sep="\t", float_format="{:,.2f}".format),
    "two header rows": ",ctrl,ctrl,drug,drug\n" + CLEAN.to_csv(),
    "units": CLEAN.to_csv().replace("\nNA", "\n,TPM,TPM,TPM,TPM\nNA"),
    "commented header": CLEAN.to_csv(sep="\t", index_label="# gene"),
    "test statistics": CLEAN.assign(stat=2.5, t=1, B=0.1, **{"adj.P.Val": 0.5}).to_csv(),
    "shuffled row numbers": CLEAN.reset_index().set_axis([39, 2, 41, 7, 0, 5, 9, 8]).to_csv(),
    "R's header, one note": CLEAN.assign(note=[""] * 7 + ["x"]).to_csv(index_label=False),
    "GCT 1.2": "#1.2\n8\t4\n" + CLEAN.assign(Description="na")[["Description", *SAMPLES]].to_csv(sep="\t"),
    "GCT 1.3": "#1.3\n8\t4\t1\t1\n"
    + CLEAN.assign(score=3)[["score", *SAMPLES]]
    .to_csv(sep="\t")
    .replace("\nNA", "\nage\tna\t1\t2\t3\t4\nNA"),
    "featureCounts": "# Program:featureCounts\n"
    + CLEAN.assign(Chr="1;1", Start=";".join("123456789"), End=";".join("123456789"), Strand="+;+", Length=7)
    .iloc[:, [4, 5, 6, 7, 8, 0, 1, 2, 3]]
    .rename(columns={name: f"/bam/{name}.bam" for name in SAMPLES})
    .to_csv(sep="\t", index_label="Geneid"),
}


def assert_clean(adata):
    assert (list(adata.var_names), list(adata.obs_names)) == (GENES, SAMPLES)
    np.testing.assert_array_equal(adata.X, CLEAN.T)


@pytest.mark.parametrize("name", ["table.txt", "TABLE.CSV.gz"])
@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(tmp_path, way, name):
    adata = omica.io.read_table(save(tmp_path, SAVED[way], name))
    assert_clean(adata)
    adata.write_h5ad(tmp_path / "saved.h5ad")


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="README", index=False)
        annotated().to_excel(book, sheet_name="TPM", startrow=3, startcol=1)
        book.sheets["TPM"]["A1"] = "Table S1"
    assert_clean(omica.io.read_table(path))
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        (2 * CLEAN).to_excel(book, sheet_name="doubled")
    with pytest.raises(ValueError, match=r"several tables.*TPM.*doubled"):
        omica.io.read_table(path)
    assert_clean(omica.io.read_table(path, sheet="TPM"))


@pytest.mark.parametrize("corner", ["gene", "", False])
def test_numbers_as_names(tmp_path, corner):
    frame = CLEAN.set_axis([7157, 920, 1, 2, 55, 8, 9, 10]).set_axis([101, 102, 103, 104], axis=1)
    adata = omica.io.read_table(save(tmp_path, frame.to_csv(index_label=corner)))
    pd.testing.assert_frame_equal(adata.to_df().T.rename(index=int, columns=int), frame)


def test_repeated_genes_and_missing_values(tmp_path):
    adata = omica.io.read_table(save(tmp_path, "gene,a,b,c\nX,1,NA,3\nX,4,5,\nY,7,8,9\n"))
    assert (list(adata.var_names), list(adata.var["original_name"])) == (["X", "X-1", "Y"], ["X", "X", "Y"])
    np.testing.assert_array_equal(adata.X.T, [[1, np.nan, 3], [4, 5, np.nan], [7, 8, 9]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("gene,a,b\n", "no table"),
        (CLEAN.to_csv(header=False), "no header"),
        (CLEAN.to_csv(index=False), "no column holds gene names"),
        (CLEAN.to_csv().replace("s2", "s1"), "repeated: 's1'"),
        (CLEAN.to_csv().replace("1234.5", "#DIV/0!"), "line 3: '#DIV/0!' under 's2'"),
        (CLEAN.to_csv().rsplit(",", 2)[0], "line 9.*cut off"),
        (CLEAN.to_csv().replace(",s4", ""), "fewer names"),
        (CLEAN.assign(note="").to_csv(index_label=False), "'s1' may head the gene names"),
        (CLEAN.assign(note="x").to_csv(sep="\t").replace("\tx", '\t"x', 1), "line 2: a quote"),
        (CLEAN.to_csv(sep=";").replace("1234.5", "1234,5"), "different decimal marks"),
        ("gene;a;b\nX;1.234;12\nY;5;2.500\n", "decimals or thousands"),
        ("gene\ta\tb\nX\t1,234\t12\nY\t5\t2,500\n", "decimals or thousands"),
        (SHEET[["sample", "group"]].to_csv(index=False), "no column holds numbers"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        omica.io.read_table(save(tmp_path, text))


def test_the_decimal_mark_can_be_named(tmp_path):
    path = save(tmp_path, "gene;a;b\nX;1.234;12\nY;5;2.500\n")
    assert [omica.io.read_table(path, decimal=mark).X[0, 0] for mark in ".,"] == [1.234, 1234]


@pytest.mark.parametrize(
    "text",
    [
        SHEET.to_csv(index=False),
        SHEET[::-1].to_csv(sep=";", decimal=","),
        SHEET[["dose", "group", "sample"]].to_csv(sep="\t", index=False),
        "\ufeffOur samples\r\n\r\n" + SHEET.to_csv(index=False, lineterminator="\r\n") + ",,\r\n",
        SHEET.set_index("sample").to_csv(index_label=False),
        SHEET.assign(sample=[" S1", "S2 ", "s3.bam", "S4"]).to_csv(index=False),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_sample_sheet_joins_by_name_and_shows_the_orientation(tmp_path, text, transposed):
    table = save(tmp_path, (CLEAN.T if transposed else CLEAN).to_csv())
    adata = omica.io.read_table(table, samples=save(tmp_path, text, "samples.csv"))
    assert_clean(adata)
    assert adata.obs.to_dict("list") == SHEET[["group", "dose"]].to_dict("list")


def test_unmatched_samples_are_reported(tmp_path):
    table = save(tmp_path, CLEAN.to_csv())
    with pytest.warns(UserWarning) as caught:
        adata = omica.io.read_table(
            table, samples=save(tmp_path, "id,age\ns1,30\ns2,41\ns3,5\ns9,7\n", "s.csv")
        )
    assert ["'s4'" in str(caught[0].message), "'s9'" in str(caught[1].message)] == [True, True]
    assert adata.obs["age"].fillna(-1).tolist() == [30, 41, 5, -1]
    for text, message in [
        ("id,age\nx,1\ny,2\n", "no column names"),
        ("id,age\ns1,1\ns1,2\n", "several rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            omica.io.read_table(table, samples=save(tmp_path, text, "s.csv"))


def test_cells_get_their_donors_row(tmp_path):
    adata = ad.AnnData(obs=pd.DataFrame({"donor": ["s4", "s1", "s2", "s3", "s4"]}, list("vwxyz")))
    omica.io.join_samples(adata, save(tmp_path, SHEET.to_csv(index=False)))
    assert adata.obs["dose"].tolist() == [4, 0.5, 1, 2.25, 4]


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("Leukemia_hgu95av2.trim.gct", {"skiprows": 2}, slice(1, None)),
        ("GSE19161_series_matrix.txt.gz", {"comment": "!"}, slice(None)),
        ("featureCountsExample.txt", {"skiprows": 1}, slice(5, None)),
    ],
)
def test_real_formats(data_folder, name, options, columns):
    path = data_folder / "formats" / name
    adata = omica.io.read_table(path)
    np.testing.assert_allclose(adata.X.T, pd.read_table(path, index_col=0, **options).iloc[:, columns])
    if name.startswith("GSE"):
        assert adata.obs.loc["GSM475065", ["survival in months", "event indicator"]].tolist() == [
            66,
            "censored",
        ]


@pytest.mark.parametrize(
    "text",
    [
        "donor,treated\n1,+\n2,-\n3,null\n",
        ",donor,treated\n0,1,+\n1,2,-\n2,3,null\n",
        "batch,donor,treated\n3,1,+\n2,2,-\n1,3,null\n",
    ],
)
def test_numbers_join_only_where_the_headers_agree(tmp_path, text):
    obs = pd.DataFrame(
        {"leiden": list("012301230"), "batch": [1, 2, 3] * 3, "donor": np.repeat([1, 2, 3], 3)}
    )
    adata = ad.AnnData(obs=obs.rename(index=str))
    omica.io.join_samples(adata, save(tmp_path, text))
    assert list(adata.obs["treated"]) == list(np.repeat(["+", "-", "null"], 3))


def test_numbered_samples_join_by_the_column_that_says_so(tmp_path):
    adata, text = ad.AnnData(obs=pd.DataFrame(index=list("123"))), "order,sample,g\n1,3,c\n2,2,b\n3,1,a\n"
    omica.io.join_samples(adata, save(tmp_path, text))
    assert list(adata.obs["g"]) == list("abc")
    with pytest.raises(ValueError, match="both 'order' and 'tube'"):
        omica.io.join_samples(ad.AnnData(obs=adata.obs[[]]), save(tmp_path, text.replace("sample", "tube")))
