"""How often each check raises a verdict, on sound data and on data with a planted fault.

    python benchmarks/verdicts.py [REPEATS]

Prints Markdown tables of "look or problem / problem" in percent, then the checks' own time.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from regpipe import runner
from regpipe.study.study import load_study
from regpipe.table import Column, Table

FAMILIES = ("gaussian", "gamma", "poisson", "negative_binomial", "binomial")
# Each fault, with the family that it is planted in and the check that should find it.
FAULTS = {
    "curve": ("gaussian", "linearity"),
    "interaction": ("gaussian", "linearity"),
    "hidden grouping": ("gaussian", "linearity"),
    "funnel": ("gaussian", "constant_variance"),
    "skewed errors": ("gaussian", "normality"),
    "serial errors": ("gaussian", "independence"),
    "wild responses": ("gaussian", "outliers"),
    "wild predictor": ("gaussian", "influence"),
    "twin predictors": ("gaussian", "collinearity"),
    "curve in counts": ("poisson", "linearity"),
    "clumped counts": ("poisson", "overdispersion"),
    "extra zeros": ("poisson", "zeros"),
    "curve in log odds": ("binomial", "linearity"),
    "bent probabilities": ("binomial", "calibration"),
}


def simulate(family, n, seed, fault=""):
    """Draw a response that depends on x and z, beside a grouping g that the model leaves out."""
    rng = np.random.default_rng([seed, n])
    x, z, noise = rng.normal(size=(3, n))
    g = rng.integers(3, size=n)
    if fault == "twin predictors":
        z = x + 0.15 * z
    eta = 0.6 * x + 0.3 * z
    if fault.startswith("curve"):
        eta += {"gaussian": 0.6, "poisson": -0.3, "binomial": 0.8}[family] * (x * x - 1)
    elif fault == "interaction":
        eta += 0.6 * x * z
    elif fault == "hidden grouping":
        eta += g
    elif fault == "bent probabilities":
        eta = 2 * np.abs(eta + 0.5) - 2
    elif fault == "funnel":
        noise *= np.exp(0.5 * x)
    elif fault == "skewed errors":
        noise = rng.exponential(size=n)
    elif fault == "serial errors":
        noise = np.convolve(noise, 0.6 ** np.arange(20))[:n]
    elif fault == "wild responses":
        noise[::200] = 8
    elif fault == "wild predictor":
        x[0] = 3 * np.sqrt(n)
    mean = np.exp(1 + eta)
    if family == "gaussian":
        y = eta + noise
    elif family == "gamma":
        y = rng.gamma(4, mean / 4)
    elif family == "binomial":
        y = rng.random(n) < expit(eta)
    else:
        clumped = family == "negative_binomial" or fault == "clumped counts"
        y = rng.poisson(rng.gamma(2, mean / 2) if clumped else mean)
        y *= rng.random(n) > 0.25 * (fault == "extra zeros")
    columns = {"y": Column(y.astype(float)), "x": Column(x), "z": Column(z)}
    columns["g"] = Column(g.astype(float), "factor", ("a", "b", "c"))
    return Table("simulated", n, columns, "")


@cache
def study(family, formula="y ~ x + z"):
    spec = {"data": "none.csv", "family": family, "models": {"m": formula}, "stability": "off"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.yaml")
        path.write_text(json.dumps(spec | ({"link": "log"} if family == "gamma" else {})))
        return load_study(path)


def rates(family, n, repeats, fault=""):
    """Give each check's shares of "look or problem" and of "problem", over the sets that fit."""
    raised, problems, fitted = Counter(), Counter(), 0
    for seed in range(repeats):
        try:
            checks = runner.run(study(family), simulate(family, n, seed, fault)).assumptions
        except runner.RegpipeError:  # Twenty yes-or-no rows are sometimes separated.
            continue
        fitted += 1
        raised.update({check.name: check.level != "fine" for check in checks})
        problems.update({check.name: check.level == "problem" for check in checks})
    return {name: (raised[name] / fitted, problems[name] / fitted) for name in raised}


def seconds(rows, predictors):
    """Time the checks alone, within a whole run. The best of five."""
    rng = np.random.default_rng(1)
    columns = {f"x{j}": Column(rng.normal(size=rows)) for j in range(predictors)}
    columns["y"] = Column(columns["x0"].values + rng.normal(size=rows))
    times, check_model = [], runner.check_model

    def timed(*arguments):
        start = time.perf_counter()
        checks = check_model(*arguments)
        times.append(time.perf_counter() - start)
        return checks

    runner.check_model = timed
    for _ in range(5):
        runner.run(study("gaussian", "y ~ ."), Table("simulated", rows, columns, ""))
    runner.check_model = check_model
    return min(times)


def _row(*cells):
    words = (c if isinstance(c, str) else f"{100 * c[0]:.0f} / {100 * c[1]:.0f}" for c in cells)
    print("|", " | ".join(words), "|", flush=True)


def main(repeats):
    sizes = {20: repeats, 100: repeats, 1_000: repeats, 100_000: max(repeats // 40, 1)}
    headings = [f"{n:,} rows" for n in sizes]
    for title in ("Sound data", "Planted fault"):
        _row(title, "Check", *headings)
        _row(*["---"] * (2 + len(sizes)))
        if title == "Planted fault":
            for fault, (family, name) in FAULTS.items():
                halved = {n: max(count // 2, 1) for n, count in sizes.items()}
                _row(fault, name, *(rates(family, *size, fault)[name] for size in halved.items()))
        else:
            for family in FAMILIES:
                found = [rates(family, *size) for size in sizes.items()]
                for name in found[0]:
                    _row(family, name, *(by_check[name] for by_check in found))
        print()
    for rows, predictors in ((100, 3), (2_000_000, 30), (3_000, 300)):
        print(f"{rows:,} rows, {predictors} predictors: {1000 * seconds(rows, predictors):.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
