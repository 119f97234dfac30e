"""Rows held back with `test`, and the criteria that are losses on held-out rows."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError
from regpipe.models.losses import LOSSES
from regpipe.report.export.results_json import as_data
from regpipe.report.files import render
from regpipe.runs.store.inputs import inputs_now
from regpipe.study.study import load_study
from tests.helpers import models_of, result_of, write_study

MODELS = {"null": "y ~ 1", "line": "y ~ x", "log": "log(y) ~ x"}
ROBUST = {"line": "y ~ x", "huber": {"formula": "y ~ x", "method": "robust"}}


def rows(count=120, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    return pd.DataFrame(
        {
            "x": x,
            "y": np.exp(2 + 0.4 * x + rng.normal(0, 0.3, count)),
            "won": np.where(rng.logistic(size=count) < 1.5 * x, "yes", "no"),
            "g": rng.choice(list("abc"), count),
            "week": rng.permutation(count) // 2,
        }
    )


def test_errors_are_those_of_a_fit_to_the_other_rows(tmp_path):
    data = rows()
    found = models_of(result_of(tmp_path, data, models=MODELS, test="week >= 45", center="x"))
    train, test = data[data.week < 45], data[data.week >= 45]
    line = np.polyval(np.polyfit(train.x, train.y, 1), test.x)
    assert found["line"]["test"] == pytest.approx(
        {
            "rows": 30,
            "rmse": np.sqrt(np.mean((test.y - line) ** 2)),
            "mae": np.mean(abs(test.y - line)),
            "mape": 100 * np.mean(abs(test.y - line) / test.y),
        }
    )
    assert found["line"]["coefficients"][0]["estimate"] == pytest.approx(train.y.mean())
    slope = np.polyfit(train.x, np.log(train.y), 1)
    median = np.exp(np.polyval(slope, test.x))
    mean = median * np.mean(train.y / np.exp(np.polyval(slope, train.x)))
    assert found["log"]["test"]["mae"] == pytest.approx(np.mean(abs(test.y - median)))
    assert found["log"]["test"]["rmse"] == pytest.approx(np.sqrt(np.mean((test.y - mean) ** 2)))


@pytest.mark.parametrize("test", [{"last": 15}, 0.25, "later.csv", {"path": "later.csv"}])
def test_each_way_of_naming_the_same_rows_agrees(tmp_path, test):
    data, keys = rows(), {"models": {"m": "y ~ x + g"}, "time": "week"}
    wanted = models_of(result_of(tmp_path, data, test="week >= 45", **keys))["m"]
    if "later" in str(test):
        data[data.week >= 45].iloc[::-1, ::-1].to_csv(tmp_path / "later.csv", index=False)
        data = data[data.week < 45]
    found = models_of(result_of(tmp_path, data, test=test, **keys))["m"]
    assert found["test"] == pytest.approx(wanted["test"])
    assert found["aic"] == pytest.approx(wanted["aic"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"won": lambda d: d.won.str.upper()}, "'won' has NO and YES, but in data.csv only no"),
        ({"y": lambda d: d.y.mask(d.index < 5, -9999)}, "-9999"),
    ],
)
def test_a_test_file_that_is_coded_otherwise_is_refused(tmp_path, change, message):
    rows(seed=2).assign(**change).to_csv(tmp_path / "later.csv", index=False)
    with pytest.raises(InputError, match=message):
        result_of(tmp_path, rows(), models={"m": "won ~ y"}, family="binomial", test="later.csv")


def test_a_code_that_is_valid_is_so_in_the_test_file_too(tmp_path):
    rows().assign(y=lambda d: d.y.mask(d.index < 5, -9999)).to_csv(tmp_path / "later.csv")
    keys = {"test": "later.csv", "columns": {"y": {"valid": [-9999]}}}
    assert result_of(tmp_path, rows(), models={"m": "x ~ y"}, **keys).dataset.test.rows == 120


def test_a_changed_test_file_is_another_analysis(tmp_path):
    study = load_study(write_study(tmp_path, rows(), models=MODELS, test="later.csv"))
    found = []
    for seed in (2, 3):
        rows(20, seed).to_csv(tmp_path / "later.csv", index=False)
        found.append(inputs_now(study))
    assert not found[0].same_analysis(found[1])


def test_a_share_keeps_groups_whole(tmp_path):
    dataset = result_of(tmp_path, rows(), models=MODELS, test=0.3, group="week").dataset
    own, held = (set(s.distinct(dataset.originals["week"])) for s in (dataset.sample, dataset.test))
    assert (len(own), len(held), own & held) == (42, 18, set())


def test_all_are_tested_on_the_rows_that_all_can_predict(tmp_path):
    data = rows().assign(g=lambda d: d.g.mask(d.week == 59, "new"))
    models = {"x": "y ~ x", "g": "y ~ x + g", "within": "y ~ x | g"}
    result = result_of(tmp_path, data, models=models, test="week >= 45")
    found = models_of(result)
    assert [model["test"]["rows"] for model in found.values()] == [28] * 3
    assert found["within"]["test"] == pytest.approx(found["g"]["test"])
    assert "cannot predict 2 of them" in " ".join(
        render(result, ["html"])[0]["report.html"].decode().split()
    )


def test_classes_are_counted_at_one_half(tmp_path):
    data = rows()
    result = result_of(
        tmp_path, data, models={"m": "won ~ x"}, family="binomial", test="week >= 30"
    )
    model, test = regpipe.Result(result).chosen, data[data.week >= 30]
    p, won = model.predict(test)["fit"].to_numpy(), (test.won == "yes").to_numpy()
    assert model.test["accuracy"] == pytest.approx(np.mean((p > 0.5) == won))
    assert model.test["false_negatives"] == np.sum(won & (p <= 0.5))
    assert model.test["auc"] == pytest.approx(np.mean(p[won, None] > p[~won]))
    assert model.test["log_loss"] == pytest.approx(-np.mean(np.log(np.where(won, p, 1 - p))))
    assert as_data(result)["test"]["verdict"] == "better"


def test_least_squares_beside_a_logistic_model_is_judged_as_a_classifier(tmp_path):
    data = rows().assign(won=lambda d: 1 * (d.won == "yes"))
    models = {"line": "won ~ x", "odds": {"formula": "won ~ g", "family": "binomial"}}
    result = result_of(tmp_path, data, models=models, test=0.3, criteria="cv", choose="line")
    assert "accuracy" in result.test.errors
    assert b"is right for" in render(result, ["html"])[0]["report.html"]


@pytest.mark.parametrize("is_counted", [True, False])
def test_only_counted_shares_have_right_answers(tmp_path, is_counted):
    share = 1 / (1 + rows().y / 7)
    data = rows().assign(share=((share * 7).round() / 7).round(2) if is_counted else share, n=7)
    keys = {"family": "quasibinomial", "weights": "n", "test": 0.3}
    result = result_of(tmp_path, data, models={"m": "share ~ x"}, **keys)
    assert ("accuracy" in result.chosen.test, "mape" in result.test.errors) == (
        is_counted,
        not is_counted,
    )


def test_the_rows_of_auc_have_delongs_variance():
    rng = np.random.default_rng(3)
    y = (rng.random(400) < 0.3).astype(float)
    scores = (y + rng.normal(size=400)).round(1)
    pairs = np.sign(scores[y == 1, None] - scores[y == 0]) / 2 + 0.5
    losses = LOSSES["auc"].of(y, scores, np.ones(400))
    assert 1 - losses.mean() == pytest.approx(pairs.mean())
    delong = pairs.mean(1).var() / len(pairs) + pairs.mean(0).var() / pairs.shape[1]
    assert losses.var() / 400 == pytest.approx(delong)


def test_a_loss_ranks_on_the_test_rows_unless_folds_are_named(tmp_path):
    keys = {"models": MODELS, "criteria": ["mae", "mape"], "test": 0.3, "stability": "on"}
    result = result_of(tmp_path, rows(), **keys)
    assert all(m["mae"] == pytest.approx(m["test"]["mae"]) for m in models_of(result).values())
    assert "chose the winner" in result.stability.bootstrap
    assert "they flatter the best one" in render(result, ["html"])[0]["report.html"].decode()
    folded = models_of(result_of(tmp_path, rows(), cv={"folds": 5}, **keys | {"stability": "off"}))
    assert all(m["mae"] != pytest.approx(m["test"]["mae"]) for m in folded.values())


def test_a_search_never_sees_the_test_rows(tmp_path):
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.normal(size=(60, 7)), columns=[*"yabcdef"]).assign(
        held=np.arange(60) > 44
    )
    keys = {"models": {"s": {"stepwise": "y ~ . - held"}}, "criteria": ["mae"], "test": "held"}
    first = result_of(tmp_path, data, **keys).best.standing.candidate.text
    data.loc[data.held, "y"] = 9 * data.f
    assert result_of(tmp_path, data, **keys).best.standing.candidate.text == first


def test_leaving_one_out_gives_the_known_absolute_error(tmp_path):
    data = rows(40)
    keys = {"criteria": ["mae", "cv"], "cv": {"folds": 40, "repeats": 1}}
    found = models_of(result_of(tmp_path, data, models=MODELS, **keys))["null"]
    misses = (data.y - data.y.mean()) * 40 / 39
    assert found["mae"] == pytest.approx(abs(misses).mean())
    assert found["mae_se"] == pytest.approx(abs(misses).std() / 40**0.5)
    assert found["cv_rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))


def test_auc_passes_over_folds_of_one_class(tmp_path):
    data = rows(60).assign(won=lambda d: d.x > d.x.quantile(0.92), z=lambda d: d.x + d.y / 3)
    models = {"null": "won ~ 1", "z": "won ~ z"}
    found = models_of(result_of(tmp_path, data, models=models, family="binomial", criteria="auc"))
    assert (found["null"]["auc"], found["z"]["rank"]) == (pytest.approx(0.5), 1)


@pytest.mark.parametrize(("criterion", "why"), [("auc", "yes or no"), ("mape", "never zero")])
def test_a_loss_that_does_not_suit_the_response_says_so(tmp_path, criterion, why):
    data = rows().assign(y=lambda d: d.y - d.y[0])
    found = models_of(result_of(tmp_path, data, models={"m": "y ~ x"}, criteria=["aic", criterion]))
    assert why in found["m"]["undefined"][criterion]


def test_a_kind_with_no_likelihood_is_ranked_by_held_out_error(tmp_path):
    result = result_of(tmp_path, rows(), models=ROBUST | {"null": "y ~ 1"})
    assert result.plan.selection.criteria[0] == "cv"
    assert "null" not in result.stability.confidence_set
    with pytest.raises(InputError, match=r"no likelihood.*Write `criteria: \[cv\]`"):
        result_of(tmp_path, rows(), models=ROBUST, criteria=["aic"])
    both = result_of(tmp_path, rows(), models=ROBUST, criteria=["cv", "aic"])
    assert both.plan.selection.criteria == ("cv", "aic")


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("week > 999", "holds back none"),
        ("week >= 0", "holds back all"),
        ("week", "is not a condition"),
        ("wek > 3", "Did you mean 'week'"),
        ({"last": 5}, "Write `time: COLUMN`"),
        (25, "below 1"),
        ({"last": 5, "share": 0.2}, "give one of"),
        ("later.csv", "later.csv has no 'y'"),
        ("absent.csv", "absent.csv"),
    ],
)
def test_a_bad_test_is_refused(tmp_path, test, message):
    rows(9).drop(columns="y").to_csv(tmp_path / "later.csv", index=False)
    with pytest.raises(InputError, match=message):
        result_of(tmp_path, rows(), models=MODELS, test=test)
