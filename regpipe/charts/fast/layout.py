"""Arrange a chart's panels and legend on the page.

matplotlib's own Axes cost over 10 ms each to build and lay out, and a report has a hundred.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from regpipe.charts.fast import axes, text_metrics
from regpipe.charts.fast.axes import BARE, Side
from regpipe.charts.fast.legend import contour_levels, legend
from regpipe.charts.fast.marks import Frame, draw_layers, extents, lanes
from regpipe.charts.fast.scales import Scale, fit_scale
from regpipe.charts.fast.scene import QUIET, TEXT_WIDTH, Box, Mark, Scene, Shape, Word, rectangles
from regpipe.charts.spec import Bars, Chart, Contours, Histogram, Note, Panel

_TITLE_SIZE = 8.2
_SUBTITLE_SIZE = 7.0
_TALLEST = 360.0  # Of a panel of categories. A taller one could leave half a page empty before it.
_TALLEST_PLOT = 116.0  # With its axis, key and caption, a quarter of a page.
_NAME_SHARE = 0.48  # Of a panel's cell, for the names of categories on y.


def lay_out(chart: Chart) -> Scene:
    """Settle the size and position of everything in the chart."""
    panels = chart.panels
    columns = _columns(chart)
    rows = [range(at, min(at + columns, len(panels))) for at in range(0, len(panels), columns)]
    width = TEXT_WIDTH * (chart.width or _usual_width(chart, columns))
    gap = 3.0 if chart.matrix else 11.0
    cell = width / columns
    scales = _scales(chart, columns)
    name_room = _NAME_SHARE * (max(cell, 0.7 * width) if chart.share_y else cell)

    # Heights come first: they settle the y ticks, whose labels settle the panels' widths.
    heights = [
        min(max(_height(chart, panels[i], scales[i][1], cell, name_room) for i in row), _TALLEST)
        for row in rows
    ]
    lefts = [axes.left_side(y, heights[i // columns], name_room) for i, (_, y) in enumerate(scales)]
    shown_lefts = _shown_lefts(chart, columns, lefts)
    margins = [max(side.room for side in shown_lefts[j::columns]) for j in range(columns)]
    plot_width = (width - sum(margins) - gap * (columns - 1) - 2 * axes.OVERHANG) / columns

    levels = contour_levels(panels)
    marks: list[Mark] = []
    top, seams = 4.0, []
    for number, (row, height) in enumerate(zip(rows, heights, strict=True)):
        # A matrix is read across its rows, so it breaks only if it is tall, and only in half.
        if number == (columns + 1) // 2 and columns > 3 if chart.matrix else number:
            seams.append((math.floor(top - 1), len(marks)))
        headings = [list(_heading(panels[i], plot_width + 4)) for i in row]
        top += max((words[-1].y + 4.5 for words in headings if words), default=0)
        left, depth = axes.OVERHANG - 2, 0.0
        for i, margin, heading in zip(row, margins, headings, strict=False):
            box = Box(left + margin, top, left + margin + plot_width, top + height)
            bottom = axes.bottom_side(scales[i][0], plot_width)
            shown_bottom = _shown_bottom(chart, panels[i], bottom, last=row is rows[-1])
            if not _only_notes(panels[i]) and not (chart.matrix and i % (columns + 1) == 0):
                marks.append(axes.grid(lefts[i], bottom, box))
            marks += draw_layers(panels[i], Frame(box, *scales[i]), levels)
            marks.append(Shape(rectangles(box.left, top, box.right, box.bottom), axes.RULE))
            marks += axes.draw_sides(shown_lefts[i], shown_bottom, box, margin)
            rise = heading[-1].y + 4.5 if heading else 0
            marks += [replace(word, x=box.left, y=top - rise + word.y) for word in heading]
            left, depth = box.right + gap, max(depth, shown_bottom.room)
        top += height + depth + (2 if row is rows[-1] else min(gap, 7))
    key, end = legend(panels if chart.legend else [], levels, width, top)
    return Scene(round(width), math.ceil(end + 2), [*marks, *key], seams)


def _columns(chart: Chart) -> int:
    count = len(chart.panels)
    if chart.matrix:
        return math.isqrt(count)
    return min(count, chart.columns or (2 if count == 4 else 3))


def _usual_width(chart: Chart, columns: int) -> float:
    if chart.matrix:
        return min(1.0, 0.2 + 0.15 * columns)
    names = [name for panel in chart.panels for name in (*panel.x.categories, *panel.y.categories)]
    return 1.0 if columns > 1 or len(names) > 20 or any(len(name) > 24 for name in names) else 0.75


def _height(chart: Chart, panel: Panel, y: Scale, cell: float, name_room: float) -> float:
    if chart.matrix:
        return (chart.aspect or 0.72) * cell
    if y.axis.categories:
        pitch = max(axes.row_height(y, name_room), 5.5 * len(lanes(panel)))
        return max(40, pitch * (y.high - y.low))
    if chart.aspect:
        return min(chart.aspect * (cell - 35), _TALLEST_PLOT)
    return min(_TALLEST_PLOT, 48 + 0.31 * cell) if len(chart.panels) <= 3 else 77


def _scales(chart: Chart, columns: int) -> list[tuple[Scale, Scale]]:
    """Fit each panel's axes, then widen those that are shared to their common range."""
    xs, ys = [], []
    for panel in chart.panels:
        x, y = extents(panel)
        kinds = {type(layer) for layer in panel.layers}
        fit = {"grounded": bool(kinds & {Bars, Histogram}), "tight": Contours in kinds}
        xs.append(fit_scale(panel.x, x, **fit))
        ys.append(fit_scale(panel.y, y, **fit))
    drawn = [i for i, panel in enumerate(chart.panels) if not _only_notes(panel)]
    if chart.share_y:
        _share(ys, range(len(ys)), drawn)
    if chart.matrix:
        for k in range(columns):
            column, row = range(k, len(xs), columns), range(k * columns, (k + 1) * columns)
            _share(xs, column, drawn)
            _share(ys, [i for i in row if i not in column], drawn)
    return list(zip(xs, ys, strict=True))


