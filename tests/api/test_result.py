import json
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import regpipe
from tests.helpers import STUDIES

FORMULAS = ["Ozone ~ Temp", "Ozone ~ Temp + Wind", "log(Ozone) ~ Temp + Wind"]


@pytest.fixture(scope="module")
def air():
    frame = pd.read_csv(STUDIES / "data" / "airquality.csv")
    return frame.set_axis([f"day {n}" for n in range(len(frame))])


@pytest.fixture(scope="module")
def result(air):
    return regpipe.compare(air, FORMULAS, stability="off", report={"detail": 1})


def test_importing_regpipe_imports_no_library():
    code = "import sys, regpipe; print({'numpy', 'pydantic', 'yaml', 'rich'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_exported_name_exists_and_no_other():
    assert all(getattr(regpipe, name) for name in dir(regpipe))
    assert not hasattr(regpipe, "comapre")


def test_a_frame_and_its_file_give_the_same_ranking(result):
    from_file = regpipe.compare(STUDIES / "data" / "airquality.csv", FORMULAS, stability="off")
    pd.testing.assert_frame_equal(result.ranking, from_file.ranking)
    assert list(result.ranking.index) == FORMULAS[::-1]
    assert result.best.name == result.chosen.name == FORMULAS[2]


def test_coefficients_are_least_squares_on_the_complete_rows(air, result):
    rows = air.dropna(subset="Ozone")
    slope, intercept = np.polyfit(rows.Temp, rows.Ozone, 1)
    table = result["Ozone~Temp"].coefficients
    assert table.estimate.to_dict() == pytest.approx({"(Intercept)": intercept, "Temp": slope})
    pd.testing.assert_frame_equal(result.coefficients.loc[FORMULAS[0]], table)


def test_any_candidate_has_diagnostics_on_the_callers_index(air, result):
    model, rows = result[FORMULAS[0]], air.dropna(subset="Ozone")
    assert "diagnostics" not in result.to_dict()["models"][2]
    assert model.diagnostics.index.equals(rows.index)
    expected = rows.Ozone - np.polyval(np.polyfit(rows.Temp, rows.Ozone, 1), rows.Temp)
    np.testing.assert_allclose(model.diagnostics.residual, expected)
    assert model.statistics["max_leverage"] == model.diagnostics.leverage.max()
    assert model.anova.f["Temp"] == pytest.approx(model.coefficients.t["Temp"] ** 2)
    assert list(result.best.vif.index) == ["Temp", "Wind"]


def test_diagnostics_cover_every_row_of_large_data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(60_000, 2)), columns=["x", "y"])
    rows = regpipe.compare(frame, ["y ~ x"], stability="off").best.diagnostics
    assert rows.index.equals(frame.index)
    assert rows.leverage.sum() == pytest.approx(2)


def test_predictions_keep_their_index_and_explain_empty_rows(result):
    new = pd.DataFrame({"Temp": [80, 130, None], "Wind": [10, 10, 10]}, index=[7, 7, 3])
    found = result.predict(new)
    b = result.best.coefficients.estimate
    assert list(found.index) == [7, 7, 3]
    assert found.fit.iloc[0] == pytest.approx(np.exp(b @ [1, 80, 10]))
    assert found["mean"].iloc[0] > found.fit.iloc[0]
    assert set(found.fit_is) == {"median"}
    assert found.extrapolation.notna().tolist() == [False, True, False]
    assert found.reason.iloc[2] == "Temp is missing"


def test_the_average_weighs_each_candidates_mean(air):
    result = regpipe.compare(air, ["Ozone ~ Temp + Wind", "Ozone ~ Temp + Wind + Day"], seed=2)
    new = {"Temp": 80, "Wind": 10, "Day": 30}
    means = [model.predict(new)["mean"][0] for model in result]
    averaged = result.predict(new, average=True).averaged_mean[0]
    assert averaged == pytest.approx(result.ranking.weight @ means)
    assert averaged != pytest.approx(means[0])


def test_new_rows_get_the_studys_recoding_and_missing_codes():
    frame = pd.DataFrame({"y": [1, 2, 4, 7, 9, 8], "x": [1, 3, 2, 5, 4, 7], "g": [*"aaabbb"]})
    columns = {"g": {"recode": {"a": "first"}}, "x": {"missing": [-99]}}
    result = regpipe.compare(frame, ["y ~ x + g"], columns=columns, stability="off")
    found = result.predict([{"x": 1, "g": "a"}, {"x": -99, "g": "b"}])
    assert found.fit[0] == pytest.approx(result.best.diagnostics.fitted[0])
    assert found.reason[1] == "x is missing"


def test_neither_the_frame_nor_matplotlib_is_changed(air):
    before, settings = air.copy(deep=True), matplotlib.rcParams.copy()
    result = regpipe.compare(air, FORMULAS, derive={"Temp": "Temp / 2"}, center="Wind", seed=3)
    assert isinstance(result[FORMULAS[0]].plot(), Figure)
    assert isinstance(result.figure(result.figure_names[0]), Figure)
    pd.testing.assert_frame_equal(air, before)
    assert dict.items(matplotlib.rcParams) == dict.items(settings)


