"""What a study says of quantiles, and of the rows that a robust fit downweights."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import regpipe
from regpipe.api import text_summary
from regpipe.report.export.results_json import as_data
from regpipe.report.files import render
from tests.helpers import models_of, result_of

FOLDS = {"cv": {"folds": 4, "repeats": 1}}


def fanning(n=300):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 4, n)
    return pd.DataFrame({"x": x, "z": rng.normal(size=n), "y": 20 + (1 + x) * rng.normal(size=n)})


def at(tau, formula="y ~ x", key="formula"):
    return {key: formula, "method": "quantile", "tau": tau}


def text_of(result):
    files, failure = render(result, ["html"])
    assert failure is None
    page = re.sub(r"<(style|script)\b.*?</\1>", "", files["report.html"].decode(), flags=re.S)
    return " ".join(re.sub(r"<[^>]+>", " ", page).split())


@pytest.mark.parametrize(("tau", "name"), [(0.5, "median"), (0.9, "90th percentile")])
@pytest.mark.parametrize("formula", ["y ~ x", "log(y) ~ x"])
def test_findings_and_predictions_are_of_the_quantile(tmp_path, tau, name, formula):
    result = result_of(tmp_path, fanning(), models={"m": at(tau, formula)}, predict=[{"x": 1}])
    data, page = as_data(result), text_of(result)
    [finding] = data["findings"]
    assert name in finding["text"]
    assert (finding["errors"], finding["clear"]) == ("kernel", tau == 0.9)
    assert data["models"][0]["predictions"][0]["mean"] is None
    assert not re.search(r"\bmean y|the mean (for|among)|on average|averages|Fitted mean", page)
    assert regpipe.Result(result).predict([{"x": 1}])["fit_is"].tolist() == [name]


def test_models_of_one_quantile_are_ranked_by_check_loss(tmp_path):
    # The mean does not depend on x, so squared error could not tell these apart.
    models = {"flat": at(0.9, "y ~ 1"), "sloped": at(0.9)}
    data = as_data(result_of(tmp_path, fanning(600), models=models, **FOLDS))
    assert (data["criteria"], data["best"]) == (["check_loss"], "sloped")
    assert data["stability"]["confidence_set"] == ["sloped"]
    # For normal errors it is σ φ(z), and the mean σ is 3.
    assert data["models"][0]["check_loss"] == pytest.approx(3 * 0.1755, rel=0.1)


@pytest.mark.parametrize("order", [1, -1])
def test_several_quantiles_stand_side_by_side(tmp_path, order):
    models = dict([("low", at(0.1)), ("mid", at(0.5)), ("high", at(0.9))][::order])
    result = result_of(tmp_path, fanning(), models=models, **FOLDS)
    data, page = as_data(result), text_of(result)
    assert (data["best"], data["chosen"], data["warnings"]) == (None, "mid", [])
    assert [own["models"] for own in data["quantiles"]] == [["low"], ["mid"], ["high"]]
    assert "none of them is best" in page
    assert "Coefficients across the quantiles" in page
    assert not [line for line in text_summary.verdict(data) if line.startswith(("Best", "Unr"))]


def test_only_the_median_is_a_rival_of_the_mean(tmp_path):
    models = {"mean": "y ~ x", "high": at(0.9)}
    alone = result_of(tmp_path, fanning(), models=models)
    assert ([m.name for m in alone.ranked], alone.plan.selection.criteria[0]) == (["mean"], "aic")
    both = result_of(tmp_path, fanning(), models=models | {"mid": at(0.5)}, **FOLDS)
    assert {m.name for m in both.ranked} == {"mean", "mid"}
    chosen = result_of(tmp_path, fanning(), models=models, choose="high", **FOLDS)
    assert [m.name for m in chosen.ranked] == ["high"]
    assert "it describes the mean" in text_of(chosen)


def test_a_search_goes_by_check_loss(tmp_path):
    models = {"m": at(0.9, "y ~ x + z", "stepwise")}
    result = result_of(tmp_path, fanning(), models=models, **FOLDS)
    assert as_data(result)["searches"][0]["by"] == "check_loss"
    assert "x" in models_of(result)["m"]["terms"]
    assert "90th percentile" in text_of(result)


def test_test_rows_judge_a_quantile_by_its_own_loss(tmp_path):
    result = result_of(tmp_path, fanning(1500), models={"m": at(0.9)}, test=0.5)
    errors = models_of(result)["m"]["test"]
    assert errors["rmse"] is None
    assert errors["share_below"] == pytest.approx(0.9, abs=0.04)
    assert result.test.verdict == "better"
    assert "the same quantile of the other rows" in text_of(result)


def test_what_cannot_judge_or_keep_a_quantile_is_refused(tmp_path):
    with pytest.raises(regpipe.InputError, match=r"criteria: \[check_loss\]"):
        result_of(tmp_path, fanning(), models={"m": at(0.9)}, criteria=["mae"])
    with pytest.raises(regpipe.RegpipeError, match="turns its quantiles round"):
        result_of(tmp_path, fanning(), models={"m": at(0.9, "I(1 / y) ~ x")})


@pytest.mark.parametrize(
    ("data", "tau", "cause"),
    [
        (fanning(60), 0.99, "too few rows lie beyond"),
        (fanning().assign(y=lambda d: (d["y"] / 10).round()), 0.5, "lie exactly on"),
    ],
)
def test_there_is_no_claim_where_no_interval_holds(tmp_path, data, tau, cause):
    result = result_of(tmp_path, data, models={"m": at(tau)}, **FOLDS)
    assert as_data(result)["findings"] == []
    assert cause in text_of(result)


def test_one_step_of_a_rounded_response_is_no_finding(tmp_path):
    y = np.repeat(
        [1, 2, 3, 4, 5, 6] * 2, [100, 100, 101, 99, 100, 100, 100, 100, 99, 101, 100, 100]
    )
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 600), "y": y}).sample(frac=1, random_state=1)
    result = result_of(tmp_path, data, models={"m": at(0.5, "y ~ g")}, **FOLDS)
    [finding] = as_data(result)["findings"]
    assert (finding["estimate"], finding["clear"]) == (pytest.approx(1), False)


def test_a_remedy_keeps_the_quantile(tmp_path):
    data = fanning().assign(y=lambda d: d["y"] + 5 * (d["x"] - 2) ** 2)
    result = result_of(tmp_path, data, models={"m": at(0.75)}, **FOLDS)
    assert "method: quantile, tau: 0.75}" in result.assumptions[0].remedy


def test_the_outlier_check_offers_a_robust_model_that_names_the_rows(tmp_path):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.uniform(0, 4, 60), "name": [f"n{i}" for i in range(60)]})
    data["y"] = data["x"] + rng.normal(size=60) + 30 * (data.index == 7)
    plain = result_of(tmp_path, data, models={"m": "y ~ x"}, id="name")
    remedy = next(check.remedy for check in plain.assumptions if check.name == "outliers")
    line = re.search("`(.+?)`", remedy)[1]
    result = result_of(tmp_path, data, models={"m": "y ~ x"} | yaml.safe_load(line), id="name")
    robust = models_of(result)["robust"]
    assert f"to {robust['coefficients'][1]['estimate']:.3g}" in remedy
    assert robust["downweighted"]["rows"][0]["row"] == "n7"
    assert "under one half in row n7" in text_of(result)
    assert regpipe.Result(result)["robust"].downweighted.index[0] == "n7"


def skewed():
    data = fanning().assign(f=list("abc") * 100)
    return data.assign(y=data.x + (1 + data.x) * np.random.default_rng(1).exponential(size=300))


def test_a_robust_fit_is_not_called_the_mean(tmp_path):
    models = {"m": {"formula": "y ~ x", "method": "robust"}}
    result = result_of(tmp_path, skewed(), models=models, predict=[{"x": 1}], **FOLDS)
    page = text_of(result)
    assert "the robust mean of y" in as_data(result)["findings"][0]["text"]
    assert "it is not the ordinary mean" in page
    assert "The findings allow for this" in page  # It has no prediction intervals.
    assert not re.search(r"\bmean y|averages|Fitted mean|is the mean for", page)
    assert regpipe.Result(result).predict([{"x": 1}])["fit_is"].tolist() == ["robust mean"]
    assert as_data(result)["models"][0]["predictions"][0]["mean"] is None


def test_the_error_on_the_rows_fitted_does_not_judge_a_robust_fit(tmp_path):
    models = {"plain": "y ~ x", "huber": {"formula": "y ~ x", "method": "robust"}}
    result = result_of(tmp_path, skewed(), models=models, **FOLDS)
    assert result.plan.selection.criteria == ("cv",)
    assert not re.search("Weight is the Akaike|Weight adds up", text_of(result))


def test_a_lone_model_gets_no_warning_about_the_ranking(tmp_path):
    models = {"m": {"formula": "y ~ x", "method": "robust"}}
    assert "no likelihood" not in str(
        as_data(result_of(tmp_path, skewed(), models=models))["warnings"]
    )


def test_a_focus_and_test_rows_name_the_quantile(tmp_path):
    models = {"high": at(0.75, "y ~ x + f"), "low": at(0.25, "y ~ x + f")}
    page = text_of(result_of(tmp_path, skewed(), models=models, focus=["f"], test=0.2, **FOLDS))
    assert "Adjusted quantiles: the 75th percentile" in page
    assert "marginal mean" not in page.lower()
    assert re.search(r"Check loss high 0.75 [\d.]+ low 0.25 [\d.]+ \(no model\) 0.75", page)


@pytest.mark.parametrize(
    ("count", "keys", "repeats"), [(1, {}, 1), (2, {}, 3), (1, {"cv": {"repeats": 2}}, 2)]
)
def test_folds_are_repeated_only_to_rank_or_when_asked(tmp_path, count, keys, repeats):
    models = dict([("a", at(0.5)), ("b", at(0.5, "y ~ z"))][:count])
    result = result_of(tmp_path, fanning(60), models=models, **keys)
    assert result.plan.selection.splitting.spec.repeats == repeats
