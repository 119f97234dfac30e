"""A study with `by`: its runs, its summary, and scoring by group or by data file."""

import csv
import io
import json
import shutil
from pathlib import Path
from threading import Event, Timer

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

import regpipe
from regpipe.cli.app import app
from regpipe.errors import ChecksFailed, InputError
from regpipe.inference.across_groups import holm, homogeneity, moderated
from regpipe.planning import groups
from regpipe.runs.batch import run_pipeline
from regpipe.runs.tasks import processes
from regpipe.study.pipeline import load_pipeline

SLOPES = {"Chicago": 2.0, "Denver": -1.0, "New York": 2.0}
MODELS = {"line": "y ~ x", "both": "y ~ x + w"}
NEW = "city,x,w\nDenver,1,0\nChicago,1,0\nBoston,1,0\n,1,0\nDenver,2,0\n"


def rows(slopes=SLOPES, count=40, seed=1):
    rng, parts = np.random.default_rng(seed), []
    for city, slope in slopes.items():
        x, w = rng.uniform(0, 3, (2, count))
        y = 10 + slope * x + rng.normal(size=count) / 3
        parts.append(pd.DataFrame({"city": city, "x": x, "w": w, "y": y}).round(3))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text(NEW)


def write(file, content):
    with open(file, "w", encoding="utf-8") as opened:
        opened.write(
            content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        )


def run(data=None, formats=("json",), **keys):
    if data is not None:
        data.to_csv("d.csv", index=False)
    write("s.yaml", {"data": "d.csv", "by": "city", "models": MODELS, "stability": "off", **keys})
    return regpipe.run_pipeline("s.yaml", formats=formats)["s.yaml"]


def runs():
    found = regpipe.history("s.yaml")
    return found.groupby(found.folder.str.extract(r"([^/\\]+)$")[0]).run.max().to_dict()


