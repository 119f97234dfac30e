import json
import subprocess

import numpy as np
import pandas as pd
import pytest

from regpipe.errors import InputError
from regpipe.formula import Scope
from regpipe.report.export.r.script import r_files
from regpipe.report.export.results_json import as_data
from regpipe.runs.store.stored_model import from_data, to_data
from regpipe.selection import cross_validation as cv
from regpipe.table import Column
from tests.helpers import models_of, result_of


@pytest.fixture
def houses():
    rng, n = np.random.default_rng(0), 200
    data = pd.DataFrame({"lot": rng.lognormal(size=n), "age": rng.uniform(0, 50, n)})
    data["zone"] = ["moor", "fen", "fen", *rng.choice(["city", "town"], n - 3)]
    data["garage"] = rng.choice(["one", "two"], n)
    data["pool"] = rng.choice(["TRUE", "FALSE"], n)
    data["y"] = np.log(data.lot) - 0.02 * data.age + rng.normal(size=n)
    for name in ("lot", "garage", "pool"):
        data[name] = data[name].mask(rng.random(n) < 0.2)
    data.loc[10, "y"] = np.nan
    return data


def estimates(result):
    return {row.term: row.estimate for row in result.chosen.coefficients}


def test_it_equals_a_fit_to_columns_filled_by_hand(tmp_path, houses):
    result = result_of(tmp_path, houses, models={"m": "y ~ log(lot) + garage"}, impute="simple")
    rows = houses.dropna(subset="y")
    columns = {
        "(Intercept)": np.ones(len(rows)),
        "log(lot)": np.log(rows.lot.fillna(rows.lot.median())),
        "garagetwo": rows.garage == "two",
        "garage(Missing)": rows.garage.isna(),
        "is.na(lot)TRUE": rows.lot.isna(),
    }
    expected = np.linalg.lstsq(np.array([*columns.values()], float).T, rows.y)[0]
    assert estimates(result) == pytest.approx(dict(zip(columns, expected, strict=True)))
    assert as_data(result)["findings"] == []
    assert "filled" in [warning.kind for warning in result.warnings]


def test_a_model_with_nothing_filled_keeps_its_findings(tmp_path, houses):
    results = (
        result_of(tmp_path, houses, models={"m": "y ~ log(age) + zone"}, impute=impute)
        for impute in (None, "simple")
    )
    plain, simple = ([f["text"] for f in as_data(result)["findings"]] for result in results)
    assert simple == plain != []


def test_each_fold_takes_the_median_of_its_training_rows(tmp_path, houses):
    result = result_of(tmp_path, houses, models={"m": "y ~ log(lot)"}, impute="simple")
    lot = result.dataset.names["lot"]
    for training, test in cv.splits(result.qr, result.plan.selection.splitting, 0):
        own = houses.lot[training.sample.index].median()
        for rows in (training.sample, test):
            assert rows.whole.values(lot) == pytest.approx(houses.lot[rows.index].fillna(own))


def test_every_new_row_gets_a_prediction_and_the_stored_model_agrees(tmp_path, houses):
    new = [{"lot": "", "age": "", "zone": zone, "garage": "six"} for zone in ("dale", "fen", "")]
    models = {"m": "y ~ log(lot) + poly(age, 2) + zone + garage"}
    result = result_of(tmp_path, houses, models=models, impute="simple", lump=5, predict=new)
    found = result.chosen.detail.predictions
    assert np.isfinite(found.fit).all()
    assert found.fit[0] == found.fit[1] != found.fit[2]
    assert all("was taken as" in note for note in found.extrapolations)
    stored = from_data(json.loads(json.dumps(to_data(result.chosen, None))))
    gap, unseen = Column(np.full(1, np.nan)), Column(np.zeros(1), "factor", ("dale",))
    row = Scope({"lot": gap, "age": gap, "zone": unseen, "garage": unseen}, 1)
    assert stored.fit.predict(row).mean == pytest.approx(found.fit[:1])


def test_one_column_can_be_lumped_with_no_imputation(tmp_path, houses):
    keys = {"models": {"m": "y ~ zone"}, "predict": [{"zone": "dale"}]}
    result = result_of(tmp_path, houses, columns={"zone": {"lump": 5}}, **keys)
    assert [*estimates(result)] == ["(Intercept)", "zonetown", "zoneOther"]
    assert result.chosen.detail.predictions.fit == pytest.approx([houses.y[:3].mean()])
    with pytest.raises(InputError, match="type: factor"):
        result_of(tmp_path, houses, models={"m": "y ~ age"}, columns={"age": {"lump": 5}})


def test_each_step_of_a_ladder_has_its_own_indicators(tmp_path, houses):
    result = result_of(tmp_path, houses, models={"l": {"ladder": "y ~ lot * age"}}, impute="simple")
    terms = [model["terms"] for model in models_of(result).values()]
    assert len(terms) == 5
    assert all(("lot" in own) == ("is.na(lot)" in own) for own in terms)


def test_an_impossible_log_is_not_taken_for_a_gap(tmp_path, houses):
    keys = {"derive": {"odd": "log(age - 10)"}, "models": {"a": "y ~ odd", "b": "y ~ age"}}
    result = result_of(tmp_path, houses, impute="simple", **keys)
    assert "undefined" in models_of(result)["a"]["reason"]


@pytest.mark.r
def test_the_r_script_repeats_the_fit(tmp_path, houses):
    keys = {"models": {"m": "y ~ ."}, "impute": "simple", "lump": 5, "center": "lot"}
    result = result_of(tmp_path, houses, **keys)
    for name, content in r_files(result).items():
        (tmp_path / name).write_bytes(content)
    code = 'source("reproduce.R"); cat("\\n", format(coef(fits$m), digits = 12))'
    done = subprocess.run(
        ["Rscript", "-e", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    found = [*map(float, done.stdout.splitlines()[-1].split())]
    assert found == pytest.approx([*estimates(result).values()])


def test_the_checks_do_not_speak_of_findings_that_are_withheld(tmp_path):
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 9, 300)
    data = pd.DataFrame({"x": x, "y": x + x * rng.normal(size=300), "z": np.sin(np.arange(300))})
    data.loc[::10, "z"] = np.nan
    for impute in ("simple", "multiple"):
        result = result_of(tmp_path, data, models={"m": "y ~ x + z"}, impute=impute)
        [reason] = (c.reason for c in result.assumptions if c.name == "constant_variance")
        assert "prediction intervals allow" in reason
        assert ("findings" in reason) == (impute == "multiple")
