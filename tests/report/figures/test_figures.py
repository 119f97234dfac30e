import re
import warnings

import numpy as np
import pytest
from statsmodels.nonparametric.smoothers_lowess import lowess as second_opinion

from benchmarks.verdicts import simulate, study
from regpipe.charts.fast.layout import lay_out
from regpipe.charts.spec import Band, Labels, Line, Points
from regpipe.errors import RegpipeError
from regpipe.report.content import Report
from regpipe.report.context.checks import section
from regpipe.report.export.results_json import as_json
from regpipe.report.figures.lowess import lowess
from regpipe.report.figures.residual_plots import diagnostic_figure
from regpipe.report.naming import inline
from regpipe.runner import run
from regpipe.text import code
from tests.helpers import EXAMPLES, example, result_of, slow
from tests.report.pages import passages


def layers(panel, kind):
    return [layer for layer in panel.layers if isinstance(layer, kind)]


@pytest.mark.parametrize("seed", range(5))
def test_lowess_agrees_with_statsmodels(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=150).round(seed + 1)
    y = np.sin(x) + rng.standard_t(3, 150)
    theirs = second_opinion(y, x, delta=0.01 * np.ptp(x))
    # statsmodels leaves out R's cut-offs at the ends of the kernel.
    assert np.interp(theirs[:, 0], *lowess(x, y)) == pytest.approx(theirs[:, 1], abs=1e-3)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_check_has_a_verdict_and_each_fault_a_remedy(name):
    result = example(name)
    verdicts = section(result)["verdicts"]
    assert [verdict["level"] for verdict in verdicts] == [
        check.level for check in result.assumptions
    ]
    assert all(verdict["remedy"] for verdict in verdicts if verdict["level"] in ("look", "problem"))


def test_each_candidate_has_its_own_figure_labelled_with_rows_of_the_file():
    result = example("ozone")
    figures = {m.name: diagnostic_figure(result, m) for m in result.models if m.detail}
    assert len({figure.key for figure in figures.values()}) == len(figures) == 12
    # The lowest ozone is in row 21 of the file, which is the 17th complete one.
    assert layers(figures["additive [log]"].chart.panels[0], Labels)[0].texts[0] == "21"


def test_the_contour_passes_through_the_stated_cooks_distance():
    result = example("fuel")
    rows, panel = result.chosen.detail.diagnostics.rows, diagnostic_figure(result, result.chosen)
    leverage = panel.chart.panels[3]
    contour, points = layers(leverage, Line)[0], layers(leverage, Points)[0]
    outside = np.abs(points.y) > np.interp(points.x, contour.x, contour.y)
    assert outside.tolist() == (rows.cooks > 1).tolist()
    assert layers(leverage, Labels)[0].texts[0] == "Ford Pantera L"


def test_the_envelope_holds_nearly_all_normal_residuals():
    inside = []
    for seed in range(20):
        result = run(study("gaussian"), simulate("gaussian", 100, seed))
        panel = diagnostic_figure(result, result.chosen).chart.panels[1]
        band, points = layers(panel, Band)[0], layers(panel, Points)[0]
        low, high = (np.interp(points.x, band.x, edge) for edge in (band.low, band.high))
        inside.append((low <= points.y) & (points.y <= high))
    assert 0.95 <= np.mean(inside) < 1


def test_a_sampled_figure_says_so_and_draws_the_influential_row():
    result = run(study("gaussian"), simulate("gaussian", 300_000, 1, "wild predictor"))
    figure = diagnostic_figure(result, result.chosen)
    assert re.search(
        r"sample of \d\d,\d\d\d of the 300,000 rows",
        " ".join(passages(Report("", {"checks": section(result)}))),
    )
    assert layers(figure.chart.panels[3], Labels)[0].texts[0] == "1"


