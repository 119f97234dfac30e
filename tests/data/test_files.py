import hashlib

import pytest

from regpipe.data import reader
from regpipe.data.hashing import digest, files
from regpipe.errors import InputError, RegpipeError
from regpipe.study.data_keys import DataSource

WEEKS = DataSource(path="week*.csv")


@pytest.fixture
def weeks(tmp_path):
    (tmp_path / "week2.csv").write_text("y,g,day\n1.5,b,01/02/2024\n")
    (tmp_path / "week10.csv").write_text("g;day;y\na;13/02/2024;2,5\n")
    return tmp_path


def test_files_are_joined_in_natural_order_by_column_name(weeks, cells):
    assert cells(reader.read(WEEKS, weeks)) == {
        "y": ["1.5", "2.5"],
        "g": ["b", "a"],
        "day": ["2024-02-01", "2024-02-13"],
    }
    assert [path.name for path in files(WEEKS, weeks)] == ["week2.csv", "week10.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y,group,day\n1,a,NA\n", "week11.csv does not have .* lacks 'g' and adds 'group'"),
        ("", "week11.csv is empty"),
        ("y,g,day\n1,a,NA\n2,", "week11.csv:3: the file stops"),
    ],
)
def test_a_file_that_does_not_fit_is_named(weeks, content, message):
    (weeks / "week11.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        reader.read(WEEKS, weeks)


def test_a_stray_word_names_its_own_file(weeks):
    (weeks / "week11.csv").write_text("y,g,day\n4.2o,a,NA\n")
    assert reader.read(WEEKS, weeks).faults["y"].startswith("week11.csv:2 (row 3)")


def test_a_total_with_no_label_is_caught_in_any_file(weeks):
    (weeks / "week3.csv").write_text("y,g,day\n1,a,NA\n2,b,NA\n4,a,NA\n7,,\n")
    with pytest.raises(InputError, match=r"week3\.csv: data row 4 adds up"):
        reader.read(WEEKS, weeks)


def test_the_digest_is_the_tables_hash_and_follows_the_content(weeks):
    one = DataSource(path="week2.csv")
    expected = hashlib.sha256((weeks / "week2.csv").read_bytes()).hexdigest()
    assert digest(one, weeks) == reader.read(one, weeks).sha256 == expected
    before = digest(WEEKS, weeks)
    assert before == reader.read(WEEKS, weeks).sha256
    (weeks / "week11.csv").write_text("y,g,day\n1,a,NA\n")
    assert digest(WEEKS, weeks) != before


@pytest.mark.parametrize("keys", [{"path": "http://127.0.0.1/a"}, {"url_env": "A", "query": "q"}])
def test_a_remote_source_has_no_digest_and_no_files(tmp_path, keys):
    source = DataSource(**keys)
    assert (digest(source, tmp_path), files(source, tmp_path)) == (None, [])


def test_a_name_with_brackets_is_no_pattern(load):
    assert load("y,x\n1,2\n", path="data [1].csv").name == "data [1].csv"


@pytest.mark.parametrize(
    ("path", "message"),
    [("week3.csv", "Did you mean 'week2.csv'"), ("*.tsv", "no file matches"), (".", "is a folder")],
)
def test_a_wrong_path_says_what_is_there(weeks, path, message):
    with pytest.raises(InputError, match=message):
        reader.read(DataSource(path=path), weeks)


@pytest.mark.parametrize("more", ["3,4\n", "3"])
def test_a_file_that_grows_while_it_is_read_is_not_used(load, tmp_path, monkeypatch, more):
    assemble = reader.assemble

    def append_first(*arguments):
        with (tmp_path / "data.csv").open("a") as file:
            file.write(more)
        return assemble(*arguments)

    monkeypatch.setattr(reader, "assemble", append_first)
    with pytest.raises(RegpipeError, match=r"data\.csv changed while being read"):
        load("y,x\n1,2\n")
