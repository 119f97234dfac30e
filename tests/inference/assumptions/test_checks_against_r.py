import json

import numpy as np
import pytest
from scipy.special import fdtri

from regpipe.charts.spec import Points
from regpipe.report.figures.lowess import lowess
from regpipe.report.figures.residual_plots import Plots
from tests.helpers import ROOT, result_of

R = json.loads((ROOT / "tests/golden/diagnostics.json").read_text())


def measures(folder, data, formula, name, **keys):
    checks = result_of(folder, data, models={"m": formula}, **keys).assumptions
    return next(check.measures for check in checks if check.name == name)


@pytest.mark.parametrize("case", R["fits"], ids=lambda case: case["formula"])
def test_residuals_influence_and_plots_match_r(tmp_path, case):
    weights = {"weights": case["weights"]} if case["weights"] else {}
    result = result_of(tmp_path, case["data"], models={"m": case["formula"]}, **weights)
    found, checks = result.chosen.detail.diagnostics, {c.name: c for c in result.assumptions}
    rows = found.rows
    assert rows.standardized == pytest.approx(case["rstandard"])
    assert rows.studentized == pytest.approx(case["rstudent"])
    assert rows.cooks == pytest.approx(case["cooks"])
    assert rows.leverage == pytest.approx(case["hat"])
    assert checks["outliers"].measures["p"] == pytest.approx(case["outlier_p"])
    assert checks["normality"].measures["p"] == pytest.approx(case["shapiro_p"])
    smooth = np.interp(np.sort(rows.fitted), *lowess(rows.fitted, rows.residual))
    assert smooth == pytest.approx(case["lowess"], abs=1e-6)
    panel = Plots(result.chosen.fit, found, result.dataset.sample).quantiles()
    points = next(layer for layer in panel.layers if isinstance(layer, Points))
    assert points.x == pytest.approx(case["quantiles"], abs=1e-9)


def test_a_grouping_is_tested_as_anova_tests_it(tmp_path):
    found = measures(tmp_path, "mtcars", "mpg ~ wt", "linearity", weights="hp")
    cylinders = next(pattern for pattern in found["patterns"] if pattern["column"] == "cyl")
    f = fdtri(2, 28, 1 - R["groups_p"])
    assert cylinders["share"] == pytest.approx(1 - 30 / (28 + 2 * f))
    assert cylinders["p"] >= R["groups_p"] * found["tested"]  # Robust errors must agree.


def test_a_curve_is_the_natural_spline_that_the_remedy_names(tmp_path):
    found = measures(tmp_path, "boston", "medv ~ rm + lstat", "linearity")
    rooms = next(pattern for pattern in found["patterns"] if pattern["column"] == "rm")
    assert rooms["share"] == pytest.approx(R["curve_share"])


@pytest.mark.parametrize(
    ("data", "formula", "family", "name", "measure", "answer"),
    [
        ("iris", "Sepal.Width ~ Species", "gaussian", "constant_variance", "p", "levene_p"),
        ("mtcars", "mpg ~ wt + hp", "gaussian", "independence", "p", "durbin_watson_p"),
        ("mtcars", "mpg ~ wt + disp + hp", "gaussian", "collinearity", "real", "vif"),
        ("mtcars", "mpg ~ wt * disp + hp + I(hp^2)", "gaussian", "collinearity", "real", "vif"),
        ("mtcars", "mpg ~ 0 + wt + disp + hp", "gaussian", "collinearity", "real", "vif"),
        ("quine", "Days ~ Eth + Age", "poisson", "overdispersion", "ratio", "dispersion"),
        ("quine", "Days ~ Eth + Age", "poisson", "zeros", "expected", "zeros"),
        ("birthwt", "low ~ lwt + smoke", "binomial", "calibration", "auc", "auc"),
    ],
)
def test_measures_match_r(tmp_path, data, formula, family, name, measure, answer):
    found = measures(tmp_path, data, formula, name, family=family)
    assert found[measure] == pytest.approx(R[answer], rel=1e-5)
