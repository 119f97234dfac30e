"""One axis of a panel: its ticks, their labels and its title."""

import math
from collections.abc import Iterator

import numpy as np

from regpipe.charts.fast import text_metrics
from regpipe.charts.fast.scales import TICK_SIZE, Scale, ticks
from regpipe.charts.fast.scene import INK, MUTED, Box, Mark, Shape, Text, strokes
from regpipe.frozen import frozen

RULE = "#a9b1b9"
OVERHANG = 5.0  # How far a tick's label may reach past its panel.
_TITLE_SIZE = 7.8
_LINE = 8.6
_GRID = "#e9ecef"


@frozen
class AxisLayout:
    """A measured axis. Each tick is a fraction of its length, with its label's lines."""

    ticks: list[tuple[float, list[str]]]
    title: list[str]
    depth: float  # Of the ticks and their labels.
    named: bool = False  # The ticks are categories.
    rotated: bool = False

    @property
    def room(self) -> float:
        """How far the axis reaches out from its panel."""
        return self.depth + _LINE * len(self.title) + (3 if self.title else 0)


HIDDEN = AxisLayout([], [], 0)


def row_height(scale: Scale, room: float) -> float:
    """Find the height that each category on y needs, if its name is given `room` across."""
    wraps = any(text_metrics.width(name, TICK_SIZE) > room for name in scale.axis.categories)
    return 18.5 if wraps else 12.0


def y_axis(scale: Scale, height: float, room: float) -> AxisLayout:
    """Measure a y axis whose category names, if any, may be `room` wide."""
    title = text_metrics.wrap(scale.axis.label, height + 6, _TITLE_SIZE, 3)
    if scale.axis.categories:
        labels = [(1 - at, lines) for at, lines in _names(scale, height, room)]
    else:
        labels = [(at, [label]) for at, label in ticks(scale, height, vertical=True)]
    return AxisLayout(labels, title, _widest(labels) + 4, bool(scale.axis.categories))


def x_axis(scale: Scale, width: float) -> AxisLayout:
    """Measure an x axis. Category names that will not fit level are rotated."""
    title = text_metrics.wrap(scale.axis.label, width + 6, _TITLE_SIZE)
    names = scale.axis.categories
    if not names:
        labels = []
        for at, label in ticks(scale, width, vertical=False):
            if text_metrics.width(label, TICK_SIZE) / 2 <= min(at, 1 - at) * width + OVERHANG:
                labels.append((at, [label]))
        return AxisLayout(labels, title, 11.5 if labels else 0)
    room = width / (scale.high - scale.low) - 2
    words = (word for name in names for word in name.split())
    level = [text_metrics.wrap(name, room, TICK_SIZE, 3) for name in names[:60]]
    whole = room > 55 or all(text_metrics.width(word, TICK_SIZE) <= room for word in words)
    if len(level) == len(names) and whole:
        labels = list(zip(scale.fraction(range(len(names))).tolist(), level, strict=True))
        return AxisLayout(labels, title, 3 + _LINE * max(map(len, level)), named=True)
    labels = _names(scale, width, 70)
    return AxisLayout(labels, title, _widest(labels) + 4, named=True, rotated=True)


def grid(left: AxisLayout, bottom: AxisLayout, box: Box) -> Shape:
    x, y = _positions(left, bottom, box)
    x = x[:0] if bottom.named else x
    lines = [strokes((x, box.top), (x, box.bottom)), strokes((box.left, y), (box.right, y))]
    return Shape(np.concatenate(lines), _GRID, width=0.5)


def draw_axes(left: AxisLayout, bottom: AxisLayout, box: Box, margin: float) -> Iterator[Mark]:
    """Draw both axes. The y title stands `margin` left of the panel, in line with its column's."""
    xs, ys = _positions(left, bottom, box)
    below = strokes((xs, box.bottom), (xs, box.bottom + 2))
    yield Shape(np.concatenate([below, strokes((box.left - 2, ys), (box.left, ys))]), RULE)
    colour = INK if left.named else MUTED
    for y, (_, lines) in zip(ys, left.ticks, strict=True):
        for shift, line in _centred(lines):
            yield Text(line, box.left - 3.8, y + shift, TICK_SIZE, "right", colour)
    colour = INK if bottom.named else MUTED
    for x, (_, lines) in zip(xs, bottom.ticks, strict=True):
        for place, (shift, line) in enumerate(_centred(lines)):
            if bottom.rotated:
                yield Text(
                    line, x + shift, box.bottom + 4, TICK_SIZE, "right", colour, rotated=True
                )
            else:
                yield Text(line, x, box.bottom + 9.5 + place * _LINE, TICK_SIZE, "center", colour)
    for place, line in enumerate(left.title):
        x = box.left - margin + 7 + place * _LINE
        yield Text(line, x, box.top + box.height / 2, _TITLE_SIZE, "center", rotated=True)
    for place, line in enumerate(bottom.title):
        y = box.bottom + bottom.depth + 8.5 + place * _LINE
        yield Text(line, box.left + box.width / 2, y, _TITLE_SIZE, "center")


def _names(scale: Scale, length: float, room: float) -> list[tuple[float, list[str]]]:
    """Label categories that stand in a stack, skipping some only where they would overlap."""
    names, pitch = scale.axis.categories, length / (scale.high - scale.low)
    shown = range(0, len(names), math.ceil(7.4 / pitch))
    most = 2 if pitch >= 16.5 else 1
    lines = [text_metrics.wrap(names[place], room, TICK_SIZE, most) for place in shown]
    return list(zip(scale.fraction(shown).tolist(), lines, strict=True))


def _widest(labels: list[tuple[float, list[str]]]) -> float:
    widths = (text_metrics.width(line, TICK_SIZE) for _, lines in labels for line in lines)
    return max(widths, default=0)


def _centred(lines: list[str]) -> list[tuple[float, str]]:
    middle = (len(lines) - 1) / 2
    return [(7.6 * (place - middle) + 2.4, line) for place, line in enumerate(lines)]


def _positions(left: AxisLayout, bottom: AxisLayout, box: Box) -> tuple[list[float], list[float]]:
    xs = [box.left + at * box.width for at, _ in bottom.ticks]
    return xs, [box.bottom - at * box.height for at, _ in left.ticks]
