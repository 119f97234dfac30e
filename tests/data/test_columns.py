import csv
import io

import numpy as np
import pytest
from pydantic import ValidationError

from regpipe.study.data_keys import ColumnSpec, DataSource

QUARTERS = [f"{year}Q{quarter}" for year in range(1990, 2000) for quarter in (1, 2, 3)]


@pytest.fixture
def column(load):
    """Read a file whose column x holds the given cells."""

    def column(values, spec=None, separator=",", **keys):
        text = io.StringIO()
        rows = [("id", "x"), *((f"r{row}", value) for row, value in enumerate(values))]
        csv.writer(text, delimiter=separator).writerows(rows)
        return load(text.getvalue(), {"x": spec or {}}, **keys)

    return column


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["1", "?", ".", "N/A", "#DIV/0!", "NaN", ""], "number", ["1"] + ["NA"] * 6),
        (
            ["+1", ".5", "3.", "1e3", "-2E-2", "007"],
            "number",
            ["1", "0.5", "3", "1000", "-0.02", "7"],
        ),
        (["+1", ".5", "3.", "1e3", "?"], "number", ["1", "0.5", "3", "1000", "NA"]),
        (["1,812", "1,234,567"], "number", ["1812", "1234567"]),
        (["1,812", "0,5"], "number", ["1.812", "0.5"]),
        (["1,812", "2.5"], "number", ["1812", "2.5"]),
        (["1.812", "2.500"], "number", ["1.812", "2.5"]),
        (["$1,812", "-$5", "($2.50)"], "number", ["1812", "-5", "-2.5"]),
        (["12,34,567", "1'000.5"], "number", ["1234567", "1000.5"]),
        (["45%", "2.5 %"], "number", ["45", "2.5"]),
        (["None", "Big", "NA", ""], "factor", ["None", "Big", "NA", "NA"]),
        (["(1)", "(2)"], "factor", ["(1)", "(2)"]),
        (["18-24", "25-34", "65+"], "factor", ["18-24", "25-34", "65+"]),
        (["1.2.10", "1.3.11", "10-11-12"], "factor", ["1.2.10", "1.3.11", "10-11-12"]),
        (["Jan-1-1995", "Friday, January 5, 2024"], "date", ["1995-01-01", "2024-01-05"]),
        (QUARTERS, "factor", QUARTERS),
        (["New York", "New\u00a0York"], "factor", ["New York", "New York"]),
        (["F", "M"], "factor", ["F", "M"]),
        (["T", "false", "True", "?"], "logical", ["TRUE", "FALSE", "TRUE", "NA"]),
        (["2024-01-05", "2024/2/29", "-"], "date", ["2024-01-05", "2024-02-29", "NA"]),
        (["01/02/2024", "31/01/2024"], "date", ["2024-02-01", "2024-01-31"]),
        (["1/2/24", "1/31/99"], "date", ["2024-01-02", "1999-01-31"]),
        (["01.02.2024", "03.04.24"], "date", ["2024-02-01", "2024-04-03"]),
        (
            ["5 Jan 2024", "05-Sept-24", "05JAN2024"],
            "date",
            ["2024-01-05", "2024-09-05", "2024-01-05"],
        ),
        (["March 1st, 2024", "Mar 2 2024"], "date", ["2024-03-01", "2024-03-02"]),
        (["2024-01-05T06:30:15Z"], "date", ["2024-01-05 06:30:15"]),
        (["2024-01-05 01:00+02:00"], "date", ["2024-01-04 23:00:00"]),
        (
            ["1/31/2024 12:30 AM", "1/31/2024 1:00 PM"],
            "date",
            ["2024-01-31 00:30:00", "2024-01-31 13:00:00"],
        ),
    ],
)
def test_cells_are_judged_by_their_column(column, cells, values, kind, expected):
    table = column(values)
    assert (table.columns["x"].kind, cells(table)["x"]) == (kind, expected)


def test_dates_count_days_from_1970_as_in_r(column):
    assert column(["1970-01-02", "2024-01-05 12:00"]).columns["x"].values.tolist() == [1, 19727.5]


@pytest.mark.parametrize("mark", ".,")
def test_random_numbers_survive_any_notation(column, mark):
    rng = np.random.default_rng(1)
    numbers = (rng.normal(size=300) * 10.0 ** rng.integers(-2, 9, 300)).round(3)
    swap = str.maketrans(".,", ",.") if mark == "," else {}
    for form in ("{:.3f}", "{:,.3f}", "{:,.3f} €", "{:.15e}"):
        table = column([form.format(number).translate(swap) for number in numbers], separator=";")
        assert table.columns["x"].values == pytest.approx(numbers, rel=1e-15)


@pytest.mark.parametrize(
    ("values", "spec", "message"),
    [
        (
            ["1", "4.2o", "3"],
            {},
            "data.csv:3 (row 2): column 'x' has '4.2o', which is not a number",
        ),
        (["4.2o", "1", "3"], {}, "data.csv:2 (row 1)"),
        (["1", "-Inf"], {}, "infinite"),
        (["1", "1e999"], {}, "infinite"),
        (["1,812", "950"], {}, "`decimal: "),
        (["1.5", "2.25", "3,5"], {}, "'3,5', which is not a number"),
        (["01/02/2024", "03/04/2024"], {}, "`dates: dmy`"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], {}, "not a date with the day first"),
        (["2024-01-05", "2023-02-29"], {}, "'2023-02-29', which is not a date"),
        (["$5", "€6"], {}, "mixes numbers with $ and €"),
        (["5%", "0.06"], {}, "mixes numbers with % and no sign"),
        ([f"{kg} kg" for kg in range(20)], {}, "numbers mixed with text, such as '0 kg'"),
        (["low"] * 30 + [f"{i}.5" for i in range(20)], {}, "such as 'low'"),
        (["a", "b"], {"type": "number"}, "'a', which is not a number"),
        (["a", "c"], {"levels": ["a", "b"]}, "data.csv:3 (row 2): column 'x' has 'c'"),
        (["low", "high"], {"reference": "lwo"}, "Did you mean 'low'?"),
    ],
)
def test_a_doubtful_column_is_a_fault_of_that_column_alone(column, values, spec, message):
    table = column(values, spec)
    assert list(table.faults) == ["x"]
    assert message in table.faults["x"]
    assert not np.isinf(table.columns["x"].values).any()


