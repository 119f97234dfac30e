"""Our IRLS, beside statsmodels, SciPy and figures from R."""

import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from regpipe.formula import Scope
from regpipe.models import SharedQR, distributions
from regpipe.models.kinds.glm import rows
from regpipe.report.export.results_json import as_data
from regpipe.sample import blocks
from tests.golden.test_golden import differences
from tests.helpers import ROOT, models_of, result_of, write_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:regpipe")

MIXED = ROOT / "tests" / "golden" / "mixed.csv"
FAMILIES = {
    "won": {"family": "binomial", "link": "probit"},
    "count": {"family": "negative_binomial"},
    "y": {"family": "gamma", "link": "log"},
}


def only(tmp_path, data, formula, **keys):
    return models_of(result_of(tmp_path, data, models={"m": formula}, **keys))["m"]


def column(model, key):
    return np.array([row[key] for row in model["coefficients"]], dtype=float)


@pytest.mark.parametrize("left", FAMILIES)
@pytest.mark.parametrize("way", ["streamed", "sparse"])
def test_blocks_of_rows_give_the_fit_of_one_block(left, way, tmp_path, monkeypatch):
    right = "x + f" if way == "streamed" else "0 + factor(round(x * 2)):f"
    settings = {"formula": f"{left} ~ {right}", "weights": "repeats", **FAMILIES[left]}
    whole = only(tmp_path, MIXED, **settings)
    monkeypatch.setattr(blocks, "SMALL", 10)
    monkeypatch.setattr(blocks, "CELLS", 100)
    monkeypatch.setattr(rows, *(("MOST_HELD", 0) if way == "streamed" else ("WIDE", 2)))
    parts = only(tmp_path, MIXED, **settings)
    keys = ("aic", "deviance", "null_deviance", "coefficients")
    assert differences({key: whole[key] for key in keys}, parts, 1e-5) == []


@pytest.mark.parametrize("left", FAMILIES)
def test_a_fit_does_not_depend_on_the_fit_that_it_starts_from(left, tmp_path):
    alone = only(tmp_path, MIXED, f"{left} ~ x + a", **FAMILIES[left])
    models = {"big": f"{left} ~ x * f + a * b", "m": f"{left} ~ x + a"}
    after = models_of(result_of(tmp_path, MIXED, models=models, **FAMILIES[left]))["m"]
    for key in ("estimate", "se"):
        assert column(after, key) == pytest.approx(column(alone, key), rel=1e-7)


def test_a_raw_polynomial_in_years_fits_as_well_as_an_orthogonal_one(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(1900, 2020, 500)
    data = {"x": x, "y": random.poisson(np.exp(1 + np.sin(x / 20)))}
    raw, plain = (
        only(tmp_path, data, f"y ~ poly(x, 4{own})", family="poisson")
        for own in (", raw = TRUE", "")
    )
    assert raw["deviance"] == pytest.approx(plain["deviance"], rel=1e-9)
    assert column(raw, "t")[-1] == pytest.approx(column(plain, "t")[-1], rel=1e-6)


@pytest.mark.parametrize(("mean", "theta"), [(5e7, 3), (1e7, 2e6), (1e10, 1e9), (0.3, 0.05)])
def test_the_negative_binomial_finds_theta_at_any_size(mean, theta, tmp_path):
    random = np.random.default_rng(1)
    x = random.normal(size=400)
    y = random.poisson(random.gamma(theta, mean * np.exp(0.5 * x) / theta))
    model = only(tmp_path, {"x": x, "y": y}, "y ~ x", family="negative_binomial")
    mu = np.exp(column(model, "estimate") @ [np.ones(400), x])

    def height(size):  # pmf() keeps its digits where logpmf() does not.
        return np.log(stats.nbinom.pmf(y, size, size / (size + mu))).sum()

    found = model["theta"]
    assert model["log_likelihood"] == pytest.approx(height(found), abs=1e-4)
    assert height(found) > max(height(found * 1.02), height(found / 1.02))
    assert theta / 1.5 < found < theta * 1.5


@pytest.mark.parametrize("n", [30, 3000, 50_000])
@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_an_interval_ends_where_the_deviance_has_risen_enough(n, link, tmp_path):
    random = np.random.default_rng(2)
    x = random.exponential(size=n)
    y = (random.logistic(size=n) < x - 2) * 1
    model = only(tmp_path, {"x": x, "y": y}, "y ~ x", family="binomial", link=link)

    def deviance(intercept, slope):
        eta = intercept + slope * x
        no = -np.logaddexp(0, eta) if link == "logit" else -np.exp(eta)
        return -2 * np.where(y, np.log(-np.expm1(no)), no).sum()

    for end in ("ci_low", "ci_high"):
        least = optimize.minimize_scalar(deviance, (-3, -2), args=(column(model, end)[1],)).fun
        assert np.sqrt(least - model["deviance"]) == pytest.approx(1.959964, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_statsmodels_agrees_on_many_rows(seed, tmp_path):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(9000, 3)), columns=list("abc"))
    y, w = random.gamma(2, np.exp(data.a / 2)), random.uniform(0.5, 2, len(data))
    family = sm.families.Gamma(sm.families.links.Log())
    theirs = sm.GLM(y, sm.add_constant(data), family, var_weights=w).fit(tol=1e-12)
    ours = only(tmp_path, data.assign(y=y, w=w), "y ~ .", family="gamma", link="log", weights="w")
    assert column(ours, "estimate") == pytest.approx(list(theirs.params), abs=1e-7)
    assert column(ours, "se") == pytest.approx(list(theirs.bse))


