"""Results that omica 0.1.0 wrote, against what it made of them. See fixtures/format1/make.py."""

from pathlib import Path

import numpy as np
import pytest
from formats import (
    assert_holds,
    assert_projects,
    assert_removes,
    assert_reports,
    assert_whole,
    labelled_and_reread,
    read_expected,
    unpacked,
)
from helpers import snapshot

import omica

FOLDER = Path(__file__).parent / "fixtures" / "format1"
EXPECTED = read_expected(FOLDER)
WITH_CORRELATIONS = [name for name, frames in EXPECTED.items() if "correlations" in frames]
every_file = pytest.mark.parametrize("name", EXPECTED)


@pytest.fixture
def old(name, tmp_path):
    return unpacked(FOLDER, name, tmp_path)


@pytest.fixture
def key(name):
    return "bulk" if name == "across_genes" else "ica"


@every_file
def test_it_opens_whole_and_reading_changes_nothing(old, name, key):
    assert old.uns[key]["format_version"] == 1
    before = snapshot(old)
    assert_whole(old, EXPECTED[name], key)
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
    assert_projects(old, EXPECTED[name], key)


@every_file
def test_it_removes(old, name, key):
    assert_removes(old, EXPECTED[name], key)


@every_file
def test_it_reports(old, name, key, tmp_path):
    assert_reports(old, EXPECTED[name], key, tmp_path)


@every_file
def test_it_can_be_labelled_and_written_again(old, name, key, tmp_path):
    again = labelled_and_reread(old, EXPECTED[name], key, tmp_path)
    assert_projects(again, EXPECTED[name], key)
    assert_removes(again, EXPECTED[name], key)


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
