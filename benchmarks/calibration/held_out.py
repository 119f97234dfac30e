"""Choices and verdicts that rest on held-out losses."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.calibration import Scenario

RIVALS = {"a": "y ~ a", "b": "y ~ b"}
ROBUST = {name: {"formula": formula, "method": "robust"} for name, formula in RIVALS.items()}
QUICK = {"stability": "off", "report": {"detail": 0}}


def _equal(rng: Generator) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(200, 2)), columns=[*RIVALS])
    return data.assign(y=0.6 * (data.a + data.b) + rng.standard_t(5, 200))


def _idle(rng: Generator) -> pd.DataFrame:
    return _equal(rng).assign(y=rng.normal(size=200))


def _classes(rng: Generator) -> pd.DataFrame:
    return _equal(rng).assign(y=lambda data: np.greater(data.y, 0.5))


def _series(rng: Generator, memory: float = 1.0, cities: int = 1, slope: float = 0) -> pd.DataFrame:
    """Two years of weeks. Each column keeps this share of its last value, and cities move alike."""
    values = rng.normal(size=(104, cities, 3)) * 0.5 + rng.normal(size=(104, 1, 3))
    for week in range(1, 104):
        values[week] += memory * values[week - 1]
    index = pd.MultiIndex.from_product([range(104), range(cities)], names=["t", "city"])
    data = pd.DataFrame(values.reshape(-1, 3), index, [*RIVALS, "y"]).reset_index()
    return data.assign(y=data.y + slope * data.a)


def _firm(name: str, draw: Any, models: Any, **keys: Any) -> Scenario:
    rates = {"choice firm": lambda results: results["stability"]["firm"]}
    return Scenario(f"Two equal models, {name}", draw, models, rates, QUICK | keys)


_BETTER = {"said to beat no model": lambda results: results["test"]["verdict"] == "better"}
BACKTEST = {"time": "t", "test": {"last": 13}}


def _backtest(name: str, formula: str, **series: Any) -> Scenario:
    keys = QUICK | BACKTEST | ({"group": "city"} if "cities" in series else {})
    return Scenario(f"Backtest, {name}", partial(_series, **series), [formula], _BETTER, keys)


SCENARIOS = [
    _firm("by `mae`", _equal, RIVALS, criteria="mae"),
    _firm("of no use, by `mae`", _idle, RIVALS, criteria="mae"),
    _firm("by `mae` on test rows", _equal, RIVALS, criteria="mae", test=0.3),
    _firm("by `auc`", _classes, RIVALS, criteria="auc", family="binomial"),
    _firm("of no use, robust", _idle, ROBUST),
    Scenario("A model of no use, on test rows", _idle, RIVALS, _BETTER, QUICK | {"test": 0.3}),
    # No model beats the naive forecast of a random walk. With memory 0.5, the mean equals it.
    _backtest("a trend in a random walk", "y ~ t"),
    _backtest("a season in a random walk", "y ~ a + fourier(t, 3, period = 52)"),
    _backtest("a random walk on its lag", "y ~ lag(y)"),
    _backtest("a random walk on its fourth lag", "y ~ lag(y, 4)"),
    _backtest("a trend in 8 cities' random walks", "y ~ t + factor(city)", cities=8),
    _backtest("a mean of a series with memory 0.5", "y ~ offset(0 * lag(y))", memory=0.5),
    _backtest("a real predictor", "y ~ a", memory=0, slope=3),
    _backtest("a real predictor, and a lag", "diff(y) ~ diff(a)", slope=3),
    _firm("of a random walk, by `mae` on test rows", _series, RIVALS, criteria="mae", **BACKTEST),
    _firm("of a random walk, by `mae` in folds", _series, RIVALS, criteria="mae", time="t"),
]
