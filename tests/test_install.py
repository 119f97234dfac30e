"""The package as users get it: from a wheel or from git, and run from another folder."""

import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.system


def call(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_an_installed_wheel_renders_a_report_from_another_folder(tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    work = tmp_path / "work"
    call(programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", wheel)
    work.mkdir()
    call(programs / "regpipe", "init", "--example", "iris", cwd=work)
    assert "within species" in call(programs / "regpipe", "run", "iris.yaml", cwd=work)
    assert "<table" in (work / "reports/iris/report.html").read_text(encoding="utf-8")
    assert (work / "reports/iris/report.pdf").read_bytes().startswith(b"%PDF")


def test_a_git_address_gives_a_wheel_with_the_templates_fonts_and_examples(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache"))
    call("git", "init", cwd=source)
    call("git", "add", ".", cwd=source)
    call(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m.",
        cwd=source,
    )
    pip = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation")
    call(*pip, "-w", tmp_path, f"git+{source.as_uri()}")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    files = (path.relative_to(ROOT) for path in ROOT.glob("templates/**/*") if path.is_file())
    assert {f"regpipe/{path.as_posix()}" for path in files} <= names
    fonts = {f"regpipe/templates/fonts/{name}" for name in ("LiberationSans-Bold.ttf", "LICENSE")}
    assert fonts <= names
    assert {"regpipe/studies/ozone.yaml", "regpipe/studies/data/airquality.csv"} <= names
