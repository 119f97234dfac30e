"""Our numbers against R's, which make.R wrote. REGPIPE_GOLDEN names a folder of other answers."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from regpipe.data.reader import read
from regpipe.formula.compiler import Compiler
from regpipe.formula.design import Designer
from regpipe.formula.terms import expand, sides
from regpipe.inference.anova_types import MOST_WORK, type2
from regpipe.report.export.results_json import as_data
from regpipe.sample.blocks import Sample
from regpipe.sample.variables import Variables
from regpipe.study.data_keys import DataSource
from tests.helpers import result_of

FOLDER = Path(os.environ.get("REGPIPE_GOLDEN", Path(__file__).parent))

pytestmark = pytest.mark.filterwarnings("error")


def cases(name):
    text = (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8")
    unpadded = re.sub(r"([(\[]0), Inf", r"\1,Inf", text)  # R pads Inf to the width of -Inf.
    return [json.loads(line) for line in unpadded.splitlines()]


def title(case):
    return " ".join(map(str, list(case["study"]["models"].values())[-1].values()))


def differences(want, got, tolerance, at=""):
    """List where `got` lacks what `want` has."""
    if at.endswith(".terms"):
        want, got = (sorted(sorted(term.split(":")) for term in terms) for terms in (want, got))
        return [] if want == got else [f"{at}: want {want}, got {got}"]
    if isinstance(want, dict) and isinstance(got, dict):
        pairs = [(want[key], got.get(key, "absent"), f"{at}.{key}") for key in want]
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        pairs = [(*pair, f"{at}[{i}]") for i, pair in enumerate(zip(want, got, strict=True))]
    else:
        # A small p-value magnifies the error of its statistic.
        slack = tolerance * (30 if at.endswith(".p") else 1)
        same = got == (
            pytest.approx(want, rel=slack, abs=slack) if type(want) in (int, float) else want
        )
        return [] if same else [f"{at}: want {want}, got {got}"]
    return [found for a, b, place in pairs for found in differences(a, b, tolerance, place)]


@pytest.fixture(scope="module")
def sample():
    return Sample(read(DataSource(path="mixed.csv"), FOLDER, {}))


@pytest.mark.parametrize("case", cases("designs"), ids=lambda case: case["right"])
def test_the_design_has_rs_columns_and_names(case, sample):
    formula = expand(*sides(f"y ~ {case['right']}"), dot=["x", "a", "f", "g"])
    design = Designer(Compiler(Variables(sample).names, sample)).design(formula)
    assert list(design.names) == case["names"]
    sums = np.sin(np.arange(1, sample.rows + 1)) @ sample.whole.matrix(design.columns)
    assert sums.tolist() == pytest.approx(case["sums"], rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("case", cases("studies"), ids=title)
def test_the_study_has_rs_numbers(case, tmp_path):
    study = case["study"]
    result = result_of(
        tmp_path,
        FOLDER / "mixed.csv",
        **{"standard_errors": "classical", **study},
        report={"detail": "all"},
    )
    got = as_data(result)
    got |= {"rows_used": got["data"]["rows_used"], "models": {m["name"]: m for m in got["models"]}}
    for model in result.models:
        if model.fit and "marginal" in case["models"][model.name]:
            rows = type2(model.fit.classical(), result.qr, MOST_WORK)
            got["models"][model.name]["marginal"] = [
                {"term": row.term, "df": row.test.df, "p": row.test.p} for row in rows
            ]
    for name, model in case["models"].items():
        if "standard_errors" in study and model.get("coefficients", [{}])[0].get("se", 0) is None:
            # At leverage 1 R's robust errors are NaN. Ours use the pooled variance for that row.
            assert got["models"][name]["diagnostics"]["max_leverage"] == 1
            assert got["models"][name]["coefficients"][0]["se"] > 0
            model["coefficients"] = [{"estimate": row["estimate"]} for row in model["coefficients"]]
        rows = model.get("coefficients", []), got["models"][name].get("coefficients", [])
        for theirs, ours in zip(*rows, strict=False):
            for end in ("low", "high"):
                # confint() interpolates between a few fits, and gives none near an edge.
                if (value := theirs.pop(f"profile_{end}", None)) is not None:
                    assert ours[f"ci_{end}"] == pytest.approx(value, abs=0.01 * ours["se"])
    # Iteration stops on the deviance, which leaves the estimates half as many digits.
    iterated = "family" in study["models"]["m1"] or "boxcox" in study.get("responses", ())
    want = {key: case[key] for key in ("rows_used", "models", "nested_tests")}
    found = differences(want, got, 1e-6 if iterated else 1e-8)
    assert not found, "\n".join(found[:3])
