"""Searches that fit few models must end where fitting them all does."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

from regpipe.report.export.results_json import as_data
from regpipe.selection import judges
from regpipe.selection.search import likelihood_branch
from regpipe.selection.search.concordance import least_rise
from tests.helpers import result_of

FAMILIES = [
    ("binomial", "logit"),
    ("poisson", "log"),
    ("binomial", "probit"),
    ("gamma", "log"),
    ("binomial", "logit"),
    ("negative_binomial", "log"),
]
SCOPE = "y ~ a + b + c + d + e + f + g + a:b + a:f"


def case(seed):
    """Correlated and skewed predictors in odd units, factors, and effects of every strength."""
    rng = np.random.default_rng(seed)
    rows, (family, link) = int(rng.choice([150, 400, 2000])), FAMILIES[seed % len(FAMILIES)]
    x = rng.normal(size=(rows, 5)) + rng.uniform(0, 1.2) * rng.normal(size=(rows, 1))
    x[:, 4] = np.exp(x[:, 4] / 2)
    data = pd.DataFrame(x * [1, 1, 1e4, 1e-3, 1] + [0, 0, 0, 1, 0], columns=list("abcde"))
    data["f"], data["g"] = rng.choice(list("pqr"), rows), rng.choice(list("uv"), rows)
    slopes = rng.normal(size=6) * rng.choice([0, 2, 5], 6) / np.sqrt(rows)
    eta = np.column_stack([x, data.f == "q"]) @ slopes + 0.4 * x[:, 0]
    mean = np.exp(eta / 2 + 0.5)
    data["y"] = {
        "binomial": (rng.logistic(size=rows) < eta).astype(int),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(3, mean / 3),
        "negative_binomial": rng.poisson(mean * rng.gamma(2, 0.5, rows)),
    }[family]
    return data, {"family": family, "link": link, "criteria": [["aic", "bic"][seed // 2 % 2]]}


def stepwise_of(seed):
    start = [SCOPE, "y ~ 1", "y ~ c + f"][seed % 5 % 3]
    return {"s": {"stepwise": SCOPE, "start": start}}


def path(result):
    (search,) = as_data(result)["searches"]
    moves = [*search["steps"], *search["neighbours"]]
    return [(m["move"], m["term"], m["df"]) for m in moves], [m["value"] for m in moves]


def fit_one_by_one(monkeypatch):
    monkeypatch.setattr(judges, "coded_alike", lambda design: False)


@pytest.mark.parametrize("seed", range(10))
def test_stepwise_makes_the_moves_that_fitting_every_model_does(tmp_path, monkeypatch, seed):
    data, keys = case(seed)
    if seed == 6:  # A term that is aliased, and weights.
        data["d"], data["w"], keys["weights"] = data.a + data.b, 1 + data.index % 3, "w"
    moves, values = path(result_of(tmp_path, data, models=stepwise_of(seed), **keys))
    fit_one_by_one(monkeypatch)
    expected = path(result_of(tmp_path, data, models=stepwise_of(seed), **keys))
    assert moves == expected[0]
    assert values == pytest.approx(expected[1], rel=1e-8)


@pytest.mark.parametrize(
    ("seed", "limit", "shortlist"),
    [(0, None, 3000), (1, None, 3000), (2, None, 0), (3, None, 0), (4, 3, 0), (7, 4, 3000)],
)
def test_subsets_are_those_that_fitting_every_model_finds(
    tmp_path, monkeypatch, seed, limit, shortlist
):
    data, keys = case(seed)
    search = {"subsets": SCOPE + " + c:g", "top": 5} | ({"max_terms": limit} if limit else {})
    monkeypatch.setattr(likelihood_branch, "MOST_SHORTLISTED", shortlist)
    monkeypatch.setattr("regpipe.selection.search.subsets._few", lambda *_: 0)
    found = result_of(tmp_path, data, models={"s": search}, **keys).searches[0].trace.models
    fit_one_by_one(monkeypatch)
    expected = result_of(tmp_path, data, models={"s": search}, **keys).searches[0].trace.models
    assert [model.terms for model in found] == [model.terms for model in expected]
    assert [m.score for m in found] == pytest.approx([m.score for m in expected], rel=1e-8)


@pytest.mark.parametrize("seed", [0, 1, 4, 7])
def test_no_floor_is_above_its_subsets_score(tmp_path, seed):
    data, keys = case(seed)
    result = result_of(tmp_path, data, models={"s": {"subsets": SCOPE}}, **keys)
    (searched,), splitting = result.searches, result.plan.selection.splitting
    guided = judges.subsets_judge(searched.search, searched.scope, result.qr, splitting, True)
    member = result.subset_weights[0].summed.member
    scores = guided.likelihoods.criterion(*guided.likelihoods.fit(member, None))
    factor, floors = guided.floors.factor, []
    for row in member:
        columns = np.concatenate([[0], *(guided.floors.columns[t] for t in np.flatnonzero(row))])
        basis = np.linalg.qr(factor[:, columns]).Q
        rss = np.square(factor[:, -1] - basis @ (basis.T @ factor[:, -1])).sum()
        floors.append(guided.floors.score(rss, len(columns)))
    assert (np.array(floors) <= scores + 1e-6).all()
    assert np.ptp(scores - floors) < np.ptp(scores) / 2


def test_the_floor_is_met_by_one_poisson_count_and_tends_to_the_quadratic():
    # A count of 4 fitted exactly has a standard error of 1/2. Lower its log mean by 1.
    assert least_rise(np.array(2.0), 0.0, 0.5) == pytest.approx(2 * (4 - (4 - 4 / np.e)))
    assert least_rise(np.array([0.0, 5.0]), 2.0, 1e-6) == pytest.approx([-4, 25 - 20], rel=1e-4)


@pytest.mark.parametrize(
    ("seed", "method"), [*((s, None) for s in range(6)), *((s, "robust") for s in (0, 1, 2, 3, 5))]
)
def test_stepwise_by_cv_makes_the_moves_that_refitting_does(tmp_path, monkeypatch, seed, method):
    data, _ = case(3 + 6 * seed)
    keys = {"criteria": ["cv"], "cv": {"folds": 4, "repeats": 2}, "models": stepwise_of(seed)}
    if method:
        keys["models"]["s"]["method"], keys["stability"] = method, "off"
    data["w"], data["t"] = 1 + data.index % 3, data.index
    if seed == 1:  # A level that some training rows lack, and a term that is aliased.
        data.loc[0, "g"], data["d"] = "rare", data.a - data.b
    keys |= {
        2: {"weights": "w", "time": "t"},
        3: {"responses": ["log"]},
        4: {"family": "gamma", "link": "log"},
        5: {"responses": ["sqrt"], "weights": "w"},
    }.get(seed, {})
    moves, values = path(result_of(tmp_path, data, **keys))
    fit_one_by_one(monkeypatch)
    expected = path(result_of(tmp_path, data, **keys))
    assert moves == expected[0]
    assert values == pytest.approx(expected[1], rel=1e-6)


R = """
library(MuMIn); d <- read.csv("data.csv"); options(na.action = na.fail)
k <- {k}; control <- glm.control(1e-12, 100)
walked <- MASS::stepAIC(glm({start}, {family}, d, control = control), {scope}, k = k, trace = 0)
all <- dredge(glm({scope}, {family}, d, control = control), rank = AIC, k = k)
average <- summary(model.avg(all))$coefmat.full
cat(jsonlite::toJSON(digits = NA, list(
  walked = AIC(walked, k = k), weights = as.numeric(all$weight[1:3]),
  terms = as.list(unclass(sw(all))), average = cbind(name = rownames(average), data.frame(average))
)))
"""


@pytest.mark.r
@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_searches_agree_with_stepaic_and_dredge(tmp_path, seed):
    if subprocess.run(["Rscript", "-e", "library(MuMIn)"], capture_output=True).returncode:
        pytest.skip("R has no MuMIn")
    data, keys = case(seed)
    walked = as_data(result_of(tmp_path, data, models=stepwise_of(seed), **keys))
    best = as_data(result_of(tmp_path, data, models={"s": {"subsets": SCOPE}}, **keys))
    by, family = keys["criteria"][0], keys["family"].replace("gamma", "Gamma")
    code = R.format(
        k=2 if by == "aic" else "log(nrow(d))",
        family=f"{family}('{keys['link']}')",
        start=stepwise_of(seed)["s"]["start"],
        scope=SCOPE,
    )
    done = subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, check=True)
    theirs = json.loads(done.stdout)
    assert walked["models"][0][by] == pytest.approx(theirs["walked"][0], rel=1e-8)
    assert [m["weight"] for m in best["models"]] == pytest.approx(theirs["weights"], rel=1e-4)
    weights = {term: weight for term, (weight,) in theirs["terms"].items()}
    assert best["term_weights"] == pytest.approx(weights, rel=1e-4)
    ours = {row["name"]: (row["estimate"], row["se"]) for row in best["averaged_coefficients"]}
    for row in theirs["average"]:
        estimate, se = ours[row["name"]]
        assert se == pytest.approx(row["Adjusted.SE"], rel=1e-3)
        assert estimate == pytest.approx(row["Estimate"], abs=1e-4 * se)
