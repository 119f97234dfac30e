import csv
import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from regpipe.cli.app import app
from regpipe.errors import InputError
from tests.helpers import STUDIES, write_study

STOPPING = STUDIES / "stopping.yaml"


def predict(study, new, *options):
    arguments = [str(word) for word in ("predict", study, new, *options)]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def saved(folder, text):
    (folder / "new.csv").write_text(text, "utf-8")
    return folder / "new.csv"


def test_the_interval_is_rs(tmp_path):
    study = write_study(tmp_path, "cars", models={"line": "dist ~ speed"})
    (row,) = predict(study, saved(tmp_path, "speed\n21\n"))
    # predict(lm(dist ~ speed, cars), data.frame(speed = 21), interval = "prediction")
    found = [float(row[key]) for key in ("fit", "pi_low", "pi_high")]
    assert found == pytest.approx([65.00149, 33.42257, 96.5804], abs=1e-5)
    assert row["fit_is"] == "mean"


def test_every_row_comes_back_with_a_prediction_or_a_reason(tmp_path):
    new = saved(tmp_path, "Petal.Width,Species\n0.2,setosa\n9,setosa\n,setosa\n1,rose\n")
    rows = predict(STUDIES / "iris.yaml", new, "--model", "within species")
    assert [bool(row["fit"]) for row in rows] == [True, True, False, False]
    assert [bool(row["extrapolation"]) for row in rows] == [False, True, False, False]
    assert "missing" in rows[2]["reason"]
    assert "rose" in rows[3]["reason"]


def test_the_inputs_cells_are_copied_and_none_becomes_a_formula(tmp_path):
    text = 'id,speed,=note,change\n007,10.50,=1+1,-3\n12345678901234567890,9,"a,""b""",-x\n'
    first, second = predict(STOPPING, saved(tmp_path, text))
    assert list(first.items())[:4] == [
        ("id", "007"), ("speed", "10.50"), ("'=note", "'=1+1"), ("change", "-3"),
    ]  # fmt: skip
    assert list(second.values())[:4] == ["12345678901234567890", "9", 'a,"b"', "'-x"]


def test_an_input_column_keeps_a_name_that_a_prediction_would_take(tmp_path):
    (row,) = predict(STOPPING, saved(tmp_path, "speed,mean\n10,mine\n"), "--average")
    assert row["mean"] == "mine"
    assert float(row["predicted_averaged_mean"]) > 0


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_other_formats_give_the_same_predictions(tmp_path, kind):
    frame = pd.DataFrame({"speed": [10.5, None], "road": pd.Categorical(["wet", "dry"])})
    frame["day"] = pd.to_datetime(["2020-01-02", "2020-01-03"])
    write = frame.to_parquet if kind == "parquet" else frame.to_excel
    write(tmp_path / f"new.{kind}", index=False)
    expected = predict(STOPPING, saved(tmp_path, frame.to_csv(index=False)))
    assert predict(STOPPING, tmp_path / f"new.{kind}") == expected


def test_a_file_is_written_but_never_over_an_input(tmp_path):
    new = saved(tmp_path, "speed\n10\n")
    assert predict(STOPPING, new, "--out", tmp_path / "out.csv") == []
    assert pd.read_csv(tmp_path / "out.csv").fit[0] == float(predict(STOPPING, new)[0]["fit"])
    with pytest.raises(InputError, match="an input"):
        predict(STOPPING, new, "--out", new)


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(InputError, match=r"new\.csv: .* no 'speed'"):
        predict(STOPPING, saved(tmp_path, "velocity\n10\n"))
