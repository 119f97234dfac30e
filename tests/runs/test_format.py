"""format-1/ was written by regpipe 0.1.0. Every later release must open it: never remake it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError
from regpipe.runs.execute import execute
from regpipe.runs.review import diff, runs
from regpipe.study.study import load_study


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "stored")


def test_its_runs_are_listed_and_compared(stored):
    assert [(run.run, run.rows_used) for run in runs(stored / "out")] == [(1, 39), (2, 59)]
    changes = diff(stored / "out")
    assert changes.findings[1].text.startswith("20 added, 0 removed, 0 edited")
    assert changes.score.rows == 20


def test_a_new_run_recognises_its_rows_and_applies_its_model(stored):
    """next.json has what 0.1.0 predicted for the rows of next.csv."""
    arrived, predicted = pd.read_csv(stored / "next.csv"), pd.read_json(stored / "next.json")
    arrived.to_csv(stored / "sales.csv", mode="a", header=False, index=False)
    outcome = execute(load_study(stored / "sales.yaml"), stored / "out", ["json"])
    assert (outcome.run, outcome.notes) == (3, ())
    changes = diff(stored / "out")
    assert changes.findings[1].text.startswith("20 added, 0 removed, 0 edited")
    assert changes.score.bias == pytest.approx((arrived.sales - predicted["mean"]).mean())
    assert {"ads", "regionnorth"} <= {move.term for move in changes.moves}


@pytest.fixture
def models(tmp_path):
    """Each run of this history is of another kind of model. Never remake it either."""
    shutil.unpack_archive(Path(__file__).parent / "format-1-models.zip", tmp_path / "models")
    return tmp_path / "models"


def test_every_stored_model_scores_as_it_did(models):
    expected = pd.read_csv(models / "expected.csv", index_col="run")
    assert [run.run for run in runs(models / "out")] == expected.index.unique().tolist()
    for run, wanted in expected.groupby("run"):
        found = regpipe.load_model(models / "out", run).predict(models / "next.csv")
        for name, values in wanted.dropna(axis=1, how="all").items():
            assert found[name].tolist() == pytest.approx(values.tolist(), rel=1e-7), (run, name)
    assert '"float64"' in (models / "out/history/000001/model.json").read_text()


def test_stored_limits_still_hold(models):
    new = pd.read_csv(models / "next.csv").assign(x=11)
    with pytest.raises(InputError, match="twice must be at most 20, but is 22"):
        regpipe.load_model(models / "out").predict(new)


def test_a_stored_series_is_compared_with(models):
    arrived, expected = pd.read_csv(models / "next.csv"), pd.read_csv(models / "expected.csv")
    arrived.to_csv(models / "sales.csv", mode="a", header=False, index=False)
    assert execute(load_study(models / "sales.yaml"), models / "out", ["json"]).run == 14
    score = diff(models / "out").score
    assert score.bias == pytest.approx(arrived.y.mean() - expected["mean"].tail(6).mean())
    assert score.worst[0] > 1
