"""Lags, differences and trailing means, the parts of dates, and backtests."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError
from regpipe.formula import Expression, Scope, read
from regpipe.formula.time_series import DatePart
from regpipe.report.export.results_json import as_data
from regpipe.report.files import render
from regpipe.table import Column
from tests.helpers import models_of, result_of

SERIES = {"time": "week", "group": "city"}
GRIDS = {
    "days": pd.date_range("2021-01-01", periods=40, freq="D"),
    "working days": pd.date_range("2021-01-04", periods=40, freq="B"),
    "weeks": pd.date_range("2020-12-06", periods=40, freq="W"),
    "ends of months": pd.date_range("2019-01-31", periods=40, freq="ME"),
    "quarters": pd.date_range("2001-01-01", periods=40, freq="QS"),
    "hours": pd.date_range("2021-01-01", periods=40, freq="h"),
    "every fifth year": 1800 + 5 * np.arange(40),
    "rounded years": (1990 + np.arange(40) / 12).round(2),
    "a counter": 200_031 + np.arange(40),
}
GRIDS |= {
    f"{grid} as {code}": GRIDS[grid].strftime(code).astype(int)
    for grid, code in [
        ("days", "%Y%m%d"),
        ("working days", "%Y%m%d"),
        ("ends of months", "%Y%m%d"),
        ("ends of months", "%Y%m"),
        ("quarters", "%Y%m"),
    ]
} | {"quarters as 20014": 10 * GRIDS["quarters"].year + GRIDS["quarters"].quarter}


def panel(times=GRIDS["weeks"], seed=1):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([["a", "b"], times], names=["city", "week"])
    return pd.DataFrame(rng.uniform(1, 9, (len(index), 2)), index, ["y", "x"]).reset_index()


def values(result, name):
    every = result.dataset.sample.table
    return Scope(every.columns, every.rows).values(result.dataset.originals[name])


@pytest.mark.parametrize("grid", GRIDS)
def test_lags_follow_time_within_group_and_stop_at_a_missing_period(tmp_path, grid):
    whole, lost = panel(GRIDS[grid]), [7, 20, 21, 55]
    y = whole.y.mask(whole.index.isin(lost)).groupby(whole.city)
    wanted = {
        "lag(y)": y.shift(1),
        "lag(log(y), 3)": np.log(y.shift(3)),
        "diff(y, lag = 2)": y.diff(2),
        "lag(diff(y), 2)": y.diff().groupby(whole.city).shift(2),
        "trailing_mean(y, 4)": y.transform(lambda own: own.shift().rolling(4).mean()),
        "lag(trailing_mean(2 * y, 2))": y.transform(lambda own: own.shift(2).rolling(2).sum()),
    }
    data = whole.drop(lost).sample(frac=1, random_state=2)
    derive = {f"d{i}": text for i, text in enumerate(wanted)}
    result = result_of(tmp_path, data, derive=derive, models={"m": "y ~ x"}, **SERIES)
    for name, text in derive.items():
        assert values(result, name) == pytest.approx(wanted[text][data.index], nan_ok=True), text


@pytest.mark.parametrize(
    ("scale", "parts"),
    [(10, [1, 2]), (10, [1, 2, 3]), (100, [1, 2, 3, 4]), (100, [10, 20, 30]), (100, range(1, 54))],
)
def test_other_codes_are_refused_since_a_lag_would_count_their_jump(tmp_path, scale, parts):
    data = panel([scale * year + part for year in range(2010, 2016) for part in parts])
    ends = f"{scale * 2010 + parts[-1]} and {scale * 2011 + parts[0]}"
    with pytest.raises(InputError, match=f"evenly spaced.*have {ends}.*numbers the periods"):
        result_of(tmp_path, data, models={"m": "y ~ lag(y)"}, **SERIES)


def test_coded_months_are_followed_though_the_only_new_year_is_missing(tmp_path):
    data = panel([*range(202_301, 202_313), *range(202_402, 202_413)])
    result = result_of(tmp_path, data, models={"m": "y ~ lag(y, 12)"}, **SERIES)
    assert result.chosen.fit.n == 2 * 11


@pytest.mark.parametrize(("first", "is_code"), [(202_301, True), (1, False)])
def test_the_report_says_when_times_were_read_as_codes(tmp_path, first, is_code):
    result = regpipe.compare(panel(first + np.arange(12)), ["y ~ lag(y)"], **SERIES)
    result.write(tmp_path, formats=["html"])
    page = next(tmp_path.rglob("report.html")).read_text()
    assert ("is read as a code for a month, so that 202501 is one month" in page) == is_code


def test_coded_days_are_followed_though_new_years_day_is_missing(tmp_path):
    data = panel(pd.date_range("2020-12-20", "2021-02-05").drop("2021-01-01").strftime("%Y%m%d"))
    result = result_of(tmp_path, data, models={"m": "y ~ lag(y)"}, **SERIES)
    assert result.chosen.fit.n == len(data) - 2 * 2


def test_a_saved_model_knows_that_january_follows_a_coded_december(tmp_path):
    data = panel(202_401 + np.arange(12))
    result = regpipe.compare(data, ["y ~ lag(y)"], **SERIES)
    result.best.save(tmp_path / "model.json")
    model = regpipe.load_model(tmp_path / "model.json")
    found = model.predict({"city": "a", "week": 202_501})
    intercept, slope = result.coefficients.estimate
    assert found.iloc[0]["fit"] == pytest.approx(intercept + slope * data.y[11])
    assert model.predict({"city": "a", "week": 202_413})["fit"].isna().all()


def test_a_lag_reaches_rows_that_the_filter_drops(tmp_path):
    keys = {"models": {"m": "y ~ lag(x)"}, "time": "week"}
    assert result_of(tmp_path, panel(), filter="y > 5", group="city", **keys).chosen.fit.n == sum(
        panel().drop([0, 40]).y > 5
    )
    assert result_of(tmp_path, panel(), filter='city == "b"', **keys).chosen.fit.n == 39


@pytest.mark.parametrize(
    ("term", "keys"),
    [
        ("lag(ifelse(is.na(x), 0, x))", {}),
        ("lag(round(x) %in% 1:4)", {}),
        ("lag(x)", {"impute": "simple"}),
        ("trailing_mean(x, 2)", {"impute": "simple"}),
    ],
)
def test_a_missing_period_never_passes_for_a_gap(tmp_path, term, keys):
    data = panel().assign(x=lambda d: d.x.mask(d.index == 9))
    result = regpipe.Result(result_of(tmp_path, data, models={"m": f"y ~ {term}"}, **SERIES | keys))
    if not keys:  # The gap costs no row.
        assert len(result.chosen.diagnostics) == 78
    result.chosen.save(tmp_path / "model.json")
    new = {"city": "a", "week": data.week.max() + pd.to_timedelta([7, 14, 70], "D")}
    for model in (result, regpipe.load_model(tmp_path / "model.json")):
        assert model.predict(pd.DataFrame(new))["fit"].isna().tolist() == [False, True, True]


def test_a_new_level_of_an_ordered_time_has_no_lags():
    data = panel([f"w{j}" for j in range(10, 40)])
    data["week"] = pd.Categorical(data.week, ordered=True)
    result = regpipe.compare(data, ["y ~ lag(y)"], stability="off", **SERIES)
    found = result.predict({"city": "a", "week": ["w39", "w45"]})["fit"]
    assert found.isna().tolist() == [False, True]


def test_a_code_for_missing_that_only_a_lag_reaches_is_refused(tmp_path):
    data = panel().assign(x=lambda d: d.x.mask(d.index == 9, -999))
    with pytest.raises(InputError, match="has the value -999"):
        result_of(tmp_path, data, models={"m": "y ~ lag(x)"}, filter="x > 0", **SERIES)


def test_a_difference_is_a_transformation_of_the_response(tmp_path):
    models = {"level": "y ~ x + offset(lag(y))", "change": "diff(y) ~ x"}
    found = models_of(result_of(tmp_path, panel(), models=models, **SERIES))
    assert found["change"]["aic"] == pytest.approx(found["level"]["aic"])


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (panel(), {}, "Write `time: COLUMN`"),
        (panel(), {"time": "week"}, "is 2020-12-06 in rows 1 and 41.*name the series with `group`"),
        (panel().iloc[[*range(80), 44]], SERIES, "within one city.*rows 45 and 81"),
        (
            panel([0, 7, 14, 21, 28, 31.5, 42, 49, 56]),
            SERIES,
            "evenly spaced.*rows 5 and 6 have 28 and 31.5",
        ),
        (
            panel([20230508, 20230515, 20230522, 20230529, 20230608, 20230615, 20230622]),
            SERIES,
            "evenly spaced.*have 20230529 and 20230608",
        ),
        (panel(), {"time": "city"}, "is text"),
    ],
)
def test_times_that_cannot_be_followed_are_refused(tmp_path, data, keys, message):
    with pytest.raises(InputError, match=message):
        result_of(tmp_path, data, models={"m": "y ~ lag(x)"}, **keys)


@pytest.mark.parametrize("term", ["lag(x, -1)", "lag(x, 0)", "lead(x)", "rollmean(x, 3)"])
def test_nothing_looks_ahead(tmp_path, term):
    with pytest.raises(InputError, match=r"from 1 to|future|trailing_mean"):
        result_of(tmp_path, panel(), models={"m": f"y ~ {term}"}, **SERIES)


def test_the_next_period_takes_its_lags_from_the_data(tmp_path):
    data, keys = panel(), {"models": {"m": "y ~ x + lag(y) + trailing_mean(x, 3)"}, **SERIES}
    later = data.week > data.week[37]
    fitted = regpipe.Result(result_of(tmp_path, data[~later], **keys))
    b, new = fitted.chosen.coefficients["estimate"].to_numpy(), data[later].iloc[::-1]
    before = data.groupby("city").shift()
    means = before.x.groupby(data.city).transform(lambda own: own.rolling(3).mean())
    wanted = (b[0] + b[1] * data.x + b[2] * before.y + b[3] * means)[new.index]
    assert fitted.predict(new)["fit"].tolist() == pytest.approx(wanted.tolist())
    blind = fitted.predict(new.drop(columns="y"))
    assert blind["fit"].isna().tolist() == [True, False, True, False]
    assert "lag(y, 1)" in blind["reason"].iloc[0]
    scenarios = fitted.predict({"city": "a", "week": data.week[38], "x": [1.0, 2.0]})["fit"]
    assert scenarios.diff().iloc[1] == pytest.approx(b[1])
    assert fitted.predict(new.assign(city="c").tail(1))["fit"].isna().all()
    with pytest.raises(InputError, match="no 'week'"):
        fitted.predict(new.drop(columns="week"))


def test_parts_of_dates_are_the_calendars():
    dates = pd.Series(pd.date_range("1965-12-20", "1977-01-10", freq="19h"))
    days = Column((dates - pd.Timestamp(0)).dt.total_seconds().to_numpy() / 86400, "date")
    wanted = {name: getattr(dates.dt, name) for name in ("year", "quarter", "month")}
    wanted |= {"week": dates.dt.isocalendar().week, "weekday": dates.dt.isocalendar().day}
    for name, own in wanted.items():
        found = Scope({"d": days}, len(dates)).values(Expression(DatePart(name), read("d")))
        assert found.tolist() == own.tolist()


def test_fourier_terms_are_pairs_of_waves(tmp_path):
    models = {
        "short": "y ~ fourier(week, 2, period = 4)",
        "long": "y ~ sin(pi * week / 2) + cos(pi * week / 2) + cos(pi * week)",
    }
    found = models_of(result_of(tmp_path, panel(np.arange(30)), models=models))
    short, long = ([c["estimate"] for c in found[name]["coefficients"]] for name in models)
    assert short == pytest.approx(long)
    with pytest.raises(InputError, match="number of pairs comes first"):
        result_of(tmp_path, panel(np.arange(30)), models={"m": "y ~ fourier(week, 12, 2)"})


def seasonal(weeks, seed=1):
    rng, t = np.random.default_rng(seed), np.arange(weeks)
    y = 20 + 4 * np.sin(t / 8.3) + 2 * np.cos(t / 4.15) + rng.normal(size=weeks)
    return pd.DataFrame({"week": pd.date_range("2022-01-02", periods=weeks, freq="W"), "y": y})


@pytest.mark.parametrize("weeks", [62, 75, 160])
def test_forward_validation_waits_for_a_whole_season(tmp_path, weeks):
    models = {"flat": "y ~ 1", "season": "y ~ fourier(week, 4)"}
    result = result_of(tmp_path, seasonal(weeks), models=models, time="week", criteria="cv")
    assert result.best.name == "season"
    assert 46 <= result.plan.selection.splitting.first * weeks <= max(60, weeks / 2)


@pytest.mark.parametrize(
    ("formula", "lag"),
    [
        ("y ~ lag(x)", 0),
        ("y ~ lag(y, 4) + lag(y, 2)", 2),
        ("log(y) ~ trailing_mean(log(y), 3)", 1),
        ("y ~ trailing_mean(lag(y, 2), 2)", 3),
        ("y ~ x + offset(lag(y, 2))", 2),
        ("diff(y) ~ x", 1),
    ],
)
def test_the_naive_forecast_sees_what_the_model_sees(tmp_path, formula, lag):
    data = panel()
    result = result_of(tmp_path, data, models={"m": formula}, test={"last": 5}, **SERIES)
    held = data.week > data.week[34]
    naive = data.groupby("city").y.shift(lag) if lag else data.y.mask(held).ffill()
    found = as_data(result)["test"]
    assert (found["name"], found["lag"]) == ("naive", lag)
    assert found["errors"]["mae"] == pytest.approx(abs(data.y - naive)[held].mean())
    assert "figures/forecast.svg" in render(result, ["figures"])[0]


def test_a_lucky_stretch_of_a_random_walk_proves_nothing():
    rng, verdicts = np.random.default_rng(4), []
    keys = {"time": "t", "test": {"last": 13}, "criteria": "mae", "report": {"detail": 0}}
    for _ in range(12):
        walks = pd.DataFrame(rng.normal(size=(104, 3)).cumsum(axis=0), columns=[*"aby"])
        result = regpipe.compare(
            walks.assign(t=range(104)), ["y ~ a + t", "y ~ b + t"], stability="off", **keys
        ).to_dict()
        verdicts.append((result["test"]["verdict"], result["stability"]["firm"]))
    assert "better" not in dict(verdicts)
    assert sum(firm for _, firm in verdicts) <= 1


def test_a_real_predictor_beats_the_naive_forecast(tmp_path):
    data = panel().assign(y=lambda d: 10 * d.x + d.y).head(40)
    keys = {"models": {"m": "y ~ x", "null": "y ~ 1"}, "criteria": "mae", "test": {"last": 13}}
    found = as_data(result_of(tmp_path, data, time="week", **keys))
    assert (found["test"]["verdict"], found["stability"]["firm"]) == ("better", True)


@pytest.mark.parametrize(("keys", "is_firm"), [({}, True), ({"test": {"last": 13}}, False)])
def test_with_no_leave_one_out_formula_only_folds_rule_a_rival_out(tmp_path, keys, is_firm):
    data = panel().assign(y=lambda d: 10 * d.x + d.y).head(40)
    models = {"m": {"formula": "y ~ x", "method": "lasso"}, "null": "y ~ 1"}
    result = result_of(tmp_path, data, models=models, criteria="mae", time="week", **keys)
    assert as_data(result)["stability"]["firm"] == is_firm


def test_the_checks_do_not_take_a_lag_for_its_column(tmp_path):
    result = result_of(tmp_path, panel(), models={"m": "y ~ lag(y) * x"}, **SERIES)
    assert [check.name for check in result.assumptions if check.level == "problem"] == []
    assert result.dataset.dropped is None
    assert any("y 1 period earlier" in row["text"] for row in as_data(result)["findings"])
