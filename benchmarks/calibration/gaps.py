"""Missing values: false alarms about the rows dropped, and intervals after multiple imputation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import QUICK, stated

Rate = Callable[[dict[str, Any]], float | None]
MULTIPLE = {"impute": "multiple", **QUICK}


def with_gaps(rng: Generator, data: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Take out about a third of each column, mostly where the response is high."""
    chance = expit(1.2 * (data.y - data.y.mean()) / data.y.std() - 0.9)
    return data.assign(**{n: data[n].mask(rng.random(len(data)) < chance) for n in names})


def predictors(rng: Generator, n: int) -> pd.DataFrame:
    z = rng.normal(size=n)
    level = np.argmax(np.outer(z, [0, 0.4, -0.4]) + rng.gumbel(size=(n, 3)), axis=1)
    x = 0.5 * z + rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "f": np.array(["a", "b", "c"])[level]})


def linear(rng: Generator, n: int = 300) -> pd.DataFrame:
    d = predictors(rng, n)
    return with_gaps(rng, d.assign(y=d.x + (d.f == "b") + rng.normal(size=n)), "x", "f")


def idle(rng: Generator) -> pd.DataFrame:
    d = predictors(rng, 200)
    return d.assign(y=d.x + rng.normal(size=200), z=d.z.mask(rng.random(200) < 0.5))


def logistic(rng: Generator, n: int = 400) -> pd.DataFrame:
    """Gaps that depend on the outcome alone would leave complete cases' odds ratios right."""
    d = predictors(rng, n)
    d["y"] = (rng.random(n) < expit(d.x + (d.f == "b") - 0.5)).astype(int)
    chance = expit(2 * d.y * d.z - 1.2)
    return d.assign(x=d.x.mask(rng.random(n) < chance), f=d.f.mask(rng.random(n) < chance))


def curved(rng: Generator, n: int = 300) -> pd.DataFrame:
    d = predictors(rng, n)
    y = d.x + 0.5 * d.x**2 + 0.5 * d.x * d.z + rng.normal(size=n)
    return with_gaps(rng, d.assign(y=y), "x")


def crossed_odds(rng: Generator, n: int = 400) -> pd.DataFrame:
    d = predictors(rng, n)
    y = rng.random(n) < expit(0.7 * d.x + 0.5 * d.x * d.z)
    return with_gaps(rng, d.assign(y=y.astype(int)), "x")


def grouped(rng: Generator) -> pd.DataFrame:
    g = np.repeat(np.arange(40), 8)
    w = rng.normal(size=40)[g]
    x = rng.normal(size=40)[g] + rng.normal(size=320)
    y = x + w + 1.5 * rng.normal(size=40)[g] + rng.normal(size=320)
    w = np.where((rng.random(40) < 0.2)[g], np.nan, w)
    return with_gaps(rng, pd.DataFrame({"g": g, "w": w, "x": x, "y": y}), "x")


def random_gaps(rng: Generator, n: int, schools: bool = False) -> pd.DataFrame:
    d, g = predictors(rng, n), np.arange(n) % (25 if schools else n)
    y = rng.random(n) < expit(d.x - 2 + schools * rng.normal(size=n)[g])
    d["y"], d["g"], d["z"] = y.astype(int) | (np.arange(n) < 2), g, np.exp(d.z)
    return d.assign(x=d.x.mask((rng.random(n) < 0.25)[g]))


def covers(term: str, truth: float, complete_cases: bool = False) -> Rate:
    def rate(results: dict[str, Any]) -> float | None:
        rows = results["findings_errors"]["coefficients"]
        rows = results["imputation"]["complete_cases"] if complete_cases else rows
        return next((r["ci_low"] <= truth <= r["ci_high"] for r in rows if r["term"] == term), None)

    return rate


def coverage(**truths: float) -> dict[str, Rate]:
    return {
        f"{term} covered{' by complete cases' if complete else ''}": covers(term, truth, complete)
        for complete in (False, True)
        for term, truth in truths.items()
    }


def alarm(results: dict[str, Any]) -> float:
    return any(warning["kind"] == "dropped rows differ" for warning in results["warnings"])


ADDITIVE, YES_OR_NO = {"m": "y ~ x + z + f"}, {"family": "binomial", **QUICK}
SCENARIOS = [
    *(
        Scenario(
            f"Gaps at random, {name}",
            partial(random_gaps, n=n, schools=bool(keys)),
            ADDITIVE,
            {"false alarm": alarm},
            YES_OR_NO | keys,
        )
        for name, n, keys in [
            ("60 rows", 60, {}),
            ("1,000 rows", 1000, {}),
            ("whole groups", 1000, {"group": "g"}),
        ]
    ),
    Scenario("Gaps that follow the response, dropped", linear, ADDITIVE, {"alarm": alarm}, QUICK),
    *(
        Scenario(
            f"Imputed, {name}",
            draw,
            ADDITIVE,
            {**coverage(x=1, fb=1, z=0), "false finding": stated("z")},
            MULTIPLE | keys,
        )
        for name, draw, keys in [
            ("linear", linear, {}),
            ("few rows", partial(linear, n=60), {}),
            ("logistic", logistic, YES_OR_NO),
        ]
    ),
    Scenario(
        "Imputed, a curve and an interaction",
        curved,
        {"m": "y ~ x * z + I(x^2)"},
        coverage(**{"x": 1, "I(x^2)": 0.5, "x:z": 0.5}),
        MULTIPLE,
    ),
    Scenario(
        "Imputed, an interaction in the odds",
        crossed_odds,
        {"m": "y ~ x * z"},
        coverage(**{"x": 0.7, "x:z": 0.5}),
        MULTIPLE | YES_OR_NO,
    ),
    Scenario(
        "Imputed, in groups",
        grouped,
        {"m": "y ~ x + w"},
        coverage(x=1, w=1),
        {"group": "g", **MULTIPLE},
    ),
    Scenario(
        "Imputed, an idle column that is half gaps",
        idle,
        {"m": "y ~ x", "more": "y ~ x + z"},
        {
            "ranked first": lambda r: r["best"] == "more",
            "wrongly firm": lambda r: r["stability"]["firm"] and r["best"] == "more",
            "false finding": stated("z"),
        },
        MULTIPLE,
    ),
    Scenario(
        "Imputed, a rival as good",
        linear,
        {"m": "y ~ x + f", "more": "y ~ x + f + z"},
        {"wrongly firm": lambda r: r["stability"]["firm"] and r["best"] == "more"},
        MULTIPLE,
    ),
]
