"""Time the searches alone, and R's beside them when Rscript is on PATH.

    python benchmarks/searches.py

Times are CPU seconds on one thread, the median of several runs. Ours include the QR of the design.
R's leaps runs once, on the first seed with 40 predictors.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from regpipe.models.linear_algebra import triangle
from regpipe.selection.search.space import Problem, Space
from regpipe.selection.search.stepwise import Walk, stepwise
from regpipe.selection.search.subsets import Best, best_subsets
from regpipe.table import Array

BOSTON = Path(__file__).parent.parent / "studies" / "data" / "boston.csv"
SEEDS = range(5)
STEP_AIC = "MASS::stepAIC(lm(y ~ ., d), ~ .^2, k = log(nrow(d)), trace = 0)"
LEAPS = "summary(leaps::regsubsets(y ~ ., d, nvmax = ncol(d)))"


def by_bic(x: Array, y: Array) -> Problem:
    n, p = x.shape
    return Problem(
        factor=triangle(np.column_stack([np.ones(n), x, y])),
        base=np.array([0]),
        columns=tuple(np.arange(1, p + 1)[:, None]),
        n=n,
        score=lambda rss, rank: n * np.log(rss / n) + np.log(n) * rank,
    )


def step_through_pairs(x: Array, y: Array) -> Walk:
    p = x.shape[1]
    pairs = list(combinations(range(p), 2))
    space = Space((frozenset(),) * p + tuple(map(frozenset, pairs)), frozenset())
    design = np.column_stack([x, *(x[:, i] * x[:, j] for i, j in pairs)])
    return stepwise(space, by_bic(design, y), frozenset(range(p)), "both")


def five_best(x: Array, y: Array) -> Best:
    return best_subsets(Space((frozenset(),) * x.shape[1], frozenset()), by_bic(x, y), top=5)


def correlated(rows: int, columns: int, seed: int) -> tuple[Array, Array]:
    """Predictors share one factor, and every third has an effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    return x, 50 + x[:, ::3] @ rng.normal(0, 0.3, len(x.T[::3])) + rng.normal(0, 2, rows)


def seconds(search: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        search()
        return time.process_time() - start

    return statistics.median(once() for _ in range(5))


def peak_megabytes(search: Callable[[], object]) -> float:
    tracemalloc.start()
    search()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def beside_r(call: str, runs: int, x: Array, y: Array, ours: float) -> str:
    if not shutil.which("Rscript"):
        return ""
    package = "leaps" if "leaps" in call else "MASS"
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data.txt"), np.column_stack([y, x]))
        code = (
            f"library({package}); d <- read.table('data.txt'); names(d)[1] <- 'y'; "
            f"cat(median(replicate({runs}, sum(system.time({call})[1:2]))))"
        )
        theirs = float(subprocess.check_output(["Rscript", "-e", code], cwd=folder))
    return f"; R's {package} {theirs:.3f} s, {theirs / ours:.3g} times as long"


def main() -> None:
    boston = np.genfromtxt(BOSTON, delimiter=",", names=True)
    x = np.column_stack([boston[name] for name in boston.dtype.names if name != "medv"])
    ours = seconds(partial(step_through_pairs, x, boston["medv"]))
    print(f"Stepwise, Boston .^2: {ours:.4f} s{beside_r(STEP_AIC, 3, x, boston['medv'], ours)}")

    for rows, columns in (500, 14), (1000, 40), (1000, 60):
        cases = [correlated(rows, columns, seed) for seed in SEEDS]
        times = [seconds(partial(five_best, *case)) for case in cases]
        memory = max(peak_megabytes(partial(five_best, *case)) for case in cases)
        rival = beside_r(LEAPS, 1, *cases[0], times[0]) if columns == 40 else ""
        print(
            f"Five best of {columns} predictors, {len(cases)} seeds: {min(times):.4f} to "
            f"{max(times):.4f} s, {memory:.0f} MB{rival}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