def cli(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def predicted(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def fits(found):
    return [round(float(row["fit"])) if row["fit"] else None for row in found]


def test_a_group_gets_what_a_study_filtered_to_it_gets():
    data = rows().sample(frac=1, random_state=1)
    keys = {"center": "x", "test": 0.25, "stability": "off"}
    own = regpipe.compare(data, {"dot": "y ~ .", "line": "y ~ x"}, by="city", **keys)["Denver"]
    plain = {"dot": "y ~ x + w", "line": "y ~ x"}
    alone = regpipe.compare(data, plain, filter='city == "Denver"', **keys)
    pd.testing.assert_frame_equal(own.findings, alone.findings)
    pd.testing.assert_frame_equal(own.coefficients, alone.coefficients)
    assert own.to_dict()["test"] == alone.to_dict()["test"]


def test_derive_lags_and_further_files_are_within_the_group():
    data = rows().assign(week=lambda d: d.index % 40)
    rows(count=5, seed=2).assign(week=lambda d: 40 + d.index % 5).to_csv("t.csv", index=False)
    found = regpipe.compare(
        data, ["y ~ share + lag(w, 1)"], by="city", time="week", derive={"share": "x - mean(x)"},
        stability="off",
    )  # fmt: skip
    assert list(found.groups.rows_used) == [39, 39, 39]
    assert found.coefficients.estimate["Denver", "(Intercept)"] == pytest.approx(8.5, abs=0.4)
    next_week = {"city": ["Denver", "Chicago"], "week": 40, "x": 1.5}
    assert list(found.predict(next_week).fit) == pytest.approx([8.5, 13], abs=0.6)
    new = [{"city": "Denver", "x": 1}]
    found = regpipe.compare(data, ["y ~ x"], by="city", test="t.csv", predict=new)
    assert [own.to_dict()["data"]["rows_held_back"] for own in found.values()] == [5, 5, 5]
    has = ["predictions" in own.to_dict()["models"][0] for own in found.values()]
    assert has == [False, True, False]


def test_only_a_group_whose_rows_changed_runs_again():
    data = rows().assign(kind=lambda d: np.where(d.index % 2, "b", "c"))
    assert not run(data).skipped
    assert run().skipped
    first = pd.DataFrame([{"city": "Chicago", "x": 1, "w": 1, "y": 12, "kind": "a"}])
    assert not run(pd.concat([first, data])).skipped  # It moves the others' rows and levels.
    assert runs() == {"Chicago": 2, "Denver": 1, "New-York": 1}
    shutil.rmtree("reports/s/Denver")
    assert not run().skipped
    assert runs()["Denver"] == 1


def test_any_value_gets_a_safe_folder_of_its_own_and_keeps_it(tmp_path):
    values = ["north", "../..", "a/b", "a b", "history", "CON", "x" * 300, "é", "report.html"]
    before = run(rows(dict.fromkeys(values, 1), 8)).results["groups"]
    after = run(rows(dict.fromkeys([*values, "North", "É", "a-b"], 1), 8)).results["groups"]
    folders = {group["name"]: group["folder"] for group in after}
    assert all(folders[group["name"]] == group["folder"] for group in before)
    assert len({name.casefold() for name in folders.values()} - {"history", "con"}) == 12
    assert folders["north"] == "north"
    for name in folders.values():
        assert (tmp_path / "reports/s" / name).resolve().parent == tmp_path / "reports/s"


def test_small_vanished_and_valueless_groups_are_named_and_the_rest_go_on():
    data = rows()
    odd = pd.DataFrame({"city": ["Tiny", None, None], "x": 1, "w": 1, "y": 1})
    outcome = run(pd.concat([data, odd]))
    assert outcome.exit_code == 2
    assert [line[:24] for line in outcome.problems] == ["city = Tiny: no candidat"]
    assert outcome.results["data"]["rows_without_group"] == 2
    assert run().problems == outcome.problems
    assert run(filter='city != "Tiny"').exit_code == 0
    outcome = run(data[data.city != "Denver"])
    assert (outcome.exit_code, outcome.results["groups"][-1]["status"]) == (2, "Missing")
    assert "had no rows" in regpipe.load_model("reports/s").notes[0]
    assert len(regpipe.accept("s.yaml")) == 1
    assert run().exit_code == 0
    assert list(regpipe.load_model("reports/s")) == ["Chicago", "New York"]
    run(data)
    assert run(data[data.city != "Denver"]).exit_code == 2


def test_a_group_that_fails_its_checks_is_scored_by_its_last_good_run():
    checks, data = {"max_new_error_ratio": 2}, rows()
    run(data, checks=checks)
    more = rows(count=10, seed=2)
    more.loc[more.city == "Denver", "y"] *= 100
    outcome = run(pd.concat([data, more]), checks=checks)
    assert outcome.exit_code == 3
    assert [line.split(":")[0] for line in outcome.problems] == ["city = Denver"]
    done = cli("predict", "reports/s", "new.csv")
    found = predicted(done)
    assert (done.exit_code, fits(found)) == (0, [9, 12, None, None, 8])
    assert [row["model_run"] for row in found] == ["1", "2", "", "", "1"]
    assert found[2]["reason"] == "there is no model for city = Boston"
    assert found[3]["reason"] == "city is missing"
    assert "Denver (2 rows): run 1" in done.stderr
    done = cli("predict", "s.yaml", "new.csv")
    assert (done.exit_code, fits(predicted(done))) == (3, [None, 12, None, None, None])
    with pytest.raises(ChecksFailed, match="Denver"):
        regpipe.predict("s.yaml", "new.csv")
    assert regpipe.diff("reports/s")[0].query("flagged").folder.str.endswith("Denver").all()
    assert list(regpipe.accept("s.yaml").run) == [2]
    assert run(checks=checks).exit_code == 0


def test_only_the_group_that_is_late_fails_its_age():
    today, data = pd.Timestamp.now().normalize(), rows()
    data["day"] = today - pd.to_timedelta(data.index % 40 + 20 * (data.city == "Denver"), "D")
    outcome = run(data, checks={"max_age": {"column": "day", "days": 8}})
    assert [group["exit_code"] for group in outcome.results["groups"]] == [0, 3, 0]


def test_a_cell_that_cannot_be_read_fails_only_its_own_group():
    data = rows().astype({"x": str})
    run(data)
    data.loc[45, "x"] = "1.O"
    outcome = run(data)
    assert [group["status"] == "Failed" for group in outcome.results["groups"]] == [0, 1, 0]
    assert "(row 46): column 'x' has '1.O'" in outcome.problems[0]
    assert runs() == {"Chicago": 1, "Denver": 1, "New-York": 1}
    data.loc[100, "x"] = "Inf"
    assert [group["exit_code"] for group in run(data).results["groups"]] == [0, 2, 2]
    data.loc[[0, 1], "x"] = ["$1", "2%"]  # A fault of the whole column must not hide behind those.
    assert [group["exit_code"] for group in run(data).results["groups"]] == [2, 2, 2]


def test_a_derived_column_is_worked_out_from_all_rows_and_splits_them():
    derive = {"mid": "median(w)", "side": 'ifelse(w > mid, "high", "low")', "z": "w - mean(w)"}
    keys = {"by": "side", "models": {"m": "y ~ x + z"}, "filter": 'side != "none"'}
    derived = run(rows(), derive=derive, **keys).results
    assert [(g["name"], g["rows_used"]) for g in derived["groups"]] == [("high", 60), ("low", 60)]
    found = regpipe.load_model("reports/s").predict({"side": ["low", "high"], "x": 1, "w": 1})
    stored = rows().assign(side=lambda d: np.where(d.w > d.w.median(), "high", "low"))
    assert run(stored, derive={"z": derive["z"]}, **keys).results["across"] == derived["across"]
    assert found.fit.nunique() == 2


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda data: pl.from_pandas(data).to_arrow()])
def test_polars_and_arrow_tables_are_split_and_routed(convert):
    data, keys = rows().sample(frac=1, random_state=1), {"by": "city", "stability": "off"}
    own, pandas = (regpipe.compare(d, ["y ~ x"], **keys) for d in (convert(data), data))
    pd.testing.assert_frame_equal(own.coefficients, pandas.coefficients)
    assert list(own["Denver"].best.diagnostics.index) == list(np.flatnonzero(data.city == "Denver"))
    assert list(own.predict(convert(data[:9])).fit) == list(pandas.predict(data[:9]).fit)


