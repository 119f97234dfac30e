"""Whether a choice is called firm, and whether a selection is said to beat the null model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.calibration import Scenario

Draw = Callable[[Generator], pd.DataFrame]
Rates = dict[str, Callable[[dict[str, Any]], float | None]]


def _predictors(rng: Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(rows, 6)), columns=[*"abcdef"])


def _normal(rows: int, a: float, b: float = 0.0) -> Draw:
    def draw(rng: Generator) -> pd.DataFrame:
        data = _predictors(rng, rows)
        return data.assign(y=a * data.a + b * data.b + rng.normal(size=rows))

    return draw


def _lognormal(rows: int, a: float) -> Draw:
    return lambda rng: _normal(rows, a)(rng).assign(y=lambda data: np.exp(data.y))


def _counts(a: float) -> Draw:
    def draw(rng: Generator) -> pd.DataFrame:
        data = _predictors(rng, 150)
        return data.assign(y=rng.negative_binomial(1.5, 1.5 / (1.5 + 12 * np.exp(a * data.a))))

    return draw


def _sites(a: float) -> Draw:
    """Only `a` varies within a site."""

    def draw(rng: Generator) -> pd.DataFrame:
        site = rng.permutation(np.arange(360) % 24)
        data = _predictors(rng, 24).iloc[site].assign(a=rng.normal(size=360), site_id=site)
        y = a * data.a + rng.normal(size=24)[site] + rng.normal(size=360)
        return data.assign(y=y).reset_index(drop=True)

    return draw


def _drifting(rng: Generator) -> pd.DataFrame:
    data = _normal(240, 0)(rng).ewm(alpha=0.25).mean()
    return data.assign(month=np.arange(240))


def _choice(name: str, draw: Draw, models: dict[str, str], better: str, **keys: Any) -> Scenario:
    rates: Rates = {
        "better model firm": lambda r: r["stability"]["firm"] and r["best"] == better,
        "worse model firm": lambda r: r["stability"]["firm"] and r["best"] != better,
        "better model in the set": lambda r: better in r["stability"]["confidence_set"],
    }
    # Firmness draws nothing at random, so the resampling would only cost time.
    return Scenario(name, draw, models, rates, {"stability": "off", **keys})


def _said(verdict: str) -> Callable[[dict[str, Any]], float]:
    return lambda r: float(r["stability"]["validation"]["verdict"] == verdict)


def _search(name: str, draw: Draw) -> Scenario:
    rates: Rates = {verdict: _said(verdict) for verdict in ("better", "cannot tell", "no better")}
    keys = {"responses": ["identity", "log"], "stability": {"resamples": 0}}
    return Scenario(name, draw, {"search": {"stepwise": "y ~ ."}}, rates, keys)


ONE = {"small": "y ~ 1", "large": "y ~ a"}
FIVE = {"small": "y ~ 1", "large": "y ~ b + c + d + e + f"}
SCALES = {"raw": "y ~ a", "log": "log(y) ~ a"}
EITHER = {"a": "y ~ a", "b": "y ~ b"}

SCENARIOS = [
    _choice("A slope just too small to help, 150 rows", _normal(150, 0.075), ONE, "small"),
    _choice("The same, 3,000 rows", _normal(3000, 0.017), ONE, "small"),
    _choice("A slope of 0.4, 150 rows", _normal(150, 0.4), ONE, "large"),
    _choice("Five idle predictors, 20 rows", _normal(20, 0), FIVE, "small"),
    _choice("Rivals not nested, nearly level", _normal(150, 0.51, 0.5), EITHER, "a"),
    _choice("Rivals not nested, far apart", _normal(150, 0.7, 0.35), EITHER, "a"),
    _choice("Raw against logged", _lognormal(60, 0.6), SCALES, "log"),
    _choice("Overdispersed counts, idle predictors", _counts(0), FIVE, "small", family="poisson"),
    _choice("Overdispersed counts, a real slope", _counts(0.5), ONE, "large", family="poisson"),
    _choice("24 sites, idle site predictors", _sites(0), FIVE, "small", group="site_id"),
    _choice("The same, sites not declared", _sites(0), FIVE, "small"),
    _choice("24 sites, a real slope", _sites(0.4), ONE, "large", group="site_id"),
    _choice("Unrelated time series", _drifting, FIVE, "small", time="month"),
    _search("A search of skewed noise, against the null", _lognormal(80, 0)),
    _search("A search with a real log-scale effect, against the null", _lognormal(80, 0.9)),
]  # fmt: skip