def test_one_slip_among_numbers_makes_no_factor(column):
    assert column(["1", "4.2o", "3"]).columns["x"].kind == "number"


def test_a_point_before_three_digits_is_doubtful_between_semicolons(column):
    assert "`decimal: " in column(["1.812", "950"], separator=";").faults["x"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('x,z\n"1,812",0.5\n950,1\n', 1812),
        ("x;z\n1,812;0,5\n950;1\n", 1.812),
        ("x;z\n1.812;0,5\n950;1\n", 1812),
    ],
)
def test_other_columns_settle_the_decimal_mark(load, content, expected):
    assert load(content).columns["x"].values.tolist() == [expected, 950]


@pytest.mark.parametrize(
    ("values", "spec", "keys", "expected"),
    [
        (["1,812"], {}, {"decimal": "."}, ["1812"]),
        (["1,812"], {}, {"decimal": ","}, ["1.812"]),
        (["1.812"], {}, {"decimal": ","}, ["1812"]),
        (["01/02/2024"], {}, {"dates": "dmy"}, ["2024-02-01"]),
        (["01/02/2024"], {}, {"dates": "mdy"}, ["2024-01-02"]),
        (["1", "4.2o", "-9.0"], {"missing": ["4.2o", "-9"]}, {}, ["1", "NA", "NA"]),
        (["1", "Inf"], {"missing": "Inf"}, {}, ["1", "NA"]),
        (["20240105", "2024-02"], {"type": "date"}, {}, ["2024-01-05", "2024-02-01"]),
        (["TRUE", "FALSE"], {"type": "number"}, {}, ["1", "0"]),
        (["1", "FALSE"], {"type": "logical"}, {}, ["TRUE", "FALSE"]),
        (["5%", "6"], {"type": "number"}, {}, ["5", "6"]),
    ],
)
def test_a_key_settles_a_column(column, cells, values, spec, keys, expected):
    assert cells(column(values, spec, **keys))["x"] == expected


@pytest.mark.parametrize(
    ("values", "spec", "levels", "codes"),
    [
        (["b", "B", "a", "é"], {}, ("a", "b", "B", "é"), [1, 2, 0, 3]),
        (["10", "9", "9.0"], {"type": "factor"}, ("9", "10"), [1, 0, 0]),
        (["02134", "10001"], {"type": "factor"}, ("02134", "10001"), [0, 1]),
        (["F", "F"], {"type": "factor"}, ("F",), [0, 0]),
        (["5.0", "7"], {"levels": [5, 6, 7], "reference": 7}, ("7", "5", "6"), [1, 0]),
        (["a", "b", "c"], {"reference": "c"}, ("c", "a", "b"), [1, 2, 0]),
        (["NA", "EU"], {"levels": ["NA", "EU"]}, ("NA", "EU"), [0, 1]),
        (["low", "LOW", "high"], {"recode": {"LOW": "low"}}, ("high", "low"), [1, 1, 0]),
    ],
)
def test_levels_come_in_the_order_that_r_or_the_study_gives(column, values, spec, levels, codes):
    found = column(values, spec).columns["x"]
    assert (found.kind, found.levels, found.values.tolist()) == ("factor", levels, codes)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        (["low", "LOW", "high"], "recode: {'LOW': 'low'}"),
        (["a", "b", "?"], "missing: ['?']"),
    ],
)
def test_a_likely_slip_is_pointed_out_with_its_key(column, values, key):
    assert key in column(values).warnings["x"]


@pytest.mark.parametrize("values", [["20", "85", "99"], ["-9", "-5", "12"], ["None", "Big"]])
def test_ordinary_values_raise_no_warning(column, values):
    assert column(values).warnings == {}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"path": "a.csv", "separator": "ab"},
        {"path": "a.csv", "encoding": "rot13"},
        {"path": "a.xlsx", "range": "B3"},
        {"path": "a.db", "query": "SELECT 1"},
    ],
)
def test_impossible_data_keys_are_refused(keys):
    with pytest.raises(ValidationError):
        DataSource(**keys)


@pytest.mark.parametrize("keys", [{"type": "number", "levels": ["a"]}, {"levels": ["a", "a"]}])
def test_impossible_column_keys_are_refused(keys):
    with pytest.raises(ValidationError):
        ColumnSpec(**keys)


LONG = ["9007199254740993", "9007199254740992", "-1234567890123456781", "-1234567890123456782"]


def test_codes_too_long_for_a_float_are_never_merged_in_silence(column, cells):
    assert "type: factor" in column(LONG).faults["x"]
    assert column(LONG).columns["x"].text(0) == LONG[0]  # As an `id`, it needs no key.
    assert cells(column(LONG, {"type": "factor"}))["x"] == LONG
    assert column(LONG, {"type": "number"}).columns["x"].values[1] == 2**53
    assert column(["1e20", "2.5e30"]).columns["x"].values.tolist() == [1e20, 2.5e30]
