"""Small data files that would take minutes or gigabytes."""

import bz2
import gzip
import lzma
import zipfile
from functools import partial
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from regpipe.data.formats.lines import split
from regpipe.data.reader import read
from regpipe.errors import InputError
from regpipe.study.data_keys import DataSource

TABLE = [("y", "x"), *((i * i % 7, i) for i in range(30))]


def workbook(path, stray, on_another_sheet=False):
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    book.active["XFC1048575"].number_format = "0.0"  # Formatted, but empty.
    (book.create_sheet() if on_another_sheet else book.active)[stray] = "a note here"
    book.save(path)
    return DataSource(path=path.name)


@pytest.mark.parametrize(("stray", "column"), [("Z1048576", "26"), ("XFD1048576", "16,384")])
def test_a_far_cell_in_a_workbook_is_named(tmp_path, stray, column):
    with pytest.raises(InputError, match=f"row 1,048,576 and column {column},"):
        read(workbook(tmp_path / "a.xlsx", stray), tmp_path)


@pytest.mark.parametrize(("stray", "elsewhere"), [("A99999", False), ("Z1048576", True)])
def test_a_far_cell_that_costs_little_is_no_obstacle(tmp_path, stray, elsewhere):
    assert read(workbook(tmp_path / "a.xlsx", stray, elsewhere), tmp_path).rows == 30


def test_a_far_cell_in_an_open_document_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="1048575"/><table:table-row>'
            '<table:table-cell table:number-columns-repeated="25"/>'
            '<table:table-cell office:value="1"/></table:table-row></table:table>',
        )
    with pytest.raises(InputError, match="row 1,048,576 and column 26,"):
        read(DataSource(path="a.ods"), tmp_path)


def test_a_workbook_that_unpacks_to_a_vast_one_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<row/>" * 4_000_000)
    with pytest.raises(InputError, match="over 200 times its size"):
        read(DataSource(path="a.xlsx"), tmp_path)


def wide(path, columns):
    path.write_text("y,x" + ",c" * columns + "\n" + ("1,2" + ",3" * columns + "\n") * 3)
    return DataSource(path=path.name)


def test_of_very_many_columns_only_those_wanted_are_read(tmp_path):
    table = read(wide(tmp_path / "a.csv", 30_000), tmp_path, wanted=["y", "x"])
    assert (list(table.columns), table.unread[-1]) == (["y", "x"], "c.29999")


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="100,002 columns; the limit is 100,000"):
        read(wide(tmp_path / "a.csv", 100_000), tmp_path)


@pytest.mark.parametrize("filler", [b"\n", b"a"])
@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, partial(pa.compress, codec="zstd")]
)
def test_a_file_that_unpacks_to_a_vast_one_is_refused(tmp_path, pack, filler):
    packed = bytes(pack(b"y,x\n1,2\n")) + bytes(pack(filler * 10**6)) * 1000
    (tmp_path / "a.csv").write_bytes(packed)
    with pytest.raises(InputError, match="over 200 times its size"):
        read(DataSource(path="a.csv"), tmp_path)


def test_a_run_of_blank_lines_is_not_kept_and_lines_keep_their_numbers():
    rows = list(split("1,2\n" + "\n,\n" * 50_000 + "3,4\n", 1, ",", False, "a.csv"))
    assert len(rows) < 400
    assert (rows[-1].line, rows[-1].cells) == (100_002, ["3", "4"])


def test_an_endless_cell_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("y,x\n1,2\n3,4\n" + "a" * 200_000)
    with pytest.raises(InputError, match=":4: a cell has over"):
        read(DataSource(path="a.csv"), tmp_path)


@pytest.mark.parametrize("name", ["vast_sequence", "vast_text", "vast_rows"])
def test_an_r_file_cannot_describe_far_more_than_it_stores(name):
    with pytest.raises(InputError, match="far more values than it stores"):
        read(DataSource(path=f"{name}.rds"), Path(__file__).parent / "files")
