import numpy as np
import pandas as pd
import pytest

from regpipe.data.formats.dataframe import from_frame, from_records
from regpipe.errors import InputError
from regpipe.study.data_keys import ColumnSpec


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            " y ": [1.5, np.nan, 3.0],
            "n": pd.array([1, None, 3], "Int64"),
            "ok": [True, False, True],
            "g": ["b", None, "a"],
            "code": ["1", "2", "1"],
            "dose": pd.Categorical([10.0, None, 5.0], [10.0, 5.0], ordered=True),
            "band": pd.cut([1, 2, 3], [0, 2, 4]),
            "day": pd.to_datetime(["2024-01-05", None, "2024-01-07"]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "mixed": [1, "?", 2.5],
            7: np.float32([0.5, 1, 2]),
        }
    )


def test_every_pandas_type_has_its_counterpart(frame, cells):
    table = from_frame(frame, {})
    assert cells(table) == {
        "y": ["1.5", "NA", "3"],
        "n": ["1", "NA", "3"],
        "ok": ["TRUE", "FALSE", "TRUE"],
        "g": ["b", "NA", "a"],
        "code": ["1", "2", "1"],
        "dose": ["10", "NA", "5"],
        "band": ["(0, 2]", "(0, 2]", "(2, 4]"],
        "day": ["2024-01-05", "NA", "2024-01-07"],
        "month": ["2024-01-01", "2024-02-01", "2024-03-01"],
        "mixed": ["1", "NA", "2.5"],
        "7": ["0.5", "1", "2"],
    }
    kinds = "".join(column.kind[0] for column in table.columns.values())
    assert (kinds, table.row_names) == ("nnlffffddnn", None)
    assert (table.columns["dose"].levels, table.columns["dose"].ordered) == (("10", "5"), True)


def test_the_table_and_the_callers_frame_share_nothing(frame):
    before = frame.copy(deep=True)
    table = from_frame(frame, {"y": ColumnSpec(missing="3"), "n": ColumnSpec(type="factor")})
    pd.testing.assert_frame_equal(frame, before)
    assert not np.shares_memory(table.columns["y"].values, frame[" y "].to_numpy())
    assert table.columns["n"].levels == ("1", "3")


def test_an_index_labels_the_rows(frame):
    assert from_frame(frame.iloc[1:], {}).row_names.text(0) == "1"
    assert from_frame(frame.set_index(["code", "ok"]), {}).row_names.text(1) == "2 False"


def test_the_hash_follows_the_content(frame):
    hashes = [from_frame(data, {}).sha256 for data in (frame, frame.copy(), frame.assign(n=2))]
    assert hashes[0] == hashes[1] != hashes[2]


def test_measurements_left_as_text_are_not_fitted_as_groups():
    frame = pd.DataFrame({"hp": [str(hp) for hp in range(100, 130)] + ["?"]})
    assert "type: number" in from_frame(frame, {}).faults["hp"]
    assert from_frame(frame, {"hp": ColumnSpec(type="number")}).columns["hp"].values[0] == 100


def test_an_empty_frame_is_refused(frame):
    with pytest.raises(InputError, match="no rows"):
        from_frame(frame.iloc[:0], {})


def test_typed_rows_take_the_types_that_the_fit_saw(cells):
    records = [{"x": "1e3", "g": "5", "sex": "F"}, {"g": "6.0", "day": "2024-01-05"}]
    factor = ColumnSpec(type="factor")
    table = from_records(records, {"g": factor, "sex": factor}, "predict")
    assert cells(table) == {
        "x": ["1000", "NA"],
        "g": ["5", "6"],
        "sex": ["F", "NA"],
        "day": ["NA", "2024-01-05"],
    }
    assert [c.kind for c in table.columns.values()] == ["number", "factor", "factor", "date"]
