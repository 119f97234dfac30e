"""Made-up data, and the timing of whole processes."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

REGPIPE = (sys.executable, "-m", "regpipe")
# A small go-between, since a child's peak memory starts from its parent's.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def table(
    rows: int, predictors: int, levels: Sequence[int] = (), seed: int = 0, digits: int = 4
) -> pd.DataFrame:
    """Make a positive y, correlated x1, x2, ... of which a third matter, and factors f1, f2, ..."""
    effects, rng = np.random.default_rng(predictors), np.random.default_rng(seed)
    x = rng.normal(size=(rows, predictors)) + 0.6 * rng.normal(size=(rows, 1))
    slopes = effects.normal(0, 0.3, predictors) * (np.arange(predictors) % 3 == 0)
    signal = x @ slopes + rng.normal(0, 2, rows)
    frame = pd.DataFrame(x.round(digits), columns=[f"x{j}" for j in range(1, predictors + 1)])
    for number, count in enumerate(levels, 1):
        codes = rng.integers(count, size=rows)
        signal += effects.normal(0, 0.5, count)[codes] * (1 + x[:, :3].sum(axis=1) / 3)
        frame[f"f{number}"] = pd.Categorical.from_codes(codes, [f"g{i}" for i in range(count)])
    return frame.assign(y=np.exp(4 + signal / 20).round(digits))


def growing(count: int) -> dict[str, str]:
    """Name models that take in one more predictor each."""
    sums = (" + ".join(f"x{j}" for j in range(1, k + 1)) for k in range(1, count + 1))
    return {f"first {k}": f"y ~ f1 + {terms}" for k, terms in enumerate(sums, 1)}


def write_study(folder: Path, data: str = "data.csv", name: str = "study", **keys: object) -> None:
    (folder / f"{name}.yaml").write_text(json.dumps({"data": data, **keys}))


def measure(command: Sequence[str], folder: Path) -> tuple[float, float]:
    """Give a process's seconds, and its peak resident memory in MB."""
    done = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *command], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(command[:4])} failed: {done.stderr[-900:]}")
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024


def run_study(
    folder: Path, formats: str, *more: str, file: str = "study.yaml"
) -> tuple[float, float]:
    """Measure a first run, into an empty folder."""
    with tempfile.TemporaryDirectory() as out:
        return measure([*REGPIPE, "run", file, "--format", formats, "--out", out, *more], folder)
