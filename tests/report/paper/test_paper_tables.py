import json
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from regpipe.api.study_result import Result
from regpipe.cli.app import app
from regpipe.errors import InputError
from regpipe.inference.group_differences import counts_p
from regpipe.report.export.latex import to_latex
from regpipe.report.files import render
from regpipe.report.paper.section import with_options
from tests.helpers import result_of, write_study

R = json.loads((Path(__file__).parent / "answers.json").read_text("utf-8"))
FULL = "low ~ smoke + lwt + factor(race)"
LABELS = {"lwt": {"label": "Weight", "unit": "lb"}, "race": {"label": "Race"}}


def run(folder, data="birthwt", **keys):
    return Result(result_of(folder, data, stability="off", **keys))


@pytest.fixture(scope="module")
def births(tmp_path_factory):
    models = {"crude": "low ~ smoke", "full": FULL}
    return run(tmp_path_factory.mktemp("births"), models=models, family="binomial", columns=LABELS)


def cells(table):
    lines = (line for line in repr(table).replace("\xa0", " ").splitlines() if line[:1] == "|")
    return [[cell.strip().replace("\\", "") for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize("by", ["low", "race"])
def test_table1_matches_r(births, by):
    frame = births.table(
        "table1", by=by, variables=["age", "lwt", "smoke", "ht", "ptl"], median="lwt",
        categorical="ptl", compare=["p", "smd"], overall=False,
    ).to_frame()  # fmt: skip
    assert [*frame["p"].dropna()] == pytest.approx(R[by]["p"])
    assert [*frame["SMD"].dropna()] == pytest.approx(R[by]["smd"])
    groups = frame.set_index("Statistic").iloc[:, 2:-2]
    assert [*groups.loc["SD"]] == pytest.approx(R[by]["sd"])
    assert [*groups.loc["Q1"]] == pytest.approx(R[by]["q1"])


def test_a_table_too_large_for_fishers_test_and_too_sparse_for_pearsons_gets_none():
    assert np.isnan(counts_p(np.array([[900.0] * 5] * 3 + [[1, 0, 0, 0, 0]]))[0])


@pytest.mark.parametrize(
    ("keys", "rows", "missing"),
    [
        ({}, "used", []),
        ({}, "all", [2]),
        *(({"impute": how}, "used", [2]) for how in ("simple", "multiple")),
    ],
)
def test_table1_counts_gaps_and_never_describes_what_filled_them(tmp_path, keys, rows, missing):
    data = {"y": np.sin(np.arange(12)), "x": [*range(9), 13, np.nan, np.nan]}
    result = run(tmp_path, data, models={"m": "y ~ x"}, center="x", **keys)
    frame = result.table("table1", variables="x", rows=rows).to_frame()
    assert [*frame.query("Statistic == 'missing'")["Overall"]] == missing
    assert frame.query("Statistic == 'mean'")["Overall"].item() == pytest.approx(4.9)
    assert ("Rubin" in repr(result.table("models"))) == ("multiple" in keys.values())


def test_table1_does_not_test_rows_that_are_not_independent(tmp_path):
    result = run(tmp_path, models={"m": "bwt ~ age"}, group="lwt")
    table = result.table("table1", by="smoke", compare=["p", "smd"])
    assert [*table.to_frame().columns[-2:]] == ["Overall", "SMD"]


def test_ratios_and_their_intervals_match_r(births):
    frame = births.table("models", models="full").to_frame().dropna(subset="full: p")
    found = frame[["full: Odds ratio", "full: 95% CI low", "full: 95% CI high"]].to_numpy(float)
    assert found == pytest.approx(np.array(R["ratios"]), rel=2e-3)


def test_models_stand_in_the_authors_order_with_labels_and_reference_levels(births):
    table = births.table(
        "models", models={"full": "B", "crude": "A"}, position="beside", stars=True
    )
    head, _, *rows = cells(table)
    assert head == ["", "B: Odds ratio (95% CI)", "A: Odds ratio (95% CI)"]
    assert rows[:4] == [
        ["smoke", "2.89** (1.39, 6.20)", "2.02* (1.08, 3.80)"],
        ["Weight (lb)", "0.987* (0.974, 0.998)", ""],
        ["Race", "", ""],
        ["&emsp;1", "Reference", ""],
    ]
    assert rows[-2:] == [["Observations", "189", "189"], ["AIC", "225.0", "233.8"]]


def test_errors_are_the_studys_and_are_named(tmp_path):
    result = run(tmp_path, models={"m": "bwt ~ smoke + lwt"}, standard_errors="hc3")
    table = result.table("models", uncertainty="se")
    assert [*table.to_frame()["m: SE"].dropna()] == pytest.approx(np.roll(R["hc3"], -1))
    assert "Standard errors are robust (HC3)." in repr(table)


def test_a_models_errors_do_not_depend_on_its_rank(tmp_path):
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 300))
    data = {"x": x, "z": z, "y": z + x**2 * rng.normal(size=300)}
    models = {"best": "y ~ x + z", "worst": "y ~ x"}
    few, every = (
        repr(run(tmp_path, data, models=models, report={"detail": n}).table("models"))
        for n in (0, "all")
    )
    assert few == every
    assert "Standard errors are robust (HC2)." in few


def test_a_searched_model_gets_no_stars_or_p_values(tmp_path):
    models = {"own": "bwt ~ smoke", "found": {"stepwise": "bwt ~ smoke + lwt + ui + age"}}
    table = run(tmp_path, models=models).table("models", stars=True, p_values=True)
    head, *rows = cells(table)
    assert head[2:] == ["own: *p*", "found†: Estimate (95% CI)"]
    assert ["*" in "".join(row[j] for row in rows) for j in (1, 3)] == [True, False]
    assert "found: p" not in table.to_frame()


