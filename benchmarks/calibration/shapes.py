"""Whether linearity finds curves and interactions, names them rightly, and passes sound data."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.calibration import Scenario


def linearity(results):
    return next(check for check in results["assumptions"] if check["name"] == "linearity")


def raised(results):
    return linearity(results)["level"] != "fine"


def named(*columns):
    def leads(results):
        first = linearity(results)["patterns"][0]
        return raised(results) and {first["column"], first["other"]} - {None} == set(columns)

    return {"the fault is named first": leads}


def table(rng, rows, width=3):
    return pd.DataFrame(rng.normal(size=(rows, width)), columns=[f"v{j}" for j in range(width)])


def independent(mean, rows=150, width=3):
    def draw(rng):
        d = table(rng, rows, width).assign(arm=rng.choice(["p", "q", "r"], rows))
        return d.assign(y=mean(d) + rng.normal(size=rows))

    return draw


def related(rng):
    d = table(rng, 250).assign(v1=lambda d: 0.8 * d.v0 + 0.6 * d.v1, v2=lambda d: d.v0 + d.v2)
    return d.assign(y=d.v0 + d.v1 + 0.7 * d.v2 + 0.4 * d.v0**2 + rng.normal(size=250))


def yes_or_no(rng):
    d = table(rng, 500)
    return d.assign(y=rng.binomial(1, expit(0.5 * d.v0 + 0.7 * d.v1 * d.v2)))


def clustered(groups, size, bend=0.0, slopes=0.0):
    def draw(rng):
        site = np.repeat(np.arange(groups), size)
        first, second, shift, slope = rng.normal(size=(4, groups))[:, site]
        d = table(rng, len(site)).assign(v1=first, v2=second, site=[f"s{g}" for g in site])
        mean = (1 + slopes * slope) * d.v0 + first + bend * d.v0**2 + shift
        return d.assign(y=mean + rng.normal(size=len(site)))

    return draw


def serial(rows, bend=0.0):
    def draw(rng):
        v0, v1, error = lfilter([1], [1, -0.75], rng.normal(size=(3, rows + 40)))[:, 40:]
        day = np.arange(rows)
        mean = v0 + day / 50 + bend * (2 * day / rows - 1) ** 2
        return pd.DataFrame({"day": day, "v0": v0, "v1": v1, "y": mean + error})

    return draw


ALARM = {"linearity is raised": raised}
ALL, SITES, DAYS = ["y ~ ."], ["y ~ v0 + v1"], ["y ~ v0 + v1 + day"]
SCENARIOS = [
    Scenario("shape: sound, 40 rows", independent(lambda d: d.v0, 40), ALL, ALARM),
    Scenario("shape: sound, 150 rows", independent(lambda d: d.v0), ALL, ALARM),
    Scenario("shape: sound, 12 sites", clustered(12, 25), SITES, ALARM),
    Scenario("shape: sound, 30 sites with slopes", clustered(30, 10, slopes=0.7), SITES, ALARM),
    Scenario("shape: sound series", serial(150), DAYS, ALARM, {"time": "day"}),
    Scenario("shape: sound series, no `time`", serial(150), DAYS, ALARM),
    Scenario("shape: curve, 12 sites", clustered(12, 25, bend=0.4), SITES, named("v0")),
    Scenario("shape: curved trend", serial(150, bend=10), DAYS, named("day"), {"time": "day"}),
    Scenario("shape: curve among related columns", related, SITES, named("v0")),
    Scenario(
        "shape: slope differs by arm",
        independent(lambda d: d.v0 + d.v1 * (d.arm == "q")),
        ALL,
        named("v1", "arm"),
    ),
    Scenario(
        "shape: one product among 20 predictors",
        independent(lambda d: d.v0 + 0.5 * d.v3 * d.v7, 300, 20),
        ALL,
        named("v3", "v7"),
    ),
    Scenario(
        "shape: product in log odds", yes_or_no, ALL, named("v1", "v2"), {"family": "binomial"}
    ),
]
