"""Ordinal and zero-inflated fits beside polr() and zeroinfl(). answers.R writes the cases."""

import json
from pathlib import Path

import numpy as np
import pytest

from regpipe.inference.coefficients import coefficients, listed
from regpipe.models import CLASSICAL, SharedQR, fit
from regpipe.planning.plan import plan
from regpipe.study.study import load_study
from tests.helpers import write_study

CASES = json.loads((Path(__file__).parent / "answers.json").read_text())


def assert_agrees(folder, case):
    keys = {"standard_errors": {"cluster": "site"}} | ({"weights": "w"} if case["weighted"] else {})
    planned = plan(
        load_study(write_study(folder, case["data"], models={"m": case["model"]}, **keys))
    )
    sample = planned.dataset.sample
    made = fit(planned.selection.entrants[0].model, SharedQR(sample))

    def table(errors):
        rows = listed(made, coefficients(made, made.covariance(errors, sample)))
        return np.array([(row.estimate, row.se) for row in rows]).T

    estimates, se = table(CLASSICAL)
    assert made.k == case["k"]
    assert made.likelihood.value == pytest.approx(case["log_likelihood"], abs=1e-4)
    assert made.predict(sample.whole).mean[:5] == pytest.approx(case["mean"], rel=1e-3)
    if made.diverged:  # R stops somewhere else on the way to infinity.
        assert max(se or np.inf for se in case["se"]) > 20 or case["more"]["theta"] > 1000
        return
    assert (estimates - case["estimates"]) / se == pytest.approx(0, abs=2e-3)
    assert se == pytest.approx(case["se"], rel=5e-3)  # R's Hessian is numerical.
    if theta := case["more"].get("theta"):
        assert made.statistics()["theta"] == pytest.approx(theta, rel=1e-3)
    if clustered := case["more"].get("clustered"):
        assert table(planned.errors)[1] == pytest.approx(clustered, rel=5e-3)


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case["model"].values()))
def test_a_fit_is_rs(tmp_path, case):
    assert_agrees(tmp_path, case)
