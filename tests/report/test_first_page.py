"""The first page, and the brief report."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from regpipe.charts.spec import Band, Intervals
from regpipe.report import naming, outline
from regpipe.report.content import Report
from regpipe.report.context import answer
from regpipe.report.phrases.headline import headline
from regpipe.report.render.pages import to_draft, to_pdf
from regpipe.text import plain
from tests.helpers import EXAMPLES, example, result_of
from tests.report.pages import text_of, words

BRIEF = {"report": {"brief": True}}
JARGON = re.compile(r"\b(CI|AICc?|BIC|R²|p [<=]|residuals?|coefficients?|likelihood|variance)\b|~")


def said(result):
    return [" ".join(plain(sentence).split()) for sentence in headline(result).sentences]


def first_page(result):
    return Report(result.study.spec.title or "Title", {"answer": answer.section(result)})


def pages(report):
    return len(PdfReader(io.BytesIO(to_pdf(report))).pages)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_answer_has_one_figure_and_fits_one_page(name):
    page = first_page(example(name))
    page.front["paper"] = "letter"  # The shorter of the two.
    assert (len(page.figures), pages(page)) == (1, 1)


def test_a_percentage_comes_with_a_typical_value(tmp_path):
    columns = {"dist": {"unit": "ft"}, "speed": {"unit": "mph"}}
    keys = {"columns": columns, "standard_errors": "classical"}
    result = result_of(tmp_path, "cars", models=["log(dist) ~ speed"], **keys)
    # R: exp(predict(fit, data.frame(speed = 15:16))) is 32.70 and 36.90.
    assert said(result) == [
        "speed: median dist is 12.8% higher for each extra mph (95% CI 10.1% to 15.6%). "
        "That is about 4.2 ft, from a typical 32.7 ft."
    ]


def test_an_odds_ratio_comes_with_the_two_chances(tmp_path):
    keys = {"family": "binomial", "derive": {"high": 'factor(ht, labels = c("no", "yes"))'}}
    (sentence,) = said(result_of(tmp_path, "birthwt", models=["low ~ high"], **keys))
    # The two groups' own rates are 7 of 12 and 52 of 177.
    assert sentence.startswith("high: the odds that low is 1 are 3.37 times as high (95% CI")
    assert sentence.endswith("In a typical case that is a chance of 58% against 29%.")


def test_a_long_formula_is_counted_and_not_printed(tmp_path):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 11))).add_prefix("x")
    formula = "x0 ~ " + " + ".join(f"x{i}:x{j}" for j in range(1, 11) for i in range(1, j))
    text = words(to_draft(first_page(result_of(tmp_path, data, models=[formula]))))
    assert "a model with 45 terms" in text
    assert "~" not in text


def test_a_search_without_findings_draws_its_error_and_no_effect():
    (figure,) = first_page(example("sulphur")).figures.values()
    (layer,) = figure.chart.panels[0].layers
    checked = example("sulphur").stability.validation
    assert isinstance(layer, Intervals)
    assert list(layer.values) == [checked.apparent, checked.honest.rmse, checked.null.rmse]


def test_the_figure_has_the_quoted_predictors_and_the_texts_intervals():
    report = outline.report(example("ozone"))
    own, later = (report.figures[key].chart.panels for key in ("answer-plot", "effects"))
    assert [panel.x.label.split(" (")[0] for panel in own] == [
        sentence.split(":")[0] for sentence in said(example("ozone"))
    ]
    (band,) = (layer for layer in own[0].layers if isinstance(layer, Band))
    assert band.low == pytest.approx(later[0].layers[1].low)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("0: MALE 1: FEMALE", "sex"),
        ("Gender (0 = male, 1 = female)", "Gender"),
        ("=1 if female", "sex"),
        ("1 if female", "sex"),
        ("Were you born female?", "sex"),
        ("Sex at wave 1", "Sex at wave 1"),
        ("Wave 2: sex", "Wave 2: sex"),
        ("Awake 6:30 to 7:30", "Awake 6:30 to 7:30"),
    ],
)
def test_a_files_label_is_used_only_if_it_reads_as_a_name(tmp_path, text, name):
    sex = np.arange(40) % 2
    data = pd.DataFrame({"sex": sex, "y": 3 * sex + np.random.default_rng(1).normal(size=40)})
    data.to_stata(tmp_path / "d.dta", variable_labels={"sex": text}, write_index=False)
    result = result_of(tmp_path, tmp_path / "d.dta", models=["y ~ sex"])
    assert naming.label(result, "sex") == name
    if text.startswith("0"):
        assert said(result)[0].startswith("sex, “FEMALE” compared with “MALE”: y averages")
        assert text not in words(to_draft(outline.report(result)))


@pytest.mark.parametrize(
    ("data", "keys", "doubt"),
    [
        ("mtcars", {"models": ["mpg ~ wt", "mpg ~ 1"]}, "The model misses a pattern"),
        ("birthwt", {"models": ["low ~ lwt", "low ~ age"], "family": "binomial"}, "as good"),
        ("mtcars", {"models": {"s": {"stepwise": "mpg ~ wt + hp + qsec"}}}, "look better than"),
        ("cars", {"models": ["dist ~ 1", "dist ~ log(speed - 4)"]}, "This answer is incomplete"),
        ("airquality", {"models": ["Ozone ~ Temp"]}, "116 records of the 153"),
    ],
)
def test_a_brief_report_keeps_its_doubts_in_plain_words(tmp_path, data, keys, doubt):
    report = outline.report(result_of(tmp_path, data, **keys | BRIEF))
    text = words(to_draft(report, paged=True))
    assert doubt in text
    assert not JARGON.search(text.partition("Technical notes")[0])
    assert pages(report) == 1


def test_a_lasso_has_its_effects_a_figure_and_its_test_error_on_the_first_page(tmp_path):
    models = {"m": {"formula": "log(mpg) ~ wt + hp", "method": "lasso"}}
    page = first_page(result_of(tmp_path, "mtcars", models=models, test=0.25))
    text = words(to_draft(page))
    assert re.search(r"wt: median mpg is \d+% lower at .* In a typical case that is", text)
    assert "On the 8 test rows" in text
    (bars,) = page.figures["answer-plot"].chart.panels[0].layers
    assert f"{-bars.values[0]:.0f}% lower" in text


def test_the_figure_shows_an_interaction_that_leads_the_findings(tmp_path):
    x, z, noise = np.random.default_rng(3).normal(size=(3, 120))
    data = pd.DataFrame({"x": x, "z": z, "f": np.resize(["a", "b"], 120)})
    data["y"] = np.where(data.f == "a", 3, 1) * x + z + noise
    result = result_of(tmp_path, data, models={"m": "y ~ x * f + z"})
    assert any(sentence.startswith("z: ") for sentence in said(result))
    about = answer.section(result)["figure"].about
    assert (about["x"], about["by"]) == ("x", "f")


def test_an_ordinal_odds_ratio_comes_with_typical_chances(tmp_path):
    counts = {"a": [40, 30, 30], "b": [25, 35, 60]}  # Odds of 1.5 and 3.8 for 2 or more.
    rows = [(f, y + 1) for f, own in counts.items() for y, n in enumerate(own) for _ in range(n)]
    data = pd.DataFrame(rows, columns=["f", "y"]).sample(frac=1, random_state=0)
    (sentence,) = said(result_of(tmp_path, data, models={"m": "y ~ f"}, family="ordinal"))
    assert sentence.endswith("a chance of 79% against 60% that y is 2 or higher.")


@pytest.mark.parametrize("errors", ["classical", "hc3"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_comparison_that_the_formula_fixes_takes_nothing_from_a_finding(tmp_path, family, errors):
    rng, day = np.random.default_rng(0), np.tile([0, 1, 2, 3, 4], 60)
    diet = np.repeat(["a", "b", "c"], 100)
    data = pd.DataFrame({"day": day, "diet": diet})
    data["y"] = rng.poisson(np.exp(2 + day * np.where(diet == "c", 0.3, 0.1)))
    keys = {"family": family, "standard_errors": errors}
    result = result_of(tmp_path, data, models={"m": "y ~ day:diet"}, **keys)
    [effect] = (e for e in result.effects.effects if e.predictor.name == "diet")
    assert (len(effect.known), len(effect.tested), effect.is_clear) == (6, 4, True)
    assert "this could be chance" not in text_of(result)
    assert "from the same" not in text_of(result)


@pytest.mark.parametrize(
    "model",
    [
        {"formula": "claims ~ age + offset(log(holders))", "family": "poisson"},
        {"formula": "log(claims / holders) ~ age"},
        {"formula": "log(claims) ~ age + offset(log(holders))"},
        {"formula": "I(claims / holders) ~ age"},
    ],
)
def test_a_model_of_rates_names_its_exposure_and_draws_the_points_at_it(tmp_path, model):
    rng, age = np.random.default_rng(1), np.repeat(["a", "b", "c"], 11)
    holders = np.tile(np.arange(500, 3501, 300), 3)
    claims = rng.poisson(holders * np.repeat([0.2, 0.2, 0.1], 11))
    data = pd.DataFrame({"age": age, "holders": holders, "claims": claims})
    result = result_of(tmp_path, data, models={"m": model})
    for key in ("answer-plot", "effects"):
        layers = outline.report(result).figures[key].chart.panels[0].layers
        assert layers[-2].y == pytest.approx(2000 * claims / holders)
    text = text_of(result)
    assert "the same holders. In a typical case, holders is 2000" in text
    assert "each point is adjusted to where holders is 2000" in text
    assert re.search("[Tt]he second is", text)  # The first comparison, of b with a, shows nothing.


@pytest.mark.parametrize(
    ("keys", "right", "units"),
    [
        ({}, "", "rows, which"),
        ({"group": "g"}, "", "groups of g, which"),
        ({}, " + (1 | g)", "groups of g, which"),
        ({"time": "t"}, "", "rows, in runs of neighbours, which"),
        ({"group": "g", "time": "t"}, "", "groups of g, which"),
        ({"group": "g", "time": "wave", "derive": {"wave": "t %% 4"}}, "", "groups of g, which"),
    ],
)
def test_the_report_says_what_the_bootstrap_draws(tmp_path, keys, right, units):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(144, 3)), columns=["x", "z", "y"])
    data = data.assign(g=np.repeat([*"abcdefghijkl"], 12), t=np.arange(144), y=data.y + data.x)
    models = {"one": f"y ~ x{right}", "two": f"y ~ x + z{right}"}
    stability = {"resamples": 20, "budget": 50}
    text = text_of(result_of(tmp_path, data, models=models, stability=stability, **keys))
    assert f"bootstrap resamples of the {units}" in text
    assert ("draw runs of neighbours" in text) == ("runs" in units)


@pytest.mark.parametrize(
    ("method", "keys"), [({"method": "ridge"}, {}), ({}, {"focus": "x"}), ({}, BRIEF)]
)
def test_every_form_of_the_answer_names_the_exposure(tmp_path, method, keys):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(size=99), "z": rng.normal(size=99), "t": range(1, 100)})
    data["y"] = rng.poisson(data.t * np.exp(data.x / 2))
    model = {"formula": "y ~ x + z + offset(log(t))", **method}
    result = result_of(tmp_path, data, models={"m": model}, family="poisson", **keys)
    assert "In a typical case, t is 50." in words(to_draft(first_page(result)))


def test_curves_along_an_exposure_are_drawn_over_the_raw_points(tmp_path):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"g": ["a", "b"] * 20, "before": rng.normal(size=40)})
    data["y"] = data.before + rng.normal(size=40)
    result = result_of(tmp_path, data, models=["y ~ g + offset(before)", "y ~ offset(before)"])
    points = outline.report(result).figures["candidate-curves"].chart.panels[0].layers[0]
    assert points.y == pytest.approx(data.y)
