import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regpipe.data.formats import excel, r, stata_spss_sas
from regpipe.errors import InputError

FILES = Path(__file__).parent / "files"
DAYS = ["2024-01-05", "NA", "1969-12-31", "2024-02-29"]
ROWS = [
    ["g", "y", "day", "ok"],
    ["a", 1.234, date(2024, 1, 5), True],
    ["b", "#DIV/0!", date(2024, 1, 6), False],
    ["a", 3, date(2024, 1, 7), True],
    ["b", "4.5", date(2024, 1, 8), True],
]
EXPECTED = {
    "g": ["a", "b", "a", "b"],
    "y": ["1.234", "NA", "3", "4.5"],
    "day": ["2024-01-05", "2024-01-06", "2024-01-07", "2024-01-08"],
    "ok": ["TRUE", "FALSE", "TRUE", "TRUE"],
}


@pytest.fixture
def workbook(tmp_path):
    """A cover sheet, then a table with a title above, a total below and a summary beside it."""
    book = openpyxl.Workbook()
    book.active.append(["Read me", "This workbook holds a trial"])
    sheet = book.create_sheet("Trial")
    for row in [["The trial"], [], *ROWS, ["Total", 8.734]]:
        sheet.append([None, *row])
    sheet["G3"], sheet["H3"], sheet["G4"], sheet["H4"] = "group", "mean", "a", 2.1
    book.save(tmp_path / "book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"sheet": "Trial"},
        {"sheet": 2, "range": "B3:E7"},
        {"range": "B:E", "skip": 2},
        {"decimal": "."},
    ],
)
def test_the_table_is_found_in_a_workbook(load, cells, workbook, keys):
    assert cells(load(path=workbook, **keys)) == EXPECTED


def test_a_decimal_comma_does_not_change_a_workbooks_true_numbers(load, workbook):
    assert load(path=workbook, decimal=",").columns["y"].values[0] == 1.234


def test_a_cell_merged_down_a_column_fills_its_rows(load, cells, tmp_path):
    book = openpyxl.Workbook()
    for row in [["g", "y"], ["a", 1], [None, 2], ["b", 4]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "book.xlsx")
    assert cells(load(path="book.xlsx"))["g"] == ["a", "a", "b"]


def test_a_misspelt_sheet_gets_a_suggestion(load, workbook):
    with pytest.raises(InputError, match="Did you mean 'Trial'"):
        load(path=workbook, sheet="Trail")


def test_content_outranks_the_extension(load, cells, workbook, tmp_path):
    assert cells(load((tmp_path / workbook).read_bytes(), path="book.csv")) == EXPECTED
    assert cells(load("y\tx\n1\t2\n", path="export.xls")) == {"y": ["1"], "x": ["2"]}


def test_opendocument_is_read(load, cells, tmp_path):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = [text.format("g") + text.format("y"), text.format("a") + number.format(1.5)]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
    assert cells(load(path="book.ods")) == {"g": ["a"], "y": ["1.5"]}


def test_an_r_data_frame_keeps_its_types_levels_and_labels(load, cells):
    table = load(path=FILES / "trial.rds")
    assert cells(table) == {
        "y": ["1.5", "NA", "3.25", "4"],
        "count": ["1", "2", "NA", "4"],
        "dose": ["low", "high", "NA", "mid"],
        "grade": ["b", "a", "b", "a"],
        "site": ["Zürich", "NA", "Åre", "Zürich"],
        "ok": ["TRUE", "FALSE", "NA", "TRUE"],
        "day": DAYS,
        "at": [f"2024-01-05 0{hour}:00:00" for hour in (6, 7, 8, 9)],
        "sequence": ["1", "2", "3", "4"],
        "sex": ["Female", "Male", "Female", "Male"],
    }
    dose, grade = table.columns["dose"], table.columns["grade"]
    assert (dose.levels, dose.ordered) == (("low", "mid", "high"), False)
    assert (grade.levels, grade.ordered) == (("b", "a"), True)
    assert (table.labels, table.row_names.text(3)) == ({"y": "Yield"}, "z")


