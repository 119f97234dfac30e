"""Arrange a chart's panels and legend on the page.

matplotlib's own Axes cost over 10 ms each to build and lay out, and a report has a hundred.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from regpipe.charts import geometry
from regpipe.charts.fast import axes, text_metrics
from regpipe.charts.fast.axes import HIDDEN, AxisLayout
from regpipe.charts.fast.legend import legend
from regpipe.charts.fast.marks import Frame, draw_layers, extents
from regpipe.charts.fast.scales import Scale, fit_scale
from regpipe.charts.fast.scene import MUTED, TEXT_WIDTH, Box, Mark, Scene, Shape, Text, rectangles
from regpipe.charts.spec import Bars, Chart, Contours, Histogram, Panel

_TITLE_SIZE = 8.2
_SUBTITLE_SIZE = 7.0
_TALLEST = 360.0  # Of a panel of categories. A taller one could leave half a page empty before it.
_TALLEST_PLOT = 116.0  # With its axis, key and caption, a quarter of a page.
_NAME_SHARE = 0.48  # Of a panel's cell, for the names of categories on y.


def lay_out(chart: Chart) -> Scene:
    """Settle the size and position of everything in the chart."""
    panels = chart.panels
    columns = geometry.column_count(chart)
    rows = [range(at, min(at + columns, len(panels))) for at in range(0, len(panels), columns)]
    width = TEXT_WIDTH * (chart.width or _usual_width(chart, columns))
    gap = 3.0 if chart.matrix else 11.0
    cell = width / columns
    scales = _scales(chart)
    name_room = _NAME_SHARE * (max(cell, 0.7 * width) if chart.share_y else cell)

    # Heights come first: they settle the y ticks, whose labels settle the panels' widths.
    heights = [
        min(max(_height(chart, panels[i], scales[i][1], cell, name_room) for i in row), _TALLEST)
        for row in rows
    ]
    lefts = [axes.y_axis(y, heights[i // columns], name_room) for i, (_, y) in enumerate(scales)]
    shown_lefts = _shown_lefts(chart, columns, lefts)
    margins = [max(side.room for side in shown_lefts[j::columns]) for j in range(columns)]
    plot_width = (width - sum(margins) - gap * (columns - 1) - 2 * axes.OVERHANG) / columns

    levels = geometry.contour_levels(panels)
    marks: list[Mark] = []
    top, breaks, tiles = 4.0, [], []
    for number, (row, height) in enumerate(zip(rows, heights, strict=True)):
        # A matrix is read across its rows, so it breaks only if it is tall, and only in half.
        if number == (columns + 1) // 2 and columns > 3 if chart.matrix else number:
            breaks.append((math.floor(top - 1), len(marks)))
        headings = [list(_heading(panels[i], plot_width + 4)) for i in row]
        start, boxes = top - 4, []
        top += max((words[-1].y + 4.5 for words in headings if words), default=0)
        left, depth = axes.OVERHANG - 2, 0.0
        for i, margin, heading in zip(row, margins, headings, strict=False):
            box = Box(left + margin, top, left + margin + plot_width, top + height)
            bottom = axes.x_axis(scales[i][0], plot_width)
            shown_bottom = _shown_bottom(chart, panels[i], bottom, last=row is rows[-1])
            if not geometry.only_notes(panels[i]) and not (chart.matrix and i % (columns + 1) == 0):
                marks.append(axes.grid(lefts[i], bottom, box))
            marks += draw_layers(panels[i], Frame(box, *scales[i]), levels)
            marks.append(Shape(rectangles(box.left, top, box.right, box.bottom), axes.RULE))
            marks += axes.draw_axes(shown_lefts[i], shown_bottom, box, margin)
            rise = heading[-1].y + 4.5 if heading else 0
            marks += [replace(word, x=box.left, y=top - rise + word.y) for word in heading]
            boxes.append(box)
            left, depth = box.right + gap, max(depth, shown_bottom.room)
        borrows = [shown_lefts[i] is HIDDEN and not geometry.only_notes(panels[i]) for i in row]
        tiles += _tiles(boxes, borrows, start, top + height + depth + 2, gap)
        top += height + depth + (2 if row is rows[-1] else min(gap, 7))
    key, entries, end = legend(panels if chart.legend else [], levels, width, top)
    tiles = [] if chart.matrix or columns == 1 else [*tiles, *([entry] for entry in entries)]
    return Scene(round(width), math.ceil(end + 2), [*marks, *key], breaks, tiles)


def _tiles(
    plots: list[Box], borrows: list[bool], top: float, bottom: float, gap: float
) -> list[list[Box]]:
    """Cut a row into its panels. One that `borrows` a y axis gets the last that was drawn."""
    tiles, left, axis = [], 0.0, list[Box]()
    for plot, borrowed in zip(plots, borrows, strict=True):
        cell = Box(left, top, plot.right + gap / 2, bottom)
        if not borrowed:
            axis = [Box(left, top, plot.left - 0.5, plot.bottom + 3)]
        tiles.append([*axis, cell] if borrowed else [cell])
        left = cell.right
    return tiles


def _usual_width(chart: Chart, columns: int) -> float:
    if chart.matrix:
        return min(1.0, 0.2 + 0.15 * columns)
    names = [name for panel in chart.panels for name in (*panel.x.categories, *panel.y.categories)]
    return 1.0 if columns > 1 or len(names) > 20 or any(len(name) > 24 for name in names) else 0.75


def _height(chart: Chart, panel: Panel, y: Scale, cell: float, name_room: float) -> float:
    if chart.matrix:
        return (chart.aspect or 0.72) * cell
    if y.axis.categories:
        pitch = max(axes.row_height(y, name_room), 5.5 * len(geometry.dodged(panel)))
        return max(40, pitch * (y.high - y.low))
    if chart.aspect:
        return min(chart.aspect * (cell - 35), _TALLEST_PLOT)
    return min(_TALLEST_PLOT, 48 + 0.31 * cell) if len(chart.panels) <= 3 else 77


def _scales(chart: Chart) -> list[tuple[Scale, Scale]]:
    """Fit each panel's axes, then widen those that are shared to their common range."""
    xs, ys = [], []
    for panel in chart.panels:
        x, y = extents(panel)
        kinds = {type(layer) for layer in panel.layers}
        fit = {"from_zero": bool(kinds & {Bars, Histogram}), "tight": Contours in kinds}
        xs.append(fit_scale(panel.x, x, **fit))
        ys.append(fit_scale(panel.y, y, **fit))
    for side, members in geometry.shared_axes(chart):
        scales = xs if side == "x" else ys
        if drawn := [scales[i] for i in members if not geometry.only_notes(chart.panels[i])]:
            low, high = min(scale.low for scale in drawn), max(scale.high for scale in drawn)
            for i in members:
                scales[i] = replace(scales[i], low=low, high=high)
    return list(zip(xs, ys, strict=True))


