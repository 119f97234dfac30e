"""What `standard_errors: auto` finds unasked, and what it leaves alone."""

import numpy as np
import pandas as pd
import pytest

from regpipe.report.export.results_json import as_data
from tests.helpers import example, result_of


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def results(folder, data, formula="y ~ x", **keys):
    return as_data(result_of(folder, data, models={"m": formula}, **keys))


def independence(found):
    return next(check for check in found["assumptions"] if check["name"] == "independence")


def visits(rng):
    child = np.repeat(np.arange(27), 4)
    y = 2 * rng.normal(size=27)[child] + rng.normal(size=108)
    return pd.DataFrame({"child": [f"c{i}" for i in child], "x": child % 2, "y": y})


def series(rng, n=200):
    x, y = (np.convolve(rng.normal(size=n), 0.85 ** np.arange(40))[:n] for _ in range(2))
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=n), "x": x, "y": y})


@pytest.mark.parametrize(
    ("draw", "keys", "column", "method"),
    [
        (visits, {}, "child", "cr2"),
        (visits, {"id": "child"}, "child", "cr2"),
        (visits, {"group": "child"}, "child", "cr2"),
        (series, {}, "day", "cr3"),
        (series, {"time": "day"}, "day", "cr3"),
    ],
)
def test_dependence_is_found_in_any_order_of_the_rows(tmp_path, rng, draw, keys, column, method):
    data = draw(rng)
    ordered, shuffled = (
        results(tmp_path, rows, **keys) for rows in (data, data.sample(frac=1, random_state=1))
    )
    for found in (ordered, shuffled):
        assert (independence(found)["level"], independence(found)["column"]) == ("problem", column)
        used, table = found["findings_errors"], found["models"][0]
        assert (used["method"], used["reason"]) == (method, "dependence")
        assert used["coefficients"][1]["se"] > 1.4 * table["coefficients"][1]["se"]
    assert shuffled["findings"][0]["p"] == pytest.approx(ordered["findings"][0]["p"])


def test_sound_data_keeps_the_intervals_of_r(tmp_path, rng):
    x = rng.normal(size=80)
    found = results(tmp_path, {"x": x, "y": x + rng.normal(size=80), "site": np.arange(80) % 10})
    assert found["findings_errors"]["reason"] is None
    assert found["findings"][0]["ci_low"] == pytest.approx(
        found["models"][0]["coefficients"][1]["ci_low"]
    )


def test_unequal_spread_gives_nearly_the_interval_of_welch(tmp_path, rng):
    small, large = 5 * rng.normal(size=12), rng.normal(size=70)
    found = results(tmp_path, {"x": [1] * 12 + [0] * 70, "y": [*small, *large]})
    welch = np.sqrt(small.var(ddof=1) / 12 + large.var(ddof=1) / 70)
    assert found["findings_errors"]["reason"] == "spread"
    assert found["findings_errors"]["coefficients"][1]["se"] == pytest.approx(welch)


def test_classical_errors_switch_every_safeguard_off(tmp_path, rng):
    found = results(tmp_path, visits(rng), group="child", standard_errors="classical")
    assert found["findings_errors"]["coefficients"] == found["models"][0]["coefficients"]


def funnel(rng, x):
    return 2 + x + x * rng.normal(size=len(x))


def skewed(rng, x):
    return x + rng.lognormal(size=len(x))


def clumped(rng, x):
    return rng.poisson(rng.gamma(1.5, np.exp(1 + 0.25 * x) / 1.5))


@pytest.mark.parametrize(
    ("law", "family"), [(funnel, "gaussian"), (skewed, "gaussian"), (clumped, "poisson")]
)
def test_prediction_intervals_cover_new_rows_at_both_ends(tmp_path, rng, law, family):
    x, at = rng.uniform(1, 10, 3000), [2, 9]
    rows = [{"x": value} for value in at]
    found = results(tmp_path, {"x": x, "y": law(rng, x)}, family=family, predict=rows)
    for value, row in zip(at, found["models"][0]["predictions"], strict=True):
        new = law(rng, np.full(20_000, value))
        assert np.mean(new < row["pi_low"]) < 0.05
        assert 0.01 < np.mean(new > row["pi_high"]) < 0.045
        assert row["pi_high"] != row["pi_high_as_fitted"]


def searched(folder, rng, slope, n=100, p=20):
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    data["y"] = slope * data["x0"] + rng.normal(size=n)
    search = {"stepwise": "y ~ .", "direction": "forward"}
    return results(folder, data, search)


def test_only_the_real_effect_survives_a_search(tmp_path, rng):
    found = searched(tmp_path, rng, 1, n=200, p=50)
    table = found["models"][0]["coefficients"][1:]
    assert sum(row["p"] < 0.05 for row in table) > 1
    assert [f["predictor"] for f in found["findings"] if f["clear"]] == ["x0"]


def test_a_search_with_too_few_rows_to_test_has_no_findings(tmp_path, rng):
    found = searched(tmp_path, rng, 0, n=20, p=18)
    assert found["findings"]
    assert not any(finding["clear"] for finding in found["findings"])


def test_a_steady_trend_is_found_despite_serial_errors(tmp_path, rng):
    data = series(rng, 140).assign(x=np.arange(140))
    found = results(tmp_path, data.assign(y=data["y"] + 0.06 * data["x"]), time="day")
    assert (found["findings"][0]["errors"], found["findings"][0]["clear"]) == ("cr3", True)


def test_a_doubtful_grouping_that_changes_little_is_left_alone():
    assert example("ozone").chosen.safeguards.dependence == []


def sites(rng, count, treated, size=30):
    site = np.repeat(np.arange(count), size)
    y = rng.normal(size=count)[site] + rng.normal(size=len(site))
    return pd.DataFrame({"site": [f"s{i}" for i in site], "x": (site < treated) * 1, "y": y})


