"""Contrasts stored with a factor in an R file. The coefficients are from R 4.5's lm()."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import regpipe
from regpipe import runner
from regpipe.errors import InputError
from regpipe.formula.expression import Scope
from regpipe.report.export.r.script import r_files
from regpipe.runs.store.stored_model import from_data, to_data
from regpipe.table import Column

DATA = Path(__file__).parent / "files" / "declared.rds"


def slopes(right, **keys):
    model = regpipe.compare(DATA, {"m": f"y ~ {right}"}, **keys).to_dict()["models"][0]
    return {row["term"]: row["estimate"] for row in model["coefficients"][1:]}


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("sum", {"sum1": -0.233333, "sum2": -0.283333}),
        ("helmert", {"helmert1": -0.025, "helmert2": 0.258333}),
        ("SAS", {"SASa": -0.75, "SASb": -0.8}),
        ("poly", {"poly.L": 0.53033, "poly.Q": 0.347011}),
        ("treatment", {"treatmentb": -0.05, "treatmentc": 0.75}),
        ("planned", {"plannedfirst": -0.116667, "plannedrest": -0.4}),
        ("single", {"single1": -0.025}),
        ("factor(sum)", {"factor(sum)b": -0.05, "factor(sum)c": 0.75}),
        ("as.factor(sum)", {"as.factor(sum)1": -0.233333, "as.factor(sum)2": -0.283333}),
    ],
)
def test_stored_contrasts_give_the_coefficients_of_r(right, expected):
    assert slopes(right) == pytest.approx(expected, abs=1e-6)


def test_contrasts_go_when_a_level_has_no_rows_or_the_study_names_a_baseline():
    assert slopes("sum", filter='sum != "c"') == pytest.approx({"sumb": -0.05})
    expected = {"sumb": -0.05, "sumc": 0.75}
    assert slopes("sum", columns={"sum": {"reference": "a"}}) == pytest.approx(expected)


def test_contrasts_from_an_unknown_function_stop_only_a_study_that_uses_them():
    with pytest.raises(InputError, match="only R can work out"):
        slopes("own")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_r_script_keeps_the_contrasts(tmp_path):
    (tmp_path / "s.yaml").write_text(f"data: {DATA}\nmodels: {{m: y ~ planned, n: y ~ single}}\n")
    for name, content in r_files(runner.run(regpipe.load(tmp_path / "s.yaml"))).items():
        (tmp_path / name).write_bytes(content)
    code = 'x <- capture.output(source("reproduce.R")); cat(coef(fits$m)[-1], coef(fits$n)[-1])'
    done = subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, check=True)
    found = list(map(float, done.stdout.split()))
    assert found == pytest.approx([-0.116667, -0.4, -0.025], abs=1e-6)


@pytest.mark.parametrize(("right", "ending"), [("sum", ", unless contrasts"), ("treatment", ".")])
def test_the_report_claims_no_baseline_for_a_factor_with_contrasts(tmp_path, right, ending):
    plain = {"treatment": {"reference": "a"}}
    regpipe.compare(DATA, {"m": f"y ~ {right}"}, columns=plain).write(tmp_path, ["html"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"The first level is the baseline{ending}" in page


@pytest.mark.parametrize("right", ["sum", "planned", "single"])
def test_a_stored_model_keeps_the_contrasts(tmp_path, right):
    (tmp_path / "s.yaml").write_text(f"data: {DATA}\nmodels: {{m: y ~ {right}}}\n")
    chosen = runner.run(regpipe.load(tmp_path / "s.yaml")).chosen
    stored = from_data(json.loads(json.dumps(to_data(chosen, None))))
    # A later file need not store the contrasts, nor have its levels in the same order.
    later = Scope({right: Column(np.array([2.0, 1.0, 0.0]), "factor", ("c", "b", "a"))}, 3)
    expected = {
        "sum": [[1, 0], [0, 1], [-1, -1]],
        "planned": [[2, 0], [-1, 1], [-1, -1]],
        "single": [[-1], [1], [0]],
    }
    assert later.matrix(stored.fit.columns)[:, 1:].tolist() == expected[right]
    assert stored.fit.estimates == pytest.approx(chosen.fit.estimates)
