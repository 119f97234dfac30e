"""Saving a watched study renews its page at once, and the rest after a pause."""

import json
import os
import re
import shutil
import sys
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread, Timer

import pytest

import regpipe
from regpipe import forks, runner
from regpipe.charts.fast import layout
from regpipe.data import reader
from regpipe.errors import InputError, RegpipeError
from regpipe.report.files import render
from regpipe.report.render import pages, sandbox
from regpipe.runs import watching
from regpipe.runs.memory import Fitted
from regpipe.runs.store.history import History
from regpipe.shipped import shipped
from regpipe.study.study import load_study
from tests.helpers import slow
from tests.runs.weekly import MODELS, Project, week, weeks


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "to_pdf", lambda report, *_: report.front["title"].encode())
    monkeypatch.setattr(watching, "INTERVAL", 0.02)
    monkeypatch.setattr(watching, "PAUSE", 0)
    return Project(tmp_path).write(week(1), title="First")


@contextmanager
def watched(file, **options):
    (guard := Timer(120, (stop := Event()).set)).start()
    try:
        with closing(regpipe.watch(file, stop=stop, **options)) as rounds:
            next(rounds)
            yield rounds
    finally:
        guard.cancel()


def calls(monkeypatch, module, name):
    made, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: made.append(1) or function(*given))
    return made


def test_several_saves_renew_the_page_each_time_and_make_one_run(project):
    page, pdf = project.out / "report.html", project.out / "report.pdf"
    with watched(project.study) as rounds:
        for title in ("Second", "The third"):
            project.write(title=title)
            assert next(rounds)[0].pending
            assert title in page.read_text()
            assert (pdf.read_text(), History(project.out).numbers()) == ("First", [1])
        (last,) = next(rounds)
    assert (last.pending, last.run, last.notes, pdf.read_text()) == (False, 2, (), "The third")
    assert regpipe.run_pipeline(project.study)[str(project.study)].skipped


def test_only_what_a_save_changes_is_worked_out_again(project, monkeypatch):
    Path("intro.md").write_text("Hello")
    project.write(report={"text": {"introduction": "intro.md"}})
    with watched(project.study, formats=["html"]) as rounds:
        fits, reads = calls(monkeypatch, runner, "run"), calls(monkeypatch, reader, "read")
        drawings = calls(monkeypatch, layout, "lay_out")
        Path("intro.md").write_text("Good morning")
        assert "Good morning" in next(rounds)[0].page.read_text()
        assert (fits, reads, drawings) == ([], [], [])
        project.write(models={**MODELS, "ads": "sales ~ ads"})
        assert len(next(rounds)[0].results["models"]) == 3
        assert (fits, reads) == ([1], [])


@pytest.mark.parametrize("formats", [["html"], ["html", "pdf"]])
def test_a_new_formula_is_shown_before_its_bootstrap_and_ends_as_a_plain_run_would(
    project, formats
):
    with watched(project.write(stability={"resamples": 40}).study, formats=formats) as rounds:
        project.write(models={**MODELS, "ads": "sales ~ ads"})
        (first,) = next(rounds)
        assert "left to the full run" in first.page.read_text()
        (last,) = next(rounds)
    assert "left to the full run" not in last.page.read_text()
    assert last.results["stability"]["bootstrap"]["resamples"] == 40
    assert [last.results] == [o.results for o in regpipe.run_pipeline(project.study, "b").values()]
    first.results["stability"]["bootstrap"] = last.results["stability"]["bootstrap"]
    assert first.results == last.results


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does regpipe fork.")
def test_cores_that_share_a_new_page_draw_the_same_charts_and_keep_them(project, monkeypatch):
    monkeypatch.setattr(forks, "CORES", 2)
    monkeypatch.setattr(pages, "_LEAST_SHARED", 2)
    monkeypatch.setattr(watching, "watch", partial(watching.watch, may_fork=True))
    with watched(project.study, formats=["html"]) as rounds:
        copies = calls(monkeypatch, os, "fork")
        project.write(models={"ads": "sales ~ ads", "none": "sales ~ 1"})
        shared = next(rounds)[0].page.read_text()
        made = len(copies)
        project.write(title="Second")
        next(rounds)
    assert len(copies) == made > 0
    [alone] = regpipe.run_pipeline(project.study, "b", formats=["html"]).values()
    charts = [{*re.findall(r'svg\+xml;base64,[^"]+', p)} for p in (alone.page.read_text(), shared)]
    assert set() < charts[0] <= charts[1]


def test_a_bootstrap_that_was_just_switched_off_is_not_promised(project):
    with watched(project.write(stability={"resamples": 40}).study) as rounds:
        project.write(stability="off")
        (first,) = next(rounds)
        assert "left to the full run" not in first.page.read_text() + str(first.results)


def test_a_template_always_gets_the_bootstrap_and_survives_a_process_that_died_idle(
    project, monkeypatch
):
    def start_and_die(*modules):
        process = start(*modules)
        if modules:
            process.kill()
            process.wait()
        return process

    start = sandbox._start
    monkeypatch.setattr(sandbox, "_start", start_and_die)
    Path("own.html.j2").write_text("<p>{{ results.stability.bootstrap.resamples }} times</p>")
    project.write(report={"template": "own.html.j2"}, stability={"resamples": 40})
    with watched(project.study) as rounds:
        project.write(models={**MODELS, "ads": "sales ~ ads"})
        assert "40 times" in next(rounds)[0].page.read_text()


