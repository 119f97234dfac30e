from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

CLOCK = [time(8, 30), time(0, 0, 1, 500_000), time(23, 59, 59)]
SPANS = [timedelta(minutes=90), timedelta(hours=49), timedelta(seconds=5)]
SECONDS = {"clock": [30600, 1.5, 86399], "span": [5400, 176400, 5]}


def seconds(table):
    assert table.faults == {}
    return {name: table.columns[name].values.tolist() for name in SECONDS}


def text(values):
    return "id,x\n" + "".join(f'r{row},"{value}"\n' for row, value in enumerate(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["08:30:00", "100:00:01", "-0:01:00", "?"], [30600, 360001, -60, np.nan]),
        (["08:30", "17:05"], [30600, 61500]),
        (["12:15 AM", "12:15 pm", "1:00:30 p.m."], [900, 44100, 46830]),
        (["1:23.5", "12:01.25"], [83.5, 721.25]),
        (["1 day, 2:00:00", "-1 days +23:00:00", "0:00:01,5"], [93600, -3600, 1.5]),
    ],
)
def test_times_in_text_are_seconds(load, values, expected):
    table = load(text(values))
    np.testing.assert_array_equal(table.columns["x"].values, expected)
    assert (table.faults, "Times are read as seconds in 'x'." in table.notes) == ({}, True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1:10", "1:20"], "minutes and seconds"),
        (["09:10", "45:20"], "minutes and seconds"),
        (["09:30", "1:02:10"], "minutes and seconds"),
        (["8", "8:30:00"], "mixes times with plain numbers"),
        (["8:00:00", "9:00:00", "noon"], "'noon', which is not a number"),
        ([f"{hour}h 30m" for hour in range(20)], "mixed with text"),
    ],
)
def test_unclear_times_are_a_fault(load, values, message):
    assert message in load(text(values)).faults["x"]


def test_a_type_settles_unclear_times(load):
    content = text(["1:10", "1:20"])
    assert load(content, {"x": {"type": "number"}}).columns["x"].values.tolist() == [4200, 4800]
    assert load(content, {"x": {"type": "factor"}}).columns["x"].levels == ("1:10", "1:20")


def test_times_in_a_workbook_are_seconds(load, tmp_path):
    book = openpyxl.Workbook()
    for row in [list(SECONDS), *zip(CLOCK, SPANS, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert seconds(load(path="book.xlsx")) == SECONDS


def test_times_in_parquet_are_seconds(load, tmp_path):
    pq.write_table(pa.table({"clock": CLOCK, "span": SPANS}), tmp_path / "a.parquet")
    assert seconds(load(path="a.parquet")) == SECONDS


@pytest.mark.parametrize("form", ["TIME11.2", "DTIME14.2"])
def test_times_in_spss_are_seconds_and_pass_24_hours(load, tmp_path, form):
    formats = dict.fromkeys(SECONDS, form)
    pyreadstat.write_sav(pd.DataFrame(SECONDS), str(tmp_path / "a.sav"), variable_format=formats)
    assert seconds(load(path="a.sav")) == SECONDS
