import numpy as np
import pandas as pd
import pytest

from regpipe.selection import confidence_set
from tests.helpers import example, result_of

NESTED = {"null": "y ~ 1", "line": "y ~ a"}


def draw(seed, slope, rows=200):
    values = np.random.default_rng(seed).normal(size=(rows, 7))
    return pd.DataFrame(values, columns=[*"yabcdef"]).eval(f"y = y + {slope} * a")


@pytest.mark.parametrize("criterion", ["aic", "bic", "loocv"])
def test_only_a_clear_choice_is_firm(tmp_path, criterion):
    for seed in range(4):
        close, clear = (
            result_of(tmp_path, draw(seed, slope), models=NESTED, criteria=[criterion]).stability
            for slope in (0.08, 0.7)
        )
        assert (close.firm, sorted(close.confidence_set)) == (False, ["line", "null"])
        assert (clear.firm, clear.confidence_set) == (True, ("line",))


def test_a_search_is_not_firm_while_a_neighbour_stands(tmp_path):
    models = {"null": "y ~ 1", "s": {"stepwise": "y ~ a + b", "by": "bic"}}
    found = result_of(tmp_path, draw(0, 1), models=models).stability
    assert (found.firm, found.confidence_set, found.neighbour) == (False, ("s",), "y ~ a + b")
    assert result_of(tmp_path, draw(0, 1).eval("y = y + b"), models=models).stability.firm


def test_a_search_of_limited_size_must_rule_out_an_exchange(tmp_path):
    models = {"s": {"subsets": "y ~ a + b", "max_terms": 1, "top": 1}}
    assert result_of(tmp_path, draw(0, 1), models=models).stability.firm
    twins = draw(0, 1).eval("b = a + b / 20")
    assert not result_of(tmp_path, twins, models=models).stability.firm


def test_overdispersion_does_not_make_noise_firm(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(5):
        data = draw(seed, 0).assign(y=rng.poisson(50 * rng.exponential(size=200)))
        models = {"null": "y ~ 1", "all": "y ~ ."}
        result = result_of(tmp_path, data, models=models, family="poisson")
        assert (result.best.name, result.stability.firm) == ("all", False)


def test_copies_of_rows_within_groups_add_no_evidence(tmp_path):
    groups = draw(1, 0.2, 25).assign(g=range(25))
    data = groups.loc[groups.index.repeat(40)]
    data = data.assign(y=data.y + np.random.default_rng(0).normal(0, 0.1, 1000))
    result = result_of(tmp_path, data, models={"null": "y ~ 1", "all": "y ~ . - g"}, group="g")
    assert result.ranked[1].standing.delta > 100
    assert not result.stability.firm


def test_a_standard_error_from_some_of_the_rows_gives_the_same_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(confidence_set, "MOST_ROWS", 500)
    firm = [
        result_of(tmp_path, draw(0, slope, 5000), models=NESTED).stability.firm
        for slope in (0.02, 0.12)
    ]
    assert firm == [False, True]


def test_a_grouping_that_the_checks_find_is_allowed_for_too(tmp_path):
    groups = draw(1, 0.2, 25).assign(site_id=range(25))
    data = groups.loc[groups.index.repeat(40)].sample(frac=1, random_state=0)
    data = data.assign(y=data.y + np.random.default_rng(0).normal(0, 0.1, 1000))
    result = result_of(tmp_path, data, models={"null": "y ~ 1", "all": "y ~ . - site_id"})
    assert (result.best.name, result.stability.firm) == ("all", False)


def test_the_null_model_is_ruled_out_by_several_moderate_effects():
    assert "null" not in example("birth_weight").stability.confidence_set
