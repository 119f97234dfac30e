"""How often a GLM's intervals hold where events are few, and a level may have none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import LINE, QUICK, clumped_counts, stated


def two_groups(rng: Generator, odds_ratio: float) -> pd.DataFrame:
    treated = np.arange(60) >= 35
    odds = np.where(treated, odds_ratio, 1) / 4
    y = rng.random(60) < odds / (1 + odds)
    y[0] |= not y.any()  # With no event at all there is no model.
    return pd.DataFrame({"x": np.where(treated, "treated", "control"), "y": y.astype(int)})


def covers(truth: float) -> Callable[[dict[str, Any]], float]:
    def rate(results: dict[str, Any]) -> float:
        (found,) = results["findings"]
        return found["ci_low"] <= truth <= (found["ci_high"] or np.inf)

    return rate


SCENARIOS = [
    *(
        Scenario(
            f"Few events in two groups, odds ratio {ratio}",
            partial(two_groups, odds_ratio=ratio),
            LINE,
            {"interval holds": covers(ratio), "stated": stated("x")},
            {"family": "binomial", **QUICK},
        )
        for ratio in (1, 0.4, 0.1)
    ),
    Scenario(
        "Overdispersed counts, quasi-Poisson",
        clumped_counts,
        LINE,
        {"false finding": stated("x")},
        {"family": "quasipoisson", **QUICK},
    ),
]
