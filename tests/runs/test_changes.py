import numpy as np
import pandas as pd
import pytest

from regpipe.runs.accepting import accept
from regpipe.runs.changes import row_matching
from regpipe.runs.changes.new_row_errors import Score
from regpipe.table import Column, Table
from tests.runs.weekly import MODELS, Project, week, weeks


def topics(project):
    return {finding.topic for finding in project.changes().flags}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("growing", [True, False], ids=["growing", "replaced"])
def test_ten_weeks_are_quiet_until_the_change_in_week_six(tmp_path, seed, growing):
    project = Project(tmp_path, {"data": "weeks/*.csv", "checks": {"changes": "none"}})
    (tmp_path / "weeks").mkdir()
    codes = []
    for number in range(1, 11):
        arrived = week(number, slope=-2.0 if number < 6 else -2.6, seed=seed)
        arrived.to_csv(tmp_path / "weeks" / f"{number * growing}.csv", index=False)
        codes.append(project.run().exit_code)
        if number == 6:
            assert "New rows" in topics(project)
            assert "biased" in project.said("New rows")
            accept(project.out)
    assert codes[:6] == [0, 0, 0, 0, 0, 3]
    assert growing or codes[6:] == [0] * 4  # Once the old rows are gone, the change is no news.
    assert len(codes) == project.run().run == 10


def test_the_report_has_the_section_only_once_there_is_a_last_run(project):
    page = project.out / "report.html"
    project.run(weeks(1), ["html"])
    assert "Since the last run" not in page.read_text()
    project.run(weeks(2))
    project.run(pd.concat([weeks(2), week(3, slope=-3)]), ["html"])
    for words in ("Since the last run", "Since run 2", "60 added", "from run to run, give or take"):
        assert words in page.read_text()


def test_a_moved_slope_is_flagged_and_the_others_are_not(project):
    project.run(week(1, rows=300))
    project.run(week(2, rows=300, slope=-2.5))
    assert [move.term for move in project.changes().moves if move.flagged] == ["price"]


@pytest.mark.parametrize("keys", [{}, {"id": "order"}], ids=["by number", "by id"])
def test_rows_added_and_edited_are_counted(project, keys):
    project.run(**keys)
    data = weeks(3)
    data.loc[[4, 9], "sales"] += 1
    project.run(data)
    assert project.said("Rows").startswith("60 added, 0 removed, 2 edited")
    assert project.changes().score.rows == 60


def test_an_id_follows_rows_through_sorting_and_removal(project):
    project.run(id="order")
    data = weeks(3).drop([0, 1, 2])
    data.loc[50, "ads"] += 1
    project.run(data.sort_values("price"))
    assert project.said("Rows").startswith("60 added, 3 removed, 1 edited")


def test_without_an_id_an_edit_among_moved_rows_is_not_guessed(project):
    project.run()
    data = weeks(2)
    data.loc[50, "ads"] += 1
    project.run(data.sort_values("price"))
    assert project.said("Rows").startswith("1 added, 1 removed, 0 edited")
    assert "no `id` column" in project.said("Rows")


def test_a_column_that_no_model_uses_makes_no_row_new(project):
    project.run(weeks(2).assign(exported="monday"))
    project.run(weeks(2).assign(exported="friday"))
    assert project.said("Rows").startswith("0 added, 0 removed, 0 edited")


