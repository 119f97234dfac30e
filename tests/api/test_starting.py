import re

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.api.predicting import selection_only
from regpipe.api.scaffold.first_study import example_names
from tests.helpers import EXAMPLES, STUDIES

N = 60


def noise(seed):
    return np.random.default_rng(seed).normal(size=N).round(3)


def started(folder, columns, response=None):
    pd.DataFrame(columns).to_csv(folder / "my data.csv", index=False)
    path = regpipe.init(folder / "my data.csv", response, folder)
    return path.read_text("utf-8"), regpipe.run(selection_only(regpipe.load(path)))


@pytest.mark.parametrize("data", sorted((STUDIES / "data").glob("*.csv")), ids=lambda p: p.stem)
def test_the_study_for_each_example_file_runs_as_it_stands(data, tmp_path):
    try:
        path = regpipe.init(data, out=tmp_path)
    except regpipe.InputError as error:
        path = regpipe.init(data, re.search(r"--response (\S+)`", str(error))[1], tmp_path)
    result = regpipe.run(selection_only(regpipe.load(path)))
    assert result.ranking["rank"].notna().all()
    usual = {"airquality": "Ozone", "boston": "medv", "cars": "dist", "mtcars": "mpg"}
    assert usual.get(data.stem, "") in result.best.formula.partition("~")[0]


@pytest.mark.parametrize(
    "name",
    ["a: b", "Item #", "a #2", "it's", 'say "x"', "`x`", "a\\n", "null", "NA", "TRUE", "pi", "1",
     "- x", "[x]", "{x}, y", "!x", "%", "größe", ".", "...", "~", "in", "*x", "T", "log(x)", "a|b"],
)  # fmt: skip
def test_any_name_works_as_response_predictor_and_id(name, tmp_path):
    for place, columns in enumerate(
        [
            {name: noise(1) + 9, "u": noise(2)},
            {"resp": noise(1), name: noise(2)},
            {"resp": noise(1), "u": noise(2), name: [f"r{n}x" for n in range(N)]},
        ]
    ):
        (folder := tmp_path / str(place)).mkdir()
        _, result = started(folder, columns, next(iter(columns)))
        slope = np.polyfit(noise(2), noise(1), 1)[0]
        assert result.coefficients.estimate.round(9).isin([round(slope, 9)]).any()


def test_labels_and_useless_columns_are_left_out_with_a_reason(tmp_path):
    columns = {
        "ID": np.arange(N) + 100,
        "person": [f"p{n * 3 // 4}x" for n in range(N)],
        "remark": [1.5, 2.5, *[None] * (N - 2)],
        "unit": ["kg"] * N,
        "when": pd.date_range("2020-01-01", periods=N),
        "log_y": np.log(noise(1) + 9),
        "x": noise(2),
        "y": noise(1) + 9,
    }
    text, result = started(tmp_path, columns)
    assert "\nid: ID " in text
    assert all(f"# {name} is left out: it" in text for name in list(columns)[1:6])
    assert set(result.ranking.formula) == {"y ~ 1", "y ~ x", "log(y) ~ 1", "log(y) ~ x"}


def test_a_response_that_is_not_positive_gets_no_log(tmp_path):
    assert "log" not in started(tmp_path, {"x": noise(1), "y": noise(2)})[0]


@pytest.mark.parametrize("levels", [("no", "yes"), (0, 1), (False, True), (1, 2)])
def test_a_response_with_two_values_is_binomial(levels, tmp_path):
    outcome = np.where(noise(1) + noise(2) > 0, levels[1], levels[0])
    _, result = started(tmp_path, {"age": noise(1), "dose": noise(3), "ill": outcome}, "ill")
    assert set(result.ranking.family) == {"binomial"}
    assert result.best.coefficients.estimate["age"] > 0