def test_an_r_data_frame_keeps_its_own_idea_of_missing(load):
    table = load(path=FILES / "declared.rds")

    def shown(name):
        column = table.columns[name]
        return [None if np.isnan(value) else column.describe(value) for value in column.values]

    assert shown("code") == ["1", None, "3", None, "2", "1"]
    assert shown("band") == ["No", "Yes", None, "No", None, "Yes"]
    assert shown("word") == ["a", None, "b", "a", "b", None]
    assert shown("added") == ["a", "b", "NA", "a", "b", "NA"]
    assert shown("region") == ["NA", "EU", None, "NA", "EU", "EU"]
    assert shown("digits") == ["1", "2.5", None, "100000", "0.333333333333333", "1"]
    assert shown("whole") == ["1", None, "100000", "1", "2", "3"]
    assert shown("falling") == ["6", "5", "4", "3", "2", "1"]
    assert shown("clock") == ["0", "30600", None, "90000", "1.5", "60"]


@pytest.mark.parametrize("codec", ["zstd", "gzip", "bz2"])
@pytest.mark.parametrize("name", ["packed.rds", "download"])
def test_a_compressed_r_file_is_known_by_its_content(load, tmp_path, codec, name):
    with pa.CompressedOutputStream(str(tmp_path / name), codec) as file:
        file.write((FILES / "declared.rds").read_bytes())
    assert load(path=name).columns["y"].values.tolist() == [2.1, 3.4, 1.2, 5.5, 4.1, 7.9]
    with pytest.raises(InputError, match="cut short"):
        load((tmp_path / name).read_bytes()[:-30], path=name)