def matched(old, new):
    return row_matching.match(
        *(row_matching.RowHashes(np.array(h, dtype=np.uint64)) for h in (old, new)), False
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_rolling_window_adds_and_removes_just_its_ends(seed):
    random = np.random.default_rng(seed)
    values, (dropped, added) = random.integers(2**60, size=300), random.integers(1, 100, 2)
    values[150] = values[120]  # Two rows may be equal by right.
    found = matched(values[:200], values[dropped : 200 + added])
    assert (found.removed, found.edited) == (dropped, 0)
    assert found.added.tolist() == list(range(200 - dropped, 200 - dropped + added))


@pytest.mark.parametrize("seed", range(10))
def test_rows_that_are_equal_by_chance_are_not_taken_for_old(seed):
    random = np.random.default_rng(seed)
    assert len(matched(*random.integers(2000, size=(2, 200))).added) == 200
    old, new = random.integers(6, size=(2, 200))
    assert "many rows are equal" in matched(old, new)
    assert matched(old, [*old, *new]).added.tolist() == list(range(200, 400))
    assert matched(old, np.sort(old)).unchanged == 200


def test_rows_of_small_whole_numbers_do_not_collide():
    grid = np.indices([10] * 5).reshape(5, -1) - 4.0
    table = Table("", 10**5, {str(j): Column(values) for j, values in enumerate(grid)}, "")
    assert (
        len(np.unique(row_matching.identities(table, list(table.columns), None).contents)) == 10**5
    )


def test_a_new_level_is_told_and_leaves_old_rows_and_slopes_recognisable(project):
    project.run()
    arrived = week(3)
    arrived.loc[:9, "region"] = "central"  # It sorts first, and so becomes the baseline.
    project.run(pd.concat([weeks(2), arrived]))
    changes = project.changes()
    assert "a new level: “central”" in project.said("Columns")
    assert project.said("Rows").startswith("60 added, 0 removed, 0 edited")
    assert (changes.score.rows, changes.score.unpredictable) == (50, 10)
    assert [move.term for move in changes.moves] == ["price", "ads"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda new: new.assign(ads=new.ads + 8), "ads averages 13.28 in the 60 new rows"),
        (lambda new: new.assign(ads=new.ads.mask(new.index == 3, -5000)), "ads is −5,000"),
        (lambda new: new.assign(ads=new.ads.mask(new.index < 20)), "ads is missing in 11.1%"),
    ],
)
def test_a_shifted_column_is_flagged(project, spoil, words):
    project.run()
    assert words in " ".join(project.run(pd.concat([weeks(2), spoil(week(3))])).flags)


def test_a_counter_that_always_rises_is_no_news(project):
    project.run(weeks(3), models={"trend": "sales ~ price + ads + region + week"})
    assert project.run(weeks(4)).flags == ()


def test_the_margin_of_a_new_winner_is_taken_within_the_new_run(project):
    project.run(week(1).assign(sales=lambda d: 50 - 2 * d.price + np.resize([1, -1, 0], 60)))
    outcome = project.run(week(2, rows=200))
    margin = outcome.results["models"][1]["delta"]
    assert f"from “price” to “full”. The earlier one is now {margin:.0f} behind" in project.said(
        "Winner"
    )
    assert "Winner" in topics(project)


def test_a_search_that_keeps_its_name_but_not_its_terms_is_a_new_winner(project):
    project.run(models={"search": {"stepwise": "sales ~ price + ads", "by": "bic"}})
    project.run(week(3).assign(sales=lambda d: d.sales - 0.8 * d.ads))
    assert project.changes().winner.changed


def test_warnings_that_appear_and_clear_are_listed(project):
    project.run(models=MODELS | {"logged": "sales ~ log(ads + 1)"})
    project.run(weeks(2).assign(ads=lambda d: d.ads.mask(d.index == 0, -1)))
    assert "New: “logged” is not ranked" in project.said("Warnings")
    project.run(weeks(2))
    assert "Cleared: “logged” is not ranked" in project.said("Warnings")


def test_a_changed_study_is_told_from_changed_data(project):
    project.run()
    project.run(criteria=["bic"])
    assert project.said("Inputs").startswith("Changed: the study (criteria). Unchanged: the data")
    assert project.changes().flags == []


def test_rows_are_not_guessed_when_study_and_data_both_change_columns(project):
    project.run()
    project.run(weeks(3), models={"price": "sales ~ price"})
    assert "uses other columns" in project.said("Rows")
    assert "not scored" in project.said("New rows")


def test_any_two_runs_can_be_compared_without_the_data(project):
    for count in (1, 2, 3):
        project.run(weeks(count), standardize=["price"])
    project.data.unlink()
    assert project.said("Rows", 1, 3).startswith("120 added")
    assert len(project.changes(1, 3).moves) == 5
    assert "only between one run and the next" in project.said("New rows", 1, 3)
    assert isinstance(project.changes(1, 2).score, Score)


def test_a_level_that_looks_like_a_template_is_reported_as_typed(project):
    project.run(weeks(2))
    level = "{{ 7 * 7 }} <b> & {% raw %}"
    project.run(pd.concat([weeks(2), week(3).assign(region=level)]), ["html"])
    assert f"region has a new level: “{level}”." in project.said("Columns")
    page = (project.out / "report.html").read_text()
    assert "a new level: “{{ 7 * 7 }} &lt;b&gt; &amp; {% raw %}”" in page
