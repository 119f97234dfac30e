"""Robust, quantile, ordinal and zero-inflated fits beside R's, in CPU time. It needs Rscript."""

import os
import resource
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import regpipe
from benchmarks.common import REGPIPE, write_study
from benchmarks.features import one, survey, xs
from regpipe.models import SharedQR, fit
from regpipe.runner import run
from regpipe.workers import one_blas_thread

X = xs(5)
ZEROS = {"zero_inflation": "~ x2"}
# Our study, R's call, and the further arguments of its summary().
RIVALS = {
    "Quantile, `rq`": (
        one(f"y ~ {X}", method="quantile"),
        f"quantreg::rq(y ~ {X}, data = d)",
        ', se = "nid"',
    ),
    "Robust, `rlm`": (one(f"y ~ {X}", method="robust"), f"MASS::rlm(y ~ {X}, d)", ""),
    "Ordinal, `polr`": (
        one(f"grade ~ {X}", family="ordinal"),
        f"MASS::polr(factor(grade) ~ {X}, d, Hess = TRUE)",
        "",
    ),
    "Zero-inflated Poisson, `zeroinfl`": (
        one(f"visits ~ {X}", family="poisson", **ZEROS),
        f"pscl::zeroinfl(visits ~ {X} | x2, d)",
        "",
    ),
    "The same, negative binomial": (
        one(f"visits ~ {X}", family="negative_binomial", **ZEROS),
        f"pscl::zeroinfl(visits ~ {X} | x2, d, dist = 'negbin')",
        "",
    ),
}


def process(folder: Path, *command: str) -> tuple[float, str]:
    """Return a process's CPU seconds, and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


@one_blas_thread()
def race(folder: Path, name: str, rows: int) -> str:
    study, call, arguments = RIVALS[name]
    survey(rows, 5).to_csv(folder / "data.csv", index=False)
    write_study(folder, **study)
    ours = process(folder, *REGPIPE, "run", "study.yaml", "--format", "json")[0]
    setup = 'd <- read.csv("data.csv");'
    theirs = process(folder, "Rscript", "-e", f"{setup} summary({call}{arguments})")[0]
    result, repeats = run(regpipe.load(folder / "study.yaml")), 100_000 // rows
    samples = [replace(result.dataset.sample, starts={}) for _ in range(repeats)]
    start = time.process_time()
    for sample in samples:
        fit(result.chosen.fit.model, SharedQR(sample))
    own = 1000 * (time.process_time() - start) / repeats
    package = call.partition("::")[0]
    loop = f"library({package}); cat(sum(system.time(for (i in 1:{repeats}) {call})[1:2]))"
    other = (
        1000 * float(process(folder, "Rscript", "-e", f"{setup} {loop}")[1].split()[-1]) / repeats
    )
    return f"| {name} | {rows:,} | {own:.1f} / {other:,.1f} | {ours:.2f} / {theirs:.2f} |"


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin, and would count against R.
    print("| Model | Rows | The fit, ms: ours / R | The process, s: ours / R |\n|---|---|---|---|")
    for name in RIVALS:
        for count in (1_000, 100_000):
            with tempfile.TemporaryDirectory() as place:
                print(race(Path(place), name, count), flush=True)
