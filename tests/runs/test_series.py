"""One run against the next, for time series, repairs and each kind of model."""

import numpy as np
import pandas as pd
import pytest

from tests.runs.weekly import week, weeks

SERIES = {"time": "day", "group": "shop", "models": {"m": "y ~ x + shop"}}


def shops(days, seed=0):
    """x follows the seasons, and the errors drift and are shared by the three shops."""
    random, day = np.random.default_rng(seed), np.repeat(np.arange(200), 3)
    drift = np.convolve(random.normal(size=219), 0.8 ** np.arange(20), "valid")
    x = 20 + 8 * np.sin(day / 9) + random.normal(size=600)
    y = 50 + x + drift[day] + random.normal(0, 0.5, 600)
    data = pd.DataFrame({"day": day, "shop": [*"abc"] * 200, "x": x, "y": y})
    return data.assign(n=random.poisson(x / 8) * (random.random(600) < 0.7))[day < days]


def test_a_seasonal_series_with_drifting_errors_is_quiet_in_any_order(project):
    project.run(shops(80), **SERIES)
    for days in range(87, 150, 7):
        assert project.run(shops(days).sample(frac=1, random_state=days)).flags == ()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda d, new: d.assign(x=d.x.mask(new, d.x / 100)), "x averages 0.1"),
        (lambda d, new: d.assign(x=d.x * 1.6), "higher in the 306 rows that changed"),
        (lambda d, new: d.assign(x=d.x.mask(new).groupby(d.shop).ffill()), "in the last 6 rows"),
        (lambda d, new: d.assign(x=d.x.mask(new, 15)), "x may be frozen"),
        (lambda d, new: d.assign(y=d.y + 12 * new), "in its worst earlier stretches"),
        (lambda d, new: d.assign(shop=d.shop.mask(new, d.shop.str.upper())), "spelling of “a”"),
    ],
)
def test_a_fault_is_flagged_with_its_figure(project, spoil, words):
    project.run(shops(100), **SERIES)
    data = shops(102)
    assert words in " ".join(project.run(spoil(data, data.day >= 100)).flags)


def test_one_bad_day_among_several_is_no_break_unless_it_is_gross(project):
    project.run(shops(100), checks={"changes": "none"}, **SERIES)
    data = shops(107)
    for fall, code in ((60, 3), (15, 0)):
        assert project.run(data.assign(y=data.y - fall * (data.day == 103))).exit_code == code


def test_a_step_is_flagged_where_a_trend_has_made_the_range_wide(project):
    data = shops(101).assign(x=lambda d: d.x + d.day)
    project.run(data[:300], **SERIES)
    data.loc[300:, "x"] *= 1.6
    assert "the largest earlier step was" in " ".join(project.run(data).flags)


def test_a_new_label_and_a_revised_row_pass(project):
    keys = SERIES | {"models": {"m": "y ~ x + shop + holiday"}, "checks": {"changes": "none"}}
    data = shops(101)
    data["holiday"] = data.day.map({20: "Easter", 50: "May Day", 100: "Harvest"}).fillna("none")
    project.run(data[data.day < 100], **keys)
    data.loc[290, "y"] += 1
    assert project.run(data[3:]).exit_code == 0
    assert project.said("Rows").startswith("3 added, 3 removed, 1 edited")
    assert "a new level: “Harvest”" in project.said("Columns")


@pytest.mark.parametrize("column", ["price", "sales"])
def test_repairing_a_fault_that_had_passed_fails_nothing(project, column):
    data = weeks(3)
    data.loc[170:, column] *= 100
    assert project.run(data, checks={"changes": "none"}).exit_code == 0
    assert project.run(weeks(4)).flags == ()
    assert "looks like a repair" in project.said("Rows")


def test_another_set_of_labels_is_flagged(project):
    project.run()
    flags = project.run(pd.concat([weeks(2), week(3).assign(region=[*"uvwxyz"] * 10)])).flags
    assert "It had 3, and keeps 3 of those" in " ".join(flags)


