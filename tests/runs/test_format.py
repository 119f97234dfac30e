"""format-1/ was written by regpipe 0.1.0. Every later release must open it: never remake it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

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
