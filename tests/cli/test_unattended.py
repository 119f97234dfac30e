import json
import subprocess
from threading import Event, Timer
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from regpipe.cli.app import app
from regpipe.errors import InputError
from regpipe.runs import scheduling, watching
from regpipe.study.pipeline import Pipeline, load_pipeline
from tests.runs.weekly import Project, command, contents, week, weeks


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "my 100% shop").write(weeks(1))
    monkeypatch.chdir(project.folder)
    return project


def said(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("target", [[], ["sales.yaml"], ["reports/sales"], ["--out", "reports"]])
def test_history_lists_runs_with_failed_checks_and_damage(project, target):
    project.run()
    project.run(weeks(2), checks={"min_rows": 150})
    project.run(weeks(3))
    (project.out / "history" / "000001" / "rows.bin").unlink()
    first, second, third = said("history", *target).splitlines()[-3:]
    assert "damaged: rows.bin is missing" in first
    assert second.split()[3:] == ["120", "full", "min_rows", "failed"]
    assert third.split()[3:] == ["180", "full"]


def test_diff_compares_the_last_two_runs_or_those_named(project):
    project.run()
    assert "only one run" in said("diff", "sales.yaml")
    project.run(weeks(2))
    project.run(week(3, slope=-3))
    assert "! New rows: On 60 new rows" in said("diff")
    assert "60 added, 0 removed" in said("diff", "sales.yaml", "1", "2")
    with pytest.raises(InputError, match=r"no run 9\. Its runs are 1 to 3"):
        said("diff", "1", "9")


def test_history_before_any_run_says_what_to_do(project):
    with pytest.raises(InputError, match="Run the study first"):
        said("history", "sales.yaml")


def test_watch_reruns_on_save_and_survives_a_broken_edit(project, monkeypatch):
    monkeypatch.setattr(watching, "INTERVAL", 0.01)
    stop = Event()
    (limit := Timer(60, stop.set)).start()
    jobs = load_pipeline(project.study).jobs
    rounds = watching.watch(project.study, lambda: Pipeline(jobs, formats=("json",)), stop)
    try:
        assert next(rounds)[0].run == 1
        project.study.write_text("models: [")
        assert isinstance(next(rounds)[0], InputError)
        project.keys["data"] = "*.csv"
        project.write()
        assert next(rounds)[0].exit_code == 0
        week(2).to_csv("more.csv", index=False)
        assert next(rounds)[0].results["data"]["rows_read"] == 120
        Timer(0.1, stop.set).start()
        assert list(rounds) == []  # Its own outputs do not set it off.
    finally:
        limit.cancel()


def test_the_crontab_line_runs_the_study_and_prints_nothing(project):
    (project.folder / "pipeline.yaml").write_text("studies: sales.yaml\nformats: json\n")
    for name in ("random.py", "typing.py", "regpipe.py"):
        (project.folder / name).write_text("raise SystemExit('imported')")
    before = contents(project.folder)
    *when, line = (
        said("schedule", "--every", "friday", "--at", "7:30").splitlines()[-1].split(" ", 5)
    )
    assert when == ["30", "7", "*", "*", "5"]
    assert contents(project.folder) == before
    assert "%" not in line.replace("\\%", "")  # Cron would end the line there.
    done = subprocess.run(line.replace("\\%", "%"), shell=True, cwd="/", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert (project.out / "results.json").is_file()


def test_a_crontab_line_without_safe_path_imports_nothing_of_the_users(project):
    (project.folder / "random.py").write_text("raise SystemExit('imported')")
    assert command(project.folder, "run", "sales.yaml", "--format", "json", "-q") == (0, "", "")


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        (None, "./vendor/regpipe-"),
        ({"url": "file:///home/me/regpipe", "dir_info": {}}, "./vendor/regpipe-"),
        (
            {"url": "https://t0ken@example.org/r", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "'regpipe @ git+https://example.org/r@abc'",
        ),
    ],
)
def test_the_workflow_installs_a_commit_or_a_path(project, monkeypatch, origin, wanted):
    installed = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr(scheduling, "distribution", lambda name: installed)
    text = said("schedule", "sales.yaml", "--for", "github")
    steps = yaml.safe_load(text)["jobs"]["run"]["steps"]
    (install,) = [step["run"] for step in steps if "pip " in step.get("run", "")]
    assert install.startswith(f"pip install {wanted}")
    assert not [word for word in ("requirements.txt", "t0ken", "/home/me") if word in text]


def test_the_timer_escapes_what_systemd_would_expand(project):
    text = said("schedule", "sales.yaml", "--for", "systemd", "--every", "day")
    assert "my 100%% shop\n" in text
    assert '"-P" "-m" "regpipe"' in text
    assert "OnCalendar=*-*-* 06:00:00" in text


def test_the_workflow_is_yaml_that_names_the_secret_and_not_its_value(project, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "sqlite:///s3cret.db")
    project.keys["data"] = {"url_env": "SHOP_URL", "query": "select 1"}
    text = said("schedule", project.write().study.name, "--for", "github")
    (step,) = [s for s in yaml.safe_load(text)["jobs"]["run"]["steps"] if "env" in s]
    assert step == {
        "run": "regpipe run sales.yaml --out reports\n",
        "env": {"SHOP_URL": "${{ secrets.SHOP_URL }}"},
    }
    assert "s3cret" not in text


@pytest.mark.parametrize("option", [("--for", "corn"), ("--every", "weak"), ("--at", "25:00")])
def test_a_wrong_schedule_is_refused(project, option):
    with pytest.raises(InputError, match=option[0]):
        said("schedule", "sales.yaml", *option)