def test_a_quantile_model_is_scored_as_one(project):
    model = {"formula": "sales ~ price + ads + region", "method": "quantile", "tau": 0.9}
    week(5).to_csv(project.folder / "new.csv", index=False)
    first = project.run(weeks(4), models={"q": model}, predict="new.csv")
    errors = week(5).sales - [row["fit"] for row in first.results["models"][0]["predictions"]]
    assert project.run(weeks(5), checks={"max_new_error_ratio": 1.5}).exit_code == 0
    own, said = project.changes().score.quantile, project.said("New rows")
    assert own.check_loss == pytest.approx(np.mean(errors * (0.9 - (errors < 0))))
    assert own.below == pytest.approx(np.mean(errors <= 0))
    assert ("where 90% should be" in said, "RMSE" in said) == (True, False)
    project.run(weeks(6), ["html"])
    assert "check loss" in (project.out / "report.html").read_text()


def one(formula, **keys):
    return {"models": {"m": {"formula": formula, **keys}}}


KINDS = {
    "lasso": one("y ~ x + shop", method="lasso"),
    "robust": one("y ~ x + shop", method="robust"),
    "median": one("y ~ x + shop", method="quantile"),
    "ordinal": one("grade ~ x", family="ordinal"),
    "zeros": one("n ~ x", family="poisson", zero_inflation="~ 1"),
    "filled": one("y ~ x + gappy") | {"impute": "simple"},
    "imputed": one("y ~ x + gappy") | {"impute": {"multiple": 5}},
    "seasons": one("y ~ x + fourier(day, 2, 56)"),
    "backtest": one("y ~ x + lag(y) + lag(x)") | {"test": {"last": 13}},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_passes_clean_rows_and_fails_spoilt_ones(project, name):
    data = shops(110)
    data["grade"] = np.digitize(data.y, [66, 74]) + 1
    data["gappy"] = np.where(data.index % 11 == 3, np.nan, np.cos(data.index**2))
    project.run(data[:300], **SERIES | KINDS[name])
    assert project.run(data[:315]).flags == ()
    assert project.changes().score.offered == 15
    data.loc[315:, ["y", "n"]] += 25
    data.loc[315:, "grade"] = np.where(data.x[315:] > 20, 1, 3)
    project.run(data)
    assert project.changes().score.worse


def test_dates_with_one_row_each_are_the_time_in_any_order(project):
    data = shops(150).query("shop == 'a'").drop(columns="shop")
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.day, "D")
    for days in range(80, 150, 14):
        shuffled = data[:days].sample(frac=1, random_state=days)
        assert project.run(shuffled, models={"m": "y ~ x"}).flags == ()
    assert project.changes().score.worst


@pytest.mark.parametrize("has_counter", [False, True])
def test_a_sorted_file_is_a_series_only_if_something_in_it_counts_time(project, has_counter):
    old, new = weeks(5).sort_values("sales"), week(6, rows=12)
    data = pd.concat([old, new.assign(sales=new.sales - 6)]).drop(columns=["order", "week"])
    data = data.assign(t=range(312)) if has_counter else data
    project.run(data[:300], models={"m": "sales ~ price"})
    flags = " ".join(project.run(data).flags)
    assert bool(project.changes().score.worst) == has_counter
    assert has_counter or "It is biased" in flags


def test_the_mean_of_a_dozen_independent_rows_is_tested(project):
    project.run(weeks(4))
    new = week(5, rows=12)
    new = new.assign(ads=new.ads + 5, sales=new.sales + 4)
    assert "ads averages" in " ".join(project.run(pd.concat([weeks(4), new])).flags)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda d: d.assign(sales=d.sales.clip(upper=d.sales.quantile(0.7))),
        lambda d: d.assign(sales=d.sales.mask(d.index % 5 < 2, d.sales.mean())),
        lambda d: d[d.ads < 8.4],
    ],
)
def test_a_fault_that_lowers_the_error_is_no_repair(project, spoil):
    data = weeks(8).assign(sales=lambda d: d.sales + np.exp(d.ads - 7))
    project.run(data, models={"m": "sales ~ price"})
    assert project.run(spoil(data)).flags
    assert "repair" not in project.said("Rows")


def test_a_third_of_the_rows_in_other_units_can_be_repaired(project):
    data = weeks(3)
    data.loc[120:, "price"] *= 100
    project.run(data)
    assert project.run(weeks(3)).flags == ()
