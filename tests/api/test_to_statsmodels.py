import numpy as np
import pandas as pd
import pytest

import regpipe


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(5), 80
    x, trials = rng.uniform(1, 3, n), rng.integers(2, 9, n)
    wins = rng.binomial(trials, x / 4)
    columns = {
        "x": x,
        "twice": 2 * x,
        "income": rng.uniform(2e4, 2e5, n),
        "g": rng.choice([*"abc"], n),
        "w": rng.integers(0, 4, n),
        "y": rng.gamma(5, x),
        "count": rng.negative_binomial(2, 1 / (1 + x)),
        "yes": rng.random(n) < x / 4,
        "wins": wins,
        "losses": trials - wins,
    }
    return pd.DataFrame(columns, index=np.arange(n) * 10)


CASES = [
    ("y ~ x * g", {}),
    ("log(y) ~ x + twice", {}),
    ("y ~ 0 + g + x", {}),
    ("y ~ 1", {}),
    ("y ~ income + I(income^2) + I(income^3)", {}),
    ("y ~ x + offset(twice)", {}),
    ("y ~ x + g", {"weights": "w"}),
    *(("y ~ x + g", {"weights": "w", "standard_errors": f"hc{n}"}) for n in range(4)),
    ("y ~ x", {"family": "gamma", "weights": "w"}),
    ("y ~ income + I(income^2) + I(income^3)", {"family": "gamma", "link": "log"}),
    ("count ~ g + offset(log(x))", {"family": "poisson", "standard_errors": "hc3"}),
    ("count ~ x", {"family": "negative_binomial"}),
    ("count ~ x", {"family": "quasipoisson"}),
    ("yes ~ x", {"family": "binomial"}),
    ("cbind(wins, losses) ~ x", {"family": "binomial"}),
]


@pytest.mark.parametrize(("formula", "keys"), CASES, ids=str)
def test_statsmodels_gives_the_same_numbers(frame, formula, keys):
    model = regpipe.compare(frame, [formula], stability="off", **keys).best
    ours, theirs = model.coefficients.dropna(), model.to_statsmodels()
    assert list(theirs.params.index) == list(ours.index)
    found = np.column_stack([theirs.params, theirs.bse, theirs.pvalues, theirs.conf_int()])
    columns = ["estimate", "se", "p", "ci_low", "ci_high"]
    if "family" in keys and "standard_errors" not in keys:  # statsmodels does not profile.
        columns = columns[:3]
    np.testing.assert_allclose(found[:, : len(columns)], ours[columns], 1e-7)
    assert theirs.df_resid == model.statistics["df_resid"]
    assert theirs.fittedvalues.index.equals(model.diagnostics.index)
    assert ours.index[-1] in str(theirs.summary())
    if "family" in keys:
        assert theirs.deviance == pytest.approx(model.statistics["deviance"])
        np.testing.assert_allclose(theirs.fittedvalues, model.diagnostics.fitted)
    else:
        assert theirs.aic + 2 == pytest.approx(model.statistics["aic_as_fitted"])
        if "offset" not in formula:
            assert theirs.rsquared == pytest.approx(model.statistics["r2"], abs=1e-12)
