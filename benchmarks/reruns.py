"""What keeping a history costs: python -m benchmarks.reruns [PART ...]

Times are the least of several tries, by the clock and in CPU time. `saves` gives the median.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import REGPIPE
from regpipe.data.hashing import file_state
from regpipe.report.export.results_json import as_json
from regpipe.runner import run
from regpipe.runs.execute import save
from regpipe.study.study import load_study, study_of
from regpipe.table import Column, Table
from tests.runs.weekly import Project, week


def cpu():
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime


def timed(label, work, tries=7):
    times = []
    for attempt in range(tries):
        clock, used = time.perf_counter(), cpu()
        work(attempt)
        times.append((time.perf_counter() - clock, cpu() - used))
    print("{:52} {:7.3f} s {:7.3f} s CPU".format(label, *np.min(times, axis=0)), flush=True)


def reruns(folder):
    project, made = Project(folder), 0

    def command(*arguments):
        subprocess.run(
            [*REGPIPE, *arguments],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    def rerun(formats, data=None):
        project.write(data)
        command("run", "sales.yaml", "--quiet", "--format", formats)

    project.write(week(0))
    timed("regpipe --version", lambda _: command("--version"))
    for past in (10, 1000):
        while made < past:
            made = project.run(week(made)).run
        timed(f"{past} past runs: new data, to JSON", lambda i: rerun("json", week(5000 + i)), 3)
        timed(f"{past} past runs: new data, to HTML", lambda i: rerun("html", week(6000 + i)), 3)
        timed(f"{past} past runs: unchanged", lambda _: rerun("html"))


def first_runs(folder):
    small = run(load_study(Project(folder).write(week(1)).study))
    random, rows = np.random.default_rng(1), 2_000_000
    columns = {name: Column(random.normal(size=rows)) for name in "abcdefghijklmnopqrstuy"}
    study = study_of({"data": "big.csv", "models": {"all": "y ~ ."}, "stability": "off"})
    large = run(study, Table("big.csv", rows, columns, "0" * 64))
    for label, result in {"60 rows": small, "2,000,000 x 22": large}.items():
        timed(f"{label}: results.json alone", lambda _, result=result: as_json(result))
        timed(
            f"{label}: with history and safe writing",
            lambda i, label=label, result=result: save(result, folder / f"{label} {i}", ["json"]),
        )


def saves(folder):
    """Time from a save to the new page under `regpipe watch`, by the clock."""
    quiet = subprocess.DEVNULL
    subprocess.run([*REGPIPE, "init", "--example", "ozone"], cwd=folder, check=True, stdout=quiet)
    study, page = folder / "ozone.yaml", folder / "reports" / "ozone" / "report.html"
    text = study.read_text()
    edits = {
        "a title": ("title: Ozone", "title: Ozone {}"),
        "one formula": ("Temp + Wind,", "Temp + I(Wind + {}),"),
        "a formula that makes 20 candidates": ("Temp * Wind", "Temp * I(Wind + {})"),
    }

    def wait_for_page(before):
        while file_state(page) in (before, ()):
            time.sleep(0.004)

    command = [*REGPIPE, "watch", study.name]
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as watching:
        try:
            wait_for_page(())
            for label, (old, new) in edits.items():
                times = []
                for attempt in range(1, 8):
                    time.sleep(5)  # For the full run that follows a pause.
                    before, start = file_state(page), time.perf_counter()
                    study.write_text(text.replace(old, new.format(attempt)))
                    wait_for_page(before)
                    times.append(time.perf_counter() - start)
                print(f"{'saving ' + label:52} {np.median(times):7.3f} s", flush=True)
                study.write_text(text)
        finally:
            watching.terminate()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reruns, first_runs, saves)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
