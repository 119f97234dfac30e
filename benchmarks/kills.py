"""Kill runs at random moments, and check that nothing is lost: python -m benchmarks.kills [N]

Each run is forked from a warm process, so that no kill is wasted on imports. Half are killed
anywhere in the run, and half while it writes.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from regpipe.runs.store.history import History
from regpipe.runs.store.publish import WORK
from tests.runs.weekly import Project, contents, week

FORMATS = ["html", "csv"]


def forked(project, wait=None):
    """Run in a child. Give its seconds in all and from its first write, and its wait status."""
    start, adding = time.perf_counter(), project.out / "history" / ".adding"
    if not (child := os.fork()):
        try:
            project.run(formats=FORMATS)
            os._exit(0)
        finally:
            os._exit(1)

    def running():
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    if wait is None or wait[0] == "writing":
        while running() and not adding.exists():
            time.sleep(0.0001)
    writing = time.perf_counter()
    if wait is not None:
        time.sleep(wait[1])
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    return time.perf_counter() - start, time.perf_counter() - writing, status


def outputs(run):
    return {name: run.read(name) for name in run.record.outputs}


def main(kills):
    chance, stages, number = random.Random(1), Counter(), 1
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), {"report": {"sections": ["answer", "model"]}})
        project.run(week(0), FORMATS)
        history, kept = History(project.out), {}
        whole, writing, _ = forked(project.write(week(1)))
        while stages.total() < kills:
            number += 1
            before = history.latest()[0]
            kept[before.record.run] = contents(before.folder)
            aim, span = chance.choice([("anywhere", whole), ("writing", writing)])
            status = forked(project.write(week(number)), (aim, chance.uniform(0, span)))[2]
            after, damage = history.latest()
            shown = contents(project.out, history=False)
            assert not damage
            assert shown in (outputs(before), outputs(after))
            if os.WIFSIGNALED(status):
                stage = "before writing" if after == before else "after adding to the history"
                if (project.out / "history" / ".adding").exists():
                    stage = "while adding to the history"
                stages["while publishing" if (project.out / WORK).exists() else stage] += 1
            assert project.run(formats=FORMATS).run == before.record.run + 1
            assert contents(project.out, history=False) == outputs(history.latest()[0])
        assert all(contents(history.run(run).folder) == files for run, files in kept.items())
    print(f"{kills} kills lost nothing:", ", ".join(f"{n} {stage}" for stage, n in stages.items()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
