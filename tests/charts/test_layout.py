from itertools import combinations

import numpy as np
import pytest

from regpipe.charts.fast import text_metrics
from regpipe.charts.fast.layout import lay_out
from regpipe.charts.fast.paint import to_image
from regpipe.charts.fast.scales import fit_scale, ticks
from regpipe.charts.fast.scene import Raster, Shape, Text
from regpipe.charts.spec import (
    Axis,
    Band,
    Bars,
    Boxes,
    Chart,
    Contours,
    Intervals,
    Labels,
    Line,
    Note,
    Panel,
    Points,
    Rule,
    histogram,
)

pytestmark = pytest.mark.filterwarnings("error")


def marks(chart, kind):
    return [mark for mark in lay_out(chart).marks if isinstance(mark, kind)]


def bounds(word):
    length = text_metrics.width(word.text, word.size)
    start = -length * {"left": 0, "center": 0.5, "right": 1}[word.align]
    above, below = 0.75 * word.size, 0.2 * word.size
    if word.rotated:
        return word.x - above, word.y - start - length, word.x + below, word.y - start
    return word.x + start, word.y - above, word.x + start + length, word.y + below


def random_chart(rng):
    def name():
        return "".join(rng.choice(list("abcWm_ 気$"), rng.choice([3, 12, 60])))

    def panel():
        size = 10.0 ** rng.integers(-9, 13)
        x, y = rng.normal(rng.choice([0, 5, 1e4]), 1, (2, 60)) * size
        names = [name() for _ in range(rng.choice([2, 7, 40]))]
        groups = rng.integers(0, len(names), 60)
        free, named = Axis(name(), rng.choice(["linear", "count"])), Axis(name(), categories=names)
        surface = Contours(np.sort(x), np.sort(y), np.outer(x, y), name())
        layers, across, up = [
            ([Points(x, y, groups=groups, levels=names), Labels(x[:2], y[:2], names)], free, free),
            ([Band(x, y - size, y, name()), Rule(y=0), Line(x, y)], Axis(name()), free),
            ([Boxes(x, groups)], named, free),
            ([Bars(x[: len(names)]), Intervals(y[: len(names)])], free, named),
            ([histogram(x)], Axis(name()), Axis(scale="count")),
            ([Line(np.linspace(0, 10.0 ** rng.uniform(-1, 5), 60), y)], Axis(scale="date"), free),
            ([surface], Axis(name()), Axis(name())),
            ([Note(name())], free, free),
        ][rng.integers(8)]
        return Panel(layers, across, up, name(), name())

    return Chart([panel() for _ in range(rng.integers(1, 7))])


@pytest.mark.parametrize("seed", range(40))
def test_words_never_overlap_or_leave_the_chart(seed):
    scene = lay_out(random_chart(np.random.default_rng(seed)))
    boxes = [(bounds(mark), mark.text) for mark in scene.marks if isinstance(mark, Text)]
    for (left, top, right, bottom), text in boxes:
        assert 0 <= left <= right <= scene.width, text
        assert 0 <= top <= bottom <= scene.height, text
    for (a, first), (b, second) in combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (first, second)


@pytest.mark.parametrize(
    ("kind", "low", "high", "expected"),
    [
        ("linear", -0.21, 0.21, "−0.2 −0.1 0.0 0.1 0.2"),
        ("linear", 1990, 2020, "1990 2000 2010 2020"),
        ("linear", 0, 3e6, "0 1M 2M 3M"),
        ("count", 0, 2, "0 1 2"),
        ("date", 18262, 19358, "2020 2021 2022 2023"),
    ],
)
def test_ticks_are_round_values(kind, low, high, expected):
    scale = fit_scale(Axis(scale=kind), [[low, high]], from_zero=False, tight=False)
    assert [label for _, label in ticks(scale, 130, vertical=False)] == expected.split()


def test_a_point_lies_level_with_the_tick_of_its_value():
    chart = Chart([Panel([Points([0, 10], [100, 300]), Labels([4], [250], ["here"])])])
    words = {word.text: word for word in marks(chart, Text)}
    (dot,) = [shape for shape in marks(chart, Shape) if shape.width == 3.6]
    assert dot.points[0] == pytest.approx((words["4"].x, words["250"].y - 2.4))


def test_boxes_use_the_hinges_and_whiskers_of_r():
    # boxplot.stats(c(1, 2, 3, 4, 5, 20)) gives 1, 2, 3.5, 5, 5 and the outlier 20.
    panel = Panel([Boxes([1, 2, 3, 4, 5, 20], [0] * 6)], Axis(limits=(0, 20)), Axis(categories="a"))
    _, *parts, frame, _ = marks(Chart([panel]), Shape)
    left, right = frame.points[:2, 0]
    values = [20 * (part.points[:, 0] - left) / (right - left) for part in parts]
    found = [sorted(set(part[np.isfinite(part)].round(1))) for part in values]
    assert found == [[1, 2, 5], [2, 5], [3.5], [20]]


