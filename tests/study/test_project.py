import json
import os

import pytest
from typer.testing import CliRunner

import regpipe
from regpipe.cli.app import app
from regpipe.errors import InputError
from tests.helpers import STUDIES, write_study

SECRET = "hunter2"
EXTENDS = '{% extends "regpipe/report.html.j2" %}'


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "private").mkdir()
    for name in ("key.txt", "notes.md", "report.html.j2"):
        (tmp_path / "private" / name).write_text(SECRET)
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    for name in (".env", ".notes.md", ".git/config", ".git/notes.md"):
        (folder / name).write_text(SECRET)
    (folder / "link.md").symlink_to(tmp_path / "private/notes.md")
    (folder / "env.md").symlink_to(folder / ".env")
    (folder / "linked").symlink_to(tmp_path / "private")
    monkeypatch.chdir(folder)
    return folder


def study(folder, **report):
    report = {"sections": ["introduction"], **report}
    return write_study(folder, "cars", models=["dist ~ speed"], report=report)


def run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments), "--format", "html"])


def written(folder):
    return "".join(page.read_text() for page in folder.glob("reports/**/*.html"))


def assert_refused(done, folder, words):
    assert done.exit_code == 2
    assert words in done.output
    assert SECRET not in done.output + written(folder)


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ({"template": "../private/key.txt"}, "outside the project"),
        ({"template": "../private"}, "outside the project"),
        ({"template": "linked"}, "outside the project"),
        ({"template": ".env"}, "hidden"),
        ({"text": {"introduction": "../private/notes.md"}}, "outside the project"),
        ({"text": {"discussion": "linked/notes.md"}}, "outside the project"),
        ({"text": {"introduction": "link.md"}}, "outside the project"),
        ({"text": {"introduction": "env.md"}}, "hidden"),
        ({"text": {"introduction": ".notes.md"}}, "hidden"),
        ({"text": {"introduction": ".git/notes.md"}}, "hidden"),
    ],
)
def test_a_study_cannot_name_a_private_file(project, report, words):
    assert_refused(run(study(project, **report)), project, words)
    with pytest.raises(InputError, match=words):
        regpipe.run(project / "study.yaml")


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ('include ".env"', "hidden"),
        ('include ".e" ~ "nv"', "hidden"),
        ('include ".git/config"', "hidden"),
        ('extends "link.md"', "outside the project"),
        ('import "linked/key.txt" as key', "outside the project"),
        ('include "../private/key.txt"', "there is no template"),
    ],
)
def test_a_template_cannot_include_a_private_file(project, tag, words):
    (project / "mine.j2").write_text(f"{{% {tag} %}}")
    assert_refused(run(study(project, template="mine.j2")), project, words)


def test_a_text_that_is_a_pipe_is_not_waited_for(project):
    os.mkfifo(project / "pipe.md")
    assert run(study(project, text={"introduction": "pipe.md"})).exit_code == 2


def test_the_project_reaches_up_to_the_nearest_pipeline(project):
    (project / "studies").mkdir()
    (project / "words.md").write_text("Shared words.")
    file = study(project / "studies", text={"introduction": "../words.md"})
    assert run(file).exit_code == 2
    (project / "pipeline.yaml").write_text("studies: studies/study.yaml")
    assert run(file).exit_code == 0
    assert "Shared words." in written(project)


def test_a_project_may_itself_lie_in_a_hidden_folder(project):
    assert run(study(project / ".git", text={"introduction": "notes.md"})).exit_code == 0


def test_the_person_who_runs_it_can_allow_a_folder(project):
    file = study(project, text={"introduction": "link.md"})
    assert run(file, "--allow", "../private").exit_code == 0
    assert SECRET in written(project)
    assert regpipe.load(file, allow="../private").name == "study"
    (outcome,) = regpipe.run_pipeline(file, formats=["html"], allow=["../private"]).values()
    assert outcome.skipped


def test_paths_given_in_python_are_the_programmers_own(project):
    report = {"sections": ["introduction"], "text": {"introduction": "../private/notes.md"}}
    result = regpipe.compare(STUDIES / "data/cars.csv", ["dist ~ speed"], report=report)
    assert SECRET in result.write("out", ["html"]).page.read_text()


@pytest.mark.parametrize("out", ["../private", "linked/new", ".git/hooks"])
def test_a_pipeline_writes_only_inside_its_project(project, out):
    study(project)
    (project / "pipeline.yaml").write_text(f"studies: study.yaml\nout: {out}")
    done = run()
    assert (done.exit_code, done.output[:16]) == (2, "pipeline.yaml:2:")
    assert not (project / out / "study").exists()
    assert run("--out", out).exit_code == 0
    assert (project / out / "study/report.html").exists()


def test_a_pipeline_reaches_nothing_private_through_a_study_elsewhere(project):
    private = project.parent / "private"
    study(private)
    (private / "keys.yaml").write_text(f"{SECRET}: 1")
    pipeline = {"studies": ["../private/study.yaml", "../private/keys.yaml"]}
    (project / "pipeline.yaml").write_text(json.dumps(pipeline))
    assert_refused(run(), project, "regpipe check")
    assert (project / "reports/study/report.html").exists()
    study(private).write_text(f"data: {STUDIES / 'data/cars.csv'}\nmodels: [dist ~ speed]")
    pipeline["defaults"] = {"report": {"text": {"introduction": "notes.md"}}}
    (project / "pipeline.yaml").write_text(json.dumps(pipeline))
    assert_refused(run(), project, "'notes.md' lies outside the project")


def test_a_schedule_keeps_what_was_allowed(project):
    line = regpipe.schedule(study(project), allow=["../private"])
    assert f"--allow {project}/../private" in line
