"""The words of the two sections and of the headline."""

from dataclasses import replace

import numpy as np
import pytest

from regpipe.charts.spec import Band, Contours, Line, Points
from regpipe.report.content import Report
from regpipe.report.context import answer, meaning, model
from regpipe.report.figures.curves import candidate_curves
from regpipe.report.outline import report
from regpipe.report.phrases.headline import headline
from regpipe.report.render.pages import to_tables
from regpipe.text import plain
from tests.helpers import example, result_of
from tests.report.pages import passages


def flat(text):
    return plain(text).replace("\N{NO-BREAK SPACE}", " ")


def one(folder, data, formula, **keys):
    return result_of(
        folder, data, models={"m": formula}, **{"standard_errors": "classical", **keys}
    )


def shown(result):
    return Report("", {"model": model.section(result), "meaning": meaning.section(result)})


def said(result):
    return " ".join(passages(shown(result)))


def block(blocks, kind):
    return next(b for b in blocks if isinstance(b, kind))


@pytest.mark.parametrize(
    ("data", "formula", "keys", "sentence"),
    [
        (
            "cars",
            "dist ~ speed",
            {
                "columns": {"dist": {"unit": "ft"}, "speed": {"unit": "mph"}},
                "standardize": ["speed"],
            },
            "Where speed is 1 mph higher, mean dist is 3.93 ft higher (95% CI 3.10 to 4.77).",
        ),
        (
            "cars",
            "log(dist) ~ log(speed)",
            {},
            "median dist is 16.5% higher (95% CI 13.4% to 19.7%). That is an elasticity of 1.60 "
            "(95% CI 1.32 to 1.88).",
        ),
        (
            "mtcars",
            "mpg ~ wt + drat",
            {},
            "mean mpg is 1.4 higher (95% CI 1.5 lower to 4.4 higher, so possibly no difference).",
        ),
        (
            "birthwt",
            "size ~ lwt",
            {"family": "binomial", "derive": {"size": 'ifelse(low == 1, "small", "normal")'}},
            "Where lwt is 10 units higher, the odds that size is “small” are 13% lower (odds ratio "
            "0.87, 95% CI 0.76 to 0.97).",
        ),
        ("cars", "dist ~ 1", {}, "mean dist is 43.0 (95% CI 35.7 to 50.3) in every row."),
        (
            "mtcars",
            "mpg ~ wt * hp",
            {"center": ["wt", "hp"]},
            "slope of wt is −8.22 + 0.0278 × hp, in original units.",
        ),
        (
            "mtcars",
            "carb ~ wt + offset(log(cyl))",
            {"family": "poisson"},
            "also have the same cyl.",
        ),
    ],
)
def test_the_section_says(tmp_path, data, formula, keys, sentence):
    assert sentence in said(one(tmp_path, data, formula, **keys))


def test_the_headline_never_gives_an_interacting_slope_without_its_condition(tmp_path):
    result = one(tmp_path, "mtcars", "mpg ~ wt * hp")
    first, second, last = passages(Report("", {"answer": answer.section(result)}))[2:5]
    assert " when hp is " in first
    assert " when wt is " in second
    assert "other predictors fixed" in last


def test_the_headline_points_out_a_grouping_that_the_model_leaves_out(tmp_path):
    assert flat(headline(one(tmp_path, "iris", "Sepal.Width ~ Petal.Width")).sentences[1]) == (
        "The slope of Petal.Width is negative when Species is ignored, as it is in this model, "
        "but positive among rows with the same Species."
    )


def test_the_equation_states_its_baseline_and_its_centring(tmp_path):
    result = one(tmp_path, "iris", "Sepal.Width ~ Petal.Width + Species", center=["Petal.Width"])
    text = said(result)
    assert "− 1.501 × [Species = versicolor]" in text
    assert "The baseline is “setosa” for Species." in text
    assert "Petal.Width stands for Petal.Width − 1.199" in text


def test_a_factor_that_stands_in_for_the_intercept_has_no_baseline(tmp_path):
    assert "baseline" not in said(one(tmp_path, "iris", "Sepal.Width ~ 0 + Species"))


def test_a_summary_has_what_r_prints_and_the_authors_note(tmp_path):
    models = {"m": {"formula": "log(dist) ~ speed", "note": "A *note*."}}
    result = result_of(tmp_path, "cars", models=models | {"null": "dist ~ 1"})
    full = passages(shown(result))
    brief = " ".join(passages(report(replace(result, chosen=result.models[1]))))
    assert "A note." in full
    assert "A note." in brief
    for value in [
        "min −1.47, Q1 −0.208, median −0.0168, Q3 0.241, max 1.02",
        "0.4463 on 48 degrees of freedom",
        "0.676, adjusted 0.670, on the scale of log(dist)",
        "F = 100.3 on 1 and 48 degrees of freedom, p < 0.001",
        "418.8 in original units, as ranked; 65.2 as R prints it",
    ]:
        assert value in full
        assert value in brief


def test_each_candidate_has_its_own_table_and_a_searched_one_is_called_optimistic():
    result = example("sulphur")
    tables = [t for t in to_tables(report(result)).values() if t.key.startswith("coefficients")]
    assert len({table.key for table in tables}) == len(result.models)
    for m, table in zip(result.models, tables, strict=True):
        assert ("optimistic" in flat(table.footnote)) == m.standing.candidate.was_searched


def test_there_are_no_sections_without_a_chosen_model():
    result = replace(example("iris"), chosen=None)
    assert (model.section(result), meaning.section(result), headline(result).sentences) == (
        None,
        None,
        [],
    )


def test_two_interacting_numbers_get_contours_and_every_curve_two_bands(tmp_path):
    figures = shown(one(tmp_path, "mtcars", "mpg ~ wt * hp")).figures
    assert any(
        isinstance(layer, Contours) for layer in figures["interaction"].chart.panels[1].layers
    )
    for panel in figures["effects"].chart.panels:
        outer, inner = (layer for layer in panel.layers if isinstance(layer, Band))
        assert (outer.low < inner.low).all()


def test_a_large_wide_study_says_what_is_sampled_and_what_is_left_out(tmp_path):
    rng = np.random.default_rng(1)
    data = {f"x{j}": rng.integers(0, 99, 5_100) for j in range(45)}
    result = one(tmp_path, {**data, "y": data["x44"] + rng.normal(size=5_100)}, "y ~ .")
    assert flat(headline(result).sentences[0]).startswith("x44: y averages ")
    assert "6 largest of 45" in said(result)
    assert "sample of 5,000 of the 5,100 rows" in said(result)
    assert "left out" in flat(to_tables(shown(result))["anova"].footnote)


def test_candidates_curves_are_their_predictions_in_original_units(tmp_path):
    models = {"line": "dist ~ speed", "power": "log(dist) ~ log(speed)"}
    (panel,) = candidate_curves(result_of(tmp_path, "cars", models=models)).chart.panels
    curves = {layer.name: layer for layer in panel.layers if isinstance(layer, Line)}
    assert curves["line"].y == pytest.approx(-17.579095 + 3.932409 * curves["line"].x, abs=1e-4)
    assert curves["power"].y == pytest.approx(
        np.exp(-0.729669) * curves["power"].x ** 1.602391, rel=1e-5
    )
    assert len(block(panel.layers, Points).x) == 50


def test_candidates_get_a_panel_each_with_a_factor_and_no_figure_with_two_numbers():
    assert len(candidate_curves(example("iris")).chart.panels) == 3
    assert candidate_curves(example("ozone")) is None
