"""Clustered and Newey-West errors, against the answers that answers.R wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.report.export.results_json import as_data
from tests.helpers import result_of

R = json.loads(Path(__file__).with_name("answers.json").read_text())


def results(folder, **keys):
    keys = {"models": {"m": "Ozone ~ Temp + Wind"}, "filter": "!is.na(Solar.R)", **keys}
    return as_data(result_of(folder, "airquality", **keys))


def errors(part):
    return [row["se"] for row in part["coefficients"]]


@pytest.mark.parametrize(
    ("answer", "keys"),
    [
        ("month", {"standard_errors": "cluster", "group": "Month"}),
        ("month", {"standard_errors": "cluster", "cv": {"group": "Month", "folds": 5}}),
        ("weighted", {"standard_errors": {"cluster": "Month"}, "weights": "Solar.R"}),
        ("counts", {"standard_errors": {"cluster": "Month"}, "family": "poisson"}),
        ("two_way", {"standard_errors": {"cluster": ["Month", "Day"]}}),
        ("lags", {"standard_errors": {"hac": 3}}),
        ("rule_of_thumb", {"standard_errors": "hac", "family": "poisson"}),
        ("panel", {"standard_errors": {"hac": 2}, "time": "Day"}),
    ],
)
def test_the_table_has_the_errors_that_the_study_names(tmp_path, answer, keys):
    found = results(tmp_path, **keys)
    assert errors(found["models"][0]) == pytest.approx(R[answer], rel=1e-6)
    assert errors(found["findings_errors"]) == errors(found["models"][0])


def test_auto_keeps_the_table_of_r_and_clusters_the_findings(tmp_path):
    found = results(tmp_path, group="Month")
    classical = results(tmp_path, standard_errors="classical")
    assert found["models"][0]["coefficients"] == classical["models"][0]["coefficients"]
    assert errors(found["findings_errors"]) == pytest.approx(R["reduced_bias"], rel=1e-8)
    assert {finding["errors"] for finding in found["findings"]} == {"cr2"}


def test_a_mean_of_unequal_clusters_has_the_df_of_bell_and_mccaffrey(tmp_path):
    rng, sizes = np.random.default_rng(0), np.array([40, 9, 7, 7, 5, 3, 2, 2])
    group = np.repeat(np.arange(8), sizes)
    data = {"g": group, "y": rng.normal(size=8)[group] + rng.normal(size=75)}
    chosen = result_of(tmp_path, data, models={"m": "y ~ 1"}, group="g").chosen
    loadings = (np.eye(75) - 1 / 75) @ (np.eye(8)[group] / np.sqrt(1 - sizes / 75))
    values = np.linalg.eigvalsh(loadings.T @ loadings)
    expected = values.sum() ** 2 / np.square(values).sum()
    assert chosen.safeguards.covariance.degrees(np.eye(1)) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"standard_errors": "cluster"}, "clustering needs a column"),
        ({"standard_errors": {"cluster": "Moth"}}, "Month"),
        ({"group": "Month", "filter": "Month == 5"}, "has one value"),
        ({"group": "Month", "cv": {"group": "Day"}}, "differs from `group`"),
        ({"time": "word", "derive": {"word": "ifelse(Day > 3, 'a', 'b')"}}, "is text"),
        ({"standard_errors": "robust"}, "hc3"),
    ],
)
def test_errors_that_cannot_be_computed_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        results(tmp_path, **keys)
