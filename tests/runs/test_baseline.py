"""A run is compared with the last that passed, so that no failure clears itself."""

import shutil

import pytest

from regpipe.runs.accepting import accept
from regpipe.runs.review import runs
from regpipe.runs.store.history import History
from tests.runs.weekly import command, weeks

STRICT = {"changes": "none"}


def in_cents(count):
    data = weeks(count)
    data.loc[130, "price"] *= 100
    return data


@pytest.mark.parametrize("history", [{}, {"keep": 1}])
@pytest.mark.parametrize("checks", [STRICT, {"max_new_rmse": 3}, {"min_adj_r2": 0.8} | STRICT])
def test_a_bad_row_fails_until_it_is_repaired(project, checks, history):
    project.write(checks=checks, history=history)
    series = [weeks(2), in_cents(3), in_cents(4), in_cents(5), weeks(5), weeks(6)]
    assert [project.run(data).exit_code for data in series] == [0, 3, 3, 3, 0, 0]


def test_an_accepted_change_passes_at_once_and_is_the_new_baseline(project):
    project.run(checks=STRICT)
    run = ("run", "sales.yaml", "--format", "html", "--quiet")
    code, _, errors = command(project.write(in_cents(3)).folder, *run)
    assert (code, "regpipe accept" in errors) == (3, True)
    code, out, _ = command(project.folder, "accept", "sales.yaml")
    assert (code, "accepted run 2" in out) == (0, True)
    assert command(project.folder, *run) == (0, "", "")
    assert "changes to look at" not in (project.out / "report.html").read_text()
    assert project.run().skipped
    assert [run.baseline for run in runs(project.out)] == [None, 1, 2]
    assert accept(project.out) == []


def test_accepting_does_not_waive_a_check_that_needs_no_earlier_run(project):
    project.run(checks=STRICT)
    assert len(project.run(weeks(1), checks={"min_rows": 100} | STRICT).problems) == 2
    accept(project.out)
    (problem,) = project.run().problems
    assert "min_rows" in problem


def test_a_first_run_that_failed_is_no_baseline(project):
    assert project.run(in_cents(3), checks={"min_adj_r2": 0.8} | STRICT).exit_code == 3
    repaired = project.run(weeks(3))
    assert (repaired.exit_code, "No earlier run passed" in repaired.notes[0]) == (0, True)


def test_a_run_that_passed_only_for_want_of_a_check_is_no_baseline(project):
    project.run()
    assert project.run(in_cents(3)).exit_code == 0
    assert project.run(checks=STRICT).exit_code == 3
    assert [project.run(data).exit_code for data in (in_cents(4), weeks(4))] == [3, 0]


def test_an_edit_to_the_models_does_not_clear_a_failure(project):
    project.run(checks=STRICT)
    project.run(in_cents(3))
    assert project.run(models={"full": "sales ~ price + ads + region"}).exit_code == 3


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda run: (run / "rows.bin").write_text("")])
def test_a_lost_baseline_is_no_all_clear(project, lose):
    project.run(checks=STRICT)
    project.run(in_cents(3))
    lose(History(project.out).run(1).folder)
    for outcome in (project.run(in_cents(4)), project.run(force=True), project.run(in_cents(5))):
        assert "cannot be judged" in outcome.problems[0]
    accept(project.out)
    assert project.run().exit_code == 0