def test_a_notebook_shows_names_as_text(air):
    result = regpipe.compare(air, {"<img src=x>": "Ozone ~ Temp"}, stability="off")
    for page in (result._repr_html_(), result.best._repr_html_()):
        assert "&lt;img src=x&gt;" in page
        assert "<img" not in page
    assert "Best: <img src=x>: Ozone ~ Temp" in repr(result)


def test_writing_gives_the_results_that_python_has(result, tmp_path):
    outcome = result.write(tmp_path / "air", ["html"])
    assert json.loads((outcome.folder / "results.json").read_bytes()) == result.to_dict()
    assert "Ozone" in (outcome.folder / "report.html").read_text("utf-8")


def test_an_unfitted_candidate_says_why(air):
    result = regpipe.compare(air, ["Ozone ~ Temp", "Ozone ~ log(Day - 1)"], stability="off")
    assert result.ranking["rank"].isna().tolist() == [False, True]
    with pytest.raises(regpipe.InputError, match="undefined"):
        result["Ozone ~ log(Day - 1)"].predict({"Day": 3})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: regpipe.compare(f, ["Ozone ~ Tmp"]), "Did you mean 'Temp'"),
        (lambda f: regpipe.compare(f, FORMULAS, criterion="aic"), "criterion: unknown key"),
        (lambda f: regpipe.compare(f, FORMULAS, weights=f.Day), "found a Series"),
        (lambda f: regpipe.compare(f.iloc[:0], FORMULAS), "no rows"),
        (lambda f: regpipe.compare(FORMULAS, f), "expected a pandas DataFrame"),
        (lambda f: regpipe.run(regpipe.define(FORMULAS)), "names no file"),
        (lambda f: regpipe.run(f), "use compare"),
    ],
)
def test_a_wrong_call_is_explained(air, call, message):
    with pytest.raises(regpipe.InputError, match=message):
        call(air)


def test_a_study_built_in_code_is_the_study_that_its_yaml_gives(tmp_path):
    study = regpipe.define(
        {None: "y ~ 1", "curve": {"polynomial": "y ~ x", "degrees": np.arange(1, 3)}},
        data=tmp_path / "data.csv",
        columns={"x": {"levels": (5, 6.5), "label": "No: #1"}},
        nested_tests=[(None, "curve degree 2")],
        predict=pd.DataFrame({"x": [1.5, None]}),
        stability=False,
        filter=None,
    )
    (tmp_path / "study.yaml").write_text(study.document.text)
    assert regpipe.load(tmp_path / "study.yaml").spec == study.spec


def test_checking_lists_candidates_and_foresees_problems(air):
    study = regpipe.define({"s": {"stepwise": "Ozone ~ ."}, "bad": "Ozone ~ log(Day - 1)"})
    found = regpipe.check(study, air)
    assert found.search["s"] == "stepwise"
    assert "undefined" in found.problem["bad"]


@pytest.mark.parametrize("family", ["gamma", "poisson", "negative_binomial"])
def test_a_glms_prediction_interval_holds_most_of_its_own_rows(air, family):
    rows = air.dropna()
    model = regpipe.compare(rows, ["Temp ~ Wind"], family=family, link="log", stability="off").best
    found = model.predict(rows)
    assert rows.Temp.between(found.pi_low, found.pi_high).mean() > 0.92
    assert (found.pi_high - found.pi_low).max() < 45


def test_columns_of_different_lengths_are_refused_as_rows_to_predict(result):
    with pytest.raises(regpipe.InputError, match="differ in length"):
        result.predict({"Temp": [70, 80], "Wind": [5, 6, 7]})


def test_a_level_spelt_na_is_that_level_in_rows_to_predict(tmp_path):
    data = pd.DataFrame({"region": ["EU", "NA"] * 3, "y": [1, 10, 2, 11, 3, 12]})
    new = pd.DataFrame({"region": ["NA", "EU", None], "note": "x"})
    new.to_csv(tmp_path / "new.csv", index=False)
    result = regpipe.compare(data, "y ~ region", stability="off", predict=new[["region"]])
    listed = [row["fit"] for row in result.to_dict()["models"][0]["predictions"]]
    assert listed == [pytest.approx(11), pytest.approx(2), None]
    result.chosen.save(tmp_path / "model.json")
    for model in (result, regpipe.load_model(tmp_path / "model.json")):
        np.testing.assert_allclose(model.predict(tmp_path / "new.csv")["fit"], [11, 2, np.nan])


def test_a_column_of_gaps_alone_has_no_range_to_lie_outside():
    data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 5, 4, 7, 9, 8, 9]})
    data["measured"] = data.x.where(data.x == 8)
    result = regpipe.compare(
        data, ["y ~ best"], derive={"best": "ifelse(is.na(measured), x, measured)"}, filter="x < 8"
    )
    found = result.predict(pd.DataFrame({"x": [4], "measured": [4.5]}))
    assert found.extrapolation.isna().all()