def test_a_guide_does_not_widen_the_axes():
    points = Points([0, 1], [0, 1])
    guided = Chart([Panel([points, Line([0, 1], [0, 500], guide=True)])])
    assert marks(guided, Text) == marks(Chart([Panel([points])]), Text)


def test_labels_of_coincident_points_get_separate_places():
    layers = [Points([0, 1], [0, 1]), Labels([0.5] * 4, [0.5] * 4, ["aa", "bb", "cc", "dd"])]
    places = {(word.x, word.y) for word in marks(Chart([Panel(layers)]), Text) if word.text > "a"}
    assert len(places) == 4


def test_all_of_forty_long_names_are_shown_and_stay_distinct():
    names = [f"household_disposable_income_after_tax_and_transfers_{i} [log]" for i in range(40)]
    chart = Chart([Panel([Intervals(range(40))], y=Axis(categories=names))])
    assert len({word.text for word in marks(chart, Text) if "[log]" in word.text}) == 40


def test_a_matrix_labels_only_its_outer_panels():
    data = {"first": [1.0, 2, 4], "second": [10.0, 30, 20], "third": [5.0, 1, 3]}
    panels = [
        Panel([histogram(x) if a == b else Points(x, y)], Axis(a), Axis(b))
        for b, y in data.items()
        for a, x in data.items()
    ]
    texts = [word.text for word in marks(Chart(panels, matrix=True), Text)]
    assert [texts.count(name) for name in data] == [2, 2, 2]


def test_a_million_points_make_a_small_image_that_shows_the_lone_one():
    x, y = np.random.default_rng(1).normal(size=(2, 1_000_000))
    x[0], y[0] = 12, 12
    chart = Chart([Panel([Points(x, y)])])
    (picture,) = marks(chart, Raster)
    corner = picture.pixels[:40, -80:, 3]
    assert (corner > 100).sum() > 15
    assert len(to_image(chart)) < 50_000


@pytest.mark.parametrize("scale", ["linear", "count", "date"])
@pytest.mark.parametrize("values", [[], [0], [3.5] * 3, [np.nan] * 2, [1, np.inf, -2, np.nan]])
def test_empty_constant_and_missing_values_still_draw(values, scale):
    zeros, axis = np.zeros(len(values)), Axis("Label", scale)
    layers = [Points(values, values), Line(values, values), histogram(values)]
    layers += [Band(values, values, values), Labels(values, values, "abcd")]
    stacked = [Boxes(values, zeros), Bars(values), Intervals(values, values, values)]
    chart = Chart([Panel(layers, axis, axis), Panel(stacked, axis, Axis(categories="abcd"))])
    image = to_image(chart)
    assert image.count(b">Label<") == 3
    assert b"nan" not in image


def test_a_histogram_of_whole_numbers_has_bins_of_whole_width():
    bars = histogram(np.repeat(np.arange(1, 13), 10))
    assert list(bars.heights) == [20] * 6


def test_a_number_is_never_broken_at_its_decimal_point():
    assert text_metrics.wrap("slope −0.2345", 42, 7) == ["slope", "−0.2345"]
    chart = Chart([Panel([Note("r = −0.23")])] * 64, matrix=True)
    assert {word.text for word in marks(chart, Text)} >= {"r = −0.23"}


def test_strips_share_out_the_marks_and_cut_through_no_word():
    panel = Panel([Points([1, 2], [3, 4])], Axis("Wind"), Axis("Ozone"), "Title")
    for chart, count in ((Chart([panel] * 9), 3), (Chart([panel] * 25, matrix=True), 2)):
        scene = lay_out(chart)
        strips = scene.strips()
        assert len(strips) == count
        assert [mark for strip in strips for mark in strip.marks] == list(scene.marks)
        for strip in strips:
            for word in (m for m in strip.marks if isinstance(m, Text) and not m.rotated):
                assert strip.top <= word.y - 0.8 * word.size < word.y <= strip.top + strip.height


def test_a_label_breaks_between_words_and_not_inside_a_unit():
    assert text_metrics.wrap("Mean temperature (°F)", 60, 7.8, 3) == ["Mean", "temperature", "(°F)"]
    assert text_metrics.wrap("Sulphur dioxide (µg/m³)", 82, 7.8) == ["Sulphur dioxide", "(µg/m³)"]
