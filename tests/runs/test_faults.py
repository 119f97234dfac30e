"""After each fault the last good outputs and the history are whole, and the next run works."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pytest
from filelock import FileLock

from regpipe.data import reader
from regpipe.errors import InputError, RegpipeError
from regpipe.runs.review import runs
from regpipe.runs.store import folder, publish
from regpipe.runs.store.history import Damaged
from tests.runs.weekly import contents, start, week, weeks

OLD = {"results.json": b"old", "report.html": b"old page", "tables/a.csv": b"old table"}
NEW = {"results.json": b"new", "report.pdf": b"new paper", "figures/a.svg": b"new figure"}

# Kills itself just before the n-th change to the file system, for n = 1, 2, ... in fresh copies.
KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from regpipe.runs.store import publish
CHANGES = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink", "os.link"}
home, publish.LINKS = Path(sys.argv[1]), sys.argv[2] == "True"
publish.publish(home / "start", OLD)
for step in itertools.count(1):
    copy = shutil.copytree(home / "start", home / f"killed-{step}")
    if not os.fork():
        seen = itertools.count(1)
        def hook(event, arguments):
            if event in CHANGES and next(seen) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        publish.publish(copy, NEW)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def whole(project):
    return [not isinstance(run, Damaged) for run in runs(project.out)]


@pytest.mark.parametrize("links", [True, False])
def test_a_kill_at_every_step_of_publishing_leaves_one_runs_outputs(tmp_path, monkeypatch, links):
    (tmp_path / "start" / "history").mkdir(parents=True)
    script = f"OLD, NEW = {OLD}, {NEW}\n{KILLER}"
    subprocess.run([sys.executable, "-c", script, tmp_path, str(links)], check=True)
    monkeypatch.setattr(publish, "LINKS", links)
    states = []
    for killed in tmp_path.glob("killed-*"):
        states.append(found := contents(killed, history=False))
        if links:
            assert found in (OLD, NEW)
        else:
            assert found.items() <= OLD.items() or found.items() <= NEW.items()
        assert publish.publish(killed, {"results.json": b"next"}) == []
        assert sorted(contents(killed)) == ["history/published.json", "results.json"]
        assert not [path for path in killed.rglob("*") if path.is_symlink()]
    assert states.count(OLD) > 10
    assert states.count(NEW) > 3


@pytest.mark.parametrize("sign", [".lock", ".adding", "000002", None])
def test_a_killed_run_loses_nothing(project, sign):
    project.run()
    first = contents(project.out / "history" / "000001")
    (project.out / "history" / ".lock").unlink(missing_ok=True)
    process = start(project.write(weeks(3)).folder, "run", "sales.yaml", "--format", "json")
    awaited = project.out / "history" / (sign or ".")
    while process.poll() is None and not awaited.exists():
        time.sleep(0.0001)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert contents(project.out / "history" / "000001") == first
    assert all(whole(project))
    assert json.loads((project.out / "results.json").read_text())["data"]["rows_read"] in (120, 180)
    assert (project.run().run, project.run().results["data"]["rows_read"]) == (2, 180)
    assert "60 added" in project.said("Rows")


def test_a_disk_that_fills_at_any_write_loses_nothing(project, monkeypatch, tmp_path):
    project.run()
    before, write = contents(project.out, history=False), Path.write_bytes
    clean = shutil.copytree(project.out, tmp_path / "clean")
    for room in count():
        writes = count()

        def fill(path, content, room=room, writes=writes):
            if next(writes) < room:
                return write(path, content)
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(Path, "write_bytes", fill)
            try:
                project.run(weeks(3))
                break
            except RegpipeError as error:
                failure = error
        assert (failure.exit_code, "No space left" in str(failure)) == (1, True)
        assert contents(project.out, history=False) == before
        assert all(whole(project))
        assert project.run().results["data"]["rows_read"] == 180
        assert whole(project) == [True, True]
        shutil.rmtree(project.out)
        shutil.copytree(clean, project.out)
    assert room >= 5


def test_an_output_that_cannot_be_replaced_leaves_the_old_ones(tmp_path, monkeypatch):
    """As on Windows, when a viewer has a file open."""
    (tmp_path / "history").mkdir()
    monkeypatch.setattr(publish, "LINKS", False)
    publish.publish(tmp_path, OLD)
    replace = Path.replace

    def held(path, target):
        if path == tmp_path / "results.json":
            raise PermissionError(errno.EACCES, "in use")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(PermissionError):
        publish.publish(tmp_path, NEW)
    assert contents(tmp_path, history=False) == OLD


@pytest.mark.parametrize("earlier", [0, 1])
def test_runs_at_once_make_one_entry(project, earlier):
    if earlier:
        project.run(weeks(1))
    project.write(weeks(2))
    both = [start(project.folder, "run", "sales.yaml", "--format", "json") for _ in range(2)]
    said = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert sum("Unchanged since" in out for out in said) == 1
    assert whole(project) == [True] * (earlier + 1)


def test_a_run_does_not_wait_for_ever(project, monkeypatch):
    project.run()
    monkeypatch.setattr(folder, "LOCK_TIMEOUT", 0.05)
    with FileLock(project.out / "history" / ".lock"):  # noqa: SIM117
        with pytest.raises(RegpipeError, match="another regpipe"):
            project.run(weeks(3))
    assert project.run().run == 2


def test_data_that_is_being_written_is_refused(project, monkeypatch):
    project.run()
    before, assemble = contents(project.out), reader.assemble

    def meanwhile(*arguments):
        table = assemble(*arguments)
        week(4).to_csv(project.data, mode="a", header=False, index=False)
        return table

    with monkeypatch.context() as patch:
        patch.setattr(reader, "assemble", meanwhile)
        with pytest.raises(RegpipeError, match=r"sales\.csv changed while being read"):
            project.run(weeks(3))
    assert contents(project.out) == before
    assert project.run().results["data"]["rows_read"] == 240


@pytest.mark.parametrize(
    ("keep", "cause"),
    [
        (lambda lines: "", "is empty"),
        (lambda lines: lines[0], "no (data )?rows"),
        (lambda lines: "".join(lines[:80]) + lines[80][:12], "cut short"),
        (
            lambda lines: "".join(lines[:80]) + lines[80].rpartition(".")[0][:-1],
            "looks truncated|cut short",
        ),
    ],
    ids=["empty", "header only", "within a line", "within the last number"],
)
def test_truncated_data_is_refused(project, keep, cause):
    project.run()
    before = contents(project.out)
    project.data.write_text(keep(project.data.read_text().splitlines(keepends=True)))
    with pytest.raises(InputError, match=cause):
        project.run()
    assert contents(project.out) == before
    assert project.run(weeks(3)).run == 2


def test_data_cut_between_lines_is_flagged(project):
    project.run()
    assert "may have been truncated" in project.run(weeks(2)[:110]).flags[0]


@pytest.mark.parametrize("name", ["run.json", "results.json", "snapshot.json", "rows.bin"])
@pytest.mark.parametrize("harm", [b"", b'{"format": 1, "run": []}', None])
def test_a_damaged_entry_is_named_passed_over_and_kept(project, name, harm):
    project.run(weeks(1))
    project.run(weeks(2))
    file = project.out / "history" / "000002" / name
    file.unlink() if harm is None else file.write_bytes(harm)
    outcome = project.run(weeks(3))
    assert f"Run 2 in the history is damaged: {name}" in outcome.notes[0]
    assert whole(project) == [True, False, True]
    assert "120 added" in project.said("Rows")


def test_a_damaged_latest_entry_is_made_again(project):
    project.run()
    (project.out / "history" / "000001" / "rows.bin").write_bytes(b"")
    assert (project.run().run, project.run().skipped) == (2, True)


def test_a_history_from_a_newer_release_is_left_alone(project):
    project.run()
    (project.out / "history" / "000001" / "run.json").write_text('{"format": 2}')
    with pytest.raises(RegpipeError, match="newer regpipe"):
        project.run(weeks(3))
