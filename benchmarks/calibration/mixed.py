"""How often a mixed model's intervals hold the truth."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

from benchmarks.calibration import Scenario

Results = dict[str, Any]
SLOPE, SD = 0.4, 0.8


def visits(
    rng: Generator, groups: int, family: str = "gaussian", slope_sd: float = 0
) -> pd.DataFrame:
    """`between` is the same within a group. It and `within` have the coefficient SLOPE."""
    g = np.repeat(np.arange(groups), rng.integers(3, 16, groups))
    between, within = rng.normal(size=groups)[g], rng.normal(size=len(g))
    own, slopes = rng.normal(size=(2, groups))[:, g]
    eta = SLOPE * between + (SLOPE + slope_sd * slopes) * within + SD * own
    if family == "binomial":
        y = rng.binomial(1, expit(eta)).astype(float)
    else:
        y = rng.poisson(np.exp(eta + 1)) if family == "poisson" else eta + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "between": between, "within": within, "y": y})


def crossed(rng: Generator) -> pd.DataFrame:
    """`between` is the same within an item, `h`."""
    g, h = np.indices((20, 12)).reshape(2, -1)
    between, within = rng.normal(size=12)[h], rng.normal(size=len(g))
    shared = SD * rng.normal(size=20)[g] + rng.normal(size=12)[h]
    y = SLOPE * (between + within) + shared + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "h": h, "between": between, "within": within, "y": y})


def too_spread(rng: Generator, family: str, groups: int = 12) -> pd.DataFrame:
    """The rows vary more than the family allows: in a funnel, or as negative binomial counts."""
    data = visits(rng, groups)
    eta = SLOPE * (data.between + data.within) + SD * rng.normal(size=groups)[data.g]
    if family == "poisson":
        return data.assign(y=rng.poisson(np.exp(eta + 1.5) * rng.gamma(3, 1 / 3, len(data))))
    return data.assign(y=eta + np.exp(0.6 * data.within) * rng.normal(size=len(data)))


def covers(term: str) -> Callable[[Results], float]:
    def holds(results: Results) -> float:
        row = next(c for c in results["findings_errors"]["coefficients"] if c["term"] == term)
        return bool(row["ci_low"] <= SLOPE <= row["ci_high"])

    return holds


def covers_sd(results: Results) -> float | None:
    part = results["models"][0]["random_effects"][0]
    return None if part["ci_low"] is None else part["ci_low"] <= SD <= part["ci_high"]


def covers_new_group(results: Results) -> float:
    row = results["models"][0]["predictions"][0]
    return float(np.diff(ndtr(np.array([row["pi_low"], row["pi_high"]]) / np.hypot(SD, 1)))[0])


def mixed(name: str, groups: int, family: str = "gaussian", slope_sd: float = 0) -> Scenario:
    rates = {"effect between groups": covers("between"), "within": covers("within")}
    keys: dict[str, Any] = {"family": family, "stability": "off"}
    if family == "gaussian":
        keys["predict"] = [{"between": 0, "within": 0}]
    more = {"a new group's row": covers_new_group} if "predict" in keys and not slope_sd else {}
    return Scenario(
        f"95% intervals of a mixed model: {name}",
        partial(visits, groups=groups, family=family, slope_sd=slope_sd),
        {"m": "y ~ between + within + (1 | g)"},
        {**rates, "the groups' sd": covers_sd, **more},
        keys,
    )


SCENARIOS = [
    mixed("8 uneven groups", 8),
    mixed("30 groups, a random slope left out", 30, slope_sd=0.5),
    Scenario(
        "95% intervals of a mixed model: 20 subjects crossed with 12 items",
        crossed,
        {"m": "y ~ between + within + (1 | g) + (1 | h)"},
        {"effect between items": covers("between"), "within": covers("within")},
        {"stability": "off"},
    ),
    mixed("10 groups of counts", 10, "poisson"),
    mixed("30 groups of yes or no", 30, "binomial"),
    *(
        Scenario(
            f"95% intervals of a mixed model: 12 groups, {name}",
            partial(too_spread, family=family),
            {"m": "y ~ between + within + (1 | g)"},
            {"effect between groups": covers("between"), "within": covers("within")},
            {"family": family, "stability": "off"},
        )
        for name, family in (("a funnel", "gaussian"), ("overdispersed counts", "poisson"))
    ),
]
