import pandas as pd
import pytest

import regpipe
from tests.helpers import STUDIES, write_study


def test_a_rerun_on_new_data_shows_in_history_and_diff(tmp_path):
    cars, out = pd.read_csv(STUDIES / "data" / "cars.csv"), tmp_path / "out"
    study = write_study(tmp_path, cars[:40], models={"line": "dist ~ speed"})
    first = regpipe.run(study).best.coefficients.estimate
    assert not regpipe.run_pipeline(study, out, "json")[str(study)].skipped
    assert next(regpipe.watch(study, out, ["json"]))[0].skipped
    assert regpipe.diff(study, out=out)[0].empty
    cars.to_csv(tmp_path / "data.csv", index=False)
    regpipe.run_pipeline(study, out, ["json"])
    assert regpipe.history(study, out).rows_used.tolist() == [40, 50]
    findings, moves = regpipe.diff(study, out=out)
    assert findings.text.str.contains("10").any()
    assert moves.set_index("term").before["speed"] == pytest.approx(first["speed"])


def test_a_broken_study_is_returned_and_a_wrong_argument_is_raised(tmp_path):
    study = write_study(tmp_path, "cars", models={"line": "dist ~ sped"})
    (error,) = regpipe.run_pipeline(study, tmp_path / "out", ["json"]).values()
    assert isinstance(error, regpipe.InputError)
    with pytest.raises(regpipe.InputError, match="Did you mean 'html'"):
        regpipe.run_pipeline(study, tmp_path / "out", ["htm"])


def test_a_schedule_names_the_study_and_the_time(tmp_path):
    study = write_study(tmp_path, "cars", models={"line": "dist ~ speed"})
    line = regpipe.schedule(study, every="day", at="07:30")
    assert "30 7 * * *" in line
    assert str(study) in line
