"""The blocks that a user's template can override."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.grouped_verdicts import simulate as simulate_groups
from benchmarks.verdicts import FAULTS, simulate, study
from regpipe.report import outline
from regpipe.report.content import Report
from regpipe.report.files import render
from regpipe.report.render import pages
from regpipe.report.render.environment import FRAGMENTS, REPORT, standard
from regpipe.runner import run
from regpipe.shipped import shipped
from tests.helpers import ROOT, example, result_of, template_in
from tests.models.joint.test_ordinal import ratings
from tests.models.joint.test_zero_inflated import counts
from tests.models.joint.test_zero_inflated import entry as inflated
from tests.report.pages import words
from tests.runs.weekly import Project, weeks

EXTENDS = f'{{% extends "{REPORT}" %}}\n'
BLOCKS = sorted(standard().get_template(REPORT).blocks)
CARS = {"line": "dist ~ speed", "null": "dist ~ 1"}


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(pages, "_images", lambda *_, **__: [pages.Image("data:,", 1, 1, 1)])


def write(folder, body):
    (folder / "mine").mkdir(parents=True)
    (folder / "mine" / "report.html.j2").write_text(EXTENDS + body, "utf-8")
    return template_in(folder / "mine")


def files_of(folder, body, formats):
    write(folder, body)
    result = result_of(folder, "cars", models=CARS, stability="off", report={"template": "mine"})
    return {name: content.decode() for name, content in render(result, formats)[0].items()}


def test_the_docs_list_exactly_the_blocks_that_exist():
    text = (ROOT / "docs" / "templates.md").read_text("utf-8").partition("\n## Blocks\n")[2]
    cells = re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == BLOCKS


def test_no_block_is_defined_in_two_files():
    files = [file for p in ("report.html.j2", *FRAGMENTS) for file in shipped("templates").glob(p)]
    sources = (re.sub(r"\{#.*?#\}", "", f.read_text("utf-8"), flags=re.DOTALL) for f in files)
    assert sorted(re.findall(r"\{%-? block (\w+)", " ".join(sources))) == BLOCKS


def penalised_results(folder):
    def entry(method, **keys):
        return {"formula": "mpg ~ wt + hp + drat", "method": method, **keys}

    models = {name: entry(name, **{"lambda": 0.5}) for name in ("lasso", "ridge", "elastic_net")}
    yield result_of(folder, "mtcars", models=models, choose="lasso")
    yield result_of(folder, "mtcars", models={"m": models["lasso"]}, report={"brief": True})
    yield result_of(folder, "mtcars", models={"m": models["lasso"]}, time="cyl", cv={"folds": 2})
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(60, 62))).add_prefix("x")
    noise, faint = rng.normal(size=60), 10 * x.x0 + 0.3 * x.iloc[:, 1:21].sum(axis=1)
    for y, right, keys in [
        (noise, ".", {"lambda": 0.2}),
        (faint, ".", {}),
        (np.exp(x.x0), "x0", {}),
    ]:
        model = entry("lasso", formula=f"y ~ {right}", **keys)
        yield result_of(folder, x.assign(y=y), models={"m": model}, cv={"repeats": 1})
    yield result_of(folder, "mtcars", models={"m": entry("lasso", **{"lambda": 4})})


def question_results(folder):
    extras = ["anova_type2", "anova_type3", "correlations", "scatterplots"]
    keys = {"focus": "cyl", "hypotheses": {"h": "wt = 0"}}
    shown = {"extras": [*extras, "partial_residuals", "added_variables"]}
    yield result_of(folder, "mtcars", models={"m": "mpg ~ factor(cyl) + wt"}, report=shown, **keys)
    models = {"m": {"formula": "mpg ~ hp + wt", "method": "lasso", "lambda": 1}, "n": "mpg ~ cyl"}
    yield result_of(folder, "mtcars", models=models, choose="m", report=shown, **keys)
    wide = {"g": np.arange(180) % 60, "y": np.sin(np.arange(180) ** 2)}
    yield result_of(folder, wide, models={"m": "y ~ factor(g)"}, focus="g")


def rare_results(folder):
    """Yield studies that show what the examples do not."""
    texts = {"text": {"introduction": "Before.", "discussion": "After."}}
    models = {**CARS, "robust": {"formula": "dist ~ speed", "method": "robust"}}
    robust = result_of(
        folder, "cars", models=models, choose="robust", predict=[{"speed": 99}], report=texts,
        author="A. Student", stability="off",
    )  # fmt: skip
    yield robust
    yield result_of(folder, "cars", models=CARS, report={"tables": ["table1", "models", "aicc"]})
    yield replace(robust, assumptions=())
    ends = {str(t): {"formula": "dist ~ speed", "method": "quantile", "tau": t} for t in (0.2, 0.8)}
    yield result_of(folder, "cars", models=ends)
    spiked = {"x": np.arange(30), "y": np.sin(np.arange(30) ** 2) + 20 * (np.arange(30) == 9)}
    yield result_of(folder, spiked, models={"m": "y ~ x"})
    yield result_of(folder, "cars", models=CARS, responses=["identity", "boxcox"], stability="off")
    yield result_of(
        folder, "mtcars", models={"a": "mpg ~ wt", "b": "mpg ~ hp"}, nested_tests=[["a", "b"]]
    )
    yield result_of(
        folder, {"y": [1, 2, 3, 4], "x": [2, 4, 6, 8]},
        models={f"exact {i}": f"y ~ I(x * {i + 1})" for i in range(6)},
    )  # fmt: skip
    rng = np.random.default_rng(1)
    gappy = {name: np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60)) for name in "yabcd"}
    for impute in (None, "simple", {"multiple": 2}):
        yield result_of(folder, gappy, models={"m": "y ~ ."}, impute=impute)
    yield result_of(folder, {"x": [1, 2, 4], "y": [1, 3, 4]}, models={"m": "y ~ x"})
    for formula in ("y ~ 0", "y ~ 1"):
        yield result_of(folder, {"y": rng.normal(size=20)}, models={"m": formula})
    yield result_of(folder, "cars", models={**CARS, "failed": "dist ~ log(speed - 4)"})
    once = {"stability": {"resamples": 0}}
    noise = {name: rng.normal(size=40) for name in "yabcdefghijkl"}
    yield result_of(folder, noise, models={"s": {"stepwise": "y ~ ."}}, **once)
    failing = {f"f{k}": f"y ~ log(a - {k})" for k in range(5)} | {"s": {"stepwise": "y ~ ."}}
    yield result_of(folder, noise, models=failing, report={"brief": True})
    x = np.append(np.linspace(0, 3, 59), 6)
    skewed = {"x": x, "y": np.exp(np.minimum(x, 3) + rng.normal(0, 0.2, 60))}
    yield result_of(folder, skewed, models={"s": {"stepwise": "log(y) ~ x"}}, **once)
    for data in (simulate_groups("gaussian", 3, 9, 0), simulate_groups("binomial", 30, 3, 0)):
        family = "binomial" if data.y.isin([0, 1]).all() else "gaussian"
        yield result_of(folder, data, models={"m": "y ~ x + (1 | g)"}, family=family)
    wild = simulate_groups("gaussian", 30, 10, 0, slopes=0.5)
    yield result_of(folder, wild, models={"m": "y ~ x + (1 | g)"})
    wild["y"] += (wild.g == "g0") * (15 + 40 * wild.x)
    yield result_of(folder, wild, models={"m": "y ~ x + (1 | g)"})
    drifting = {"g": np.repeat(np.arange(20), 15), "x": rng.normal(size=300)}
    drifting["y"] = rng.normal(size=(20, 15)).cumsum(axis=1).ravel()
    yield result_of(folder, drifting, models={"m": "y ~ x | g"})
    alike = {"g": np.repeat(np.arange(6), 5), "y": np.tile([1, 4, 2, 8, 5], 6)}
    yield result_of(folder, alike, models={"m": "y ~ (1 | g)"})
    yield result_of(folder, "birthwt", models={"m": "low ~ lwt"}, test=0.2)
    yield result_of(
        folder,
        {"t": np.arange(30), "y": rng.normal(size=30)},
        models={"m": "y ~ t"},
        time="t",
        test=0.2,
    )
    yield result_of(folder, "birthwt", models={"m": "low ~ lwt"}, test=0.3, family="binomial")
    doubling = {"x": np.arange(12), "y": 2 ** np.arange(12)}
    yield result_of(folder, doubling, models={"m": "y ~ x"}, family="poisson")
    separated = {"g": list("aaaabbbb"), "y": [0, 0, 0, 0, 3, 1, 0, 2]}
    yield result_of(folder, separated, models={"m": "y ~ g"}, family="poisson")
    yield result_of(folder, "birthwt", models={"m": "log(bwt / lwt) ~ smoke"})
    yield from penalised_results(folder)
    yield from question_results(folder)
    for data in (ratings(spread=0.9), ratings(25)):
        yield result_of(folder, data, models={"m": "y ~ x + g"}, family="ordinal")
    yield result_of(folder, counts(theta=1.0), models={"m": inflated()})
    for fault in ("extra zeros", "bent probabilities", "serial errors", "wild predictor"):
        family = FAULTS[fault][0]
        yield run(study(family), simulate(family, 1000, 1, fault))


@pytest.mark.slow
def test_overriding_any_block_changes_the_page(tmp_path):
    body = "".join(f"{{% block {b} %}}[[{b}]] {{{{ super() }}}}{{% endblock %}}" for b in BLOCKS)
    template = write(tmp_path, body)
    names = ("birth_weight", "house_search", "iris", "ozone", "sleep", "sulphur")
    results = [*map(example, names), *rare_results(tmp_path)]
    html = [pages.to_html(outline.report(result), template) for result in results]

    project = Project(tmp_path / "shop").write(report={"template": "mine"})
    write(project.folder, body)
    for count in (2, 3):
        project.run(weeks(count))
    project.run(weeks(4).assign(price=lambda d: 2 * d.price), ["html"], checks={"min_rows": 999})
    html.append((project.out / "report.html").read_text("utf-8"))
    damaged = {"since": None, "failed": [], "flags": [], "damage": ["Run 1 is damaged."]}
    provenance = outline.report(results[0]).sections["provenance"] | {"added": "seed: 1"}
    html.append(pages.to_html(Report("", {"changes": damaged, "provenance": provenance}), template))

    printed = Report("", {})
    printed.front["pdf"] = "report.pdf"
    html.append(pages.to_html(printed, template))

    assert set(BLOCKS) - set(re.findall(r"\[\[(\w+)\]\]", " ".join(html))) == set()


def test_a_heading_changes_in_the_contents_too_and_nothing_else_does(tmp_path):
    report = outline.report(example("iris"))
    template = write(tmp_path, "{% block ranking_heading %}Who won{% endblock %}")
    usual, changed = words(pages.to_html(report)), words(pages.to_html(report, template))
    assert changed.count("Who won") == 2
    assert changed.replace("Who won", "The comparison") == usual


def test_a_caption_reaches_the_exports_with_its_styles_and_as_text(tmp_path):
    caption = "<em>By</em> {{ ranking.criterion }} &amp; \\input{{ see('terms') }}."
    files = files_of(
        tmp_path, f"{{% block ranking_caption %}}{caption}{{% endblock %}}", ["md", "tex"]
    )
    assert files["tables/ranking.md"].startswith("Table: *By* AIC \\& \\\\input.\n")
    assert r"\caption{\emph{By} AIC \& \textbackslash{}input.}" in files["tables/ranking.tex"]


def test_an_emptied_caption_leaves_no_label_in_an_exported_table(tmp_path):
    files = files_of(tmp_path, "{% block ranking_caption %}{% endblock %}", ["md"])
    assert files["tables/ranking.md"].startswith("| Rank |")


def test_a_hidden_table_loses_its_number_and_its_pointers_but_is_still_exported(tmp_path):
    files = files_of(tmp_path, "{% block ranking %}{% endblock %}", ["html", "md"])
    text = words(files["report.html"])
    assert "(Section 2). The runner-up" in text
    assert "Table 2. Coefficients of “line”" in text
    assert files["tables/ranking.md"].startswith("Table: The ranking.")


def test_a_table_appears_only_where_it_is_first_placed(tmp_path):
    placed = '<rp-table id="anova">Moved.</rp-table><rp-table id="absent">No.</rp-table>'
    body = f"{{% block answer %}}{placed * 50}{{% endblock %}}"
    text = words(files_of(tmp_path, body, ["html"])["report.html"])
    assert re.findall(r"Table \d+\. (?:Moved|Analysis|No\.)", text) == ["Table 1. Moved"]
    assert "Each term has its own test (Table 1)." in text


def test_a_templates_own_variables_may_have_the_names_of_sections(tmp_path):
    body = (
        "{% set model = results.models[0] %}{% set data = results.data %}"
        "{% block model %}{{ model.name }} on {{ data.rows_used }}. {{ super() }}{% endblock %}"
    )
    text = words(files_of(tmp_path, body, ["html"])["report.html"])
    assert "line on 50. The chosen model, “line”, is" in text


def test_a_template_is_given_only_plain_data():
    assert Report("", {"a": {"x": [np.float64(1.5), np.nan]}}).sections == {"a": {"x": [1.5, None]}}
    assert type(Report("", {"a": {"x": np.str_("b")}}).sections["a"]["x"]) is str
    with pytest.raises(TypeError, match="ndarray"):
        Report("", {"a": {"x": np.zeros(2)}})


def test_the_page_says_what_a_kind_of_model_lacks(tmp_path):
    models = {"m": {"formula": "dist ~ speed", "method": "robust"}}
    result = result_of(tmp_path, "cars", models=models, predict=[{"speed": 9}], stability="off")
    text = words(pages.to_html(outline.report(result)))
    assert "there is no likelihood (so no AIC or BIC) and no analysis of variance." in text
    assert "With robust regression, there is no prediction interval." in text
    assert "There are no Akaike weights, since not every candidate has a likelihood." in text
    assert "fainter prediction intervals" not in text
