"""Robust and quantile fits beside MASS::rlm() and quantreg::rq(), in CPU time. It needs Rscript."""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import regpipe
from benchmarks.common import REGPIPE, table, write_study
from regpipe.models import SharedQR, fit
from regpipe.runner import run
from regpipe.workers import one_blas_thread

RIVALS = {"quantile": ("quantreg::rq", ', se = "nid"'), "robust": ("MASS::rlm", "")}


def process(folder: Path, *command: str) -> tuple[float, str]:
    """Return a process's CPU seconds, and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


@one_blas_thread()
def race(folder: Path, method: str, rows: int) -> str:
    function, arguments = RIVALS[method]
    table(rows, 5).to_csv(folder / "data.csv", index=False)
    write_study(folder, models={"m": {"formula": "y ~ .", "method": method}})
    ours = process(folder, *REGPIPE, "run", "study.yaml", "--format", "json")[0]
    setup = f'd <- read.csv("data.csv"); f <- {function};'
    theirs = process(folder, "Rscript", "-e", f"{setup} summary(f(y ~ ., data = d){arguments})")[0]
    result, repeats = run(regpipe.load(folder / "study.yaml")), 100_000 // rows
    start = time.process_time()
    for _ in range(repeats):
        fit(result.chosen.fit.model, SharedQR(result.dataset.sample))
    own = 1000 * (time.process_time() - start) / repeats
    loop = f"cat(sum(system.time(for (i in 1:{repeats}) f(y ~ ., data = d))[1:2]))"
    other = 1000 * float(process(folder, "Rscript", "-e", f"{setup} {loop}")[1]) / repeats
    return f"| `{function}` | {rows:,} | {own:.1f} / {other:,.1f} | {ours:.2f} / {theirs:.2f} |"


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin, and would count against R.
    print("| Beside | Rows | The fit, ms: ours / R | The process, s: ours / R |\n|---|---|---|---|")
    for name in RIVALS:
        for count in (1_000, 100_000):
            with tempfile.TemporaryDirectory() as place:
                print(race(Path(place), name, count), flush=True)
