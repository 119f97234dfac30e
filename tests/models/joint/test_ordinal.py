"""Ordinal responses: their order, what they are ranked with, their check and their findings."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regpipe
from regpipe.errors import InputError
from regpipe.report.export.results_json import as_data
from regpipe.report.files import render
from tests.helpers import models_of, result_of

WORDS = ["poor", "fair", "good", "great"]


def ratings(n=400, seed=1, spread=0.0):
    """With `spread`, the two groups differ in spread, so their odds are not proportional."""
    rng = np.random.default_rng(seed)
    x, g, z = rng.normal(size=n), rng.choice(["a", "b"], n), rng.normal(size=n)
    y = np.digitize(x + rng.logistic(size=n) * np.exp(spread * (g == "b")), [-1, 0, 1.5])
    return pd.DataFrame({"x": x, "g": g, "z": z, "y": y + 1, "word": np.take(WORDS, y)})


def fitted(folder, formula="y ~ x + g", data=None, **keys):
    data = ratings() if data is None else data
    return result_of(folder, data, **{"family": "ordinal", "models": {"m": formula}, **keys})


def check(result, name):
    return next(found for found in result.assumptions if found.name == name)


@pytest.mark.parametrize(
    ("left", "keys"),
    [
        ("word", {}),
        ("ordered(word)", {}),
        ("word", {"columns": {"word": {"reference": "poor"}}}),
        ("half", {"derive": {"half": 'ifelse(y == 1, "low", ifelse(y == 4, "top", "mid"))'}}),
    ],
)
def test_text_in_no_stated_order_is_refused_with_the_line_to_write(tmp_path, left, keys):
    with pytest.raises(InputError, match=r"in which order.*`columns: \{\w+: \{levels: \["):
        fitted(tmp_path, f"{left} ~ x", **keys)


@pytest.mark.parametrize(
    ("left", "keys"),
    [
        ("word", {"columns": {"word": {"levels": WORDS}}}),
        ('factor(word, levels = c("poor", "fair", "good", "great"))', {}),
        ("w", {"derive": {"w": 'ordered(word, c("poor", "fair", "good", "great"))'}}),
        ("factor(y)", {}),
        ("y", {"columns": {"y": {"type": "factor"}}}),
        ("cut(y, c(0, 1, 2, 3, 4))", {}),
    ],
)
def test_every_way_to_state_the_order_gives_the_fit_of_the_numbers(tmp_path, left, keys):
    wanted, found = (fitted(tmp_path, f"{y} ~ x", **k).chosen for y, k in (("y", {}), (left, keys)))
    assert [c.estimate for c in found.coefficients] == pytest.approx(
        [c.estimate for c in wanted.coefficients]
    )


def test_a_frames_own_order_is_taken():
    data = ratings().assign(word=lambda d: pd.Categorical(d.word, WORDS))
    model = regpipe.compare(data, {"m": "word ~ x"}, family="ordinal", stability="off").chosen
    assert list(model.coefficients.index) == ["x", "poor|fair", "fair|good", "good|great"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("I(y > 2) ~ x", "family: binomial"),
        ("x ~ g", "the limit for an ordinal response"),
        ("y ~ x + (1 | g)", "`group: COLUMN`"),
        ({"formula": "y ~ x", "method": "robust"}, "does not go with `family: ordinal`"),
        ({"formula": "y ~ x", "zero_inflation": "~ 1"}, "is for counts"),
    ],
)
def test_what_it_cannot_fit_gets_a_message(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        fitted(tmp_path, entry)


@pytest.mark.parametrize("rival", ["gaussian", "poisson"])
def test_beside_another_family_it_is_ranked_by_held_out_error(tmp_path, rival):
    models = {"other": {"formula": "y ~ x", "family": rival}, "m": "factor(y) ~ x"}
    result = fitted(tmp_path, models=models, cv={"folds": 4, "repeats": 1})
    assert result.plan.selection.criteria[0] == "cv"
    rows = models_of(result)
    assert rows["m"]["weight"] is None
    assert rows["m"]["cv_rmse"] == pytest.approx(rows["other"]["cv_rmse"], rel=0.03)


def test_predictions_give_each_levels_probability(tmp_path):
    keys = {"columns": {"word": {"levels": WORDS}}, "predict": [{"x": 0.5}]}
    row = models_of(fitted(tmp_path, "word ~ x", **keys))["m"]
    slope, *cuts = (c["estimate"] for c in row["coefficients"])
    wanted = np.diff([0, *expit(np.array(cuts) - 0.5 * slope), 1])
    (found,) = row["predictions"]
    assert found["probabilities"] == pytest.approx(dict(zip(WORDS, wanted, strict=True)))
    assert found["ci_low"] < found["fit"] == pytest.approx(wanted @ [1, 2, 3, 4])


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_the_interval_of_the_mean_level_has_the_thresholds_error(tmp_path, link):
    data, row = ratings(), [{"x": 0}]
    (found,) = models_of(fitted(tmp_path, "y ~ 1", link=link, predict=row))["m"]["predictions"]
    margin = 1.96 * data.y.std(ddof=0) / np.sqrt(len(data))
    assert (found["ci_high"] - found["ci_low"]) / 2 == pytest.approx(margin, rel=0.01)


def test_the_finding_is_the_odds_ratio_and_the_page_has_the_probabilities(tmp_path):
    result = fitted(tmp_path)
    found, slope = as_data(result)["findings"][0], result.chosen.coefficients[0]
    assert "the odds of a higher level of y" in found["text"]
    assert np.log([found["estimate"], found["ci_low"]]) == pytest.approx(
        [slope.estimate, slope.ci_low]
    )
    assert "Fitted probability of each level" in render(result, ["html"])[0]["report.html"].decode()


def test_the_check_names_the_term_whose_odds_are_not_proportional(tmp_path):
    assert check(fitted(tmp_path), "proportional_odds").level == "fine"
    found = check(fitted(tmp_path, data=ratings(spread=0.9)), "proportional_odds")
    assert (found.level, found.measures["term"]) == ("problem", "g")
    first, _, last = (split["estimate"] for split in found.measures["splits"])
    assert first < 0 < last


def test_copies_of_rows_add_no_precision_within_their_group(tmp_path):
    data = ratings(120).assign(person=np.arange(120))
    once = as_data(fitted(tmp_path, data=data))["findings"][0]
    copied = as_data(fitted(tmp_path, data=pd.concat([data] * 4), group="person"))["findings"][0]
    assert copied["errors"] == "cr2"
    assert copied["ci_low"] == pytest.approx(once["ci_low"], rel=0.08)


def test_separation_is_reported_and_gives_no_finding(tmp_path):
    data = ratings().assign(g=lambda d: np.where((d.y == 4) & (d.z > 0), "c", d.g))
    results = as_data(fitted(tmp_path, data=data, standard_errors="hc0"))
    assert "separation" in [warning["kind"] for warning in results["warnings"]]
    assert not [found for found in results["findings"] if "“c”" in found["text"]]
    assert results["models"][0]["coefficients"][2]["p"] > 0.9
    assert any(found["clear"] for found in results["findings"] if found["predictor"] == "x")


def test_a_searchs_average_uses_each_subsets_own_thresholds(tmp_path):
    rights, new = ["1", "x", "z", "x + z"], [{"x": 1, "z": 2}]
    data = ratings(60, seed=3).assign(x=lambda d: d.x + 2 * np.sin(d.index))
    listed = fitted(tmp_path, data=data, models={r: f"y ~ {r}" for r in rights}, predict=new)
    searched = fitted(tmp_path, {"subsets": "y ~ x + z", "top": 1}, data, predict=new)
    assert searched.averaged == pytest.approx(listed.averaged, rel=1e-6)


def test_imputations_pool_the_thresholds_too(tmp_path):
    data = ratings(200).assign(x=lambda d: d.x.where(d.index % 5 > 0))
    chosen = fitted(tmp_path, data=data, impute="multiple").chosen
    each = np.array([fit.parameters()[-1][1] for fit in chosen.fit.completions])
    assert chosen.coefficients[-1].estimate == pytest.approx(each.mean())
    assert chosen.coefficients[-1].se > each.std() > 0


def test_a_table_of_counts_is_judged_as_its_cases(tmp_path):
    data = ratings(spread=0.9).assign(high=lambda d: d.x > 0)
    table = data.groupby(["high", "g", "y"]).size().reset_index(name="n")
    cases, cells = (
        fitted(tmp_path, "y ~ high + g", *given, **keys)
        for given, keys in (([data], {}), ([table], {"weights": "n"}))
    )
    for name, measure in (("proportional_odds", "size"), ("sample_size", "per_coefficient")):
        assert check(cells, name).measures[measure] == pytest.approx(
            check(cases, name).measures[measure], rel=1e-4
        )
    assert "influence" not in [found.name for found in cells.assumptions]


def test_test_rows_are_judged_by_the_probabilities_of_their_levels(tmp_path):
    data = ratings().assign(w=np.tile([1, 3], 200))
    models = {"m": "y ~ x", "noise": "y ~ g", "linear": {"formula": "y ~ x", "family": "gaussian"}}
    keys = {"test": "z > 0.5", "weights": "w", "criteria": ["log_loss"]}
    result = fitted(tmp_path, data=data, models=models, **keys)
    rest, held, found = data[data.z <= 0.5], data[data.z > 0.5], regpipe.Result(result)
    chances = found["m"].predict(held)[[f"p_{level}" for level in range(1, 5)]].to_numpy()
    loss = np.average(-np.log(chances[np.arange(len(held)), held.y - 1]), weights=held.w)
    right = np.average(chances.argmax(axis=1) + 1 == held.y, weights=held.w)
    assert found["m"].test[["log_loss", "share_right"]].tolist() == pytest.approx([loss, right])
    assert np.isnan(found["m"].test["mape"])
    assert (found.best.name, found.ranking.log_loss.iloc[0]) == ("m", pytest.approx(loss))
    assert "the ordinal family" in found["linear"].reason
    shares = rest.groupby("y").w.sum() / rest.w.sum()
    plain = np.average(-np.log(shares[held.y]), weights=held.w)
    assert result.test.errors["log_loss"] == pytest.approx(plain)
    assert "Right level" in render(result, ["html"])[0]["report.html"].decode()


def test_a_search_by_log_loss_finds_the_predictor(tmp_path):
    keys = {"criteria": ["log_loss"], "cv": {"folds": 3, "repeats": 1}}
    result = fitted(tmp_path, {"stepwise": "y ~ x + z"}, **keys)
    assert "x" in regpipe.Result(result).best.coefficients.index


def test_a_predictors_histogram_is_not_shown_as_the_response(tmp_path):
    result = fitted(tmp_path, "word ~ x + g", columns={"word": {"levels": WORDS}})
    page = render(result, ["html"])[0]["report.html"].decode()
    assert "Each numeric predictor, by word" in " ".join(page.split())
    assert "The distribution of the response" not in page