def test_a_path_that_the_system_refuses_does_not_end_the_watch(project):
    good = project.study.read_text()
    with watched(project.study, formats=["html"]) as rounds:
        project.write(report={"template": "long" * 99})
        assert isinstance(next(rounds)[0], RegpipeError)
        project.study.write_text(good.replace("First", "Mended"))
        assert next(rounds)[0].results["title"] == "Mended"


def test_data_that_a_study_names_while_an_earlier_one_runs_is_watched(project, monkeypatch):
    def run_and_save(*given):
        if not Path("new.csv").exists():
            shutil.copy(project.data, "new.csv")
            project.study.write_text(
                Path("a.yaml").read_text().replace(project.data.name, "new.csv")
            )
        return run(*given)

    run = runner.run
    monkeypatch.setattr(runner, "run", run_and_save)
    shutil.copy(project.study, "a.yaml")
    Path("pipeline.yaml").write_text("studies: [a.yaml, sales.yaml]")
    with watched("pipeline.yaml", formats=["json"]) as rounds:
        weeks(2).to_csv("new.csv", index=False)
        assert next(rounds)[1].results["data"]["rows_read"] == 120


def test_a_new_order_of_the_default_models_is_a_change(project):
    project.study.write_text(f"data: {project.data.name}")
    pipeline = "studies: [sales.yaml]\ndefaults: {{criteria: [aic], models: {{{}, {}}}}}"
    twins = "a: sales ~ ads", "b: sales ~ ads"
    Path("pipeline.yaml").write_text(pipeline.format(*twins))
    with watched("pipeline.yaml", formats=["json"]) as rounds:
        Path("pipeline.yaml").write_text(pipeline.format(*reversed(twins)))
        assert next(rounds)[0].results["best"] == "b"


def test_a_broken_edit_and_a_text_that_appears_later_are_both_noticed(project):
    with watched(project.study, formats=["html"]) as rounds:
        project.write(report={"text": {"introduction": "intro.md"}})
        assert isinstance(next(rounds)[0], InputError)
        Path("intro.md").write_text("At last")
        assert "At last" in next(rounds)[0].page.read_text()


def test_a_save_does_not_read_data_that_is_still_being_written(project, monkeypatch):
    monkeypatch.setattr(watching, "INTERVAL", 0.5)
    lines = weeks(2).to_csv(index=False).splitlines(keepends=True)

    def write_slowly():
        with project.data.open("w", buffering=1) as file:
            for place, line in enumerate(lines):
                file.write(line)
                if place == 30:
                    project.write(title="Second")
                Event().wait(0.005)

    with watched(project.study) as rounds:
        Thread(target=write_slowly).start()
        assert next(rounds)[0].results["data"]["rows_read"] == 120


def test_the_full_run_after_a_save_does_not_render_the_other_jobs_again(project, monkeypatch):
    shutil.copy(project.study, "other.yaml")
    Path("paper.md").write_text("---\nstudies: {other: other.yaml}\n---\nHello")
    Path("pipeline.yaml").write_text("studies: [other.yaml, paper.md, sales.yaml]")
    with watched("pipeline.yaml", formats=["html"]) as rounds:
        renderings = calls(monkeypatch, pages, "to_html")
        project.write(title="Second")
        next(rounds)
        assert [own.skipped for own in next(rounds)] == [True, True, False]
    assert renderings == [1, 1]  # The saved study's page, and its full run.


def test_in_a_long_pipeline_only_the_saved_study_is_renewed(project, monkeypatch):
    monkeypatch.setattr(watching, "MOST_KEPT", 1)
    shutil.copy(project.study, "other.yaml")
    Path("pipeline.yaml").write_text("studies: [other.yaml, sales.yaml]")
    with watched("pipeline.yaml") as rounds:
        project.write(title="Second")
        assert [(own.folder.name, own.pending) for own in next(rounds)] == [("sales", True)]
        assert [own.skipped for own in next(rounds)] == [True, False]
    assert "Second" in Path("reports/index.html").read_text()


@pytest.mark.parametrize("name", ["stopping", slow("sleep")])
def test_a_reworded_result_gives_the_files_of_a_new_run(tmp_path, name):
    shutil.copytree(shipped("studies") / "data", tmp_path / "data")
    file = Path(shutil.copy(shipped("studies") / f"{name}.yaml", tmp_path))
    before = Fitted(load_study(file))
    render(before.result, ["html"])
    text = file.read_text().replace("title: ", "title: New ").replace("note: ", "note: New ")
    text = text.replace("question: ", "question: New ")
    file.write_text(f"author: Me\nreport: {{paper: letter, text: {{discussion: Mine}}}}\n{text}")
    kept = Fitted(load_study(file), before).result
    assert kept.models is before.result.models
    assert render(kept, ["html", "r"]) == render(runner.run(load_study(file)), ["html", "r"])


@pytest.mark.parametrize(
    "change",
    [{"models": dict(reversed(MODELS.items()))}, {"report": {"detail": 1}}, {"criteria": ["aicc"]}],
    ids=json.dumps,
)
def test_an_edit_that_may_change_the_result_is_no_rewording(project, change):
    before = load_study(project.study).spec.analysis
    assert load_study(project.write(**change).study).spec.analysis != before
