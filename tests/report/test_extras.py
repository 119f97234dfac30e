"""Tables and plots on request, and the log axis."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.charts.fast.scales import fit_scale, ticks
from regpipe.charts.spec import Axis
from regpipe.report.on_request import FIGURES, TABLES
from regpipe.report.outline import report
from regpipe.report.render.pages import to_html
from tests.helpers import STUDIES, models_of, result_of

EXTRAS = [
    "anova_type2", "anova_type3", "correlations", "scatterplots", "partial_residuals",
    "added_variables",
]  # fmt: skip


def test_extras_are_shown_only_on_request(tmp_path):
    models = {"m": "mpg ~ poly(hp, 2) + factor(cyl) + wt * am"}
    usual = report(result_of(tmp_path, "mtcars", models=models))
    asked = report(result_of(tmp_path, "mtcars", models=models, report={"extras": EXTRAS}))
    assert {*asked.tables, *asked.figures} - {*usual.tables, *usual.figures} == {*EXTRAS}
    assert {*EXTRAS} <= {*TABLES, *FIGURES}
    assert "There is no panel for what interacts" in to_html(asked)


def test_each_that_cannot_be_made_has_a_sentence(tmp_path):
    keys = {"extras": EXTRAS, "sections": "extras"}
    result = result_of(tmp_path, "mtcars", models={"m": "mpg ~ 1"}, report=keys)
    assert to_html(report(result)).count("<p>There ") == len(EXTRAS)


def test_every_detailed_model_has_both_tables(tmp_path):
    found = models_of(result_of(tmp_path, "mtcars", models={"m": {"ladder": "mpg ~ wt * hp"}}))
    for model in found.values():
        squares = {row["term"]: row["t"] ** 2 for row in model["coefficients"][1:]}
        assert {row["term"]: row["f"] for row in model["anova_type3"]} == pytest.approx(squares)
        assert [row["term"] for row in model["anova_type2"]] == model["terms"]


@pytest.mark.parametrize(
    ("formula", "keys", "expected"),
    [  # Anova(fit, white.adjust = "hc3"), and Anova(fit, vcov. = vcovHC(fit, "HC0"), test = "Wald")
        (
            "mpg ~ wt * factor(cyl) + hp",
            {"standard_errors": "hc3"},
            [22.73587, 3.88143, 2.77894, 1.76205],
        ),
        (
            "carb ~ wt * hp + qsec",
            {"standard_errors": "hc0", "family": "poisson"},
            [2.12210, 0.80917, 2.91971, 0.30358],
        ),
    ],
)
def test_type_2_with_robust_errors_matches_car(tmp_path, formula, keys, expected):
    rows = result_of(tmp_path, "mtcars", models={"m": formula}, **keys).marginal_anova
    assert [row.test.statistic for row in rows] == pytest.approx(expected, abs=1e-4)


def test_a_calibration_plot_follows_the_level(tmp_path):
    result = result_of(tmp_path, "birthwt", models={"m": "low ~ lwt"}, family="binomial", level=0.8)
    panels = (panel for figure in report(result).figures.values() for panel in figure.chart.panels)
    assert "Rate, 80% interval" in repr([*panels])


def test_the_api_has_them():
    cars = pd.read_csv(STUDIES / "data" / "mtcars.csv")
    result = regpipe.compare(cars, ["mpg ~ log(hp) + wt"], stability="off")
    assert result.correlations.values == pytest.approx(cars[["mpg", "hp", "wt"]].corr().values)
    assert list(result.chosen.anova_type3.index) == ["log(hp)", "wt"]
    assert len(result.figure("added_variables").axes) == 2
    scales = {ax.get_xlabel()[:2]: ax.get_xscale() for ax in result.figure("effects").axes}
    assert scales == {"hp": "log", "wt": "linear"}


@pytest.mark.parametrize(
    ("ends", "labels"), [((1, 1e4), ["1", "10", "100", "1000", "10,000"]), ((100, 140), None)]
)
def test_a_log_axis(ends, labels):
    scale = fit_scale(Axis("x", "log"), [ends], from_zero=False, tight=False)
    assert scale.fraction([np.sqrt(np.prod(ends))]) == pytest.approx(0.5)
    found = [label for _, label in ticks(scale, 160, vertical=False)]
    assert found == (labels or ["100", "110", "120", "130", "140"])