def test_watching_reruns_the_group_that_was_edited(monkeypatch):
    monkeypatch.setattr("regpipe.runs.watching.INTERVAL", 0.02)
    run(rows())
    rounds = regpipe.watch("s.yaml", formats=["json"], stop=(stop := Event()))
    (guard := Timer(60, stop.set)).start()
    try:
        assert next(rounds)[0].skipped
        rows().drop(index=50).to_csv("d.csv", index=False)
        assert next(rounds)[0].results["data"]["rows_used"] == 119
    finally:
        guard.cancel()
        rounds.close()
    assert runs() == {"Chicago": 1, "Denver": 2, "New-York": 1}


def test_one_groups_model_scores_no_other_group():
    run(rows())
    found = predicted(cli("predict", "reports/s/Chicago", "new.csv"))
    assert fits(found)[:3] == [None, 12, None]
    assert found[0]["reason"] == "city = Denver, but the model is of city = Chicago"


def test_groups_on_workers_give_the_same_summary():
    serial = run(rows()).results
    pipeline = load_pipeline(Path("s.yaml")).overridden(("json",), None)
    with processes(2) as pool:
        [(_, outcome)] = run_pipeline(pipeline, force=True, executor=pool)
    assert (outcome.results, runs()["Denver"]) == (serial, 2)


def test_removing_by_and_putting_it_back():
    run(rows())
    write("s.yaml", {"data": "d.csv", "models": MODELS})
    regpipe.run_pipeline("s.yaml", formats=["json"])
    assert isinstance(regpipe.load_model("reports/s"), regpipe.StoredModel)
    run()
    assert len(regpipe.load_model("reports/s")) == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"by": "cty"}, "Did you mean 'city'"),
        ({"by": "city", "derive": {"city": "x > 1"}}, "another name"),
        ({"by": "up", "derive": {"last": "lag(x)", "up": "x > last"}}, "rests on a lag"),
        ({"by": "city", "group": "city"}, "one value in each group"),
        ({"by": "x"}, "the limit is 50 groups"),
    ],
)
def test_refusals(keys, message, monkeypatch):
    monkeypatch.setattr(groups, "MOST_GROUPS", 50)
    with pytest.raises(InputError, match=message):
        regpipe.compare(rows(), ["y ~ w"], **keys)


