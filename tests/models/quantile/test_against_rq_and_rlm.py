"""Quantile and robust fits of seeded data, against quantreg::rq() and MASS::rlm()."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import regpipe
from regpipe.models.kinds.quantile.simplex import minimise

CASES = json.loads(Path(__file__).with_name("answers.json").read_text())
QUICK = {"stability": "off", "cv": {"folds": 2, "repeats": 1}}


def fitted(case, **keys):
    models = {"m": {"formula": case["formula"], **keys}}
    return regpipe.compare(pd.DataFrame(case["data"]), models, weights="w", **QUICK)


@pytest.mark.parametrize("case", CASES)
def test_a_quantile_is_rqs(case):
    result, expected = fitted(case, method="quantile", tau=case["tau"]), case["rq"]
    model, kinds = result["m"], [warning["kind"] for warning in result.to_dict()["warnings"]]
    assert model.statistics["rho"] == pytest.approx(expected["loss"], rel=1e-9)
    table = model.coefficients
    is_same = table["estimate"].tolist() == pytest.approx(expected["estimate"], rel=1e-7, abs=1e-9)
    # Among equally good solutions, rounding can decide R's. With factors alone it is exact.
    assert is_same or ("not unique" in kinds and "x" in case["formula"])
    if expected["se"]:
        assert table["se"].tolist() == pytest.approx(expected["se"], rel=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_a_robust_fit_and_its_weights_are_rlms(case):
    model, expected = fitted(case, method="robust")["m"], case["rlm"]
    for column in ("estimate", "se"):
        assert model.coefficients[column].tolist() == pytest.approx(expected[column], rel=1e-7)
    weights = model.downweighted["weight"].reindex(range(len(expected["weight"])), fill_value=1)
    # R's weights are from the step before its last.
    assert weights.tolist() == pytest.approx(expected["weight"], abs=5e-3)


@pytest.mark.parametrize("tau", [0.1, 0.5])
def test_the_simplex_reaches_the_minimum_among_many_ties(tau):
    rng = np.random.default_rng(3)
    x = np.c_[np.ones(3000), rng.integers(0, 2, (3000, 12))]
    y = rng.poisson(1 + x[:, 1]) + 1.0
    basis, factor = np.linalg.qr(x)
    rows = minimise(basis, factor, y, tau).rows
    residuals = y - x @ np.linalg.solve(x[rows], y[rows])
    dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(13), bounds=(tau - 1, tau))
    assert residuals @ (tau - (residuals < 0)) == pytest.approx(-dual.fun)
