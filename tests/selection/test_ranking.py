"""The rules that make a comparison valid, and what must never change a ranking."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROOT, models_of, result_of

pytestmark = pytest.mark.filterwarnings("error")

MIXED = pd.read_csv(ROOT / "tests" / "golden" / "mixed.csv")[["y", "x", "a", "f", "count"]]
MODELS = {
    "line": "y ~ x",
    "full": "y ~ x * a + f",
    "curve": "y ~ poly(x, 3, raw = TRUE) + a",
    "gamma": {"formula": "y ~ x + a + f", "family": "gamma"},
    "best": {"subsets": "y ~ x + a * f", "top": 1},
}


def ranking(folder, data, models=MODELS):
    scales = ["identity", "log", "sqrt", "inverse", "boxcox"]
    result = result_of(folder, data, models=models, responses=scales, report={"detail": 1})
    return [m.name for m in result.ranked], [m.standing.delta for m in result.ranked]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    names, deltas = ranking(tmp_path_factory.mktemp("usual"), MIXED)
    assert len(names) == 21
    return names, pytest.approx(deltas, abs=1e-6)


def test_row_order_never_changes_the_ranking(usual, tmp_path):
    assert ranking(tmp_path, MIXED.sample(frac=1, random_state=1)) == usual


def test_term_order_never_changes_the_ranking(usual, tmp_path):
    turned = {"full": "y ~ f + a:x + a + x", "best": {"subsets": "y ~ f * a + x", "top": 1}}
    assert ranking(tmp_path, MIXED, MODELS | turned) == usual


@pytest.mark.parametrize("seed", range(4))
def test_units_never_change_the_ranking(seed, usual, tmp_path):
    y, x, a = 10 ** np.random.default_rng(seed).uniform(-12, 12, 3)
    assert ranking(tmp_path, MIXED.assign(y=MIXED.y * y, x=MIXED.x * x, a=MIXED.a * a)) == usual


def test_one_model_written_twice_ties_in_file_order_and_shares_a_weight(tmp_path):
    twice = {"z": "y ~ x + a", "b": "I(y / 0.7) ~ a + x", "other": "y ~ x + a + I(a^2)"}
    both = models_of(result_of(tmp_path, MIXED, models=twice))
    once = models_of(result_of(tmp_path, MIXED, models={k: twice[k] for k in ("z", "other")}))
    assert (both["b"]["rank"], both["b"]["same_as"]) == (both["z"]["rank"] + 1, "z")
    assert both["other"]["weight"] == pytest.approx(once["other"]["weight"])


@pytest.mark.parametrize(
    ("model", "criterion", "reason"),
    [
        ("y ~ poly(x, 4)", "aic", "saturated"),
        ({"formula": "y ~ poly(x, 4)", "family": "gamma", "link": "log"}, "aic", "saturated"),
        ("y ~ twice", "aic", "fits perfectly"),
        ("y ~ log(y)", "aic", "computed from the response"),
        ("y ~ poly(x, 2)", "aicc", "at least 6 rows"),
        ("y ~ I(x == 1)", "loocv", "leverage 1"),
    ],
)
def test_a_degenerate_fit_is_listed_with_its_coefficients_but_not_ranked(
    model, criterion, reason, tmp_path
):
    data = {"y": [1, 3, 2, 7, 5], "x": [1, 2, 3, 4, 5], "twice": [2, 6, 4, 14, 10]}
    result = result_of(tmp_path, data, models={"null": "y ~ 1", "m": model}, criteria=[criterion])
    found = models_of(result)["m"]
    assert (result.best.name, found["rank"]) == ("null", None)
    assert reason in found["reason"]
    assert found["coefficients"][1]["estimate"] is not None


def test_zeros_unrank_a_log_and_a_root(tmp_path):
    data, scales = MIXED.assign(y=MIXED.y - MIXED.y.min()), ["log", "sqrt", "log1p"]
    result = result_of(tmp_path, data, models={"m": "y ~ x"}, responses=scales)
    assert [model.name for model in result.ranked] == ["m [log1p]"]
    assert "slope of sqrt(y) is zero or infinite" in models_of(result)["m [sqrt]"]["reason"]
    assert "failed rival" not in kinds(result)


def kinds(result):
    return [warning.kind for warning in result.warnings]


def test_file_order_does_not_decide_between_probabilities_and_densities(tmp_path):
    models = {"normal": "Days ~ Eth", "counts": {"formula": "Days ~ Age", "family": "poisson"}}
    for order in (models, dict(reversed(models.items()))):
        result = result_of(tmp_path, "quine", models=order, criteria=["aic"])
        assert [model.name for model in result.ranked] == ["normal", "counts"]
        assert result.plan.selection.criteria == ("cv",)
        assert "likelihoods" in kinds(result)
        assert np.isnan(result.best.standing.weight)


@pytest.mark.parametrize("response", ["two values", "ratings", "zeros", "zeros in thousandths"])
def test_a_transformation_cannot_win_by_repeated_values(tmp_path, response):
    x, error = np.random.default_rng(0).normal(size=(2, 300))
    y = {
        "two values": (x + error > 1) * 1.0,
        "ratings": np.clip(np.rint(1 + x + error / 2), 1, 5),
        "zeros": np.maximum(1 + x + error / 2, 0),
        "zeros in thousandths": 1000 * np.maximum(1 + x + error / 2, 0),
    }[response]
    models = {"m": "y ~ poly(x, 3)"}
    result = result_of(tmp_path, {"x": x, "y": y}, models=models, responses=["log1p", "identity"])
    assert result.best.name == "m"
    assert ("likelihoods" in kinds(result)) == (response != "two values")


def test_aicc_is_pointed_out_only_where_it_disagrees(tmp_path):
    told = []
    for seed in range(12):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(12, 5)), columns=[*"yabcd"])
        result = result_of(tmp_path, data, models={"null": "y ~ 1", "full": "y ~ ."})
        by_aicc = min(result.ranked, key=lambda model: model.standing.values["aicc"])
        told.append("aicc" in kinds(result))
        assert told[-1] == (by_aicc is not result.best)
    assert any(told)


def test_an_inverse_that_can_leave_its_range_has_no_mean(tmp_path):
    model = models_of(result_of(tmp_path, MIXED, models={"m": "I(1 / y^3) ~ x + a"}))["m"]
    assert (model["rank"], model["adj_r2_original"], model["loocv_rmse"]) == (1, None, None)
    assert "leave the range" in model["undefined"]["adj_r2_original"]
