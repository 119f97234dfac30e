"""How often what is said of a study's `focus` and `hypotheses` is true."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import QUICK

SLOPE = 0.3


def _exposure(rng: Generator, rows: int) -> tuple[pd.DataFrame, Any]:
    """Draw six columns, two of them closely tied to x and faintly to the response."""
    frame = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("z")
    frame["x"] = frame.z0 + frame.z1 + 0.6 * rng.normal(size=rows)
    return frame, SLOPE * frame.x + 0.22 * (frame.z0 + frame.z1) + 0.5 * frame.z2


def confounded(rng: Generator) -> pd.DataFrame:
    frame, mean = _exposure(rng, 100)
    return frame.assign(y=mean + rng.normal(size=100))


def confounded_events(rng: Generator) -> pd.DataFrame:
    frame, log_odds = _exposure(rng, 400)
    return frame.assign(y=(log_odds + rng.logistic(size=400) > 0).astype(int))


def uneven_arms(rng: Generator) -> pd.DataFrame:
    arm = np.repeat(list("abcd"), [15, 30, 45, 60])
    z = rng.normal(size=150)
    return pd.DataFrame(
        {"arm": arm, "z": z, "y": z + rng.normal(size=150) * (1 + 2 * (arm == "a"))}
    )


def covers(truth: float) -> Callable[[dict[str, Any]], float]:
    return lambda results: results["focus"][0]["ci_low"] <= truth <= results["focus"][0]["ci_high"]


def chosen_covers(results: dict[str, Any]) -> float:
    chosen = next(model for model in results["models"] if model["name"] == results["chosen"])
    row = next(row for row in chosen["coefficients"] if row["term"] == "x")
    return row["ci_low"] <= SLOPE <= row["ci_high"]


def rejected(results: dict[str, Any]) -> float:
    return results["hypotheses"][0]["rejected"]


def some_pair_differs(results: dict[str, Any]) -> float:
    return any(pair["p"] < 0.05 for pair in results["pairwise"])


ASKED = {"focus": "x", "hypotheses": {"true": f"x = {SLOPE}"}, **QUICK}
BY_CHOSEN = {"the chosen model's own": chosen_covers}
SCENARIOS = [
    Scenario(
        "Confounders, a stepwise search",
        confounded,
        {"m": {"stepwise": "y ~ ."}},
        {"interval holds": covers(SLOPE), **BY_CHOSEN, "true hypothesis rejected": rejected},
        ASKED,
    ),
    Scenario(
        "Confounders, a logistic search by BIC",
        confounded_events,
        {"m": {"stepwise": "y ~ .", "by": "bic"}},
        {
            "interval holds": covers(np.exp(SLOPE)),
            **BY_CHOSEN,
            "true hypothesis rejected": rejected,
        },
        {"family": "binomial", **ASKED},
    ),
    Scenario(
        "Confounders, two written models",
        confounded,
        ["y ~ x + z2", "y ~ x + z0 + z1 + z2"],
        {"interval holds": covers(SLOPE), **BY_CHOSEN, "true hypothesis rejected": rejected},
        ASKED,
    ),
    Scenario(
        "Four equal arms, the smallest 3 times as spread",
        uneven_arms,
        ["y ~ arm + z"],
        {"some pair differs": some_pair_differs, "true hypothesis rejected": rejected},
        {"focus": "arm", "hypotheses": {"true": "armb = armc = armd = 0"}, **QUICK},
    ),
]
