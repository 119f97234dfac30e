"""A stored model must predict, and compare, as the one that was fitted."""

import dataclasses
import importlib
import inspect
import pkgutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from regpipe import formula
from regpipe.runs.store.plain_data import OPERATIONS
from tests.runs.weekly import week, weeks


def counts(data):
    return data.assign(units=(data.sales / 8).round(), big=(data.sales > 45) * 1)


CASES = {
    "plain": {"models": {"m": "sales ~ price * region"}},
    "centred": {"models": {"m": "sales ~ price * ads"}, "standardize": ["price"], "center": "ads"},
    "bases": {"models": {"m": "sales ~ poly(price, 2) + ns(ads, 3) + I(price^3)"}},
    "surface": {"models": {"m": "sales ~ poly(price, ads, degree = 2)"}},
    "cells": {"models": {"m": "sales ~ price + interaction(region, ads > 5)"}},
    "cut": {"models": {"m": "sales ~ cut(price, c(-Inf, 10, Inf)) + ordered(region)"}},
    "derived": {"derive": {"d": "ifelse(ads > median(ads), 1, 0)"}, "models": {"m": "sales ~ d"}},
    "log": {"models": {"m": "log(sales / price) ~ ads + offset(price / 10)"}},
    "boxcox": {"models": {"m": "sales ~ price"}, "responses": ["boxcox"]},
    "gamma": {"models": {"m": "sales ~ price + region"}, "family": "gamma"},
    "poisson": {"models": {"m": "units ~ price"}, "family": "poisson"},
    "quasi": {"models": {"m": "units ~ price"}, "family": "quasipoisson"},
    "logistic": {"models": {"m": "big ~ price + ads"}, "family": "binomial"},
}


@pytest.mark.parametrize("keys", CASES.values(), ids=CASES)
def test_the_score_is_that_of_the_predictions_the_last_run_itself_made(project, keys):
    new = counts(week(3))
    new.to_csv(project.folder / "new.csv", index=False)
    first = project.run(counts(weeks(2)), predict="new.csv", **keys).results
    made = pd.DataFrame(first["models"][0]["predictions"], dtype=object)
    project.run(new)  # The rows that the model was fitted on are gone.
    score, y = project.changes().score, new[first["response"]]
    errors = y - made["mean"].astype(float)
    assert score.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-9)
    assert score.bias == pytest.approx(errors.mean(), rel=1e-7)
    assert score.expected == pytest.approx(first["models"][0]["loocv_rmse"])
    if made.pi_low.isna().all():
        assert score.coverage is None
    else:
        assert score.coverage == pytest.approx(np.mean((made.pi_low <= y) & (y <= made.pi_high)))


def test_a_weighted_score_matches_statsmodels(project):
    old, new = weeks(2), week(3)
    project.run(old, models={"m": "sales ~ price"}, weights="ads + 1")
    project.run(weeks(3))
    fit = sm.WLS(old.sales, sm.add_constant(old.price), weights=old.ads + 1).fit()
    made = fit.get_prediction(sm.add_constant(new.price), weights=new.ads + 1)
    (low, high), score = made.conf_int(obs=True).T, project.changes().score
    assert score.coverage == pytest.approx(np.mean((low <= new.sales) & (new.sales <= high)))
    assert score.bias == pytest.approx(np.average(new.sales - made.predicted, weights=new.ads + 1))


@pytest.mark.parametrize("scaled", [["price"], ["price", "sales"]])
def test_old_coefficients_are_rewritten_on_the_new_scale(project, scaled):
    old, new = week(1), week(2).assign(price=lambda d: 2 * d.price, sales=lambda d: d.sales + 9)
    project.run(old, models={"m": "sales ~ price * ads"}, standardize=scaled)
    project.run(new)
    for name in scaled:
        old[name] = (old[name] - new[name].mean()) / new[name].std()
    design = sm.add_constant(old[["price", "ads"]].assign(both=old.price * old.ads))
    fit, moves = sm.OLS(old.sales, design).fit(), project.changes().moves
    assert [move.before for move in moves] == pytest.approx(list(fit.params))
    assert [move.before_se for move in moves] == pytest.approx(list(fit.bse))


@pytest.mark.parametrize(
    "keys", [{"center": ["price"]}, {"columns": {"region": {"reference": "south"}}}]
)
def test_recoding_the_same_model_moves_nothing(project, keys):
    project.run(models={"m": "sales ~ price * region + poly(ads, 2)"}, standard_errors="hc3")
    project.run(**keys)
    moves = project.changes().moves
    assert len(moves) == 8
    assert [move.before for move in moves] == pytest.approx([move.after for move in moves])
    assert [move.before_se for move in moves] == pytest.approx([move.after_se for move in moves])
    assert not any(move.flagged for move in moves)


def test_a_spline_whose_knots_moved_is_left_out_and_said_so(project):
    first = project.run(models={"m": "sales ~ price + ns(ads, 3)"}).results["models"][0]
    project.run(weeks(3))
    (move,) = project.changes().moves
    assert (move.term, move.before) == (
        "price",
        pytest.approx(first["coefficients"][1]["estimate"]),
    )
    assert "no counterpart of (Intercept), ns(ads, 3)1" in project.said("Coefficients")


def test_every_operation_of_a_formula_can_be_stored():
    names = [module.name for module in pkgutil.iter_modules(formula.__path__, "regpipe.formula.")]
    operations = {
        member
        for name in names
        for _, member in inspect.getmembers(importlib.import_module(name), dataclasses.is_dataclass)
        if "__call__" in vars(member)
    }
    assert len(operations) > 10
    assert operations <= set(OPERATIONS.values())