def test_one_treated_cluster_varies_as_the_others_do(tmp_path, rng):
    data = sites(rng, 12, 1)
    others = data[data["x"] == 0].groupby("site")["y"].mean().std()
    se = results(tmp_path, data, group="site")["findings_errors"]["coefficients"][1]["se"]
    assert se == pytest.approx(others * np.sqrt(1 + 1 / 11), rel=0.02)


def test_one_site_against_another_is_a_finding_only_about_those_sites(tmp_path, rng):
    data = sites(rng, 2, 1)
    data["y"] += 5 * data["x"]
    clear = [
        results(tmp_path, data, f, group="site")["findings"][0]["clear"]
        for f in ("y ~ x", "y ~ site")
    ]
    assert clear == [False, True]


def test_a_grouping_is_found_though_a_rival_has_it_or_it_is_not_whole(tmp_path, rng):
    data = sites(rng, 20, 10)
    rivals = {"models": {"a": "y ~ x", "b": "y ~ site"}, "choose": "a"}
    assert as_data(result_of(tmp_path, data, **rivals))["findings_errors"]["method"] == "cr2"
    data["site"] = data["site"].str[1:].astype(int) / 10
    assert results(tmp_path, data)["findings_errors"]["method"] == "cr2"


def test_validation_follows_a_grouping_that_was_found(tmp_path, rng):
    keys = {"models": {"a": "y ~ x", "b": "y ~ 1"}, "stability": {"resamples": 0}}
    data = sites(rng, 20, 10)
    found, declared = (
        result_of(tmp_path, data, **keys, **k).stability for k in ({}, {"group": "site"})
    )
    assert (found.validation, found.held_out) == (declared.validation, declared.held_out)


def test_errors_for_time_are_not_said_to_allow_for_groups(tmp_path, rng):
    check = independence(results(tmp_path, visits(rng), standard_errors="hac", group="child"))
    assert "findings allow" not in check["reason"]
    assert "findings allow" in independence(results(tmp_path, visits(rng), group="child"))["reason"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_search_and_its_copy_give_one_answer_in_either_order(tmp_path, order):
    models = [("s", {"stepwise": "mpg ~ ."}), ("f", "mpg ~ wt + qsec + am")][::order]
    result = result_of(tmp_path, "mtcars", models=dict(models), id="car")
    assert result.chosen.name == "s"
    assert result.effects.survivors.jointly
    assert not any(effect.is_clear for effect in result.effects.effects)


def test_a_ladder_that_picks_one_predictor_is_a_search(tmp_path, rng):
    data = pd.DataFrame(rng.normal(size=(80, 7)), columns=[*"abcdefy"])
    data["y"] += data["a"]
    found = results(tmp_path, data, {"ladder": "y ~ a + b + c + d + e + f"}, criteria=["bic"])
    (finding,) = found["findings"]
    assert (finding["clear"], finding["errors"].endswith("+bonferroni")) == (True, True)
    assert "adjusted 95% CI" in finding["text"]


def test_a_level_of_zeros_keeps_its_effect_under_robust_errors(tmp_path):
    data = {"x": [*"aaaaaaaabbbb"], "y": [14, 3, 25, 9, 20, 2, 31, 6, 0, 0, 0, 0]}
    (finding,) = results(tmp_path, data, family="poisson")["findings"]
    assert (finding["errors"], finding["clear"], finding["ci_low"]) == ("hc2", True, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_quasi_family_wins_a_tie_where_its_dispersion_is_needed(tmp_path, order):
    models = [
        (name, {"formula": "Days ~ Eth", "family": name}) for name in ("poisson", "quasipoisson")
    ]
    assert result_of(tmp_path, "quine", models=dict(models[::order])).chosen.name == "quasipoisson"


@pytest.mark.parametrize(
    ("marks", "is_fixed", "is_grouping"),
    [
        (np.arange(40) / 4, False, False),  # Amounts.
        (np.arange(40) * 7, False, False),
        (np.arange(40) / 4, True, True),  # The only mark of sites that differ in x.
        (np.arange(40), False, True),  # Labels.
        (np.arange(40) * 17 % 40 * 7, False, True),
    ],
)
def test_an_amount_with_ties_is_no_grouping(tmp_path, rng, marks, is_fixed, is_grouping):
    tie = rng.permutation(np.arange(320) % 40)
    x = rng.normal(size=40)[tie] if is_fixed else rng.normal(size=320)
    y = tie / 8 + rng.normal(size=40)[tie] + rng.normal(size=320)
    found = results(tmp_path, pd.DataFrame({"x": x, "y": y, "mark": marks[tie]}))
    assert ("groups of mark" in independence(found)["reason"]) == is_grouping
    assert (found["findings"][0]["errors"] == "cr2") == is_grouping


def test_whole_years_of_service_are_no_grouping(tmp_path, rng):
    years = rng.geometric(0.08, 400)
    y = years / 4 + rng.normal(size=years.max() + 1)[years] + rng.normal(size=400)
    found = results(tmp_path, pd.DataFrame({"x": rng.normal(size=400), "y": y, "years": years}))
    assert "groups of years" not in independence(found)["reason"]


def test_an_uneven_spread_is_found_where_every_predictor_is_a_lag(tmp_path, rng):
    y = np.ones(400)
    for t in range(1, 400):
        y[t] = 1 + 0.7 * y[t - 1] * rng.uniform(0.2, 1.8)
    found = results(tmp_path, pd.DataFrame({"t": range(400), "y": y}), "y ~ lag(y, 1)", time="t")
    levels = {check["name"]: check["level"] for check in found["assumptions"]}
    assert levels["constant_variance"] == "problem"
