"""Mallows' Cp, against its definition on every subset."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from regpipe.errors import InputError
from tests.helpers import STUDIES, models_of, result_of

CARS = pd.read_csv(STUDIES / "data" / "mtcars.csv")
TERMS = ("cyl", "disp", "hp", "drat", "wt", "qsec", "am")
FULL = f"mpg ~ {' + '.join(TERMS)}"


def cp(terms):
    def rss(names):
        return np.linalg.lstsq(np.c_[np.ones(32), CARS[list(names)]], CARS.mpg)[1][0]

    return rss(terms) / (rss(TERMS) / 24) - 32 + 2 * (len(terms) + 1)


def test_searches_find_the_least(tmp_path):
    models = {"all": {"subsets": FULL, "top": 4}, "step": {"stepwise": FULL}, "one": "mpg ~ wt"}
    found = models_of(result_of(tmp_path, CARS, models=models, criteria="cp", stability="on"))
    assert all(model["cp"] == pytest.approx(cp(model["terms"])) for model in found.values())
    least = sorted(cp(terms) for size in range(8) for terms in combinations(TERMS, size))[:4]
    assert [m["cp"] for name, m in found.items() if name.startswith("all")] == pytest.approx(least)


@pytest.mark.parametrize(
    "keys",
    [
        {"criteria": "cp", "responses": ["identity", "log"]},
        {"criteria": ["aic", "cp"], "family": "gamma"},
        {"models": {"m": {"stepwise": FULL, "by": "cp"}}, "responses": "boxcox"},
    ],
)
def test_it_is_refused_where_it_has_no_meaning(tmp_path, keys):
    with pytest.raises(InputError, match=r"least.squares"):
        result_of(tmp_path, CARS, **{"models": {"m": FULL}} | keys)
