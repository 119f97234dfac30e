"""What the lasso keeps and claims, where the truth is known."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.calibration import Scenario

LASSO = {"lasso": {"formula": "y ~ .", "method": "lasso"}}
ONCE = {"criteria": ["cv"], "cv": {"repeats": 1}}
COLUMNS, REAL = 20, 3


def sparse(rng: Generator, slope: float, bend: float = 0.0) -> pd.DataFrame:
    x = rng.normal(size=(100, COLUMNS))
    signal = slope * x[:, :REAL].sum(axis=1)
    y = signal + bend * signal**2 + rng.normal(size=100)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def estimates(results: dict[str, Any]) -> np.ndarray:
    return np.array([row["estimate"] for row in results["models"][0]["coefficients"]])


def flagged(name: str, results: dict[str, Any]) -> float:
    return any(c["name"] == name and c["level"] != "fine" for c in results["assumptions"])


def stated_over_true(slope: float, results: dict[str, Any]) -> float:
    """Compare the stated error with the fit's exact one on new rows."""
    truth = np.r_[0, np.full(REAL, slope), np.zeros(COLUMNS - REAL)]
    error = np.sqrt(1 + np.square(estimates(results) - truth).sum())
    return results["models"][0]["cv_rmse"] / error


SCENARIOS = [
    Scenario(
        "Lasso, 100 rows, 20 columns of noise",
        partial(sparse, slope=0),
        LASSO,
        {
            "keeps a column": lambda results: estimates(results)[1:].any(),
            "warns of chance": partial(flagged, "penalty"),
            "stated over true error": partial(stated_over_true, 0),
        },
        ONCE,
    ),
    Scenario(
        "Lasso, 3 of the 20 columns real",
        partial(sparse, slope=0.6),
        LASSO,
        {
            "real columns kept": lambda results: (estimates(results)[1 : REAL + 1] != 0).mean(),
            "noise columns kept": lambda results: (estimates(results)[REAL + 1 :] != 0).mean(),
            "warns of chance": partial(flagged, "penalty"),
            "false curvature": partial(flagged, "curvature"),
            "stated over true error": partial(stated_over_true, 0.6),
        },
        ONCE,
    ),
    Scenario(
        "Lasso, the same with a curve",
        partial(sparse, slope=0.6, bend=0.5),
        LASSO,
        {"curvature found": partial(flagged, "curvature")},
        ONCE,
    ),
]
