"""How often the findings and checks of ordinal and zero-inflated models are right."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.signal import lfilter

from benchmarks.calibration import Scenario
from benchmarks.calibration.findings import QUICK, Results, stated

ORDINAL = {"family": "ordinal", **QUICK}
EVEN, RARE = [-1.5, -0.5, 0.5, 1.5], [-4, -2.5, 0, 0.2, 2.5, 4]


def ratings(rng: Generator, rows: int, cuts: list[float], spread: float = 1) -> pd.DataFrame:
    """`real` has a log odds ratio of 0.8, and `x` has none."""
    real, x, g = rng.normal(size=rows), rng.normal(size=rows), rng.choice(list("abc"), rows)
    latent = 0.8 * real + rng.logistic(size=rows) * np.where(g == "b", spread, 1)
    return pd.DataFrame({"real": real, "x": x, "g": g, "y": np.digitize(latent, cuts)})


def shared(rng: Generator, by_time: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 300 rows whose `x` is alike in 15 groups or in time, with normal errors alike too."""
    if by_time:
        x, errors = lfilter([0.6], [1, -0.8], rng.normal(size=(2, 350)))[:, 50:]
        return pd.DataFrame({"x": x, "t": np.arange(300)}), errors
    site = np.arange(300) % 15
    x, own = rng.normal(size=(2, 15))[:, site]
    return pd.DataFrame({"x": x, "site": site}), 0.6 * own + 0.8 * rng.normal(size=300)


def dependent_ratings(rng: Generator, by_time: bool) -> pd.DataFrame:
    data, errors = shared(rng, by_time)
    return data.assign(y=np.digitize(errors, [-1, 0, 1]))


def dependent_counts(rng: Generator, by_time: bool) -> pd.DataFrame:
    data, errors = shared(rng, by_time)
    chances = (stats.norm.cdf(errors) - 0.3) / 0.7
    return data.assign(y=np.where(chances > 0, stats.poisson.ppf(chances.clip(0), 4), 0))


def counts(
    rng: Generator, theta: float | None, always: float = 0.3, slope: float = 0
) -> pd.DataFrame:
    """`x` acts only in the count part, by `slope`. `real` has a log rate ratio of 0.4."""
    real, x = rng.normal(size=(2, 300))
    mu = np.exp(1 + 0.4 * real + slope * x) * (rng.gamma(theta, 1 / theta, 300) if theta else 1)
    return pd.DataFrame({"real": real, "x": x, "y": rng.poisson(mu) * (rng.random(300) > always)})


def alarm(name: str) -> Callable[[Results], float]:
    return lambda r: any(
        check["name"] == name and check["level"] in ("look", "problem")
        for check in r["assumptions"]
    )


def holds(log_ratio: float) -> Callable[[Results], float]:
    def rate(results: Results) -> float:
        found = next(f for f in results["findings"] if f["predictor"] == "real")
        return found["ci_low"] <= np.exp(log_ratio) <= found["ci_high"]

    return rate


def in_part(part: str) -> Callable[[Results], float]:
    return lambda r: any(
        f["clear"] and (f["predictor"], f["part"]) == ("x", part) for f in r["findings"]
    )


def covered(results: Results) -> float:
    """Return the chance that the first prediction interval holds, for `counts` with a θ of 2."""
    row, law = results["models"][0]["predictions"][0], stats.nbinom(2, 2 / (2 + np.exp(1.8)))
    return 0.3 * (row["pi_low"] == 0) + 0.7 * (law.cdf(row["pi_high"]) - law.cdf(row["pi_low"] - 1))


def inflated(family: str, right: str = "real + x") -> dict[str, dict[str, str]]:
    return {"m": {"formula": f"y ~ {right}", "family": family, "zero_inflation": "~ x"}}


ODDS = {"alarm": alarm("proportional_odds")}
SOUND = {**ODDS, "false finding": stated("x"), "interval holds": holds(0.8)}
PARTS = {f"false finding, {part}": in_part(part) for part in ("overall", "count", "zero")}
FIT = {"alarm": alarm("frequencies"), "interval holds": holds(0.4)}
THREE = {"m": "y ~ real + x + g"}
DEPENDENCE = (("15 groups", False, {"group": "site"}), ("a time series", True, {"time": "t"}))

SCENARIOS = [
    Scenario("Ordinal, 80 rows", partial(ratings, rows=80, cuts=EVEN), THREE, SOUND, ORDINAL),
    Scenario(
        "Ordinal, 400 rows, rare levels",
        partial(ratings, rows=400, cuts=RARE),
        THREE,
        SOUND,
        ORDINAL,
    ),
    Scenario(
        "Ordinal, 400 rows, one group twice as spread",
        partial(ratings, rows=400, cuts=EVEN, spread=2),
        THREE,
        ODDS,
        ORDINAL,
    ),
    *(
        Scenario(
            f"Ordinal, {name}",
            partial(dependent_ratings, by_time=by_time),
            {"m": "y ~ x"},
            {**ODDS, "false finding": stated("x")},
            ORDINAL | keys,
        )
        for name, by_time, keys in DEPENDENCE
    ),
    Scenario(
        "Zero-inflated Poisson",
        partial(counts, theta=None),
        inflated("poisson"),
        PARTS | FIT,
        QUICK,
    ),
    Scenario(
        "Zero-inflated negative binomial",
        partial(counts, theta=2),
        inflated("negative_binomial"),
        PARTS | FIT | {"prediction interval holds": covered},
        {"predict": [{"real": 2, "x": 0}], **QUICK},
    ),
    *(
        Scenario(
            f"Zero-inflated {family.replace('_', ' ')}, fitted to plain negative binomial counts",
            partial(counts, theta=3, always=0, slope=0.5),
            inflated(family),
            {"false finding, zero": in_part("zero"), "interval holds": holds(0.4)},
            QUICK,
        )
        for family in ("poisson", "negative_binomial")
    ),
    *(
        Scenario(
            f"Zero-inflated Poisson, {name}",
            partial(dependent_counts, by_time=by_time),
            inflated("poisson", "x"),
            PARTS,
            QUICK | keys,
        )
        for name, by_time, keys in DEPENDENCE
    ),
]
