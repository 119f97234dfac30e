from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from regpipe.errors import InputError
from regpipe.runs import rerun_checks
from regpipe.runs.accepting import accept
from regpipe.runs.store import inputs
from tests.runs.weekly import week, weeks

GAPPY = weeks(2).assign(ads=lambda d: d.ads.mask(d.index < 6))


@pytest.mark.parametrize(
    ("key", "met", "missed", "reason"),
    [
        ("min_rows", 114, 115, "114 rows used"),
        ("max_rows_dropped", 6, 5, "gaps cost 6 rows"),
        ("max_rows_dropped", "5%", "4.9%", "(5.0%)"),
        ("min_adj_r2", 0.5, 0.99, "below 0.99"),
        ("signs", {"price": "-", "ads": "+"}, {"price": "positive"}, "price should be positive"),
        ("signs", {"regionnorth": "+"}, {"prize": "-"}, "Did you mean 'price'"),
    ],
)
def test_a_failed_check_gives_exit_3_one_line_and_the_results(project, key, met, missed, reason):
    assert project.run(GAPPY, checks={key: met}).exit_code == 0
    outcome = project.run(checks={key: missed})
    (problem,) = outcome.problems
    assert (outcome.exit_code, outcome.run) == (3, 2)
    assert "sales.yaml:" in problem
    assert reason in problem
    assert "\n" not in problem


def test_a_failed_check_is_in_the_report_of_even_a_first_run(project):
    project.run(formats=["html"], checks={"min_rows": 500})
    assert "120 rows used, of 500 needed" in (project.out / "report.html").read_text()


def test_a_named_assumption_fails_on_a_problem(project):
    assert project.run(checks={"assumptions": ["linearity"]}).exit_code == 0
    outcome = project.run(weeks(2).assign(sales=lambda d: d.sales + (d.price - 10) ** 2))
    assert "linearity" in outcome.problems[0]
    assert any("New problem with linearity" in flag for flag in outcome.flags)


def test_a_changed_winner_stays_failed_until_it_is_accepted(project):
    flat = week(1).assign(sales=lambda d: 50 - 2 * d.price + np.resize([1, -1, 0], 60))
    assert project.run(flat, checks={"winner": "unchanged"}).exit_code == 0
    assert "winner changed" in project.run(weeks(2)).problems[0]
    reruns = [project.run(), project.run(force=True), project.run(formats=["md"]), project.run()]
    assert [outcome.exit_code for outcome in reruns] == [3] * 4
    assert project.run(weeks(3)).exit_code == 3
    accept(project.out)
    assert project.run(weeks(4)).exit_code == 0


@pytest.mark.parametrize("limit", [{"max_new_rmse": 3}, {"max_new_error_ratio": 1.5}])
def test_the_error_on_new_rows_is_checked(project, limit):
    assert project.run(checks=limit).exit_code == 0
    assert project.run(weeks(3)).exit_code == 0
    assert "on the new rows" in project.run(pd.concat([weeks(3), week(4, slope=-3)])).problems[0]


def test_a_check_that_cannot_be_judged_does_not_pass(project):
    project.run(checks={"max_new_rmse": 3})
    assert "cannot be judged" in project.run(week(3).assign(region=["x", "y"] * 30)).problems[0]


def test_the_age_of_the_data_is_judged_even_when_the_run_is_skipped(project, monkeypatch):
    project.write(weeks(2).assign(day=["2024-03-01", "2024-03-04"] * 60))
    codes = []
    for day in (5, 11, 12):
        monkeypatch.setattr(
            rerun_checks, "now", lambda day=day: datetime(2024, 3, day, 9, tzinfo=UTC)
        )
        outcome = project.run(checks={"max_age": {"column": "day", "days": 7}})
        codes.append((outcome.exit_code, outcome.skipped))
    assert codes == [(0, False), (0, True), (3, True)]
    assert "the newest day is 2024-03-04, more than 7 days ago" in outcome.problems[0]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"min_row": 3}, "Did you mean 'min_rows'"),
        ({"max_rows_dropped": 0.05}, "a share, as 5%"),
        ({"assumptions": ["normal"]}, "Did you mean 'normality'"),
        ({"max_age": {"column": "dya", "days": 1}}, "no column 'dya'"),
        ({"max_age": {"column": "price", "days": 1}}, "needs a column of dates"),
    ],
)
def test_a_faulty_check_is_refused_with_its_line(project, wrong, message):
    with pytest.raises(InputError, match=rf"sales\.yaml:\d+: .*{message}"):
        project.run(checks=wrong)


@pytest.mark.parametrize(
    "edit",
    [
        {"title": "Week 4"},
        {"report": {"text": {"discussion": "Look at this."}}},
        {"predict": "new.csv"},
        {"checks": {"max_new_rmse": 3.5}},
    ],
)
def test_an_edit_that_leaves_the_fits_alone_does_not_clear_a_failed_check(project, edit):
    week(9).to_csv(project.folder / "new.csv", index=False)
    project.run(checks={"max_new_rmse": 3})
    assert project.run(pd.concat([weeks(2), week(3, slope=-3)])).exit_code == 3
    outcome = project.run(**edit)
    assert (outcome.exit_code, outcome.skipped) == (3, False)


def test_an_assumption_that_was_not_tested_does_not_pass(project):
    outcome = project.run(weeks(2).sort_values("sales"), checks={"assumptions": ["independence"]})
    assert "independence: The file is sorted by sales" in outcome.problems[0]


def test_an_upgrade_does_not_clear_a_failed_check(project, monkeypatch):
    project.run(checks={"max_new_rmse": 3})
    assert project.run(pd.concat([weeks(2), week(3, slope=-3)])).exit_code == 3
    upgraded = inputs.versions() | {"scipy": "99"}
    monkeypatch.setattr(inputs, "versions", lambda: upgraded)
    outcome = project.run()
    assert (outcome.exit_code, outcome.skipped) == (3, False)
