"""Zero-inflated counts: their limits, their findings, their predictions, and the offer of them."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from scipy.special import expit

from regpipe.errors import InputError
from regpipe.models import distributions
from regpipe.report.export.results_json import as_data
from regpipe.runs.store import stored_model
from tests.helpers import models_of, result_of


def counts(n=500, seed=2, inflation=-0.5, theta=None):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    mu = np.exp(1.3 + 0.4 * x) * (rng.gamma(theta, 1 / theta, n) if theta else 1)
    y = rng.poisson(mu) * (rng.random(n) > expit(inflation + z))
    return pd.DataFrame({"x": x, "z": z, "y": y})


def entry(zero="~ z", family="poisson", formula="y ~ x"):
    return {"formula": formula, "family": family, "zero_inflation": zero}


def kinds(result):
    return {warning.kind: warning.text for warning in result.warnings}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (entry(family="gaussian"), "is for counts"),
        (entry("y ~ z"), "takes only a ~ and terms"),
        (entry("~ (1 | z)"), "takes only a ~ and terms"),
        (entry("~ zz"), "zz"),
        (entry(formula="y ~ x | z"), "takes no terms with a |"),
    ],
)
def test_what_it_cannot_fit_gets_a_message(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        result_of(tmp_path, counts(), models={"m": model})


def test_the_zero_parts_columns_choose_the_rows_and_are_needed_to_predict(tmp_path):
    data = counts().assign(z=lambda d: d.z.where(d.index >= 7))
    models = {"plain": {"formula": "y ~ x", "family": "poisson"}, "m": entry()}
    result = result_of(tmp_path, data, models=models)
    assert [(model.name, model.fit.n) for model in result.ranked] == [("m", 493), ("plain", 493)]
    with pytest.raises(InputError, match="no 'z'"):
        result_of(tmp_path, data, models=models, predict=[{"x": 1}])


def test_with_no_extra_zeros_it_is_the_plain_model_and_says_so(tmp_path):
    data = counts().assign(y=lambda d: np.random.default_rng(1).binomial(6, expit(d.x / 3 - 0.5)))
    models = {"m": entry("~ 1"), "wide": entry("~ 1", "negative_binomial"), "plain": "y ~ x"}
    keys = {"choose": "m", "standard_errors": "hc0", "predict": [{"x": 1}]}
    result = result_of(tmp_path, data, family="poisson", models=models, **keys)
    rows = models_of(result)
    assert [rows[name]["aic"] - rows["plain"]["aic"] for name in models] == pytest.approx(
        [2, 4, 0], abs=1e-5
    )
    assert {"zero part", "theta"} <= kinds(result).keys()
    assert "no more zeros" in kinds(result)["zero part"]
    assert rows["m"]["coefficients"][-1]["p"] > 0.9
    own, plain = (rows[name]["predictions"][0] for name in ("m", "plain"))
    assert own["ci_high"] == pytest.approx(plain["ci_high"], rel=1e-3)


def test_findings_are_on_the_overall_mean_and_on_each_part(tmp_path):
    result = result_of(tmp_path, counts(), models={"m": entry(formula="y ~ x + z")})
    b0, bx, bz, g0, gz = (row.estimate for row in result.chosen.coefficients)
    findings = as_data(result)["findings"]
    ratios = {
        (f["part"], f["predictor"]): f["estimate"] for f in findings if f["scale"] != "predicted"
    }
    wanted = {("overall", "x"): bx, ("count", "z"): bz, ("zero", "z"): gz}
    assert ratios == pytest.approx({key: np.exp(value) for key, value in wanted.items()})

    effect = next(e for e in result.effects.effects if e.predictor.name == "z")
    x = next(p.typical for p in result.effects.surface.predictors if p.name == "x")
    found, at = effect.comparisons[0], np.array([b0, bx, bz, g0, gz])

    def difference(b):
        z = np.array([found.start, found.end])
        return np.diff(np.exp(b[0] + b[1] * x + b[2] * z) * expit(-b[3] - b[4] * z))[0]

    gradient = np.array(
        [[(difference(at + h) - difference(at - h)) / 2e-6 for h in np.eye(5) / 1e6]]
    )
    assert found.estimate == pytest.approx(difference(at))
    margin = result.effects.surface.covariance.margin(gradient)[0]
    assert found.high - found.estimate == pytest.approx(margin, rel=1e-4)


def test_overdispersion_leaves_the_parts_unsaid_and_offers_the_wider_family(tmp_path):
    result = result_of(tmp_path, counts(theta=1.0), models={"m": entry()})
    assert {found["part"] for found in as_data(result)["findings"]} == {"overall"}
    checks = {check.name: check for check in result.assumptions}
    assert checks["frequencies"].level != "fine"
    assert (
        "family: negative_binomial, link: log, zero_inflation: ~ z" in checks["frequencies"].remedy
    )


@pytest.mark.parametrize(("theta", "family"), [(None, "poisson"), (2.0, "negative_binomial")])
def test_the_check_on_zeros_offers_a_line_that_wins(tmp_path, theta, family):
    data, models = counts(1500, theta=theta), {"m": "y ~ x + z"}
    checks = result_of(tmp_path, data, family="poisson", models=models).assumptions
    offered = yaml.safe_load(next(c for c in checks if c.name == "zeros").remedy.split("`")[1])
    assert offered["zero_inflated"].get("family", "poisson") == family
    result = result_of(tmp_path, data, family="poisson", models=models | offered)
    assert result.best.name == "zero_inflated"


def test_prediction_limits_are_the_quantiles_of_the_mixture(tmp_path):
    new = [{"x": 2, "z": z} for z in (-5, 0, 6)]
    model = entry(family="negative_binomial")
    row = models_of(result_of(tmp_path, counts(5000, theta=8), models={"m": model}, predict=new))[
        "m"
    ]
    b0, b1, g0, g1 = (c["estimate"] for c in row["coefficients"])
    law = stats.nbinom(row["theta"], row["theta"] / (row["theta"] + np.exp(b0 + 2 * b1)))
    for given, found in zip(new, row["predictions"], strict=True):
        always = expit(g0 + g1 * given["z"])
        cdf = always + (1 - always) * law.cdf(np.arange(200))
        assert [found["pi_low"], found["pi_high"]] == np.searchsorted(cdf, [0.025, 0.975]).tolist()
        assert found["mean"] == pytest.approx((1 - always) * law.mean())


def test_the_mixtures_moments_are_those_of_its_probabilities():
    law = distributions.ZeroInflated(distributions.NegativeBinomial(np.array(3.0), 2.0), 0.3)
    y = np.arange(400.0)
    mean = law.pmf(y) @ y
    second, fourth = (law.pmf(y) @ (y - mean) ** power for power in (2, 4))
    assert law.moments() == pytest.approx((mean, second, fourth / second**2 - 3))


@pytest.mark.parametrize("errors", ["classical", "hc0"])
def test_zero_parts_are_tested_against_each_other_but_not_against_none(tmp_path, errors):
    models = {"plain": "y ~ x", "flat": entry("~ 1"), "z": entry(), "x": entry("~ x")}
    pairs = [["flat", "z"], ["plain", "z"], ["x", "z"]]
    keys = {"family": "poisson", "nested_tests": pairs, "standard_errors": errors}
    result = result_of(tmp_path, counts(), models=models, **keys)
    nested, edge, neither = result.nested_tests
    rows = models_of(result)
    fall = 2 * (rows["z"]["log_likelihood"] - rows["flat"]["log_likelihood"])
    wanted = fall if errors == "classical" else rows["z"]["coefficients"][-1]["t"] ** 2
    assert (nested.test.df, nested.test.statistic) == (1, pytest.approx(wanted))
    assert "edge" in edge.reason
    assert "neither" in neither.reason
    assert len(set(map(stored_model.signature, result.models))) == 4


def test_a_stored_model_keeps_its_zero_part(tmp_path):
    model = entry("~ poly(z, 2) + offset(x / 2)", "negative_binomial")
    result = result_of(tmp_path, counts(theta=3), models={"m": model})
    stored = stored_model.from_data(
        json.loads(json.dumps(stored_model.to_data(result.chosen, None)))
    )
    block = result.dataset.sample.whole
    assert "z" in stored.inputs
    assert stored.fit.predict(block).mean == pytest.approx(result.chosen.fit.predict(block).mean)
