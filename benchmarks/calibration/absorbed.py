"""How often an effect or a firm choice is stated where there is none, with absorbed factors."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import QUICK, stated

WITHIN = {"m": "y ~ x | firm + year"}


def panel(rng: Generator, firms: int, years: int, phi: float, slope: float = 0) -> pd.DataFrame:
    """Shuffled rows, in which x and the errors both follow an AR(1) within each firm."""
    x, errors = lfilter([1], [1, -phi], rng.normal(size=(2, firms, years + 30)))[:, :, 30:]
    firm, year = np.indices((firms, years))
    size, shock = rng.normal(size=firms)[firm], rng.normal(size=years)[year]
    columns = {"firm": firm, "year": 1990 + year, "x": x + size}
    columns["y"] = slope * x + size + shock + errors
    data = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return data.iloc[rng.permutation(len(data))]


def by_r(results: dict[str, Any]) -> float:
    return float(results["models"][0]["coefficients"][0]["p"] < 0.05)


def reported(results: dict[str, Any]) -> float:
    return any(c["name"] == "independence" and c["level"] != "fine" for c in results["assumptions"])


def scenario(name: str, *shape: Any, **keys: Any) -> Scenario:
    def draw(rng: Generator) -> pd.DataFrame:
        return panel(rng, *shape)

    rates = {"stated": stated("x"), "by R's table": by_r, "dependence reported": reported}
    return Scenario(f"Absorbed, {name}", draw, WITHIN, rates, QUICK | keys)


SCENARIOS = [
    scenario("no effect: 40 firms, 10 years, independent", 40, 10, 0),
    scenario("a real effect: 40 firms, 10 years, independent", 40, 10, 0, 0.15),
    scenario("no effect: 40 firms, 10 years, autocorrelation 0.8, undeclared", 40, 10, 0.8),
    scenario("no effect: 10 firms, 30 years, autocorrelation 0.8, undeclared", 10, 30, 0.8),
    scenario("no effect: the same, declared", 10, 30, 0.8, group="firm", time="year"),
    Scenario(
        "Absorbed, a useless term: 40 firms, 10 years, autocorrelation 0.8",
        partial(panel, firms=40, years=10, phi=0.8),
        {**WITHIN, "null": "y ~ 1 | firm + year"},
        {"true model ruled out": lambda r: "null" not in r["stability"]["confidence_set"]},
        QUICK,
    ),
]
