import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.formula import read
from regpipe.models import CLASSICAL, SharedQR, fit_all
from regpipe.models.pooling import pool, pooled_covariance
from regpipe.report.export.r.script import r_files
from regpipe.report.export.results_json import as_data
from regpipe.runs.store.stored_model import from_data, to_data
from tests.helpers import models_of, result_of

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())
FEW = {"multiple": 4}


def survey(n=300, seed=0, curve=0.0):
    """Gaps in x, f and flag are likelier where y is high."""
    rng = np.random.default_rng(seed)
    z, g = rng.normal(size=n), np.arange(n) % 20
    x, f, flag = 0.5 * z + rng.normal(size=n), rng.choice([*"abc"], n), rng.random(n) < 0.4
    y = x + (f == "b") + curve * (x * x + x * z) + rng.normal(size=n)
    data = pd.DataFrame({"y": y, "x": x, "z": z, "f": f, "flag": flag.astype(int), "g": g})
    for name in ("x", "f", "flag"):
        data[name] = data[name].mask(rng.random(n) < np.where(y > np.median(y), 0.55, 0.05))
    return data.assign(
        yes=(y > 0.3).astype(int), count=rng.poisson(np.exp(y / 3)), size=np.exp(y / 3)
    )


def estimates(rows):
    return {row.term: row.estimate for row in rows}


def completed(result, name):
    return np.array([s.evaluate(read(name)).values for s in result.plan.imputations.samples])


@pytest.mark.parametrize(("family", "left"), [("gaussian", "bwt"), ("binomial", "low")])
def test_pooling_is_that_of_mice(tmp_path, family, left):
    data, models = pd.read_csv(HERE / "completed.csv"), {"m": f"{left} ~ age + lwt + smoke"}
    result = result_of(tmp_path, data, models=models, family=family)
    samples = [result.qr.sample.where((data[".imp"] == k).to_numpy()) for k in (1, 2, 3)]
    fit = pool([fit_all([result.chosen.fit.model], SharedQR(sample))[0] for sample in samples])
    covariance, unit, expected = (
        pooled_covariance(fit, CLASSICAL, samples),
        np.eye(4),
        ANSWERS[family],
    )
    assert fit.estimates == pytest.approx(expected["estimate"], rel=1e-5)
    assert covariance.se(unit) == pytest.approx(expected["se"], rel=1e-4)
    assert covariance.degrees(unit) == pytest.approx(expected["df"], rel=1e-3)
    assert covariance.information_lost(unit) == pytest.approx(expected["fmi"], rel=1e-3)
    if family == "gaussian":
        assert [covariance.wald(unit[2:], fit.estimates[2:])[0] / 2] == pytest.approx(ANSWERS["d1"])


def test_it_removes_the_bias_of_complete_cases(tmp_path):
    data, models = survey(6000), {"m": "y ~ x + z + f + flag"}
    result = result_of(tmp_path, data, models=models, impute=FEW)
    truth = {"(Intercept)": 0, "x": 1, "z": 0, "fb": 1, "fc": 0, "flag": 0}
    assert estimates(result.chosen.coefficients) == pytest.approx(truth, abs=0.09)
    plain = estimates(result_of(tmp_path, data, models=models).chosen.coefficients)
    assert estimates(result.complete_cases) == pytest.approx(plain)
    assert plain["(Intercept)"] < -0.3


def test_curves_and_interactions_are_not_flattened(tmp_path):
    models = {"m": "y ~ x * z + I(x^2) + f"}
    result = result_of(tmp_path, survey(3000, curve=0.5), models=models, impute=FEW)
    found = estimates(result.chosen.coefficients)
    assert (found["I(x^2)"], found["x:z"]) == pytest.approx((0.5, 0.5), abs=0.05)


def test_draws_are_observed_values_and_the_response_is_never_drawn(tmp_path):
    data = survey()
    data.loc[:9, "y"] = np.nan
    result = result_of(tmp_path, data, models={"m": "y ~ x + f + flag"}, impute=FEW)
    assert result.chosen.fit.n == 290
    for name in ("x", "flag"):
        given, sets = result.dataset.table.columns[name].values[10:], completed(result, name)
        assert np.isin(sets, given).all()
        assert (sets == given)[:, ~np.isnan(given)].all()
        assert (sets[0] != sets[1]).any()


def test_a_column_of_whole_groups_gets_one_value_in_each(tmp_path):
    data = survey()
    data["w"] = np.sin(data.g).mask((data.g < 3) | (data.index % 7 == 0))
    result = result_of(tmp_path, data, models={"m": "y ~ z + w"}, group="g", impute=FEW)
    by_group = completed(result, "w").reshape(4, 15, 20)
    assert (by_group == by_group[:, :1]).all()
    assert by_group[0, 0, 3:] == pytest.approx(np.sin(np.arange(3, 20)))


def test_only_the_seed_changes_the_draws(tmp_path):
    models = {"a": "y ~ x * z", "b": "log(y + 9) ~ f + x", "c": "y ~ flag"}

    def drawn(models, data=None, **keys):
        data = survey() if data is None else data
        return completed(result_of(tmp_path, data, models=models, impute=FEW, **keys), "x")

    first = drawn(models)
    assert (drawn(dict(reversed(models.items()))) == first).all()
    assert drawn(models, survey().eval("z = 1000 * z")) == pytest.approx(first)
    assert (drawn(models, seed=2) != first).any()


