"""How often an effect is stated where there is none, and how often intervals hold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.calibration import Scenario

Results = dict[str, Any]
LINE = {"m": "y ~ x"}
QUICK = {"stability": "off"}
NEW_ROWS = 4000


def stated(name: str) -> Callable[[Results], float]:
    return lambda r: any(f["clear"] and f["predictor"] == name for f in r["findings"])


def stated_by_r(results: Results) -> float:
    chosen = next(m for m in results["models"] if m["name"] == results["chosen"])
    return any(c["p"] < 0.05 for c in chosen["coefficients"][1:] if c["term"] != "real")


def any_false(results: Results) -> float:
    return any(f["clear"] and f["predictor"] != "real" for f in results["findings"])


FALSE = {"false finding": any_false, "by R's table": stated_by_r}
POWER = {"found": stated("x"), "by R's table": stated_by_r}


def sound(rng: Generator, slope: float = 0) -> pd.DataFrame:
    x = rng.normal(size=70)
    return pd.DataFrame({"x": x, "y": slope * x + rng.normal(size=70)})


def unequal_groups(rng: Generator) -> pd.DataFrame:
    treated = np.arange(90) < 15
    y = rng.normal(size=90) * np.where(treated, 4, 1)
    return pd.DataFrame({"x": np.where(treated, "treated", "control"), "y": y})


def funnel(rng: Generator) -> pd.DataFrame:
    x = rng.lognormal(0, 0.6, 150)
    return pd.DataFrame({"x": x, "y": x * rng.normal(size=150)})


def clumped_counts(rng: Generator) -> pd.DataFrame:
    return pd.DataFrame({"x": rng.normal(size=120), "y": rng.poisson(rng.gamma(2, 4, 120))})


def clumped_trials(rng: Generator) -> pd.DataFrame:
    yes = rng.binomial(25, rng.beta(2, 3, 50))
    return pd.DataFrame({"x": rng.normal(size=50), "yes": yes, "no": 25 - yes})


def schools(rng: Generator, count: int, uneven: bool = False, binary: bool = False) -> pd.DataFrame:
    sizes = np.ceil(rng.lognormal(2.3, 0.8, count)).astype(int) if uneven else 12
    school = rng.permutation(np.repeat(np.arange(count), sizes))
    shared, noise = rng.normal(size=count)[school], rng.normal(size=len(school))
    y = (
        (rng.random(len(school)) < expit(1.2 * shared)).astype(int)
        if binary
        else 0.7 * shared + noise
    )
    return pd.DataFrame({"school": school + 101, "x": rng.normal(size=count)[school], "y": y})


def series(rng: Generator, rows: int, phi: float, shuffled: bool = False) -> pd.DataFrame:
    x, y = lfilter([1], [1, -phi], rng.normal(size=(2, rows + 50)))[:, 50:]
    data = pd.DataFrame({"day": pd.date_range("2019-03-01", periods=rows), "x": x, "y": y})
    return data.iloc[rng.permutation(rows)] if shuffled else data


def haystack(rng: Generator, slope: float, binary: bool = False) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(160, 12))).add_prefix("noise")
    data["real"] = rng.normal(size=160)
    eta = slope * data["real"]
    y = (rng.random(160) < expit(eta)).astype(int) if binary else eta + rng.normal(size=160)
    return data.assign(y=y)


def predicting(name: str, law: Callable[[Generator, Any], Any], family: str) -> Scenario:
    """Score the share of new rows that each interval covers, at a low and at a high x."""

    def draw(rng: Generator) -> pd.DataFrame:
        x = rng.uniform(1, 10, 200)
        return pd.DataFrame({"x": x, "y": law(rng, x)})

    def covers(place: int, suffix: str = "") -> Callable[[Results], float]:
        new = law(np.random.default_rng(place), np.full(NEW_ROWS, places[place]))

        def share(results: Results) -> float:
            row = results["models"][0]["predictions"][place]
            low, high = (row.get(f"pi_{end}{suffix}", row[f"pi_{end}"]) for end in ("low", "high"))
            return float(np.mean((low <= new) & (new <= high)))

        return share

    places = (2.0, 9.0)
    rates = {
        "covered at a low x": covers(0),
        "at a high x": covers(1),
        "there by the model as fitted": covers(1, "_as_fitted"),
    }
    keys = {"family": family, "predict": [{"x": x} for x in places], **QUICK}
    return Scenario(f"95% prediction intervals: {name}", draw, LINE, rates, keys)


def no_effect(name: str, draw: Any, models: Any = LINE, **keys: Any) -> Scenario:
    return Scenario(f"No effect: {name}", draw, models, FALSE, QUICK | keys)


SEARCH = {"m": {"stepwise": "y ~ ."}}
SCENARIOS = [
    no_effect("sound data", sound),
    Scenario("A real effect: sound data", partial(sound, slope=0.35), LINE, POWER, QUICK),
    no_effect("15 and 75 rows, one group 4 times as spread", unequal_groups),
    no_effect("a funnel", funnel),
    no_effect("overdispersed counts", clumped_counts, family="poisson"),
    no_effect(
        "overdispersed trials", clumped_trials, {"m": "cbind(yes, no) ~ x"}, family="binomial"
    ),
    no_effect("8 clusters, with `group`", partial(schools, count=8), group="school"),
    no_effect("25 uneven clusters, undeclared", partial(schools, count=25, uneven=True)),
    no_effect(
        "30 clusters of yes or no, undeclared",
        partial(schools, count=30, binary=True),
        family="binomial",
    ),
    no_effect(
        "120 days, autocorrelation 0.7, with `time`", partial(series, rows=120, phi=0.7), time="day"
    ),
    no_effect(
        "400 shuffled days, 0.9, undeclared", partial(series, rows=400, phi=0.9, shuffled=True)
    ),
    no_effect(
        "a logistic search of 13 columns",
        partial(haystack, slope=0, binary=True),
        SEARCH,
        family="binomial",
    ),
    Scenario(
        "A search of 1 real column and 12 of noise",
        partial(haystack, slope=0.4),
        SEARCH,
        {**FALSE, "the real one found": stated("real")},
        QUICK,
    ),
    predicting("a funnel", lambda rng, x: x + x * rng.normal(size=len(x)), "gaussian"),
    predicting("skewed errors", lambda rng, x: x + rng.lognormal(size=len(x)), "gaussian"),
    predicting(
        "overdispersed counts",
        lambda rng, x: rng.poisson(rng.gamma(2, np.exp(1 + x / 4) / 2)),
        "poisson",
    ),
]
