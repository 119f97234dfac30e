import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from regpipe.errors import RegpipeError
from regpipe.sample import blocks
from tests.golden.test_golden import differences
from tests.helpers import ROOT, models_of, result_of

pytestmark = pytest.mark.filterwarnings("error")

MIXED = ROOT / "tests" / "golden" / "mixed.csv"


def test_blocks_of_rows_give_the_numbers_of_one_block(tmp_path, monkeypatch):
    keys = {
        "models": {
            "m": "y ~ ns(x, 3) + f * h + ifelse(k > 2, k, 'few') + gappy",
            "s": {"stepwise": "y ~ x * a + g"},
        },
        "responses": ["identity", "log", "sqrt", "inverse", "boxcox"],
        "weights": "w",
        "standard_errors": "hc1",
    }
    whole = models_of(result_of(tmp_path, MIXED, **keys))
    monkeypatch.setattr(blocks, "SMALL", 10)
    monkeypatch.setattr(blocks, "CELLS", 100)
    assert differences(whole, models_of(result_of(tmp_path, MIXED, **keys)), 1e-7) == []


@pytest.mark.parametrize("seed", range(3))
def test_statsmodels_agrees_on_many_rows(seed, tmp_path):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(9000, 3)), columns=list("abc"))
    design, w = sm.add_constant(data), random.uniform(0.5, 2, len(data))
    y = data.a - data.b + random.normal(size=len(data))
    theirs = sm.WLS(y, design, w).fit(cov_type="HC3")
    keys = {"models": {"m": "y ~ ."}, "weights": "w", "standard_errors": "hc3"}
    ours = models_of(result_of(tmp_path, data.assign(y=y, w=w), **keys))["m"]
    assert ours["aic"] == pytest.approx(theirs.aic + 2)
    assert [c["se"] for c in ours["coefficients"]] == pytest.approx(list(theirs.bse))


def test_longleys_collinear_data_keeps_ten_digits(tmp_path):
    data = sm.datasets.longley.load_pandas().data
    first = models_of(result_of(tmp_path, data, models={"m": "TOTEMP ~ ."}))["m"]["coefficients"][0]
    certified = (-3482258.63459582, 890420.383607373)  # By NIST.
    assert (first["estimate"], first["se"]) == pytest.approx(certified, rel=1e-10)


def test_wamplers_exact_quintic_is_recovered_and_not_ranked(tmp_path):
    x = np.arange(21)
    data = {"x": x, "y": sum(x**power for power in range(6))}
    model = models_of(result_of(tmp_path, data, models={"m": "y ~ poly(x, 5, raw = TRUE)"}))["m"]
    assert [c["estimate"] for c in model["coefficients"]] == pytest.approx([1] * 6, rel=1e-8)
    assert "fits perfectly" in model["reason"]


@pytest.mark.parametrize(
    ("formula", "family", "link", "reason"),
    [
        ("I(0 * count) ~ f", "poisson", "log", "0 in every row"),
        ("y ~ x", "poisson", "log", "whole counts"),
        ("a ~ x", "gamma", "log", "positive values"),
        ("k ~ x", "binomial", "logit", "0 or 1"),
        ("y ~ 0", "gamma", "identity", "did not converge"),
        ("k ~ 0 + I(0 * x)", "poisson", "identity", "did not converge"),
        ("y ~ I(x * 1e200)", "gaussian", "identity", "Rescale"),
        ("y ~ I(x * 1e-200)", "gaussian", "identity", "Rescale"),
        ("I(y * 1e-200) ~ x", "gaussian", "identity", "Rescale"),
    ],
)
def test_a_fit_without_meaning_gives_its_cause(formula, family, link, reason, tmp_path):
    with pytest.raises(RegpipeError, match=f"(?s)no candidate could be fitted.*{reason}"):
        result_of(tmp_path, MIXED, models={"m": formula}, family=family, link=link)


@pytest.mark.parametrize(("link", "slope"), [("inverse", -2), ("identity", 0)])
def test_a_gamma_fit_steps_back_from_negative_means(link, slope, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=40)
    y = np.exp(1.5 * x) * random.gamma(2, size=40)
    keys = {"models": {"m": "y ~ x"}, "family": "gamma", "link": link}
    fit = result_of(tmp_path, {"x": x, "y": y}, **keys).best.fit
    mu = fit.expected(fit.estimates[0] + fit.estimates[1] * x)
    parts = (y - mu) / mu ** (2 + slope) * np.array([np.ones(40), x])  # The score equations.
    assert (abs(parts.sum(axis=1)) < 1e-5 * abs(parts).sum(axis=1)).all()


def test_saturated_counts_are_unranked_but_can_be_tested_against(tmp_path):
    table = {"n": [10, 20, 30, 15], "a": list("aabb"), "b": list("cdcd")}
    models = {"independent": "n ~ a + b", "saturated": "n ~ a * b"}
    result = result_of(tmp_path, table, models=models, family="poisson", nested_tests=[[*models]])
    found = models_of(result)
    assert found["saturated"]["rank"] is None
    assert found["saturated"]["coefficients"][3]["estimate"] == pytest.approx(np.log(1 / 4))
    assert result.nested_tests[0].test.statistic == pytest.approx(found["independent"]["deviance"])


def test_a_count_predicted_far_out_has_no_interval(tmp_path):
    keys = {"family": "negative_binomial", "predict": [{"x": 5}, {"x": 900}]}
    near, far = models_of(result_of(tmp_path, MIXED, models={"m": "count ~ x"}, **keys))["m"][
        "predictions"
    ]
    assert near["pi_low"] < near["mean"] < near["pi_high"]
    assert far["pi_high"] is None


@pytest.mark.parametrize(
    ("right", "start"),
    [("a", "a is nearly a combination"), ("a + b", "a and b are nearly combinations")],
)
def test_nearly_aliased_columns_are_kept_and_named(tmp_path, right, start):
    x, y, *noise = np.random.default_rng(1).normal(size=(4, 400))
    data = {"x": x, "y": y, "a": x + 6e-8 * noise[0], "b": x + 6e-8 * noise[1]}
    fit = result_of(tmp_path, data, models=[f"y ~ x + {right}"]).chosen.fit
    [found] = fit.warnings()
    assert fit.rank == len(fit.model.design.columns)
    assert found.text.startswith(start)
