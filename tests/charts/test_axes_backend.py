import io
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import regpipe
from regpipe.charts import spec
from regpipe.charts.axes_backend import draw
from regpipe.charts.spec import Axis, Chart, Line, Panel, Points

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def result():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("xzy"))
    frame = frame.assign(y=frame.y + 2 * frame.x * frame.z, g=list("ab") * 20)
    return regpipe.compare(frame, ["y ~ x * z + g", "y ~ x"], stability="off")


def svg_texts(figure):
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return list(ElementTree.fromstring(file.getvalue()).itertext())


def test_the_axes_hold_the_residuals_with_titles_labels_and_a_legend(result):
    figure, rows = result.best.plot(), result.best.diagnostics
    first = figure.axes[0]
    assert len(figure.axes) == 6
    assert (first.get_title(), first.get_ylabel()) == ("Residuals against fitted", "Residual")
    points = np.asarray(first.collections[0].get_offsets())
    assert points == pytest.approx(rows[["fitted", "residual"]].to_numpy())
    assert "Trend (lowess)" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_every_figure_of_a_report_draws_on_the_users_axes(result):
    for name in result.figure_names:
        panels = sum(ax.get_label() != "<colorbar>" for ax in result.figure(name).axes)
        figure = Figure()
        axes = figure.subplots(1, panels, squeeze=False)
        assert result.figure(name, ax=axes) is figure
        assert all(ax.has_data() or ax.texts for ax in axes.flat)


def test_panels_are_picked_by_name(result):
    left, right = Figure().subplots(1, 2)
    result.best.plot("qq", ax=right)
    assert (left.has_data(), right.get_title()) == (False, "Normal Q–Q")
    assert right.get_legend().get_texts()[0].get_text() == "95% envelope"
    titles = [ax.get_title() for ax in result.best.plot(["histogram", "order"]).axes]
    assert titles == ["Histogram", "Row order"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ax": Figure().subplots()}, "must hold 6 Axes, one for each panel, but has 1"),
        ({"ax": Figure()}, "must be a matplotlib Axes"),
        ({"panels": "levrage"}, "Did you mean 'leverage'"),
        ({"panels": []}, "Choose from"),
    ],
)
def test_wrong_arguments_are_explained(result, arguments, message):
    with pytest.raises(regpipe.InputError, match=message):
        result.best.plot(**arguments)


def test_the_users_settings_style_the_figure():
    cycle = matplotlib.cycler(color=["#111111", "#222222"])
    settings = {"axes.prop_cycle": cycle, "lines.linewidth": 4, "figure.figsize": (5, 4)}
    with matplotlib.rc_context(settings):
        figure = draw(Chart([Panel([Line([0, 1], [0, 1])])]))
    (line,) = figure.axes[0].lines
    assert (to_hex(line.get_color()), line.get_linewidth()) == ("#222222", 4)
    assert tuple(figure.get_size_inches()) == (5, 4)


@pytest.mark.parametrize("parse_math", [True, False])
@pytest.mark.parametrize("text", [r"$\frac{$", r"_a \$ $b$"])
def test_text_stays_text_everywhere(text, parse_math):
    layers = [spec.Bars([1], text), spec.Labels([0.5], [0], [text]), spec.Note(text)]
    panel = Panel(layers, Axis(text), Axis(text, categories=[text]), text, text)
    with matplotlib.rc_context({"text.parse_math": parse_math}):
        assert svg_texts(draw(Chart([panel]))).count(text) == 8


def test_a_label_that_the_user_sets_may_hold_math(chart):
    figure = draw(chart)
    figure.axes[0].set_xlabel(r"$\beta$")
    assert "β" in svg_texts(figure)


def test_guides_do_not_widen_axes_and_shared_ranges_cover_every_panel():
    first = Panel([Points([0, 1], [0, 1]), Line([0, 99], [0, 99], guide=True)])
    left, right = draw(Chart([first, Panel([Points([0, 1], [5, 9])])], share_y=True)).axes
    assert left.get_xlim()[1] < 2
    assert left.get_ylim() == right.get_ylim() == pytest.approx((-0.05, 9.2))


def test_a_figure_can_be_pickled(result):
    assert "Should be flat" in svg_texts(pickle.loads(pickle.dumps(result.best.plot("fitted"))))


def test_dates_are_labelled_as_dates():
    assert "2020" in svg_texts(
        draw(Chart([Panel([Line([17000, 19000], [0, 1])], Axis("", "date"))]))
    )


@pytest.mark.parametrize("values", [[], [np.nan, np.inf], [3, 3]])
def test_empty_missing_and_constant_values_still_draw(values):
    layers = [
        Points(values, values),
        spec.Band(values, values, values),
        spec.Labels(values, values, ["a"] * len(values)),
        spec.Boxes(values, [0] * len(values)),
        spec.Intervals(values, values, values),
        spec.histogram(values),
    ]
    assert "Title" in svg_texts(draw(Chart([Panel(layers, title="Title")])))


def test_a_notebook_gets_a_picture_without_pyplot():
    script = (
        "import sys\nfrom regpipe.charts import axes_backend, spec\n"
        "figure = axes_backend.draw(spec.Chart([spec.Panel([spec.Points([1], [1])])]))\n"
        "assert figure._repr_png_().startswith(b'\\x89PNG')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
