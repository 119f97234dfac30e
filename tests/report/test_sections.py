"""What each section says, for the kinds of study that change it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regpipe.charts.spec import Points
from regpipe.report.outline import report
from regpipe.text import plain
from tests.helpers import ROOT, example, result_of
from tests.report.pages import passages, sections, table

MIXED = Path(ROOT, "tests", "golden", "mixed.csv")
CARS = {"line": "dist ~ speed", "curve": "dist ~ poly(speed, 2)", "null": "dist ~ 1"}
NO_BETTER = "The selection predicts no better than the null model."


def said(folder, data, shown, **keys):
    result = result_of(folder, data, report={"sections": shown, "detail": 3}, **keys)
    return " ".join(sections(result).values())


@pytest.fixture(scope="module")
def ozone():
    return sections(example("ozone"))


def test_the_answer_comes_first_and_has_its_five_parts(ozone):
    assert list(ozone) == [
        *("answer", "data", "ranking", "model", "meaning", "checks", "predictions"),
        *("candidates", "methods", "provenance"),
    ]
    parts = (
        "Which weather",
        "4.4% higher",
        "Figure 1",
        "by AIC is “gamma”",
        "How firm",
        "Main caveat",
    )
    places = [ozone["answer"].index(part) for part in parts]
    assert places == sorted(places)


def test_dropped_rows_are_counted_by_column(ozone):
    assert "Missing values removed 42 rows (37 in Ozone and 7 in Solar.R)" in ozone["data"]
    assert "Ozoneppb42.133.3131168" in ozone["data"]  # R: mean, sd, min, median and max.


def test_the_appendix_explains_centring_once(ozone):
    summaries, further = ozone["candidates"].split("Coefficients of 9 more candidates")
    for part in (summaries, further):
        assert part.count("Temp stands for (Temp − 77.79) / 9.530") == 1
    assert ozone["candidates"].count("Residual standard error") == 11


def test_every_scatter_of_the_matrix_is_beside_its_axes_with_the_response_on_y():
    panels = report(example("ozone")).figures["pairs"].chart.panels
    scatters = [divmod(i, 4) for i, p in enumerate(panels) if isinstance(p.layers[0], Points)]
    assert scatters == [(row, column) for row in range(4) for column in range(row)]
    assert {panel.y.label for panel in panels[-4:]} == {"Ozone (ppb)"}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_search_of_pure_noise_opens_with_its_failure_and_has_no_findings(tmp_path, seed):
    noise = np.random.default_rng(seed).normal(size=(100, 31))
    data = pd.DataFrame(noise, columns=["y", *(f"x{i}" for i in range(30))])
    keys = {"models": {"step": {"stepwise": "y ~ ."}}, "stability": {"resamples": 0}}
    result = result_of(tmp_path, data, report={"sections": ["answer", "meaning"]}, **keys)
    assert min(row.p for row in result.chosen.coefficients[1:]) < 0.05
    text = sections(result)
    assert f"describes y best? {NO_BETTER}" in text["answer"]
    assert "95% CI" not in text["answer"]
    assert "R²" not in text["answer"]
    assert "may be chance" in text["meaning"]


def test_the_overfitting_example_opens_likewise_and_shows_its_searches():
    result = example("sulphur")
    assert passages(report(result))[2].startswith("The data cannot tell whether the selection")
    path = table(result, "path-forward")
    assert [plain(move) for move in path["Move"]][:2] == ["start", "add firms"]
    assert path["AIC"] == sorted(path["AIC"], reverse=True)


def test_a_chosen_model_is_the_subject_and_its_place_is_owned(tmp_path):
    text = said(tmp_path, "cars", ["answer", "model"], models=CARS, choose="null")
    assert "The author chose “null”: dist ~ 1. It is number 3 by AIC, which prefers “curve”" in text
    assert "The chosen model, “null”, is dist ~ 1" in text


def test_one_candidate_is_not_called_the_best(tmp_path):
    text = said(tmp_path, "cars", ["answer", "ranking"], models={"line": "dist ~ speed"})
    assert "The only ranked candidate is “line”" in text
    assert "about as good" not in text


def test_the_null_model_alone_gives_the_mean(tmp_path):
    text = said(tmp_path, "cars", None, models={"null": "dist ~ 1"})
    assert "The model has no predictors: mean dist is 43.0 (95% CI 35.7 to 50.3)" in text


def test_when_nothing_is_ranked_each_reason_is_given_once_in_a_section(tmp_path):
    data = {"y": [1.0, 2, 3, 4, 5, 6], "x": [2.0, 4, 6, 8, 10, 12], "id": list("abcdef")}
    result = result_of(tmp_path, data, models={"exact": "y ~ x", "saturated": "y ~ id"})
    text = sections(result)
    assert "No candidate could be ranked" in text["answer"]
    assert not {"model", "meaning", "checks"} & set(text)
    for key in ("answer", "ranking", "candidates"):
        assert text[key].count("is not ranked") == 2


def test_box_cox_gives_its_power(tmp_path):
    keys = {"models": {"line": "dist ~ speed"}, "responses": ["identity", "boxcox"]}
    text = said(tmp_path, "cars", ["ranking", "methods"], **keys)
    assert "λ = 0.43 (95% interval 0.22 to 0.67)" in text  # MASS::boxcox: 0.2204 to 0.6696.
    assert "counts as a parameter" in text


def test_cross_validation_has_its_columns_and_its_method(tmp_path):
    result = result_of(tmp_path, "cars", models=CARS, criteria=["cv", "aic"])
    ranking = table(result, "ranking")
    assert ranking["CV error"] == sorted(ranking["CV error"])
    assert min(ranking["CV SE"]) > 0


def test_counts_and_measurements_are_not_compared_by_likelihood(tmp_path):
    models = {"normal": "Days ~ Eth", "counts": {"formula": "Days ~ Eth", "family": "poisson"}}
    text = said(tmp_path, "quine", ["ranking"], models=models, criteria=["cv", "aic"])
    assert "There are no Akaike weights, since these likelihoods cannot be compared" in text
    assert "ranked by cross-validated error" in said(tmp_path, "quine", ["answer"], models=models)


def test_page_one_leads_with_a_failed_candidate_that_might_have_won(tmp_path):
    models = {"null": "dist ~ 1", "logged": "dist ~ log(speed - 4)"}
    text = said(tmp_path, "cars", ["answer"], models=models)
    assert "best? The comparison is incomplete. “logged” could not be ranked" in text


def test_a_chosen_model_is_not_its_own_runner_up(tmp_path):
    text = said(tmp_path, "cars", ["answer"], models=CARS, choose="line")
    assert "Not firm: the data cannot tell whether it predicts as well as “curve”" in text
    assert "runner-up" not in text


@pytest.mark.parametrize(("key", "name"), [("time", "later rows"), ("group", "new groups")])
def test_page_one_gives_the_error_that_the_design_calls_for(tmp_path, key, name):
    text = said(tmp_path, "cars", ["answer"], models={"m": "dist ~ speed"}, **{key: "speed"})
    assert f"Error on {name}" in text
    assert "Leave-one-out" not in text


def test_successes_out_of_trials_are_read_as_odds(tmp_path):
    models = {"m": "cbind(hits, trials - hits) ~ x + g"}
    text = said(tmp_path, MIXED, None, models=models, family="binomial")
    assert "odds of a success" in text
    assert "Deviance explained" in text


def test_dates_are_shown_as_dates(tmp_path):
    days = pd.date_range("2024-01-01", periods=41).strftime("%Y-%m-%d")
    data = {"day": days, "y": np.arange(41) + np.random.default_rng(1).normal(size=41)}
    text = said(tmp_path, data, ["answer", "data"], models={"trend": "y ~ day"})
    assert "2024-01-012024-01-212024-02-10" in text
    assert " later (95% CI" in text


def test_weights_are_stated_wherever_they_matter(tmp_path):
    text = sections(result_of(tmp_path, MIXED, models={"m": "y ~ x"}, weights="w"))
    assert "Rows are weighted by w" in text["data"]
    assert "Weighted residuals" in text["model"]
    assert "Weights mean what they do in R" in text["methods"]


def test_predictions_flag_extrapolation_and_give_the_reason_for_a_gap(tmp_path):
    rows = [{"speed": 20}, {"speed": 40}, {"speed": None}]
    text = said(tmp_path, "cars", ["predictions"], models={"line": "dist ~ speed"}, predict=rows)
    assert "61.155.266.9" in text  # R's fit and confidence interval at 20 mph.
    assert "Row 1 " not in text
    assert "Row 2 is an extrapolation" in text
    assert "Row 3 has no prediction" in text


def test_among_many_predictors_the_tables_keep_those_that_matter(tmp_path):
    x = np.random.default_rng(1).normal(size=(400, 121)).round(2)
    data = pd.DataFrame(x, columns=["y", *(f"x{i}" for i in range(120))])
    result = result_of(tmp_path, data.assign(y=data.y + data.x119), models={"all": "y ~ ."})
    tables = report(result).tables
    for key in ("variables", "coefficients"):
        assert tables[key].columns[0].values[-1] == "x119"


def test_a_check_that_was_not_made_is_not_counted_as_passed(tmp_path):
    text = said(tmp_path, "cars", ["checks"], models={"line": "sqrt(dist) ~ speed"})
    assert "passes all 7 checks. Independence could not be tested." in text


def test_a_model_named_by_its_formula_is_not_named_twice(tmp_path):
    text = said(tmp_path, "cars", ["answer", "model"], models=["dist ~ speed"])
    assert "The only ranked candidate is dist ~ speed." in text
    assert "The chosen model is dist ~ speed (" in text


def test_heavy_losses_to_gaps_name_the_worst_column(ozone):
    assert (
        "42 of 153 rows are left out for missing values, and 37 of them lack Ozone"
        in (ozone["answer"])
    )


def test_the_methods_explain_aic_only_if_some_candidate_has_a_likelihood(tmp_path):
    robust = {"robust": {"formula": "log(dist) ~ speed", "method": "robust"}}
    alone = said(tmp_path, "cars", ["methods"], models=robust)
    assert "No candidate has a likelihood, so they are compared by their errors" in alone
    assert not [word for word in ("AIC is", "Akaike", "Jacobian") if word in alone]
    assert "AIC is 2k" in said(tmp_path, "cars", ["methods"], models=robust | CARS)


def test_a_gain_in_log_score_that_has_no_margin_is_not_quoted():
    result = example("absences")
    checked = replace(result.stability.validation, gain_margin=np.nan)
    without = replace(result, stability=replace(result.stability, validation=checked))
    texts = [" ".join(passages(report(own, keys=["ranking"]))) for own in (result, without)]
    assert ["In log score" in text for text in texts] == [True, False]


@pytest.mark.parametrize(("others", "name"), [([], "the month"), (["paid"], "the month of day")])
def test_a_factor_of_part_of_a_date_is_named_in_words(tmp_path, others, name):
    days = pd.date_range("2024-01-01", periods=90)
    data = dict.fromkeys(["day", *others], days) | {"y": days.month + np.sin(np.arange(90) ** 2)}
    models = {"m": "y ~ factor(month(day))"}
    result = result_of(tmp_path, data, models=models, report={"tables": ["models"]})
    assert f"Compared with rows where {name} is 1, mean y" in sections(result)["meaning"]
    assert name.capitalize() in table(result, "models")[""]


def test_an_ordinal_response_in_text_is_drawn_as_the_shares_of_its_levels(tmp_path):
    levels = ["low", "middle", "high"]
    data = {"g": list("aaaabbbbb"), "y": [levels[i] for i in (0, 0, 1, 2, 0, 1, 2, 2, 2)]}
    keys = {"family": "ordinal", "columns": {"y": {"levels": levels}}}
    built = report(result_of(tmp_path, data, models={"m": "y ~ g"}, **keys), keys=["data"])
    (panel,) = built.figures["by-level"].chart.panels
    shares = {bars.name: bars.values.tolist() for bars in panel.layers}
    assert shares == {"low": [0.5, 0.2], "middle": [0.25, 0.2], "high": [0.25, 0.6]}
    assert "The share of rows at each level of y, by the levels of g." in passages(built)


@pytest.mark.parametrize(("count", "note"), [(41, "variable is"), (42, "2 variables are")])
def test_what_a_table_leaves_out_is_counted_in_good_grammar(tmp_path, count, note):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, count))).add_prefix("x")
    result = result_of(tmp_path, data, models={"m": "x0 ~ ."}, report={"extras": ["correlations"]})
    assert f"The last {note} left out." in passages(report(result, keys=["extras"]))