def _share(scales: list[Scale], members: Sequence[int], drawn: Sequence[int]) -> None:
    known = [scales[i] for i in members if i in drawn]
    if known:
        low, high = min(scale.low for scale in known), max(scale.high for scale in known)
        for i in members:
            scales[i] = replace(scales[i], low=low, high=high)


def _shown_lefts(chart: Chart, columns: int, sides: list[Side]) -> list[Side]:
    """Leave out the y axes that would repeat the one to their left."""
    shown = []
    for i, (panel, side) in enumerate(zip(chart.panels, sides, strict=True)):
        repeats = i % columns > 0 and side == sides[i - 1] and (chart.share_y or side.named)
        if repeats or (i % columns > 0 if chart.matrix else _only_notes(panel)):
            shown.append(BARE)
        else:
            shown.append(replace(side, ticks=[], depth=0) if chart.matrix and i == 0 else side)
    return shown


def _shown_bottom(chart: Chart, panel: Panel, side: Side, *, last: bool) -> Side:
    return side if (last if chart.matrix else not _only_notes(panel)) else BARE


def _only_notes(panel: Panel) -> bool:
    return all(isinstance(layer, Note) for layer in panel.layers)


def _heading(panel: Panel, room: float) -> Iterator[Word]:
    """Set a panel's title and subtitle downwards from the origin."""
    y = -3.0
    for line in text_metrics.wrap(panel.title, room / text_metrics.BOLD, _TITLE_SIZE):
        y += _TITLE_SIZE + 1.2
        yield Word(line, 0, y, _TITLE_SIZE, bold=True)
    for line in text_metrics.wrap(panel.subtitle, room, _SUBTITLE_SIZE, 3):
        y += _SUBTITLE_SIZE + 1.6
        yield Word(line, 0, y, _SUBTITLE_SIZE, colour=QUIET)