def _shown_lefts(chart: Chart, columns: int, sides: list[AxisLayout]) -> list[AxisLayout]:
    """Leave out the y axes that would repeat the one to their left."""
    shown = []
    for i, (panel, side) in enumerate(zip(chart.panels, sides, strict=True)):
        repeats = i % columns > 0 and side == sides[i - 1] and (chart.share_y or side.named)
        if repeats or (i % columns > 0 if chart.matrix else geometry.only_notes(panel)):
            shown.append(HIDDEN)
        else:
            shown.append(replace(side, ticks=[], depth=0) if chart.matrix and i == 0 else side)
    return shown


def _shown_bottom(chart: Chart, panel: Panel, side: AxisLayout, *, last: bool) -> AxisLayout:
    return side if (last if chart.matrix else not geometry.only_notes(panel)) else HIDDEN


def _heading(panel: Panel, room: float) -> Iterator[Text]:
    """Set a panel's title and subtitle downwards from the origin."""
    y = -3.0
    for line in text_metrics.wrap(panel.title, room / text_metrics.BOLD, _TITLE_SIZE):
        y += _TITLE_SIZE + 1.2
        yield Text(line, 0, y, _TITLE_SIZE, bold=True)
    for line in text_metrics.wrap(panel.subtitle, room, _SUBTITLE_SIZE, 3):
        y += _SUBTITLE_SIZE + 1.6
        yield Text(line, 0, y, _SUBTITLE_SIZE, colour=MUTED)
