"""Workers that are safe to start from a caller's program."""

import os
import subprocess
import sys
import time
from pathlib import Path

import regpipe
from regpipe.runs import batch, spawning
from regpipe.runs.spawning import SpawningPool
from tests.runs.weekly import Project, contents, weeks


def meet(folder, caller, is_fatal=False):
    """Return this process's id, once a worker has taken one of the calls."""
    if os.getpid() != caller:
        (folder / "taken").touch()
        print("noise", flush=True)
        if is_fatal:
            os._exit(9)
    wait_for(folder / "taken")
    return os.getpid()


def wait_for(file):
    limit = time.monotonic() + 60
    while not file.exists() and time.monotonic() < limit:
        time.sleep(0.01)


def processes(folder, monkeypatch, is_fatal):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    with SpawningPool(1, list) as pool:
        calls = [pool.submit(meet, folder, os.getpid(), is_fatal) for _ in range(2)]
        return {call.result() for call in calls}


def test_the_caller_and_a_worker_share_the_calls(tmp_path, monkeypatch):
    assert len(processes(tmp_path, monkeypatch, is_fatal=False)) == 2


def test_the_caller_does_the_work_of_a_worker_that_dies(tmp_path, monkeypatch):
    assert processes(tmp_path, monkeypatch, is_fatal=True) == {os.getpid()}
    assert (tmp_path / "taken").exists()


def test_work_that_is_soon_done_starts_no_process(monkeypatch):
    started = []
    monkeypatch.setattr(spawning, "DELAY", 60)
    monkeypatch.setattr(subprocess, "Popen", lambda *given, **_: started.append(given))
    with SpawningPool(2, list) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
    assert not started


def test_a_script_needs_no_main_guard_and_its_folder_is_not_imported_from(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, pathlib\n"
        "from tests.runs.test_spawning import SpawningPool, meet\n"
        "print('started', file=open('log', 'a'))\n"
        "pathlib.Path('queue.py').write_text('raise SystemExit')\n"
        "with SpawningPool(1, list) as pool:\n"
        "    calls = [pool.submit(meet, pathlib.Path(), os.getpid()) for _ in range(2)]\n"
        "    assert len({call.result() for call in calls}) == 2\n"
    )
    variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=variables, check=True)
    assert (tmp_path / "log").read_text() == "started\n"


def test_groups_that_a_worker_runs_come_out_the_same(tmp_path, monkeypatch):
    study = Project(tmp_path).write(weeks(3), by="week").study
    monkeypatch.setattr(batch, "CORES", 1)
    regpipe.run_pipeline(study, tmp_path / "one", ["json"])
    monkeypatch.setattr(batch, "CORES", 2)
    waited = []
    monkeypatch.setattr(
        SpawningPool, "work_until", lambda _, call: waited.append(call.exception(60))
    )
    regpipe.run_pipeline(study, tmp_path / "two", ["json"])
    one, two = (
        {name: own for name, own in contents(tmp_path / out).items() if "history" not in name}
        for out in ("one", "two")
    )
    assert (len(waited), len(one)) == (3, 4)
    assert one == two
