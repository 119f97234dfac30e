import re
import subprocess
import sys

import numpy as np
import pytest
import yaml

from benchmarks.verdicts import FAMILIES, FAULTS, rates, simulate, study
from regpipe.report.export.results_json import as_data
from regpipe.runner import run
from regpipe.table import Column
from tests.helpers import STUDIES, example, result_of


@pytest.fixture
def judge(tmp_path):
    def checks(data, formula="y ~ x", **keys):
        result = result_of(tmp_path, data, **{"models": {"m": formula}, **keys})
        return {check.name: check for check in result.assumptions}

    return checks


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def lines(check):
    """Read the study lines of a remedy as YAML."""
    found = re.findall(r"`` (.+?) ``|`([^`]+)`", check.remedy)
    return [yaml.safe_load(a or b) for a, b in found if ": " in a + b]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "repeats"), [(20, 20), (100, 20), (1000, 4)])
def test_sound_data_rarely_raises_a_verdict(family, n, repeats):
    found = rates(family, n, repeats)
    assert (found.pop("sample_size")[0] == 1) == (n == 20)
    raised, problems = np.mean(list(found.values()), axis=0)
    assert raised <= 0.05
    assert problems <= 0.01


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    family, name = FAULTS[fault]
    assert rates(family, 1000, 3, fault)[name][0] == 1


def test_slight_faults_pass_however_many_rows_prove_them(rng):
    table = simulate("gaussian", 200_000, 1)
    x, noise = table.columns["x"].values, rng.standard_t(30, table.rows)
    noise[1:] += 0.08 * noise[:-1]
    table.columns["y"] = Column(x + 0.04 * x * x + noise * np.exp(0.06 * x))
    result = run(study("gaussian"), table)
    found = result.chosen.detail.diagnostics
    assert max(found.reset_p, found.breusch_pagan_p) < 1e-10
    assert {check.level for check in result.assumptions} == {"fine"}
    assert "a sample of 5,000 rows" in result.assumptions[0].reason


def test_few_rows_are_not_taken_as_a_pass(judge):
    twenty = {c.name: c for c in run(study("gaussian"), simulate("gaussian", 20, 1)).assumptions}
    assert "too few rows" in twenty["normality"].reason
    three = judge({"x": [1, 2, 4], "y": [1, 3, 4]})
    assert three["sample_size"].level == "problem"
    assert {three[name].level for name in ("linearity", "normality", "outliers")} == {"look"}


def test_each_family_gets_only_its_own_checks(judge, rng):
    x = rng.normal(size=60)
    data = {"x": x, "y": rng.integers(2, size=60), "s": rng.binomial(9, 0.4, 60)}
    shared = {"linearity", "independence", "outliers", "influence", "collinearity", "sample_size"}
    assert judge(data).keys() - shared == {"constant_variance", "normality"}
    assert judge(data, family="poisson").keys() - shared == {"overdispersion", "zeros"}
    assert judge(data, family="binomial").keys() - shared == {"calibration"}
    grouped = judge(data, "cbind(s, 9 - s) ~ x", family="binomial")
    assert grouped.keys() - shared == {"calibration", "overdispersion"}
    assert {check.level for check in grouped.values()} == {"fine"}


def test_a_problem_reaches_the_warnings_and_the_json():
    data = as_data(run(study("gaussian"), simulate("gaussian", 200, 1, "curve")))
    first = data["assumptions"][0]
    assert (first["name"], first["level"]) == ("linearity", "problem")
    assert any(first["reason"] in warning["text"] for warning in data["warnings"])


def test_a_hidden_grouping_is_named(judge):
    check = judge("iris", "Sepal.Width ~ Petal.Width")["linearity"]
    hidden = next(p for p in check.measures["patterns"] if p["column"] == "Species")
    assert hidden["level"] == "problem"
    assert "Species" in check.reason


def test_ids_and_copies_of_the_response_are_not_columns_left_out(judge, rng):
    x = rng.normal(size=200)
    y = np.sort(rng.normal(size=200))
    data = {"x": x, "y": y, "serial": np.arange(200), "cubed": y**3, "other": rng.normal(size=200)}
    data |= {"name": [f"n{i}" for i in range(200)], "typo": ["1O", *y[1:]]}
    check = judge(data, derive={"high": "y > 0"})["linearity"]
    assert {pattern["column"] for pattern in check.measures["patterns"]} == {"x", "other"}


