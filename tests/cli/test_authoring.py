import json
import os
import subprocess
import sys

import pytest
from rich.text import Text
from typer.testing import CliRunner

from regpipe import __version__
from regpipe.cli.app import app
from regpipe.cli.terminal import show_results
from regpipe.report.export.results_json import as_data
from tests.helpers import STUDIES, example, result_of, write_study


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def process(*arguments, **variables):
    command = [sys.executable, "-m", "regpipe", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_init_says_what_to_do_next_and_check_lists_the_candidates(tmp_path):
    made = invoke("init", STUDIES / "data" / "cars.csv")
    assert "regpipe run cars.yaml" in made.stdout
    listed = invoke("check", "cars.yaml")
    assert listed.exit_code == 0
    assert "speed [log]  log(dist) ~ speed" in listed.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["cars.yaml"]


def test_check_goes_on_after_a_faulty_study(tmp_path):
    faulty = write_study(tmp_path, "cars", models={"a": "dist ~ sped"})
    done = invoke("check", faulty, STUDIES / "iris.yaml")
    assert done.exit_code == 2
    assert "Did you mean 'speed'?" in done.stderr
    assert "OK: 3 candidates" in done.stdout


def test_check_finds_a_fault_in_the_rows_to_predict(tmp_path):
    study = write_study(tmp_path, "cars", models={"a": "dist ~ speed"}, predict=[{"sped": 1}])
    assert "Did you mean 'speed'?" in invoke("check", study).stderr


@pytest.mark.parametrize("report", [{"text": {"introduction": "gone.md"}}, {"template": "gone"}])
def test_check_finds_a_missing_file_of_the_report(tmp_path, report):
    done = invoke("check", write_study(tmp_path, "cars", models=["dist ~ speed"], report=report))
    assert done.exit_code == 2
    assert "gone" in done.stderr


def test_a_wrong_command_exits_with_2_and_no_traceback():
    done = process("init", "--example", "ozon")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "there is no example 'ozon'. Did you mean 'ozone'?\n"


def test_schema_and_version_print_nothing_else():
    assert "models" in json.loads(invoke("schema").stdout)["required"]
    assert invoke("--version").stdout == f"regpipe {__version__}\n"


def test_the_shell_completes_examples():
    words = {"COMP_WORDS": "regpipe init --example oz", "COMP_CWORD": "3"}
    assert process(_REGPIPE_COMPLETE="complete_bash", **words).stdout.split() == ["ozone"]


def test_no_color_is_obeyed():
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert "\x1b[31m" in process("init", **terminal, NO_COLOR="").stderr
    assert "\x1b[31m" not in process("init", **terminal, NO_COLOR="1").stderr


def test_starting_the_command_line_imports_no_numerical_library():
    code = "import sys, regpipe.cli; print({'numpy', 'pandas', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_narrow_terminal_wraps_names_and_keeps_numbers_whole(tmp_path, monkeypatch, capsys):
    models = {"a name that is far too long for the room that is left for it": "dist ~ speed"}
    results = as_data(result_of(tmp_path, "cars", models=models, criteria=["aic", "bic", "loocv"]))
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    show_results(results)
    table = Text.from_ansi(capsys.readouterr().out).plain.partition("Best")[0]
    assert max(map(len, table.splitlines())) <= 60
    assert "419.2  0.0  424.9" in table


def test_the_ranking_mentions_r_only_where_r_would_differ(capsys):
    show_results(as_data(example("iris")))
    assert "R's AIC" not in capsys.readouterr().out
    show_results(as_data(example("ozone")))
    assert "R's AIC" in capsys.readouterr().out


def test_a_model_left_blank_is_named(tmp_path):
    study = write_study(tmp_path, "cars", models={"a": "dist ~ speed", "b": ""})
    assert "model 'b' has no formula" in invoke("check", study).stderr
