"""Results that omica 0.1.0 wrote, against what it made of them. See fixtures/format1/make.py."""

import gzip
import json
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import snapshot

import omica

FOLDER = Path(__file__).parent / "fixtures" / "format1"
EXPECTED = {
    name: {part: pd.DataFrame(**frame) for part, frame in frames.items()}
    for name, frames in json.loads(gzip.decompress((FOLDER / "expected.json.gz").read_bytes())).items()
}
WITH_CORRELATIONS = [name for name, frames in EXPECTED.items() if "correlations" in frames]
STORED = ("sources", "signatures", "components", "trace", "correlations", "enrichment")
every_file = pytest.mark.parametrize("name", EXPECTED)


@pytest.fixture
def old(name, tmp_path):
    path = tmp_path / "old.h5ad"
    path.write_bytes(gzip.decompress((FOLDER / f"{name}.h5ad.gz").read_bytes()))
    return ad.read_h5ad(path)


@pytest.fixture
def key(name):
    return "bulk" if name == "across_genes" else "ica"


def plain(column):
    return [None if pd.isna(value) else value for value in column]


def assert_holds(found, wanted, atol=0.0):
    """Later versions may add columns. JSON keeps seven digits, and no types."""
    assert list(found.index) == list(wanted.index)
    for name, column in wanted.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(found[name].astype(float), column, rtol=1e-6, atol=atol, err_msg=name)
        else:
            assert plain(found[name]) == plain(column), name


def assert_whole(adata, name, key, relabelled=False):
    for part, wanted in EXPECTED[name].items():
        if relabelled:
            wanted = wanted.drop(columns="label", errors="ignore")
        if part in STORED:
            assert_holds(getattr(omica.get, part)(adata, key=key), wanted)
        elif part.startswith("scan"):
            assert_holds(getattr(omica.get, part)(adata), wanted)


def assert_projects(adata, name, key):
    query = ad.AnnData(adata.X, obs=adata.obs[[]], var=adata.var[[]])[::2].copy()
    omica.tl.project(query, adata, key=key)
    assert_holds(omica.get.sources(query), EXPECTED[name]["projection"], atol=1e-4)


def assert_removes(adata, name, key):
    omica.tl.remove_components(adata, "IC2", key=key)
    wanted = EXPECTED[name]["removed"]
    assert_holds(adata.to_df(f"{key}_removed").loc[wanted.index], wanted, atol=1e-4)


@every_file
def test_it_opens_whole_and_reading_changes_nothing(old, name, key):
    assert old.uns[key]["format_version"] == 1
    before = snapshot(old)
    assert_whole(old, name, key)
    for table in ("correlations", "enrichment"):
        assert omica.get.has(old, table, key=key) == (table in EXPECTED[name])
    assert snapshot(old) == before


@pytest.mark.parametrize("name", ["across_obs"])
def test_its_labels_and_verdicts_select_components(old):
    assert list(omica.get.sources(old, ["first", "third"])) == ["IC1", "IC3"]
    kept = old.obsm.pop("X_ica_reliable")
    np.testing.assert_array_equal(old.obsm[omica.tl.keep_reliable(old)], kept)


@every_file
def test_it_projects(old, name, key):
    assert_projects(old, name, key)


@every_file
def test_it_removes(old, name, key):
    assert_removes(old, name, key)


@every_file
def test_it_reports(old, name, key, tmp_path):
    page = omica.io.write_report(old, tmp_path / "report.html", key=key).read_text(encoding="utf-8")
    assert all(component in page for component in EXPECTED[name]["components"].index)
    if name in WITH_CORRELATIONS:
        assert EXPECTED[name]["correlations"]["covariate"].iloc[0] in page


@every_file
def test_it_can_be_labelled_and_written_again(old, name, key, tmp_path):
    omica.tl.label_components(old, {"IC2": "second"}, key=key)
    old.write_h5ad(tmp_path / "again.h5ad")
    again = ad.read_h5ad(tmp_path / "again.h5ad")
    labels = list(EXPECTED[name]["components"].get("label", [""] * 3))
    assert list(omica.get.components(again, key=key)["label"]) == [labels[0], "second", labels[2]]
    assert_whole(again, name, key, relabelled=True)
    assert_projects(again, name, key)
    assert_removes(again, name, key)


@pytest.mark.parametrize("name", WITH_CORRELATIONS)
def test_its_tables_are_served_while_the_number_of_observations_is_unchanged(old, name, key):
    reordered = old[::-1].copy()
    assert_holds(omica.get.correlations(reordered, key=key), EXPECTED[name]["correlations"])


@pytest.mark.parametrize("name", WITH_CORRELATIONS)
@pytest.mark.parametrize("labelled", [False, True])
def test_its_tables_are_refused_once_observations_are_dropped(old, key, labelled):
    fewer = old[:-3].copy()
    if labelled:
        # Storing the result again must not make its tables look current.
        omica.tl.label_components(fewer, {"IC2": "second"}, key=key)
    with pytest.raises(ValueError, match=r"tl\.correlate"):
        omica.get.correlations(fewer, key=key)