def test_a_zip_archive_is_not_taken_for_a_broken_workbook(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", "y,x\n1,2\n")
    with pytest.raises(InputError, match="is a zip archive"):
        load(path="data.zip")


def test_a_workspace_may_hold_functions_and_a_frame_may_hold_lists(load):
    table = load(path=FILES / "workspace.RData")
    assert table.columns["scaled"].values.tolist() == [-1, 0, 1]
    assert list(table.faults) == ["nested"]


def test_a_workspace_with_two_frames_asks_which(load):
    with pytest.raises(InputError, match="`object: 'trial'`"):
        load(path=FILES / "two.RData")
    assert load(path=FILES / "two.RData", object="awkward").rows == 3
    with pytest.raises(InputError, match="holds no data frame"):
        load(path=FILES / "vector.rds")


@pytest.mark.parametrize("kind", ["dta", "sav", "xpt", "sas7bdat"])
def test_stata_spss_and_sas_keep_dates_and_variable_labels(load, cells, kind):
    table = load(path=FILES / f"survey.{kind}")
    assert (cells(table)["y"], cells(table)["day"]) == (["1.5", "NA", "3.25", "4"], DAYS)
    assert table.labels == {"y": "Yield"}


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_make_a_factor_only_when_every_value_has_one(load, cells, kind):
    table = load(path=FILES / f"survey.{kind}")
    sex = table.columns["sex"]
    assert (sex.levels, sex.ordered, sex.text(0)) == (("Male", "Female"), False, "Female")
    assert table.columns["age"].kind == "number"
    assert "98 ('Refused')" in table.warnings["age"]

    specs = {"sex": {"type": "number"}, "age": {"missing": "98"}}
    table = load(path=FILES / f"survey.{kind}", columns=specs)
    assert (cells(table)["sex"], cells(table)["age"][2]) == (["2", "1", "2", "1"], "NA")
    assert table.warnings == {}


def test_parquet_keeps_types_level_order_and_the_index(load, cells, tmp_path):
    frame = pd.DataFrame(
        {
            "dose": pd.Categorical(["high", None, "low"], ["low", "high"]),
            "n": pd.array([1, None, 3], "Int64"),
            "price": [Decimal("0.1"), Decimal("2.35"), None],
            "zip": ["02134", "10001", "02134"],
            "day": [date(2024, 1, 5), None, date(2024, 1, 7)],
        },
        index=["a", "b", "c"],
    )
    frame.to_parquet(tmp_path / "data.parquet", row_group_size=1)
    table = load(path="data.parquet")
    assert cells(table) == {
        "dose": ["high", "NA", "low"],
        "n": ["1", "NA", "3"],
        "price": ["0.1", "2.35", "NA"],
        "zip": ["02134", "10001", "02134"],
        "day": ["2024-01-05", "NA", "2024-01-07"],
    }
    assert (table.columns["dose"].levels, table.row_names.text(2)) == (("low", "high"), "c")


def test_a_column_of_an_unusable_type_spoils_only_itself(load, tmp_path):
    columns = {"y": [1.0, 2.0], "blob": [b"\xff", b"\xfe"], "list": [[1], [2]]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    faults = load(path="data.parquet").faults
    assert list(faults) == ["blob", "list"]
    assert all("cannot be fitted" in fault for fault in faults.values())


@pytest.mark.parametrize(
    "name", ["trial.rds", "survey.dta", "survey.sav", "book.xlsx", "a.parquet"]
)
def test_half_a_file_is_refused(load, workbook, tmp_path, name):
    pq.write_table(pa.table({"y": [1.0, 2.0]}), tmp_path / "a.parquet")
    whole = (FILES / name if (FILES / name).exists() else tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="cut short"):
        load(whole[: len(whole) // 2], path=name)


def test_formats_that_cannot_stream_refuse_a_large_file(load, workbook, monkeypatch):
    for module, path in [
        (excel, workbook),
        (r, FILES / "trial.rds"),
        (stata_spss_sas, FILES / "survey.dta"),
    ]:
        monkeypatch.setattr(module, "MOST_MEGABYTES", 0)
        with pytest.raises(InputError, match="must be loaded whole"):
            load(path=path)


def test_parquet_keeps_categories_of_numbers_the_text_na_and_long_codes(load, cells, tmp_path):
    frame = pd.DataFrame(
        {
            "cyl": pd.Categorical([10, 4, None]),
            "rank": pd.Categorical([0.5, 2, 1], ordered=True),
            "region": ["NA", "EU", None],
            "version": ["1.1", "1.10", "2"],
            "code": [2**60 + 1, 2**60, 7],
        }
    )
    frame.to_parquet(tmp_path / "a.parquet")
    assert list(load(path="a.parquet").faults) == ["code"]
    table = load(path="a.parquet", columns={"code": {"type": "factor"}})
    assert {name: (c.levels, c.ordered) for name, c in table.columns.items()} == {
        "cyl": (("4", "10"), False),
        "rank": (("0.5", "1", "2"), True),
        "region": (("EU", "NA"), False),
        "version": (("1.1", "1.10", "2"), False),
        "code": (("7", str(2**60), str(2**60 + 1)), False),
    }
    np.testing.assert_array_equal(table.columns["region"].values, [1, 0, np.nan])


@pytest.mark.parametrize("labels", [{}, {"g": {1: "low"}}])
def test_labels_in_one_file_and_codes_in_another_are_not_joined(load, cells, tmp_path, labels):
    frame, named = pd.DataFrame({"g": [1, 2]}), {"1": "low", "2": "high"}
    frame.to_stata(tmp_path / "a.dta", value_labels={"g": {1: "low", 2: "high"}})
    frame.to_stata(tmp_path / "b.dta", value_labels=labels)
    assert "labels in some files and bare codes in others" in load(path="*.dta").faults["g"]
    if not labels:
        half = load(path="*.dta", columns={"g": {"recode": {"1": "low"}}})
        assert "{2: LABEL}" in half.faults["g"]
    assert not load(path="*.dta", columns={"g": {"recode": named}}).faults
    assert cells(load(path="*.dta", columns={"g": {"recode": named}}))["g"] == ["low", "high"] * 2
    assert cells(load(path="*.dta", columns={"g": {"type": "number"}}))["g"] == ["1", "2"] * 2
