"""Comparisons, lines and bands against the answers that answers.R wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

from regpipe.report.context import model
from tests.helpers import result_of

R = json.loads(Path(__file__).with_name("answers.json").read_text())
# No model uses Solar.R, but R's rows are complete in it.
AIR = {"filter": "!is.na(Solar.R)"}
PROBIT = {"family": "binomial", "link": "probit"}


def read(folder, data, formula, **keys):
    keys = {"standard_errors": "classical", **keys}
    return result_of(folder, data, models={"m": formula}, **keys).effects


def effect(summary, name):
    return next(e for e in summary.effects if e.predictor.name == name)


def like(answer):
    # GLMs stop iterating, and the delta method differentiates numerically, at about this size.
    profiled = answer in ("odds", "rate")  # To a small part of a standard error.
    return pytest.approx(np.array(R[answer]), rel=1e-4 if profiled else 2e-6)


def numbers(found):
    return np.array([found.estimate, found.low, found.high])


@pytest.mark.parametrize(
    ("answer", "data", "formula", "keys", "name", "which"),
    [
        ("interaction", "airquality", "log(Ozone) ~ Temp * Wind", AIR, "Temp", 0),
        ("elasticity", "boston", "log10(medv) ~ log2(lstat)", {}, "lstat", 0),
        ("spline", "boston", "medv ~ ns(lstat, 3) + rm", {}, "lstat", 1),
        ("odds", "birthwt", "low ~ lwt + smoke", {"family": "binomial"}, "lwt", 0),
        ("rate", "quine", "Days ~ Sex * Age", {"family": "negative_binomial"}, "Age", 5),
        ("probit", "birthwt", "low ~ lwt + smoke", PROBIT, "smoke", 0),
        ("shifted_log", "airquality", "log1p(Ozone) ~ Wind", AIR, "Wind", 0),
        ("inverse", "airquality", "Ozone ~ Wind", {"family": "gamma", **AIR}, "Wind", 0),
    ],
)  # fmt: skip
def test_a_comparison_and_its_interval_match_r(tmp_path, answer, data, formula, keys, name, which):
    found = effect(read(tmp_path, data, formula, **keys), name).comparisons[which]
    assert numbers(found) == like(answer)


@pytest.mark.parametrize("key", ["center", "standardize"])
def test_centring_changes_nothing_in_original_units(tmp_path, key):
    keys = {key: ["Temp", "Wind"], **AIR}
    summary = read(tmp_path, "airquality", "log(Ozone) ~ Temp * Wind", **keys)
    temp = effect(summary, "Temp")
    assert numbers(temp.comparisons[0]) == like("interaction")
    assert np.array([weight for weight, _ in summary.slopes[temp]]) == like("regrouped")
    assert temp.interaction_p == like("interaction_p")
    (found,) = summary.surface.bands([{temp.predictor: np.array([60.0, 90.0])}])
    ends = [found.fit, found.ci_low, found.ci_high, found.pi_low, found.pi_high]
    assert np.transpose(ends) == like("bands")


def test_weights_and_robust_errors_reach_slopes_and_their_test(tmp_path):
    keys = {"weights": "wt", "standard_errors": "hc3"}
    disp = effect(read(tmp_path, "mtcars", "mpg ~ disp * factor(am)", **keys), "disp")
    assert numbers(disp.comparisons[1]) == like("robust")
    assert disp.interaction_p == like("robust_p")


def test_an_interaction_of_factors_is_tested_jointly(tmp_path):
    summary = read(tmp_path, "quine", "Days ~ Sex * Age", family="negative_binomial")
    assert [e.interaction_p for e in summary.effects] == [like("rate_p")] * 2


def test_each_group_has_the_line_of_a_nested_fit(tmp_path):
    lines = read(tmp_path, "iris", "Sepal.Width ~ Petal.Width * Species").lines.lines
    found = [line.intercept for line in lines] + [line.slope for line in lines]
    assert np.array(found) == like("lines")


@pytest.mark.parametrize(
    ("rest", "in_model"),
    [("", False), ("+ Species", True), ("* Species", True), ("+ Species - 1", True)],
)
def test_the_iris_slope_reverses_whether_or_not_species_is_fitted(tmp_path, rest, in_model):
    (found,) = read(tmp_path, "iris", f"Sepal.Width ~ Petal.Width {rest}").reversals
    assert (found.group, found.in_model, found.rises_within) == ("Species", in_model, True)
    assert numbers(found.pooled) == like("pooled")
    assert numbers(found.within) == like("within")


def test_a_standardised_effect_is_the_coefficient_after_scale(tmp_path):
    summary = read(tmp_path, "airquality", "log(Ozone) ~ Temp + log(Wind)", **AIR)
    assert np.array([size.value for size in summary.importances]) == like("standardised")


def test_the_marginal_columns_are_those_of_car_anova(tmp_path):
    result = result_of(tmp_path, "mtcars", models={"m": "mpg ~ disp * factor(am) + wt"})
    table = model.section(result)["anova"]
    columns = [column.values[:-1] for column in table.columns if column.group == "Marginal"]
    assert np.transpose(columns) == like("marginal")
