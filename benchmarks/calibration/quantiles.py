"""How often a quantile's findings, checks and choice mislead."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import ndtri

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import stated

QUICK = {"stability": "off", "cv": {"folds": 2, "repeats": 1}}


def rows(rng: Generator, n: int, tau: float, kind: str) -> pd.DataFrame:
    """Draw rows in which the quantile `tau` of y does not depend on x."""
    x, errors, unit = rng.normal(size=n), rng.normal(size=n), np.arange(n)
    if kind == "uneven":
        errors = (errors - ndtri(tau)) * np.exp(0.6 * x)
    elif kind == "skewed":
        errors = rng.exponential(size=n)
    elif kind == "heavy tails":
        errors = rng.standard_t(3, n)
    elif kind == "rounded":
        x, errors = 1.0 * (x > 0), np.round(2 * errors + 0.5)
    elif kind == "groups":
        unit //= 15
        x, errors = (own + rng.normal(size=n)[unit] for own in (x, errors))
    elif kind == "series":
        x, errors = lfilter([1], [1, -0.7], [x, errors])
    return pd.DataFrame({"x": x, "y": errors} | ({"unit": unit} if kind in KEYS else {}))


def by_r(results: dict[str, Any]) -> float:
    return float((results["models"][0]["coefficients"][1]["p"] or 1) < 0.05)


def bent(results: dict[str, Any]) -> float:
    return any(c["name"] == "linearity" and c["level"] != "fine" for c in results["assumptions"])


KEYS = {"groups": {"group": "unit"}, "series": {"time": "unit"}}


def scenario(n: int, tau: float, kind: str) -> Scenario:
    return Scenario(
        f"Quantile {tau}, no effect: {n} rows, {kind}",
        partial(rows, n=n, tau=tau, kind=kind),
        {"m": {"formula": "y ~ x", "method": "quantile", "tau": tau}},
        {"stated": stated("x"), "by R's table": by_r, "linearity doubted": bent},
        QUICK | KEYS.get(kind, {}),
    )


SCENARIOS = [
    scenario(50, 0.5, "normal"),
    scenario(400, 0.5, "uneven"),
    scenario(100, 0.9, "uneven"),
    scenario(200, 0.9, "skewed"),
    scenario(400, 0.95, "heavy tails"),
    scenario(400, 0.5, "rounded"),
    scenario(300, 0.5, "groups"),
    scenario(300, 0.9, "groups"),
    scenario(200, 0.5, "series"),
    scenario(200, 0.9, "series"),
    Scenario(
        "Quantile 0.9, a useless term: 200 rows, uneven",
        partial(rows, n=200, tau=0.9, kind="uneven"),
        {f: {"formula": f, "method": "quantile", "tau": 0.9} for f in ("y ~ 1", "y ~ x")},
        {"true model ruled out": lambda r: "y ~ 1" not in r["stability"]["confidence_set"]},
        {"stability": "off", "cv": {"repeats": 1}},
    ),
]
