"""studies/juice.yaml, week by week through the command line."""

import re
from datetime import UTC

import pandas as pd
import pytest

from regpipe.cli import main
from regpipe.runs import rerun_checks
from tests.helpers import ROOT


def test_a_change_of_units_a_late_file_and_a_repair(tmp_path, monkeypatch, capsys):
    data = pd.read_csv(ROOT / "studies/data/juice.csv", parse_dates=["week"])
    weeks = data.week.drop_duplicates().tail(10).tolist()
    study = (ROOT / "studies/juice.yaml").read_text().replace("# max_age", "max_age")
    (tmp_path / "juice.yaml").write_text(study)
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)

    def command(*words):
        monkeypatch.setattr("sys.argv", ["regpipe", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code or 0, out, " ".join(err.split())

    def play(today, arrived=None, words="", **factors):
        """Return the exit code of that week's run, and the run that then scores the next week."""
        last = weeks[today if arrived is None else arrived]
        now = (weeks[today] + pd.Timedelta(days=9)).tz_localize(UTC).to_pydatetime()
        monkeypatch.setattr(rerun_checks, "now", lambda: now)
        rows = data[data.week <= last].copy()
        for name, (week, factor) in factors.items():
            rows.loc[rows.week == weeks[week], name] *= factor
        rows.to_csv("data/juice.csv", index=False)
        code, _, said = command("run", "juice.yaml", "--quiet", "--format", "json")
        assert words in said if code else said == ""
        data[data.week == weeks[today + 1]].drop(columns="cartons").to_csv("next.csv", index=False)
        scored, out, said = command("predict", "reports/juice", "next.csv")
        assert (scored, len(out.splitlines())) == (0, 5)
        return code, int(re.search(r"with run (\d+)", said)[1])

    assert play(0) == (0, 1)
    assert play(1) == (0, 2)
    assert play(2, price=(2, 100), words="price must be at most 6, but is") == (2, 2)
    assert play(3) == (0, 3)
    # Ounces in place of cartons break no limit, and fail for as long as they are in the file.
    assert play(4, cartons=(4, 64), words="cartons averages") == (3, 3)
    assert play(5, cartons=(4, 64), words="cartons averages") == (3, 3)
    assert play(6) == (0, 6)
    assert play(7, arrived=6, words="more than 14 days ago") == (3, 6)
    assert play(8) == (0, 7)

    data.tail(4).assign(price=279).to_csv("next.csv", index=False)
    code, out, said = command("predict", "reports/juice", "next.csv")
    assert (code, out, "but is 279 in row 1" in said) == (2, "", True)