def two_groups(first, second):
    events = [1] * first + [0] * (25 - first) + [1] * second + [0] * (25 - second)
    return {"y": events, "g": ["a"] * 25 + ["b"] * 25}


def test_a_finding_has_the_interval_of_confint(tmp_path):
    result = result_of(tmp_path, two_groups(1, 7), models={"m": "y ~ g"}, family="binomial")
    (found,) = as_data(result)["findings"]
    assert (found["ci_low"], found["ci_high"]) == pytest.approx((1.48, 182.7), rel=4e-3)
    assert "1.48 to 183" in found["text"]


def test_a_level_with_only_zeros_is_ranked_by_its_limit_and_bounded_on_one_side(tmp_path):
    models = {"null": "y ~ 1", "m": "y ~ g"}
    result = result_of(tmp_path, two_groups(7, 0), models=models, family="binomial")
    model, (found,) = models_of(result)["m"], as_data(result)["findings"]
    limit = 7 * np.log(7 / 25) + 18 * np.log(18 / 25)
    assert (model["rank"], model["firth_estimates"]) == (1, ["gb"])
    assert model["log_likelihood"] == pytest.approx(limit)
    assert column(model, "estimate").cumsum() == pytest.approx(np.log([7 / 18, 0.5 / 25.5]))

    def deviance(ratio):
        def loss(a):
            return 25 * (np.logaddexp(0, a) + np.logaddexp(0, a + np.log(ratio))) - 7 * a

        return 2 * optimize.minimize_scalar(loss).fun

    rise = deviance(found["ci_high"]) - deviance(found["estimate"])
    assert rise == pytest.approx(3.8415, abs=1e-3)
    assert (found["ci_low"], found["clear"]) == (0, True)
    assert "Firth" in found["text"]
    assert any(warning.kind == "separation" for warning in result.warnings)


def test_robust_errors_do_not_take_a_level_with_only_zeros_for_certain(tmp_path):
    plain, robust = (
        column(
            only(tmp_path, two_groups(7, 0), "y ~ g", family="binomial", standard_errors=kind), "se"
        )
        for kind in ("classical", "hc3")
    )
    assert robust[1] >= plain[1]


def test_complete_separation_has_the_peak_of_firths_penalised_likelihood(tmp_path):
    x = np.random.default_rng(3).normal(size=30)
    y, design = (x > 0.2) * 1, np.column_stack([np.ones(30), x])
    model = only(tmp_path, {"x": x, "y": y}, "y ~ x", family="binomial")

    def loss(beta):
        eta = design @ beta
        information = design.T * stats.logistic.pdf(eta) @ design
        return np.logaddexp(0, eta).sum() - y @ eta - np.linalg.slogdet(information)[1] / 2

    assert column(model, "estimate") == pytest.approx(optimize.minimize(loss, [0, 1]).x, rel=1e-3)
    assert model["aic"] == pytest.approx(4)
    assert 0 < model["coefficients"][1]["ci_low"] < model["coefficients"][1]["estimate"]
    assert model["coefficients"][1]["ci_high"] is None


