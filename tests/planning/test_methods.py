"""The `method` key, where it meets the rest of a study."""

import numpy as np
import pytest
import yaml

import regpipe
from tests.helpers import models_of, result_of


def test_rs_name_for_robust_regression_leads_to_ours():
    with pytest.raises(regpipe.InputError, match="Did you mean 'robust'"):
        regpipe.define({"m": {"formula": "y ~ x", "method": "rlm"}})


def test_a_nested_test_across_methods_names_the_cause(tmp_path):
    models = {"a": "dist ~ 1", "b": {"formula": "dist ~ speed", "method": "glm"}}
    result = result_of(tmp_path, "cars", models=models, nested_tests=[["a", "b"]])
    assert "different methods" in result.nested_tests[0].reason


def test_a_suggested_model_keeps_both_the_family_and_the_method(tmp_path):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, 300)
    model = {"formula": "y ~ x", "family": "poisson", "method": "glm"}
    result = result_of(tmp_path, {"x": x, "y": rng.poisson(np.exp(x * x))}, models={"m": model})
    (suggested,) = yaml.safe_load(result.assumptions[0].remedy.split("`")[1]).values()
    assert (suggested["family"], suggested["method"]) == ("poisson", "glm")


def test_a_robust_fit_that_converges_slowly_is_found(tmp_path):
    rng = np.random.default_rng(1043)
    x = rng.lognormal(0, 1.5, 15)
    data = {"x": x, "y": x + rng.standard_cauchy(15)}
    models = {"m": {"formula": "y ~ x + I(x^2)", "method": "robust"}}
    fitted = models_of(result_of(tmp_path, data, models=models, criteria=["loocv"]))["m"]
    assert fitted["sigma"] == pytest.approx(1.73742051)  # MASS::rlm() takes 235 steps.