@pytest.mark.parametrize("name", ["x", "dose: mg #1"])
def test_the_remedy_for_a_curve_removes_it(judge, rng, name):
    x = rng.uniform(0, 3, 150)
    data = {name: x, "y": x * x + rng.normal(0, 0.5, 150)}
    check = judge(data, f"y ~ `{name}`")["linearity"]
    assert check.level == "problem"
    assert judge(data, models=lines(check)[-1])["linearity"].level == "fine"


def test_uneven_variance_passes_for_a_curve_far_less_often_than_with_reset():
    ours = reset = 0
    for seed in range(40):
        table = simulate("gaussian", 100, seed)
        x, noise = table.columns["x"].values, np.random.default_rng(seed).normal(size=100)
        table.columns["y"] = Column(x + noise * np.exp(x))
        result = run(study("gaussian"), table)
        ours += result.assumptions[0].level != "fine"
        reset += result.chosen.detail.diagnostics.reset_p < 0.05
    assert ours < reset / 3


def test_a_missing_intercept_is_blamed_on_nothing_else(judge, rng):
    x = rng.normal(size=100)
    data = {"x": x, "y": 5 + x + rng.normal(size=100), "g": rng.integers(2, size=100)}
    checks = judge(data, "y ~ 0 + x")
    raised = [p["kind"] for p in checks["linearity"].measures["patterns"] if p["level"] != "fine"]
    assert (raised, checks["independence"].level) == (["intercept"], "fine")
    assert lines(checks["linearity"]) == [{"with intercept": "y ~ x"}]


def test_robust_errors_and_right_weights_answer_a_funnel(judge, rng):
    x = rng.uniform(1, 10, 300)
    data = {"x": x, "y": x + x * rng.normal(size=300)}
    check = judge(data)["constant_variance"]
    assert check.level == "problem"
    robust = judge(data, standard_errors="hc3")["constant_variance"]
    assert (robust.level, "The findings and the prediction" in robust.reason) == ("fine", True)
    assert judge(data, weights="1 / x^2")["constant_variance"].level == "fine"
    assert "revise the weights" in judge(data, weights="x")["constant_variance"].remedy


@pytest.mark.parametrize("n", [200, 12_000])
@pytest.mark.parametrize("keys", [["y"], ["x"], ["g", "y"], ["h", "y"], ["g", "x"]])
@pytest.mark.parametrize("sign", [1, -1])
def test_sorting_the_file_is_not_dependence(judge, rng, keys, sign, n):
    data = {"x": rng.normal(size=n), "g": rng.integers(3, size=n), "h": rng.integers(4, size=n)}
    data["y"] = data["x"] + data["g"] + rng.normal(size=n)
    order = np.lexsort([sign * data[key] for key in reversed(keys)])
    sorted_ = {name: values[order] for name, values in data.items()}
    expected = "untested" if "y" in keys else "fine"
    assert judge(sorted_, "y ~ x + g")["independence"].level == expected


def test_a_missed_curve_in_the_sort_key_is_blamed_on_linearity(judge, rng):
    x = np.linspace(0, 3, 200)
    checks = judge({"x": x, "y": x * x + rng.normal(0, 0.4, 200)})
    assert (checks["linearity"].level, checks["independence"].level) == ("problem", "fine")


def test_a_growing_series_is_not_mistaken_for_a_sorted_file(judge, rng):
    x, noise = np.arange(120), np.convolve(rng.normal(size=120), 0.8 ** np.arange(20))[:120]
    check = judge({"x": x, "y": 10 * x + noise})["independence"]
    assert check.level == "problem"
    assert lines(check) == [{"time": "x"}]


def test_examples_sorted_within_groups_are_not_tested():
    for name in ("stopping", "absences", "birth_weight"):
        check = next(check for check in example(name).assumptions if check.name == "independence")
        assert "The file is sorted by" in check.reason


def test_an_uncentred_interaction_is_structural_and_centring_ends_it(judge, rng):
    x, z = rng.normal(50, 3, (2, 200))
    data = {"x": x, "z": z, "y": x + z + rng.normal(size=200)}
    check = judge(data, "y ~ x * z + I(x^2)")["collinearity"]
    assert (check.level, "x:z" in check.measures["structural"]) == ("fine", True)
    assert not judge(data, "y ~ x * z", **lines(check)[0])["collinearity"].measures["structural"]
    twins = judge(data | {"z": x + z / 50}, "y ~ x * z")["collinearity"]
    assert twins.level != "fine"


