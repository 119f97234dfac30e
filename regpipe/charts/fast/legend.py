"""The legend under a chart: one entry for each distinct name, and a colour bar for contours."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regpipe.charts import geometry, spec
from regpipe.charts.fast import marks, text_metrics
from regpipe.charts.fast.scales import TICK_SIZE, tick_label
from regpipe.charts.fast.scene import (
    MUTED,
    Box,
    Mark,
    Shape,
    Text,
    dots,
    hex_colour,
    rectangles,
    strokes,
)

_SIZE = 7.5
_LINE = 11.0
_SWATCH = 14.0
_GAP = 8.0
_BAR = 240.0
_MOST_ENTRIES = 24  # Colours and markers repeat after this many.


def legend(
    panels: Sequence[spec.Panel], levels: Sequence[float], width: float, top: float
) -> tuple[list[Mark], list[Box], float]:
    """Return the legend's marks, in centred lines from `top`, each entry's box, and its end."""
    entries: dict[str, dict[object, Shape]] = {}
    for panel in panels:
        for name, swatch in _entries(panel):
            # The swatches of one name are drawn over each other, as a line through its band.
            entries.setdefault(name, {}).setdefault((swatch.width, swatch.fill), swatch)
    shown = [(name, [*swatches.values()]) for name, swatches in entries.items() if name]
    if len(shown) > _MOST_ENTRIES:
        shown[_MOST_ENTRIES:] = [(f"and {len(shown) - _MOST_ENTRIES:,} more", [])]
    lines: list[list[tuple[str, list[Shape], float]]] = []
    for name, swatches in shown:
        text = text_metrics.shorten(name, width - _SWATCH - 2 * _GAP, _SIZE)
        room = _SWATCH + 3 + text_metrics.width(text, _SIZE) + _GAP
        if not lines or sum(entry[2] for entry in lines[-1]) + room > width:
            lines.append([])
        lines[-1].append((text, swatches, room))
    drawn: list[Mark] = []
    boxes = []
    for line in lines:
        x, top = (width - sum(entry[2] for entry in line) + _GAP) / 2, top + _LINE
        for text, swatches, room in line:
            offset = np.array([x, top - 5.5])
            drawn += [replace(swatch, points=swatch.points + offset) for swatch in swatches]
            drawn.append(Text(text, x + _SWATCH + 3, top - 3, _SIZE))
            boxes.append(Box(x - _GAP / 2, top - _LINE, x + room - _GAP / 2, top))
            x += room
    if levels:
        drawn += _colour_bar(geometry.surfaces(panels)[0].name, levels, width, top)
        half = min(width, _BAR + 30) / 2
        boxes.append(Box(width / 2 - half, top, width / 2 + half, top + 31))
        top += 31
    return drawn, boxes, top


def _entries(panel: spec.Panel) -> Iterator[tuple[str, Shape]]:
    """Pair each name with a swatch that starts at the origin."""
    for layer in panel.layers:
        if isinstance(layer, spec.Points) and layer.groups is not None:
            for group, level in enumerate(layer.levels):
                yield level, dots(np.array([[_SWATCH / 2, 0]]), hex_colour(group, 0.8), 4.2, group)
        elif not isinstance(layer, spec.Note | spec.Contours) and layer.name:
            yield layer.name, _swatch(layer, geometry.dodge(layer, geometry.dodged(panel))[0])


def _swatch(layer: spec.Layer, marker: int) -> Shape:
    line, patch = strokes((0, 0), (_SWATCH, 0)), rectangles(0, -3.5, _SWATCH, 3.5)
    match layer:
        case spec.Line():
            return Shape(
                line, hex_colour(layer.colour), None, 0.6 if layer.guide else 1.3, layer.dashed
            )
        case spec.Rule():
            return Shape(line, hex_colour(layer.colour), width=0.7, dashed=True)
        case spec.Band():
            return Shape(patch, fill=hex_colour(layer.colour, 0.12 if layer.faint else 0.3))
        case spec.Histogram() | spec.Bars() | spec.Boxes():
            return Shape(patch, fill=hex_colour(layer.colour, 0.6))
    assert not isinstance(layer, spec.Contours | spec.Note)
    return dots(np.array([[_SWATCH / 2, 0]]), hex_colour(layer.colour, 0.9), 4.2, marker)


def _colour_bar(name: str, levels: Sequence[float], width: float, top: float) -> Iterator[Mark]:
    length = min(width - 50, _BAR)
    edges = np.linspace((width - length) / 2, (width + length) / 2, len(levels))
    yield Text(text_metrics.shorten(name, width, _SIZE), width / 2, top + 9, _SIZE, "center")
    for place, shade in enumerate(marks.shades(len(levels) - 1)):
        yield Shape(rectangles(edges[place], top + 13, edges[place + 1], top + 20), fill=shade)
    step, largest = levels[1] - levels[0], max(abs(levels[0]), abs(levels[-1]))
    labels = [tick_label(level, 1.001 * step, largest) for level in levels]
    widest = max(text_metrics.width(label, TICK_SIZE) for label in labels)
    stride = math.ceil((widest + 3) / (edges[1] - edges[0]))
    for x, label in zip(edges[::stride], labels[::stride], strict=True):
        if widest / 2 <= x <= width - widest / 2:
            yield Text(label, x, top + 28.5, TICK_SIZE, "center", MUTED)
