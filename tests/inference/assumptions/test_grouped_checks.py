"""The checks of mixed models, and the remedies that lead to one."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.grouped_verdicts import simulate
from tests.helpers import result_of

MIXED = "y ~ x + z + (1 | g)"


def checks_of(folder, data, formula=MIXED, **keys):
    return {c.name: c for c in result_of(folder, data, models={"m": formula}, **keys).assumptions}


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_shrinkage_in_many_small_groups_is_no_fault(tmp_path, family):
    checks = checks_of(tmp_path, simulate(family, 200, 3, 0), family=family)
    assert [name for name, c in checks.items() if c.level in ("look", "problem")] == []


@pytest.mark.parametrize(
    ("family", "groups", "size"), [("gaussian", 20, 10), ("poisson", 20, 10), ("gaussian", 3000, 4)]
)
def test_a_slope_that_varies_gets_its_random_term(tmp_path, family, groups, size):
    data = simulate(family, groups, size, 0, slopes=0.8)
    check = checks_of(tmp_path, data, family=family)["random_slopes"]
    assert "`random slopes: y ~ x + z + (x | g)`" in check.remedy


def test_a_random_slope_is_not_asked_for_twice(tmp_path):
    data = simulate("gaussian", 20, 10, 0, slopes=0.8)
    assert "random_slopes" not in checks_of(tmp_path, data, "y ~ x + z + (x | g)")


def test_a_wild_group_is_named_with_the_estimate_without_it(tmp_path):
    data = simulate("gaussian", 20, 10, 0)
    data["y"] += 6 * data.x * (data.g == "g7")
    check = checks_of(tmp_path, data)["influential_groups"]
    without = result_of(tmp_path, data[data.g != "g7"], models={"m": MIXED}).chosen.coefficients[1]
    assert (check.level, check.measures["group"], check.measures["term"]) == ("problem", "g7", "x")
    assert check.measures["after"] == pytest.approx(without.estimate, abs=0.3 * without.se)


def test_skewed_effects_and_few_groups_deserve_a_look(tmp_path):
    data = simulate("gaussian", 60, 6, 0)
    data["y"] += np.random.default_rng(0).exponential(4, 60)[pd.factorize(data.g)[0]]
    assert "do not have a normal shape" in checks_of(tmp_path, data)["group_effects"].reason
    few = checks_of(tmp_path, simulate("gaussian", 4, 20, 0))["group_effects"]
    assert (few.level, few.measures["groups"]) == ("look", 4)


@pytest.mark.parametrize(("family", "offered"), [("gaussian", True), ("gamma", False)])
def test_dependence_is_met_with_a_mixed_model_where_the_family_has_one(tmp_path, family, offered):
    data = simulate("gaussian", 30, 8, 0).assign(y=lambda d: d.y + 20)
    check = checks_of(tmp_path, data, "y ~ x + z", family=family)["independence"]
    assert check.level == "problem"
    assert (f"`mixed: {MIXED}`" in check.remedy) == offered


def test_shrunken_effects_do_not_pass_for_extra_zeros(tmp_path):
    zeros = checks_of(tmp_path, simulate("poisson", 4000, 2, 0), family="poisson")["zeros"].measures
    assert zeros["expected"] == pytest.approx(zeros["observed"], rel=0.02)