def test_raw_and_log_are_compared_even_when_the_twin_is_not_detailed(tmp_path):
    def keys(**settings):
        result = result_of(tmp_path, "cars", models={"m": "dist ~ speed"}, **settings)
        return Report("", {"checks": section(result)}).figures

    assert "raw-and-log" in keys(responses=["identity", "log"], report={"detail": 0})
    assert "raw-and-log" not in keys(responses=["identity", "sqrt"])


def test_study_lines_are_set_as_code():
    assert inline("Add `` m: y ~ `a b` `` to `models`.") == (
        "Add ", code("m: y ~ `a b`"), " to ", code("models"), ".",
    )  # fmt: skip


TERMS = [
    "x", "z", "log(x)", "I(x^2)", "poly(z, 2)", "ns(x, 3)", "g", "o", "b", "k", "factor(k)", "x:g",
    "x * z", "g * b", "twin", "rare", "when", "offset(log(x))", "I(x > 2)", "flat", "`a: b`",
    "tiny",
]  # fmt: skip
LEFT_SIDES = {
    "gaussian": ["y", "log(y)", "1 / y", "count", "b", "log(y / x)", "I(x + tiny)"],
    "gamma": ["y"],
    "poisson": ["count", "b"],
    "negative_binomial": ["count"],
    "binomial": ["b", "cbind(count, k)"],
}


def odd_study(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([3, 4, 6, 9, 15, 40, 150]))
    x, wild = rng.lognormal(size=n), (np.arange(n) == 1) * rng.choice([0, 12])
    data = {
        "x": x,
        "z": rng.standard_cauchy(n),
        "y": np.exp(rng.normal(size=n) + wild) * 1e-7 ** (seed % 3 - 1),
        "count": rng.poisson(rng.choice([0.2, 3, 500]) * rng.gamma(2, 0.5, n)),
        "g": rng.choice(list("abc"), n),
        "o": rng.choice([f"level {i}" for i in range(12)], n),
        "b": rng.integers(2, size=n),
        "k": rng.integers(1, 5, n),
        "twin": 2 * x,
        "rare": np.arange(n) == 0,
        "when": np.datetime64("2020-01-01") + np.arange(n),
        "flat": np.ones(n),
        "a: b": rng.normal(1e9, 100, n),
        "tiny": rng.normal(0, 1e-9, n),
        "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
        "empty": np.full(n, np.nan),
    }  # fmt: skip
    family = str(rng.choice([*LEFT_SIDES, *["gaussian"] * 4]))
    left = rng.choice(LEFT_SIDES[family])
    terms = [rng.choice(["1", "1", "0"]), *rng.choice(TERMS, rng.integers(5), replace=False)]
    formula = f"{left} ~ {' + '.join(terms)}"
    keys = {"family": family, "models": {"m": formula, "null": f"{left} ~ 1"}, "choose": "m"}
    options = {
        "weights": "k",
        "standard_errors": "hc3",
        "responses": ["identity", "log", "boxcox"],
        "filter": "k < 4",
        "id": "when",
        "criteria": ["loocv"],
    }
    return data, keys | {key: value for key, value in options.items() if rng.random() < 0.2}


def reported(folder, seed):
    """Build the section of an odd study, or return False if the study is refused."""
    data, keys = odd_study(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            result = result_of(folder, data, **keys)
        except RegpipeError:
            return False
        as_json(result)
        built = Report("", {"checks": section(result)})
        assert "Residuals of" in " ".join(passages(built))
        figures = list(built.figures.values())
        lay_out(figures[seed % len(figures)].chart)
    for check in result.assumptions:
        assert not re.search(r"\b(nan|inf|None)\b|\s–[\s,.)]|∞", check.reason + check.remedy), keys
        assert check.remedy or check.level == "fine"
    return True


@pytest.mark.parametrize("start", [0, *map(slow, (30, 60, 90))])
def test_any_study_that_runs_gets_its_section(tmp_path, start):
    assert sum(reported(tmp_path, seed) for seed in range(start, start + 30)) >= 10