def test_a_faulty_key_is_the_only_fault():
    assert len(run(rows(), seed="one").faults) == 1


def test_python_warns_of_a_group_that_fails():
    with pytest.warns(UserWarning, match="city = New York: no candidate"):
        found = regpipe.compare(rows()[:81], ["y ~ x"], by="city")
    assert (list(found), list(found.failed)) == (["Chicago", "Denver"], ["New York"])
    assert len(found.plot().axes) == 1
    assert "New York" in repr(found)


def test_holm_and_cochran_are_rs():
    # p.adjust(c(0.01, 0.04, 0.03)), and Q = 8 on 2 df.
    assert holm(np.array([0.01, 0.04, 0.03])) == pytest.approx([0.03, 0.06, 0.06])
    p = homogeneity(np.array([0.0, 2, 4]), np.ones(3), np.full(3, np.inf))
    assert p == pytest.approx(np.exp(-4))


def test_only_an_error_that_is_small_for_its_rows_is_raised():
    found = moderated(np.array([1, 1, 0.25, 4, 0.1]), np.array([10, 10, 10, 10, 1000]))
    assert found == pytest.approx([1, 1, 0.5, 4, 0.1])


def test_claims_allow_for_the_number_of_groups():
    same = regpipe.compare(rows(dict.fromkeys(range(60), 0), 30), ["y ~ x + w"], by="city")
    table = same.coefficients.drop("(Intercept)", level="term")
    assert ((table.ci_low > 0) | (table.ci_high < 0)).any()
    assert not table.clear.any()
    assert not same.differences.differ.any()
    found = regpipe.compare(rows(), ["y ~ x + w"], by="city")
    assert found.differences.differ.to_dict() == {"(Intercept)": False, "x": True, "w": False}


@pytest.mark.parametrize(
    ("formula", "keys", "compared"),
    [
        ("y ~ x + w", {"center": "x"}, ["x", "w"]),
        ("y ~ x + w", {"standardize": "x"}, ["w"]),
        ("y ~ x * w", {"center": "x"}, ["x:w"]),
        ("y ~ poly(x, 2) + w", {}, ["w"]),
    ],
)
def test_a_coefficient_is_compared_only_where_it_means_the_same(formula, keys, compared):
    found = regpipe.compare(rows(), [formula], by="city", **keys).differences
    assert list(found.index[found.compared > 0]) == compared


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ({"stepwise": "y ~ x + w"}, {"responses": ["identity", "log", "boxcox"]}),
        ({"subsets": "y ~ x + w"}, {}),
        ({"ladder": "y ~ x + w"}, {}),
        ("y ~ x + (1 | firm)", {}),
        ("n ~ x + (1 | firm)", {"family": "poisson"}),
        ("y ~ x | firm", {}),
        ("y ~ x", {"group": "firm"}),
        ("y ~ x + gappy", {"impute": {"multiple": 3}}),
        ("y ~ x + gappy", {"impute": "simple"}),
        ({"formula": "y ~ x + w", "method": "lasso"}, {}),
        ({"formula": "y ~ x", "method": "robust"}, {}),
        ({"formula": "y ~ x", "method": "quantile"}, {}),
        ({"formula": "grade ~ x", "family": "ordinal"}, {}),
        ({"formula": "n ~ x", "family": "poisson", "zero_inflation": "~ w"}, {}),
        ({"formula": "I(n > 2) ~ x", "family": "binomial"}, {}),
    ],
)
def test_every_kind_of_model_is_summarised_and_scores(model, keys):
    rng, data = np.random.default_rng(3), rows(count=60)
    data = data.assign(
        firm=data.index % 12,
        gappy=data.w.mask(data.index % 7 == 0),
        grade=rng.integers(1, 4, 180),
        n=rng.poisson(4, 180) * (rng.random(180) < 0.7),
    )
    found = regpipe.compare(data, {"m": model}, by="city", stability="off", **keys)
    assert not found.failed
    assert found.write("out", ["csv"]).exit_code == 0
    new = data.iloc[[170, 1, 80]]
    stored = regpipe.load_model("out").predict(new)
    alone = [found[city].predict(new.iloc[[i]]).fit.item() for i, city in enumerate(new.city)]
    assert list(stored.fit) == pytest.approx(alone)
    assert list(stored.index) == [170, 1, 80]


