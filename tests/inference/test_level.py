"""`level` reaches every interval and heading, and leaves the checks alone."""

import json

import numpy as np
import pytest
from scipy import stats

from regpipe.report.export.results_json import as_data
from regpipe.report.outline import report
from regpipe.report.render.pages import to_draft
from regpipe.runs.store.stored_model import from_data, to_data
from tests.helpers import result_of


def rows(skewed=False):
    rng = np.random.default_rng(3)
    x, z, group = rng.normal(size=200), rng.normal(size=200), np.arange(200) % 10
    noise = rng.exponential(size=200) if skewed else rng.normal(size=200)
    y = 9 + x + rng.normal(size=10)[group] / 2 + noise
    return {"x": x, "z": z, "g": group, "y": y, "n": rng.poisson(np.exp(1 + x / 3))}


@pytest.mark.parametrize(
    "keys",
    [
        {"models": {"m": "y ~ x + z"}},
        {"models": {"m": "y ~ x + z"}, "responses": "boxcox"},
        {"models": {"m": {"stepwise": "y ~ x + z"}}},
        {"models": {"m": "y ~ x + (1 | g)"}},
        {"models": {"m": "n ~ x + z"}, "family": "poisson"},
    ],
)
def test_every_interval_narrows_and_is_named(tmp_path, keys):
    keys = keys | {"predict": [{"x": 1, "z": 0}]}
    usual, narrow = (result_of(tmp_path, rows(True), level=v, **keys) for v in (0.95, 0.825))

    def widths(value):
        if isinstance(value, dict):
            for kind in ("ci", "pi"):
                if value.get(f"{kind}_low") is not None:
                    yield value[f"{kind}_high"] - value[f"{kind}_low"]
            value = list(value.values())
        for item in value if isinstance(value, list) else ():
            yield from widths(item)

    before, after = (np.array([*widths(as_data(result))]) for result in (usual, narrow))
    assert len(before) > 5
    assert (after < before).all()
    assert as_data(usual)["assumptions"] == as_data(narrow)["assumptions"]
    made = report(narrow)
    headings = " ".join(column.group for table in made.tables.values() for column in table.columns)
    assert "82.5% CI" in headings
    assert "95%" not in headings
    assert "82.5% CI" in to_draft(made)
    assert "95% CI" not in to_draft(made)


def test_a_finding_is_clear_at_the_level_asked_for(tmp_path):
    def finding(level):
        keys = {"models": {"m": "y ~ x + z"}, "standard_errors": "classical", "level": level}
        result = result_of(tmp_path, rows() | {"y": rows()["y"] + rows()["z"] / 10}, **keys)
        return next(f for f in as_data(result)["findings"] if f["predictor"] == "z")

    p = finding(0.95)["p"]
    assert finding(1 - 1.1 * p)["clear"]
    assert not finding(1 - 0.9 * p)["clear"]


def test_a_stored_model_keeps_its_level(tmp_path):
    result = result_of(tmp_path, rows(), models={"m": "y ~ x"}, level=0.8)
    stored = from_data(json.loads(json.dumps(to_data(result.chosen, None))))
    assert stored.covariance.critical(np.eye(2)) == pytest.approx(stats.t.ppf(0.9, 198))
