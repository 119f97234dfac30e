"""What the report says and draws of mixed models."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration.mixed import too_spread
from benchmarks.grouped_verdicts import simulate
from regpipe.report.outline import report
from tests.helpers import example, result_of
from tests.report.pages import table, text_of


def test_the_sleep_study_has_lme4s_figures(tmp_path):
    result = result_of(tmp_path, "sleepstudy", models={"m": "Reaction ~ Days + (Days | Subject)"})
    components = table(result, "components")
    assert components["SD"] == pytest.approx([24.741, 5.922, 25.592], abs=2e-3)
    assert components["(Intercept)"][1] == pytest.approx(0.066, abs=1e-3)
    assert table(result, "coefficients")["df"] == pytest.approx([17, 17], abs=0.01)
    assert "+ uSubject + uSubject, Days × Days" in text_of(result)
    assert table(result, "factors")["Variable"] == ["Subject"]
    # coef() of the subject with the steepest line.
    panel = report(result).figures["own-lines"].chart.panels[-1]
    assert panel.title == "308"
    assert panel.layers[-1].y[[0, -1]] == pytest.approx([253.66, 253.66 + 9 * 19.666], abs=0.02)


def test_candidates_that_differ_only_in_random_terms_are_told_apart():
    columns = table(example("sleep"), "terms")
    assert len({tuple(columns[rank]) for rank in "1234"}) == 4


def test_predictions_name_a_known_group_and_a_new_one():
    assert table(example("sleep"), "predictions")["Subject"] == ["308", "new"]
    assert "and on average over the population" in text_of(example("sleep"))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_generalised_models_findings_are_for_a_typical_group(tmp_path, family):
    result = result_of(
        tmp_path, simulate(family, 15, 10, 0), models={"m": "y ~ x + (1 | g)"}, family=family,
        predict=[{"x": 0}],
    )  # fmt: skip
    assert "for a typical g, one whose random effects are zero" in text_of(result)
    assert "Population" in table(result, "predictions")


def test_a_singular_fit_is_explained(tmp_path):
    data = {"g": np.repeat(np.arange(6), 5), "y": np.tile([1, 4, 2, 8, 5], 6)}
    result = result_of(tmp_path, data, models={"m": "y ~ (1 | g)"})
    assert "try the model without its terms in g. A singular fit has" in text_of(result)
    assert "caterpillar" not in report(result).figures


@pytest.mark.parametrize(("groups", "intervals", "lines"), [(3, 3, 3), (5000, 60, 18)])
def test_the_plots_suit_any_number_of_groups(tmp_path, groups, intervals, lines):
    data = simulate("gaussian", groups, 3, 1)
    data["y"] += 3 * (pd.factorize(data.g)[0] % 3)
    result = result_of(tmp_path, data, models={"m": "y ~ x + (1 | g)"})
    figures, effects = report(result).figures, result.chosen.fit.tables[0].effects
    drawn = figures["caterpillar"].chart.panels[0].layers[1].values
    assert (len(drawn), drawn[0], drawn[-1]) == (intervals, effects.min(), effects.max())
    assert len(figures["own-lines"].chart.panels) == lines


@pytest.mark.parametrize("groups", [4, 20])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_findings_are_said_to_allow_for_spread_only_if_they_do(tmp_path, family, groups):
    rng = np.random.default_rng(3)
    data = pd.concat(too_spread(rng, family, groups) for _ in range(3))
    data["g"] = data.g % groups
    result = result_of(tmp_path, data, models={"m": "y ~ within + (1 | g)"}, family=family)
    name = "constant_variance" if family == "gaussian" else "overdispersion"
    [check] = (check for check in result.assumptions if check.name == name)
    is_robust = result.chosen.safeguards.covariance.spec.kind == "cr2"
    assert check.level != "fine"
    assert ("The findings" in check.reason) == is_robust
    assert is_robust or groups == 4