def test_the_summary_keeps_values_as_text_and_many_groups_get_no_pages(monkeypatch, tmp_path):
    monkeypatch.setattr("regpipe.runs.groups.publishing.FEW_GROUPS", 2)
    outcome = run(rows({"<b>A</b>": 2, "=B": -1, "C": 2}), ["html", "csv"])
    page = outcome.page.read_text("utf-8")
    assert "The groups differ in" in page
    assert "<b>A" not in page
    assert "'=B" in (outcome.folder / "tables/groups.csv").read_text("utf-8")
    assert not list(tmp_path.glob("reports/s/*/report.html"))


def test_check_an_index_and_a_document(tmp_path):
    run(rows())
    assert "3 groups of 40 rows" in cli("check", "s.yaml").stdout
    assert len(regpipe.check("s.yaml")) == 6
    write(
        "paper.md",
        '---\nstudies: {s: s.yaml}\n---\n{{ s.table("winners") }}\n\n'
        '{{ s.group("Denver").results.data.rows_used }} rows.\n\n'
        '{{ s.group("Denver").table("coefficients") }}\n',
    )
    write("pipeline.yaml", {"studies": ["s.yaml", "paper.md"]})
    assert [o.exit_code for o in regpipe.run_pipeline(formats=["json"]).values()] == [0, 0]
    found = json.loads((tmp_path / "reports/paper/results.json").read_bytes())
    assert found["studies"]["s"]["by"] == "city"
    run(formats=["html"], report={"groups": []})
    regpipe.run_pipeline(formats=["html"])
    assert "40 rows." in (tmp_path / "reports/paper/report.html").read_text("utf-8")
    assert 'href="s/report.html"' in (tmp_path / "reports/index.html").read_text("utf-8")


@pytest.fixture(params=["a constant column", "the files' names"])
def cities(request, tmp_path):
    (tmp_path / "cities").mkdir()
    for place, (city, own) in enumerate(rows().groupby("city")):
        if request.param == "a constant column":
            own.to_csv(f"cities/{place}.csv", index=False)
        else:
            name = city.lower().replace(" ", "_")
            own.drop(columns="city").to_csv(f"cities/sales_{name}.csv", index=False)
    chicago = min((tmp_path / "cities").iterdir())
    write("s.yaml", {"data": f"cities/{chicago.name}", "models": MODELS, "stability": "off"})
    write("pipeline.yaml", {"studies": [{"study": "s.yaml", "data": "cities/*.csv"}]})
    regpipe.run_pipeline(formats=["json"])
    return chicago.stem


@pytest.mark.parametrize("target", ["reports/s", "pipeline.yaml"])
def test_rows_go_to_their_own_files_model(cities, target):
    assert fits(predicted(cli("predict", target, "new.csv"))) == [9, 12, None, None, 8]
    write("new.csv", "x,w\n1,0\n")
    with pytest.raises(InputError, match="no column says which file"):
        cli("predict", target, "new.csv")


def test_one_files_model_flags_the_rows_of_another(cities):
    write("new.csv", "city,x,w\nDenver,1,1\n")
    for target in ("s.yaml", f"reports/s/{cities}"):
        assert "city = Denver, but the model is of" in cli("predict", target, "new.csv").stderr
    write("new.csv", "city,x,w\nChicago,1,1\n")
    assert "warning" not in cli("predict", "s.yaml", "new.csv").stderr
