from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from regpipe.report.export.results_json import as_data
from regpipe.selection.search import summing
from tests.helpers import result_of


def data_of(seed, rows=120, columns=4, family="gaussian"):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.6 * rng.normal(size=(rows, 1))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    data["f"] = rng.choice(list("abc"), rows)
    eta = 0.5 * data.x0 - 0.2 * data.x1 + 0.3 * (data.f == "b")
    data["y"] = {
        "gaussian": np.exp(eta / 3 + rng.normal(0, 0.3, rows)) + 1,
        "binomial": (rng.logistic(size=rows) < eta).astype(int),
        "poisson": rng.poisson(np.exp(eta)),
    }[family]
    return data


def written_out(terms, margins, limit=None, intercept="1"):
    subsets = (s for k in range((limit or len(terms)) + 1) for s in combinations(terms, k))
    allowed = [s for s in subsets if all(m in s for t in s for m in margins.get(t, ()))]
    return [" + ".join([f"y ~ {intercept}", *s]) for s in allowed]


def summary(result):
    data = as_data(result)
    rows = {row.pop("name"): row for row in data["averaged_coefficients"]}
    averages = {(name, key): value for name, row in rows.items() for key, value in row.items()}
    return data["models"][0]["weight"], data["term_weights"], averages, result.averaged


TERMS, MARGINS = ["x0", "x1", "x2", "f", "x0:f"], {"x0:f": ["x0", "f"]}


@pytest.mark.parametrize(
    ("keys", "limit", "intercept"),
    [
        ({"criteria": ["aicc"]}, None, "1"),
        ({"criteria": ["bic"]}, 2, "1"),
        ({"criteria": ["aic"]}, None, "0"),
        ({"responses": ["identity", "log", "sqrt"]}, None, "1"),
        ({"family": "binomial"}, None, "1"),
        ({"family": "poisson", "criteria": ["bic"]}, 3, "1"),
    ],
)
def test_a_search_weighs_as_if_every_subset_were_written_out(tmp_path, keys, limit, intercept):
    data = data_of(1, family=keys.get("family", "gaussian"))
    data.head(5).to_csv(tmp_path / "new.csv", index=False)
    search = {"subsets": " + ".join([f"y ~ {intercept}", *TERMS])}
    search |= {"max_terms": limit} if limit else {}
    formulas = written_out(TERMS, MARGINS, limit, intercept)
    found, expected = (
        summary(result_of(tmp_path, data, models=models, predict="new.csv", **keys))
        for models in ({"best": search}, formulas)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, rel=2e-4, abs=1e-6)


def test_a_model_that_two_searches_and_a_formula_share_counts_once(tmp_path):
    data = data_of(2)
    models = {
        "a": {"subsets": "y ~ x0 + x1 + x2"},
        "b": {"subsets": "y ~ x3 + x1 + x0", "top": 1},
        "own": "y ~ x2 + x0",
    }
    union = {*written_out(["x0", "x1", "x2"], {}), *written_out(["x0", "x1", "x3"], {})}
    expected = result_of(tmp_path, data, models=sorted(union)).term_weights
    assert result_of(tmp_path, data, models=models).term_weights == pytest.approx(expected)


def test_rivals_are_counted_and_the_gap_is_to_the_nearest(tmp_path):
    data = data_of(3)
    formulas = written_out(["x0", "x1", "x2", "x3"], {})
    deltas = np.array([m.standing.delta for m in result_of(tmp_path, data, models=formulas).ranked])
    result = result_of(tmp_path, data, models={"s": {"subsets": "y ~ . - f", "top": 1}})
    assert result.searches[0].gap == pytest.approx(deltas[1])
    for distance in (0.0, 2.5, 7.0, 1e9):
        assert result.subset_weights[0].within(distance) == (deltas <= distance).sum()


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_a_sampled_sum_is_close_and_its_bound_holds(tmp_path, monkeypatch, criterion):
    keys = {"models": {"s": {"subsets": "y ~ ."}}, "criteria": [criterion]}
    data = data_of(4, rows=300, columns=13)
    exact = result_of(tmp_path, data, **keys)
    monkeypatch.setattr(summing, "NUMBERS", 3_000_000)
    sampled = result_of(tmp_path, data, **keys)
    (whole,), (part,) = exact.subset_weights, sampled.subset_weights
    assert (whole.subsets, whole.left_out) == (2**14, 0)
    assert part.subsets < 2**13
    seen, total = (np.exp(-np.append(w.shown, w.summed.score) / 2).sum() for w in (part, whole))
    assert 0 < 1 - seen / total <= part.left_out < 1
    assert part.left_out_estimate == pytest.approx(1 - seen / total, rel=0.2)
    assert sampled.term_weights == pytest.approx(exact.term_weights, abs=0.04)
    assert sampled.best.standing.weight == pytest.approx(exact.best.standing.weight, rel=0.05)


def test_averages_are_mumins(tmp_path):
    # summary(model.avg(dredge(glm(carb ~ wt + qsec + hp, poisson, mtcars), rank = "AICc")))
    keys = {"models": {"s": {"subsets": "carb ~ wt + qsec + hp"}}, "criteria": ["aicc"]}
    result = result_of(tmp_path, "mtcars", family="poisson", **keys)
    weights = {"hp": 0.662797148, "qsec": 0.567550718, "wt": 0.362584766}
    assert result.term_weights == pytest.approx(weights, rel=1e-6)
    rows = {
        row.name: (row.estimate, row.se, row.conditional) for row in result.averaged_coefficients
    }
    assert rows["hp"] == pytest.approx((0.00311644916, 0.00291530337, 0.00470196525), rel=1e-4)
    assert rows["wt"] == pytest.approx((0.04900006821, 0.11430865800, 0.13514100077), rel=1e-4)
