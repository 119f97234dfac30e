"""Scoring rows with a stored model."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.cli import main
from regpipe.errors import ChecksFailed, InputError
from tests.helpers import ROOT, write_study

NEW = pd.DataFrame(
    {"x": [1.5, 4.0, 40.0, np.nan], "g": ["a", "b", "c", "a"], "firm": [1, 2, 77, 3]}
)


def rows(count=400, seed=1):
    rng = np.random.default_rng(seed)
    x, firm = rng.uniform(1, 5, count), np.arange(count) % 20
    data = pd.DataFrame({"x": x, "g": rng.choice(list("abc"), count), "firm": firm})
    return data.assign(
        year=np.arange(count) // 20,
        y=30 + x + x**2 * rng.normal(size=count) / 3,
        alike=30 + x + 2 * np.sin(firm) + rng.normal(size=count),
        n=rng.negative_binomial(2, 2 / (2 + 3 * x)),
        gappy=np.where(rng.random(count) < 0.2, np.nan, x),
    )


STUDIES = {
    "uneven spread": {"models": ["y ~ poly(x, 2) + g"], "center": "x", "level": 0.8},
    "a log": {"models": ["log(y) ~ ns(x, 3)"]},
    "clusters": {"models": ["alike ~ x"], "group": "firm"},
    "overdispersed": {"models": ["n ~ x"], "family": "poisson"},
    "mixed counts": {"models": ["n ~ x + (1 | firm)"], "family": "poisson"},
    "two absorbed": {"models": ["alike ~ x | firm + year"]},
    "imputed": {"models": ["y ~ gappy + g"], "impute": "multiple"},
    "filled": {"models": ["y ~ log(gappy) + g"], "impute": "simple"},
    "no terms": {"models": ["y ~ 0"]},
    "lags": {
        "models": ["diff(y) ~ lag(x, 2) + trailing_mean(y, 3)"],
        "time": "year",
        "group": "firm",
    },
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_stored_run_scores_as_the_study_does(tmp_path, name):
    result = regpipe.compare(rows(), stability="off", **STUDIES[name])
    result.write(tmp_path / "out", ["json"])
    new = NEW.assign(gappy=NEW.x, year=20 if name == "lags" else 3)
    found = regpipe.load_model(tmp_path / "out").predict(new)
    pd.testing.assert_frame_equal(found, result.predict(new), rtol=1e-9)
    assert found["fit"].notna().iloc[:2].all()


@pytest.mark.parametrize("name", ["uneven spread", "clusters", "imputed"])
def test_a_saved_model_holds_no_rows(tmp_path, name):
    sizes = []
    for count in (400, 2400):
        regpipe.compare(rows(count), stability="off", **STUDIES[name]).chosen.save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0] < 9000


def test_intervals_keep_the_few_degrees_of_freedom_of_a_rare_level():
    rng, rare = np.random.default_rng(2), np.arange(200) < 5
    data = pd.DataFrame({"rare": rare, "y": rng.normal(size=200) * np.where(rare, 9, 1)})
    found = regpipe.compare(data, ["y ~ rare"]).predict({"rare": [True, False]})
    errors = data.groupby("rare").y.sem()[::-1].to_numpy()
    assert ((found.ci_high - found.fit) / errors).tolist() == pytest.approx(
        [2.776, 1.972], abs=0.02
    )


def test_a_future_date_is_no_extrapolation():
    days = pd.date_range("2024-01-01", periods=60)
    data = rows(60).assign(day=days)
    new = {"day": pd.to_datetime(["2025-06-01", "2025-06-01", "2020-01-01"]), "x": [3, 30, 3]}
    notes = regpipe.compare(data, ["alike ~ x + day"]).predict(new)["extrapolation"]
    assert notes.fillna("").str[:5].tolist() == ["", "x = 3", "day ="]


def test_a_future_row_is_judged_in_its_own_season():
    random, days = np.random.default_rng(1), pd.date_range("2021-01-04", periods=157, freq="7D")
    heat = 10 - 10 * np.cos(days.day_of_year / 58.13) + random.normal(size=157)
    data = pd.DataFrame({"day": days, "heat": heat, "y": heat + random.normal(size=157)})
    new = {"day": pd.to_datetime(["2024-07-01", "2024-07-01"]), "heat": [20, 10]}
    notes = regpipe.compare(data, ["y ~ heat + fourier(day, 1)"]).predict(new)["extrapolation"]
    assert notes.notna().tolist() == [False, True]


class Shop:
    def __init__(self, folder, capsys, patch):
        self.folder, self.capsys, self.patch = folder, capsys, patch
        NEW.head(2).to_csv(folder / "new.csv", index=False)

    def write(self, data):
        checks = {"signs": {"x": "positive"}}
        write_study(self.folder, data, models={"m": "alike ~ x"}, checks=checks)

    def __call__(self, *words):
        """Return the exit code, the predictions and the messages."""
        self.capsys.readouterr()
        self.patch.setattr("sys.argv", ["regpipe", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self.capsys.readouterr()
        return stop.value.code or 0, out, " ".join(err.split())


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made = Shop(tmp_path, capsys, monkeypatch)
    for data, code in ((rows(), 0), (rows().assign(x=lambda d: -d.x), 3)):
        made.write(data)
        assert made("run", "study.yaml", "--format", "json")[0] == code
    return made


def test_the_latest_run_that_passed_scores_without_the_study(shop):
    shop.write(rows())
    wanted = shop("predict", "study.yaml", "new.csv")[1]
    for name in ("study.yaml", "data.csv"):
        (shop.folder / name).unlink()
    code, out, said = shop("predict", "reports/study", "new.csv")
    assert (code, out) == (0, wanted)
    assert "with run 1 of" in said
    assert "The latest run, 2, failed" in said
    code, out, said = shop("predict", "reports/study", "new.csv", "--run", 2)
    assert (code, out == wanted, "Run 2 failed its checks: signs" in said) == (0, False, True)
    shop("accept", "reports/study")
    assert regpipe.load_model("reports/study").run == 2


def test_a_study_whose_checks_fail_predicts_nothing(shop):
    code, out, said = shop("predict", "study.yaml", "new.csv", "--out", "scores.csv")
    assert (code, out, "check failed: signs" in said) == (3, "", True)
    assert not (shop.folder / "scores.csv").exists()
    with pytest.raises(ChecksFailed):
        regpipe.predict("study.yaml", NEW)


def test_no_run_that_passed_is_a_failed_check(shop):
    shutil.rmtree("reports/study/history/000001")
    code, _, said = shop("predict", "reports/study", "new.csv")
    assert (code, "passed its checks" in said) == (3, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["reports/study", "new.csv", "--run", 7], "has no run 7"),
        (["reports/study", "new.csv", "--average"], "only the chosen model"),
        (["study.yaml", "new.csv", "--run", 1], "output folder"),
        ([".", "new.csv"], "there are no runs"),
    ],
)
def test_a_wrong_request_is_explained(shop, words, message):
    code, _, said = shop("predict", *words)
    assert (code, message in said) == (2, True), said


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"regpipe_model": 99}, "newer regpipe"),
        ({"fit": {}}, "damaged"),
        ({"nodes": [["eval", {}, []]]}, "damaged"),
    ],
)
def test_a_file_that_is_no_model_is_refused(tmp_path, change, message):
    file = tmp_path / "model.json"
    regpipe.compare(rows(), ["y ~ x"]).chosen.save(file)
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=message):
        regpipe.load_model(file)


def test_a_run_from_before_models_were_stored_says_what_to_do():
    [folder, *_] = (path.parent for path in (ROOT / "tests/runs/format-1").rglob("history"))
    with pytest.raises(InputError, match="Run the study again"):
        regpipe.load_model(folder)
