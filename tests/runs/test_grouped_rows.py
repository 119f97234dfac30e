"""One run against the next, where rows come in groups."""

import numpy as np
import pandas as pd
import pytest

from regpipe.runs.store import stored_model

LINEAR = {"models": {"m": "y ~ x + (1 | shop)"}}
CASES = {
    "intercepts": LINEAR,
    "slopes, logged": {"models": {"m": "log(y) ~ x + (x | shop)"}},
    "nested": {"models": {"m": "y ~ x + (1 | number/half)"}, "center": ["x"]},
    "counts": {"models": {"m": "count ~ x + (1 | shop)"}, "family": "poisson"},
    "yes or no": {"models": {"m": "big ~ x + (1 | shop)"}, "family": "binomial"},
}


def shops(first, last, rows=10, seed=0, noise=1.0, shift=0.0):
    """Each shop keeps its effect, whose variance is four times the errors'."""
    number, random = np.repeat(np.arange(first, last), rows), np.random.default_rng([seed, first])
    effects, x = np.random.default_rng(7).normal(0, 2, 500), random.uniform(0, 4, len(number))
    eta = x + effects[number] + shift
    return pd.DataFrame(
        {
            "number": number,
            "shop": [f"s{n}" for n in number],
            "half": np.arange(len(number)) % 2,
            "x": x,
            "y": 20 + eta + random.normal(0, noise, len(number)),
            "count": random.poisson(np.exp(eta / 3)),
            "big": (eta - 2 > random.logistic(size=len(number))) * 1,
        }
    )


@pytest.mark.parametrize("keys", CASES.values(), ids=CASES)
def test_the_score_is_that_of_the_predictions_the_last_run_itself_made(project, keys):
    new = shops(25, 36, seed=1)  # Five known shops and six new ones.
    new.to_csv(project.folder / "new.csv", index=False)
    first = project.run(shops(0, 30), predict="new.csv", standard_errors="classical", **keys)
    made = pd.DataFrame(first.results["models"][0]["predictions"])
    project.run(pd.concat([shops(0, 30), new]))
    changes, y = project.changes(), new[first.results["response"]]
    errors = y - made["mean"]
    assert changes.score.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-9)
    assert changes.score.bias == pytest.approx(errors.mean(), rel=1e-7)
    if made.pi_low.notna().all():
        inside = np.mean((made.pi_low <= y) & (y <= made.pi_high))
        assert changes.score.coverage == pytest.approx(inside, abs=0.02)
    assert len(changes.moves) == 2
    assert [flag.text for flag in changes.flags if flag.topic != "Warnings"] == []


def test_one_unusual_new_group_is_not_many_unusual_rows(project):
    new = shops(40, 41, rows=200)
    new["y"] += 24 - (new.y - new.x).mean()  # Two standard deviations of the shops' effects.
    project.run(shops(0, 30), **LINEAR)
    project.run(pd.concat([shops(0, 30), new]))
    changes = project.changes()
    assert changes.score.bias > 3
    assert changes.score.expected == pytest.approx(np.sqrt(5), rel=0.25)
    assert [flag.text for flag in changes.flags if flag.topic != "Warnings"] == []
    assert "shop has a new level: “s40”" in project.said("Columns")


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"first": 0, "last": 30, "shift": 1.0}, "biased"),
        ({"first": 0, "last": 30, "noise": 1.6}, "worse"),
        ({"first": 30, "last": 60, "shift": 4.0}, "biased"),
    ],
)
def test_a_real_change_is_flagged(project, change, verdict):
    project.run(shops(0, 30), **LINEAR)
    project.run(pd.concat([shops(0, 30), shops(**change, seed=1)]))
    assert getattr(project.changes().score, verdict)


def test_other_random_terms_make_another_winner(project):
    project.run(shops(0, 30), **LINEAR)
    project.run(models={"m": "y ~ x + (x | shop)"})
    assert project.changes().winner.changed


def test_too_many_groups_are_not_stored(project, monkeypatch):
    monkeypatch.setattr(stored_model, "MAX_GROUP_NUMBERS", 100)
    project.run(shops(0, 30), **LINEAR)
    project.run(pd.concat([shops(0, 30), shops(30, 32)]))
    assert "too many coefficients or groups" in project.said("New rows")
