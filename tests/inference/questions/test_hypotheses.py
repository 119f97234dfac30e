"""How equations are read, and what is said where one cannot be tested."""

import pytest

from regpipe.errors import InputError
from regpipe.formula.equations import equations
from regpipe.report.export.results_json import as_data
from tests.helpers import result_of

NAMES = [
    "(Intercept)", "x", "x2", "x:x2", "poly(z, 2)1", "factor(k)6", "townNew York", "`body mass`",
    "I(z >= 3)TRUE", "age18-25",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("x", [{"x": 1}]),
        ("x == -3", [{"x": 1, "": 3}]),
        ("(x + x2) / 2 = 2 * (Intercept) - x", [{"x": 1.5, "x2": 0.5, "(Intercept)": -2}]),
        ("x = x2 = 0", [{"x": 1, "x2": -1}, {"x2": 1}]),
        ("x:x2 - poly(z,2)1*3 = 0", [{"x:x2": 1, "poly(z, 2)1": -3}]),
        ("`factor(k)6` = townNew York", [{"factor(k)6": 1, "townNew York": -1}]),
        ("`body mass` = I(z >= 3)TRUE-age18-25", [dict(zip(NAMES[-3:], [1, -1, 1], strict=True))]),
        (" + ".join(["x"] * 2000), [{"x": 2000}]),
    ],
    ids=range(8),
)
def test_reading(text, forms):
    assert equations(text, NAMES) == forms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x3 = 0", r"no coefficient 'x3'. The coefficients are \(Intercept\), x, x2"),
        ("log(x) = 0", r"no coefficient 'log\(x\)'"),
        ("factor(k)7 = 0", r"'factor\(k\)7' is not a sum .* factor\(k\)6"),
        ("x * x2 = 1", "not linear"),
        ("x / 0 = 1", "not linear"),
        ("x >= 0", "two-sided"),
        ("x - x = 1", "says nothing"),
        ("x = 1e999", "not finite"),
        ("x =", "not a sum"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        equations(text, NAMES)


def answers_to(folder, hypotheses, models=None, **keys):
    models = models or {"m": "mpg ~ wt + hp"}
    result = result_of(folder, "mtcars", models=models, hypotheses=hypotheses, **keys)
    return as_data(result)["hypotheses"], as_data(result)


def test_faults_have_their_lines(tmp_path):
    with pytest.raises(InputError) as caught:
        answers_to(tmp_path, {"a": ["wt = 0", "wgt = 0"], "b": ["wt = 0", "wt = 1"]})
    lines = (tmp_path / "study.yaml").read_text().splitlines()
    wrong, contradictory = caught.value.faults
    assert "wgt" in lines[int(wrong.split(":")[1]) - 1]
    assert "contradict" in contradictory


def test_repeats_and_units_do_not_matter(tmp_path):
    same = {"a": "wt = hp = 0", "b": ["1e-6 * hp", "1e6 * wt", "wt + hp"]}
    (a, b), data = answers_to(tmp_path, same, standard_errors="classical")
    assert a["df"] == b["df"] == 2
    assert a["f"] == pytest.approx(b["f"]) == data["models"][0]["f"]


def test_auto_uses_the_errors_of_the_findings(tmp_path):
    (found,), data = answers_to(tmp_path, {"a": "wt"}, group="carb")
    held = data["findings_errors"]
    assert held["reason"] == "dependence"
    assert found["p"] == pytest.approx(held["coefficients"][1]["p"])


def test_a_coefficient_that_the_chosen_model_lacks(tmp_path):
    models = {"m": "mpg ~ wt + hp", "more": "mpg ~ wt + hp + disp"}
    (found,), _ = answers_to(tmp_path, {"a": "disp"}, models, choose="m")
    assert found["rejected"] is None
    assert "no estimate of disp" in found["reason"]
    (full,), _ = answers_to(tmp_path, {"a": "disp"}, {"m": models["more"]})
    for rivals in (models, {"m": {"stepwise": models["more"]}}):
        (found,), _ = answers_to(tmp_path, {"a": "disp"}, rivals)
        assert (found["p"], found["p_after_selection"]) == (None, pytest.approx(full["p"]))


def test_putting_predictors_back_leaves_a_coefficient_its_meaning(tmp_path):
    models = {"line": "mpg ~ drat", "curve": "mpg ~ drat + I(drat^2)"}
    (found,), data = answers_to(tmp_path, {"a": "drat"}, models)
    assert (data["chosen"], found["p_after_selection"], found["rejected"]) == ("line", None, True)
