"""What every kind of model must do, and that a kind needs to do no more."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError
from regpipe.frozen import frozen
from regpipe.models import JointFit, Penalised, capabilities, fitting
from regpipe.models.base import Estimator, Fit, Prediction
from regpipe.models.qr import SharedQR
from regpipe.report.files import render
from regpipe.runs.store import stored_model
from regpipe.study.method_keys import BY_FORMULA, METHODS
from tests.helpers import models_of, result_of


class Stub(Estimator):
    """Predicts the mean, and has no optional capability, no likelihood and no template."""

    name, has_likelihood = "stub", False

    def label(self, family):
        return "a stand-in estimator"

    def cost(self, model, rows):
        return 100.0

    def fit(self, model, qr):
        block = qr.sample.whole
        y = block.values(model.response.expression)
        return StubFit(model=model, n=qr.sample.n, level=np.average(y, weights=block.weights))


@frozen(eq=False, kw_only=True)
class StubFit(Fit):
    level: float

    rank = 1

    def parameters(self):
        return [("level", self.level)]

    def predict(self, scope):
        return Prediction(np.full(scope.rows, self.level), np.full(scope.rows, self.level))

    def residuals(self, block, seed):
        errors = block.values(self.model.response.expression) - self.level
        return np.full(block.rows, self.level), errors / errors.std()


SHAPES = {
    "plain": ("y ~ x + g", {}),
    "intercept only": ("y ~ 1", {}),
    "no intercept": ("y ~ 0 + x", {}),
    "aliased": ("y ~ x + I(2 * x) + g", {}),
    "weighted": ("y ~ x + g", {"weights": "w"}),
    "offset": ("y ~ g + offset(x)", {}),
    "robust errors": ("y ~ x + g", {"standard_errors": "hc3"}),
}
BARS = {"mixed": " + (1 | site)", "absorbed": " | site"}
# The kinds for which the response is a count, and the keys that select them.
COUNTED = {
    "ordinal": {"family": "ordinal"},
    "zero_inflated": {"family": "poisson", "zero_inflation": "~ 1"},
}
NEW = [{"x": 0.5, "g": "a", "site": 3}, {"x": 0.5, "g": "unseen", "site": 3}]


@pytest.fixture(params=[*METHODS, *BY_FORMULA, "stub"])
def method(request, monkeypatch):
    if request.param != "stub":
        return request.param
    # The schema is built once, so the stub borrows a registered name.
    monkeypatch.setitem(METHODS, "glm", "stub")
    monkeypatch.setitem(sys.modules, "stub", SimpleNamespace(ESTIMATOR=Stub()))
    return "glm"


def data():
    rng = np.random.default_rng(5)
    x, g = rng.uniform(0, 1, 60), rng.choice(list("abc"), 60)
    y = 5 + 3 * x + (g == "b") + rng.standard_t(4, 60) / 2
    w, site = rng.uniform(0.5, 2, 60), np.arange(60) % 10
    n = rng.poisson(np.exp(1 + x)) * (rng.random(60) < 0.7)
    return pd.DataFrame({"x": x, "g": g, "w": w, "site": site, "y": y + np.sin(site), "n": n})


def entry(method, formula, key="formula"):
    if method in COUNTED:
        return {key: formula.replace("y ~", "n ~"), **COUNTED[method]}
    return (
        {key: formula + BARS[method]} if method in BY_FORMULA else {key: formula, "method": method}
    )


def fitted(folder, method, shape, **keys):
    formula, own = SHAPES[shape]
    if (method, shape) == ("ordinal", "no intercept"):
        pytest.skip("thresholds need the intercept")
    models = {"m": entry(method, formula)}
    return result_of(folder, data(), models=models, **own, **keys)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fit_agrees_with_itself(tmp_path, method, shape):
    result = fitted(tmp_path, method, shape, predict=NEW)
    fit, sample, row = result.chosen.fit, result.dataset.sample, models_of(result)["m"]
    assert {"aic", "bic", "k", "r2", "sigma", "deviance", "anova", "diagnostics"} <= row.keys()
    assert {tuple(key for key in c if key != "df") for c in row["coefficients"]} <= {
        ("term", "estimate", "se", "t", "p", "ci_low", "ci_high")
    }
    assert len(row["coefficients"]) == len(fit.parameters()) - fit.model.hides_intercept
    assert (row["aic"] is not None) == fit.model.estimator.has_likelihood
    further = len(fit.further_rows().names) if isinstance(fit, JointFit) else 0
    assert fit.rank + further == np.isfinite([estimate for _, estimate in fit.parameters()]).sum()
    assert fit.predict(sample.whole).centre == pytest.approx(fit.residuals(sample.whole, 1)[0])
    seen, unseen = row["predictions"]
    assert seen["fit"] is not None
    assert (unseen["fit"] is None) == ("g" in SHAPES[shape][0].split())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_resample_is_the_same_as_repeated_rows(tmp_path, method, shape):
    result = fitted(tmp_path, method, shape)
    sample, counts = result.dataset.sample, np.random.default_rng(1).integers(1, 4, 60)
    drawn = sample.take(np.arange(60), counts.astype(float))
    repeated = sample.take(np.repeat(np.arange(60), counts))
    model = result.chosen.fit.model
    if isinstance(result.chosen.fit, Penalised):  # Folds would part the copies of a row.
        model = replace(model, estimator=model.estimator.with_options({"lambda_": 0.05}))
    one, other = (fitting.fit(model, SharedQR(s)) for s in (drawn, repeated))
    assert one.n == other.n
    assert one.predict(sample.whole).mean == pytest.approx(other.predict(sample.whole).mean)
    assert one.statistics() == pytest.approx(other.statistics())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_stored_fit_predicts_the_same(tmp_path, method, shape):
    result = fitted(tmp_path, method, shape)
    fit, block = result.chosen.fit, result.dataset.sample.whole
    if not isinstance(fit, capabilities.Storable):
        assert regpipe.Result(result).write(tmp_path / "out", ["json"]).exit_code == 0
        return
    stored = stored_model.from_data(
        json.loads(json.dumps(stored_model.to_data(result.chosen, None)))
    )
    assert stored.fit.model.estimator == fit.model.estimator
    assert stored.fit.estimates == pytest.approx(fit.estimates)
    if not fit.scoring_state():
        assert stored.fit.predict(block).mean == pytest.approx(fit.predict(block).mean)
    if (own := result.chosen.covariance) is None:
        assert stored.covariance is None
    else:
        unit = np.eye(len(own.inverse_factor))
        assert stored.covariance.se(unit) == pytest.approx(own.se(unit))


@pytest.mark.parametrize("shape", ["plain", "intercept only", "weighted"])
def test_the_whole_report_renders_and_names_no_other_method(tmp_path, method, shape):
    result = fitted(tmp_path, method, shape, predict=NEW)
    files, failure = render(result, ["html", "r", "csv"])
    page, model = files["report.html"].decode(), result.chosen.fit.model
    assert failure is None
    assert model.label in page
    signs = {"least_squares": "lm() on", "glm": "glm()", "robust": "rlm"}
    assert not [name for name in signs if signs[name] in page and name != model.estimator.name]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_saved_model_scores_as_the_fit_does(tmp_path, method, shape):
    model = regpipe.Result(fitted(tmp_path, method, shape)).chosen
    if not isinstance(model._model.fit, capabilities.Storable):
        return
    new = data().head(8).assign(x=[0.2, 0.7, 9, np.nan, *[0.5] * 4], site=[*range(7), 99])
    new.loc[5, "g"] = "unseen"
    model.save(tmp_path / "model.json")
    stored = regpipe.load_model(tmp_path / "model.json")
    pd.testing.assert_frame_equal(stored.predict(new), model.predict(new), rtol=1e-9)


def test_the_api_answers_or_says_what_the_kind_lacks(tmp_path, method):
    model = regpipe.Result(fitted(tmp_path, method, "plain")).chosen
    assert len(model.diagnostics) == 60
    has_effects = model.coefficients["se"].notna().all() or "lambda" in model.statistics
    assert len(model.findings) == (3 if has_effects else 0)
    try:
        assert model.to_statsmodels().bse.tolist() == pytest.approx(
            model.coefficients["se"].tolist()
        )
    except InputError as error:
        assert "cannot be given to statsmodels" in str(error)  # noqa: PT017


def test_a_search_and_its_resamples_keep_the_kind(tmp_path, method):
    models = {"m": entry(method, "y ~ x + g", "stepwise")}
    if method in ("lasso", "ridge", "elastic_net"):
        with pytest.raises(InputError, match="takes no search"):
            result_of(tmp_path, data(), models=models)
        return
    result = result_of(
        tmp_path, data(), models=models, cv={"folds": 3, "repeats": 1}, stability="on"
    )
    assert result.best.fit.model.estimator == fitting.estimator_for(method, result.best.fit.family)


def test_two_kinds_with_one_formula_are_two_models(tmp_path):
    models = {method: {"formula": "y ~ x", "method": method} for method in METHODS}
    result = result_of(tmp_path, data(), models=models)
    assert len({model.standing.candidate.identity for model in result.models}) == len(METHODS)
    assert len(set(map(stored_model.signature, result.models))) == len(METHODS)