def test_criteria_are_means_and_everything_rests_on_the_pooled_fit(tmp_path):
    keys = {"models": {"m": "y ~ x + z", "n": "y ~ z"}, "predict": [{"x": "0", "z": "0"}]}
    result = result_of(tmp_path, survey(), impute=FEW, standard_errors="classical", **keys)
    data, fit, rows = as_data(result), result.chosen.fit, result.chosen.coefficients
    model = models_of(result)["m"]
    between = np.cov([one.estimates for one in fit.completions], rowvar=False)
    root = fit.completions[0].classical().root(np.eye(3))
    added = np.trace(np.linalg.solve(root.T @ root, between))
    mean = np.mean([one.as_r_prints("aic") for one in fit.completions])
    assert model["aic"] == pytest.approx(mean + 3 * added)
    assert rows[1].se > fit.completions[0].classical().se(np.eye(3))[1]
    [finding] = [one for one in data["findings"] if one["predictor"] == "x"]
    assert (finding["ci_low"], finding["p"]) == pytest.approx((rows[1].ci_low, rows[1].p))
    assert model["predictions"][0]["ci_low_as_fitted"] == pytest.approx(rows[0].ci_low)
    assert model["anova_type2"][0]["p"] == pytest.approx(rows[1].p)
    assert model["f_p"] is None
    stored = from_data(json.loads(json.dumps(to_data(result.chosen, None))))
    assert stored.covariance.se(np.eye(3)) == pytest.approx([row.se for row in rows])
    assert stored.fit.estimates == pytest.approx(fit.estimates)


KINDS = {
    "logistic": {"formula": "yes ~ z + x * flag", "family": "binomial"},
    "counts": {"formula": "count ~ poly(x, 2) + z", "family": "negative_binomial"},
    "gamma": {"formula": "size ~ x * f", "family": "gamma", "link": "log"},
    "robust": {"formula": "y ~ x + f", "method": "robust"},
    "quantile": {"formula": "y ~ x + f", "method": "quantile"},
    "mixed": "y ~ x + f + (1 | g)",
    "absorbed": "y ~ x + f | g",
    "stepwise": {"stepwise": "y ~ x + z + f + flag"},
    "subsets": {"subsets": "y ~ x + z + f + flag"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_pooled(tmp_path, kind):
    # The checks would take the other responses for groupings.
    data = survey().drop(columns=[n for n in ("yes", "count", "size") if n not in str(KINDS[kind])])
    result = result_of(tmp_path, data, models={"m": KINDS[kind]}, impute=FEW)
    fit, data = result.chosen.fit, as_data(result)
    each = np.array([one.estimates for one in fit.completions])
    within = [
        one.covariance(CLASSICAL, s).se(np.eye(fit.rank)) ** 2
        for one, s in zip(fit.completions, result.plan.imputations.samples, strict=True)
    ]
    assert fit.estimates == pytest.approx(each.mean(axis=0))
    assert result.chosen.covariance.se(np.eye(fit.rank)) ** 2 == pytest.approx(
        np.mean(within, axis=0) + 1.25 * each.var(axis=0, ddof=1)
    )
    assert any(one["clear"] for one in data["findings"] if one["predictor"] == "x")
    assert all(0 < share < 1 for share in data["imputation"]["information_lost"].values())


def test_gaps_made_by_derive_are_imputed_and_is_na_keeps_its_meaning(tmp_path):
    data = survey()
    keys = {"derive": {"w": "ifelse(z > 1.5, NA, z)"}, "models": {"m": "y ~ w + x + is.na(x)"}}
    result = result_of(tmp_path, data, impute=FEW, **keys)
    assert result.chosen.fit.n == 300
    last = result.plan.imputations.samples[-1].whole.matrix(result.chosen.fit.columns)
    assert np.isfinite(last).all()
    assert (last[:, -1] == data.x.isna()).all()


def test_test_rows_have_no_part_in_the_imputation(tmp_path):
    data, keys = survey(), {"models": {"m": "y ~ x + f"}, "impute": FEW}
    held = result_of(tmp_path, data, test="g >= 15", **keys)
    alone = result_of(tmp_path, data[data.g < 15], **keys)
    assert held.chosen.fit.estimates == pytest.approx(alone.chosen.fit.estimates)
    assert held.chosen.test["rows"] == len(data[data.g >= 15].dropna(subset=["x", "f"]))


def test_box_cox_has_one_power_in_every_data_set(tmp_path):
    keys = {"models": {"m": "size ~ x + z"}, "responses": ["boxcox"], "impute": FEW}
    fit = result_of(tmp_path, survey(), **keys).chosen.fit
    assert len({one.model.response.expression for one in fit.completions}) == 1


@pytest.mark.r
def test_the_r_script_says_that_it_fits_the_complete_cases(tmp_path):
    result = result_of(tmp_path, survey(), models={"m": "y ~ x + f"}, impute=FEW, center="x")
    for name, content in r_files(result).items():
        (tmp_path / name).write_bytes(content)
    code = 'source("reproduce.R"); cat("\\n", format(coef(fits$m), digits = 12))'
    done = subprocess.run(
        ["Rscript", "-e", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "does NOT repeat the multiple imputation" in done.stdout
    found = [*map(float, done.stdout.splitlines()[-1].split())]
    assert found == pytest.approx([*estimates(result.complete_cases).values()])


def test_prediction_limits_rest_on_the_pooled_fit_when_stored_or_not(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.normal(size=300)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(3 + x / 2))) * (rng.logistic(size=300) < 1 + x)
    data = pd.DataFrame({"x": x, "y": y}).assign(x=lambda d: d.x.mask(d.index % 3 == 0))
    models = {"m": {"formula": "y ~ x", "zero_inflation": "~ x"}}
    result = regpipe.compare(data, models, family="poisson", impute={"multiple": 5})
    result.chosen.save(tmp_path / "model.json")
    stored = regpipe.load_model(tmp_path / "model.json")
    pd.testing.assert_frame_equal(result.predict(data), stored.predict(data))
