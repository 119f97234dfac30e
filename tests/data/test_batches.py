import errno
import gzip
import mmap
import tempfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regpipe.data import reader
from regpipe.data.formats import header, lines
from regpipe.data.parsing import columns
from regpipe.data.spill import release
from regpipe.errors import InputError, RegpipeError

ROWS = 400


def late(early, last, separator=","):
    """A file in which only the last row of x differs from the others."""
    values = [early] * (ROWS - 1) + [last]
    rows = [("y", "x"), *((str(row % 7), value) for row, value in enumerate(values))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("content", "first", "last"),
    [
        (late("b", "a"), "b", "a"),
        (late("1", "2.5"), "1", "2.5"),
        (late("1", "2,5", ";"), "1", "2.5"),
        (late("1,812", "2,5", "\t"), "1.812", "2.5"),
        (late("1,812", "2.5", "\t"), "1812", "2.5"),
        (late("1.812", "1.234,5", ";"), "1812", "1234.5"),
        (late("01/02/2024", "01/31/2024"), "2024-01-02", "2024-01-31"),
        (late("", "a"), "NA", "a"),
        (late("None", "a"), "None", "a"),
        (late("None", "1"), "NA", "1"),
        (late("F", "M"), "F", "M"),
    ],
    ids=lambda value: value[-14:],
)
def test_the_last_batch_decides_how_the_first_is_read(load, cells, shrink, content, first, last):
    shrink()
    assert cells(load(content))["x"] == [first] * (ROWS - 1) + [last]


def test_a_stray_word_in_the_last_batch_is_named_with_its_line(load, shrink):
    shrink()
    table = load("Title\n\n" + late("1", "4.2o").replace("\n3,", "\n\n3,", 1))
    assert table.faults["x"].startswith(f"data.csv:{ROWS + 4} (row {ROWS}): column 'x' has '4.2o'")


def test_a_bad_byte_past_the_sample_is_named_with_its_line(load, shrink, monkeypatch):
    shrink()
    monkeypatch.setattr(lines, "_SAMPLE_BYTES", 100)
    with pytest.raises(InputError, match=f"data.csv:{ROWS + 1}: this line is not UTF-8"):
        load(late("a", "é").encode("cp1252"))