def test_a_predictor_that_separates_the_outcomes_does_not_stop_the_search(tmp_path):
    columns = {"patient_id": np.arange(N) // 2 + 700} | {f"v{n}": noise(n) for n in range(4)}
    _, result = started(tmp_path, columns | {"ill": np.where(noise(0) > 0, "yes", "no")})
    assert result.best.formula.startswith("ill ~")
    assert "v0" in result.best.formula


def test_more_predictors_than_rows_get_the_lasso(tmp_path):
    columns = {f"v{n}": noise(n) for n in range(70)}
    text, result = started(tmp_path, columns | {"y": 5 * noise(3) + noise(99)})
    assert "method: lasso" in text
    assert result.best.coefficients.estimate["v3"] > 4


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "cars.yaml").write_text("mine")
    with pytest.raises(regpipe.InputError, match="already exists"):
        regpipe.init(STUDIES / "data" / "cars.csv", out=tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "cars.csv").write_text("mine")
    with pytest.raises(regpipe.InputError, match="already exists"):
        regpipe.example("stopping", tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine", "mine"]


def test_all_examples_can_share_a_folder(tmp_path):
    assert example_names() == EXAMPLES
    for name in EXAMPLES:
        assert len(regpipe.check(regpipe.example(name, tmp_path))) > 1


def test_a_response_of_text_is_refused(tmp_path):
    with pytest.raises(regpipe.InputError, match="numbers, or two levels"):
        regpipe.init(STUDIES / "data" / "iris.csv", "Species", tmp_path)


def test_columns_that_add_up_to_the_response_are_left_out(tmp_path):
    columns = {name: noise(seed) for seed, name in enumerate(["casual", "member", "u", "v"])}
    text, result = started(tmp_path, columns | {"all": noise(0) + noise(1)}, "all")
    assert "casual is left out: casual and member give the response exactly" in text
    assert result.ranking["rank"].notna().all()


@pytest.mark.parametrize(("rows", "first"), [(30, "aicc"), (400, "aic")])
def test_few_rows_are_ranked_by_aicc(tmp_path, rows, first):
    x, error = np.random.default_rng(0).normal(size=(2, rows))
    pd.DataFrame({"x": x, "y": x + error}).to_csv(tmp_path / "d.csv", index=False)
    assert f"criteria: [{first}, " in regpipe.init(tmp_path / "d.csv", "y", tmp_path).read_text()


def drafted(folder, columns, response="y"):
    pd.DataFrame(columns).to_csv(folder / "d.csv", index=False)
    return regpipe.init(folder / "d.csv", response, folder).read_text("utf-8")


def test_numbers_that_only_name_things_are_no_predictors(tmp_path):
    rng = np.random.default_rng(0)
    labels = {
        "PID": 526_301_100 + 1010 * rng.permutation(N),
        "Order": 3 * np.arange(N) + 7,
        "line": rng.permutation(N) + 1,
        "contact": rng.integers(2_000_000_000, 9_000_000_000, N),
        "zip": rng.choice(rng.integers(10_000, 99_999, 25), N),
        "country_code": rng.choice(rng.integers(2, 900, 25), N),
    }
    measures = {
        "lipid": rng.permutation(400)[:N] + 90,
        "year": 1950 + np.arange(N),
        "number_sold": rng.permutation(5000)[:N],
    }
    text = drafted(tmp_path, {"y": noise(1)} | labels | measures)
    assert "ladder: y ~ lipid * year * number_sold" in text


@pytest.mark.parametrize("name", ["rank", "longitude", "country_code"])
def test_an_unclear_response_is_asked_for(tmp_path, name):
    columns = {name: (9 * noise(1)).round(), "height": noise(2), "u": noise(4), "girth": noise(3)}
    with pytest.raises(regpipe.InputError, match=r"likeliest: .*girth.*\n.*--response [gh]"):
        drafted(tmp_path, columns, None)
    assert not list(tmp_path.glob("*.yaml"))


def test_coded_categories_are_factors(tmp_path):
    codes = np.arange(N) % 4 + 1
    columns = {"Diet": codes, "children": codes[::-1] % 3, "y": noise(1) + 9 * (codes == 2)}
    _, result = started(tmp_path, columns)
    assert result.best.coefficients.estimate["Diet2"] == pytest.approx(9, abs=1.5)
    assert "children1" not in result.best.coefficients.index


@pytest.mark.parametrize("wild", [0, 40])
def test_gross_outliers_get_a_robust_rival(tmp_path, wild):
    y = noise(1) + noise(2) + wild * (np.arange(N) % 25 == 3)
    _, result = started(tmp_path, {"x": noise(1), "y": y})
    assert (result.best.name == "robust") == bool(wild)


@pytest.mark.parametrize(("gaps", "used"), [(3, N - 3), (20, N)])
def test_gaps_that_would_cost_many_rows_are_imputed(tmp_path, gaps, used):
    x = np.where(np.arange(N) < gaps, np.nan, noise(1))
    _, result = started(tmp_path, {"x": x, "u": noise(3), "y": noise(1) + noise(2)})
    assert result.to_dict()["data"]["rows_used"] == used


@pytest.mark.parametrize("levels", [(1, 2, 3, 4, 5), ("Poor", "Fair", "Good", "Very good")])
def test_a_rating_scale_is_ordinal(tmp_path, levels):
    cuts = np.linspace(-1.2, 1.2, len(levels) - 1)
    y = np.array(levels)[np.searchsorted(cuts, noise(1) + noise(2))]
    _, result = started(tmp_path, {"x": noise(1), "y": y})
    assert set(result.ranking.family) == {"ordinal"}
    assert result.best.coefficients.estimate["x"] > 1


def test_too_many_zeros_get_a_zero_inflated_rival(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = rng.poisson(np.exp(1.3 + 0.4 * x)) * (rng.random(400) < 0.6)
    assert started(tmp_path, {"x": x, "y": y})[1].best.name == "zeros"


def test_sorted_ages_are_no_groups_and_district_codes_no_predictor(tmp_path):
    rng = np.random.default_rng(1)
    births = {
        "mage": np.sort(rng.integers(16, 42, 300)),
        "weeks": rng.integers(30, 43, 300),
        "district": 61_000 + rng.permutation(9_000)[:300],
        "weight": rng.normal(7, 1, 300),
    }
    pd.DataFrame(births).to_csv(tmp_path / "births.csv", index=False)
    text = regpipe.init(tmp_path / "births.csv", "weight", tmp_path).read_text()
    assert "ladder: weight ~ mage * weeks\n" in text
