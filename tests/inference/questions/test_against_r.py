"""Marginal means, Tukey's tests, hypotheses and typed tables, against emmeans and car."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regpipe.inference.questions.studentized_range import quantile, upper_tail
from regpipe.report.export.results_json import as_data
from regpipe.report.on_request import FIGURES
from tests.helpers import STUDIES, result_of

R = json.loads((Path(__file__).parent / "answers.json").read_text())
CASES = {
    "linear": ("bwt ~ log(lwt) + race * smoke + age * smoke", {}),
    "weighted": ("bwt ~ poly(age, 2) + race * smoke", {"weights": "lwt"}),
    "logged": ("log(bwt) ~ lwt * race + ht", {}),
    "logistic": ("low ~ lwt + race * smoke", {"family": "binomial"}),
    "counts": ("ftv ~ age + race + smoke + offset(log(lwt))", {"family": "poisson"}),
    "mixed": ("y ~ lwt + race * smoke + (1 | ward)", {}),
    "robust": ("bwt ~ lwt + race * smoke", {"standard_errors": "hc3"}),
}


def births():
    rows = pd.read_csv(STUDIES / "data" / "birthwt.csv")
    rows["race"] = rows.race.map({1: "white", 2: "black", 3: "other"})
    rows["smoke"] = rows.smoke.map({0: "no", 1: "yes"})
    rows["ward"] = (rows.index + 1) % 9
    return rows.assign(y=rows.bwt + 150 * rows.ward)


@pytest.mark.parametrize("name", CASES)
def test_a_model(tmp_path, name):
    (formula, keys), want = CASES[name], R["cases"][name]
    equations = ["racewhite = 0.1", "2 * raceother - racewhite = 0"]
    keys = {"standard_errors": "classical", "level": 0.9, "hypotheses": {"h": equations}} | keys
    got = as_data(result_of(tmp_path, births(), models={"m": formula}, focus="race", **keys))

    def close(key, fields, expected):
        fields = fields[:2] if name == "mixed" else fields  # R's df are infinite there.
        found = np.array([[row[field] for field in fields] for row in got[key]])
        assert found == pytest.approx(np.array(expected)[:, : len(fields)], rel=1e-3, abs=1e-4)

    close("marginal_means", ["estimate", "se", "ci_low", "ci_high"], want["means"])
    close("pairwise", ["estimate", "se", "ci_low", "ci_high", "p"], want["pairs"])

    def statistic(row):  # car gives a mixed model's tests as χ², which is F times its df.
        return row["statistic"] * (row["df"] if name == "mixed" else 1)

    assert statistic(got["hypotheses"][0]) == pytest.approx(want["joint"], rel=1e-3)
    # With robust errors, car's type II tests come from the whole model, and ours from refits.
    for kind in ("type3",) if name == "robust" else ("type2", "type3"):
        rows = got["models"][0][f"anova_{kind}"]
        assert {r["term"]: statistic(r) for r in rows} == pytest.approx(want[kind], rel=1e-3)


def test_the_studentized_range_is_rs():
    for q, k, df, p in R["range"]:
        assert upper_tail(np.array([q]), int(k), df)[0] == pytest.approx(p, rel=1e-4, abs=2e-6)


@pytest.mark.parametrize("df", [1, 2.5, 30, np.inf])
def test_the_range_of_two_is_students_t_far_into_the_tail(df):
    t = np.array([0, 0.5, 3, 12, 25])
    assert upper_tail(t * 2**0.5, 2, min(df, 1e7)) == pytest.approx(
        2 * stats.t.sf(t, min(df, 1e7)), rel=1e-4, abs=0
    )
    assert quantile(0.99, 2, np.array([df])) == pytest.approx(2**0.5 * stats.t.ppf(0.995, df), 1e-4)


def test_partial_plots_have_cars_points(tmp_path):
    result = result_of(
        tmp_path, births(), models={"m": "bwt ~ log(lwt) + race + age"}, weights="lwt"
    )
    added = FIGURES["added_variables"](result).chart.panels[-1].layers[0]
    assert np.c_[added.x, added.y][:8] == pytest.approx(np.array(R["added"]))
    partial = FIGURES["partial_residuals"](result).chart.panels[0].layers[0]
    assert partial.y[:8] == pytest.approx(R["partial"])
