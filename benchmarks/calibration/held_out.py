"""Choices and verdicts that rest on held-out losses."""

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


def _firm(name: str, draw: Any, models: Any, **keys: Any) -> Scenario:
    rates = {"choice firm": lambda results: results["stability"]["firm"]}
    return Scenario(f"Two equal models, {name}", draw, models, rates, QUICK | keys)


_BETTER = {"said to beat no model": lambda results: results["test"]["verdict"] == "better"}

SCENARIOS = [
    _firm("by `mae`", _equal, RIVALS, criteria="mae"),
    _firm("of no use, by `mae`", _idle, RIVALS, criteria="mae"),
    _firm("by `mae` on test rows", _equal, RIVALS, criteria="mae", test=0.3),
    _firm("by `auc`", _classes, RIVALS, criteria="auc", family="binomial"),
    _firm("of no use, robust", _idle, ROBUST),
    Scenario("A model of no use, on test rows", _idle, RIVALS, _BETTER, QUICK | {"test": 0.3}),
]