def test_a_large_factor_and_an_absorbed_one_share_a_row(tmp_path):
    models = {"a": "bwt ~ lwt", "b": "bwt ~ lwt + factor(age)", "c": "bwt ~ lwt | age"}
    rows = cells(run(tmp_path, models=models).table("models"))
    assert [row for row in rows if "age" in row[0]] == [["age", "No", "Yes", "Yes"]]


@pytest.mark.parametrize(
    "model",
    [
        "bwt ~ 1",
        "log(bwt) ~ 0 + factor(race) * lwt + poly(age, 2) + I(2 * lwt)",
        "bwt ~ lwt + (1 | age)",
        {"formula": "bwt ~ lwt", "method": "robust"},
        {"formula": "bwt ~ lwt", "method": "quantile"},
        {"formula": "bwt ~ lwt + age", "method": "lasso"},
        {"formula": "ftv ~ age", "family": "quasipoisson"},
        {"formula": "ftv ~ age", "family": "ordinal"},
        {"formula": "ftv ~ age", "family": "poisson", "zero_inflation": "~ factor(smoke)"},
    ],
    ids=str,
)
def test_every_kind_of_model_has_its_estimates_in_the_table(tmp_path, model):
    result = run(tmp_path, models={"m": model})
    table = result.table("models", uncertainty="se")
    shown = pd.to_numeric(table.to_frame()["m: Estimate"], errors="coerce")
    assert set(result["m"].coefficients["estimate"].dropna()) - {0} <= set(shown)
    assert ["Observations", "189"] in cells(table)


@pytest.mark.parametrize(
    ("answer", "keys"),
    [
        ("model_sel", {"models": {"crude": "low ~ smoke", "full": FULL}}),
        ("dredge", {"models": {"all": {"subsets": FULL}}}),
        ("dredge", {"models": {"all": {"subsets": FULL}}, "criteria": "aicc"}),
    ],
)
def test_the_aicc_table_matches_mumin(tmp_path, answer, keys):
    frame = run(tmp_path, family="binomial", **keys).table("aicc", top=2).to_frame()
    expected = np.array([*R[answer].values()]).T[:2]
    assert frame.iloc[:, -5:].to_numpy(float) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("models", {"star": True}, "Did you mean 'stars'"),
        ("models", {"models": ["ful"]}, "Did you mean 'full'"),
        ("models", {"position": "left"}, "'below' or 'beside'"),
        ("table1", {"by": "lwt"}, "2 to 10 groups"),
        ("table1", {"compare": "p"}, "needs groups"),
    ],
)
def test_a_wrong_option_is_explained(births, name, options, message):
    with pytest.raises(InputError, match=message):
        births.table(name, **options)


def test_a_study_names_the_line_of_a_wrong_column_or_candidate(tmp_path):
    for tables in ({"table1": {"by": "smok"}}, {"aicc": {"models": ["n"]}}):
        with pytest.raises(InputError, match=r"yaml:\d+: .*'(smok|n)'"):
            run(tmp_path, models={"m": "bwt ~ age"}, report={"tables": tables})


def test_a_studys_tables_reach_the_exports(tmp_path):
    report = {"tables": ["table1", "models", "aicc"], "sections": "tables"}
    result = result_of(tmp_path, "birthwt", models={"m": "bwt ~ age"}, report=report)
    files = render(result, ["tex", "xlsx"])[0]
    assert {*files} > {"tables.xlsx", *(f"tables/{name}.tex" for name in report["tables"])}
    Result(result).table("aicc", caption="Mine.").save(tmp_path / "aicc.docx")
    assert "Table\xa01. Mine." in [p.text for p in docx.Document(tmp_path / "aicc.docx").paragraphs]


def test_a_document_places_a_table_with_options_and_the_equation_in_word(tmp_path):
    study = write_study(tmp_path, "birthwt", models={"m": "bwt ~ smoke"}, stability="off")
    body = '{{ s.table("table1", by="smoke", variables=["low"]) }}\n\n{{ s.text("equation") }}'
    (tmp_path / "paper.md").write_text(f"---\nstudies: {{s: {study.name}}}\n---\n{body}", "utf-8")
    arguments = [
        "run",
        str(tmp_path / "paper.md"),
        "--format",
        "docx",
        "--out",
        str(tmp_path / "o"),
    ]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    document = docx.Document(tmp_path / "o" / "paper" / "report.docx")
    last = [cell.text for cell in document.tables[0].rows[-1].cells]
    assert last == ["1", "29 (25.2)", "30 (40.5)", "59 (31.2)"]
    assert document.element.xpath("//m:oMath")


@pytest.mark.parametrize("overall", [True, False])
def test_a_wide_table1_never_continues_with_only_its_comparisons(tmp_path, overall):
    data = {f"by{n}": np.arange(120) % n for n in range(3, 10)} | {"y": np.sin(np.arange(120))}
    result, counts = result_of(tmp_path, data, models={"m": "y ~ 1"}), set()
    for n in range(3, 10):
        table = with_options("table1", result, by=f"by{n}", compare=["p", "smd"], overall=overall)
        floats = to_latex(table).split(r"\begin{table}")[1:]
        assert all(r"\emph{n}" in part for part in floats)
        counts.add(len(floats))
    assert max(counts) > 1
