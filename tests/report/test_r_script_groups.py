"""reproduce.R for mixed models, and what lme4 then says of groups and new rows."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.report.export.r.script import r_files
from tests.helpers import models_of, result_of

pytestmark = pytest.mark.r

CASES = {
    "linear": {
        "weights": "w",
        "standard_errors": "cluster",
        "models": {
            "steps": {"ladder": "y ~ x + f + (1 | plot)"},
            "search": {"stepwise": "y ~ x + f + w + (x || plot)"},
            "logged": "log(y) ~ x + offset(w / 50) + (1 | block/half)",
            "made": "y ~ 0 + f + (1 | factor(plot)) + (1 | `the day`)",
        },
    },
    "counts": {"family": "poisson", "models": {"m": "count ~ x + offset(log(w)) + (x | plot)"}},
    "trials": {"family": "binomial", "models": {"m": "cbind(hits, 8 - hits) ~ x + (1 | plot)"}},
    "weighted shares": {
        "family": "binomial",
        "weights": "tries",
        "derive": {"share": "hits / tries"},
        "models": {"m": "share ~ x + (1 | plot)"},
    },
    "glmmTMB, counts": {
        "family": "negative_binomial",
        "models": {"m": "wild ~ x + (1 | block:half)"},
    },
    "glmmTMB, probit": {
        "family": "binomial",
        "models": {"m": {"formula": "cbind(hits, 8 - hits) ~ x + (1 | plot)", "link": "probit"}},
    },
}


def plots():
    random = np.random.default_rng(3)
    plot, x, day = np.repeat(np.arange(32), 6), random.normal(size=192), np.arange(192) % 6
    a, b = random.normal(size=(2, 32))
    eta = a[plot] + (0.5 + b[plot] / 2) * x + np.sin(plot // 4) + np.cos(day) / 2
    return pd.DataFrame(
        {
            "plot": plot + 101,
            "block": plot // 4,
            "half": np.where(plot % 4 < 2, "low", "high"),
            "the day": day,
            "x": x,
            "f": random.choice(["a", "b"], 192),
            "w": random.uniform(1, 2, 192),
            "tries": 8,
            "y": 20 + eta + random.normal(size=192) / 2,
            "count": random.poisson(np.exp(1 + eta / 2)),
            "wild": random.poisson(np.exp(2 + eta / 2) * random.gamma(3, 1 / 3, 192)),
            "hits": random.binomial(8, 1 / (1 + np.exp(-eta))),
        }
    )


def asked_of_r(folder, result, code):
    for path, content in r_files(result).items():
        (folder / path).write_bytes(content)
    export = f'source("reproduce.R"); jsonlite::write_json({{{code}}}, "r.json", digits = NA)'
    done = subprocess.run(["Rscript", "-e", export], cwd=folder, capture_output=True, text=True)
    if "no package called" in done.stderr and "glmmTMB" in done.stderr:
        pytest.skip("glmmTMB is not installed")
    assert done.returncode == 0, done.stderr
    assert "Error" not in done.stderr
    return json.loads((folder / "r.json").read_bytes())


@pytest.mark.parametrize("case", CASES)
def test_r_prints_our_numbers(case, tmp_path):
    result = result_of(tmp_path, plots(), **CASES[case])
    code = """ranking$estimates <- lapply(fits, function(fit) I(unname(unlist(lme4::fixef(fit)))))
        ranking"""
    ours, theirs = models_of(result), asked_of_r(tmp_path, result, code)
    assert [row["model"] for row in theirs] == list(ours)
    for row in theirs:
        model = ours[row["model"]]
        for key in ("k", "AIC", "BIC", "AIC_as_fitted"):
            assert row[key] == pytest.approx(model[key.lower()], abs=2e-3), (row["model"], key)
        estimates = [c["estimate"] for c in model["coefficients"]]
        assert row["estimates"][: len(estimates)] == pytest.approx(estimates, abs=1e-3)


def test_predictions_and_groups_effects_are_lme4s(tmp_path):
    result = result_of(tmp_path, plots(), models={"m": "y ~ x + (1 | block) + (x | block:half)"})
    new = pd.DataFrame({"x": [1, -1, 2, 0.5], "block": [0, 7, 3, 99]})
    new["half"] = ["low", "high", "other", "low"]
    new.to_csv(tmp_path / "new.csv", index=False)
    code = """list(
        fit = predict(fit, read.csv("new.csv"), allow.new.levels = TRUE),
        effects = as.data.frame(lme4::ranef(fit)), sds = as.data.frame(lme4::VarCorr(fit)))"""
    theirs, model = asked_of_r(tmp_path, result, code), regpipe.Result(result).best
    assert model.predict(tmp_path / "new.csv").fit.tolist() == pytest.approx(
        theirs["fit"], abs=1e-3
    )
    effects = pd.DataFrame(theirs["effects"]).set_index(["grpvar", "grp", "term"])
    ours = model.group_effects.loc[effects.index]
    assert len(ours) == len(model.group_effects) == 40
    assert ours[["effect", "sd"]].to_numpy() == pytest.approx(effects.to_numpy(), abs=1e-3)
    spreads = model.random_effects
    found = [*spreads.sd, *spreads["corr (Intercept)"].dropna()]
    assert sorted(found) == pytest.approx(sorted(r["sdcor"] for r in theirs["sds"]), abs=1e-3)