@pytest.mark.parametrize("seed", range(24))
def test_batches_change_nothing(load, cells, shrink, seed):
    rng = np.random.default_rng(seed)
    separator, end = ",;\t "[seed % 4], ["\n", "\r\n", "\r"][seed % 3]
    words = ["b", "é", f'"c{separator.replace(chr(9), "")}d"', "NA", "007", '"say ""e"""']
    words += ['"two\nlines"'] * (seed % 6 == 0)
    rows = [
        [
            f"{rng.normal():.3f}",
            rng.choice(words),
            rng.choice(["1", "NA", "2", "?"], p=[0.5, 0.2, 0.29, 0.01]),
        ]
        for _ in range(ROWS)
    ]
    text = [separator.join(row) for row in [["y", "g", "n"], *rows, ["Total", "NA", "NA"]]]
    for position in rng.integers(2, ROWS, 4):
        text.insert(position, rng.choice(["", separator * 2, "  "]))
    content = ("A title" + end + end.join(text) + end).encode(
        ["utf-8", "utf-16", "cp1252"][seed // 8]
    )
    content = gzip.compress(content) if seed % 5 == 0 else content
    whole = load(content)
    shrink()
    batched = load(content)
    assert cells(whole)["y"] == [f"{float(row[0]) + 0:.15g}" for row in rows]
    assert cells(batched) == cells(whole)
    assert batched.columns["g"].levels == whole.columns["g"].levels
    assert batched.notes == whole.notes


def test_a_long_preamble_may_be_skipped(load, shrink):
    shrink()
    notes = header.SAMPLE_ROWS + 5
    assert load("note\n" * notes + late("1", "2"), skip=notes).rows == ROWS


def test_parquet_levels_may_first_appear_in_the_last_batch(load, cells, shrink, tmp_path):
    shrink()
    groups = ["b"] * (ROWS - 1) + ["a"]
    pq.write_table(pa.table({"y": range(ROWS), "g": groups}), tmp_path / "data.parquet")
    table = load(path="data.parquet")
    assert (cells(table)["g"], table.columns["g"].levels) == (groups, ("a", "b"))


def test_only_a_large_source_leaves_columns_unread(load, monkeypatch):
    assert list(load(late("1", "2"), wanted={"x"}).columns) == ["y", "x"]
    monkeypatch.setattr(reader, "SMALL_BYTES", 100)
    table = load(wanted={"x", "absent"})
    assert (list(table.columns), table.unread) == (["x"], ("y",))
    assert load(wanted=()).rows == ROWS


def test_spilled_values_are_a_read_only_map_that_survives_release(load, shrink):
    shrink()
    values = load(late("1", "2")).columns["x"].values
    assert isinstance(values.base.obj, mmap.mmap)
    assert not values.flags.writeable
    release(values[10:20])
    assert values.sum() == ROWS + 1


def test_release_leaves_other_arrays_alone(tmp_path):
    np.zeros(1000).tofile(tmp_path / "zeros")
    private = np.memmap(tmp_path / "zeros", np.float64, "c")
    private[:] = 1
    release(private)
    assert private.sum() == 1000


def test_a_full_disk_is_named(load, shrink, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    shrink()
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(RegpipeError, match=r"No space left on device.*TMPDIR"):
        load(late("1", "2"))


def test_too_many_levels_spoil_only_their_column(load, shrink, monkeypatch):
    shrink()
    monkeypatch.setattr(columns, "MOST_LEVELS", 50)
    table = load("y,x\n" + "".join(f"{row % 7},id{row}\n" for row in range(ROWS)))
    assert list(table.faults) == ["x"]
    assert "more than 50 different values" in table.faults["x"]


@pytest.mark.parametrize(
    "cell", ["1.50", "n/a", "NaN", "Infinity", " 2.5", "1e400", "word", "9007199254740993"]
)
@pytest.mark.parametrize("specs", [None, {"x": {"type": "factor"}}])
def test_fractions_read_as_floats_equal_those_read_as_text(load, shrink, cell, specs):
    values = [f"0{row % 7}.50" for row in range(400)] + [cell] * 500 + ["NA", "3.25"] * 20
    content = "x,y\n" + "".join(f"{value},{row}.5\n" for row, value in enumerate(values))
    whole = load(content, specs)  # One last block, which is read row by row.
    shrink()
    cut = load(content, specs)
    assert (cut.faults, cut.notes) == (whole.faults, whole.notes)
    assert cut.columns["x"].levels == whole.columns["x"].levels
    np.testing.assert_array_equal(cut.columns["x"].values, whole.columns["x"].values)


def test_many_typographic_minus_signs_are_still_utf_8(load):
    values = np.random.default_rng(1).normal(size=(3000, 2)).round(3)
    table = load("x,y,z\n" + "".join(f"{x},{y},a\n" for x, y in values).replace("-", "−"))
    assert "UTF-8" in table.notes[0]
    np.testing.assert_array_equal(table.columns["x"].values, values[:, 0])


@pytest.mark.parametrize("seed", range(12))
def test_the_range_that_reading_finds_is_that_of_the_values(load, shrink, seed):
    shrink()
    rng = np.random.default_rng(seed)
    words = np.array([f"{value:.2f}" for value in rng.normal(size=ROWS)], dtype=object)
    odd = ["", "NA", "n/a", "-999", "Inf", "1e9"][seed % 6]
    start = rng.integers(ROWS - 100)
    words[start : start + (100 if seed < 6 else 1)] = odd
    content = "y,x\n" + "".join(f"{row % 7},{word}\n" for row, word in enumerate(words))
    for column in load(content, {"x": {"missing": ["-999"]}}).columns.values():
        values = column.values
        assert column.range == (np.nanmin(values), np.nanmax(values), np.isnan(values).any())
        assert column[:5].range is None
        assert replace(column, values=values + 1).range is None
