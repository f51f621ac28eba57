"""Tables are written so that pandas reads back the very values."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omica._files import frames
from omica._files.frames import write_frame

# pandas 2 needs the argument to read every digit.
pytestmark = pytest.mark.filterwarnings("ignore:The 'float_precision' argument")
ROW = st.tuples(
    st.text('a é,\t"\n\r[]', max_size=5).map("x{}".format),
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(allow_nan=False, allow_infinity=False, width=32),
)


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(rows=st.lists(ROW, min_size=1, max_size=6))
def test_every_cell_comes_back(suffix, separator, rows):
    frame = pd.DataFrame(rows, columns=["a\rname", "any", "count", "double", "single"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"table{suffix}"
        write_frame(frame.astype({"single": np.float32}), path)
        back = pd.read_csv(path, sep=separator, float_precision="round_trip")
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


@pytest.mark.parametrize("n", [0, 1, 50])
def test_the_text_is_that_of_pandas(n, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_CELLS_AT_ONCE", 40)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "group": pd.Categorical(rng.choice(["a", "b, c", None], n)),
            "present": pd.array(rng.choice([True, False, None], n).tolist(), "boolean"),
            "n": pd.array(rng.choice([3, None], n).tolist(), "Int64"),
            "IC1": rng.uniform(1, 9, n),
            "IC2": -rng.uniform(1, 9, n),
        }
    )
    write_frame(frame, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == frame.to_csv(index=False, lineterminator="\n")
