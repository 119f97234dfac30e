import os

import pandas as pd
import pytest

from regpipe.data.hashing import digest
from regpipe.errors import InputError
from regpipe.study.data_keys import DataSource

SALES = {"y": [1.5, 2, 4, 8], "year": [2023, 2023, 2024, 2024], "area": ["NA", "a/b", None, "NA"]}


@pytest.fixture
def sales(tmp_path):
    pd.DataFrame(SALES).to_parquet(tmp_path / "sales", partition_cols=["year", "area"])
    (tmp_path / "sales" / "_SUCCESS").touch()
    (tmp_path / "sales" / "_temporary").mkdir()
    (tmp_path / "sales" / "_temporary" / "half.parquet").write_text("PAR1")
    return tmp_path / "sales"


def test_partitions_are_columns(load, cells, sales):
    table = load(path="sales")
    rows = sorted(zip(*(cells(table)[name] for name in SALES), strict=True))
    assert [row[:2] for row in rows] == [
        ("1.5", "2023"),
        ("2", "2023"),
        ("4", "2024"),
        ("8", "2024"),
    ]
    area = table.columns["area"]
    assert (area.levels, int(pd.isna(area.values).sum())) == (("a/b", "NA"), 1)
    assert table.columns["year"].kind == "number"
    assert load(path="sales/year=2023").rows == 2


def test_the_hash_follows_the_partitions_names(load, sales):
    source = DataSource(path="sales")
    before = digest(source, sales.parent)
    assert before == load(path="sales").sha256
    (sales / "year=2024").rename(sales / "year=2025")
    assert digest(source, sales.parent) != before


def test_every_part_must_be_a_regular_file(load, sales):
    os.mkfifo(sales / "year=2024" / "pipe.parquet")
    with pytest.raises(InputError, match=r"pipe\.parquet is not a regular file"):
        load(path="sales")


def test_a_delta_table_is_refused(load, sales):
    (sales / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        load(path="sales")


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_categories_in_one_file_make_a_factor_in_all(load, cells, tmp_path, names):
    doses = {names[0]: [10, 30], names[1]: pd.Categorical([20, 10], ordered=True)}
    for name, values in doses.items():
        pd.DataFrame({"dose": values}).to_parquet(tmp_path / f"{name}.parquet")
    table = load(path="*.parquet")
    assert cells(table)["dose"] == [str(dose) for name in "ab" for dose in doses[name]]
    assert table.columns["dose"].levels == ("10", "20", "30")
    assert table.columns["dose"].ordered


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("others", [[10, 30], [10.0, 30.0], [None, None]])
def test_text_in_one_file_is_never_taken_for_positions(load, cells, tmp_path, names, others):
    doses = {names[0]: others, names[1]: ["20", "10"]}
    for name, values in doses.items():
        pd.DataFrame({"dose": values}).to_parquet(tmp_path / f"{name}.parquet")
    wanted = [str(int(dose)) if dose else "NA" for name in "ab" for dose in doses[name]]
    for spec, kind in (({}, "factor"), ({"type": "number"}, "number")):
        table = load(path="*.parquet", columns={"dose": spec})
        assert (cells(table)["dose"], table.columns["dose"].kind) == (wanted, kind)


@pytest.mark.parametrize("store", [list, pd.Categorical])
def test_a_number_and_its_other_spelling_are_not_made_two_levels(load, cells, tmp_path, store):
    pd.DataFrame({"dose": [0.5, 1.0]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"dose": store(["0.5", "1.0"])}).to_parquet(tmp_path / "b.parquet")
    assert "numbers in some files and text in others" in load(path="*.parquet").faults["dose"]
    for spec in ({"type": "number"}, {"recode": {"1.0": "1"}}):
        table = load(path="*.parquet", columns={"dose": spec})
        assert (cells(table)["dose"], table.faults) == (["0.5", "1"] * 2, {})


@pytest.mark.parametrize("others", [pd.Categorical(["1.1", "1.10"]), [None, None]])
def test_versions_stay_apart_where_no_file_holds_numbers(load, tmp_path, others):
    pd.DataFrame({"version": ["1.1", "1.10"]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"version": others}).to_parquet(tmp_path / "b.parquet")
    table = load(path="*.parquet")
    assert (table.columns["version"].levels, table.faults) == (("1.1", "1.10"), {})
