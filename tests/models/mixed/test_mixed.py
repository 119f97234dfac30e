"""Mixed models against the answers that answers.R wrote, and against their definitions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from regpipe.errors import InputError, RegpipeError
from regpipe.models import SharedQR, fit
from regpipe.report.export.results_json import as_data
from tests.helpers import models_of, result_of

DATA = Path(__file__).with_name("data.csv")
R = json.loads(DATA.with_name("answers.json").read_text())
ROWS = pd.read_csv(DATA)


def one(folder, formula, data=DATA, **keys):
    return result_of(folder, data, models={"m": formula}, **keys)


def column(model, key):
    return [row[key] for row in model["coefficients"]]


@pytest.mark.parametrize("r", R, ids=lambda r: r["formula"])
def test_a_fit_equals_lme4s(tmp_path, r):
    result = one(tmp_path, r["formula"], family=r["family"], weights=r["weights"])
    model, fitted = models_of(result)["m"], result.chosen.fit
    assert model["aic"] == pytest.approx(r["aic"], abs=1e-4)
    assert column(model, "estimate") == pytest.approx(r["estimates"], abs=2e-4)
    assert column(model, "se") == pytest.approx(r["se"], rel=2e-3)
    parts = model["random_effects"]
    assert sorted(part["sd"] for part in parts) == pytest.approx(r["sds"], abs=5e-4)
    correlations = [value for part in parts for value in part["correlations"].values()]
    assert correlations == pytest.approx(r["correlations"], abs=2e-3)
    assert fitted.predict(result.qr.sample.whole).centre[:5] == pytest.approx(r["fitted"], rel=1e-3)


@pytest.mark.parametrize(
    ("left", "family", "link"),
    [("count", "negative_binomial", "log"), ("I(yes > 3)", "binomial", "probit")],
)
def test_the_likelihood_is_laplaces_at_its_peak(tmp_path, left, family, link):
    rows = ROWS.assign(high=(ROWS["yes"] > 3).astype(int))
    name, x, groups = "count" if link == "log" else "high", rows["x"].to_numpy(), rows.groupby("g")
    model = models_of(one(tmp_path, f"{name} ~ x + (1 | g)", rows, family=family, link=link))["m"]

    def laplace(intercept, slope, sd, theta):
        def joint(b, at):
            eta, y = intercept + slope * x[at] + b, rows[name].to_numpy()[at]
            if link == "probit":
                return stats.norm.logcdf(eta * (2 * y - 1)).sum() - (b / sd) ** 2 / 2
            share = theta / (theta + np.exp(eta))
            return stats.nbinom.logpmf(y, theta, share).sum() - (b / sd) ** 2 / 2

        total = 0
        for at in groups.indices.values():
            b = optimize.minimize_scalar(lambda b, at=at: -joint(b, at), (-1, 1)).x
            bend = (2 * joint(b, at) - joint(b + 1e-3, at) - joint(b - 1e-3, at)) * 1e6
            total += joint(b, at) - np.log(bend * sd**2) / 2
        return total

    best = np.array(
        [*column(model, "estimate"), model["random_effects"][0]["sd"], model.get("theta", 1)]
    )
    peak = laplace(*best)
    assert model["log_likelihood"] == pytest.approx(peak, abs=1e-4)
    assert max(laplace(*best * [1, 1, 1.02, 1.02]), laplace(*best * [1.02, 1, 0.98, 0.98])) < peak


def split_plot(rng, sd=1.0):
    plot = np.repeat(np.arange(10), 4)
    data = {"plot": plot, "whole": plot % 2, "sub": np.tile([0, 1, 2, 3], 10)}
    return pd.DataFrame(data | {"y": sd * rng.normal(size=10)[plot] + rng.normal(size=40)})


def test_a_balanced_design_has_the_df_of_its_anova(tmp_path):
    data = split_plot(np.random.default_rng(1), 2)
    model = models_of(one(tmp_path, "y ~ whole + sub + (1 | plot)", data))["m"]
    assert column(model, "df")[1:] == pytest.approx([8, 29], rel=1e-3)
    means = data.groupby("plot").mean()
    exact = stats.ttest_ind(*(means["y"][means["whole"] == side] for side in (0, 1))).pvalue
    assert column(model, "p")[1] == pytest.approx(exact, rel=1e-3)
    assert model["anova_type2"][0]["p"] == pytest.approx(exact, rel=1e-3)
    residual = model["random_effects"][-1]
    ends = residual["sd"] * np.sqrt(29 / stats.chi2.ppf([0.975, 0.025], 29))
    assert [residual["ci_low"], residual["ci_high"]] == pytest.approx(ends, rel=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_units_origins_and_row_order_change_nothing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    unit, formula = 10.0 ** rng.integers(-4, 7), "y ~ x + (x | g) + (1 | h)"
    moved = ROWS.assign(y=ROWS["y"] * unit, x=2000 + ROWS["x"] * 10.0 ** rng.integers(0, 4))
    before, after = (
        models_of(one(tmp_path, formula, data))["m"]
        for data in (ROWS, moved.sample(frac=1, random_state=seed))
    )
    assert after["aic"] - 2 * len(ROWS) * np.log(unit) == pytest.approx(before["aic"], abs=1e-5)
    assert column(after, "p")[1] == pytest.approx(column(before, "p")[1], rel=1e-2)


def test_a_group_drawn_twice_is_two_groups(tmp_path):
    formula = "y ~ x + (1 | g) + (1 | h)"
    result, twice = one(tmp_path, formula), ROWS["g"].isin(["g2", "g7", "g9"])
    drawn = SharedQR(replace(result.qr.sample, counts=1.0 + twice.to_numpy()))
    copies = ROWS[twice].assign(g=ROWS["g"] + " again")
    written_out = one(tmp_path, formula, pd.concat([ROWS, copies])).chosen.fit
    resampled = fit(result.chosen.fit.model, drawn)
    assert resampled.likelihood.value == pytest.approx(written_out.likelihood.value)


def test_a_singular_fit_is_ranked_and_explained(tmp_path):
    data = split_plot(np.random.default_rng(2))
    data["y"] -= 0.9 * data.groupby("plot")["y"].transform("mean")
    result = result_of(tmp_path, data, models={"plain": "y ~ sub", "m": "y ~ sub + (1 | plot)"})
    models = models_of(result)
    assert models["m"]["aic"] == pytest.approx(models["plain"]["aic"] + 2)
    assert models["m"]["random_effects"][0]["sd"] == 0
    assert "singular" in [own.kind for own in result.models[1].fit.warnings()]


def test_a_test_of_a_variance_allows_for_its_boundary(tmp_path):
    models = {"a": "y ~ x", "b": "y ~ x + (1 | h)", "c": "y ~ x + f + (1 | h)", "d": "y ~ (1 | g)"}
    pairs = [["b", "a"], ["b", "c"], ["c", "d"]]
    found = as_data(result_of(tmp_path, DATA, models=models, nested_tests=pairs))["nested_tests"]
    variance, slope, neither = found
    assert variance["p"] == pytest.approx(stats.chi2.sf(variance["statistic"], 1) / 2)
    assert slope["p"] == pytest.approx(stats.chi2.sf(slope["statistic"], 1))
    assert "neither is a special case" in neither["reason"]


@pytest.mark.parametrize("kind", ["ladder", "polynomial", "stepwise", "subsets"])
def test_generated_candidates_keep_the_random_part(tmp_path, kind):
    result = one(tmp_path, {kind: "y ~ x + f + (1 | g)"}, responses=["identity", "log"])
    models = models_of(result).values()
    assert all(m["formula"].endswith("(1 | g)") and m["method"] == "mixed" for m in models)
    best = result.best.standing.candidate
    assert "x" in best.right
    assert models_of(one(tmp_path, best.text))["m"]["aic"] == pytest.approx(
        result.best.standing.values["aic"]
    )


def test_the_dot_leaves_out_the_grouping_and_folds_follow_the_outermost(tmp_path):
    result = one(tmp_path, "y ~ . + (1 | g/f)", ROWS[["y", "x", "g", "f"]])
    assert result.chosen.standing.candidate.formula.labels == ["x"]
    assert result.study.spec.folds.group == "g"


def test_a_new_group_gets_the_typical_prediction_and_a_wider_interval(tmp_path):
    rows = [{"x": 0, "g": "g3"}, {"x": 0, "g": "unseen"}, {"x": 0}]
    model = models_of(one(tmp_path, "y ~ x + (1 | g)", predict=rows))["m"]
    known, new, none = model["predictions"]
    assert new["fit"] == none["fit"] == pytest.approx(column(model, "estimate")[0])
    assert known["fit"] != pytest.approx(new["fit"])
    assert new["pi_high"] - new["pi_low"] > 1.1 * (known["pi_high"] - known["pi_low"])


def test_findings_allow_for_a_slope_that_varies_without_a_random_term(tmp_path):
    rng, g = np.random.default_rng(3), np.repeat(np.arange(30), 12)
    x = rng.normal(size=360)
    data = {"g": g, "x": x, "y": rng.normal(size=30)[g] * (1 + x) + rng.normal(size=360)}
    missed, whole = (
        as_data(one(tmp_path, f"y ~ x + ({effects} | g)", data))["findings_errors"]
        for effects in ("1", "x")
    )
    assert (missed["reason"], whole["reason"]) == ("random_terms", None)
    assert column(missed, "se")[1] == pytest.approx(column(whole, "se")[1], rel=0.25)


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("y ~ (1 | x)", {}, "x is a measurement"),
        ("y ~ x + (1 | g)", {"filter": "g == 'g2'"}, "only one group"),
        ("y ~ (1 | row)", {}, "of its own"),
        ("y ~ (x + w | pair)", {}, "too few for the"),
        ("y ~ (1 | g)", {"family": "gamma"}, "not offered for the gamma"),
        ({"formula": "y ~ (1 | g)", "method": "robust"}, {}, "takes no terms with a"),
        ("y ~ (0 | g)", {}, "needs 1 or a predictor"),
        ("y ~ (1 | 1)", {}, "must come a column"),
        ("y ~ (1 | g) | h", {}, "cannot be mixed"),
        ("y ~ (x + I(2 * x) | g)", {}, "adds nothing"),
        ("y ~ (1 | g) + (x | g)", {}, "overlap"),
        ("y ~ (1 | h) + (1 | I(2 * h))", {}, "in the same way"),
        ("pair ~ (1 | I(pair))", {}, "response|fit every row|converge"),
    ],
)
def test_a_random_term_that_cannot_be_fitted_names_its_cause(tmp_path, formula, keys, message):
    data = ROWS.assign(row=np.arange(len(ROWS))[::-1], pair=np.arange(len(ROWS)) // 2)
    with pytest.raises((InputError, RegpipeError), match=message):
        one(tmp_path, formula, data, **keys)


def test_a_level_of_zeros_does_not_cost_a_mixed_model_its_rank(tmp_path):
    data = ROWS.assign(count=ROWS["count"] * (ROWS["f"] == "a"))
    result = one(tmp_path, {"stepwise": "count ~ x + f + (1 | g)"}, data, family="poisson")
    model = models_of(result)["m"]
    rest = one(tmp_path, "count ~ x + (1 | g)", data[data["f"] == "a"], family="poisson").chosen
    assert model["log_likelihood"] == pytest.approx(rest.fit.likelihood.value, abs=1e-4)
    assert column(model, "se")[1] == pytest.approx(rest.coefficients[1].se, rel=0.05)
    assert "separation" in [own.kind for own in result.chosen.fit.warnings()]


def test_a_clearly_needed_random_term_rules_out_the_model_without_it(tmp_path):
    models = {"pooled": "y ~ x", "groups": "y ~ x + (1 | g)"}
    assert result_of(tmp_path, DATA, models=models).stability.confidence_set == ("groups",)


def crossed(seed, slope_sd=0.0):
    rng, (a, b) = np.random.default_rng(seed), np.indices((30, 20)).reshape(2, -1)
    x, slopes = rng.normal(size=600), 0.2 + slope_sd * rng.normal(size=30)[a]
    y = slopes * x + rng.normal(size=30)[a] + rng.normal(size=20)[b] + rng.normal(size=600)
    return {"a": a, "b": b, "x": x, "y": y}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slope_sd", [0, 0.6])
def test_findings_of_a_crossed_design_are_as_wide_as_they_need_to_be(tmp_path, seed, slope_sd):
    found = as_data(one(tmp_path, "y ~ x + (1 | a) + (1 | b)", crossed(seed, slope_sd)))
    true = np.sqrt((1 + 2 * slope_sd**2) / 600 + slope_sd**2 / 30)
    assert column(found["findings_errors"], "se")[1] == pytest.approx(true, rel=0.3)


def test_the_units_of_the_weights_do_not_change_r2(tmp_path):
    one_, other = (
        models_of(one(tmp_path, "y ~ x + (1 | g)", weights=w))["m"] for w in ("w", "100 * w")
    )
    assert [other[k] for k in ("icc", "r2_marginal")] == pytest.approx(
        [one_[k] for k in ("icc", "r2_marginal")], rel=1e-4
    )