def test_a_row_that_sets_a_sign_and_the_winner_is_a_problem(judge, rng):
    x = np.append(rng.normal(size=40), 30)
    data = {"x": x, "y": np.append(-x[:40] + rng.normal(0, 0.5, 40), 60).round(3)}
    check = judge(data)["influence"]
    assert check.level == "problem"
    assert check.measures["rows"] == [41]
    assert check.measures["without"]["signs_changed"] == ["x"]
    assert judge(data, **lines(check)[0])["influence"].level == "fine"
    both = judge(data, models={"line": "y ~ x", "bend": "y ~ I(x^2)"})["influence"]
    assert both.measures["without"]["winner"] == "line"
    assert both.measures["without"]["winner_changes"]


def test_a_refit_over_budget_is_skipped_and_says_so():
    table = simulate("gaussian", 60_000, 1, "wild predictor")
    wide = study("gaussian", "y ~ x + poly(z, 12) * g * I(z > 0) + poly(x, 2):g:poly(z, 12)")
    check = next(check for check in run(wide, table).assumptions if check.name == "influence")
    assert check.measures["without"]["signs_changed"] is None
    assert "over the work budget" in check.reason


def test_a_row_of_leverage_one_is_pointed_out(judge, rng):
    data = {"g": ["a"] * 20 + ["b"] * 20 + ["c"], "y": rng.normal(size=41)}
    checks = judge(data, "y ~ g")
    assert (checks["influence"].level, checks["influence"].measures["leverage_one"]) == (
        "look",
        [41],
    )
    assert checks["outliers"].level == "fine"


def test_units_do_not_change_a_verdict(judge):
    columns = simulate("gaussian", 80, 3, "funnel").columns
    data = {name: columns[name].values for name in "xyz"}
    moved = {"x": 1e-9 * data["x"], "y": 1e12 * data["y"], "z": data["z"] + 1e5}
    one, other = (judge(each, "y ~ x + z") for each in (data, moved))
    assert [check.reason for check in one.values()] == [check.reason for check in other.values()]


def test_the_checks_load_no_slow_library():
    script = (
        "import sys, pathlib; from regpipe.runner import run; from regpipe.study.study import "
        "load_study; assert run(load_study(pathlib.Path(sys.argv[1]))).assumptions; "
        "assert not {'pandas', 'scipy.stats', 'statsmodels'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, STUDIES / "house_values.yaml"], check=True)


@pytest.mark.parametrize("scale", ["identity", "log", "boxcox"])
def test_a_model_suggested_on_any_scale_can_be_pasted_into_the_study(judge, rng, scale):
    x, g = rng.normal(size=200), rng.choice(["a", "b"], 200)
    data = {"x": x, "g": g, "my y": 50 + x + 2 * (g == "a") + rng.normal(0, 0.3, 200)}
    (entry,) = lines(judge(data, "`my y` ~ x", responses=[scale])["linearity"])
    assert judge(data, entry["wider"], responses=[scale])["linearity"].level == "fine"


def test_a_pattern_is_a_line_only_where_the_model_lacks_that_line(judge, rng):
    columns = {name: rng.normal(size=100) for name in "abcdefgh"}
    data = columns | {"y": sum(columns.values()) + 2 * columns["h"] + rng.normal(size=100)}
    patterns = judge(data, "y ~ . - h")["linearity"].measures["patterns"]
    kinds = {pattern["column"]: pattern["kind"] for pattern in patterns if not pattern["other"]}
    assert kinds == dict.fromkeys([*"abcdefg", None], "curve") | {"h": "line"}
    own = (p for p in example("ozone").assumptions[0].measures["patterns"] if not p["left_out"])
    assert "line" not in {pattern["kind"] for pattern in own}


def test_a_filter_for_a_row_keeps_the_filter_that_the_study_has(judge, rng):
    x = rng.normal(size=40)
    data = {"x": x, "y": np.append(x[:39] + rng.normal(size=39), 30).round(3)}
    *_, line = lines(judge(data, filter="x > -9")["outliers"])
    assert line == {"filter": "(x > -9) & y != 30"}
    assert judge(data, **line)["outliers"].level == "fine"


def test_plain_text_keeps_a_name_as_it_is(judge, rng):
    x, name = rng.uniform(0, 3, 150), "a <b> & {{ c }}"
    check = judge({name: x, "y": x * x + rng.normal(0, 0.5, 150)}, f"y ~ `{name}`")["linearity"]
    assert check.reason.startswith(f"The residuals follow a curve in {name}, which accounts for")
    assert lines(check) == [{"curved": f"y ~ ns(`{name}`, 3)"}]
