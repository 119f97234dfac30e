import numpy as np
import pytest

from benchmarks.calibration import shapes
from tests.helpers import example
from tests.inference.assumptions.test_verdicts import judge, lines, rng  # noqa: F401

# ruff: noqa: F811


def first(check):
    pattern = check.measures["patterns"][0]
    return pattern["kind"], pattern["column"], pattern["other"]


@pytest.mark.parametrize("width", [2, 15])
def test_an_interaction_is_named_and_its_remedy_removes_it(judge, rng, width):
    data = {f"x{j}": rng.normal(size=300) for j in range(width)} | {
        "g": rng.choice(["a", "b"], 300)
    }
    data["y"] = (
        data["x0"] + np.where(data["g"] == "a", 0.5, -0.5) * data["x1"] + rng.normal(size=300)
    )
    check = judge(data, "y ~ .")["linearity"]
    assert (check.level, first(check)) == ("problem", ("interaction", "x1", "g"))
    assert "x1:g" in check.remedy
    assert judge(data, "y ~ . + x1:g")["linearity"].level == "fine"


def test_a_curve_comes_before_a_stronger_column_left_out(judge, rng):
    x, g = rng.normal(size=300), rng.choice(["a", "b"], 300)
    data = {"x": x, "g": g, "y": 0.5 * x * x + 3 * (g == "a") + rng.normal(0, 0.5, 300)}
    check = judge(data)["linearity"]
    assert first(check) == ("curve", "x", None)
    assert "Separately" in check.reason
    assert lines(check) == [{"curved": "y ~ ns(x, 3)"}]


@pytest.mark.parametrize(
    ("draw", "formula"),
    [(shapes.clustered(12, 25), "y ~ v0 + v1"), (shapes.serial(150), "y ~ day")],
)
def test_dependent_rows_do_not_pass_for_a_curve(judge, rng, draw, formula):
    tables = (draw(rng).drop(columns="v0" if "day" in formula else []) for _ in range(15))
    assert sum(judge(table, formula)["linearity"].level != "fine" for table in tables) <= 1


def test_outliers_in_counts_do_not_depend_on_the_seed(judge, rng):
    x = rng.normal(size=100)
    data = {"x": x, "y": np.append(rng.poisson(np.exp(x[:99] - 1)), 7)}
    assert len({judge(data, family="poisson", seed=s)["outliers"].reason for s in range(4)}) == 1


def test_rounding_error_is_no_pattern(judge):
    x = np.arange(12)
    check = judge({"x": x, "y": 2**x}, family="poisson")["linearity"]
    assert (check.level, check.measures["patterns"]) == ("fine", [])


def test_a_row_with_most_of_the_leave_one_out_error_is_influential():
    check = next(c for c in example("sulphur").assumptions if c.name == "influence")
    assert (check.level, check.measures["rows"]) == ("look", [])
    assert check.measures["largest_error"]["share"] == pytest.approx(0.88, abs=0.005)


@pytest.fixture
def bent(rng):
    x = rng.uniform(0, 3, 150)
    return {"x": x, "y": x * x - 3 + rng.normal(0, 0.5, 150)}


def test_a_model_that_the_study_has_is_not_offered(judge, bent):
    models = {"line": "y ~ x", "bend": "y ~ ns(x, 3)"}
    check = judge(bent, models=models, choose="line")["linearity"]
    assert (check.level, lines(check)) == ("problem", [])


def test_a_model_that_a_search_refused_is_not_offered(judge, rng):
    x, z, noise = rng.normal(size=(3, 150))
    search = {"best": {"subsets": "y ~ x + z", "max_terms": 1}}
    check = judge({"x": x, "z": z, "y": 2 * x + z + noise}, models=search)["linearity"]
    assert (check.level, lines(check)) == ("look", [])


def test_a_scale_is_offered_only_if_it_helps(judge, rng):
    x, noise = rng.normal(size=(2, 150))
    skewed = {"x": x, "y": np.exp(x / 2 + noise / 2)}
    (line,) = lines(judge(skewed)["normality"])
    assert line == {"responses": ["identity", "log"]}
    assert judge(skewed, **line)["normality"].level == "fine"
    heavy = judge({"x": x, "y": 100 + x + rng.laplace(size=150) * np.abs(noise)})["normality"]
    assert (heavy.level != "fine", lines(heavy)) == (True, [])


def test_a_wider_family_is_offered_only_if_the_study_lacks_it(judge, rng):
    x = rng.normal(size=200)
    data = {"x": x, "y": rng.poisson(5 * np.exp(x / 3) * rng.exponential(size=200))}
    (entry,) = lines(judge(data, family="poisson")["overdispersion"])
    both = {"models": {"m": "y ~ x", **entry}, "family": "poisson"}
    assert judge(data, **both)["overdispersion"].level == "fine"
    assert "negative_binomial" not in judge(data, **both, choose="m")["overdispersion"].remedy


def test_a_response_of_zeros_and_ones_is_pointed_to_binomial(judge, rng):
    x = rng.normal(size=200)
    checks = judge({"x": x, "y": (x + rng.logistic(size=200) > 1.5) * 1})
    assert lines(checks["normality"]) == [{"family": "binomial"}]
    assert not any("log1p" in check.remedy for check in checks.values())


def test_a_setting_in_force_is_not_offered(judge, rng):
    data = {name: rng.normal(size=30) for name in "abcdefghijy"}
    for by, offered in (("aic", [{"by": "bic"}]), ("bic", [])):
        search = {"s": {"stepwise": "y ~ .", "by": by, "direction": "forward"}}
        assert lines(judge(data, models=search)["sample_size"]) == offered
