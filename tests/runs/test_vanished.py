import pytest

import regpipe
from tests.runs.weekly import Project, week

BY_REGION = "[{study: sales.yaml, data: regions/*.csv}]"


@pytest.fixture
def shop(tmp_path):
    Project(tmp_path).write(week(0), report={"sections": ["answer"]})
    (tmp_path / "regions").mkdir()
    for number, name in enumerate(["east", "north", "south"]):
        week(number).to_csv(tmp_path / "regions" / f"{name}.csv", index=False)
    return tmp_path


def codes(shop, studies=BY_REGION, formats="json", **options):
    (shop / "pipeline.yaml").write_text(f"studies: {studies}\nformats: {formats}\n")
    return [r.exit_code for r in regpipe.run_pipeline(shop / "pipeline.yaml", **options).values()]


def pages(shop):
    return [(shop / "reports" / name).read_text() for name in ("index.html", "sales/index.html")]


def test_a_file_that_vanishes_fails_and_stays_in_the_index_until_it_is_accepted(shop):
    assert codes(shop, formats="html") == [0, 0, 0]
    (shop / "regions" / "north.csv").unlink()
    assert codes(shop, formats="html") == codes(shop, formats="html") == [0, 0, 2]
    assert "2 done, 1 missing" in pages(shop)[0]
    assert "sales/north: its file is gone" in pages(shop)[1]
    (shop / "regions" / "south.csv").unlink()
    assert codes(shop, formats="html") == [0, 2, 2]
    assert "1 done, 2 missing" in pages(shop)[0]
    assert regpipe.accept(shop / "pipeline.yaml").run.isna().tolist() == [True, True]
    assert codes(shop, formats="html") == [0]
    assert "missing" not in pages(shop)[0]
    assert (shop / "reports" / "sales" / "north" / "report.html").is_file()
    (shop / "regions" / "east.csv").unlink()
    assert codes(shop, formats="html") == [2, 2]
    assert "no file matches" in pages(shop)[0]
    assert "Done" not in "".join(pages(shop))


def test_a_file_that_comes_back_is_expected_again(shop):
    north, away = shop / "regions" / "north.csv", shop / "north.csv"
    codes(shop)
    north.rename(away)
    regpipe.accept(shop / "pipeline.yaml")
    away.rename(north)
    assert codes(shop) == [0, 0, 0]
    north.unlink()
    assert codes(shop) == [0, 0, 2]


def test_folders_from_before_patterns_were_recorded_are_expected(shop):
    codes(shop)
    for record in shop.glob("reports/sales/*/history/matched.json"):
        record.unlink()
    (shop / "regions" / "north.csv").unlink()
    assert codes(shop) == [0, 0, 2]


def test_a_study_that_vanishes_from_a_pattern_fails(shop):
    (shop / "sales2.yaml").write_text((shop / "sales.yaml").read_text())
    assert codes(shop, "sales*.yaml") == [0, 0]
    (shop / "sales2.yaml").unlink()
    assert codes(shop, "sales*.yaml") == [0, 2]


def test_running_fewer_files_on_purpose_is_no_loss(shop):
    codes(shop)
    assert codes(shop, data=shop / "sales.csv") == [0]
    assert codes(shop, "[{study: sales.yaml, data: regions/n*.csv}]") == [0]
    assert codes(shop, "sales.yaml") == [0]