@pytest.mark.parametrize(
    ("family", "left"), [("poisson", "count"), ("binomial", "I(hits / trials)")]
)
def test_a_quasi_family_is_ranked_by_qaic_with_the_largest_candidates_dispersion(
    family, left, tmp_path
):
    data = pd.read_csv(MIXED).assign(hits=lambda d: np.minimum(d["count"], d.trials))
    models = {
        "small": f"{left} ~ 1",
        "large": f"{left} ~ x + a",
        "best": {"subsets": f"{left} ~ x + a"},
    }
    weights = {"weights": "trials"} if family == "binomial" else {}
    plain, quasi = (
        models_of(result_of(tmp_path, data, models=models, family=name, **weights))
        for name in (family, f"quasi{family}")
    )
    c_hat = quasi["large"]["dispersion"]
    assert c_hat > 1.5
    assert column(quasi["large"], "se") == pytest.approx(column(plain["large"], "se") * c_hat**0.5)
    for name in ("small", "large"):
        expected = 2 * (plain[name]["k"] + 1 - plain[name]["log_likelihood"] / c_hat)
        assert (quasi[name]["qaic"], quasi[name]["aic"]) == (pytest.approx(expected), None)
    assert quasi["best"]["qaic"] == pytest.approx(min(model["qaic"] for model in quasi.values()))


def test_qaic_of_a_response_that_is_no_count_does_not_depend_on_its_units(tmp_path):
    def gap(unit):
        data = pd.read_csv(MIXED).assign(y=lambda d: d.y * unit)
        models = {"null": "y ~ 1", "x": "y ~ x"}
        return models_of(result_of(tmp_path, data, models=models, family="quasipoisson"))["null"][
            "delta"
        ]

    assert gap(1e-4) == pytest.approx(gap(1))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (distributions.Poisson(np.array(2.5)), stats.poisson(2.5)),
        (distributions.NegativeBinomial(np.array(3.0), 2.0), stats.nbinom(2, 0.4)),
        (distributions.Binomial(np.array(0.3), 4.0), stats.binom(4, 0.3)),
        (distributions.Binomial(np.array(0.3), 1.0), stats.binom(1, 0.3)),
        (distributions.Gamma(np.array(6.0), 2.0), stats.gamma(2, scale=3)),
        (distributions.Normal(np.array(1.0), 4.0), stats.norm(1, 2)),
    ],
)
def test_a_distribution_equals_scipys(ours, theirs):
    y = np.arange(1 - ours.is_discrete, 8.0)
    assert ours.pmf(y) == pytest.approx(theirs.pmf(y) if ours.is_discrete else theirs.pdf(y))
    assert ours.cdf(y) == pytest.approx(theirs.cdf(y))
    assert ours.sf(y) == pytest.approx(theirs.sf(y))
    assert ours.stats("mvk") == pytest.approx(theirs.stats("mvk"))


@pytest.mark.parametrize(
    ("left", "family", "link"),
    [
        ("y", "gamma", "log"),
        ("y", "gaussian", "log"),
        ("count", "poisson", "log"),
        ("count", "negative_binomial", "log"),
    ],
)
def test_prediction_limits_are_quantiles_of_the_mixture(left, family, link, tmp_path):
    fit = result_of(tmp_path, MIXED, models={"m": f"{left} ~ x"}, family=family, link=link).best.fit
    eta, se = (grid.ravel() for grid in np.meshgrid([-2.0, 1, 3, 12], [0, 0.01, 0.05, 0.2, 1]))
    shifts = stats.t.ppf((np.arange(32) + 0.5) / 32, fit.classical().df)
    law = fit.distribution(eta + shifts[:, None] * se)
    for end, p in zip(fit.limits(eta, se, Scope({}, len(eta)), 0.95), (0.025, 0.975), strict=True):
        if law.is_discrete:
            assert (law.cdf(end - 1).mean(axis=0) < p + 2e-5).all()
            assert (law.cdf(end).mean(axis=0) > p - 2e-5).all()
        else:
            assert law.cdf(end).mean(axis=0) == pytest.approx(p, abs=5e-5)


def test_a_glm_runs_without_statsmodels_or_scipy_stats(tmp_path):
    study = write_study(tmp_path, MIXED, models={"m": "count ~ x + f"}, family="negative_binomial")
    code = (
        "import sys, regpipe; regpipe.run(sys.argv[1]); "
        "sys.exit(len({'statsmodels', 'scipy.stats'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, study], check=False).returncode == 0


@pytest.mark.parametrize("search", ["stepwise", "subsets"])
def test_folds_and_resamples_are_freed_without_the_garbage_collector(search, tmp_path):
    def alive():
        return sum(type(thing) is SharedQR for thing in gc.get_objects())

    keys = {"family": "binomial", "stability": {"resamples": 5}}
    gc.collect()
    before = alive()
    gc.disable()
    try:
        result_of(tmp_path, MIXED, models={"m": {search: "won ~ x + a + b + f"}}, **keys)
        assert alive() - before < 5
    finally:
        gc.enable()
