import json
import signal
import time

import pytest
from typer.testing import CliRunner

from regpipe.cli.app import app
from regpipe.errors import InputError
from tests.runs.weekly import Project, command, contents, start, week, weeks

JSON = ("--format", "json")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path).write(weeks(1))


def run(*arguments):
    return CliRunner().invoke(app, ["run", *arguments], catch_exceptions=False)


def test_it_prints_the_ranking_and_writes_only_inside_out(project):
    done = run("sales.yaml", "--out", "there", *JSON)
    assert (done.exit_code, done.stderr) == (0, "")
    assert "Best: full" in done.stdout
    written = list(contents(project.folder, history=False))
    assert written == ["sales.csv", "sales.yaml", "there/sales/results.json"]


def test_repeated_formats_add_up(project):
    assert run("sales.yaml", "--format", "r", "--format", "json").exit_code == 0
    assert (project.folder / "reports" / "sales" / "reproduce.R").is_file()


def test_with_no_argument_it_runs_the_pipeline_or_says_what_to_do(project):
    with pytest.raises(InputError, match=r"no pipeline\.yaml.*such as sales\.yaml"):
        run()
    (project.folder / "pipeline.yaml").write_text("studies: sales.yaml\nout: o\nformats: json\n")
    assert run().exit_code == 0
    assert (project.folder / "o" / "sales" / "results.json").is_file()


def test_quiet_prints_nothing_on_success_and_the_reason_otherwise(project):
    assert run("sales.yaml", "--quiet", *JSON).output == ""
    project.write(checks={"min_rows": 100})
    for _ in ("run", "skipped"):
        done = run("sales.yaml", "--quiet", *JSON)
        assert (done.exit_code, done.stdout) == (3, "")
        assert "check failed: min_rows: 60 rows used, of 100 needed." in done.stderr


def test_force_and_data_take_effect(project):
    run("sales.yaml", *JSON)
    assert "Unchanged since run 1" in run("sales.yaml", *JSON).stdout
    assert "Wrote" in run("sales.yaml", "--force", *JSON).stdout
    week(2, rows=33).to_csv("other.csv", index=False)
    assert "33 rows)" in run("sales.yaml", "--data", "other.csv", *JSON).stdout


def test_formulas_on_the_command_line_need_no_study(project):
    done = run(
        "sales.csv", "--model", "sales ~ price", "--model", "log(sales) ~ price + ads", *JSON
    )
    assert done.exit_code == 0
    models = json.loads((project.out / "results.json").read_text())["models"]
    assert {model["formula"] for model in models} == {"sales ~ price", "log(sales) ~ price + ads"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sales.csv"], "is data, and not a study"),
        (["sales.yaml", "--model", "sales ~ ads"], "--model goes with a data file"),
        (["sales.csv", "--model", "sales ~ prize"], "Did you mean 'price'"),
        (["gone.yaml"], "gone.yaml"),
    ],
)
def test_a_wrong_command_gives_exit_2_and_the_fix(project, arguments, words):
    done = run(*arguments)
    assert done.exit_code == 2
    assert words in done.stderr


def test_a_folder_that_cannot_be_written_gives_exit_1_and_the_cause(project):
    done = run("sales.yaml", "--out", "sales.csv", *JSON)
    assert done.exit_code == 1
    assert "Not a directory" in done.stderr


def test_open_shows_the_report(project, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda address: not opened.append(address))
    run("sales.yaml", "--open", "--format", "html")
    assert opened == [(project.out / "report.html").as_uri()]


def test_help_has_examples():
    assert '--model "ozone ~ temp"' in run("--help").stdout


def several(project):
    for name, keys in {
        "c": {},
        "b": {"filter": "prize > 0"},
        "a": {"checks": {"min_rows": 99}},
    }.items():
        study = Project(project.folder).write(title=f"Study {name}", **keys).study
        study.rename(f"{name}.yaml")
    return ["run", "c.yaml", "b.yaml", "a.yaml", *JSON]


def test_several_studies_print_in_order_and_one_failure_stops_none(project):
    code, out, errors = command(project.folder, *several(project))
    assert code == 2
    assert out.index("Study c") < out.index("Study a")
    assert errors.index("b.yaml:") < errors.index("check failed")


def test_ctrl_c_stops_cleanly(project):
    arguments = several(project)[:-2]
    process = start(project.folder, *arguments)
    while process.poll() is None and not list(project.folder.glob("reports/*/history")):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]  # Workers hold the pipes, so they are gone too.
    assert process.returncode == 130
    assert "Stopped" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize("rest", [(), ("--model", "sales ~ price"), ("sales.yaml", "--data")])
def test_a_url_in_place_of_a_file_is_refused_and_not_repeated(project, rest):
    done = run(*rest, "http://ann:SECRET@127.0.0.1/sales.csv?token=SECRET")
    assert done.exit_code == 2
    assert "url_env" in done.stderr
    assert "SECRET" not in done.output
